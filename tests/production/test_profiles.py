"""Runs with profiles and impurities: the same bits on any layout, their files, and what is refused."""

import json
import shutil

import h5py
import numpy as np
import pytest
from discharges import discharge
from equilibria import D_SHAPE, miller
from gyroshift_post import Discharge, Population, open_equilibrium, open_run
from harness import SMOKE, gyroshift, run, shifters
from production.runs import TINY, files, history

ALL = ["dt=0.1", "micell=1", "paranl=1", "msnap=0", "a1=0.8", "mzetamax=6", f"equilibrium={D_SHAPE}"]
ALL += ["nhybrid=1", "ncycle=1", "aelectron=0.02", "mecell=1"]
FOUR = ["impurity_mass=12,0.5,4,184", "impurity_charge=6,1,2,40", "impurity_density=0.01,0.1,0.05,1e-5"]
FOUR += ["impurity_temperature=1,9,0.5,1", "impurity_micell=1,2,1,1"]  # the second has twice the gyroradius
CARBON = "impurity_mass=12 impurity_charge=6 "


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    return discharge(tmp_path_factory.mktemp("profiles") / "profiles.h5", carbon=0.02)


@pytest.mark.parametrize(
    ("more", "single"),
    [(FOUR, False), ([], True), (["kernels=plain"], False), (["impurity_density=0", "tauii=0.01"], True)],
)
def test_same_bits_on_any_layout_and_across_restarts(tmp_path, profiles, more, single):
    keys, out = [*ALL, *more, f"profiles={profiles}"], tmp_path / "parts"
    whole = run(SMOKE, tmp_path / "whole", *keys, "mstep=4", single=single)
    run(SMOKE, out, *keys, "mstep=1", "nradial_dom=3", ranks=3, single=single)
    run(SMOKE, out, *keys, "mstep=2", "irun=1", "npartdom=2", "shifter=mpi-rma", ranks=4, single=single)
    last = run(SMOKE, out, *keys, "mstep=1", "irun=1", threads=9, single=single)
    assert (last["checksum"], last["verification"]["status"]) == (whole["checksum"], "invariants")
    assert history(out) == history(tmp_path / "whole")


def test_same_bits_on_every_shifter(tmp_path, profiles):
    """compare fails if two checksums differ."""
    keys = [*ALL, f"profiles={profiles}", "nradial_dom=2", "--steps", 1, "--rounds", 2]
    gyroshift("compare", SMOKE, *keys, "--out", tmp_path, ranks=4)
    assert len(json.loads((tmp_path / "compare.json").read_text())["shifters"]) == len(shifters())


def test_each_impurity_has_its_series_phases_and_markers_and_goes_into_a_branch(tmp_path):
    keys = [*FOUR, "impurity_density=0,0.1,0,1e-5", "mstep=2", "ndiag=1"]
    summary, names = run(TINY, tmp_path / "a", *keys), ["impurity2", "impurity4"]
    assert summary["impurities"] == 3 * summary["markers"] // open_run(tmp_path / "a").deck["micell"]
    own = {name for name in summary["phases"] if "impurity" in name}
    assert own == {f"{phase}_{name}" for phase in ("push", "shift", "charge") for name in names}
    assert [one.name for one in open_run(tmp_path / "a").species] == ["ions", *names, "electrons"]
    run(TINY, tmp_path / "b", *keys, "impurity_kappat=1,2,3,4", "--from", tmp_path / "a", single=True)
    parent, branch = (open_run(tmp_path / name) for name in "ab")
    assert branch.recorded("impurity4_weight_rms")[0] == pytest.approx(parent.recorded("impurity4_weight_rms")[-1])
    assert branch.species[2].kappat[0] == 4
    with h5py.File(tmp_path / "a" / "checkpoint.h5", "r+") as file:
        file["impurity4/weight"][3] *= 2
    refusal = gyroshift("run", TINY, *keys, "irun=1", "--out", tmp_path / "a", status=None).stderr
    assert "impurity4 markers differ from their checksum" in refusal


def test_the_run_keeps_a_copy_and_knows_it_by_content(tmp_path, profiles):
    shutil.copy(profiles, tmp_path / "own.h5")
    deck, out = tmp_path / "deck.nml", tmp_path / "out"
    deck.write_text(TINY.read_text().replace("\n/", "\n profiles = 'own.h5'\n/"))
    cautions = run(deck, out, "kappati=9")["cautions"]
    assert any("kappati = 9.0 has no effect: the profiles give 6.999" in caution for caution in cautions)
    (copy,) = out.glob("profiles-*.h5")
    assert copy.read_bytes() == profiles.read_bytes()
    discharge(tmp_path / "own.h5", carbon=0.03)
    before = files(out)
    for other in (deck, TINY):
        assert "the profiles differ" in gyroshift("run", other, "irun=1", "--out", out, status=2).stderr
    assert files(out) == before
    last = run(deck, out, "irun=1", f"profiles={profiles}")
    assert run(out / "input.nml", tmp_path / "again")["checksum"] == last["checksum"]
    run(TINY, out, "--force")
    assert not copy.exists()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("impurity_mass=12", "needs impurity_charge too"),
        ("impurity_density=0.1", "needs impurity_mass too"),
        (CARBON + "impurity_density=0.01,0.02", "has 2 values, and needs one for each impurity"),
        (CARBON + "impurity_density=0.2", "the impurities carry 1.200 times the electrons' charge"),
        (CARBON + "impurity_density=-0.01", "out of range"),
        (CARBON + "impurity_density=0.01 tauii=1", "collisions between unlike species are not modelled"),
        ("impurity_mass=5*12 impurity_charge=5*6 impurity_density=5*0.001", "at most 4 impurities"),
        ("impurity_mass=1000 impurity_charge=0.1 impurity_density=0.1", "do not fit in the plasma"),
        ("profiles={} tauii=1", "collisions between unlike species are not modelled"),
        ("profiles={} impurity_kappan=1", "the profiles set all gradients"),
        ("profiles={} impurity_density=0,0", "the profiles name 1"),
        ("profiles={} impurity_density=0.15", "cannot be neutral"),
        ("profiles=absent.h5", "absent.h5"),
        (f"profiles={D_SHAPE}", "`gyroshift-post shot` makes such a file"),
    ],
)
def test_bad_keys_are_refused_by_name(tmp_path, profiles, keys, cause):
    assert cause in gyroshift("run", TINY, *keys.format(profiles).split(), "--out", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("radius", lambda x: x**2, "equal steps"),
        ("radius", lambda x: x / 2, "a wall lies beyond the profiles"),
        ("ion_temperature", lambda t: t - 2000, "ion_temperature is not positive"),
        ("electron_density", lambda n: n * 1e-19, "or is in other units"),
        ("electron_temperature", lambda t: t * np.nan, "not finite"),
        ("electron_temperature", lambda t: t * 1e-8, "the profiles give tite"),
        ("impurity_density", lambda n: n[:, 1:], "impurity_density does not fit"),
        ("mass", lambda m: np.ones(6), "6 ions"),
    ],
)
def test_bad_files_are_refused_by_name(tmp_path, profiles, name, change, cause):
    with h5py.File(shutil.copy(profiles, tmp_path / "bad.h5"), "r+") as file:
        values = change(file[name][()])
        del file[name]
        file[name] = values
    assert cause in gyroshift("check", TINY, f"profiles={tmp_path / 'bad.h5'}", status=2).stderr


def test_profiles_know_their_equilibrium(tmp_path):
    x, key = np.linspace(0, 1, 9), f"profiles={tmp_path / 'own.h5'}"
    electrons, ions = (Population("", 1, charge, 1e19 * (2 - x), 1e3 * (2 - x)) for charge in (-1, 1))
    Discharge(x, electrons, [ions]).save(tmp_path / "own.h5", open_equilibrium(D_SHAPE))
    assert "equilibrium, and" not in gyroshift("check", TINY, key, f"equilibrium={D_SHAPE}").stdout
    assert "belong to a shaped equilibrium" in gyroshift("check", TINY, key).stdout
    other = miller(tmp_path / "other.h5")
    assert "of another equilibrium" in gyroshift("check", TINY, key, f"equilibrium={other}", status=2).stderr


def test_the_time_step_is_held_to_the_steepest_place(tmp_path):
    keys = [f"profiles={discharge(tmp_path / 'p.h5', kappat=20)}", "a0=0.45", "a1=1", "nbound=0", "r0=1000", "dt=0.04"]
    assert "bring it below 0.021" in gyroshift("check", TINY, *keys).stdout


def test_a_restart_does_not_forget_the_density_of_the_megawatts(tmp_path):
    run(TINY, tmp_path, "edensity0=1e13")
    assert "edensity0 is 4.6e13" in gyroshift("run", TINY, "irun=1", "--out", tmp_path, status=2).stderr
    run(TINY, tmp_path, "irun=1", "edensity0=2e13")
