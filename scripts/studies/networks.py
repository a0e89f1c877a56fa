#!/usr/bin/env python3
"""Simulates the shifters in weak scaling: the study of Preissl et al. on Hopper, and one with electrons on LUMI-C.

Prints the tables of docs/studies.md and draws their figure. It needs gyroshift-post, SimGrid and the program.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from gyroshift_post.commands.shared import print_table, save_figure
from gyroshift_post.figures.style import new_figure, set_count_axis, set_heading
from gyroshift_post.model.case import Case, read_deck
from gyroshift_post.model.machine import read_machine
from gyroshift_post.model.predict import as_calibrated
from gyroshift_post.model.scale import shift_seconds, weakly_scaled
from gyroshift_post.model.simulate import Conditions, simulate
from matplotlib.axes import Axes

ROOT = Path(__file__).resolve().parents[2]
DOMAINS = 64
SHIFTERS = ("mpi-ms", "mpi-ss", "caf-atom")
MARKER_PHASES = ("push", "shift", "push_electrons", "shift_electrons")
SPREADS = (0.0, 0.02, 0.05)  # each is taken as the imbalance and as the noise
Times = dict[tuple[str, float], list[float]]  # of a shifter and a spread, at each rank count


@dataclass(frozen=True)
class Study:
    machine: str
    deck: str
    keys: str
    threads: int
    ranks: tuple[int, ...]
    measured: tuple[tuple[str, float], ...] = ()  # at the most ranks


PAPER = "mpsi=194 mthetamax=1384 r0=201 npartdom=16 micell=80 tstep=0.175 mstep=50 overlap=1"
STUDIES = (
    Study("hopper", "gts-production", PAPER, 6, (1024, 5440, 21760), (("MPI-ms", 54.7), ("CAF-atom", 36.1))),
    Study("lumi-c", "gts-electrons", "overlap=1 shift_sync=reduce", 8, (1024, 4096, 16384)),
)


def shift_times(study: Study, program: Path, seed: int) -> Times:
    """They include `agree`, where a shifter without a reduction of its own waits for the slowest rank."""
    machine = read_machine(study.machine)
    deck = read_deck(ROOT / "inputs" / f"{study.deck}.nml", study.keys.split(), str(program))
    times: Times = {(shifter, spread): [] for shifter in SHIFTERS for spread in SPREADS}
    for (shifter, spread), seconds in times.items():
        for ranks in study.ranks:
            scaled = {**weakly_scaled(deck, DOMAINS, ranks), "shifter": shifter}
            case = as_calibrated(Case(scaled, ranks, study.threads, machine.cores_per_node // study.threads), machine)
            phases = simulate(case, machine, Conditions(spread, spread, seed, steps=1, only=MARKER_PHASES))
            seconds.append(shift_seconds(phases) + phases["agree"].seconds)
    return times


def draw(axes: Axes, study: Study, times: Times) -> None:
    for shifter, marker in zip(SHIFTERS, "ox^", strict=True):
        curves = [times[shifter, spread] for spread in SPREADS]
        least, most = (list(map(pick, *curves)) for pick in (min, max))
        (line,) = axes.plot(study.ranks, curves[1], marker=marker, label=f"{shifter}, predicted")
        axes.fill_between(study.ranks, least, most, color=line.get_color(), alpha=0.15, linewidth=0)
    for (name, seconds), marker in zip(study.measured, "sD", strict=False):
        axes.plot(study.ranks[-1], seconds, marker, color="black", label=f"GTS with {name}, measured")
    axes.set(title=f"{read_machine(study.machine).name}: {study.deck}.nml", ylabel="seconds in the shifts of 50 steps")
    axes.set_ylim(bottom=0)
    set_count_axis(axes, study.ranks, f"ranks of {study.threads} threads")
    axes.legend(fontsize="small")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "release" / "bin" / "gyroshift")
    parser.add_argument("--seed", type=int, default=1, help="of the imbalance and the noise")
    parser.add_argument("--out", type=Path, default=Path("networks.png"), help="the figure")
    arguments = parser.parse_args()
    figure, panels = new_figure(1, len(STUDIES), (5.4, 4.2))
    spreads = f"lines: {SPREADS[1]:.0%} imbalance and noise; bands: {SPREADS[0]:.0%} to {SPREADS[2]:.0%}"
    set_heading(figure, f"Predictions from a simulation ({spreads})")
    for study, axes in zip(STUDIES, panels, strict=True):
        times = shift_times(study, arguments.program, arguments.seed)
        print(f"Predicted seconds in the shifts on {study.machine}")
        rows = [[name, f"{spread:.0%}", *(f"{one:.3g}" for one in row)] for (name, spread), row in times.items()]
        print_table(("shifter", "spread", *(f"{ranks:,} ranks" for ranks in study.ranks)), rows)
        draw(axes, study, times)
    save_figure(figure, arguments.out)


if __name__ == "__main__":
    main()
