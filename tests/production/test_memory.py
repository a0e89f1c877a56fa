"""The memory that `check` gives for a rank is what a run takes."""

import json
import re

import pytest
from harness import INPUTS, gyroshift, run
from production.runs import TINY

LARGE_GRID = "mpsi=240 mthetamax=1700 r0=248 mzetamax=2 micell=1 "
CASES = {
    "markers": (2, "micell=30"),
    "electrons": (2, "micell=10 nhybrid=2 mecell=20 ncycle=1 tauii=1"),
    "impurities": (2, "micell=10 impurity_mass=12,4 impurity_charge=6,2 impurity_density=0.01,0.1"),
    "planes": (2, LARGE_GRID + "mzetamax=4"),
    "patches": (4, LARGE_GRID + "nradial_dom=4 poisson_layout=distributed"),
    "patches that send their planes": (4, LARGE_GRID + "nradial_dom=2 npartdom=2"),
}


@pytest.mark.parametrize("case", CASES)
def test_estimate_is_within_a_fifth_of_the_peak(tmp_path, case):
    """Both are taken over those of an empty run, since the libraries' own memory depends on the system."""
    ranks, keys = CASES[case]

    def estimate_and_peak(name, *deck):
        listing = gyroshift("check", *deck, "mstep=1", "--ranks", ranks).stdout
        estimate = 1e6 * float(re.search(r"([\d.]+) MB .*<- asked for", listing)[1])
        return estimate, run(deck[0], tmp_path / name, *deck[1:], "mstep=1", ranks=ranks)["peak_rss_bytes"]

    full = estimate_and_peak("full", INPUTS / "dense.nml", *keys.split())
    empty = estimate_and_peak("empty", TINY, f"npartdom={ranks}", "checkpoint_every=0")
    print(case, full, empty)
    assert full[0] - empty[0] == pytest.approx(full[1] - empty[1], rel=0.2)


@pytest.mark.parametrize("keys", ["mzetamax=2", "mzetamax=8 nhybrid=1 mecell=6 ncycle=1 nradial_dom=2"])
def test_the_largest_run_that_fits_a_node_fills_it(tmp_path, keys):
    deck = [INPUTS / "gtc-default.nml", *keys.split(), "mstep=2", "sort_every=1", "msnap=1", "checkpoint_every=1"]
    fits = json.loads(gyroshift("check", *deck, "--ranks-per-node", 2, "--memory", "800MB", "--json").stdout)
    summary = run(deck[0], tmp_path, *deck[1:], f"micell={fits['largest_micell']}", ranks=2)
    assert 0.8 <= 2 * summary["peak_rss_bytes"] / 800e6 <= 1


@pytest.mark.parametrize("single", [False, True])
def test_64_threads_take_little_more_than_one(tmp_path, single):
    deck = [INPUTS / "gtc-default.nml", "mzetamax=16", "mstep=2"]
    one, many = (run(deck[0], tmp_path / str(n), *deck[1:], threads=n, single=single) for n in (1, 64))
    assert many["checksum"] == one["checksum"] and many["peak_rss_bytes"] <= 1.3 * one["peak_rss_bytes"]
    nodes = [json.loads(gyroshift("check", *deck, "--threads", n, "--json", single=single).stdout) for n in (1, 64)]
    added = nodes[1]["bytes_per_rank"] - nodes[0]["bytes_per_rank"]
    print(added, one["peak_rss_bytes"], many["peak_rss_bytes"])
    assert one["peak_rss_bytes"] + added == pytest.approx(many["peak_rss_bytes"], rel=0.2)
