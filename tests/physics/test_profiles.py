"""A plasma with profiles has the uniform one as its limit, and does not depend on where its units are taken."""

import numpy as np
from discharges import ANALYTIC, discharge, shape
from gyroshift_post import units_of
from gyroshift_post.flows import flows_by_ring
from gyroshift_post.growth import fit_series
from harness import SINGLE, SMOKE
from physics.cases import LINEAR, shown, simulate
from pytest import approx

CASE = "a=0.36 q0=0.86 q1=-0.16 q2=2.52 mzetamax=8 ndiag=2 nbound=2"


def test_flat_profiles_are_the_uniform_plasma(tmp_path):
    keys = "dt=0.05 mstep=6 paranl=1 nhybrid=1 ncycle=2 aelectron=0.02 tauii=0.01 tite=0.8 kappan=0 kappati=0 kappate=0"
    flat = discharge(tmp_path / "flat.h5", 0, 0, electrons=3125)
    uniform, read = (simulate(SMOKE, tmp_path / k, f"{keys} profiles='{v}'") for k, v in (("a", ""), ("b", flat)))
    assert read.backgrounds and not uniform.backgrounds
    for name in ("phi_rms", "weight_rms", "zonal_gradient", "heat_flux", "electron_particle_flux"):
        expected = getattr(uniform, name)
        assert getattr(read, name) == approx(expected, rel=0, abs=(1e-4 if SINGLE else 1e-10) * np.abs(expected).max())


def test_a_narrow_annulus_is_the_uniform_plasma_of_its_local_values(tmp_path):
    """Each is 25 gyroradii wide, and the two runs of a size have the same markers."""
    profiles, errors = discharge(tmp_path / "profiles.h5"), []
    for size in (1, 4):
        keys = f"{CASE} r0={46.6 * size} a0={0.5 - 0.2 / size} a1={0.5 + 0.2 / size} nmode={7 * size} mpsi=20 micell=1"
        keys += f" mthetamax={150 * size + 60} dt=0.16 mstep=250 kappan=2.23 kappati=6.96"
        uniform, varying = (
            fit_series(simulate(LINEAR, tmp_path / f"{size}{name}", f"{keys} profiles='{file}'"))
            for name, file in (("a", ""), ("b", profiles))
        )
        errors.append(abs(complex(varying.gamma, varying.omega) / complex(uniform.gamma, uniform.omega) - 1))
    assert shown("at a/rho = 250", errors[1]) < min(0.03, shown("at 62", errors[0]) / 2)


def test_rates_and_megawatts_do_not_depend_on_the_radius_of_the_units(tmp_path):
    """The outer wall moves far beyond the mode, and with it the middle, where the temperature is then 0.72 as high."""
    profiles, found = discharge(tmp_path / "profiles.h5", carbon=0.02), []
    for outer in (0.7, 0.98):
        keys = f"{CASE} profiles={profiles} r0=70 a0=0.3 a1={outer} mpsi={round((outer - 0.3) * 75)} nmode=10 micell=2"
        keys += (
            f" mthetamax={2 * round(200 * outer)} rc={0.5 / (0.3 + outer)} rw={0.1 / (outer - 0.3)} impurity_micell=1"
        )
        run = simulate(
            LINEAR, tmp_path / str(outer), f"{keys} dt={0.14 * shape(0.15 + outer / 2, 6.96) ** 0.5} mstep=300"
        )
        units, late = units_of(run, "si"), slice(100, None)
        power = run.phi_rms[late] ** 2 * units.potential.factor**2 * run.markers[0]
        gamma = np.polyfit(run.time[late] * units.time.factor, np.log(power) / 2, 1)[0]
        heat = [np.mean(flows_by_ring(run, one)[0][late].sum(axis=1) / power) for one in run.kinetic_species]
        found.append([gamma, *heat])
    ratios = np.divide(*found)
    assert shown("gamma", ratios[0]) == approx(1, rel=0.05)
    assert [shown("heat flow over phi^2", ratio) for ratio in ratios[1:]] == approx([1, 1], rel=0.1)


def test_the_shipped_profiles_are_those_of_their_formula(tmp_path):
    run = simulate(ANALYTIC.with_suffix(".nml"), tmp_path, "mstep=0 micell=1")
    ions, carbon, electrons = run.species
    assert run.minor_radius / run.gyroradius == approx(180.2, rel=1e-3)
    assert electrons.density == approx(shape(run.radius, 2.23), rel=1e-5)
    assert ions.density + 6 * carbon.density == approx(electrons.density)
    assert ions.temperature == approx(shape(run.radius, 6.96), rel=1e-5)
    assert ions.kappat == approx(6.96 / np.cosh((run.radius - 0.5) / 0.3) ** 2, rel=1e-4)
