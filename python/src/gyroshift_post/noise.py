"""Whether a run can be believed: how the weights grow, and how much of the potential is their noise."""

from dataclasses import dataclass

import numpy as np

from .averages import rows_to_average
from .errors import PostError
from .run import Run
from .series import NEAR_OVERFLOW, Reals, Window, durations, integral, time_rms

LARGEST_SHARE = 0.25  # of phi^2; with more, noise has taken over


@dataclass(frozen=True, eq=False)
class Noise:
    time: Reals
    signal: Reals  # phi_rms
    noise: Reals  # what it would be if weights of that size were random
    share: float  # of the mean of phi^2 over the window
    window: Window

    @property
    def taken_over(self) -> bool:
        return self.share > LARGEST_SHARE


@dataclass(frozen=True, eq=False)
class EntropyBalance:
    """For the main ions, each since the first row. `growth` is the sum of the other four."""

    time: Reals
    growth: Reals  # of the mean of w^2/2
    drive: Reals  # by the fluxes down the gradients
    field: Reals  # the rest of w dw/dt: what the weights gain from the field
    heat_bath: Reals
    rest: Reals  # collisions, and the errors of the time step and of the rows' spacing


def estimate_noise(run: Run, window: Window | None = None) -> Noise:
    """The loaded weights are random, so the first row says how much potential such weights make."""
    if run.deck["perturbation"] != "noise":
        raise PostError(f"{run.path} did not start from noise, and only that shows how much noise its markers make")
    rows = rows_to_average(run, "phi_rms", run.phi_rms, window)
    weight = run.weight_rms if run.electron_weight_rms is None else np.fmax(run.weight_rms, run.electron_weight_rms)
    for impurity in run.backgrounds[1:-1]:
        counts = min(impurity.share / run.species[0].share, 1)
        weight = np.fmax(weight, counts * run.recorded(f"{impurity.prefix}weight_rms"))
    per_weight = run.phi_per_weight if run.parent else run.phi_rms[0] / weight[0] if weight[0] else 0
    if run.parent and not run.nonlinear and not per_weight:
        raise PostError(f"the noise of {run.path} is unknown: its filter keeps other modes than at the loading")
    if not (per_weight and run.phi_rms[rows].any() and np.isfinite(weight[rows]).all()):
        raise PostError(f"the noise of {run.path} is unknown: its potential or its weights are zero or not finite")
    time, noise = run.time[rows], per_weight * weight
    share = (time_rms(noise[rows], durations(time)) / time_rms(run.phi_rms[rows], durations(time))) ** 2
    return Noise(run.time, run.phi_rms, noise, share, (float(time[0]), float(time[-1])))


def entropy_balance(run: Run) -> EntropyBalance:
    rate = run.recorded("entropy_rate")
    rows = rows_to_average(run, "entropy_rate", rate, (-np.inf, np.inf))
    time, weight = run.time[rows], run.weight_rms[rows]
    if not (weight < NEAR_OVERFLOW**0.5).all():
        raise PostError(f"the squares of the weights of {run.path} are not finite")
    volume, ions = _volume_shares(run), run.species[0]
    flux = ions.kappan * run.recorded("particle_flux")[rows] + ions.kappat * run.heat_flux[rows]
    growth, made = (weight**2 - weight[0] ** 2) / 2, integral(time, rate[rows])
    drive = integral(time, flux @ (volume * run.envelope))
    bath = np.zeros_like(time)
    if run.nonlinear and run.number("fixed_Tprofile") > 0:
        change = run.recorded("temperature_change")[rows]
        bath = -1.5 * run.number("heat_bath_rate") * integral(time, (change * _large_scales(change)) @ volume)
    return EntropyBalance(time, growth, drive, made - drive, bath, growth - made - bath)


def _volume_shares(run: Run) -> Reals:
    """Of the markers, which are uniform in r^2, in the shell that is nearest to each ring."""
    inside = np.concatenate([run.radius[:1], (run.radius[1:] + run.radius[:-1]) / 2, run.radius[-1:]]) ** 2
    return np.asarray(np.diff(inside) / (inside[-1] - inside[0]))


def _large_scales(change: Reals) -> Reals:
    """The heat bath's sweeps of (1, 2, 1)/4, all at once."""
    gaps = change.shape[1] - 1
    waves = np.fft.rfft(np.hstack([change, change[:, -2:0:-1]]))
    return np.fft.irfft(waves * np.cos(np.pi * np.arange(gaps + 1) / (2 * gaps)) ** (2 * gaps))[:, : gaps + 1]
