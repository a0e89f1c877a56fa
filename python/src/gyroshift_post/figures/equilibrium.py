"""The pictures of a tabulated equilibrium, and of a discharge in it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ..discharge import Discharge
from ..equilibrium.table import Equilibrium
from ..series import Reals
from .style import Picture, new_figure, plain


def surfaces_and_q(equilibrium: Equilibrium, file_q: Reals | None = None) -> Picture:
    figure, (plane, profile) = new_figure(1, 2, (4.6, 4.8))
    _draw_equilibrium(plane, profile, equilibrium, file_q)
    return figure


def surfaces_and_profiles(table: Equilibrium, discharge: Discharge, annuli: Sequence[tuple[float, float]]) -> Picture:
    """The annuli are shaded."""
    figure, (plane, of_q, of_density, of_temperature) = new_figure(2, 2, (4.6, 4.0))
    _draw_equilibrium(plane, of_q, table, None)
    for one in (discharge.electrons, *discharge.ions):
        density = discharge.main_density if one is discharge.ions[0] else one.density
        of_density.plot(discharge.radius, abs(one.charge) * density / 1e19, label=plain(one.name))
        of_temperature.plot(
            discharge.radius, one.temperature / 1e3, linestyle="--" if one in discharge.ions[1:] else "-"
        )
    of_density.legend()
    for axes, label in ((of_density, "$|Z| n$ [$10^{19}$ m$^{-3}$]"), (of_temperature, "temperature [keV]")):
        axes.set(xlabel="$r$ [$a$]", ylabel=label, xlim=(0, 1), ylim=(0, None))
        axes.grid(alpha=0.3)
    for walls in annuli:
        radius, theta = np.broadcast_arrays(np.array(walls)[:, None], np.linspace(0, 2 * np.pi, 361))
        outlines = (table.at(name, radius, theta) for name in "RZ")
        plane.fill(*(np.hstack([inner, outer[::-1]]) for inner, outer in outlines), color="C1", alpha=0.2, linewidth=0)
        for axes in (of_q, of_density, of_temperature):
            axes.axvspan(*walls, color="C1", alpha=0.2, linewidth=0)
    return figure


def _draw_equilibrium(plane: Axes, profile: Axes, equilibrium: Equilibrium, file_q: Reals | None) -> None:
    every = np.linspace(0, equilibrium.radius[-1], 11)[1:, None], np.linspace(0, 2 * np.pi, 361)
    spokes = equilibrium.radius, np.linspace(0, 2 * np.pi, 24, endpoint=False)[:, None]
    for lines, colour in ((spokes, "silver"), (every, "C0")):
        radius, theta = np.broadcast_arrays(*lines)
        plane.plot(*(equilibrium.at(name, radius, theta).T for name in "RZ"), linewidth=0.8, color=colour)
    plane.set(aspect="equal", xlabel="$R$ [$R_0$]", ylabel="$Z$ [$R_0$]")
    plane.set_title(rf"Equal steps of $r$ and $\theta$; ions drift {'down' if equilibrium.ions_drift_down else 'up'}")
    profile.plot(equilibrium.radius, equilibrium["q"], label="the table's")
    if file_q is not None:
        profile.plot(equilibrium.radius, file_q, "k--", linewidth=1, label="the file's")
        profile.legend()
    profile.set(xlabel="$r$ [$a$]", ylabel="safety factor $q$ [1]", xlim=(0, 1), ylim=(0, None))
    profile.grid(alpha=0.3)
