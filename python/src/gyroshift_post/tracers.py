"""The orbits in tracers.h5."""

from dataclasses import dataclass
from pathlib import Path

from . import fields
from .files import PathLike, check_rising, length_of, open_hdf5, read_array
from .run import file_of_run
from .series import Integers, Reals

QUANTITIES = ("r", "theta", "zeta", "v_parallel", "mu", "weight")


@dataclass(frozen=True, eq=False, repr=False)
class Tracers:
    """Each quantity is indexed by time and by tracer."""

    path: Path
    time: Reals
    step: Integers
    r: Reals  # in a
    theta: Reals
    zeta: Reals
    v_parallel: Reals
    mu: Reals
    weight: Reals
    identity: Integers  # of each tracer

    def __repr__(self) -> str:
        return f"<Tracers {self.path}: {self.r.shape[1]} in {len(self.time)} rows>"


def open_tracers(path: PathLike) -> Tracers:
    """Reads a run's directory, or its tracers.h5."""
    path = file_of_run(path, "tracers.h5", "a run writes it with track_particles=1 and nptrack above 0")
    with open_hdf5(path, "tracers") as file:
        shape = (length_of(file, "time"), length_of(file, "tracer"))
        time, step = read_array(file, "time", shape[:1], float), read_array(file, "step", shape[:1], int)
        check_rising("time", time, 0, fields.LARGEST)
        r, theta, zeta, v_parallel, mu, weight = (read_array(file, name, shape, float) for name in QUANTITIES)
        return Tracers(
            path, time, step, r, theta, zeta, v_parallel, mu, weight, read_array(file, "tracer", shape[1:], int)
        )
