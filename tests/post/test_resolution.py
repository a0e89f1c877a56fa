"""A rate is clean only if the run resolves its mode, and the header, `check`, `fit` and `converge` agree on that."""

import csv
import json
import re
from dataclasses import replace

import harness
import numpy as np
import pytest
from gyroshift_post import fit_mode, open_run
from gyroshift_post.resolution import unresolved
from harness import INPUTS, PROGRAM, gyroshift
from pytest import approx

LINEAR = INPUTS / "cyclone-linear.nml"
SMALL = ["r0=23.3", "mpsi=24", "mthetamax=96", "mzetamax=8", "kappan=2.2011", "nmode=3", "ndiag=1"]


def loaded(tmp_path, keys):
    """A run of no steps, and what its header says."""
    log = gyroshift("run", LINEAR, *keys.split(), "mstep=0", "checkpoint_every=0", "--out", tmp_path, "--force").stdout
    return open_run(tmp_path), [line[9:] for line in log.splitlines() if line.startswith("warning: ")]


def growing(run, gamma, rest_gains=0):
    time = np.linspace(0, 60, 121)
    mode = np.exp((gamma + 0.7j) * time)[:, None]
    series = {"time": time, "step": np.arange(121), "mode_real": mode.real, "mode_imag": mode.imag}
    spectrum = np.exp(2 * (gamma + rest_gains) * time)[:, None] * np.ones(run.phi_spectrum.shape[1])
    return replace(run, **series, mode_omega=np.full((121, 1), -0.7), phi_spectrum=spectrum)


@pytest.mark.parametrize(
    ("keys", "measured", "converged", "key"),
    [
        ("", 0.2156, 0.2265, None),
        ("nmode=11 mpsi=92 mthetamax=640 tstep=0.8", 0.165, 0.165, None),
        ("nmode=11 tstep=0.8", 0.120, 0.165, "mthetamax"),
        ("r0=83.8 nmode=13 tstep=0.8", 0.196, 0.23, "mthetamax"),
        ("mthetamax=106", 0.1, 0.2265, "mthetamax"),
        (" ".join(SMALL) + " dt=0.7", 0.081, 0.149, "dt"),
        ("nhybrid=1 kappati=2.2 dt=0.029", 0.264, 0.447, "nhybrid"),
        ("nhybrid=2 etrap=2 ncycle=2 dt=0.07", 0.176, 0.314, "dt"),
        ("nhybrid=2 kappati=2.2 dt=0.029", 0.447, 0.447, None),
    ],
)
def test_measured_rates_are_clean_within_a_tenth_and_the_advice_would_do(tmp_path, keys, measured, converged, key):
    run, warnings = loaded(tmp_path, keys)
    fit = fit_mode(growing(run, measured))
    assert fit.clean == (key is None) == (measured > 0.9 * converged)
    assert any("not resolved" in text for text in warnings) == (not fit.clean)
    if key:
        assert f" {key}=" in fit.reason
        refined, _ = loaded(tmp_path, f"{keys} {fit.reason.partition('; set ')[2]}")
        assert fit_mode(growing(refined, converged)).clean


@pytest.mark.parametrize(
    "keys",
    [
        "nmode=12",
        "mpsi=8",
        "mzetamax=2 nmode=5",
        "dt=0.14 tite=0.02",
        "nhybrid=1 mecell=1 mzetamax=4 qelectron=-2",
        "nhybrid=2 etrap=2 ncycle=1",
        "dt=0.14 impurity_mass=0.2,12 impurity_charge=1,6 impurity_density=0.4,0.05 impurity_micell=1,2 mpsi=8",
    ],
)
def test_the_program_and_the_analysis_have_one_rule(tmp_path, keys):
    run, warnings = loaded(tmp_path, keys)
    (said,) = (text for text in warnings if "not resolved" in text)
    reason = unresolved(run, run.mode_n[0], (0.06 if "nhybrid" in keys else 0.035) * 6.9)
    numbers = ([float(word) for word in re.findall(r"[\d.]+", text.partition("off by")[2])] for text in (said, reason))
    assert next(numbers) == approx(next(numbers)) and re.findall(r"\w+=", said) == re.findall(r"\w+=", reason)
    assert said in json.loads(gyroshift("check", LINEAR, *keys.split(), "--json").stdout)["warnings"]


@pytest.mark.parametrize("deck", [*INPUTS.glob("*.nml"), *INPUTS.glob("studies/*.nml")], ids=lambda deck: deck.stem)
def test_no_shipped_deck_gets_a_warning(deck):
    assert json.loads(gyroshift("check", deck, "--json").stdout)["warnings"] == []


def test_cautions_are_shown_wherever_the_numbers_are(tmp_path, post):
    summary = harness.run(LINEAR, tmp_path / "run", *SMALL, "dt=0.7", "mstep=12", "track_particles=1", "nptrack=2")
    cautions = open_run("run").cautions
    assert list(cautions) == summary["cautions"] and "the time step, 0.700" in cautions[0]
    for command in ("fit", "report", "spectrum", "profiles", "noise", "tracers"):
        said = post(command, "run")
        assert all(f"warning: {caution}" in said for caution in cautions), command
    page = (tmp_path / "run" / "report" / "report.html").read_text(encoding="utf-8")
    assert cautions[0] in page and cautions[0] in (tmp_path / "fit.csv").read_text()
    assert not any((tmp_path / "run" / "report" / f"{name}.png").exists() for name in ("chi", "heat-flux", "profiles"))


def test_a_mode_that_another_swamps_says_so(tmp_path):
    harness.run(LINEAR, tmp_path, *SMALL, "nmode=3,7", "kappati=10", "dt=0.15", "mstep=250", "msnap=0", single=True)
    assert re.match(r"n = 3 is \d+ times as strong.*run each nmode alone", fit_mode(open_run(tmp_path), 1).reason)


def test_the_short_growth_of_a_nonlinear_run_is_no_clean_rate(tmp_path):
    run, _ = loaded(tmp_path, "nonlinear=1")
    assert "set nonlinear=0" in fit_mode(growing(run, 0.2), window=(40, 60)).reason
    assert fit_mode(growing(run, 0.2), window=(20, 60)).clean


def test_a_harmonic_that_grows_unlike_the_rest_of_its_mode_is_not_clean(tmp_path):
    """As measured at t = 70. By t = 100 both grow at 0.087."""
    run, _ = loaded(tmp_path, "nmode=3")
    assert "raise mstep" in fit_mode(growing(run, 0.0732, 0.0639 - 0.0732)).reason
    assert fit_mode(growing(run, 0.0877, 0.0862 - 0.0877)).clean


def test_converge_finds_what_matters_and_goes_on_where_it_stopped(tmp_path, post):
    keys = [*SMALL, "mpsi=12", "mthetamax=64", "mzetamax=4", "micell=8", "kappati=10", "dt=0.2", "end_time=36"]
    command = ["converge", LINEAR, *keys, "--program", f"{PROGRAM}-single", "--out", "c"]
    assert "stopped early; the same command goes on" in post(
        *command[:2], "walltime_limit=1e-9", *command[2:], fails=True
    )
    said = post(*command)
    assert "[6/6]" in said and "What matters most: mthetamax" in said
    assert open_run("c/as-given").summary["first_step"] == 1
    with (tmp_path / "c" / "converge.csv").open() as file:
        first, *_, last = csv.DictReader(file)
    harness.run(LINEAR, "fine", *keys, "mpsi=20", "mthetamax=256", "mzetamax=8", "micell=4", "dt=0.12", single=True)
    fine = fit_mode(open_run("fine"))
    assert fine.clean
    assert float(first["gamma"]) < 0.9 * fine.gamma
    assert abs(float(last["gamma"]) - fine.gamma) < min(float(last["gamma_error"]), 0.1 * fine.gamma)


@pytest.mark.parametrize(
    ("keys", "cause"), [("nonlinear=1", "give nonlinear=0"), ("nmode=5,7", "one nmode"), ("mpsi=0", "mpsi")]
)
def test_converge_refuses_what_it_cannot_follow(tmp_path, post, keys, cause):
    assert cause in post("converge", LINEAR, keys, "--program", PROGRAM, fails=True)
    assert not list(tmp_path.iterdir())
