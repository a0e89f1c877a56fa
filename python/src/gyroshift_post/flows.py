"""What crosses a flux surface, in megawatts and in particles a second."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.constants import mu_0

from .averages import average
from .errors import PostError
from .run import Run
from .series import Reals, Window
from .species import Species
from .units import ELECTRON_VOLT, units_of


@dataclass(frozen=True)
class Flow:
    """Of one species: the mean over the surfaces of the central fifth between the walls, and over a window of time."""

    species: str
    heat: float  # in MW: all of the particles' energy, with the 3T/2 that their flow convects
    heat_error: float
    particles: float  # a second
    particles_error: float


def flows_by_ring(run: Run, species: Species) -> tuple[Reals, Reals]:
    """The heat in MW and the particles a second, each as (time, ring)."""
    units, density = units_of(run, "si"), run.number("edensity0")
    beta = 2 * mu_0 * 1e6 * density * ELECTRON_VOLT * run.number("temperature") / (1e-4 * run.number("b0")) ** 2
    if not 0 < beta < 1:
        raise PostError(f"edensity0 = {density:g} gives the ions a beta of {beta:.3g}; it is a density in cm^-3")
    length, unit_density = run.number("r0") / 100, 1e6 * density * -run.species[-1].charge
    per_flux = unit_density * species.density * units.speed.factor * length**2 * _volume_slope(run)
    joules = ELECTRON_VOLT * run.number("temperature") * species.temperature
    particles, heat = (per_flux * run.recorded(species.prefix + name) for name in ("particle_flux", "heat_flux"))
    return 1e-6 * joules * (heat + 1.5 * particles), particles


def mean_flows(run: Run, window: Window | None = None) -> list[Flow]:
    """Of each kinetic species, over a `window` of times or over the second half of the run."""
    offset = np.abs(np.linspace(-0.5, 0.5, len(run.radius)))
    central, found = offset <= max(0.1, offset.min()) + 1e-9, []
    for species in run.kinetic_species:
        series = np.stack([flow[:, central].mean(axis=1) for flow in flows_by_ring(run, species)], axis=1)
        both = average(run, f"{species.prefix}particle_flux", series, window)
        found.append(Flow(species.name, *map(float, (both.mean[0], both.error[0], both.mean[1], both.error[1]))))
    return found


def mixing(run: Run, until: float) -> float:
    """How far the markers have spread by then, over the temperature's length, if they diffuse as the heat does."""
    if not (run.nonlinear and run.deck.get("profiles") and len(run.time) > 1):
        return 0
    chi = np.nan_to_num(run.chi_i[run.time <= until]).clip(0, 1e6) * run.gyroradius**2 / run.minor_radius
    elapsed = min(until, run.time[-1])  # a branch's parent is taken to have been like it
    return math.sqrt(2 * float(chi.sum()) / max(len(chi), 1) * max(elapsed, 0)) * abs(run.number("kappati"))


def _volume_slope(run: Run) -> Reals:
    """dV/dr on each ring, in R0^2. In Boozer's angles the volume is r (g + I/q)/B^2 dr dtheta dzeta."""
    slope = 4 * math.pi**2 * run.radius * run.minor_radius
    if table := run.equilibrium:
        factor = (table["g"] + table["I"] / table["q"]) * (table["B"] ** -2).mean(axis=1)
        slope = slope * np.interp(run.radius, table.radius, factor)
    return np.asarray(slope)
