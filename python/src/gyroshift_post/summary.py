"""The timings in a run's summary.json."""

from dataclasses import dataclass
from pathlib import Path

from . import fields
from .errors import PostError
from .files import Json, PathLike, read_json, reading
from .run import file_of_run

OUTSIDE_THE_LOOP = ("io", "setup")
MOST_RANKS_OR_THREADS = 2**31 - 1


@dataclass(frozen=True)
class PhaseTime:
    """Seconds, over the ranks."""

    least: float
    mean: float
    most: float
    waiting: float  # the part of the mean that is spent waiting for other ranks


@dataclass(frozen=True)
class Timing:
    path: Path
    ranks: int
    threads: int
    markers: int
    nodes: int
    steps: int
    settings: dict[str, str]  # the choices that change the speed but not the result
    loop_seconds: float
    phases: dict[str, PhaseTime]
    oversubscribed: bool
    precision: str = "double"  # of the last job
    cautions: tuple[str, ...] = ()

    @property
    def cores(self) -> int:
        return self.ranks * self.threads

    @property
    def step_seconds(self) -> float:
        return self.loop_seconds / self.steps

    @property
    def rate(self) -> float:
        """Marker-steps a second."""
        return self.markers / self.step_seconds

    @property
    def loop_phases(self) -> dict[str, PhaseTime]:
        """Those that took any time."""
        return {name: time for name, time in self.phases.items() if time.mean and name not in OUTSIDE_THE_LOOP}

    @property
    def shift_seconds(self) -> float:
        """A step's, of all species."""
        return self.phase_seconds(*(name for name in self.phases if name.startswith("shift")))

    def phase_seconds(self, *names: str) -> float:
        """A step's, in these phases together."""
        return sum(self.phases[name].mean for name in names if name in self.phases) / self.steps


def read_summary(path: Path) -> Json:
    """Of a job that has timings."""
    summary = read_json(path, "summary")
    if "error" in summary:
        raise PostError(f"{path} has no timings, since the job failed: {summary['error']}")
    return summary


def open_timing(path: PathLike) -> Timing:
    """Reads a run's directory, or its summary.json."""
    path = file_of_run(path, "summary.json", "a run writes it when it ends")
    summary = read_summary(path)
    with reading(path):
        if not fields.whole(summary, "steps", least=0):
            raise PostError(f"{path} has no timings: the job took no step")
        phases = fields.group(summary, "phases")
        timing = Timing(
            path=path.parent,
            ranks=fields.whole(summary, "ranks", most=MOST_RANKS_OR_THREADS),
            threads=fields.whole(summary, "threads", most=MOST_RANKS_OR_THREADS),
            markers=fields.whole(summary, "markers"),
            nodes=fields.whole(summary, "mgrid") * fields.whole(summary, "planes"),
            steps=fields.whole(summary, "steps"),
            settings={key: str(summary[key]) for key in ("shifter", "grid_transport", "overlap")},
            loop_seconds=fields.positive(summary, "loop_seconds"),
            phases={name: _phase_time(fields.group(phases, name)) for name in phases},
            oversubscribed=fields.flag(fields.group(summary, "provenance"), "oversubscribed"),
            precision=fields.precision(summary),
            cautions=tuple(fields.texts(summary, "cautions")),
        )
        if not timing.loop_phases:
            raise ValueError("phases has no time in the loop")
    return timing


def _phase_time(phase: fields.Fields) -> PhaseTime:
    return PhaseTime(*(fields.not_negative(phase, key) for key in ("min", "mean", "max", "waiting")))
