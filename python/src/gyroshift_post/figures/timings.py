"""Where the time of one run goes, and how it scales over several."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..scaling import Study
from ..summary import Timing
from .style import WAITING_COLOUR, Picture, new_figure, phase_colour, plain, set_count_axis, set_heading

CORES = "cores [ranks × threads]"
SMALLEST_SHARE = 1e-3  # of the loop, for a phase to be drawn on a logarithmic axis


def time_by_phase(timing: Timing) -> Picture:
    figure, (axes,) = new_figure()
    phases = timing.loop_phases
    least, mean, most, waiting = np.array([(p.least, p.mean, p.most, p.waiting) for p in phases.values()]).T
    places = range(len(phases))
    axes.barh(places, mean, color=[phase_colour(name) for name in phases])
    if timing.ranks > 1:
        axes.barh(places, waiting, 0.4, left=mean - waiting, color=WAITING_COLOUR, label="waiting for other ranks")
        axes.hlines(places, least, most, color="grey", label="range over the ranks")
        figure.legend(loc="outside lower center", ncols=2, fontsize="small", frameon=False)
    for place, seconds, end in zip(places, mean, most, strict=True):
        axes.text(end, place, f" {seconds / timing.loop_seconds:.1%}", va="center", fontsize="small")
    axes.set_yticks(places, [plain(name) for name in phases])
    axes.invert_yaxis()
    axes.set(xlim=(0, 1.15 * most.max()), xlabel="time, mean over the ranks [s]")
    layout = f"ranks {timing.ranks}, threads {timing.threads}, steps {timing.steps}"
    axes.set_title(f"Time by phase in {timing.precision} precision\n{layout}")
    return figure


def phases_side_by_side(timings: Mapping[str, Timing]) -> Figure:
    phases = list(dict.fromkeys(name for timing in timings.values() for name in timing.loop_phases))
    figure, (axes,) = new_figure(size=(8, 1.2 + 0.16 * len(phases) * (len(timings) + 0.5)))
    height = 0.8 / len(timings)
    bars = []
    for index, timing in enumerate(timings.values()):
        places = np.arange(len(phases)) - 0.4 + (index + 0.5) * height
        bars.append(axes.barh(places, [1e3 * timing.phase_seconds(name) for name in phases], height))
    axes.set_yticks(range(len(phases)), [plain(name) for name in phases])
    axes.invert_yaxis()
    axes.set_xlabel("time a step, mean over the ranks [ms]")
    axes.legend(bars, [plain(label) for label in timings])
    return figure


def scaling(study: Study) -> Figure:
    figure, (loop, shift, efficiency) = new_figure(1, 3, (4.4, 4.2))
    for index, (label, curve) in enumerate(study.curves.items()):
        colour = f"C{index}"
        _draw(loop, curve, [timing.step_seconds for timing in curve], colour, label)
        _draw(shift, curve, [timing.shift_seconds for timing in curve], colour)
        _draw(efficiency, curve, [100 * study.efficiency(label, timing) for timing in curve], colour)
    cores = sorted({timing.cores for curve in study.curves.values() for timing in curve})
    first = next(iter(study.curves.values()))[0]
    ideal = [first.step_seconds * (first.cores / count if study.kind == "strong" else 1) for count in cores]
    loop.plot(cores, ideal, ":", color="grey", label="ideal")
    efficiency.axhline(100, linestyle=":", color="grey")
    for axes, label in ((loop, "time a step [s]"), (shift, "shift time a step [s]"), (efficiency, "efficiency [%]")):
        set_count_axis(axes, cores, CORES)
        axes.set_ylabel(label)
        if axes is loop and study.kind == "strong":
            axes.set_yscale("log")
        else:
            axes.set_ylim(0, 1.1 * axes.dataLim.y1 or 1)
    loop.legend(fontsize="small")
    _set_heading(figure, study, "")
    return figure


def scaling_by_phase(study: Study) -> Figure:
    """One panel for each curve."""
    columns = min(len(study.curves), 3)
    figure, panels = new_figure(math.ceil(len(study.curves) / columns), columns, (6.4 if columns == 1 else 4.8, 4.4))
    for axes, (label, curve) in zip(panels, study.curves.items(), strict=False):
        for name in dict.fromkeys(name for timing in curve for name in timing.loop_phases):
            seconds = [timing.phase_seconds(name) for timing in curve]
            if any(time > SMALLEST_SHARE * timing.step_seconds for time, timing in zip(seconds, curve, strict=True)):
                _draw(axes, curve, seconds, phase_colour(name), name)
        set_count_axis(axes, (timing.cores for timing in curve), CORES)
        axes.set_yscale("log", nonpositive="mask")
        axes.set(ylabel="time a step, mean over the ranks [s]", title=_wrapped(label))
        axes.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    for unused in panels[len(study.curves) :]:
        unused.set_axis_off()
    _set_heading(figure, study, " by phase")
    return figure


def _draw(axes: Axes, curve: Sequence[Timing], values: Sequence[float], colour: str, label: str = "") -> None:
    """Every run is a point, and the line goes through the medians of repeated runs."""
    repeats: dict[int, list[float]] = {}
    for timing, value in zip(curve, values, strict=True):
        repeats.setdefault(timing.cores, []).append(value)
    axes.plot([timing.cores for timing in curve], values, "o", color=colour, markersize=4)
    axes.plot(list(repeats), [median(group) for group in repeats.values()], color=colour, label=_wrapped(label))


def _wrapped(label: str) -> str:
    return plain(textwrap.fill(label, 40))


def _set_heading(figure: Figure, study: Study, suffix: str) -> None:
    crowded = any(timing.oversubscribed for curve in study.curves.values() for timing in curve)
    title = f"{study.kind.title()} scaling{suffix} in {study.precision} precision"
    set_heading(figure, title, ["ranks or threads shared cores"] if crowded else [])
