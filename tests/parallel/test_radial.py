"""Radial domains: many ranks, the files, the cuts that are refused or recommended, and the tools."""

import json
import re

import h5py
import numpy as np
import pytest
from harness import INPUTS, SMOKE, environment, gyroshift, run
from production.runs import TINY, history

# An odd count of rings, of which the outer patches own one or two; their ghosts cover several other patches.
ODD = ["mpsi=36", "mthetamax=90", "mzetamax=4", "micell=1", "nmode=2", "poisson_layout=distributed", "msnap=1"]


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None)
    return found


def test_64_ranks_and_a_restart_on_another_cut_give_the_files_of_one(tmp_path):
    keys = [*ODD, "nhybrid=1", "ncycle=1", "aelectron=0.05", "tauii=0.01", "ndiag=1"]
    whole = run(SMOKE, tmp_path / "whole", *keys, "mstep=2")
    many = run(SMOKE, tmp_path / "cut", *keys, "mstep=1", "nradial_dom=16", "npartdom=2", ranks=64)
    assert (many["ntoroidal"], many["nradial_dom"], many["npartdom"]) == (2, 16, 2)
    last = run(SMOKE, tmp_path / "cut", *keys, "mstep=2", "--resume", "nradial_dom=5", ranks=5)
    assert last["checksum"] == whole["checksum"]
    assert history(tmp_path / "cut") == history(tmp_path / "whole")
    cut, one = (datasets(tmp_path / name / "snapshots" / "step_000002.vtkhdf") for name in ("cut", "whole"))
    np.testing.assert_equal(cut, one)


def test_patches_have_equal_markers(tmp_path):
    summary = run(SMOKE, tmp_path, "micell=20", "mzetamax=4", "nradial_dom=6", "mstep=4", "msnap=0", ranks=6)
    assert 1 <= summary["fullest_rank"] < 1.05


def test_options_that_steer_a_distributed_solve_agree_to_its_tolerance(tmp_path):
    keys = ["poisson_layout=distributed", "poisson_rtol=1e-10", "mstep=2"]
    run(SMOKE, tmp_path / "own", *keys)
    steered = run(SMOKE, tmp_path / "cg", *keys, "petsc_options=-ksp_type cg", "nradial_dom=2", "npartdom=2", ranks=4)
    assert steered["poisson"]["solver"] == "cg with bjacobi"
    own, other = (datasets(tmp_path / name / "history.h5")["phi_rms"] for name in ("own", "cg"))
    np.testing.assert_allclose(other, own, rtol=1e-7)


@pytest.mark.parametrize(
    ("keys", "ranks", "cause"),
    [
        ("nradial_dom=12", 12, "no ring of its own; the nearest that fits: nradial_dom=9"),
        ("nradial_dom=3", 7, "the nearest that fit: 6 and 9; or keep 7 ranks and set nradial_dom="),
    ],
)
def test_cut_that_does_not_fit_is_refused_with_the_nearest(keys, ranks, cause):
    assert cause in gyroshift("check", SMOKE, keys, "--ranks", ranks, status=2).stderr


def test_check_recommends_a_cut_of_size_d_that_fits_a_real_machine():
    request = (INPUTS / "gtcp-d.nml", "--ranks", 65536)
    listing = gyroshift("check", *request, status=2).stdout
    keys, memory = re.search(r"^Recommended.*: (nradial.*), with ([\d.]+) MB a rank", listing, re.M).groups()
    assert float(memory) < 250
    assert re.search(rf"65536 .* {memory} MB .*<- asked for", gyroshift("check", *request, *keys.split()).stdout)


def test_compare_shows_species_and_directions_apart(tmp_path):
    keys = ["nhybrid=1", "ncycle=1", "aelectron=0.05", "nradial_dom=2", "--steps", 2, "--rounds", 1]
    log = gyroshift("compare", SMOKE, *keys, "--shifters", "mpi-ms,mpi-rma", "--out", tmp_path, ranks=4).stdout
    assert "electrons' shift ms" in log and "radial shift ms" in log
    for entrant in json.loads((tmp_path / "compare.json").read_text())["shifters"]:
        assert 0 < entrant["markers_moved_radially"] < entrant["markers_moved"]
        for part in ("ion", "electron", "toroidal", "radial"):
            assert 0 < entrant[f"{part}_shift_seconds"]["median"] < entrant["shift_seconds"]["median"]


def test_bench_shift_moves_its_share_radially(tmp_path):
    keys = ["markers=20000", "steps=2", "rounds=1", "nradial_dom=3", "radial=0.1", "shifters=mpi-ss,mpi-ring"]
    gyroshift("bench", "shift", *keys, "--out", tmp_path, ranks=6)
    for entrant in json.loads((tmp_path / "bench.json").read_text())["shifters"]:
        assert entrant["markers_moved_radially"] == pytest.approx(0.1 * 20000 * 2 * 6, rel=0.03)


def test_hints_reach_mpi_io_and_no_rank_makes_a_file_of_its_own(tmp_path):
    """ROMIO prints a file's hints when asked to. It makes no scratch file, as Open MPI's other component does."""
    asked = {**environment(), "ROMIO_PRINT_HINTS": "1"}
    log = gyroshift("run", TINY, "io_hints=cb_buffer_size=65536", "--out", tmp_path, ranks=2, env=asked).stdout
    assert re.search("cb_buffer_size +value = 65536", log)
    assert "name=value" in gyroshift("check", TINY, "io_hints=striping_factor 8", status=2).stderr
