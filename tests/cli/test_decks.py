"""Decks as people write them. tests/unit/test_reader.f90 mixes these styles and faults at random."""

import re

import pytest
from harness import ROOT, gyroshift

TINY = ROOT / "tests" / "fixtures" / "tiny.nml"
CLEAN = """&input_parameters
  mstep = 12,
  tstep = 0.25,
  nonlinear = 1.0,
  seed = 7,
  shifter = 'mpi-ms',
  nmode = 4, 4, 9,
  mmode = 5, 6, 13
/
"""
STYLES = {
    "capitals": CLEAN.upper(),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs, and no final newline": CLEAN.replace(" ", "\t").rstrip(),
    "one line, and no commas": CLEAN.replace("\n", " ").replace(",", ""),
    "comments": CLEAN.replace(",\n", ', ! a/ρ isn\'t "125"; mpsi = 3\n'),
    "title, &end and notes": "Ann's scan 1/2, mpsi=3\n" + CLEAN.replace("/", "&end") + "It's x=1/2.\n! mpsi = 3\n",
    "numbers": CLEAN.replace("0.25", "2.5D-1").replace("4, 4", "2*4").replace("1.0", "1"),
    "GTC's spellings": CLEAN.replace("seed", "rng_control").replace("1.0", "1.000"),
    "element": CLEAN.replace("4, 4, 9,", "4, 1, 9, nmode(2) = 4"),
}


def check(directory, text, *arguments, status=0):
    (directory / "deck").write_bytes(text.encode())
    return gyroshift("check", "deck", *arguments, status=status, cwd=directory, timeout=30)


def resolved(done):
    return dict(re.findall(r"^  (\w+) = (.*)$", done.stdout, re.M))


def warnings(done):
    return "\n".join(line for line in done.stdout.splitlines() if line.startswith("warning: "))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    done = check(tmp_path_factory.mktemp("clean"), CLEAN)
    assert resolved(done).items() >= {"mstep": "12", "tstep": "0.25", "seed": "7", "nmode": "4, 4, 9"}.items()
    return done


@pytest.mark.parametrize("style", STYLES)
def test_style_gives_the_clean_result(tmp_path, clean, style):
    assert check(tmp_path, STYLES[style]).stdout == clean.stdout


def test_last_of_two_values_wins_with_a_warning(tmp_path, clean):
    done = check(tmp_path, CLEAN.replace("  mstep", "  tstep = 0.1\n  mstep"))
    assert resolved(done) == resolved(clean)
    assert "deck:4: tstep is given twice" in warnings(done)


def test_all_faults_are_reported_in_one_go_with_their_lines(tmp_path):
    faults = {
        "mstpe = 3": "the nearest is 'mstep'",
        "micell = 2.5": "fraction",
        "tstep = 0,2": "decimal comma",
        "aelectron = 1.0/1837.0": "arithmetic",
        "kappan = kappati*0.319": "arithmetic",
        "umax = 4 /": "cuts off later keys, from tite on line 8",
        "tite = NaN": "NaN",
        "ndiag = 0": "out of range",
        "mstep = 1.000": "thousands",
        "seed = 99999999999": "out of range",
        "amplitude = 1e999": "out of range",
        "q0 = -1": "safety factor",
        "nhybrid = 17": "at most 16",
        "ncycle = 0": "out of range",
        "qelectron = 1": "out of range",
        "iload = 1": "non-uniform loading",
        "qion = -1": "qion",
        "perturbation = 'wave'": "not one of noise, zonal",
        "shifter = 'mpi": "no closing quote",
        "flow0 = −1": "typographic",
        "rw = 2 / pi": "arithmetic",
    }
    lines = check(tmp_path, "\n".join(["&input_parameters", *faults, "/"]), status=2).stderr.splitlines()
    found = {int(re.match(r"gyroshift: error: deck:(\d+): ", line)[1]): line for line in lines}
    assert len(lines) == len(faults)
    for line, cause in enumerate(faults.values(), start=2):
        assert cause in found[line]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "deck: the file is empty"),
        ("mpsi 90\nmthetamax 640\nnpe_radiald 1\n", "not a namelist.*inputs/gtcp-a.nml"),
        ("&input_parameters mtoroidal=32, psi0=0.02, psi1=0.88 /", "GTC 3"),
        ("&input_parameters\n mstep = 1", "deck:2: .*no closing '/'"),
        ("&input_parameters /\nmstep = 1", "deck:1: .*cuts off later keys, from mstep on line 2"),
        ("&input_parameters q0=1, q1=-4.2, q2=4.2 /", r"deck:1: .*q falls to -0\.05.* at r/a = 0\.5"),
        ("&input_parameters a0=0.9, a1=0.5, kappati=0, mthetamax=33 /", "needs dt.*even.*inner wall"),
        ("&input_parameters tauii=1e-6 /", "a time step is 18.* collision times"),
        ("&input_parameters tauii=1 temperature=0.1 edensity0=1e20 /", "Coulomb logarithm"),
        ("&input_parameters nhybrid=1 mecell=10000000 /", r"mecell.*markers a rank are past the limit"),
        ("&input_parameters nmode=1,2 mmode=3 /", "deck:1: .*lengths are 2 and 1"),
        ("&input_parameters nonlinear=0 nmode=500 /", "deck:1: .*none is resolved"),
        ("&input_parameters /" + " " * 2**20, "limit is 1 MiB"),
        ("&input_parameters mpsi=16384 mthetamax=65536 /", r"limit of 2\^27"),
        ("&input_parameters mpsi=2000 mthetamax=60000 mzetamax=16384 /", r"domain's grid .*limit of 2\^30"),
        ("&input_parameters micell=10000000 /", r"markers a rank are past the limit of 2\^30"),
    ],
    ids=lambda value: value[-30:].strip(),
)
def test_deck_is_refused(tmp_path, text, cause):
    assert re.search(cause, check(tmp_path, text, "--ranks", 1, status=2).stderr, re.S)


@pytest.mark.parametrize(("path", "cause"), [("absent.nml", "No such file"), (".", "directory")])
def test_unreadable_deck_is_refused(tmp_path, path, cause):
    assert re.search(f"cannot read {path}: .*{cause}", gyroshift("run", path, status=2, cwd=tmp_path).stderr)


@pytest.mark.parametrize(
    ("overrides", "nmode", "mmode"),
    [(["nmode=8,14"], "8, 14", "11, 20"), (["mmode=1,2", "nmode=8,14"], "8, 14", "1, 2")],
)
def test_override_of_nmode_discards_only_the_decks_mmode(tmp_path, overrides, nmode, mmode):
    keys = resolved(check(tmp_path, CLEAN, *overrides))
    assert (keys["nmode"], keys["mmode"]) == (nmode, mmode)


def test_override_replaces_a_value_that_would_be_refused(tmp_path):
    done = check(tmp_path, "&input_parameters iload=1 nmode=10 mecell=0 stdout=6 /", "iload=0")
    assert resolved(done)["mmode"] == "14"
    assert re.search("^ignored .*mecell stdout$", done.stdout, re.M)


def test_electrons_are_counted_and_few_substeps_get_a_warning(tmp_path):
    done = check(tmp_path, "&input_parameters nhybrid=2 tauii=1 r0=93.2 /")
    assert re.search(r"^electrons +1,8\d\d,\d\d\d, .* 60 times a step\ncollisions tau_ii = 1566", done.stdout, re.M)
    assert "ncycle" not in warnings(done) and "ignored" not in done.stdout
    assert re.search(
        "ncycle = 1 is too small.*raise it to 2", warnings(check(tmp_path, CLEAN, "nhybrid=1", "ncycle=1", "dt=0.029"))
    )


def test_doubtful_settings_get_warnings(tmp_path):
    text = warnings(check(tmp_path, "&input_parameters dt=1 mpsi=20 nonlinear=0 nmode=5,500 /", "tstep=0.1"))
    for doubt in ["time step, 1.00 R0/v_ti, is too coarse", "grid is too coarse", "(500, 700)", "tstep = 0.1 has no"]:
        assert doubt in text


def test_run_refuses_more_memory_than_the_node_has_and_check_prints_the_need(tmp_path):
    huge = [TINY, "mpsi=2000", "mthetamax=20000", "mzetamax=32"]
    assert re.search(r"\d GB", gyroshift("check", *huge, "--ranks", 1).stdout)
    done = gyroshift("run", *huge, "mzetamax=128", ranks=4, status=2, cwd=tmp_path, timeout=30)
    assert re.search(r"needs [\d.]+ TB of memory, and has", done.stderr)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("keys", ["r0=0.18", "b0=1.91", "r0=0.001 b0=0.001 temperature=1e9 qion=0.01"])
def test_plasma_smaller_than_an_orbit_is_refused_with_the_units(tmp_path, keys):
    done = check(tmp_path, f"&input_parameters {keys} /", status=2)
    assert "r0 is in cm, b0 in gauss and temperature in eV" in done.stderr


@pytest.mark.parametrize("keys", ["r0=1.7", "temperature=2.5", "r0=6.2 b0=53000 temperature=10000"])
def test_unlikely_units_get_a_warning(tmp_path, keys):
    assert "r0 is in cm, b0 in gauss" in warnings(check(tmp_path, f"&input_parameters {keys} /"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" &read1\n mstep=1\n /\n &READ2\n /", "only &read1, &read2. It is a deck of GTS"),
        ("$physics a=1\n$end", "no group &input_parameters, only &physics;"),
    ],
)
def test_namelist_of_another_code_is_named(tmp_path, text, cause):
    assert cause in check(tmp_path, text, status=2).stderr


@pytest.mark.parametrize(
    ("keys", "resolved"),
    [
        ("q0=1.3", "mmode = 9, 13, 17, 20, 24, 28, 33, 37"),
        ("perturbation='zonal'", "nbound = 0"),
        ("perturbation='zonal' nbound=2", "nbound = 2"),
    ],
)
def test_defaults_that_follow_other_keys(tmp_path, keys, resolved):
    assert f"  {resolved}\n" in check(tmp_path, f"&input_parameters {keys} /").stdout


def test_the_limit_on_the_time_step_knows_tite(tmp_path):
    said = [warnings(check(tmp_path, "&input_parameters tite=0.02 /", f"dt={dt}")) for dt in (0.14, 0.035)]
    assert "too coarse for the physics at this tite" in said[0] and not said[1]


def test_the_collision_time_falls_as_the_cube_of_the_charge(tmp_path):
    """The Coulomb logarithm falls too, from 19.0 to 17.3."""
    logs = (check(tmp_path, f"&input_parameters tauii=1 qion={charge} /").stdout for charge in (1, 2))
    one, two = (float(re.search(r"tau_ii = (\S+)", log)[1]) for log in logs)
    assert two / one == pytest.approx(19.0 / 17.27 / 8, rel=0.01)
