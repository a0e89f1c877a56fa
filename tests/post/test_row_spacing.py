"""A measurement does not depend on ndiag, or on a restart that changes it; or else it says so."""

import math
import shutil

import h5py
import harness
import numpy as np
import pytest
from gyroshift_post import fit_mode, mean_chi, measure_residual, open_run
from gyroshift_post.findings import examine
from gyroshift_post.growth import fit_series
from pytest import approx

DT = 0.1
CYCLONE = {"dt": DT, "kappati": 6.9, "kappan": 2.2}


def rows(*legs):
    """The times of the rows, from each leg's last step and ndiag."""
    steps = [0]
    for last, ndiag in legs:
        steps += range(steps[-1] + ndiag, last + 1, ndiag)
    return DT * np.array(steps)


def wave(time, omega=-0.57):
    return 1e-5 * np.exp((0.05 - 1j * omega) * time)


@pytest.mark.parametrize("omega", [-0.57, 2.3])
@pytest.mark.parametrize("legs", [[(3000, 1)], [(3000, 13)], [(3000, 87)], [(3000, 110)], [(2700, 90), (3000, 2)]])
def test_the_recorded_frequency_gives_the_whole_turns(made_up, legs, omega):
    time = rows(*legs)
    recorded = omega + 0.03 * np.random.default_rng(1).normal(size=len(time))
    fit = fit_mode(made_up(time, wave(time, omega), omega=recorded, **CYCLONE))
    assert fit.clean, fit.reason
    assert (fit.gamma, fit.omega) == approx((0.05, omega))


def test_rows_of_an_earlier_release_take_their_turns_from_the_later_ones(made_up):
    time = rows((3000, 87))
    fit = fit_mode(made_up(time, wave(time), omega=np.where(time > 260, -0.57, np.nan), **CYCLONE))
    assert fit.clean, fit.reason
    assert fit.omega == approx(-0.57)


def test_a_record_too_noisy_to_count_turns_is_not_trusted(made_up):
    time = rows((3000, 87))
    fit = fit_mode(made_up(time, wave(time), omega=-0.57 + (-1) ** np.arange(len(time)), **CYCLONE))
    assert "may be an alias: single steps give" in fit.reason


@pytest.mark.parametrize("omega", [None, np.nan])
@pytest.mark.parametrize(("ndiag", "flow0", "warned"), [(4, 0, False), (87, 0, True), (4, 1.5, True)])
def test_without_a_record_the_deck_says_what_could_alias(made_up, omega, ndiag, flow0, warned):
    time = rows((3000, ndiag))
    fit = fit_mode(made_up(time, wave(time, -0.57 + 10 * flow0), omega=omega, flow0=flow0, **CYCLONE))
    assert fit.gamma == approx(0.05)
    assert ("may be an alias" in fit.reason, fit.clean) == (warned, not warned)


def test_a_real_mode_has_one_frequency_at_any_ndiag(tmp_path):
    keys = "r0=23.3 mthetamax=80 mzetamax=8 nmode=3 mmode=4 nonlinear=0 tstep=1 mstep=1440 msnap=0"
    for ndiag in (4, 60):
        harness.run(harness.SMOKE, tmp_path / str(ndiag), *keys.split(), f"ndiag={ndiag}")
    close, far = (fit_series(open_run(tmp_path / name)) for name in ("4", "60"))
    assert (close.reason, far.reason) == ("", "")
    assert far.omega == approx(close.omega, abs=0.01)
    for name in ("4", "60"):
        with h5py.File(shutil.copytree(tmp_path / name, tmp_path / f"old{name}") / "history.h5", "r+") as file:
            del file["mode_omega"]
    assert fit_series(open_run(tmp_path / "old4")).omega == approx(close.omega)
    assert "may be an alias" in fit_series(open_run(tmp_path / "old60")).reason


def test_the_program_records_omega_with_the_sign_and_unit_of_the_fit(smoke):
    run = open_run(smoke)
    assert np.isnan(run.mode_omega[0]).all()
    assert run.mode_omega[1:] == approx(-np.angle(run.mode[1:] / run.mode[:-1]) / np.diff(run.time)[:, None])


def test_a_history_of_the_first_release_opens_with_omega_unknown():
    run = open_run(harness.ROOT / "tests" / "fixtures" / "format1")
    assert run.mode_omega.shape == run.mode.shape
    assert np.isnan(run.mode_omega).all()


def zonal(made_up, time, name="run"):
    response = 0.11 + 0.89 * np.exp(-0.02 * time) * np.cos(2.74 * time)
    return made_up(time, zonal_gradient=response[:, None], perturbation="zonal", n=0, name=name, dt=DT)


def test_an_aliased_zonal_oscillation_gets_a_warning_and_no_frequency(made_up):
    close, far = (zonal(made_up, rows((1000, ndiag)), str(ndiag)) for ndiag in (5, 18))
    assert (measure_residual(close).frequency, measure_residual(close).caution) == (approx(2.74, rel=0.01), "")
    assert math.isnan(measure_residual(far).frequency)
    assert "may alias the geodesic acoustic oscillation, near 2.7" in examine(far).notes[-1]


def test_the_residual_weighs_time(made_up):
    time = rows((210, 3), (360, 1))
    assert measure_residual(zonal(made_up, time)).residual == approx(0.11, abs=2e-3)


@pytest.mark.parametrize("legs", [[(240, 8), (360, 1)], [(240, 1), (360, 8)]])
def test_mean_chi_and_its_error_weigh_time(made_up, legs):
    def measured(time, name):
        return mean_chi(made_up(time, chi_i=0.9 - 0.02 * time + 0.1 * np.sin(time), name=name), (16, 36))

    uneven, even = measured(rows(*legs), "uneven"), measured(rows((360, 1)), "even")
    assert uneven.mean == approx(even.mean, rel=2e-3)
    assert (uneven.error, uneven.samples) == approx((even.error, even.samples), rel=0.05)


def test_the_error_of_chi_counts_a_row_that_stands_for_long_only_once(made_up):
    time = rows((16_000, 8), (32_000, 1))
    chi = mean_chi(made_up(time, chi_i=np.random.default_rng(2).normal(size=len(time))), (0, math.inf))
    assert chi.error == approx(math.sqrt(1 / 2000 + 1 / 16_000) / 2, rel=0.1)


@pytest.mark.parametrize("legs", [[(320, 8), (360, 1)], [(280, 1), (360, 8)]])
def test_fits_and_their_errors_weigh_time(made_up, legs):
    def measured(time, name):
        return fit_mode(made_up(time, np.exp((1 - 1j) * 0.005 * time**2), name=name, dt=DT))

    uneven, even = measured(rows(*legs), "uneven"), measured(rows((360, 1)), "even")
    assert (uneven.gamma, uneven.omega) == approx((0.3, 0.3), rel=2e-3)
    assert (uneven.gamma_error, uneven.omega_error) == approx((even.gamma_error, even.omega_error), rel=0.1)


def test_close_rows_do_not_make_up_for_a_window_that_is_mostly_empty(made_up):
    time = rows((3000, 500), (3020, 1))
    assert "so uneven" in fit_mode(made_up(time, wave(time), omega=-0.57, **CYCLONE), window=(200, 302)).reason
