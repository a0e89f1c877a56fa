"""Any deck within the keys' allowed ranges runs, is refused or fails with a cause. None crashes or hangs."""

import math
import random
import re
from functools import cache

import pytest
from harness import INPUTS, gyroshift
from production.runs import TINY, errors

#: Sizes and times are cut to what a test can afford.
MOST = {"mstep": 3, "micell": 3, "mpsi": 40, "mthetamax": 60, "mzetamax": 6, "npartdom": 1, "shift_batch": 999}
MOST |= {"msnap": 3, "imbalance_seconds": 0.001, "imbalance_rank": 0, "imbalance_thread": 1, "mecell": 3, "ncycle": 3}
MOST |= {"nradial_dom": 1, "jitter_seconds": 0.001, "end_time": 0.1, "impurity_micell": 3}
CARBON = ["impurity_mass=12", "impurity_charge=6", "impurity_density=0.01"]


@cache
def ranges():
    table = gyroshift("keys").stdout.split("## Keys of other commands")[0]
    rows = re.findall(r"^\| `(\w+)`[^|]*\|[^|]*\| (\S+) to (\S+) \|", table, re.MULTILINE)
    assert len(rows) > 40
    return {name: (low, high) for name, low, high in rows}


def draw_value(draw, name):
    """An end of the range, or a value of any magnitude within it."""
    whole = all(re.fullmatch(r"-?\d+", end) for end in ranges()[name])
    low, high = map(float, ranges()[name])
    high = min(high, MOST.get(name, high))
    sign = draw.choice([-1, 1]) if low < 0 else 1
    size = math.exp(draw.uniform(math.log(max(low, 1 if whole else 1e-6)), math.log(max(high, 1))))
    value = min(max(draw.choice([low, high, sign * size, sign * size]), low), high)
    return int(value) if whole else value


@pytest.mark.parametrize("seed", range(4))
def test_random_keys(tmp_path, seed):
    draw = random.Random(seed)
    outcomes = []
    for case in range(60):
        if case >= 30 and outcomes.count(0) >= 10:
            break
        keys = [f"{name}={draw_value(draw, name)}" for name in draw.sample(sorted(ranges()), draw.randint(1, 6))]
        keys += draw.choice([[], ["nonlinear=0"], ["perturbation=zonal"], ["nhybrid=1", "tauii=1"]])
        if any(key.startswith("impurity") for key in keys):
            keys = [*draw.choice([[], [f"profiles={INPUTS / 'profiles.h5'}"]]), *CARBON, *keys]
        done = gyroshift("run", TINY, *keys, "--out", tmp_path / str(case), status=None, threads=2, timeout=60)
        assert done.returncode in (0, 1, 2), keys
        assert errors(done.stderr) == done.stderr.splitlines() and bool(done.stderr) == bool(done.returncode), keys
        outcomes.append(done.returncode)
    assert outcomes.count(0) >= 10
