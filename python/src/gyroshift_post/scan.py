"""Measurements of several runs against one key. Runs that differ only in their seed are an ensemble."""

import difflib
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .deck import LIST_KEYS, differing_keys, group_by_settings, with_defaults
from .errors import PostError
from .fields import whole
from .files import reading
from .findings import Findings
from .growth import ModeFit
from .run import Run

OUTPUT_KEYS = (
    *("ndiag", "msnap", "checkpoint_every", "walltime_limit", "trace", "trace_events", "io_hints", "benchmark"),
    *("track_particles", "nptrack"),
)
LAYOUT_KEYS = ("npartdom", "nradial_dom", "shifter", "shift_batch", "shift_sync", "grid_transport", "overlap")
# Runs of one precision that differ in nothing but these keys lie on one curve.
SAME_CURVE = (*LIST_KEYS, *OUTPUT_KEYS, *LAYOUT_KEYS, "mstep")

Settings = dict[str, Any]


@dataclass(frozen=True)
class Point:
    quantity: str  # "gamma", "omega" or "chi_i"
    curve: str  # what sets it apart from the quantity's other curves
    place: float | str  # the key's value
    value: float
    error: float  # of one run, its own; of an ensemble, the standard error from the spread of its runs
    runs: int
    sound: bool  # every fit is clean; or no chi_i is still rising, or of a run with a caution


@dataclass
class Scan:
    key: str
    points: list[Point] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def rows(self) -> list[dict[str, object]]:
        names = ("quantity", "curve", "value", "error", "runs")
        return [
            {**({self.key: p.place} if self.key else {}), **{n: getattr(p, n) for n in names}, "sound": int(p.sound)}
            for p in self.points
        ]


@dataclass(frozen=True)
class _Sample:
    settings: Settings
    place: float | str
    run: Run
    value: float
    error: float
    sound: bool


def settings_of(run: Run) -> Settings:
    """What runs on one curve have in common."""
    deck = with_defaults(run.deck)
    return {"precision": run.precision} | {key: value for key, value in deck.items() if key not in SAME_CURVE}


def value_of(key: str, run: Run, fit: ModeFit) -> float | str:
    """As in a deck, the key's case does not matter."""
    values: Settings = with_defaults(run.deck) | {"nmode": fit.n, "mmode": fit.m, "precision": run.precision}
    if key.lower() in ("dt", "tstep", "end_time"):
        values |= _times(run)
    by_name = {name.lower(): value for name, value in values.items()}
    if key.lower() not in by_name:
        hint = "".join(
            f"; did you mean {name}?" for name in difflib.get_close_matches(key, {*values, "dt", "end_time"}, 1)
        )
        raise PostError(f"the deck of {run.path} has no key {key}{hint}")
    value: float | str | tuple[float, ...] = by_name[key.lower()]
    return ",".join(map(str, value)) if isinstance(value, tuple) else value


def _times(run: Run) -> dict[str, float]:
    """As they took effect, whichever of them the deck gave. The last step may have no row."""
    with reading(run.path / "summary.json"):
        last_step = max(run.step.max(initial=0), whole(run.summary, "last_step", least=0) if run.summary else 0)
    times = {"dt": run.dt, "tstep": run.dt * run.number("kappati"), "end_time": run.time_at(last_step)}
    return {name: float(f"{time:.12g}") for name, time in times.items()}


def scan_against(findings: Sequence[Findings], key: str | None = None) -> Scan:
    """Gamma and omega of the linear runs, and the mean chi_i of the others. Without a key, there are only ensembles."""
    scan = Scan(key or "")
    for quantity in ("gamma", "omega", "chi_i"):
        samples = [sample for found in findings for sample in _samples(found, quantity, key)]
        followers = _followers(samples) if key else []
        if followers:
            scan.notes.append(f"with {key} the runs also change {', '.join(followers)}")
        apart = ({name: value for name, value in s.settings.items() if name not in followers} for s in samples)
        for curve, members in group_by_settings(zip(apart, samples, strict=True)).items():
            for place in sorted({sample.place for sample in members}, key=lambda one: (isinstance(one, str), one)):
                ensemble = _one_of_each_seed([sample for sample in members if sample.place == place], scan.notes)
                scan.points.append(_point(quantity, curve, ensemble))
    scan.notes = list(dict.fromkeys(scan.notes))
    return scan


def _samples(found: Findings, quantity: str, key: str | None) -> Iterator[_Sample]:
    run = found.run
    for fit in found.fits[:1] if quantity == "chi_i" else found.fits:
        place = value_of(key, run, fit) if key else ""
        settings = settings_of(run) | ({} if quantity == "chi_i" else {"nmode": fit.n, "mmode": fit.m})
        settings = {name: value for name, value in settings.items() if name.lower() not in ("seed", str(key).lower())}
        if quantity == "chi_i" and found.chi:
            yield _Sample(
                settings, place, run, found.chi.mean, found.chi.error, not (found.chi.rising or found.cautions)
            )
        elif quantity != "chi_i" and not run.nonlinear and math.isfinite(fit.gamma):
            yield _Sample(settings, place, run, getattr(fit, quantity), getattr(fit, f"{quantity}_error"), fit.clean)


def _followers(samples: Sequence[_Sample]) -> list[str]:
    """The keys that have one value for each of the scanned key, as the grid has for each size. They part no curves."""
    places = {sample.place for sample in samples}
    return [
        name
        for name in differing_keys([sample.settings for sample in samples])
        if len({(sample.place, sample.settings.get(name)) for sample in samples}) == len(places)
    ]


def _one_of_each_seed(samples: Sequence[_Sample], notes: list[str]) -> list[_Sample]:
    """Runs of one seed are the same run, so the one that goes furthest stands for them."""
    by_seed = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: -sample.run.time[-1]):
        by_seed[sample.run.deck.get("seed")].append(sample)
    for first, *others in by_seed.values():
        notes += [f"{o.run.path} has the seed and keys of {first.run.path}, and is in no ensemble" for o in others]
    return [same[0] for same in by_seed.values()]


def _point(quantity: str, curve: str, ensemble: Sequence[_Sample]) -> Point:
    values = [sample.value for sample in ensemble]
    error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else ensemble[0].error
    sound = all(sample.sound for sample in ensemble)
    return Point(quantity, curve, ensemble[0].place, statistics.fmean(values), error, len(values), sound)
