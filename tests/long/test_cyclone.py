"""Linear Cyclone cases that take minutes. They use every core."""

import os

import numpy as np
from gyroshift_post import fit_mode
from physics.cases import LINEAR, shown, simulate
from pytest import approx

GTC_GAMMA, GTC_OMEGA = 0.239, -0.703


def fitted(out, keys):
    fit = fit_mode(simulate(LINEAR, out, keys, threads=min(os.cpu_count(), 8), timeout=3600))
    shown(f"n = {fit.n}, k_theta rho", fit.k_theta_rho)
    print(f"gamma: {fit.gamma:.3f} +- {fit.gamma_error:.3f} omega: {fit.omega:.3f} +- {fit.omega_error:.3f}", end=" ")
    assert fit.clean, fit.reason
    return fit


def test_the_mode_at_125_gyroradii_agrees_with_gtc(tmp_path):
    fit = fitted(tmp_path, "r0=93.2 mpsi=90 mthetamax=640 nmode=14")
    assert fit.gamma == approx(GTC_GAMMA, rel=0.12)
    assert fit.omega == approx(GTC_OMEGA, rel=0.04)


def test_a_scan_over_n_has_the_shape_of_the_itg_spectrum(tmp_path):
    """The growth rate has one peak, near k_theta rho = 0.3, and the frequency rises in the ion direction."""
    fits = [fitted(tmp_path / str(n), f"nmode={n} mthetamax=640 micell=1") for n in range(4, 11)]
    gamma, omega = np.array([(fit.gamma, fit.omega) for fit in fits]).T
    peak = gamma.argmax()
    assert 0.25 < fits[peak].k_theta_rho < 0.4
    assert (np.diff(gamma[: peak + 1]) > 0).all()
    assert (np.diff(gamma[peak:]) < 0).all()
    assert omega[0] < 0
    assert (np.diff(omega) < 0).all()
