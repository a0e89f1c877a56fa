"""A snapshot of the grid. A plane's nodes are stored ring after ring, from the inner wall outwards."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from . import fields
from .errors import PostError
from .files import PathLike, attributes_of, check_rising, length_of, open_hdf5, read_array
from .series import Integers, Reals


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    path: Path
    step: int
    time: float
    planes: int  # in the file; the fields hold those that were asked for
    minor_radius: float  # a/R0
    radius: Reals  # r/a of each ring
    ring_nodes: Integers
    ring_twist: Integers  # nodes by which each ring turns in one lap of the torus
    zonal_gradient: Reals
    phi: Reals  # (plane, node), without its zonal part, in T_i/(Z e)
    density: Reals  # (plane, node), without its zonal part, in n0
    points: Reals  # (plane, node, xyz), in R0
    first_plane: int = 0

    def __repr__(self) -> str:
        return f"<Snapshot {self.path}: step {self.step}, {self.phi.shape[0]} planes of {self.phi.shape[1]} nodes>"

    @property
    def ring(self) -> Integers:
        """The ring of each node."""
        return np.repeat(np.arange(len(self.ring_nodes), dtype=np.int64), self.ring_nodes)

    @property
    def theta(self) -> Reals:
        """Boozer's poloidal angle, as (plane, node): from -pi to pi, and 0 on the outboard side."""
        ring, laps = self.ring, (self.first_plane + np.arange(len(self.phi)))[:, None] / self.planes
        node = np.arange(len(ring)) - (np.cumsum(self.ring_nodes) - self.ring_nodes)[ring]
        turns = (node + self.ring_twist[ring] * laps) / self.ring_nodes[ring]
        return np.asarray(2 * np.pi * (turns - np.ceil(turns - 0.5)))


def open_snapshot(path: PathLike, plane: int | None = None) -> Snapshot:
    """Reads all of a .vtkhdf file, or just one `plane` of it."""
    path = Path(path)
    with open_hdf5(path, "snapshot") as file:
        attributes, rings = attributes_of(file), (length_of(file, "radius"),)
        radius, ring_nodes = read_array(file, "radius", rings, float), read_array(file, "ring_nodes", rings, int)
        check_rising("radius", radius, fields.SMALLEST, fields.LARGEST)
        if len(radius) < 2 or ring_nodes.min() < 1:
            raise ValueError("radius must have a ring on each wall, and ring_nodes must be positive")
        planes, nodes = fields.whole(attributes, "planes"), sum(ring_nodes.tolist())
        if plane is not None and not 0 <= plane < planes:
            raise PostError(f"{path} has no plane {plane}; its planes are 0 to {planes - 1}")
        first, count = (0, planes) if plane is None else (plane, 1)

        def on_nodes(name: str, *components: int) -> Reals:
            rows = slice(first * nodes, (first + count) * nodes)
            values = read_array(file, f"VTKHDF/{name}", (planes * nodes, *components), float, rows)
            return values.reshape(count, nodes, *components)

        points = on_nodes("Points", 3)
        if not np.isfinite(points).all():
            raise ValueError("VTKHDF/Points must be finite")
        return Snapshot(
            path=path,
            step=fields.whole(attributes, "step", least=0),
            time=fields.not_negative(attributes, "time"),
            planes=planes,
            minor_radius=fields.positive(attributes, "minor_radius"),
            radius=radius,
            ring_nodes=ring_nodes,
            ring_twist=read_array(file, "ring_twist", rings, int),
            zonal_gradient=read_array(file, "zonal_gradient", rings, float),
            phi=on_nodes("PointData/phi"),
            density=on_nodes("PointData/density"),
            points=points,
            first_plane=first,
        )
