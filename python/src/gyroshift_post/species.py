"""The species of a run, and their backgrounds on its rings."""

from collections.abc import Callable
from dataclasses import dataclass

import h5py
import numpy as np

from . import fields
from .files import attributes_of, read_array
from .series import Reals

IMPURITIES = tuple(f"impurity{number}" for number in range(1, 5))
PREFIXES = {"ions": "", **{name: f"{name}_" for name in IMPURITIES}, "electrons": "electron_"}
BY_RING = ("heat_flux", "particle_flux", "temperature_change", "density_change")  # the series that each one has


@dataclass(frozen=True, eq=False)
class Species:
    """Charge, mass and temperature are over the main ions' in the middle, and the density over a pure plasma's."""

    name: str
    charge: float
    mass: float
    density: Reals
    temperature: Reals
    kappan: Reals
    kappat: Reals

    @property
    def prefix(self) -> str:
        """Of its series in the history."""
        return PREFIXES[self.name]

    @property
    def share(self) -> float:
        """Of the electrons' charge, in the middle."""
        return abs(self.charge) * _middle(self.density)

    @property
    def speed(self) -> float:
        """The thermal one in the middle, in v_ti."""
        return float(np.sqrt(_middle(self.temperature) / self.mass))


def series_name(species: str, quantity: str) -> str:
    """As in the history."""
    name = PREFIXES[species] + quantity
    return {"chi": "chi_i", "electron_chi": "chi_e"}.get(name, name)


def _middle(values: Reals) -> float:
    return float(values[len(values) // 2] + values[(len(values) - 1) // 2]) / 2


def stored_species(file: h5py.File, rings: int) -> tuple[Species, ...]:
    """Of a history. That of a uniform, pure plasma has none."""
    found, attributes = [], attributes_of(file)
    for name, prefix in PREFIXES.items():
        if "ring_density" in file and (name not in IMPURITIES or f"{prefix}charge" in attributes):
            quantities = ("density", "temperature", "kappan", "kappat")
            arrays = [read_array(file, f"{prefix}ring_{one}", (rings,), float) for one in quantities]
            if not ((np.abs(arrays) < fields.LARGEST).all() and np.min(arrays[:2]) > 0):
                raise ValueError(f"the background of the {name} must be finite and positive")
            charge, mass = fields.real(attributes, f"{prefix}charge"), fields.positive(attributes, f"{prefix}mass")
            found.append(Species(name, charge, mass, *arrays))
    return tuple(found)


def uniform_species(number: Callable[[str], float], rings: int) -> tuple[Species, ...]:
    """From the keys of a deck."""
    charge, flat = (number("qelectron") if number("nhybrid") > 0 else -1) / number("qion"), np.ones(rings)
    electrons = (-1 / charge, 1 / number("tite"), number("kappan"), number("kappate"))
    return (
        Species("ions", 1, 1, flat, flat, number("kappan") * flat, number("kappati") * flat),
        Species("electrons", charge, number("aelectron") / number("aion"), *(value * flat for value in electrons)),
    )
