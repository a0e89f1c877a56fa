"""A class passes only if it did the class's work, and a run on a faulty network fails."""

import json
import subprocess

import pytest
from gyroshift_post import open_run
from harness import INPUTS, SMOKE, environment, gyroshift, run
from production.runs import FIXTURES, TINY, checkpoint_step

CLASSES = sorted((INPUTS / "benchmark").glob("*.nml"))
SMALL = INPUTS / "benchmark" / "small.nml"


def class_line(*arguments, **options):
    (line,) = (
        line for line in gyroshift("check", *arguments, **options).stdout.splitlines() if line[:9] == "benchmark"
    )
    return line


@pytest.mark.parametrize(
    ("name", "single", "keys"),
    [("small", False, "shifter=mpi-ms"), ("small-electrons", True, "nradial_dom=2 poisson_layout=distributed")],
)
def test_class_meets_its_stored_values(tmp_path, name, single, keys):
    done = gyroshift("run", SMALL.with_stem(name), *keys.split(), "--out", tmp_path, ranks=2, single=single)
    verdict = json.loads((tmp_path / "summary.json").read_text())["verification"]
    assert (verdict["status"], verdict["class"]) == ("passed", name)
    assert verdict["checks"]["phi_rms"]["value"] > 0
    assert done.stdout.splitlines()[-1].startswith("verdict    passed")


@pytest.mark.parametrize("deck", CLASSES, ids=lambda deck: deck.stem)
def test_shipped_deck_is_its_class(deck):
    has = ", which has stored values" if deck.stem.startswith(("small", "medium")) else " has no stored values"
    assert f" class {deck.stem}{has}" in class_line(deck)
    assert "is not" not in class_line(deck)


@pytest.mark.parametrize(
    "key",
    [
        "micell=7",
        "mstep=39",
        "ndiag=40",
        "poisson_rtol=1e-3",
        "fixed_Tprofile=0",
        "nonlinear=0",
        "mode00=0",
        "sort_every=0",
        "dt=0.01",
    ],
)
def test_other_work_is_not_the_class(key):
    assert f"is not class small, since {key.split('=')[0]} is " in class_line(SMALL, key)


def test_a_solver_that_is_steered_from_anywhere_is_not_the_class(tmp_path):
    (tmp_path / ".petscrc").write_text("-ksp_max_it 1\n")
    ways = [
        class_line(SMALL, "petsc_options=-ksp_rtol 0.1"),
        class_line(SMALL, env={**environment(), "PETSC_OPTIONS": "-ksp_atol 1"}),
        class_line(SMALL, cwd=tmp_path),
    ]
    assert all("PETSc's options change the solver" in line for line in ways)
    assert "is not" not in class_line(SMALL, "petsc_options=-log_view", "npartdom=2", "overlap=0", "msnap=3")


def test_a_class_in_two_jobs_is_not_passed(tmp_path):
    stopped = run(SMALL, tmp_path, "walltime_limit=1e-6", single=True)["verification"]
    assert stopped["status"] == "invariants" and "stopped early" in stopped["reason"] and "class" not in stopped
    resumed = run(SMALL, tmp_path, "--resume", ranks=2, single=True)["verification"]
    assert resumed["status"] == "invariants" and "went on from a checkpoint" in resumed["reason"]


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize(
    "keys",
    ["mstep=0", "amplitude=0", "nbound=0 nonlinear=0", "perturbation=zonal npartdom=2", "nhybrid=1 nradial_dom=2"],
)
def test_any_sound_run_keeps_its_invariants(tmp_path, keys, single):
    verdict = run(SMOKE, tmp_path, "mstep=3", *keys.split(), ranks=2, single=single)["verification"]
    assert verdict["status"] == "invariants"
    invariants = ["markers", "identities", "charge", "poisson_residual", "finite"]
    assert list(verdict["checks"]) == invariants + ["weights"] * ("nonlinear=0" not in keys)


@pytest.mark.parametrize(("amplitude", "status", "cautioned"), [(0.5, 0, False), (2.5, 0, True), (100, 1, True)])
def test_large_weights_get_a_caution_and_then_fail_the_run(tmp_path, amplitude, status, cautioned):
    summary = run(TINY, tmp_path, f"amplitude={amplitude}", "dt=1e-4", "msnap=1", status=status)
    assert summary["verification"]["checks"]["weights"]["held"] == (status == 0)
    for cautions in (summary["cautions"], open_run(tmp_path).cautions):
        assert any("the rms weight has reached" in text for text in cautions) == cautioned
    assert checkpoint_step(tmp_path) == 6 and open_run(tmp_path).snapshots


def test_a_run_that_stops_on_an_error_says_that_it_failed(tmp_path):
    done = gyroshift("run", TINY, "heat_bath_rate=1000", "mstep=50", "--out", tmp_path, status=1)
    assert done.stdout.splitlines()[-1].startswith("verdict    failed")


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    if "Open MPI" not in gyroshift("--version").stdout:
        pytest.skip("the faulty network needs Open MPI")
    library = tmp_path_factory.mktemp("faulty") / "network.so"
    subprocess.run(["mpicc", "-shared", "-fPIC", FIXTURES / "faulty_network.c", "-o", library], check=True)
    return lambda what: {**environment(), "LD_PRELOAD": str(library), "FAULTY": what}


@pytest.mark.parametrize(("what", "check"), [("markers", "identities"), ("grid", "charge")])
def test_one_flipped_bit_fails_the_run_and_keeps_its_last_checkpoint(tmp_path, faulty, what, check):
    keys = ["mstep=5", "checkpoint_every=3", "--out", tmp_path]
    done = gyroshift("run", SMOKE, *keys, ranks=2, env=faulty(what), status=1)
    verdict = json.loads((tmp_path / "summary.json").read_text())["verification"]
    assert verdict["status"] == "failed"
    assert [name for name, outcome in verdict["checks"].items() if not outcome["held"]] == [check]
    assert f"the check of {check}" in done.stderr and "verdict    failed" in done.stdout
    assert checkpoint_step(tmp_path) == 3
    assert "has failed its verdict" in gyroshift("run", SMOKE, *keys, "--resume", status=1).stderr


def test_compare_has_a_verdict(tmp_path, faulty):
    keys = ["compare", SMOKE, "--shifters", "mpi-ss,mpi-ms", "--steps", 2, "--rounds", 1, "--out", tmp_path]
    for status, verdict, env in ((0, "invariants", environment()), (1, "failed", faulty("grid"))):
        gyroshift(*keys, ranks=2, env=env, status=status)
        assert json.loads((tmp_path / "compare.json").read_text())["verification"]["status"] == verdict
