"""Growth rates and frequencies against wavelength, and any measurement against a key."""

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..growth import ModeFit
from ..scan import Point, Scan
from ..units import Units
from .style import Picture, new_figure, plain

RATES = {"gamma": r"growth rate $\gamma$", "omega": r"frequency $\omega$"}
ABSCISSAS = {"n": "toroidal mode number $n$", "k_theta_rho": r"$k_\theta \rho_i$ [dimensionless]"}


def spectrum(curves: Mapping[str, Sequence[ModeFit]], units: Units) -> Figure:
    """A curve for each label, of fits that are in these units. A line joins the clean ones; the others are hollow."""
    figure, panels = new_figure(2, 2, (4.8, 3.2))
    for axes, (y, x) in zip(panels, [(y, x) for y in RATES for x in ABSCISSAS], strict=True):
        axes.axhline(0, color="grey", linewidth=0.8)
        for index, fits in enumerate(curves.values()):
            _draw(axes, [fit for fit in fits if fit.clean], x, y, f"C{index}", clean=True)
            _draw(axes, [fit for fit in fits if not fit.clean], x, y, f"C{index}", clean=False)
        if x == "n":
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel=ABSCISSAS[x], ylabel=units.rate.label(RATES[y]))
        axes.grid(alpha=0.3)
    unclean = not all(fit.clean for fits in curves.values() for fit in fits)
    _add_legend(figure, list(curves), "not clean" * unclean)
    return figure


def against_key(scan: Scan, units: Units) -> Picture:
    """A panel for each quantity of a scan that is in these units."""
    quantities = list(dict.fromkeys(point.quantity for point in scan.points))
    curves = list(dict.fromkeys(point.curve for point in scan.points))
    figure, panels = new_figure(1, len(quantities), (5.2, 4.0))
    for axes, quantity in zip(panels, quantities, strict=True):
        axes.axhline(0, color="grey", linewidth=0.8)
        for index, curve in enumerate(curves):
            points = [point for point in scan.points if (point.quantity, point.curve) == (quantity, curve)]
            for sound in (True, False):
                _draw_points(axes, [_drawn(point) for point in points if point.sound == sound], f"C{index}", sound)
        ordinate = units.rate.label(RATES[quantity]) if quantity in RATES else units.chi.label(r"mean $\chi_i$")
        axes.set(xlabel=plain(f"{scan.key} [as in the deck]"), ylabel=ordinate)
        axes.grid(alpha=0.3)
    _add_legend(
        figure, curves, "no clean fit, still rising, or noise" * (not all(point.sound for point in scan.points))
    )
    return figure.with_numbers(scan.rows())


def _drawn(point: Point) -> tuple[float | str, float, float]:
    return plain(point.place) if isinstance(point.place, str) else point.place, point.value, point.error


def _add_legend(figure: Figure, curves: Sequence[str], hollow: str) -> None:
    labels = [plain(textwrap.fill(label, 60)) for label in curves]
    handles = [Line2D([], [], color=f"C{i}", marker="o", label=label) for i, label in enumerate(labels) if label]
    if hollow:
        handles.append(Line2D([], [], c="grey", marker="o", mfc="white", ls="", label=hollow))
    if handles:
        figure.legend(handles=handles, loc="outside upper center", ncols=2, fontsize="small", frameon=False)


def _draw(axes: Axes, fits: Sequence[ModeFit], x: str, y: str, colour: str, clean: bool) -> None:
    fitted = [fit for fit in fits if math.isfinite(getattr(fit, y))]
    points = sorted((getattr(fit, x), getattr(fit, y), getattr(fit, f"{y}_error")) for fit in fitted)
    _draw_points(axes, points, colour, clean)


def _draw_points(axes: Axes, points: Sequence[tuple[float | str, float, float]], colour: str, sound: bool) -> None:
    if points:
        places, values, errors = zip(*points, strict=True)
        face = colour if sound else "white"
        axes.errorbar(places, values, errors, fmt="o-" if sound else "o", color=colour, mfc=face, capsize=3)
