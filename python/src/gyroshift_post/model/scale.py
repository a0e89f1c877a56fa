"""A predicted weak-scaling study: the grid and the domains stay, and a domain gets more ranks and markers."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from ..deck import scaled
from ..errors import PostError
from ..figures.style import new_figure, phase_colour, plain, set_count_axis, set_heading
from .case import STAGES, Case
from .machine import Machine
from .plan import Deck
from .predict import Prediction, predict

Study = dict[str, list[Prediction]]  # of each shifter, at each rank count


@dataclass(frozen=True)
class Mark:
    """A measured time of the shift phase."""

    ranks: int
    seconds: float
    label: str


def weakly_scaled(deck: Deck, domains: int, ranks: int) -> Deck:
    """The deck for so many ranks, each with the markers that it has in `deck`, to the nearest whole micell."""
    patches = deck["nradial_dom"]
    if ranks % (domains * patches):
        radial = f" times nradial_dom = {patches}" * (patches > 1)
        raise PostError(f"{ranks} ranks are no multiple of the {domains} domains{radial}")
    parts = ranks // (domains * patches)
    grown = ("micell", "impurity_micell", *["mecell"] * (deck["nhybrid"] > 0))
    return {**deck, "npartdom": parts, **scaled(deck, grown, parts / deck["npartdom"])}


def shift_seconds(prediction: Prediction) -> float:
    """Of all species."""
    return sum(prediction[phase].seconds for phase in ("shift", "shift_electrons") if phase in prediction)


def predict_study(cases: Sequence[Case], shifters: Sequence[str], machine: Machine) -> Study:
    return {
        shifter: [predict(replace(case, deck={**case.deck, "shifter": shifter}), machine) for case in cases]
        for shifter in shifters
    }


def draw_study(
    cases: Sequence[Case], name: str, study: Study, scattered: Study | None, marks: Sequence[Mark]
) -> Figure:
    figure, (shifts, phases) = new_figure(1, 2, (5.6, 4.6))
    case, counts = cases[0], [case.ranks for case in cases]
    load = f"{case.markers:,.0f} markers and {case.threads} threads a rank"
    set_heading(figure, f"Predictions for {name}: {load}, {case.precision} precision")
    _draw_shifts(shifts, counts, study, scattered, marks)
    shifts.set_ylabel(f"seconds for {STAGES * sum(case.steps * species.steps for species in case.plan.species)} shifts")
    shifter, curve = next(iter(study.items()))
    seconds = [[one[phase].seconds for one in curve] for phase in curve[0]]
    phases.stackplot(counts, seconds, labels=list(curve[0]), colors=[phase_colour(phase) for phase in curve[0]])
    phases.set(title=f"All phases, predicted with {shifter}", ylabel=f"seconds for {case.steps} steps")
    phases.legend(fontsize="small", reverse=True, loc="upper left", bbox_to_anchor=(1, 1))
    set_count_axis(shifts, counts, "ranks")
    set_count_axis(phases, counts, "ranks")
    return figure


def _draw_shifts(axes: Axes, counts: list[int], study: Study, scattered: Study | None, marks: Sequence[Mark]) -> None:
    for (shifter, curve), marker in zip(study.items(), itertools.cycle("ox^+")):
        (line,) = axes.plot(counts, [shift_seconds(one) for one in curve], marker=marker, label=f"{shifter}, predicted")
        if scattered:
            seconds = [shift_seconds(one) for one in scattered[shifter]]
            axes.plot(counts, seconds, ":", marker=marker, color=line.get_color())
    if scattered:
        axes.plot([], [], ":", color="grey", label="the same on scattered nodes")
    for mark, marker in zip(marks, itertools.cycle("sD*P")):
        axes.plot(mark.ranks, mark.seconds, marker, color="black", label=plain(f"{mark.label}: {mark.seconds:g} s"))
    axes.set_title("The shift phase")
    if any(shift_seconds(one) for curve in study.values() for one in curve):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
    axes.legend(fontsize="small")
