#!/usr/bin/env python3
"""Simulates what a task runtime would gain from several domains a core, under imbalance, on 512 cores of LUMI-C.

Prints the table of docs/studies.md and draws its figure. It needs gyroshift-post, SimGrid and the program.
"""

import argparse
import statistics
from pathlib import Path

from gyroshift_post.commands.shared import print_table, save_figure
from gyroshift_post.figures.style import new_figure, set_heading
from gyroshift_post.model.case import Case
from gyroshift_post.model.machine import Machine, read_machine
from gyroshift_post.model.plan import Deck, read_deck
from gyroshift_post.model.predict import loop_seconds
from gyroshift_post.model.script import visits_of
from gyroshift_post.model.simulate import Conditions, simulate

ROOT = Path(__file__).resolve().parents[2]
CORES = 512
KEYS = "npartdom=1 nradial_dom=8 micell=186 poisson_layout=distributed"  # 750,000 markers a core
FINER = ("nradial_dom", "npartdom")  # the 64 domains have one plane each, so these are the ways to cut further
SPREADS = (0.0, 0.02, 0.05, 0.1, 0.2)
SEEDS = (1, 2, 3)
TASK_SECONDS = 2e-6 + 1.2e-6  # to make a task and to switch to it, in HPX-3
# The domains a core, and whether any core of their node may take their work.
RUNTIMES = {
    "2 a core, pinned": (2, False),
    "4 a core, pinned": (4, False),
    "2 a core, shared in the node": (2, True),
    "4 a core, shared in the node": (4, True),
}


def seconds(deck: Deck, machine: Machine, kind: str, spread: float, pieces: int, shared: bool) -> float:
    """The mean over the seeds. Each piece has a task for each stretch of work."""
    case = Case(deck, CORES * pieces, 1, machine.cores_per_node * pieces)
    imbalance, noise = (spread, 0.0) if kind == "imbalance" else (0.0, spread)
    ways = [
        Conditions(imbalance, noise, seed, ranks_a_core=pieces, share_node=shared)
        for seed in (SEEDS if spread else SEEDS[:1])
    ]
    tasks = pieces * case.steps * sum(visit.weight for visit in visits_of(case, 1)) * (pieces > 1)
    return statistics.fmean(loop_seconds(simulate(case, machine, way)) for way in ways) + tasks * TASK_SECONDS


def cut_finer(deck: Deck, machine: Machine, pieces: int) -> Deck:
    """In the way that costs least."""
    decks = [{**deck, key: pieces * deck[key]} for key in FINER]
    return min(decks, key=lambda one: seconds(one, machine, "noise", 0, pieces, False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "release" / "bin" / "gyroshift")
    parser.add_argument("--out", type=Path, default=Path("overdecomposition.png"), help="the figure")
    arguments = parser.parse_args()
    machine = read_machine("lumi-c")
    deck = read_deck(ROOT / "inputs" / "gts-production.nml", KEYS.split(), str(arguments.program))
    finer = {pieces: cut_finer(deck, machine, pieces) for pieces, _ in set(RUNTIMES.values())}
    figure, panels = new_figure(1, 2, (5.4, 4.2))
    set_heading(figure, f"Predictions from a simulation of {CORES} cores of {machine.name}")
    for kind, axes in zip(("imbalance", "noise"), panels, strict=True):
        plain = [seconds(deck, machine, kind, spread, 1, False) for spread in SPREADS]
        rows = [["1 a core: seconds", *(f"{one:.2f}" for one in plain)]]
        for name, (pieces, shared) in RUNTIMES.items():
            times = [seconds(finer[pieces], machine, kind, spread, pieces, shared) for spread in SPREADS]
            gains = [before / after - 1 for before, after in zip(plain, times, strict=True)]
            rows.append([name, *(f"{gain:+.1%}" for gain in gains)])
            axes.plot([100 * spread for spread in SPREADS], [100 * gain for gain in gains], marker="o", label=name)
        print(f"Predicted gain in speed against {kind}")
        print_table(("domains", *(f"{spread:.0%}" for spread in SPREADS)), rows)
        axes.axhline(0, color="black", linewidth=0.8)
        axes.set(xlabel=f"{kind} [%]", ylabel="gain in speed over one domain a core [%]")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    save_figure(figure, arguments.out)


if __name__ == "__main__":
    main()
