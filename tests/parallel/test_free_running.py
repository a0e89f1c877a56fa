"""A shifter synchronises only as its algorithm says, and the program's counts of its calls are those of PMPI."""

import json
import subprocess

import numpy as np
import pytest
from harness import ROOT, SMOKE, environment, gyroshift, run, shifters

QUIET = ["msnap=0", "checkpoint_every=0"]
KINDS = ("sends", "puts", "gets", "atomics", "synchronisations", "collectives")
# The fastest electrons cross more than three domains of eight in a shift.
FAST = [
    "nhybrid=2",
    "etrap=2",
    "ncycle=1",
    "dt=0.1",
    "aelectron=1e-4",
    "mzetamax=8",
    "mstep=2",
    "q0=100",
    "r0=2000",
    "nmode=0",
]


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """Runs a command on four ranks, and returns the calls of the mean rank."""
    folder = tmp_path_factory.mktemp("pmpi")
    source = ROOT / "tests" / "fixtures" / "count_calls.c"
    subprocess.run(["mpicc", "-shared", "-fPIC", source, "-o", folder / "count.so", "-ldl"], check=True)

    def count(*arguments):
        env = environment() | {"LD_PRELOAD": str(folder / "count.so"), "COUNTS": str(folder / "counts")}
        gyroshift(*arguments, ranks=4, env=env)
        return np.mean([np.loadtxt(folder / f"counts.{rank}") for rank in range(4)], axis=0)

    return count


@pytest.mark.parametrize(
    ("keys", "expected"),
    [("", 5.5), ("nhybrid=2 ncycle=2", 13.5), ("nhybrid=2 ncycle=5 shifter=mpi-ms", 13.5)],
)
def test_the_world_collectives_of_a_step_do_not_depend_on_ncycle(tmp_path, counted, keys, expected):
    deck = ["run", SMOKE, *QUIET, "npartdom=2", "ndiag=4", *keys.split(), "--force", "--out", tmp_path]
    short, long = (counted(*deck, f"mstep={steps}")[-1] for steps in (4, 8))
    phases = json.loads((tmp_path / "summary.json").read_text())["phases"]
    own = sum(phase["world_collectives"] for name, phase in phases.items() if name not in ("io", "setup")) / (4 * 8)
    assert (long - short) / 4 == own == expected


@pytest.mark.parametrize(
    "name", ["mpi-ring", "mpi-ms", "mpi-ss", "mpi-type", "mpi-neighbor", "mpi-bsend", "mpi-rma", "mpi-shared"]
)
def test_a_shifters_calls_are_those_that_pmpi_counts(tmp_path, counted, name):
    """Each further step of the benchmark adds a shift, its barrier and the agreement."""
    totals = []
    for steps in (2, 6):
        keys = ["markers=2000", "rounds=1", "shift_batch=64", f"shifters={name}", f"steps={steps}"]
        seen = counted("bench", "shift", *keys, "--out", tmp_path / str(steps))[:-1]
        (entry,) = json.loads((tmp_path / str(steps) / "bench.json").read_text())["shifters"]
        assert sum(entry["collectives_by_ranks"].values()) == entry["calls"]["collectives"]
        totals.append((seen, steps * np.array([entry["calls"][kind] + 2 * (kind == "collectives") for kind in KINDS])))
    seen, own = np.subtract(*reversed(totals))
    assert own == pytest.approx(seen)


def test_ranks_out_of_reach_finish_while_one_of_sixteen_is_held():
    """See src/selftest/independence.f90."""
    assert gyroshift("selftest", "cases=0", ranks=16).stdout.count(" pass: ") == len(shifters())


def test_electrons_beyond_the_reach_and_jitter_change_no_bit(tmp_path):
    one = run(SMOKE, tmp_path / "one", *QUIET, *FAST)
    for keys in ("jitter_seconds=0.001", "shift_sync=reduce"):
        many = run(SMOKE, tmp_path / "many", *QUIET, *FAST, keys, "--force", ranks=8)
        assert many["checksum"] == one["checksum"]
        assert many["phases"]["agree"]["collectives"] > 8 * 2 * 6  # so some electrons did go further
    assert many["electrons"] == many["markers"]
    gyroshift("compare", SMOKE, *FAST, "--steps", 2, "--rounds", 1, "--out", tmp_path, ranks=8)
    entries = json.loads((tmp_path / "compare.json").read_text())["shifters"]
    assert {entry["checksum"] for entry in entries} == {one["checksum"]}
    assert all(entry["free_loop_seconds"]["median"] > 0 for entry in entries)


def test_electrons_that_fail_on_one_rank_stop_all(tmp_path):
    done = gyroshift("run", SMOKE, *FAST, "kappate=1000", "amplitude=100", "--out", tmp_path, ranks=4, status=1)
    assert "step 1" in done.stderr and "lower tstep" in done.stderr
