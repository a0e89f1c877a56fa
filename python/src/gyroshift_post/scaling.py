"""Sorts the timings of several runs into the curves of a scaling study."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from .deck import deck_text, differing_keys, group_by_settings, parse_deck, with_defaults
from .errors import PostError
from .files import reading
from .summary import Timing

WEAK_TOLERANCE = 1.1  # micell is a whole number, so markers can only roughly keep step with cores

# Runs share a curve only if they differ in none but these keys: the layout, and what leaves a step's work as it is.
FREE_KEYS = (
    *("nradial_dom", "npartdom", "poisson_layout", "irun", "mstep", "seed"),
    *("msnap", "checkpoint_every", "walltime_limit", "io_hints", "benchmark"),
)
# A weak study must grow the problem, and may grow the device with its grid.
SIZE_KEYS = ("micell", "mecell", "impurity_micell", "mpsi", "mthetamax", "mzetamax", "r0")

Settings = dict[str, Any]


@dataclass(frozen=True)
class Study:
    kind: str  # "strong" or "weak"
    curves: dict[str, list[Timing]]  # by label, each in order of cores
    notes: list[str]  # how the runs differ

    @property
    def precision(self) -> str:
        """Such as "single", or "double and single"; each curve has one."""
        return " and ".join(sorted({curve[0].precision for curve in self.curves.values()}))

    def efficiency(self, label: str, timing: Timing) -> float:
        """Marker-steps a second a core, against those of the curve's smallest runs."""
        curve = self.curves[label]
        return timing.rate / timing.cores / median(t.rate / t.cores for t in curve if t.cores == curve[0].cores)


def new_study(timings: Sequence[Timing]) -> Study:
    """Runs share a curve if their settings agree. Thread counts part them only where two meet on equally many cores."""
    core_counts = {timing.cores for timing in timings}
    if len(core_counts) < 2:
        raise PostError(f"scaling needs runs on at least two core counts, and all of these have {timings[0].cores}")
    by_threads = len({(timing.cores, timing.threads) for timing in timings}) > len(core_counts)
    ordered = sorted(timings, key=lambda timing: timing.cores)
    decks = [_deck_beside(timing) for timing in ordered]
    unlike = differing_keys([deck for deck in decks if deck])
    kind = _kind(timings, unlike)
    free = FREE_KEYS + (SIZE_KEYS if kind == "weak" else ())
    settings = [
        {"precision": timing.precision}
        | timing.settings
        | ({key: str(deck.get(key, "unset")) for key in unlike if key not in free} if deck else {"deck": "unknown"})
        | ({"threads": str(timing.threads)} if by_threads else {})
        for timing, deck in zip(ordered, decks, strict=True)
    ]
    curves = group_by_settings(zip(settings, ordered, strict=True))

    notes = [
        f"{t.path} has no input.nml, so its keys are not compared"
        for t, deck in zip(ordered, decks, strict=True)
        if not deck
    ]
    if parting := differing_keys(settings):
        notes.append(f"Runs that differ in {', '.join(parting)} are on separate curves.")
    if tolerated := [key for key in unlike if key in free]:
        notes.append(f"The runs {'also ' * bool(parting)}differ in {', '.join(tolerated)}, which does not part curves.")
    if all(curve[0].cores == curve[-1].cores for curve in curves.values()):
        notes.append("No two core counts share a curve, so the efficiencies say nothing about scaling.")
    return Study(kind, curves, notes)


def _deck_beside(timing: Timing) -> Settings:
    """Empty if the summary has been copied without it."""
    path = timing.path / "input.nml"
    if not path.exists():
        return {}
    with reading(path):
        deck = parse_deck(deck_text(path))
    if not deck:
        raise PostError(f"{path} is not a deck as gyroshift writes it")
    return with_defaults(deck)


def _kind(timings: Sequence[Timing], unlike: Sequence[str]) -> str:
    if len({(timing.markers, timing.nodes) for timing in timings}) == 1:
        return "strong"
    loads = [timing.markers / timing.cores for timing in timings]
    if max(loads) <= WEAK_TOLERANCE * min(loads):
        return "weak"
    raise PostError(
        "these runs are neither strong scaling (one problem size) nor weak scaling (equally many markers a core): "
        f"they have {min(loads):,.0f} to {max(loads):,.0f} markers a core"
        + (f", and differ in {', '.join(unlike)}" if unlike else "")
    )
