"""What the physics studies share: their command line, their runs and their tables."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gyroshift_post import PostError, Run, batch, estimate_noise, mean_chi, units_of
from gyroshift_post.commands.shared import print_table

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Case:
    deck: str  # in inputs/studies
    keys: str = ""

    @property
    def name(self) -> str:
        return "_".join([self.deck, *self.keys.replace("=", "-").replace("/", "-").split()])


# Both nonlinear studies show their convergence at this point, and share its runs.
BASE = Case("cyclone-125")
CONVERGENCE = {"as in the scan": BASE, "half the markers": Case(BASE.deck, "micell=4")}
CONVERGENCE["half the time step"] = Case(BASE.deck, "dt=0.05")


def new_parser(description: str | None, figure: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("keys", nargs="*", metavar="key=value", help="for every run, such as end_time=200")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "release" / "bin" / "gyroshift-single")
    parser.add_argument("--launcher", default="", help="such as 'mpirun -np 16' (default: one rank)")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each with OMP_NUM_THREADS threads or 1")
    parser.add_argument("--runs", type=Path, default=Path("runs/studies"), metavar="DIR", help="where they are kept")
    parser.add_argument("--out", type=Path, default=Path(figure), help="the figure; its numbers go beside it")
    return parser


def complete(cases: Sequence[Case], arguments: argparse.Namespace) -> dict[Case, Run]:
    """Makes what is missing of the runs, in their order."""
    decks = ROOT / "inputs" / "studies"
    lines = {case.name: [decks / f"{case.deck}.nml", *arguments.keys, *case.keys.split()] for case in cases}
    try:
        runs = batch.complete(lines, arguments.runs, arguments.program, arguments.launcher, arguments.jobs)
    except PostError as error:
        sys.exit(str(error))
    return {case: runs[case.name] for case in cases}


def transport(run: Run, units: str) -> dict[str, float]:
    """Over the second half of the run."""
    chi, factor = mean_chi(run), units_of(run, units).chi.factor
    measured = {"chi_i": chi.mean * factor, "chi_i_error": chi.error * factor, "peak": chi.peak * factor}
    return measured | {"peak_time": chi.peak_time, "noise_share": estimate_noise(run).share}


def show(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    cells = [[f"{value:.3g}" if isinstance(value, float) else str(value) for value in row.values()] for row in rows]
    print(f"\n{title}")
    print_table(list(rows[0]), cells)
