"""The file of profiles, whose format is in docs/profiles.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .equilibrium.table import Equilibrium
from .files import PathLike, new_hdf5, write_array
from .series import Reals


@dataclass(frozen=True, eq=False)
class Population:
    """Of one species, against the radius."""

    name: str
    mass: float  # in proton masses
    charge: float  # in proton charges
    density: Reals  # in 1/m^3
    temperature: Reals  # in eV


@dataclass(frozen=True, eq=False)
class Discharge:
    """The main ions make up the charge that the impurities leave, whatever their own density says."""

    radius: Reals  # r/a, in equal steps
    electrons: Population
    ions: Sequence[Population]  # the main ones first

    @property
    def main_density(self) -> Reals:
        rest = self.electrons.density - sum(one.charge * one.density for one in self.ions[1:])
        return np.asarray(rest / self.ions[0].charge)

    def save(self, path: PathLike, table: Equilibrium | None = None, notes: Mapping[str, str] | None = None) -> None:
        """With a table, a run refuses to use them in another."""
        datasets: dict[str, tuple[ArrayLike, str, str]] = {
            "radius": (self.radius, "a", "root of the toroidal flux"),
            "mass": ([one.mass for one in self.ions], "m_p", "of the main ions, and then of each impurity"),
            "charge": ([one.charge for one in self.ions], "e", "of the main ions, and then of each impurity"),
            "electron_density": (self.electrons.density, "1/m^3", "electron density"),
            "electron_temperature": (self.electrons.temperature, "eV", "electron temperature"),
            "ion_temperature": ([one.temperature for one in self.ions], "eV", "by ion and radius"),
            "impurity_density": ([one.density for one in self.ions[1:]], "1/m^3", "by impurity and radius"),
            "q": (np.interp(self.radius, table.radius, table["q"]) if table else [], "1", "of their equilibrium"),
        }
        labels: dict[str, str | float] = {**(notes or {}), "ions": " ".join(one.name for one in self.ions)}
        with new_hdf5(Path(path), "profiles", labels | ({"minor_radius": table.minor_radius} if table else {})) as file:
            for name, (values, units, meaning) in datasets.items():
                if np.size(values):
                    write_array(file, name, np.asarray(values, dtype=np.float64), units, meaning)
