"""How far a growth rate lies from the converged one of its model. docs/resolution.md has the measurements.

The program's header holds a typical rate to the same rule, in src/driver/resolution.f90; a test keeps the two equal.
"""

import math
from collections.abc import Mapping

from .run import Run

ALLOWED, ADVISED = 0.1, 0.08  # of the converged rate: the error that is clean, and that at which advice aims
GRID_KEYS = ("mpsi", "mthetamax", "mzetamax")
MARKER_KEYS = ("micell", "mecell")


def has_grid(run: Run) -> bool:
    """A history that the program did not write may lack it."""
    return all(key in run.deck for key in (*GRID_KEYS, "micell"))


def errors(run: Run, n: int, gamma: float, refined: Mapping[str, float] | None = None) -> dict[str, float]:
    """What each key takes from a growth rate of this size, in v_ti/R0."""
    keys = _keys(run) | dict(refined or {})
    k = abs(n) * run.q_middle / run.middle_radius  # in 1/a
    tau = run.number("tite") / run.number("qion") * (-run.number("qelectron") if keys["nhybrid"] > 0 else 1)
    cells = run.markers[0] / run.number("micell") * math.prod(keys[key] / run.number(key) for key in GRID_KEYS)
    transit = 0.0  # of a thermal electron in a substep, in radians
    if keys["nhybrid"] > 0 and run.number("etrap") == 2:
        speed = math.sqrt(run.number("aion") / (run.number("aelectron") * run.number("tite")))
        transit = speed * keys["dt"] / (2 * run.number("ncycle") * run.q_middle)
    return {
        "mpsi": (0.005 + 0.06 * gamma) * (k * float(run.radius[-1] - run.radius[0]) / keys["mpsi"]) ** 2,
        "mthetamax": (0.1 + 0.15 * k * run.gyroradius / run.minor_radius)
        * (k * math.tau * float(run.radius[-1]) / keys["mthetamax"]) ** 2,
        "mzetamax": 0.04 * gamma * (math.tau / (run.q_middle * keys["mzetamax"])) ** 2,
        "dt": 0.07 * keys["dt"] ** 2 + 0.2 * keys["dt"] ** 5 / tau**3 + 3 * gamma * transit**3,
        "nhybrid": 0.45 * gamma * 0.05 ** (keys["nhybrid"] - 1) if keys["nhybrid"] > 0 else 0,
        "micell": 8 * gamma / math.sqrt(cells * keys["micell"]),
        "mecell": 27 * gamma / math.sqrt(cells * keys["mecell"]) if keys["nhybrid"] > 0 else 0,
    }


def combined(each: Mapping[str, float]) -> float:
    """The markers' errors are random, and the others all lower the rate."""
    return math.hypot(sum(each[key] for key in each if key not in MARKER_KEYS), *(each[key] for key in MARKER_KEYS))


def unresolved(run: Run, n: int, gamma: float, fit_error: float = 0) -> str:
    """Why the rate may be off by more than is allowed, and the keys that would do; empty if it is not."""
    error = combined(errors(run, n, gamma))
    if math.hypot(error, fit_error) <= ALLOWED * (gamma + error):
        return ""
    share = math.hypot(error, fit_error) / (gamma + error)
    if fit_error > error and error <= ADVISED * (gamma + error):
        return f"the growth rate is uncertain by {share:.0%}; raise mstep or micell"
    given = _keys(run)
    keys = dict(given)
    while keys == given or combined(errors(run, n, gamma, keys)) > ADVISED * (gamma + min(error, gamma)):
        each = errors(run, n, gamma, keys)
        largest = max(each, key=each.__getitem__)
        keys[largest] = _finer(keys)[largest]
    advice = (f"{key}={value:{'.3g' if key == 'dt' else '.0f'}}" for key, value in keys.items() if value != given[key])
    return f"it is not resolved: the growth rate may be off by {share:.0%}; set {' '.join(advice)}"


def _keys(run: Run) -> dict[str, float]:
    names = (*GRID_KEYS, "dt", "nhybrid", *MARKER_KEYS)
    return {key: run.dt if key == "dt" else run.number(key) for key in names}


def _finer(keys: Mapping[str, float]) -> dict[str, float]:
    """The planes double, so that the same ranks fit, and the nodes stay even."""
    return {
        "mpsi": 1.25 * keys["mpsi"] // 1 + 1,
        "mthetamax": 2 * (0.625 * keys["mthetamax"] // 1) + 2,
        "mzetamax": 2 * keys["mzetamax"],
        "dt": keys["dt"] / 2,
        "nhybrid": keys["nhybrid"] + 1,
    } | {key: 2 * keys[key] for key in MARKER_KEYS}
