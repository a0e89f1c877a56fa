"""How far a growth rate lies from the converged one of its model. docs/resolution.md has the measurements.

The program's header holds a typical rate to the same rule, in src/driver/resolution.f90; a test keeps the two equal.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from .deck import entries
from .run import Run

ALLOWED, ADVISED = 0.1, 0.08  # of the converged rate: the error that is clean, and that at which advice aims
GRID_KEYS = ("mpsi", "mthetamax", "mzetamax")
MARKER_KEYS = ("micell", "mecell", "impurity_micell")

Keys = Mapping[str, float]


@dataclass(frozen=True)
class Mode:
    """All that the rule needs to know of one, apart from the keys that resolve it. Lengths are in a."""

    wavenumber: float  # n q/r
    q: float
    gyroradius: float
    walls: tuple[float, float]
    tau: float
    cells: float  # over the product of the grid's keys
    fastest_ion: float = 1
    transit: float = 0  # of a passing thermal electron in a substep, in radians, over dt
    noise: tuple[float, float] = (1, 0)  # the sums of (z n)^2 of the ions that follow micell, and of the others

    def errors(self, keys: Keys, gamma: float) -> dict[str, float]:
        """What each key takes from a growth rate of this size, in v_ti/R0."""
        k, dt, cells = self.wavenumber, keys["dt"], self.cells * math.prod(keys[key] for key in GRID_KEYS)
        return {
            "mpsi": (0.005 + 0.06 * gamma) * (k * (self.walls[1] - self.walls[0]) / keys["mpsi"]) ** 2,
            "mthetamax": (0.1 + 0.15 * k * self.gyroradius) * (k * math.tau * self.walls[1] / keys["mthetamax"]) ** 2,
            "mzetamax": 0.04 * gamma * (math.tau / (self.q * keys["mzetamax"])) ** 2,
            "dt": 0.07 * (dt * self.fastest_ion) ** 2
            + 0.2 * dt**5 / self.tau**3
            + 3 * gamma * (self.transit * dt) ** 3,
            "nhybrid": 0.45 * gamma * 0.05 ** (keys["nhybrid"] - 1) if keys["nhybrid"] > 0 else 0,
            "micell": 8 * gamma * math.sqrt(self.noise[0] / (cells * keys["micell"])),
            "mecell": 27 * gamma / math.sqrt(cells * keys["mecell"]) if keys["nhybrid"] > 0 else 0,
            "impurity_micell": 8 * gamma * math.sqrt(self.noise[1] / (cells * keys["impurity_micell"])),
        }

    def finer(self, keys: Keys, gamma: float) -> dict[str, float]:
        """With the key refined that takes most. The planes double, so that the same ranks fit; the nodes stay even."""
        steps = {
            "mpsi": 1.25 * keys["mpsi"] // 1 + 1,
            "mthetamax": 2 * (0.625 * keys["mthetamax"] // 1) + 2,
            "mzetamax": 2 * keys["mzetamax"],
            "dt": keys["dt"] / 2,
            "nhybrid": keys["nhybrid"] + 1,
        } | {key: 2 * keys[key] for key in MARKER_KEYS}
        each = self.errors(keys, gamma)
        largest = max(each, key=each.__getitem__)
        return {**keys, largest: steps[largest]}


def has_grid(run: Run) -> bool:
    """A history that the program did not write may lack it."""
    return all(key in run.deck for key in (*GRID_KEYS, "micell"))


def errors(run: Run, n: int, gamma: float) -> dict[str, float]:
    return _mode_of(run, n).errors(_keys(run), gamma)


def combined(each: Mapping[str, float]) -> float:
    """The markers' errors are random, and the others all lower the rate."""
    return math.hypot(sum(each[key] for key in each if key not in MARKER_KEYS), *(each[key] for key in MARKER_KEYS))


def unresolved(run: Run, n: int, gamma: float, fit_error: float = 0) -> str:
    """Why the rate may be off by more than is allowed, and the keys that would do; empty if it is not."""
    mode, given = _mode_of(run, n), _keys(run)
    error = combined(mode.errors(given, gamma))
    if math.hypot(error, fit_error) <= ALLOWED * (gamma + error):
        return ""
    share = math.hypot(error, fit_error) / (gamma + error)
    if fit_error > error and error <= ADVISED * (gamma + error):
        return f"the growth rate is uncertain by {share:.0%}; raise mstep or micell"
    keys = mode.finer(given, gamma)
    while combined(mode.errors(keys, gamma)) > ADVISED * (gamma + min(error, gamma)):
        keys = mode.finer(keys, gamma)
    spelled = {key: format(value, ".3g" if key == "dt" else ".0f") for key, value in keys.items()}
    spelled["impurity_micell"] = ",".join(spelled["impurity_micell"] for _ in entries(run.deck, "impurity_micell"))
    advice = (f"{key}={spelled[key]}" for key in keys if keys[key] != given[key])
    return f"it is not resolved: the growth rate may be off by {share:.0%}; set {' '.join(advice)}"


def _mode_of(run: Run, n: int) -> Mode:
    kinetic, transit = run.number("nhybrid") > 0, 0.0
    if kinetic and run.number("etrap") == 2:
        transit = run.species[-1].speed / (2 * run.number("ncycle") * run.q_middle)
    squares = [one.share**2 for one in run.backgrounds[:-1]] or [1.0]
    return Mode(
        wavenumber=abs(n) * run.q_middle / run.middle_radius,
        q=run.q_middle,
        gyroradius=run.gyroradius / run.minor_radius,
        walls=(float(run.radius[0]), float(run.radius[-1])),
        tau=run.number("tite") / run.number("qion") * (-run.number("qelectron") if kinetic else 1),
        cells=run.markers[0] / math.prod(run.number(key) for key in ("micell", *GRID_KEYS)),
        fastest_ion=run.fastest_ion,
        transit=transit,
        noise=(squares[0], sum(squares[1:])) if "impurity_micell" in run.deck else (sum(squares), 0),
    )


def _keys(run: Run) -> dict[str, float]:
    keys = {key: run.dt if key == "dt" else run.number(key) for key in (*GRID_KEYS, "dt", "nhybrid", *MARKER_KEYS[:2])}
    return keys | {"impurity_micell": min(entries(run.deck, "impurity_micell"), default=1)}
