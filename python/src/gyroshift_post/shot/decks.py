"""Two resolved decks for an annulus around a surface of a shot."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import PostError
from ..resolution import ADVISED, Mode, combined
from .plasma import Shot

K_THETA_RHO = 0.35  # of the linear mode
HALF_WIDTHS = {"linear": 40, "nonlinear": 80, "least": 8}  # in gyroradii
WIDEST = 0.25  # half-width, in a
LONGEST_CELL = 1.5  # in gyroradii
# The grid is to resolve a growth rate of this share of the steepest gradient, which is two thirds of Cyclone's.
WEAK_GROWTH, LEAST_GRADIENT = 0.025, 3
E_FOLDINGS = {"linear": 12, "nonlinear": 30}  # of that rate
# Of a core in double precision, for a marker and for a node of the grid; see docs/profiles.md.
MARKER_SECONDS, NODE_SECONDS, MARKER_BYTES, NODE_BYTES = 110e-9, 260e-9, 110, 300


@dataclass(frozen=True)
class Deck:
    name: str
    walls: tuple[float, float]
    keys: dict[str, float]  # of its grid, its step and its markers
    modes: list[int]
    steps: int
    impurities: int

    @property
    def nodes(self) -> float:
        grid = (self.keys["mpsi"] + 1) * self.keys["mthetamax"] * self.keys["mzetamax"]
        return grid * sum(self.walls) / (2 * self.walls[1])

    @property
    def markers(self) -> float:
        return self.nodes * self.keys["micell"] * (1 + self.impurities)

    @property
    def cost(self) -> str:
        seconds = self.steps * (MARKER_SECONDS * self.markers + NODE_SECONDS * self.nodes)
        time = f"{math.ceil(seconds / 120)} min on 2 cores" if seconds < 7200 else f"{seconds / 3600:.0f} core-hours"
        gigabytes = 0.1 + 1e-9 * (MARKER_BYTES * self.markers + NODE_BYTES * self.nodes)
        return f"{self.markers / 1e6:.1f} million markers for {self.steps:,} steps: {gigabytes:.1f} GB, about {time}"

    def text(self, shot: Shot, source: str) -> str:
        keys, planes = self.keys, int(self.keys["mzetamax"])
        start = "nonlinear = 0" if self.name == "linear" else "amplitude = 0.02, msnap = 3"
        names = ", ".join(one.name for one in shot.discharge.ions)
        comments = (
            f"The {self.name} plasma around r/a = {shot.radius:g} of {source}. Ions: {names}.",
            f"Ranks: a divisor of {planes}, or more with npartdom. Size: {self.cost}.",
            *(f"Warning: {warning}." for warning in shot.warnings),
        )
        heading = "".join(f"! {''.join(c if c.isprintable() else '?' for c in line)}\n" for line in comments)
        return f"""{heading}&input_parameters
  equilibrium = 'equilibrium.h5', profiles = 'profiles.h5'
  temperature = {shot.temperature:.6g}  ! the profiles set it, and the other keys of the plasma
  a0 = {self.walls[0]:.6g}, a1 = {self.walls[1]:.6g}
  {start}
  nmode = {", ".join(map(str, self.modes))}
  mpsi = {keys["mpsi"]:.0f}, mthetamax = {keys["mthetamax"]:.0f}, mzetamax = {planes}, micell = {keys["micell"]:.0f}
  dt = {keys["dt"]:g}, mstep = {self.steps}
/
"""


def deck_of(shot: Shot, name: str) -> Deck:
    """The "linear" or the "nonlinear" one."""
    walls, rho, discharge = _walls(shot, name), shot.gyroradius, shot.discharge
    ions, between = discharge.ions, (walls[0] <= discharge.radius) & (discharge.radius <= walls[1])
    profiles = (discharge.electrons.density, discharge.main_density, *(one.temperature for one in ions))
    steepest = max(LEAST_GRADIENT, *(abs(shot.gradient(values)) for values in profiles))
    tau = shot.temperature / shot.at(discharge.electrons.temperature) / ions[0].charge
    speeds = np.sqrt([one.temperature / one.mass * ions[0].mass / shot.temperature for one in ions])
    fastest = max(shot.at(speed) for speed in speeds)
    envelope = np.exp(-((np.abs(discharge.radius - shot.radius) / (0.35 * (walls[1] - walls[0]))) ** 6))
    driven = np.abs(envelope * np.gradient(np.log(profiles), discharge.radius, axis=1)).max() / shot.table.minor_radius
    longest = 0.6 / max(5, 2 * math.sqrt(3.5 + 2 / tau), driven * max(1, 0.5 / math.sqrt(tau)))  # the header's is 1
    across, along = _longest_steps(shot)
    keys = {
        "mpsi": (walls[1] - walls[0]) * across / (LONGEST_CELL * rho),
        "mthetamax": math.tau * walls[1] * along / (LONGEST_CELL * rho),
        "mzetamax": 8 if name == "linear" else 32,
        "dt": longest / np.max(speeds[:, between], initial=fastest) / (1 if name == "linear" else 1.5),
        "nhybrid": 0,
        "micell": 1 if name == "linear" else 8,
        "mecell": 1,
        "impurity_micell": 1,
    }
    per_n, gamma = shot.q * rho / shot.radius, WEAK_GROWTH * steepest
    modes = sorted(
        {max(round(k * K_THETA_RHO / per_n), 1) for k in ((1,) if name == "linear" else (0.25, 0.5, 1, 1.5))}
    )
    if name == "linear":
        mode = Mode(modes[0] * shot.q / shot.radius, shot.q, rho, walls, tau, shot.radius / walls[1], fastest)
        while combined(mode.errors(keys, gamma)) > ADVISED * gamma:
            keys = mode.finer(keys, gamma)
    keys |= {key: 2 * math.ceil(keys[key] / 2) for key in ("mpsi", "mthetamax")}  # so a ring lies on the surface
    keys["dt"] = float(f"{keys['dt']:.2g}")
    if keys["mpsi"] > 16384 or keys["mthetamax"] > 65536:
        raise PostError(f"a/rho is {1 / rho:.3g} at this radius, which takes a grid beyond the program's limits")
    return Deck(name, walls, keys, modes, 20 * math.ceil(E_FOLDINGS[name] / gamma / keys["dt"] / 20), len(ions) - 1)


def _walls(shot: Shot, name: str) -> tuple[float, float]:
    radius, ends = shot.radius, shot.discharge.radius[[0, -1]]
    room = min(WIDEST, 0.8 * radius, radius - ends[0], ends[1] - radius)
    if room < HALF_WIDTHS["least"] * shot.gyroradius:
        raise PostError(
            f"an annulus around r/a = {radius:g} has room for only {room / shot.gyroradius:.2g} gyroradii on each "
            f"side, and needs {HALF_WIDTHS['least']}; a/rho is {1 / shot.gyroradius:.3g}, and the profiles reach from "
            f"{ends[0]:.3g} to {ends[1]:.3g}"
        )
    half = math.floor(1e4 * min(room, HALF_WIDTHS[name] * shot.gyroradius)) / 1e4
    return radius - half, radius + half


def _longest_steps(shot: Shot) -> tuple[float, float]:
    """The longest lengths that a step of r has across the surface, and a step of r theta along it."""
    table, h = shot.table, 1e-3
    place = [
        table.at("R", np.array(r), table.theta) + 1j * table.at("Z", np.array(r), table.theta)
        for r in (shot.radius - h, shot.radius, shot.radius + h)
    ]
    outward = (place[2] - place[0]) / (2 * h * table.minor_radius)
    around = (np.roll(place[1], -1) - np.roll(place[1], 1)) / (2 * table.theta[1] * shot.radius * table.minor_radius)
    return float(np.abs((outward * around.conj()).imag / np.abs(around)).max()), float(np.abs(around).max())
