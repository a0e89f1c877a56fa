"""All that can be measured in one run, in numbers and in words, for `fit` and `report`."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

from .errors import PostError
from .flows import Flow, mean_flows, mixing
from .growth import ModeFit, fit_mode, fit_series
from .noise import Noise, estimate_noise
from .run import Run
from .series import Window
from .transport import MeanChi, mean_chi
from .units import OWN, Units, cautions_of, units_of
from .zonal import USUAL_WINDOW, Residual, measure_residual

FEWEST_SAMPLES = 10  # independent ones, for an error bar to be trusted
MOST_MIXING = 0.35  # at which the markers' energy is about a tenth off the local one
MODE_COLUMNS = ("n", "m", "k_theta rho", "gamma", "omega", "window", "clean")


@dataclass
class Findings:
    run: Run
    fits: list[ModeFit]
    chi: MeanChi | None = None
    residual: Residual | None = None
    notes: list[str] = field(default_factory=list)
    noise: Noise | None = None
    units: Units = OWN  # of the words; the numbers above are always in the program's own
    flows: list[Flow] = field(default_factory=list)  # only in SI

    def mode_rows(self) -> list[list[str]]:
        """A row of MODE_COLUMNS for each mode."""
        return [
            [
                str(fit.n),
                str(fit.m),
                f"{fit.k_theta_rho:.3f}",
                _rate(fit.gamma, fit.gamma_error, self.units),
                _rate(fit.omega, fit.omega_error, self.units),
                self.units.span(*fit.window),
                "yes" if fit.clean else "no",
            ]
            for fit in self.fits
        ]

    @property
    def cautions(self) -> list[str]:
        spread = mixing(self.run, self.chi.window[1]) if self.chi else 0
        mixed = (
            f"the markers have spread over about {spread:.2g} of the temperature's length, and no longer have the "
            "local Maxwellian; take an earlier window, or a plasma of more gyroradii"
        )
        return (
            cautions_of(self.run, self.units) + [self.warning] * bool(self.warning) + [mixed] * (spread > MOST_MIXING)
        )

    @property
    def warning(self) -> str:
        """Empty unless noise has taken over."""
        return noise_note(self.noise, self.units) if self.noise and self.noise.taken_over else ""


def examine(run: Run, window: Window | None = None, units: str = "own") -> Findings:
    """Fits every mode, and measures chi_i of a nonlinear run and the residual of a zonal one.

    A run that is too short for a measurement gets a note that says so.
    """
    found = Findings(run, [fit_mode(run, mode, window) for mode in range(len(run.mode_n))], units=units_of(run, units))
    for mode, fit in enumerate(found.fits):
        if not fit.clean:
            verdict = "not clean" if fit_series(run, mode, window).clean else "no clean exponential phase"
            found.notes.append(f"n = {fit.n}, m = {fit.m}: {verdict}: {fit.reason}")
    try:
        if run.deck["perturbation"] == "zonal":
            found.residual = measure_residual(run, window or USUAL_WINDOW)
            found.notes += _residual_notes(found.residual, found.units)
        elif run.nonlinear:
            found.chi = mean_chi(run, window)
            found.notes += _chi_notes(found.chi, found.units)
    except PostError as error:
        found.notes.append(str(error))
    if units == "si" and run.nonlinear and run.deck["perturbation"] != "zonal":
        try:
            found.flows = mean_flows(run, window)
            found.notes += _flow_notes(run, found.flows)
        except PostError as error:
            found.notes.append(f"no flows in MW: {error}")
    with suppress(PostError):
        found.noise = estimate_noise(run, window)
    return found


def noise_note(noise: Noise, units: Units) -> str:
    note = f"the markers' noise is about {min(noise.share, 1):.1%} of phi^2 over t = {units.span(*noise.window)}"
    if not noise.taken_over:
        return note
    return f"noise has taken over: {note}; either nothing has grown yet, or the run needs a larger micell"


def _chi_notes(chi: MeanChi, units: Units) -> list[str]:
    mean, error, peak = (value * units.chi.factor for value in (chi.mean, chi.error, chi.peak))
    notes = [
        f"chi_i = {mean:.3g} +- {error:.2g} {units.chi.text} over t = {units.span(*chi.window)}; "
        f"peak {peak:.3g} at t = {units.moment(chi.peak_time)}"
    ]
    if chi.rising:
        notes.append("chi_i is still rising at the end of the window: the run has not saturated by then")
    if chi.samples < FEWEST_SAMPLES:
        notes.append(f"the window is worth only {chi.samples:.1f} independent samples, so the error bar is rough")
    return notes


def _flow_notes(run: Run, flows: list[Flow]) -> list[str]:
    notes = [
        f"{flow.species}: heat flow {flow.heat:.3g} +- {flow.heat_error:.2g} MW, "
        f"particle flow {flow.particles:.3g} +- {flow.particles_error:.2g} 1/s"
        for flow in flows
    ]
    if run.chi_e is None:
        net = sum(flow.particles * one.charge for flow, one in zip(flows, run.kinetic_species, strict=True))
        notes.append(f"with adiabatic electrons no charge flows, so a net {net:.2g} main ions a second is numerical")
    where = f"the surfaces around r/a = {run.radius[[0, -1]].mean():.3g}, at edensity0 = {run.number('edensity0'):.3g}"
    return [*notes, f"these are means over {where} cm^-3; the heat includes the 3T/2 that particles convect"]


def _residual_notes(measured: Residual, units: Units) -> list[str]:
    note = f"zonal-flow residual {measured.residual:.4f} over t = {units.span(*measured.window)}; "
    if not math.isnan(measured.frequency):
        note += f"geodesic acoustic frequency {measured.frequency * units.rate.factor:.3f} {units.rate.text}"
    else:
        note += "no frequency" if measured.caution else "too few oscillations for a frequency"
    return [note, measured.caution] if measured.caution else [note]


def _rate(value: float, error: float, units: Units) -> str:
    digits = ".0f" if units.name == "si" else ".4f"
    return "-" if math.isnan(value) else f"{value * units.rate.factor:{digits}} +- {error * units.rate.factor:{digits}}"
