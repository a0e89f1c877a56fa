"""Runs with electrons, collisions and radial domains, beside runs without them and files from before them."""

import json
import re
import shutil

import harness
import numpy as np
import pytest
from gyroshift_post import open_run

NEW_PHASES = {"push_electrons", "shift_electrons", "charge_electrons", "collide"}


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    out = tmp_path_factory.mktemp("real") / "hybrid"
    keys = "mstep=4 ndiag=1 nhybrid=1 tauii=1 nradial_dom=2 trace=1 msnap=0 checkpoint_every=0"
    harness.run(harness.SMOKE, out, *keys.split(), ranks=2, single=False)
    return out


def test_a_run_has_the_series_of_its_species(hybrid, smoke, made_up):
    run = open_run(hybrid)
    assert run.chi_e.shape == run.time.shape
    for flux in (run.particle_flux, run.electron_particle_flux, run.electron_heat_flux):
        assert flux.shape == run.heat_flux.shape
        assert np.isfinite(flux).all()
    assert open_run(smoke).chi_e is None
    assert np.isnan(made_up(np.arange(3.0)).particle_flux).all()


def test_the_pictures_show_electrons_only_if_there_are_any(hybrid, smoke, post, figures):
    for run, electrons in ((hybrid, True), (smoke, False)):
        post("report", run, "--out", "report")
        assert len(figures["chi.png"].axes[0].lines) == 1 + electrons
        drawn = {label.get_text() for label in figures["phases.png"].axes[0].get_yticklabels()}
        assert drawn & NEW_PHASES == (NEW_PHASES if electrons else set())
    post("timeline", hybrid, "--out", ".")
    assert {text.get_text() for text in figures["timeline.png"].legends[0].texts} >= NEW_PHASES


def test_keys_that_a_deck_leaves_out_count_as_their_defaults(hybrid, smoke, tmp_path, post):
    old = shutil.copytree(smoke, tmp_path / "old")
    (old / "input.nml").write_text(re.sub(r" *(nradial_dom|io_hints) = .*\n", "", (old / "input.nml").read_text()))
    summary = json.loads((old / "summary.json").read_text())
    summary["phases"] = {name: phase for name, phase in summary["phases"].items() if name not in NEW_PHASES}
    (old / "summary.json").write_text(json.dumps(summary | {"ranks": 1}))
    assert "separate curves" not in post("scaling", old, smoke)
    parting = re.search(r"differ in (.*) are on separate curves", post("scaling", old, hybrid))
    assert set(parting[1].split(", ")) == {"nhybrid", "tauii"}


def test_a_prediction_says_which_costs_it_derives(hybrid, post):
    arguments = ("model", "predict", hybrid, "--machine", "hopper")
    assert "derived from the ions'" in post(*arguments)
    prediction = json.loads(post(*arguments, "--json"))
    assert prediction["electrons"] == open_run(hybrid).summary["electrons"]
    assert all(prediction["phases"][phase]["seconds"] > 0 for phase in NEW_PHASES)
    assert "collide.kick" in prediction["derived_costs"]
