"""Passing electrons are nearly adiabatic, so with `etrap=2` little may change."""

from gyroshift_post import measure_residual
from gyroshift_post.growth import fit_series
from harness import INPUTS
from physics.cases import SMALL, ZONAL, shown, simulate
from physics.test_zonal_flow import sugama_watanabe_frequency, xiao_catto_residual
from pytest import approx


def test_they_move_the_rates_little(tmp_path):
    keys = f"{SMALL} micell=4 mecell=4 dt=0.07 mstep=330 ndiag=2"
    trapped, both = (
        fit_series(simulate(INPUTS / "cyclone-electrons.nml", tmp_path / str(etrap), f"{keys} etrap={etrap}"))
        for etrap in (1, 2)
    )
    assert shown("gamma", both.gamma) == approx(trapped.gamma, rel=0.1)
    assert shown("omega", both.omega) == approx(trapped.omega, rel=0.1)


def test_they_leave_the_zonal_residual(tmp_path):
    response = measure_residual(simulate(ZONAL, tmp_path, "nhybrid=2 etrap=2 mecell=4 ncycle=10"))
    assert shown("residual", response.residual) == approx(xiao_catto_residual(), rel=0.15)
    assert shown("frequency", response.frequency) == approx(sugama_watanabe_frequency(1), rel=0.03)


def test_the_particle_flux_stays_ambipolar(tmp_path):
    run = simulate(INPUTS / "trapped-electron.nml", tmp_path, "etrap=2 mecell=8", ranks=2)
    ions, electrons = (flux[run.time > 20, 4:-4].mean() for flux in (run.particle_flux, run.electron_particle_flux))
    assert ions > 0
    assert shown("the electrons' flux over the ions'", electrons / ions) == approx(1, abs=0.15)
