"""Transport, and what it has done to the plasma, against the radius."""

from dataclasses import dataclass

import numpy as np

from .averages import Average, average, rows_to_average
from .errors import PostError
from .flows import flows_by_ring
from .run import Run
from .series import Reals, Window
from .species import BY_RING, Species, series_name

WEAKEST_GRADIENT = 0.1  # as a share of the steepest; a flux over a weaker one is no diffusivity


@dataclass(frozen=True, eq=False)
class Profiles:
    radius: Reals
    quantities: dict[str, Average]  # by name, each with a value for every ring
    window: Window
    lacking: list[str]  # why a quantity is not there

    def __getitem__(self, name: str) -> Average:
        return self.quantities[name]


def radial_profiles(run: Run, window: Window | None = None, flows: bool = False) -> Profiles:
    """Averages over a `window` of times, or over the second half of the run. `flows` adds each species' `heat_flow`
    in MW and its `particle_flow` a second."""
    time = run.time[rows_to_average(run, "heat_flux", run.heat_flux, window)]
    found, lacking = {}, []
    for species in run.kinetic_species:
        for name in (species.prefix + series for series in BY_RING):
            try:
                found[name] = average(run, name, run.recorded(name), window)
            except PostError as error:
                lacking.append(str(error))
        heat, particles = (found.get(species.prefix + name) for name in BY_RING[:2])
        chi = series_name(species.name, "chi")
        if heat and species.kappat.any():
            found[chi] = _diffusivity(run, species, heat)
        elif heat:
            key = {"ions": "kappati", "electrons": "kappate"}.get(species.name, "impurity_kappat")
            lacking.append(f"{chi} needs a temperature gradient, and {key} is 0")
        if flows and heat and particles:
            try:
                for name, values in zip(("heat_flow", "particle_flow"), flows_by_ring(run, species), strict=True):
                    found[species.prefix + name] = average(run, species.prefix + name, values, window)
            except PostError as error:
                lacking.append(f"no flows in MW: {error}")
    flow = run.gyroradius * run.zonal_gradient
    found["zonal_flow"] = average(run, "zonal_gradient", flow, window)
    found["shearing_rate"] = average(run, "zonal_gradient", _shearing_rate(run, flow), window)
    return Profiles(run.radius, found, (float(time[0]), float(time[-1])), lacking)


def _diffusivity(run: Run, species: Species, flux: Average) -> Average:
    gradient = species.kappat * run.envelope
    gradient = np.where(np.abs(gradient) >= WEAKEST_GRADIENT * np.abs(species.kappat).max(), gradient, np.nan)
    per_flux = run.minor_radius / (run.gyroradius**2 * gradient)
    return Average(flux.mean * per_flux, flux.error * np.abs(per_flux), flux.window)


def _shearing_rate(run: Run, flow: Reals) -> Reals:
    """Hahm and Burrell's (r/q) d(q v/r)/dr."""
    r = run.radius * run.minor_radius
    return np.asarray(np.gradient(flow * run.q / r, r, axis=1) * r / run.q)
