#!/usr/bin/env python3
"""Runs the workloads of docs/performance.md on two cores, interleaved with any peers given, and prints the table."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
DENSE, DEFAULT = ROOT / "inputs" / "dense.nml", ROOT / "inputs" / "gtc-default.nml"
SIZE_B = ("r0=186.4", "mpsi=180", "mthetamax=1280")
ELECTRONS = ("nhybrid=2", "r0=46.6", "mpsi=46", "mthetamax=320", "mzetamax=16")
SHAPED = f"equilibrium={ROOT / 'inputs' / 'd-shape.h5'}"
PROFILES = (f"profiles={ROOT / 'inputs' / 'profiles.h5'}", "r0=122")  # with the gyroradius of *dense*
CARBON = ("impurity_mass=12", "impurity_charge=6", "impurity_density=0.01", "micell=50")
PEER_STEPS = 4  # both peers need a multiple of 4


class Sample(NamedTuple):
    rate: float  # million marker-steps a second, in the time loop
    setup: float  # seconds
    shift: float = 0  # milliseconds a step
    memory: float = 0  # bytes a marker
    collisions: float = 0  # percent that they add to the loop
    impurity: float = 0  # the time of its push, shift and charge, over the main ions'


Workload = Callable[[Path], Sample]
UNITS = {"rate": "M marker-steps/s", "setup": "s of set-up", "shift": "ms of shift a step", "memory": "bytes a marker"}
UNITS["collisions"] = "% added by collisions"
UNITS["impurity"] = "times an ion's cost"

# group, workload, the workload that it is set against, quantities
ROWS = [
    ("dense", "dense, single", "GTC-P, single", "rate"),
    ("dense", "dense, single", "GTC-P", "rate setup shift"),
    ("dense", "dense, single", "dense, single baseline", "rate memory"),
    ("dense", "dense", "GTC-P", "rate"),
    ("dense", "dense", "dense, baseline", "rate memory"),
    ("default", "default, single", "GTC, single", "rate"),
    ("default", "default, single", "default, single baseline", "rate memory"),
    ("default", "default", "GTC", "rate setup"),
    ("default", "default", "default, baseline", "rate memory"),
    ("portable", "dense, portable", "dense, portable baseline", "rate"),
    ("portable", "dense, portable single", "dense, portable baseline", "rate"),
    ("portable", "dense, portable single", "dense, single", "rate"),
    ("electrons", "electrons", "GTC with electrons", "rate"),
    ("electrons", "electrons", "electrons, baseline", "rate"),
    ("electrons", "electrons, single", "GTC with electrons, single", "rate"),
    ("electrons", "electrons, single", "electrons, single baseline", "rate"),
    ("shaped", "dense", "dense, shaped", "rate"),
    ("shaped", "dense, single", "dense, shaped single", "rate"),
    ("profiles", "dense", "dense, profiles", "rate"),
    ("profiles", "dense, single", "dense, profiles single", "rate"),
    ("profiles", "dense, carbon", "", "impurity"),
    ("collisions", "dense, collisions", "", "collisions"),
    ("collisions", "dense, collisions, single", "", "collisions"),
    ("radial", "dense, 2 patches", "dense", "rate"),
    ("radial", "default, 2 patches", "default", "rate"),
    ("threads", "dense, 2 threads", "dense, 1 thread", "rate"),
    ("threads", "dense, 2 threads", "dense", "rate"),
    ("threads", "default, 2 threads", "default", "rate"),
    ("large", "size B on two planes", "dense", "rate"),
    ("markers", "default, 10 times the markers", "default", "rate memory"),
    ("grid", "default, 4 times the grid", "default", "rate memory"),
]
GROUPS = list(dict.fromkeys(row[0] for row in ROWS))


class Launch(NamedTuple):
    ranks: int = 2
    threads: int = 1
    tcp: bool = False


TWO_RANKS = Launch()

# The cases of docs/timeline.md, each of which runs with overlap=1 against overlap=0.
SHORT = (ROOT / "inputs" / "quickstart.nml", "mstep=12", "msnap=0", "checkpoint_every=0")
SLOW_RANK = ("imbalance_seconds=0.01", "imbalance_rank=1")
SCHEDULES = {
    f"{layout}, {'TCP' if tcp else 'shared memory'}{load}": (Launch(tcp=tcp), (parts, *keys))
    for layout, parts in (("2 domains", "npartdom=1"), ("1 domain of 2 ranks", "npartdom=2"))
    for tcp in (False, True)
    for load, keys in (("", ()), (", a slow rank", SLOW_RANK))
} | {
    "2 threads": (Launch(1, 2), ()),
    "2 threads, a slow one": (Launch(1, 2), ("imbalance_seconds=0.01", "imbalance_thread=1")),
}
ROWS += [("overlap", f"{case}: overlap=1", f"{case}: overlap=0", "rate") for case in SCHEDULES]


def launch(command: list[str], directory: Path, how: Launch) -> str:
    settings = {
        "OMP_NUM_THREADS": str(how.threads),
        "OMP_PROC_BIND": "true",
        "OMPI_MCA_hwloc_base_binding_policy": "core" if how.ranks > 1 else "none",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    if how.tcp:
        network = {"pml": "ob1", "btl": "self,tcp", "btl_tcp_if_include": "lo", "osc": "pt2pt"}
        settings |= {f"OMPI_MCA_{name}": value for name, value in network.items()}
    command = ["mpiexec", "-n", str(how.ranks), *command]
    done = subprocess.run(command, cwd=directory, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout + done.stderr


def number_after(label: str, output: str) -> float:
    found = re.search(label + r"\s*([\d.E+-]+)", output)
    if not found:
        sys.exit(f"the peer's output has no '{label}':\n{output}")
    return float(found[1])


def gyroshift(program: Path, deck: Path, keys: tuple[str, ...], how: Launch, directory: Path) -> Sample:
    launch([str(program), "run", str(deck), *keys, "--out", "run"], directory, how)
    summary = json.loads((directory / "run" / "summary.json").read_text())
    seconds = defaultdict(float, {name: phase["mean"] for name, phase in summary["phases"].items()})
    colliding, of_markers = seconds["collide"], ("push", "shift", "charge")
    return Sample(
        summary["marker_steps_per_second"] / 1e6,
        summary["phases"]["setup"]["max"],
        1e3 * summary["phases"]["shift"]["mean"] / summary["steps"],
        how.ranks * summary["peak_rss_bytes"] / summary["markers"],
        100 * colliding / (summary["loop_seconds"] - colliding),
        sum(seconds[f"{name}_impurity1"] for name in of_markers) / sum(seconds[name] for name in of_markers),
    )


def gtcp(program: Path, directory: Path) -> Sample:
    keys = {"irun": 0, "mstep": PEER_STEPS, "mpsi": 90, "mthetamax": 640, "mzetamax": 2, "npe_radiald": 1}
    lines = [f"{key} {value}\n" for key, value in keys.items()] + ["r0 93.2\n", "nbound 4\n", "tauii -1.0\n"]
    (directory / "A.txt").write_text("".join(lines))
    (directory / "maxwell.dat").symlink_to(program.parent / "maxwell.dat")
    output = launch([str(program), "A.txt", "100", "2"], directory, TWO_RANKS)
    return Sample(
        number_after("mi_total:", output) * PEER_STEPS / number_after("Total time:", output) / 1e6,
        number_after("Setup", output) + number_after("Poisson Init", output),
        1e3 * number_after("Shift_t", output) / PEER_STEPS,
    )


def gtc(program: Path, keys: tuple[str, ...], directory: Path) -> Sample:
    """GTC sets its Poisson solver up inside its timed loop. Runs of two lengths tell the two apart."""
    loops = []
    for steps in (PEER_STEPS, 2 * PEER_STEPS):
        (directory / "gtc.input").write_text(f"&input_parameters\n mstep={steps}, {', '.join(keys)}\n/\n")
        output = launch([str(program)], directory, TWO_RANKS)
        loops.append(number_after(r"NERSC TIME\(SEC\):", output))
    step = (loops[1] - loops[0]) / PEER_STEPS
    setup = number_after(r"TOTAL WALL CLOCK TIME\(SEC\):", output) - 2 * PEER_STEPS * step
    return Sample(2 * number_after(r"\bMI\s*=", output) / step / 1e6, setup)


def workloads(options: argparse.Namespace) -> dict[str, Workload]:
    def ours(deck: Path, *keys: str, how: Launch = TWO_RANKS, program: Path = options.program) -> Workload:
        return partial(gyroshift, program, deck, keys, how)

    single = Path(f"{options.program}-single")
    known = {
        "dense": ours(DENSE),
        "dense, single": ours(DENSE, program=single),
        "default": ours(DEFAULT),
        "default, single": ours(DEFAULT, program=single),
        "electrons": ours(DEFAULT, *ELECTRONS),
        "electrons, single": ours(DEFAULT, *ELECTRONS, program=single),
        "dense, collisions": ours(DENSE, "tauii=1", "mstep=8"),
        "dense, collisions, single": ours(DENSE, "tauii=1", "mstep=8", program=single),
        "dense, 2 patches": ours(DENSE, "nradial_dom=2"),
        "default, 2 patches": ours(DEFAULT, "nradial_dom=2"),
        "dense, 1 thread": ours(DENSE, how=Launch(1)),
        "dense, 2 threads": ours(DENSE, how=Launch(1, 2)),
        "default, 2 threads": ours(DEFAULT, how=Launch(1, 2)),
        "dense, shaped": ours(DENSE, SHAPED),
        "dense, shaped single": ours(DENSE, SHAPED, program=single),
        "dense, profiles": ours(DENSE, *PROFILES),
        "dense, profiles single": ours(DENSE, *PROFILES, program=single),
        "dense, carbon": ours(DENSE, *CARBON),
        "size B on two planes": ours(DENSE, *SIZE_B),
        "default, 10 times the markers": ours(DEFAULT, "micell=20", "mstep=8"),
        "default, 4 times the grid": ours(DEFAULT, *SIZE_B, "mstep=8"),
    }
    for case, (how, keys) in SCHEDULES.items():
        for overlap in ("overlap=0", "overlap=1"):
            known[f"{case}: {overlap}"] = ours(*SHORT, *keys, overlap, how=how)
    if options.baseline:
        for name, deck in (("dense", (DENSE,)), ("default", (DEFAULT,)), ("electrons", (DEFAULT, *ELECTRONS))):
            known[f"{name}, baseline"] = ours(*deck, program=options.baseline)
            known[f"{name}, single baseline"] = ours(*deck, program=Path(f"{options.baseline}-single"))
    if options.portable:
        known["dense, portable"] = ours(DENSE, program=options.portable)
        known["dense, portable single"] = ours(DENSE, program=Path(f"{options.portable}-single"))
    if options.portable_baseline:
        known["dense, portable baseline"] = ours(DENSE, program=options.portable_baseline)
    for program, ending in ((options.gtcp, ""), (options.gtcp_single, ", single")):
        if program:
            known[f"GTC-P{ending}"] = partial(gtcp, program)
    for program, ending in ((options.gtc, ""), (options.gtc_single, ", single")):
        if program:
            known[f"GTC{ending}"] = partial(gtc, program, ("r0=93.2",))
            known[f"GTC with electrons{ending}"] = partial(gtc, program, ELECTRONS)
    return known


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def print_table(rows: list[tuple[str, str, str, str]], samples: dict[str, list[Sample]]) -> None:
    print("| workload | quantity | median (range) | against | its median | ratio, round by round |")
    print("| --- | --- | --- | --- | --- | --- |")
    for _, name, other, quantities in rows:
        for quantity in quantities.split():
            own = [getattr(sample, quantity) for sample in samples[name]]
            cells = [name, UNITS[quantity], spread(own), "", "", ""]
            if other in samples:
                theirs = [getattr(sample, quantity) for sample in samples[other]]
                ratios = [a / b for a, b in zip(own, theirs, strict=True)]
                cells[3:] = [other, f"{statistics.median(theirs):.3g}", spread(ratios)]
            print("| " + " | ".join(cells) + " |")


def program_at(text: str) -> Path:
    if not (Path(text).is_file() and os.access(text, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{text} is not a program; has it been built?")
    return Path(text).resolve()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=program_at, default=str(ROOT / "build/release/bin/gyroshift"))
    parser.add_argument("--portable", type=program_at, help="a portable build of gyroshift")
    parser.add_argument("--baseline", type=program_at, help="another build, such as that of an earlier release")
    parser.add_argument("--portable-baseline", type=program_at, help="its portable build")
    parser.add_argument("--gtcp", type=program_at, help="GTC-P, with its maxwell.dat beside it")
    parser.add_argument("--gtcp-single", type=program_at, help="the same in single precision")
    parser.add_argument("--gtc", type=program_at, help="the NERSC-6 GTC benchmark, in double precision")
    parser.add_argument("--gtc-single", type=program_at, help="the same in single precision")
    parser.add_argument(
        "--only", nargs="+", choices=[*GROUPS, "overlap"], default=GROUPS, help="the groups of rows to measure"
    )
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    options = parser.parse_args()

    known = workloads(options)
    rows = [row for row in ROWS if row[0] in options.only and row[1] in known]
    samples: dict[str, list[Sample]] = {name: [] for row in rows for name in row[1:3] if name in known}
    for round_number in range(1, options.rounds + 1):
        for name, taken in samples.items():
            with tempfile.TemporaryDirectory() as directory:
                taken.append(known[name](Path(directory)))
            print(f"round {round_number}: {name}: {taken[-1].rate:.3g} {UNITS['rate']}", file=sys.stderr)
    print_table(rows, samples)


if __name__ == "__main__":
    main()
