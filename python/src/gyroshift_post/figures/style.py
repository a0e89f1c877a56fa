"""What the figures share: their frame, their colours and the form of their numbers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ..series import NEAR_OVERFLOW, Reals

TIME, RADIUS = "time $t$", "minor radius $r$"
MOST_LEGEND_ENTRIES = 12

WAITING_COLOUR = "black"
PHASE_COLOURS = {
    "charge": "tab:blue",
    "poisson": "tab:orange",
    "smooth": "tab:olive",
    "field": "tab:purple",
    "push": "tab:green",
    "shift": "tab:red",
    "agree": "tab:pink",
    "sort": "tab:brown",
    "diagnostics": "tab:cyan",
    "push_electrons": "lightgreen",
    "shift_electrons": "lightsalmon",
    "charge_electrons": "lightskyblue",
    "collide": "gold",
    "io": "darkgrey",
}


class Picture(Figure):
    """A figure that may carry its numbers, as blocks of rows. A block's columns are broadcast against each other."""

    blocks: Sequence[Mapping[str, Any]] = ()

    def with_numbers(self, blocks: Sequence[Mapping[str, Any]]) -> "Picture":
        self.blocks = blocks
        return self


def new_figure(rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.2)) -> tuple[Picture, list[Axes]]:
    """A figure and its panels, row after row. The `size` is that of one panel, in inches."""
    figure = Picture(figsize=(columns * size[0], rows * size[1]), dpi=120, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(rows * columns)]


def plain(text: str) -> str:
    """Text from a file or a user, which matplotlib must not take for a formula."""
    return text.encode(errors="replace").decode().replace("$", r"\$")


def set_heading(figure: Figure, title: str, cautions: Sequence[str] = ()) -> None:
    figure.suptitle(plain(f"{title}\nCaution: {'; '.join(cautions)}" if cautions else title))


def phase_colour(name: str) -> str:
    of_impurity = {"push": "darkgreen", "shift": "darkred", "charge": "navy"}.get(name.partition("_impurity")[0])
    return PHASE_COLOURS.get(name, of_impurity or "lightgrey")


def set_count_axis(axes: Axes, counts: Iterable[int], label: str) -> None:
    """A logarithmic x axis with a tick at each count."""
    ticks = sorted(set(counts))
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks], rotation=45 if len(ticks) > 7 else 0)
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(label)
    axes.grid(alpha=0.3)


def drawable(values: Reals) -> Reals:
    """With gaps where a run has blown up."""
    return np.where(np.abs(values) < NEAR_OVERFLOW, values, np.nan)


def colour_limit(values: Reals) -> float:
    """The half-width of a colour scale that is centred on zero."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0
