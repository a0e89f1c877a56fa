#!/usr/bin/env python3
"""Holds the analytic model and the simulation to runs in which communication takes most of the time.

Prints the tables of docs/prediction.md, and fails if a loop time is missed by more than 15%, or two shifters that
differ are put in the wrong order. It needs two idle cores, SimGrid, and what scripts/hosts needs.

The machine's costs come from runs in shared memory, and each link's from `bench rate`. No run of a case, and no run
over a link, takes part. Every run is made once in each round, and its mean counts: on a shared host a core's speed
changes by up to two times within a second, so a short run's fastest round is a matter of luck. For the same reason the
runs in shared memory are longer. Runs that the output directory already holds are not made again.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, harmonic_mean

ROOT = Path(__file__).resolve().parent.parent
DECK = ROOT / "inputs" / "gtc-default.nml"
TOLERANCE = 0.15
SHARED = "shared memory"
LONGER = 3  # in shared memory
MODELS = ("predict", "simulate")
# Each link's arguments for scripts/hosts, and the largest message of its benchmark.
LINKS = {
    SHARED: (["one:2"], 2**20),
    "TCP": (["a:1,b:1"], 2**18),
    "1 Gbit/s": (["--rate", "1gbit", "a:1,b:1"], 2**18),
    "200 Mbit/s": (["--rate", "200mbit", "a:1,b:1"], 2**17),
}


@dataclass(frozen=True)
class Trial:
    """On two ranks of one thread."""

    mpsi: int
    planes: int
    micell: int
    keys: str
    link: str = SHARED
    shifter: str = "mpi-ss"

    @property
    def overrides(self) -> list[str]:
        """The device grows with the grid, so that a cell stays about a gyroradius across."""
        grid = f"mpsi={self.mpsi} mthetamax={self.mpsi * 32 // 9 * 2} r0={93.2 * self.mpsi / 90:.1f} nbound=1"
        markers = f"mzetamax={self.planes} micell={self.micell} mecell={self.micell}"
        steps, *others = self.keys.split()
        steps = f"mstep={int(steps.removeprefix('mstep=')) * (LONGER if self.link == SHARED else 1)}"
        return f"{grid} {markers} {steps} nmode=0 msnap=0 checkpoint_every=0 shifter={self.shifter}".split() + others


def over(link: str, shifters: str, mpsi: int, planes: int, micell: int, keys: str) -> list[Trial]:
    """A deck over a link with each shifter, and in shared memory, which shows how much of its time the link takes."""
    linked = [Trial(mpsi, planes, micell, keys, link, name) for name in shifters.split()]
    return [Trial(mpsi, planes, micell, keys), *linked]


CALIBRATION = [
    Trial(24, 2, 60, "mstep=40"),
    Trial(64, 4, 2, "mstep=20 nonlinear=0"),
    Trial(128, 2, 2, "mstep=20 dt=0.1"),
    Trial(72, 2, 6, "mstep=20 npartdom=2 fixed_Tprofile=0"),
    Trial(36, 16, 4, "mstep=20 dt=0.1", shifter="mpi-type"),
    Trial(10, 2, 4, "mstep=200 nhybrid=1"),
    Trial(30, 4, 12, "mstep=10 nhybrid=1 ncycle=3 dt=0.1"),
    Trial(44, 2, 8, "mstep=10 nhybrid=2 ncycle=2 nradial_dom=2"),
]
CASES = [
    over("TCP", "mpi-ring mpi-neighbor mpi-rma caf-atom caf-sort", 8, 2, 12, "mstep=80 nhybrid=1 ncycle=8"),
    over("TCP", "mpi-rma caf-event", 24, 2, 24, "mstep=10 nhybrid=1 dt=0.2 shift_batch=32"),
    over("1 Gbit/s", "mpi-ss mpi-type mpi-bsend caf-atom", 32, 4, 8, "mstep=5 nhybrid=2 ncycle=3 dt=0.1"),
    over("1 Gbit/s", "mpi-ms mpi-rma", 48, 2, 20, "mstep=24 dt=0.2"),
    over("1 Gbit/s", "mpi-ss", 60, 4, 4, "mstep=16 npartdom=2"),
    over("1 Gbit/s", "caf-atom", 36, 8, 4, "mstep=24 nonlinear=0 grid_transport=caf"),
    over("200 Mbit/s", "mpi-ss caf-ms", 56, 2, 10, "mstep=14 nradial_dom=2"),
    over("200 Mbit/s", "mpi-ss mpi-rma", 28, 2, 16, "mstep=14 nhybrid=1 nradial_dom=2"),
]


def start(program: Path, link: str, *arguments: str | Path) -> None:
    command = [ROOT / "scripts" / "hosts", *LINKS[link][0], program, *arguments]
    subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=subprocess.DEVNULL, check=True)


def model(*arguments: str | Path) -> str:
    command = [sys.executable, "-m", "gyroshift_post", "model", *arguments]
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python" / "src")}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def loop_seconds(run: Path) -> float:
    return float(json.loads((run / "summary.json").read_text())["loop_seconds"])


def mean_bench(benches: list[Path], out: Path) -> Path:
    """Each time is the mean of the rounds."""
    rounds = [json.loads((bench / "bench.json").read_text()) for bench in benches]
    for methods in zip(*(one["methods"] for one in rounds), strict=True):
        for key in methods[0].keys() & {"latency_seconds", "atomic_seconds"}:
            methods[0][key] = fmean(method[key] for method in methods)
        for sizes in zip(*(method["sizes"] for method in methods), strict=True):
            for key in ("bytes_per_second", "messages_per_second"):
                sizes[0][key] = harmonic_mean([size[key] for size in sizes])
    out.write_text(json.dumps(rounds[0]))
    return out


def measure(program: Path, out: Path, rounds: int) -> tuple[dict[Trial, list[Path]], dict[str, Path]]:
    """The directories of each trial's runs, and each link's benchmark."""
    runs: dict[Trial, list[Path]] = {trial: [] for trial in itertools.chain(CALIBRATION, *CASES)}
    rates: dict[str, list[Path]] = {link: [] for link in LINKS}
    for turn in range(rounds):
        for number, link in enumerate(rates):
            bench = out / f"rate-{number}-{turn}"
            keys = ["window=4", "seconds=0.01", f"max_bytes={LINKS[link][1]}", *["pairs=across"] * (link != SHARED)]
            if not (bench / "bench.json").exists() or not json.loads((bench / "bench.json").read_text())["completed"]:
                start(program, link, "bench", "rate", *keys, "--out", bench)
            rates[link].append(bench)
        for number, trial in enumerate(runs):
            run = out / f"trial-{number}-{turn}"
            if not (run / "summary.json").exists():
                start(program, trial.link, "run", DECK, *trial.overrides, "--out", run, "--force")
            runs[trial].append(run)
    return runs, {link: mean_bench(rates[link], out / f"rate-{number}.json") for number, link in enumerate(rates)}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|")


def judge_times(times: dict[Trial, list[float]], predicted: dict[Trial, list[float]]) -> bool:
    print_row("`mpsi`", "planes", "`micell`", "other keys", "link", "shifter", "link's share", "measured s", *MODELS)
    print_row(*["---:"] * 3, *["---"] * 3, *["---:"] * 4)
    worst = [0.0] * len(MODELS)
    for case in CASES:
        for trial in case:
            measured, first = fmean(times[trial]), trial == case[0]
            errors = [seconds / measured - 1 for seconds in predicted[trial]]
            worst = [max(so_far, abs(error)) for so_far, error in zip(worst, errors, strict=True)]
            deck = (trial.mpsi, trial.planes, trial.micell, f"`{trial.keys}`") if first else [""] * 4
            share = "" if first else f"{1 - fmean(times[case[0]]) / LONGER / measured:.0%}"
            print_row(*deck, trial.link, f"`{trial.shifter}`", share, f"{measured:.3f}", *(f"{e:+.1%}" for e in errors))
    print("\nThe largest errors:", ", ".join(f"{name} {error:.1%}" for name, error in zip(MODELS, worst, strict=True)))
    return max(worst) <= TOLERANCE


def judge_order(times: dict[Trial, list[float]], predicted: dict[Trial, list[float]]) -> bool:
    """Two shifters differ by more than the noise if the same one is faster in every round."""
    pairs = [pair for case in CASES for pair in itertools.permutations(case[1:], 2)]
    told = [(a, b) for a, b in pairs if all(x < y for x, y in zip(times[a], times[b], strict=True))]
    wrong = [(i, a, b) for i in range(len(MODELS)) for a, b in told if not predicted[a][i] < predicted[b][i]]
    print(f"Of {len(pairs) // 2} pairs of shifters, {len(told)} differ by more than the noise.")
    for i, a, b in wrong:
        gain = 1 - fmean(times[a]) / fmean(times[b])
        print(f"{MODELS[i]} misses that {a.shifter} is {gain:.1%} faster than {b.shifter} over {a.link}: {a.keys}")
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "release" / "bin" / "gyroshift")
    parser.add_argument("--out", type=Path, help="default: runs/validate- and the program's name")
    parser.add_argument("--repeats", type=int, default=9, choices=range(1, 100), metavar="N", help="the rounds")
    arguments = parser.parse_args()
    out = arguments.out or Path(f"runs/validate-{arguments.program.name}")
    runs, rates = measure(arguments.program.absolute(), out, arguments.repeats)

    machine = out / "machine.json"
    model(
        "calibrate", *(run for trial in CALIBRATION for run in runs[trial]), "--rate", rates[SHARED], "--out", machine
    )
    times, predicted = {}, {}
    for trial in itertools.chain(*CASES):
        layout = ("--ranks", "2", "--ranks-per-node", "2" if trial.link == SHARED else "1", "--rate", rates[trial.link])
        answers = (model(name, runs[trial][0], "--machine", machine, *layout, "--json") for name in MODELS)
        predicted[trial] = [float(json.loads(answer)["loop_seconds"]) for answer in answers]
        times[trial] = [loop_seconds(run) for run in runs[trial]]
    return int(not all([judge_times(times, predicted), judge_order(times, predicted)]))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"validate_model.py: {error}")
