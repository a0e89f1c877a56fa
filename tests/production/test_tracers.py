"""tracers.h5 holds the orbits of markers whose identities are evenly spaced."""

import h5py
import numpy as np
import pytest
from gyroshift_post import open_run, open_tracers
from harness import SMOKE, gyroshift, run
from production.runs import TINY, errors

TRACKED = ["track_particles=1", "nptrack=40", "dt=0.2", "msnap=0"]


def bits(out):
    with h5py.File(out / "tracers.h5") as file:
        return {name: (dataset.shape, dataset[:].tobytes()) for name, dataset in file.items()}


@pytest.mark.parametrize("single", [False, True])
def test_the_last_row_is_the_checkpoints_markers(tmp_path, single):
    summary = run(SMOKE, tmp_path / "tracked", *TRACKED, "fixed_Tprofile=0", single=single)
    tracers, a = open_tracers(tmp_path / "tracked"), open_run(tmp_path / "tracked").minor_radius
    with h5py.File(tmp_path / "tracked" / "checkpoint.h5") as file:
        first = np.argsort(file["markers/identity"])[:: summary["markers"] // 40][:40]
        stored = {name: dataset[()][first].astype(float) for name, dataset in file["markers"].items()}
    r, theta = np.sqrt(2 * stored["psi"]), 2 * np.pi * stored["theta"]
    expected = {"r": r / a, "theta": theta, "zeta": 2 * np.pi * stored["zeta"], "mu": stored["mu"]}
    expected |= {"v_parallel": stored["u"] / (1 + r * np.cos(theta)), "weight": stored["weight"]}
    for name, values in expected.items():
        assert getattr(tracers, name)[-1] == pytest.approx(values, rel=1e-12), name
    assert tracers.identity.tolist() == stored["identity"].tolist()
    assert np.histogram(tracers.zeta[0], 4, (0, 2 * np.pi))[0].tolist() == [10] * 4
    assert tracers.step.tolist() == [0, 2, 4, 6, 8, 10] and (tracers.mu == tracers.mu[0]).all()
    untracked = run(SMOKE, tmp_path / "plain", *TRACKED[2:], "fixed_Tprofile=0", single=single)
    assert untracked["checksum"] == summary["checksum"] and not (tmp_path / "plain" / "tracers.h5").exists()


def test_the_same_bits_on_any_layout_and_across_restarts(tmp_path):
    run(SMOKE, tmp_path / "whole", *TRACKED)
    run(SMOKE, tmp_path / "parts", *TRACKED, "mstep=3", "nradial_dom=2", ranks=4)
    run(SMOKE, tmp_path / "parts", *TRACKED, "mstep=6", "npartdom=3", "--resume", ranks=3, threads=2)
    (tmp_path / "parts" / "tracers.h5").unlink()  # the checkpoint has them too
    run(SMOKE, tmp_path / "parts", *TRACKED, "--resume", ranks=2)
    assert bits(tmp_path / "parts") == bits(tmp_path / "whole")


def test_a_new_run_leaves_no_old_orbits(tmp_path):
    run(TINY, tmp_path, *TRACKED)
    run(TINY, tmp_path, "--force")
    assert not (tmp_path / "tracers.h5").exists()


def test_impossible_counts_are_named():
    assert (
        "only 378 markers" in errors(gyroshift("check", TINY, "track_particles=1", "nptrack=379", status=2).stderr)[0]
    )
    assert "raise nptrack" in gyroshift("check", TINY, "track_particles=1").stdout
