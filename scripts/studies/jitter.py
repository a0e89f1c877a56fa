#!/usr/bin/env python3
"""Measures what jitter costs each family of shifters, and holds the simulation to it. See docs/shifters.md.

The jitter is sleep, so 32 ranks behave like a noisy machine on any number of cores. In the simulation too the ranks
share two cores, whose speed is set so that the runs without jitter come out right. The script fails if the simulation
then misses a loop with jitter by more than 15%.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

from gyroshift_post.commands.shared import print_table
from gyroshift_post.model.calibrate import read_measurement
from gyroshift_post.model.machine import read_machine
from gyroshift_post.model.predict import loop_seconds
from gyroshift_post.model.simulate import Conditions, simulate

ROOT = Path(__file__).resolve().parents[2]
RANKS, CORES, STEPS, TOLERANCE = 32, 2, 4, 0.15
KEYS = f"mzetamax=16 npartdom=2 nhybrid=1 etrap=2 ncycle=4 dt=0.05 mstep={STEPS} msnap=0 checkpoint_every=0"
ENTRANTS = ("shifter=mpi-ss", "shifter=mpi-rma", "shifter=mpi-ms", "shifter=mpi-ss shift_sync=reduce")
JITTERS = (0.0, 0.002, 0.008)
CROWDED = {"OMP_NUM_THREADS": "1", "OMPI_MCA_mpi_yield_when_idle": "1", "OMPI_MCA_hwloc_base_binding_policy": "none"}


def measure(program: Path, out: Path, keys: str) -> float:
    if not (out / "summary.json").exists():
        run = [program, "run", ROOT / "inputs" / "smoke.nml", *f"{KEYS} {keys}".split(), "--force", "--out", out]
        command = ["taskset", "-c", f"0-{CORES - 1}", "mpirun", "--oversubscribe", "-np", str(RANKS), *map(str, run)]
        subprocess.run(command, env=os.environ | CROWDED, stdout=subprocess.DEVNULL, check=True)
    return float(json.loads((out / "summary.json").read_text())["loop_seconds"])


def simulated(run: Path, jitter: float, slowdown: float) -> float:
    case, machine = read_measurement(run).case, replace(read_machine("lumi-c"), slowdown=slowdown, cores_per_node=CORES)
    case = replace(case, deck={**case.deck, "jitter_seconds": jitter})
    ways = [Conditions(0, 0, seed, STEPS, ranks_a_core=RANKS // CORES, share_node=True) for seed in range(1, 6)]
    return fmean(loop_seconds(simulate(case, machine, way)) for way in ways)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "release" / "bin" / "gyroshift")
    parser.add_argument("--rounds", type=int, default=5, help="each has its own seed")
    parser.add_argument("--runs", type=Path, default=Path("runs/jitter"), metavar="DIR", help="where they are kept")
    arguments = parser.parse_args()
    times: dict[tuple[str, float], list[float]] = {one: [] for one in product(ENTRANTS, JITTERS)}
    for seed, (number, (keys, jitter)) in product(range(1, arguments.rounds + 1), enumerate(times)):
        out = arguments.runs / f"{number}-{seed}"
        times[keys, jitter].append(measure(arguments.program, out, f"{keys} jitter_seconds={jitter} seed={seed}"))
    rows, worst = [], 0.0
    for number, ((keys, jitter), seconds) in enumerate(times.items()):
        run = arguments.runs / f"{number}-1"
        error = simulated(run, jitter, fmean(times[keys, 0]) / simulated(run, 0, 1)) / fmean(seconds) - 1
        worst = max(worst, abs(error))
        spread = f"{fmean(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f})"
        rows.append([keys, f"{1000 * jitter:g}", spread, f"{error:+.0%}" * (jitter > 0)])
    print_table(("keys", "jitter ms", "loop s: mean (range)", "simulation"), rows)
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
