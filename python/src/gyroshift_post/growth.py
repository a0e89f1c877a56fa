"""The growth rate and frequency of a mode."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from .errors import PostError
from .files import reading
from .phase import follow_phase
from .resolution import has_grid, unresolved
from .run import Run
from .series import ROUNDING, Reals, Window, durations, fit_line, last_part, rows_within, slope_error, time_rms

# What a clean exponential phase must meet.
FEWEST_ROWS = 8
FEWEST_E_FOLDINGS = 1.0
LARGEST_SCATTER = 0.1  # rms about the line, of the log magnitude and of the phase in radians
LARGEST_DRIFT = 0.25  # between the growth rates of the window's halves, as a share of the growth rate
LARGEST_CHANCE = 0.05  # that noise reaches the amplitude that the mode does
LARGEST_CHANCE_IN_SEARCH = 0.001  # a search gives noise hundreds of windows to try
SWAMPING = 3  # by which another n must be stronger, to be named as the cause of a ragged fit
FEWEST_NONLINEAR_E_FOLDINGS = 5  # with fewer, the noise before them and the saturation after lower the rate

SEARCH_EDGES = 41  # the times at which a window may start or end, in the search through a nonlinear run


@dataclass(frozen=True)
class ModeFit:
    """The amplitude varies as exp(gamma t - i omega t). What cannot be fitted at all is NaN."""

    n: int
    m: int
    k_theta_rho: float
    window: Window = (math.nan, math.nan)  # the first and last time fitted
    gamma: float = math.nan
    gamma_error: float = math.nan
    omega: float = math.nan
    omega_error: float = math.nan
    reason: str = ""  # why the rates are not those of the model to 10%; empty if they are

    @property
    def clean(self) -> bool:
        return not self.reason

    @property
    def e_foldings(self) -> float:
        return self.gamma * (self.window[1] - self.window[0])


@dataclass(frozen=True)
class _Slope:
    value: float
    error: float
    scatter: float
    drift: float


def fit_mode(run: Run, mode: int = 0, window: Window | None = None) -> ModeFit:
    """As `fit_series`, but clean only if the run also resolves the mode."""
    fit = fit_series(run, mode, window)
    if not (fit.clean and has_grid(run)) or run.deck["perturbation"] == "zonal":
        return fit
    if run.nonlinear and fit.e_foldings < FEWEST_NONLINEAR_E_FOLDINGS:
        reason = f"{fit.e_foldings:.1f} e-foldings between noise and saturation give too low a rate; set nonlinear=0"
        return replace(fit, reason=reason)
    with reading(run.path / "history.h5"):
        doubt = max(fit.gamma_error, _unlike_whole_mode(run, fit))
        return replace(fit, reason=unresolved(run, fit.n, abs(fit.gamma), doubt))


def _unlike_whole_mode(run: Run, fit: ModeFit) -> float:
    """Until one eigenmode is left, the harmonic on the middle ring and the whole of its n grow at different rates."""
    if run.nonlinear or run.phi_spectrum is None or abs(fit.n) >= run.phi_spectrum.shape[1]:
        return 0
    rows = rows_within(run.time, fit.window)
    power = run.phi_spectrum[rows, abs(fit.n)]
    return abs(fit_line(run.time[rows], np.log(power) / 2)[0] - fit.gamma) if (power > 0).all() else 0


def fit_series(run: Run, mode: int = 0, window: Window | None = None) -> ModeFit:
    """Fits lines to the log magnitude and the unwrapped phase of the mode whose index in `run.mode_n` is `mode`.

    Without a `window` of times, the fit is over the last third of a linear run. A nonlinear run saturates, so there
    it is over the clean window in which the mode grows most, if there is one.
    """
    if not 0 <= mode < len(run.mode_n):
        raise PostError(f"{run.path} has no mode with index {mode}; its modes are n = {run.mode_n.tolist()}")
    if window is not None:
        return _fit_rows(run, mode, rows_within(run.time, window))
    if run.nonlinear and len(run.time) >= FEWEST_ROWS:
        times = np.linspace(run.time[0], run.time[-1], SEARCH_EDGES)
        edges = np.unique([*np.searchsorted(run.time, times[:-1] - ROUNDING), len(run.time)])
        fits = (_fit_rows(run, mode, slice(*pair), LARGEST_CHANCE_IN_SEARCH) for pair in combinations(edges, 2))
        growing = [fit for fit in fits if fit.clean and fit.gamma > 0]
        if growing:
            return max(growing, key=lambda fit: fit.e_foldings)
    largest_chance = LARGEST_CHANCE_IN_SEARCH if run.nonlinear else LARGEST_CHANCE
    return _fit_rows(run, mode, last_part(run.time, 1 / 3), largest_chance)


def _fit_rows(run: Run, mode: int, rows: slice, largest_chance: float = LARGEST_CHANCE) -> ModeFit:
    identity = (int(run.mode_n[mode]), int(run.mode_m[mode]), float(run.k_theta_rho[mode]))
    time, magnitude = run.time[rows], _magnitude(run, mode, rows)
    if len(time) < FEWEST_ROWS:
        return ModeFit(*identity, reason=f"a fit needs {FEWEST_ROWS} rows, and the window holds {len(time)}")
    window = (float(time[0]), float(time[-1]))
    if not (np.isfinite(magnitude).all() and magnitude.all()):
        return ModeFit(*identity, window, reason="the amplitude is zero or not finite")
    phase = follow_phase(run, mode, rows)
    growth, turning = _slope(time, np.log(magnitude)), _slope(time, phase.angle)
    reason = (
        _too_uneven(time)
        or _not_exponential(growth, turning, window[1] - window[0])
        or _within_noise(run, mode, rows, growth.value, largest_chance)
        or phase.doubt
    )
    if reason and not run.nonlinear and (other := _swamped_by(run, mode, rows)):
        reason = f"{other}, and the noise of its markers swamps this mode; run each nmode alone ({reason})"
    return ModeFit(*identity, window, growth.value, growth.error, turning.value, turning.error, reason)


def _magnitude(run: Run, mode: int, rows: slice) -> Reals:
    return np.asarray(np.hypot(run.mode_real[rows, mode], run.mode_imag[rows, mode]))


def _swamped_by(run: Run, mode: int, rows: slice) -> str:
    sizes = np.nan_to_num(np.abs(run.mode[rows])).max(axis=0)
    strongest = int(np.where(abs(run.mode_n) == abs(run.mode_n[mode]), 0, sizes).argmax())
    ratio = float(sizes[strongest] / sizes[mode])
    swamps = ratio > SWAMPING and abs(run.mode_n[strongest]) != abs(run.mode_n[mode])
    return f"n = {run.mode_n[strongest]} is {ratio:.0f} times as strong" * bool(swamps)


def _slope(time: Reals, values: Reals) -> _Slope:
    """The error is the larger of the statistical one and half the difference between the slopes of the two halves."""
    slope, left = fit_line(time, values)
    half = min(max(int(np.searchsorted(time, (time[0] + time[-1]) / 2 - ROUNDING)), 2), len(time) - 2)
    drift = abs(fit_line(time[half:], values[half:])[0] - fit_line(time[:half], values[:half])[0])
    return _Slope(slope, max(slope_error(time, left), drift / 2), time_rms(left, durations(time)), drift)


def _too_uneven(time: Reals) -> str:
    """Many close rows do not make up for few in the rest of the window."""
    weights = durations(time)
    worth = float(weights.sum() ** 2 / (weights @ weights))
    if worth < FEWEST_ROWS - 0.5:
        return f"a fit needs {FEWEST_ROWS} rows, and the window's are so uneven that they count as {worth:.0f}"
    return ""


def _not_exponential(growth: _Slope, turning: _Slope, duration: float) -> str:
    e_foldings = abs(growth.value) * duration
    if e_foldings < FEWEST_E_FOLDINGS:
        return f"the amplitude changes by only {e_foldings:.2f} e-foldings: the mode is stable or the window too short"
    if max(growth.scatter, turning.scatter) > LARGEST_SCATTER:
        return f"the amplitude strays from an exponential by {max(growth.scatter, turning.scatter):.0%} rms"
    if growth.drift > LARGEST_DRIFT * abs(growth.value):
        return f"the growth rate changes by {growth.drift / abs(growth.value):.0%} between the window's halves"
    return ""


def _within_noise(run: Run, mode: int, rows: slice, gamma: float, largest_chance: float) -> str:
    """Noise that comes out of a dip looks exponential too, but it ends at its usual level.

    That level is the rms before the window, or after it for a decay. Noise that could mimic this rate forgets itself
    in an e-folding time, so those rows hold M = 1 + |gamma| t samples. Complex Gaussian noise exceeds k times the rms
    of M samples with the chance (1 + k^2/M)^-M.
    """
    first, last = rows.start, rows.stop - 1
    outside, top = (slice(0, first + 1), last) if gamma > 0 else (slice(last, None), first)
    time, magnitude = run.time[outside], _magnitude(run, mode, outside)
    time, magnitude = time[np.isfinite(magnitude)], magnitude[np.isfinite(magnitude)]
    level = time_rms(magnitude, durations(time)) if len(time) > 1 else float(magnitude[0])
    samples = 1 + abs(gamma) * float(time[-1] - time[0])
    needed = math.sqrt(samples * math.expm1(-math.log(largest_chance) / samples))
    reached = float(_magnitude(run, mode, slice(top, top + 1))[0])
    if reached < needed * level:
        return (
            f"it may be noise: the amplitude reaches {reached / level:.1f} times its rms "
            f"{'before' if gamma > 0 else 'after'} the window, and {needed:.1f} would rule that out"
        )
    return ""
