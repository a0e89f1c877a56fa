"""The output directory and its files."""

import json
import os
import re
import time
from datetime import datetime
from pathlib import Path

import h5py
import numpy as np
import pytest
from harness import ROOT, environment, gyroshift, run

TINY = ROOT / "tests" / "fixtures" / "tiny.nml"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    overrides = ["mstep=7", "msnap=2", "trace=1", "tstep=0.123456789012", "petsc_options=-pc_type jacobi"]
    log = gyroshift("run", TINY, *overrides, "--out", directory, ranks=2).stdout
    (directory / "log").write_text(log)
    return directory


def document(path):
    return json.loads(path.read_bytes().decode("utf-8"))


def test_files_are_those_of_the_manual(out):
    names = {str(path.relative_to(out)) for path in out.rglob("*.*")}
    snapshots = {"snapshots/step_000004.vtkhdf", "snapshots/step_000007.vtkhdf"}
    assert names == {"input.nml", "summary.json", "history.h5", "checkpoint.h5", "trace.json", *snapshots}
    for name in names - {"input.nml"}:
        if name.endswith(".json"):
            assert document(out / name)["format_version"] == 1
        else:
            with h5py.File(out / name) as file:
                assert file.attrs["format_version"] == 1
    assert re.match("!.*format_version = 1", (out / "input.nml").read_text())


def test_summary(out):
    summary = document(out / "summary.json")
    sizes = {"completed": True, "markers": 378, "steps": 7, "mgrid": 69, "shifter": "mpi-ss"}
    assert summary.items() >= {**sizes, "ranks": 2, "threads": 1, "ntoroidal": 2, "npartdom": 1}.items()
    assert re.fullmatch("[0-9a-f]{16}", summary["checksum"])
    assert summary["marker_steps_per_second"] == pytest.approx(378 * 7 / summary["loop_seconds"])
    began, ended = (datetime.fromisoformat(summary[key]).timestamp() for key in ("loop_began", "loop_ended"))
    assert time.time() - 600 < began <= ended <= time.time()
    assert 1e6 < summary["peak_rss_bytes"] < 1e10
    for name in ["charge", "poisson", "smooth", "field", "push", "shift", "diagnostics", "io", "setup"]:
        phase = summary["phases"][name]
        assert 0 < phase["min"] <= phase["mean"] <= phase["max"]


def test_manual_names_every_key_of_the_summary(out):
    summary = document(out / "summary.json")
    keys = {*summary, *summary["provenance"], *summary["poisson"], *summary["phases"], *summary["phases"]["push"]}
    keys |= {*summary["verification"], *summary["verification"]["checks"]}
    assert keys <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "output.md").read_text()))


@pytest.mark.parametrize("name", ["summary.json", "trace.json"])
def test_json_says_where_it_came_from(out, name):
    origin = document(out / name)["provenance"]
    for key in ["version", "commit", "compiler", "flags", "mpi", "coarrays", "petsc", "hosts", "binding"]:
        assert origin[key]
    assert origin["ranks_per_node"] == 2
    assert ("OMPI_MCA_io_ompio_priority" in origin["mpi_settings"]) == ("Open MPI" in origin["mpi"])


def test_log_has_header_progress_and_report(out):
    log = (out / "log").read_text()
    assert log.count("2 ranks = 2 domains") == 1
    assert re.findall(r"^ +(\d+) .* \d+:\d\d:\d\d$", log, re.M) == ["0", "2", "4", "6"]
    assert "378 before, 378 after" in log
    assert document(out / "summary.json")["checksum"] in log


def test_history_has_labelled_dimensions(out):
    dimensions = {
        ("time",): ["step", "markers", "phi_rms", "weight_rms", "chi_i"],
        ("mode",): ["mode_n", "mode_m"],
        ("time", "mode"): ["mode_real", "mode_imag"],
        ("time", "radius"): ["zonal_gradient", "heat_flux"],
    }
    with h5py.File(out / "history.h5") as history:
        for scales, names in dimensions.items():
            for name in names:
                assert [axis[0].name for axis in history[name].dims] == [f"/{scale}" for scale in scales]
                assert history[name].shape == tuple(len(history[scale]) for scale in scales)
        assert all(dataset.attrs["units"] and dataset.attrs["long_name"] for dataset in history.values())
        assert list(history["step"]) == [0, 2, 4, 6]
        assert list(history["markers"]) == [378] * 4
        np.testing.assert_allclose(history["time"], history["step"][:] * 0.123456789012 / 6.9)
        np.testing.assert_allclose(history["radius"], np.linspace(0.1, 0.9, 7))


def test_resolved_deck_repeats_the_run(out, tmp_path):
    assert run(out / "input.nml", tmp_path)["checksum"] == document(out / "summary.json")["checksum"]
    assert (tmp_path / "input.nml").read_text() == (out / "input.nml").read_text()


def test_default_directory_has_the_overrides_that_a_restart_keeps(tmp_path):
    gyroshift("run", TINY, "mstep=2", "nmode=1,2", "walltime_limit=900", "Seed=3", cwd=tmp_path)
    gyroshift("run", TINY, "nmode=1,2", "seed=3", "irun=1", "mstep=3", cwd=tmp_path)
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["tiny_nmode-1_2_seed-3"]
    assert document(tmp_path / "runs" / "tiny_nmode-1_2_seed-3" / "summary.json")["last_step"] == 5


def test_default_directory_is_a_safe_name(tmp_path):
    gyroshift("run", TINY, "petsc_options=-ksp_view ascii:./view.txt", "mstep=0", cwd=tmp_path)
    (directory,) = (tmp_path / "runs").iterdir()
    assert re.fullmatch(r"tiny_petsc_options-[\w.+-]+", directory.name)
    assert (directory / "summary.json").exists()


def test_only_force_replaces_a_run_and_it_leaves_nothing_stale(tmp_path):
    run(TINY, tmp_path, "msnap=2", "trace=1")
    (tmp_path / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert "--force" in gyroshift("run", TINY, "--out", tmp_path, status=2).stderr
    gyroshift("run", TINY, "petsc_options=-nonsense", "--force", "--out", tmp_path, status=2)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
    assert run(TINY, tmp_path, "--force", "mstep=1", "checkpoint_every=0")["steps"] == 1
    assert {path.name for path in tmp_path.rglob("*.*")} == {"notes.txt", "input.nml", "history.h5", "summary.json"}


def test_odd_bytes_in_paths_stay_text(tmp_path):
    name = 'ufs:a "b" \\ $(c) [*] ρ\t\n'
    deck = tmp_path / os.fsdecode(name.encode() + b"\xe9.nml")
    deck.write_bytes(TINY.read_bytes())
    gyroshift("run", deck.name, "msnap=1", "--out", name, cwd=tmp_path)
    assert document(tmp_path / name / "summary.json")["deck"] == name + "é.nml"
    assert (tmp_path / name / "checkpoint.h5").exists()


def test_mode_omega_is_the_turn_of_one_step_whatever_ndiag_is(tmp_path):
    for ndiag in (1, 3):
        run(TINY, tmp_path / str(ndiag), f"ndiag={ndiag}")
    with h5py.File(tmp_path / "1" / "history.h5") as every, h5py.File(tmp_path / "3" / "history.h5") as third:
        amplitude = every["mode_real"][:] + 1j * every["mode_imag"][:]
        turn = -np.angle(amplitude[1:] / amplitude[:-1]) / every["time"][1]
        np.testing.assert_allclose(every["mode_omega"][1:], turn, rtol=1e-9)
        np.testing.assert_array_equal(third["mode_omega"], every["mode_omega"][::3])
        assert np.isnan(every["mode_omega"][0]).all()


def test_check_and_fit_agree_on_the_wavenumber(tmp_path):
    run(TINY, tmp_path, "mstep=0")
    with h5py.File(tmp_path / "history.h5") as file:
        scales, radius = file.attrs, file["radius"][3]
        expected = 2 * scales["q_middle"] * scales["gyroradius"] / (radius * scales["minor_radius"])
    assert re.search(rf"\n +2 +3 +{expected:.3f} ", gyroshift("check", TINY).stdout)


def test_provenance_has_the_machine_and_the_settings_in_force(tmp_path):
    settings = {"PETSC_OPTIONS": "-pc_type jacobi", "OMP_PROC_BIND": "spread", "UCX_TLS": 'a="b', "SECRET": "x"}
    origin = run(TINY, tmp_path, ranks=2, env=environment() | settings)["provenance"]
    assert origin["processor"].split()[0] in Path("/proc/cpuinfo").read_text()
    assert origin["memory_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert (origin["petsc_options"], origin["omp_proc_bind"]) == ("-pc_type jacobi", "spread")
    assert origin["environment"].items() & settings.items() == settings.items() - {("SECRET", "x")}
    assert "OMPI_MCA_orte_precondition_transports" not in origin["environment"]
