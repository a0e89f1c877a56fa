"""One deck gives one checksum and one history, whatever runs it."""

import h5py
import numpy as np
import pytest
from harness import SINGLE, SMOKE, has_coarrays, run, shifters

# A long step, so that markers cross several of 8 or 24 domains; a sort and the heat bath fall within the run.
COMMON = ["mstep=6", "ndiag=2", "dt=0.2", "sort_every=4", "msnap=0", "checkpoint_every=0", "nmode=2,3"]
KINDS = {"nonlinear": ["paranl=1"], "linear": ["nonlinear=0"]}
KINDS["electrons"] = ["nhybrid=2", "ncycle=1", "aelectron=0.02", "mecell=1", "tauii=0.01", "mstep=4", "paranl=1"]


def result(out, kind, *overrides, **options):
    summary = run(SMOKE, out, *COMMON, *KINDS[kind], *overrides, **options)
    with h5py.File(out / "history.h5") as history:
        return summary, {name: dataset[()] for name, dataset in history.items()}


@pytest.fixture(scope="module", params=KINDS)
def reference(request, tmp_path_factory):
    return request.param, *result(tmp_path_factory.mktemp("reference"), request.param)


def assert_same(reference, out, *overrides, **options):
    kind, expected, rows = reference
    if not has_coarrays() and any("caf" in override for override in overrides):
        pytest.skip("this build has no coarrays")
    summary, history = result(out, kind, *overrides, **options)
    assert summary["checksum"] == expected["checksum"]
    for name, values in rows.items():
        assert history[name].tobytes() == values.tobytes(), name
    return summary


@pytest.mark.parametrize(
    ("ranks", "npartdom", "threads", "overrides"),
    [
        (1, 1, 2, "overlap=0"),
        (1, 1, 3, "overlap=1 sort_every=0"),
        (1, 1, 11, ""),  # so many threads deposit by tiles
        (4, 1, 9, "nradial_dom=2"),
        (2, 1, 1, "overlap=0"),
        (2, 2, 2, "overlap=1"),
        (3, 1, 3, "shifter=mpi-ms"),
        (3, 3, 1, "overlap=0"),
        (4, 2, 1, "shifter=caf-atom overlap=0"),
        (6, 3, 2, "overlap=1 imbalance_seconds=0.002 imbalance_rank=4 imbalance_thread=1"),
        (8, 1, 1, "overlap=1"),
        (2, 1, 1, "grid_transport=caf overlap=0"),
        (2, 1, 2, "nradial_dom=2 overlap=0"),
        (7, 1, 1, "nradial_dom=7"),
        (8, 2, 1, "nradial_dom=2 grid_transport=caf"),
        (8, 2, 2, "grid_transport=caf overlap=1 shifter=caf-atom shift_sync=all"),
    ],
)
def test_any_layout(reference, tmp_path, ranks, npartdom, threads, overrides):
    summary = assert_same(reference, tmp_path, f"npartdom={npartdom}", *overrides.split(), ranks=ranks, threads=threads)
    assert (summary["ranks"], summary["npartdom"], summary["threads"]) == (ranks, npartdom, threads)


@pytest.mark.parametrize("shifter", shifters())
def test_any_shifter(reference, tmp_path, shifter):
    cut = "nradial_dom=2" if reference[0] == "electrons" else "nradial_dom=1"
    summary = assert_same(reference, tmp_path, f"shifter={shifter}", "shift_batch=50", cut, ranks=4, threads=2)
    assert summary["shifter"] == shifter
    assert (summary["markers_sent_radially"] > 0) == (summary["nradial_dom"] > 1)
    assert summary["markers_sent"] > 0.3 * summary["markers"]


def test_one_sided_traffic_over_tcp(reference, tmp_path):
    assert_same(reference, tmp_path, "grid_transport=caf", "shifter=caf-event", ranks=3, tcp=True)


def test_another_seed_gives_another_checksum(reference, tmp_path):
    kind, expected, _ = reference
    assert result(tmp_path, kind, "seed=2")[0]["checksum"] != expected["checksum"]


def test_distributed_solve_has_one_checksum_of_its_own(reference, tmp_path):
    kind, keys = reference[0], ["poisson_layout=distributed", "poisson_rtol=1e-10"]
    _, by_plane = result(tmp_path / "plane", kind, keys[1])
    alone = kind, *result(tmp_path / "alone", kind, *keys)
    np.testing.assert_allclose(alone[2]["phi_rms"], by_plane["phi_rms"], rtol=1e-5 if SINGLE else 1e-7)
    assert_same(alone, tmp_path / "parts", *keys, "npartdom=3", ranks=3, threads=2)
    summary = assert_same(alone, tmp_path / "patches", *keys, "nradial_dom=3", "npartdom=2", ranks=6)
    assert summary["poisson"]["solver"] == "richardson with chebyshev"
