"""What is known exactly of a mixture of ions."""

from math import sqrt

import numpy as np
from gyroshift_post import measure_residual
from gyroshift_post.growth import fit_series
from physics.cases import LINEAR, SMALL, ZONAL, shown, simulate
from pytest import approx

CARBON = "impurity_mass=12 impurity_charge=6 "
GROWTH = SMALL + "dt=0.16 mstep=300 "


def test_an_impurity_with_the_main_ions_speed_and_gyroradius_changes_nothing(tmp_path):
    pure = fit_series(simulate(LINEAR, tmp_path / "pure", GROWTH))
    keys = "impurity_mass=6,2 impurity_charge=6,2 impurity_temperature=6,2 impurity_density=0.08,0.15 micell=1"
    mixed = fit_series(simulate(LINEAR, tmp_path / "mixed", GROWTH + keys))
    assert shown("gamma", mixed.gamma / pure.gamma) == approx(1, rel=0.07)
    assert shown("omega", mixed.omega / pure.omega) == approx(1, rel=0.03)


def test_the_ions_fluxes_carry_no_charge(tmp_path):
    run = simulate(LINEAR, tmp_path, GROWTH + CARBON + "impurity_density=0.02 impurity_kappan=6 kappati=9")
    main, carbon = (
        one.charge * np.sum(one.density * run.radius * run.recorded(f"{one.prefix}particle_flux")[-50:])
        for one in run.kinetic_species
    )
    assert carbon > 0 and shown("their ratio", main / carbon) == approx(-1, rel=0.1)


def test_the_geodesic_acoustic_frequency_of_a_mixture(tmp_path):
    """At q = 5 the terms in 1/q^2 raise it by 1%."""
    run = simulate(ZONAL, tmp_path, CARBON + "impurity_density=0.1 impurity_temperature=2 q0=5 micell=16")
    expected = sqrt((3.5 * (0.4 + 0.1 * 2) + 2) / (0.4 + 0.1 * 12))
    assert shown("frequency", measure_residual(run).frequency) == approx(shown("theory", expected), rel=0.03)


def test_a_mixture_has_the_residual_of_a_pure_plasma(tmp_path):
    pure = measure_residual(simulate(ZONAL, tmp_path / "pure"))
    keys = "impurity_mass=4 impurity_charge=2 impurity_density=0.25 mstep=600"
    mixed = measure_residual(simulate(ZONAL, tmp_path / "mixed", keys), (20, 60))
    assert shown("residual", mixed.residual) == approx(shown("pure", pure.residual), rel=0.15)
