"""Times from given parameters, against cases that can be worked out on paper; and parameters from given times."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gyroshift_post import PostError
from gyroshift_post.model.calibrate import Measurement, calibrate
from gyroshift_post.model.derived import derived_terms
from gyroshift_post.model.exchange import Collective, Messages
from gyroshift_post.model.machine import read_machine
from gyroshift_post.model.network import Network
from gyroshift_post.model.predict import loop_seconds, predict
from gyroshift_post.model.scale import weakly_scaled
from gyroshift_post.model.shift import distance_chances, sendings_of
from gyroshift_post.model.topology import Torus
from gyroshift_post.model.work import TERMS
from model.known import BANDWIDTH, COSTS, KNOWN, LATENCY, LINK, OVERHEAD, case


def measurement(one, noise=1.0):
    prediction = predict(one, KNOWN)
    seconds = {phase: noise * times.seconds for phase, times in prediction.items()}
    waiting = {phase: noise * (times.communication + times.waiting) for phase, times in prediction.items()}
    # Ranks without a plane to solve wait for those with one.
    busy = one.plan.planes / (one.domain_ranks * one.planes_solved)
    waiting["poisson"] += noise * prediction["poisson"].computation * (1 - busy)
    return Measurement(Path("synthetic"), one, sum(seconds.values()), seconds, waiting)


def varied_cases():
    return [
        case(1, 1),
        case(2, 1, micell=40, dt=0.5),
        case(4, 2, mpsi=90, mthetamax=640, nonlinear=0),
        case(1, 4, mpsi=200, mthetamax=1400, micell=6, fixed_Tprofile=0),
        case(16, 1, mpsi=48, mthetamax=300, micell=20, npartdom=2, shifter="mpi-ms"),
        case(6, 2, mzetamax=3, npartdom=2, mpsi=120, mthetamax=800, shifter="mpi-rma"),
        case(2, 3, mpsi=60, mthetamax=400, micell=1),
        case(4, 1, npartdom=4, poisson_layout="distributed"),
        case(4, 1, npartdom=4, poisson_layout="distributed", petsc_options="-pc_type bjacobi"),
        case(2, 1, nhybrid=1, tauii=1),
        case(4, 1, nhybrid=2, ncycle=8, nradial_dom=2, tauii=1e-4, mpsi=90, mthetamax=640),
        case(8, 1, nhybrid=1, mecell=20, fixed_Tprofile=0),
        case(4, 2, nhybrid=1, shifter="mpi-type"),
        case(1, 1, petsc_options="-pc_type icc"),
        case(2, 1, mpsi=120, mthetamax=800, petsc_options="-pc_type icc"),
    ]


def test_calibration_recovers_known_parameters():
    found, ambiguous = calibrate([measurement(one) for one in varied_cases()], replace(KNOWN, costs={}, skew=0))
    assert not ambiguous
    assert found.skew == pytest.approx(KNOWN.skew)
    for phase, costs in COSTS.items():
        assert found.costs[phase] == pytest.approx(costs, rel=1e-6, abs=0)


def test_noise_of_two_percent_in_the_runs_leaves_predictions_within_five():
    noise = itertools.cycle([1.02, 0.98])
    found, _ = calibrate([measurement(one, next(noise)) for one in varied_cases()], replace(KNOWN, costs={}))
    assert min(cost for costs in found.costs.values() for cost in costs.values()) >= 0
    other = case(8, 2, mpsi=150, mthetamax=1000, micell=15)
    assert loop_seconds(predict(other, found)) == pytest.approx(loop_seconds(predict(other, KNOWN)), rel=0.05)


def test_repeats_on_a_machine_that_drifts_give_its_mean_speed():
    repeats = [measurement(one, drift) for one in varied_cases() for drift in (0.7, 1.3)]
    found, _ = calibrate(repeats, replace(KNOWN, costs={}))
    other = case(8, 2, mpsi=150, mthetamax=1000, micell=15)
    assert loop_seconds(predict(other, found)) == pytest.approx(loop_seconds(predict(other, KNOWN)), rel=0.03)


def test_one_run_is_said_to_be_too_few():
    found, ambiguous = calibrate([measurement(case())], replace(KNOWN, costs={}))
    assert {"charge", "push"} <= set(ambiguous)
    assert "shift" not in found.costs


def test_a_machine_survives_its_file(tmp_path):
    for machine in (KNOWN, replace(KNOWN, precision="single"), read_machine("hopper"), read_machine("lumi-c")):
        machine.save(tmp_path / "machine.json")
        assert read_machine(str(tmp_path / "machine.json")) == machine


def test_a_case_needs_a_machine_of_its_precision():
    with pytest.raises(PostError, match="in single precision, but the machine known has the costs of double"):
        predict(replace(case(), precision="single"), KNOWN)


def test_the_default_solver_costs_its_sweeps_which_threads_share():
    machine = replace(KNOWN, costs=COSTS | {"poisson": {"sweep": 1e-9, "vector": 0, "streamed": 0}})
    grid = {"mpsi": 46, "mthetamax": 320, "r0": 47}
    for threads, tolerance, sweeps in ((1, 1e-4, 24), (2, 1e-4, 24), (1, 1e-8, 2 * 30)):
        one = case(1, threads, poisson_rtol=tolerance, **grid)
        expected = 20 * 24 * one.plan.plane_nodes * sweeps * 1e-9 / threads
        assert predict(one, machine)["poisson"].computation == pytest.approx(expected)


def test_a_machine_of_the_first_release_predicts_the_solver_that_it_has():
    hopper = read_machine("hopper")
    assert hopper.precision == "double"
    assert predict(case(), hopper) == predict(case(petsc_options="-pc_type icc"), hopper)


def test_a_machine_without_costs_for_electrons_and_collisions_derives_them():
    hopper, full = read_machine("hopper"), case(4, nhybrid=1, tauii=1, nradial_dom=2)
    assert not derived_terms(case(4), hopper)
    assert not derived_terms(full, KNOWN)
    assert {"push_electrons.marker", "shift_electrons.search", "collide.kick"} <= set(derived_terms(full, hopper))
    prediction = predict(full, hopper)
    assert prediction.keys() - predict(case(4), hopper).keys() == {"collide", *(p for p in TERMS if "electrons" in p)}
    kicked = 10 * full.markers * (0.25 + 0.15 * full.plan.kicks)
    assert prediction["collide"].computation == pytest.approx(kicked * 8 * 31.5e-9)


def test_patches_divide_the_work_on_the_grid():
    grid = {"mpsi": 200, "mthetamax": 1400, "r0": 200, "mzetamax": 2}
    shared, cut = (predict(case(8, **{key: 4}, **grid), KNOWN) for key in ("npartdom", "nradial_dom"))
    assert cut["smooth"].computation == pytest.approx(shared["smooth"].computation / 4, rel=0.03)
    assert shared["field"].computation / 4 < cut["field"].computation < shared["field"].computation / 2


def test_a_cut_that_does_not_fit_is_refused():
    with pytest.raises(PostError, match="must be nradial_dom times npartdom"):
        case(3, nradial_dom=2)
    with pytest.raises(PostError, match="no ring of its own"):
        case(12, nradial_dom=12)


def test_weak_scaling_keeps_the_patches_and_grows_both_species():
    deck = weakly_scaled(case(2, nradial_dom=2, nhybrid=1).deck, 4, 24)
    assert [deck[key] for key in ("nradial_dom", "npartdom", "micell", "mecell")] == [2, 3, 6, 6]


def test_messages_cost_a_latency_their_overheads_and_their_bytes():
    halos = Messages("field", 10, "mpi-send", {-1: 1e6, 1: 3e6}, 2)
    fixed = LATENCY + OVERHEAD
    assert Network(case(4), KNOWN).seconds(halos) == pytest.approx((10 * (fixed + 4e6 / BANDWIDTH), 0))
    # With a node to a domain, all four of its ranks share its injection.
    spread = Network(case(16, per_node=4, npartdom=4), KNOWN)
    assert spread.seconds(halos) == pytest.approx((10 * (fixed + 4 * 4e6 / BANDWIDTH), 0))


def test_every_put_costs_its_overhead_and_the_epoch_s_end_a_latency():
    puts = Messages("shift", 1, "caf-put", {1: 1e6}, 3, atomics=2)
    expected = LATENCY + 3 * OVERHEAD + 2 * 3e-6 + 1e6 / BANDWIDTH
    assert Network(case(4), KNOWN).seconds(puts) == pytest.approx((expected, 0))


def test_collectives_have_their_textbook_costs():
    def seconds(kind, size):
        return sum(Network(case(8), KNOWN).seconds(Collective("agree", 1, kind, "world", size)))

    assert seconds("allreduce", 8) == pytest.approx(3 * (LATENCY + 8 / BANDWIDTH))
    assert seconds("allreduce", 8e6) == pytest.approx(2 * (3 * LATENCY + 7e6 / BANDWIDTH))
    assert seconds("allgather", 8e6) == pytest.approx(3 * LATENCY + 7e6 / BANDWIDTH)
    assert seconds("alltoall", 8e6) == pytest.approx(7 * (LATENCY + 1e6 / BANDWIDTH))


def test_only_a_network_that_works_by_itself_hides_batched_puts():
    def shift(shifter, offloaded):
        machine = replace(KNOWN, across=replace(LINK, offloaded=offloaded))
        one = case(8, per_node=1, micell=500, shifter=shifter, shift_batch=100000)
        return predict(one, machine)["shift"].communication

    assert shift("mpi-ss", True) == pytest.approx(shift("mpi-ss", False))
    assert shift("caf-atom", True) < 0.1 * shift("caf-atom", False)


def test_injected_imbalance_adds_its_seconds():
    def extra(**keys):
        late = case(1, 2, micell=5000, imbalance_seconds=0.01, **keys)
        return loop_seconds(predict(late, KNOWN)) - loop_seconds(predict(case(1, 2, micell=5000), KNOWN))

    assert extra() == pytest.approx(20 * 0.01)
    assert extra(imbalance_thread=1, overlap=0) == pytest.approx(20 * 0.01)
    assert extra(imbalance_thread=1, overlap=1) == pytest.approx(20 * 0.01 / 2)


def test_slow_markers_leave_at_the_rate_of_a_half_gaussian():
    distances, chances = distance_chances(slow := case(24, a=1e-4, r0=1e5, umax=8, dt=0.01), slow.ions, "toroidal")
    expected = 0.005 * 24 / (2 * math.pi) / math.sqrt(2 * math.pi)
    assert chances[np.abs(distances) == 1] == pytest.approx([expected, expected], rel=1e-3)
    assert chances.sum() == pytest.approx(1)


@pytest.mark.parametrize("shifter", ["mpi-ms", "mpi-ss"])
def test_the_sendings_take_every_marker_all_its_way(shifter):
    far = case(24, dt=2, shifter=shifter)
    distances, chances = distance_chances(far, far.ions, "toroidal")
    travelled = sum(one.chance * abs(lane) * movers for one in sendings_of(far) for lane, movers in one.movers.items())
    assert travelled == pytest.approx(far.markers * np.abs(distances) @ chances)


def test_a_shift_along_a_loop_of_routers_shares_each_link_among_its_flows():
    loop = Torus(shape=(24,), bandwidths=(1e9,), payload=1, nodes_per_router=1, placement="compact")
    machine = replace(KNOWN, nodes=24, topology=loop)
    for parts in (1, 2, 4, 12):  # at 12, half the flows go each way around
        network = Network(case(24, per_node=1, npartdom=parts), machine)
        seconds = sum(network.seconds(Messages("shift", 1, "mpi-send", {1: 1e6}, 0, latencies=0)))
        assert seconds == pytest.approx((6 if parts == 12 else parts) * 1e6 / 1e9)
