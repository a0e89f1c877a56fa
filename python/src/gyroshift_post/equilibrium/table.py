"""The equilibrium file, whose format is in docs/equilibrium.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from .. import fields
from ..files import PathLike, attributes_of, length_of, new_hdf5, open_hdf5, read_array, write_array
from ..series import Reals

LEAST_NODES, MOST_NODES = 8, 257 * 256  # in src/io/equilibrium_file.f90
MACHINE = ("R0_m", "B0_T")
# The units and the meaning of each dataset.
PROFILES = {
    "q": ("1", "safety factor"),
    "g": ("B0 R0", "poloidal current"),
    "I": ("B0 R0", "toroidal current"),
    "polarisation": ("1/B0^2", "mean of |grad r|^2/B^2 over the volume"),
}
MAPS = {
    "B": ("B0", "field strength"),
    "R": ("R0", "major radius"),
    "Z": ("R0", "height above the axis"),
    "nu": ("rad", "Boozer's toroidal angle less the geometric one"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Equilibrium:
    """Its datasets by name, as in `equilibrium["B"]`: profiles as (radius), and maps as (radius, theta)."""

    minor_radius: float  # a/R0
    radius: Reals  # r/a
    datasets: Mapping[str, Reals]
    machine: tuple[float, float] | None = None  # R0 in m and B0 in T, if it is of a real one

    def __getitem__(self, name: str) -> Reals:
        return self.datasets[name]

    @property
    def theta(self) -> Reals:
        return np.linspace(0, 2 * np.pi, self["B"].shape[1], endpoint=False, dtype=np.float64)

    @property
    def ions_drift_down(self) -> bool:
        """They do if theta runs anticlockwise in (R, Z)."""
        major_radius, height = self["R"][-1], self["Z"][-1]
        return bool(major_radius @ (np.roll(height, -1) - np.roll(height, 1)) > 0)

    @property
    def is_symmetric(self) -> bool:
        """Up and down, to 1% of the minor radius."""
        place = self["R"] + 1j * self["Z"]
        return bool(np.abs(place - place[:, -np.arange(place.shape[1])].conj()).max() < 0.01 * self.minor_radius)

    def shape_at(self, radius: float) -> tuple[float, float, float, float]:
        """The elongation, the mean of both triangularities, q, and the shear (r/q) dq/dr, at this r/a."""
        theta = np.linspace(0, 2 * np.pi, 4096)
        closed = (np.hstack([self[name], self[name][:, :1]]) for name in "RZ")
        angles = [*self.theta, 2 * np.pi]
        r, z = (CubicSpline(angles, CubicSpline(self.radius, one)(radius), bc_type="periodic")(theta) for one in closed)
        inset = (r.max() + r.min() - r[z.argmax()] - r[z.argmin()]) / np.ptp(r)
        q = CubicSpline(self.radius, self["q"])
        return float(np.ptp(z) / np.ptp(r)), float(inset), float(q(radius)), float(radius * q(radius, 1) / q(radius))

    def at(self, name: str, radius: Reals, theta: Reals) -> Reals:
        """A map at any points, linear between its nodes."""
        values = self[name]
        strips, angles = len(values) - 1, values.shape[1]
        x, y = np.nan_to_num(radius * strips / self.radius[-1]), np.nan_to_num(theta * angles / (2 * np.pi))
        k, j = np.clip(x, 0, strips - 1).astype(int), np.floor(y).astype(int)
        inner, outer = ((1 + j - y) * values[i, j % angles] + (y - j) * values[i, (j + 1) % angles] for i in (k, k + 1))
        return np.asarray(inner + (x - k) * (outer - inner))

    def save(self, path: Path, notes: Mapping[str, str | float]) -> None:
        """The notes become attributes that the program does not read."""
        labels = {**notes, **dict(zip(MACHINE, self.machine or (), strict=False))}
        with new_hdf5(path, "equilibrium", {**labels, "minor_radius": float(self.minor_radius)}) as file:
            scales = {"radius": ("a", "root of the toroidal flux"), "theta": ("rad", "Boozer's poloidal angle")}
            values = {"radius": self.radius, "theta": self.theta, **self.datasets}
            for name, (units, meaning) in {**scales, **PROFILES, **MAPS}.items():
                dataset = write_array(file, name, values[name], units, meaning)
                if name in scales:
                    dataset.make_scale(name)
                    continue
                for dimension, scale in zip(dataset.dims, scales, strict=False):
                    dimension.attach_scale(file[scale])


def open_equilibrium(path: PathLike) -> Equilibrium:
    with open_hdf5(Path(path), "equilibrium") as file:
        shape = (length_of(file, "radius"), length_of(file, "theta"))
        if min(shape) < LEAST_NODES or shape[0] * shape[1] > MOST_NODES:
            raise ValueError(f"it has {shape[0]} surfaces of {shape[1]} angles")
        datasets = {
            name: read_array(file, name, shape if name in MAPS else shape[:1], float) for name in PROFILES | MAPS
        }
        radius = read_array(file, "radius", shape[:1], float)
        if not (radius[-1] > 0 and all(np.isfinite(values).all() for values in (radius, *datasets.values()))):
            raise ValueError("its values must be finite, and radius must rise")
        labels = attributes_of(file)
        machine = (fields.positive(labels, "R0_m"), fields.positive(labels, "B0_T")) if "R0_m" in labels else None
        return Equilibrium(fields.positive(labels, "minor_radius"), radius, datasets, machine)
