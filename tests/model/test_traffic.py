"""The messages and collectives that the model assumes, against those that the program counts."""

import math
from dataclasses import asdict

import pytest
from gyroshift_post.model.calibrate import read_measurement
from gyroshift_post.model.case import Case
from gyroshift_post.model.plan import read_deck
from gyroshift_post.model.shift import SHIFTERS, algorithm_of
from gyroshift_post.model.traffic import totals_of
from harness import INPUTS, PROGRAM, SMOKE, has_coarrays, run, shifters

SHORT = "mstep=5 overlap=0 msnap=0 checkpoint_every=0"
# Markers cross several domains in a stage; a large q and a small gyroradius keep their orbits straight.
FAR = "dt=2.5 q0=100 r0=2000 amplitude=0 nmode=0"
# The model leaves out the E×B drift across the patches' edges.
CALM = "amplitude=0.001"
CARBON = "impurity_mass=12 impurity_charge=6 impurity_density=0.02"

LAYOUTS = [
    (1, 1, ""),
    (2, 1, "shifter=mpi-ss mstep=12 ndiag=5 fixed_Tprofile=0 a0=0.25 nmode=1,2,3"),
    (4, 1, "shifter=mpi-ms npartdom=2 overlap=1"),
    (4, 1, "shifter=mpi-ss npartdom=2 mzetamax=2 micell=20"),
    (3, 1, "shifter=mpi-ring nonlinear=0 overlap=1"),
    (3, 1, "npartdom=3 poisson_layout=distributed overlap=1 mzetamax=4 nmode=0"),
    (8, 1, f"shifter=mpi-ss {FAR}"),
    (5, 1, f"shifter=mpi-ring mzetamax=10 {FAR}"),
    (6, 1, f"shifter=mpi-ms mzetamax=12 {FAR}"),
    (4, 1, f"shifter=mpi-type nradial_dom=2 {CALM}"),
    (4, 1, f"shifter=mpi-neighbor {FAR}"),
    (3, 1, "shifter=mpi-bsend shift_batch=16 micell=8"),
    (3, 1, "shifter=mpi-partitioned micell=8"),
    (4, 1, f"shifter=mpi-shared nradial_dom=2 {CALM}"),
    (3, 1, "shifter=shmem shift_batch=16 micell=8"),
    (4, 1, "nhybrid=1 etrap=2 mzetamax=8 mecell=8 mstep=2 shift_sync=reduce"),
    (3, 1, "shifter=mpi-rma shift_batch=16 shift_sync=all micell=8"),
    (4, 1, "shifter=caf-ms npartdom=2 nonlinear=0 grid_transport=caf poisson_layout=distributed mzetamax=8"),
    (4, 1, f"shifter=caf-sort shift_sync=all grid_transport=caf overlap=1 {FAR}"),
    (2, 2, "shifter=caf-atom shift_batch=4 nonlinear=0 grid_transport=caf mpsi=46 mthetamax=320 r0=47 micell=1"),
    (6, 1, "shifter=caf-lock shift_sync=all grid_transport=caf npartdom=3 mzetamax=8"),
    (3, 1, "shifter=caf-event shift_sync=all shift_batch=1"),
    (4, 1, "npartdom=4 nonlinear=0 mpsi=4 mthetamax=24 mzetamax=2 nmode=0 nbound=1"),
    (4, 1, "nhybrid=2 ncycle=3 tauii=1 npartdom=2 mzetamax=8 micell=20 mstep=2"),
    (3, 1, "nhybrid=1 shifter=mpi-rma shift_batch=16 nonlinear=0 tite=2 mstep=2"),
    (4, 1, f"nradial_dom=2 shifter=mpi-ms overlap=1 {CALM}"),
    (6, 1, f"nradial_dom=3 npartdom=2 mzetamax=5 nmode=0 tauii=0.01 micell=40 shifter=mpi-ring {CALM}"),
    (8, 1, "nradial_dom=2 npartdom=2 nonlinear=0 grid_transport=caf shifter=caf-ms mzetamax=12"),
    (5, 1, "nradial_dom=5 nonlinear=0 shifter=caf-atom shift_batch=16 poisson_layout=distributed"),
    (6, 1, f"equilibrium={INPUTS / 'd-shape.h5'} nradial_dom=3 nhybrid=1 mecell=8 mstep=2 {CALM}"),
    (4, 1, f"nradial_dom=4 nhybrid=1 mecell=8 tauii=1 mstep=2 {CALM}"),
    (4, 1, f"profiles={INPUTS / 'profiles.h5'} {CARBON} impurity_micell=3 nradial_dom=2 nhybrid=1 mecell=8 {CALM}"),
]
SINGLE_LAYOUTS = [
    (6, 1, f"nradial_dom=3 nhybrid=1 tauii=1 shifter=mpi-rma shift_batch=16 mstep=2 {CALM}"),
    (4, 1, "shifter=mpi-ms npartdom=2 overlap=1 micell=8"),
    (3, 1, "shifter=mpi-ring nonlinear=0"),
    (2, 1, "shifter=mpi-rma shift_batch=16 micell=8"),
    (4, 1, f"shifter=caf-sort grid_transport=caf {FAR}"),
    (2, 2, "shifter=caf-atom shift_batch=4 nonlinear=0 grid_transport=caf micell=8"),
]


def assert_same_traffic(summary, case):
    """What depends on the markers that move may be off by four standard deviations; all else is exact."""
    by_chance = ["bytes", "messages"] if SHIFTERS[summary["shifter_algorithm"]].batched else ["bytes"]
    assert case.ions.count == summary["markers"]
    assert case.electrons.count == summary["electrons"]
    assert summary["poisson"]["solver"] == case.solver
    for phase in ("push", "shift", "charge"):  # the model counts an impurity with the main ions
        for name, value in summary["phases"].get(f"{phase}_impurity1", {}).items():
            summary["phases"][phase][name] += value
    counts = {"shift": summary["markers"], "shift_electrons": summary["electrons"]}
    all_bytes = max(sum(summary["phases"][phase]["bytes"] for phase in counts), 1)
    for phase, totals in totals_of(case).items():
        for name, assumed in asdict(totals).items():
            tolerance = 1e-9
            if counts.get(phase) and name in by_chance:  # the draw of the velocities, and of who crosses a boundary
                sent = summary["markers_sent"] * summary["phases"][phase]["bytes"] / all_bytes
                tolerance = 4 * math.sqrt(1 / counts[phase] + 1 / max(sent, 1))
            assert assumed == pytest.approx(summary["phases"][phase][name], rel=tolerance), f"{name} of {phase}"


@pytest.mark.parametrize(
    ("ranks", "threads", "overrides", "single"),
    [(*layout, False) for layout in LAYOUTS] + [(*layout, True) for layout in SINGLE_LAYOUTS],
)
def test_traffic_is_what_the_program_counts(tmp_path, ranks, threads, overrides, single):
    if "caf" in overrides and not has_coarrays():
        pytest.skip("this build has no coarrays")
    keys = dict(word.split("=") for word in f"{SHORT} {overrides}".split())
    if keys.get("shifter", "mpi-ss") not in shifters():
        pytest.skip("this build lacks the shifter")
    summary = run(SMOKE, tmp_path, *map("=".join, keys.items()), ranks=ranks, threads=threads, single=single)
    assert_same_traffic(summary, read_measurement(tmp_path).case)


def test_a_continued_run_counts_its_own_steps(tmp_path):
    run(SMOKE, tmp_path, "mstep=3", "ndiag=4", "msnap=0")
    summary = run(SMOKE, tmp_path, "irun=1", "mstep=6", "ndiag=4", "msnap=0", ranks=2)
    case = read_measurement(tmp_path).case
    assert case.steps == 6
    assert_same_traffic(summary, case)


def test_the_model_knows_every_shifter():
    for name in shifters():
        assert algorithm_of(Case(read_deck(SMOKE, [f"shifter={name}"], str(PROGRAM)))) in SHIFTERS
    assert all(any(f"shifter={name}" in overrides for _, _, overrides in LAYOUTS) for name in SHIFTERS)


@pytest.mark.parametrize(
    ("ranks", "overrides"),
    [
        (1, "r0=47 petsc_options=-pc_factor_levels+4"),
        (1, "r0=12 petsc_options=-pc_factor_levels+4"),
        (1, "r0=47 poisson_rtol=1e-8 petsc_options=-pc_factor_levels+4"),
        (1, "r0=47 poisson_layout=distributed"),
        (2, "r0=47 npartdom=2 poisson_layout=distributed"),
        (2, "r0=12 nradial_dom=2 poisson_layout=distributed poisson_rtol=1e-8"),
        (2, "r0=47 npartdom=2 poisson_layout=distributed petsc_options=-pc_type+bjacobi"),
    ],
)
def test_poisson_iterations_follow_the_law_to_within_one(tmp_path, ranks, overrides):
    estimate, counted = iterations(tmp_path, overrides, ranks)
    assert estimate == pytest.approx(counted, abs=1)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("r0=47", 1),
        ("r0=47 poisson_rtol=1e-5 petsc_options=-ksp_converged_reason", 1),
        ("r0=47 poisson_rtol=1e-8", 2),
        ("r0=47 poisson_rtol=1e-12", 3),
        ("r0=12", 2),
        ("r0=6 poisson_rtol=1e-8", 5),
    ],
)
def test_the_default_solver_takes_the_iterations_that_its_polynomial_needs(tmp_path, overrides, expected):
    assert iterations(tmp_path, overrides) == (expected, expected)


def iterations(out, overrides, ranks=1):
    """The model's, from the deck alone, and the program's. A + stands for a space."""
    keys = f"mstep=1 mpsi=46 mthetamax=320 mzetamax=2 nmode=0 msnap=0 checkpoint_every=0 {overrides}"
    poisson = run(SMOKE, out, *(key.replace("+", " ") for key in keys.split()), ranks=ranks)["poisson"]
    case = Case(read_deck(out), ranks)
    assert poisson["solver"] == case.solver
    return case.poisson_iterations, poisson["mean_iterations"]
