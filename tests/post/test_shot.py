"""`gyroshift-post shot` on files with known profiles, and flows in megawatts."""

import csv
import json
import re
from dataclasses import replace

import h5py
import harness
import numpy as np
import pytest
from discharges import Measurement, discharge
from equilibria import R0, Solovev, geqdsk, miller
from gyroshift_post import examine, mean_flows, open_run
from gyroshift_post.equilibrium import geqdsk as conversion
from gyroshift_post.flows import flows_by_ring
from matplotlib.figure import Figure
from pytest import approx
from scipy.constants import e, m_p


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    path = geqdsk(tmp_path_factory.mktemp("shot") / "g100000.01000", Solovev())
    return path, conversion.from_geqdsk(path)


@pytest.fixture
def shot(post, converted, monkeypatch):
    """The conversion and the picture take most of the time, and the first test has them."""
    monkeypatch.setattr(conversion, "from_geqdsk", lambda *_: converted[1])
    monkeypatch.setattr(Figure, "savefig", lambda *_: None)
    return lambda *arguments, **options: post("shot", converted[0], *arguments, **options)


def stored(folder):
    with h5py.File(folder / "profiles.h5") as file:
        return {name: dataset[()] for name, dataset in file.items()}


def test_its_decks_run_the_measured_plasma(tmp_path, post, converted, figures):
    measured = Measurement()
    said = post("shot", converted[0], measured.gacode(tmp_path / "input.gacode"), "--radius", 0.4, "--out", "d")
    assert "warning" not in said and "shot.png" in figures
    for name in ("linear", "nonlinear"):
        checked = json.loads(harness.gyroshift("check", f"d/{name}.nml", "--json").stdout)
        millions, gigabytes = re.search(rf"^{name} .* ([\d.]+) million .* ([\d.]+) GB", said, re.MULTILINE).groups()
        assert checked["warnings"] == []
        assert float(millions) == approx((checked["markers"] + checked["impurities"]) / 1e6, abs=0.06, rel=0.02)
        assert float(gigabytes) == approx(checked["bytes_per_rank"] / 1e9, abs=0.1, rel=0.3)
    harness.run("d/linear.nml", "run", "mstep=0", "checkpoint_every=0", "msnap=0")
    run, temperature = open_run("run"), 8e3 * np.exp(-1)
    ions, carbon, electrons = run.species
    assert (run.middle_radius, run.deck["temperature"], run.deck["aion"]) == approx((0.4, temperature, 2), rel=1e-4)
    assert run.deck["edensity0"] * electrons.density == approx(4e13 * np.exp(-run.radius), rel=1e-4)
    assert carbon.density / electrons.density == approx(0.02 * np.exp(run.radius / 2), rel=1e-4)
    assert (carbon.mass, carbon.charge) == (6, 6)
    assert [*ions.kappat, *electrons.kappat] == approx(np.repeat([2.5, 3], len(run.radius)) / measured.a, rel=2e-3)
    mach = 3e4 * R0 / np.sqrt(e * temperature / (2 * m_p))
    assert float(re.search(r"Mach ([\d.]+)", said)[1]) == round(mach, 2)
    pressure = np.interp(0.4, measured.x, measured.ne * measured.te + (measured.nd + measured.nc) * measured.ti)
    assert float(re.search(r"beta: ([\d.]+)%", said)[1]) == approx(100 * pressure * 1602 / 1.755e6, rel=0.03)


@pytest.mark.parametrize("options", [{}, {"species": False}, {"beam": 0.01}, {"species": False, "beam": 0.01}])
def test_a_p_file_gives_the_same_profiles(tmp_path, shot, options):
    shot(Measurement().gacode(tmp_path / "input.gacode"), "--out", "a")
    said = shot(Measurement().p_file(tmp_path / "p", **options), "--out", "b")
    assert ("taken to be carbon" in said) == ("species" in options) and ("fast ions" in said) == ("beam" in options)
    expected = stored(tmp_path / "a")
    for name, values in stored(tmp_path / "b").items():
        assert values == approx(expected[name], rel=2e-3), name


def test_the_ions_of_a_p_file_can_be_named(tmp_path, shot):
    path = Measurement().p_file(tmp_path / "p", species=False)
    assert "taken to be" not in shot(path, "--main-ion", 1, 1, "--impurity", 9, 4)
    found = stored(tmp_path / "shot")
    assert (list(found["mass"]), found["impurity_density"][0, 0]) == ([1, 9], approx(6 * 0.08e19 / 4))
    assert "names its own ions" in shot(Measurement().p_file(path), "--impurity", 9, 4, fails=True)


def test_fast_ions_and_a_fifth_impurity_go_to_the_main_ions(tmp_path, shot):
    n = Measurement().ne
    ions = [(f"Z{z}", "[therm]", 2 * z, z, 0.002 * n) for z in (3, 2, 4, 5, 6)]
    ions += [("D", "[fast]", 2, 1, 0.06 * n), ("T", "[therm]", 3, 1, 0.9 * n)]
    said = shot(Measurement().gacode(tmp_path / "input.gacode", ions))
    assert "Z2, which adds 0.008 to Z_eff, is left out" in said and "6.0% of the charge" in said
    assert list(stored(tmp_path / "shot")["mass"]) == [3, 6, 8, 10, 12] and "neutral" not in said


SAVED_OTHERWISE = {
    "Windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "empty lines and tabs": lambda text: ("\n" + text.replace("\n", " \n\n").replace("  ", "\t")).encode(),
    "D exponents and no last newline": lambda text: re.sub(r"(?<=\d)E", "D", text).strip().encode(),
}


@pytest.mark.parametrize("form", ["gacode", "p_file"])
def test_a_file_as_people_save_it_gives_the_same(tmp_path, shot, form):
    path = getattr(Measurement(), form)(tmp_path / "file")
    text, said = path.read_text(), shot(path)
    for name, change in SAVED_OTHERWISE.items():
        path.write_bytes(change(text))
        assert shot(path) == said, name


@pytest.mark.parametrize(
    ("form", "name", "change", "cause"),
    [
        ("gacode", "nd", lambda n: 1.3 * n, "not neutral"),
        ("gacode", "nd", lambda n: n / 2, "not neutral"),
        ("gacode", "nc", lambda n: 10 * n, "not neutral"),
        ("gacode", "te", lambda t: t - 2, "the temperature of the electrons is -"),
        ("p_file", "ne", lambda n: n * np.nan, "the density of the electrons is nan"),
        ("p_file", "nc", lambda n: n - 0.06, "the density of the ions 'Z=6' is -"),
        ("gacode", "q", lambda q: 1.3 * q, "of another equilibrium: q at"),
        ("gacode", "flux", lambda flux: flux / 2, "of another equilibrium: the toroidal flux"),
        ("gacode", "x", lambda x: x[::-1], "radii must be at least 6, and rise"),
        ("p_file", "ti", lambda t: 1e3 * t, "has room for only"),
    ],
)
def test_impossible_profiles_are_refused_by_name(tmp_path, shot, form, name, change, cause):
    measured = Measurement()
    setattr(measured, name, change(getattr(measured, name)))
    assert cause in shot(getattr(measured, form)(tmp_path / "file"), fails=True)
    assert not (tmp_path / "shot").exists()


@pytest.mark.parametrize(
    ("form", "change", "cause"),
    [
        ("gacode", lambda text: text[:-100], "its ti has"),
        ("gacode", lambda text: text.partition("# te")[0], "no block '# te'"),
        ("gacode", lambda text: text.replace("4.0000000E+00", "4,0000000E+00"), "in its ne, is not all numbers"),
        ("gacode", lambda text: text.replace("te | keV", "te | K"), "its te is in 'K'"),
        ("gacode", lambda text: text + text, "second block of nexp"),
        ("p_file", lambda text: text[:1000], "is it truncated?"),
        ("p_file", lambda text: text[:-13], "is it truncated?"),
        ("p_file", lambda text: text.replace("9.00000000", "9,00000000"), "line 44 is not what its block needs"),
        ("p_file", lambda text: text.replace("ti(KeV)", "tx(KeV)"), "no block of ti"),
        ("p_file", lambda text: "1 2 3", "neither input.gacode"),
    ],
)
def test_damaged_files_are_refused_by_name(tmp_path, shot, form, change, cause):
    path = getattr(Measurement(), form)(tmp_path / "file")
    path.write_text(change(path.read_text()))
    assert cause in shot(path, fails=True)


def test_doubtful_profiles_get_a_warning(tmp_path, shot):
    measured = Measurement()
    measured.nd, measured.te[-1] = 0.9 * measured.nd, 0
    said = shot(measured.p_file(tmp_path / "p200000.01000"))
    assert "warning: the profiles are not neutral" in said and "named for different shots" in said
    assert stored(tmp_path / "shot")["radius"][-1] == approx(measured.x[-2], abs=1e-3)


def test_it_keeps_decks_that_it_did_not_write(tmp_path, shot):
    path, deck = Measurement().gacode(tmp_path / "a\nb"), tmp_path / "shot" / "linear.nml"
    assert shot(path) == shot(path) and "a?b" in deck.read_text()
    deck.write_text("mine")
    assert "--force" in shot(path, fails=True) and deck.read_text() == "mine"
    assert "must lie between" in shot(path, "--radius", 1.2, "--force", fails=True)
    assert shot(path, "--force") and deck.read_text() != "mine"


def test_flows_are_fluxes_through_the_surface(tmp_path, post, figures):
    """The volume is that of the table's surfaces as solids of revolution."""
    keys = [
        f"profiles={discharge(tmp_path / 'p.h5', carbon=0.02)}",
        f"equilibrium={miller(tmp_path / 'e.h5', elongation=1.5)}",
    ]
    harness.run(harness.SMOKE, "run", *keys, "nhybrid=1", "ncycle=1", "aelectron=0.02", "mstep=8", "ndiag=1", "dt=0.01")
    run, made_up = open_run("run"), np.ones((9, 17))
    r, z = (run.equilibrium[name] * 0.18 for name in "RZ")
    volume = np.pi * np.sum(r**2 * (np.roll(z, -1, axis=1) - np.roll(z, 1, axis=1)) / 2, axis=1)
    area = np.interp(0.5, run.equilibrium.radius, np.gradient(volume, run.equilibrium.radius * run.minor_radius * 0.18))
    known = replace(run, of_impurities={"impurity1_heat_flux": 2 * made_up, "impurity1_particle_flux": 4 * made_up})
    heat, particles = (flow[0, 8] for flow in flows_by_ring(known, run.species[1]))
    assert particles == approx(4 * 0.02 * 4.6e19 * np.sqrt(2500 * e / m_p) * area, rel=3e-3)
    assert heat == approx(1e-6 * particles * (2 / 4 + 1.5) * 2000 * e, rel=1e-4)

    said, flows = post("fit", "run", "--units", "si"), mean_flows(run)
    row = next(csv.DictReader((tmp_path / "fit.csv").read_text().splitlines()))
    assert [flow.species for flow in flows] == re.findall(r"(\w+): heat flow \S+ \+- \S+ MW", said)
    for flow, species in zip(flows, run.species, strict=True):
        assert float(row[f"{species.prefix}heat_flow_MW"]) == flow.heat != 0 < flow.heat_error
    post("profiles", "run", "--units", "si")
    assert "impurity1_heat_flow_error" in (tmp_path / "run" / "profiles" / "profiles.csv").read_text()
    assert "heat flow" in post("report", "run", "--units", "si") + (tmp_path / "run/report/report.html").read_text()


def test_a_uniform_plasma_has_flows_too(smoke):
    run = open_run(smoke)
    area, speed = 4 * np.pi**2 * 0.358 * run.radius * 0.18**2, np.sqrt(2500 * e / m_p)
    expected = 4.6e19 * 2500 * e * speed * area * (run.heat_flux + 1.5 * run.particle_flux) / 1e6
    assert flows_by_ring(run, run.species[0])[0] == approx(expected, rel=1e-6)


@pytest.mark.parametrize("density", [-1, 0, 4e19])
def test_an_impossible_density_gives_no_megawatts(smoke, density):
    run = open_run(smoke)
    found = examine(replace(run, deck=run.deck | {"edensity0": density}), units="si")
    assert not found.flows and "it is a density in cm^-3" in found.notes[-1]


def test_markers_that_have_mixed_earn_a_caution(smoke):
    run = open_run(smoke)
    for spread, expected in ((0.3, False), (0.4, True)):
        chi = (spread / 6.9) ** 2 / (2 * run.time[-1]) * run.minor_radius / run.gyroradius**2
        mixed = replace(run, deck=run.deck | {"profiles": "p.h5"}, chi_i=chi + 0 * run.chi_i)
        assert any("local Maxwellian" in caution for caution in examine(mixed).cautions) == expected


@pytest.mark.parametrize("more", ["", ",1"])
def test_a_scan_over_an_impurity(tmp_path, post, more):
    for density in (0.01, 0.02):
        keys = [f"impurity_mass=12{more}", f"impurity_charge=6{more}", f"impurity_density={density}{more and ',0.1'}"]
        harness.run(harness.SMOKE, str(density), *keys, "mzetamax=4", "msnap=0")
    post("fit", "0.01", "0.02", "--against", "impurity_density")
    places = {row["impurity_density"] for row in csv.DictReader((tmp_path / "scan.csv").read_text().splitlines())}
    assert places == {f"{density}{more and ',0.1'}" for density in (0.01, 0.02)}
