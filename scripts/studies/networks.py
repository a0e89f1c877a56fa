#!/usr/bin/env python3
"""Simulates the shifters in weak scaling, with the load of Preissl et al. on electrons, whose shifts run free.

Prints the tables of docs/studies.md and draws their figure. It needs gyroshift-post, SimGrid and the program.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from gyroshift_post.commands.shared import print_table, save_figure
from gyroshift_post.figures.style import new_figure, set_count_axis, set_heading
from gyroshift_post.model.case import Case
from gyroshift_post.model.machine import read_machine
from gyroshift_post.model.plan import read_deck
from gyroshift_post.model.predict import as_calibrated
from gyroshift_post.model.scale import weakly_scaled
from gyroshift_post.model.simulate import Conditions, simulate
from matplotlib.axes import Axes

ROOT = Path(__file__).resolve().parents[2]
DOMAINS = 64
STEP_SHIFTS, SHIFTS = 12, 100  # that are played, and that are reported
LOAD = "mpsi=194 mthetamax=1384 r0=201 npartdom=16 micell=80 mecell=80 nhybrid=1 ncycle=2 tstep=0.016 tauii=0 mstep=1"
ENTRANTS = {
    "mpi-ms": {"shifter": "mpi-ms"},
    "mpi-ss": {"shifter": "mpi-ss"},
    "mpi-ss, reduce": {"shifter": "mpi-ss", "shift_sync": "reduce"},
    "caf-atom": {"shifter": "caf-atom"},
}
IMBALANCE, NOISES = 0.02, (0.02, 0.1)
Times = dict[tuple[str, float], list[float]]  # of an entrant and a noise, at each rank count


@dataclass(frozen=True)
class Study:
    machine: str
    threads: int
    ranks: tuple[int, ...]
    measured: tuple[tuple[str, float], ...] = ()  # at the most ranks


STUDIES = (
    Study("hopper", 6, (1024, 5440, 21760), (("MPI-ms", 54.7), ("CAF-atom", 36.1))),
    Study("lumi-c", 8, (1024, 4096)),
)


def shift_times(study: Study, program: Path, seed: int) -> Times:
    """They include `agree`, where the ranks wait for the slowest."""
    machine = read_machine(study.machine)
    deck = read_deck(ROOT / "inputs" / "gts-passing.nml", LOAD.split(), str(program))
    times: Times = {(name, noise): [] for name in ENTRANTS for noise in NOISES}
    for (name, noise), seconds in times.items():
        for ranks in study.ranks[: None if noise == NOISES[0] else 2]:  # the largest takes five minutes
            scaled = {**weakly_scaled(deck, DOMAINS, ranks), **ENTRANTS[name]}
            case = as_calibrated(Case(scaled, ranks, study.threads, machine.cores_per_node // study.threads), machine)
            way = Conditions(IMBALANCE, noise, seed, steps=1, only=("push_electrons", "shift_electrons"))
            phases = simulate(case, machine, way)
            seconds.append((phases["shift_electrons"].seconds + phases["agree"].seconds) * SHIFTS / STEP_SHIFTS)
        print(f"{study.machine}, {name}, {noise:.0%}: {seconds}", file=sys.stderr)
    return times


def draw(axes: Axes, study: Study, times: Times) -> None:
    for name, marker in zip(ENTRANTS, "ox+^", strict=True):
        (line,) = axes.plot(study.ranks, times[name, NOISES[0]], marker=marker, label=f"{name}, predicted")
        axes.plot(study.ranks[:2], times[name, NOISES[1]], ":", marker=marker, color=line.get_color())
    for (name, seconds), marker in zip(study.measured, "sD", strict=False):
        axes.plot(study.ranks[-1], seconds, marker, color="black", label=f"GTS with {name}, measured")
    axes.set(title=read_machine(study.machine).name, ylabel=f"seconds in {SHIFTS} shifts", yscale="log")
    set_count_axis(axes, study.ranks, f"ranks of {study.threads} threads")
    axes.legend(fontsize="small")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "release" / "bin" / "gyroshift")
    parser.add_argument("--seed", type=int, default=1, help="of the imbalance and the noise")
    parser.add_argument("--out", type=Path, default=Path("networks.png"), help="the figure")
    arguments = parser.parse_args()
    figure, panels = new_figure(1, len(STUDIES), (5.4, 4.2))
    spreads = f"{IMBALANCE:.0%} imbalance; {NOISES[0]:.0%} noise, or dotted {NOISES[1]:.0%}"
    set_heading(figure, f"Predictions from a simulation ({spreads})")
    for study, axes in zip(STUDIES, panels, strict=True):
        times = shift_times(study, arguments.program, arguments.seed)
        print(f"Predicted seconds in the shifts on {study.machine}")
        rows = [[name, f"{spread:.0%}", *(f"{one:.3g}" for one in row), ""] for (name, spread), row in times.items()]
        rows = [row[: 2 + len(study.ranks)] for row in rows]
        print_table(("shifter", "noise", *(f"{ranks:,} ranks" for ranks in study.ranks)), rows)
        draw(axes, study, times)
    save_figure(figure, arguments.out)


if __name__ == "__main__":
    main()
