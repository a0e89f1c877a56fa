"""Puts measured profiles on an equilibrium's radius, holds them to it, and says what the model leaves out of them."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.constants import e, m_e, m_p, mu_0
from scipy.interpolate import CubicSpline

from ..discharge import Discharge, Population
from ..equilibrium.geqdsk import Converted
from ..equilibrium.table import Equilibrium
from ..errors import PostError
from ..series import Reals
from ..species import IMPURITIES
from .formats import FEWEST_RADII, Measured

RADII = 513
CORE = 0.95  # r/a; beyond it, profiles may stop being positive
TRACE = 1e-3  # the least that an impurity must add to Z_eff
NEUTRAL, PLAUSIBLE = (0.98, 1.02), (0.75, 1.1)  # the ions' charge over the electrons'


@dataclass(frozen=True, eq=False)
class Shot:
    """Around one surface. Lengths are in R0, and rates in v_ti/R0."""

    table: Equilibrium
    discharge: Discharge
    radius: float  # r/a
    measured: Measured  # with r/a for its label
    warnings: list[str]

    def at(self, values: Reals) -> float:
        """Of a profile of the discharge."""
        return float(CubicSpline(self.discharge.radius, values)(self.radius))

    def gradient(self, values: Reals) -> float:
        return -float(CubicSpline(self.discharge.radius, np.log(values))(self.radius, 1)) / self.table.minor_radius

    @property
    def machine(self) -> tuple[float, float]:
        return self.table.machine or (1, 1)

    @property
    def q(self) -> float:
        return float(np.interp(self.radius, self.table.radius, self.table["q"]))

    @property
    def temperature(self) -> float:
        return self.at(self.discharge.ions[0].temperature)

    @property
    def speed(self) -> float:
        """v_ti, in m/s."""
        return math.sqrt(e * self.temperature / (m_p * self.discharge.ions[0].mass))

    @property
    def gyroradius(self) -> float:
        """In a."""
        main, (length, field) = self.discharge.ions[0], self.machine
        return float(self.speed * m_p * main.mass / (e * main.charge * field * length * self.table.minor_radius))

    def check_neutral(self, walls: tuple[float, float]) -> None:
        file = self.measured
        between = np.linspace(*walls, 33)
        charge = sum(one.charge * one.density for one in (*file.ions, *file.fast_ions)) / file.electrons.density
        shares = np.interp(between, file.label, charge)
        worst = int(np.abs(shares - 1).argmax())
        finding = (
            f"the profiles are not neutral: at r/a = {between[worst]:.2f} the ions have {shares[worst]:.3g} times the "
            "electrons' charge"
        )
        if not PLAUSIBLE[0] <= shares.min() <= shares.max() <= PLAUSIBLE[1]:
            raise PostError(f"{finding}; check the densities and their units, and the ions' charges")
        if not NEUTRAL[0] <= shares[worst] <= NEUTRAL[1]:
            cause = ", as when beam ions are left out of a file" * bool(shares[worst] < 1)
            self.warnings.append(f"{finding}{cause}; the main ions' density is changed to make up for it")

    def left_out(self) -> dict[str, str]:
        """What the model lacks of this discharge, with its size."""
        file, electrons, (length, field) = self.measured, self.discharge.electrons, self.machine
        density, heat, r = (
            self.at(electrons.density),
            self.at(electrons.temperature),
            self.radius * self.table.minor_radius,
        )
        kinetic = sum(self._measured(one.density * one.temperature) for one in (file.electrons, *file.ions))
        beta, rate = 2 * mu_0 * e / field**2, self.speed / length
        found = {"beta": f"{100 * beta * kinetic:.2g}%, and {100 * beta * density * heat:.2g}% of the electrons alone"}
        found["rotation"] = "the file does not give it"
        if file.rotation is not None and np.isfinite(file.rotation).all():
            turning = CubicSpline(file.label, file.rotation / rate)
            shear = abs(self.radius * turning(self.radius, 1) / self.q)
            found["rotation"] = f"Mach {abs(turning(self.radius)):.2g}, with a shearing rate of {shear:.2g} v_ti/R0"
        z_eff = sum(self._measured(one.density) * one.charge**2 for one in file.ions) / density
        collisions = 2.9e-12 * density * z_eff * (24 - math.log(math.sqrt(1e-6 * density) / heat)) / heat**1.5
        nu_star = collisions * self.q * length / (r**1.5 * math.sqrt(e * heat / m_e))
        found["collisions"] = f"nu* of the electrons is {nu_star:.2g}, at Z_eff = {z_eff:.2f}"
        b = self.table.at("B", np.array(self.radius), self.table.theta)
        trapped = np.average(np.sqrt(1 - b / b.max()), weights=b**-2)
        found["electrons"] = f"the decks have adiabatic ones; {trapped:.0%} are trapped, which nhybrid=2 follows"
        if fast := sum(self._measured(one.density) * one.charge for one in file.fast_ions):
            pressure = sum(self._measured(one.density * one.temperature) for one in file.fast_ions)
            found["fast ions"] = (
                f"{fast / density:.1%} of the charge, which goes to the main ions; {pressure / kinetic:.0%} of the "
                "thermal pressure"
            )
        return found

    def _measured(self, values: Reals) -> float:
        return float(np.interp(self.radius, self.measured.label, values))


def join(found: Converted, file: Measured, radius: float) -> Shot:
    table, warnings = found.table, [*found.doubts, *file.warnings]
    if file.is_poloidal:  # both radii are even in the root of the flux, near the axis
        labels = found.mapped.labels
        within = np.sqrt(file.label.clip(0))
        beyond = table.radius[-1] + (within - labels[-1]) * (1 - table.radius[-1]) / max(1 - labels[-1], 1e-9)
        file = replace(file, label=np.where(within <= labels[-1], CubicSpline(labels, table.radius)(within), beyond))
    ends = max(file.label[0], 0), min(file.label[-1], table.radius[-1])
    if not ends[0] < radius < ends[1]:
        raise PostError(f"--radius {radius:g} must lie between {ends[0]:.3g} and {ends[1]:.3g}, where both files reach")
    ions = _chosen(file, radius, warnings)
    sound = _sound_rows(file, ions)
    if not file.label[sound - 1] > radius:
        raise PostError(f"the profiles are positive only up to r/a = {file.label[sound - 1]:.3g}; lower --radius")
    radii = np.linspace(ends[0], min(ends[1], file.label[sound - 1]), RADII)

    def resampled(one: Population) -> Population:
        logarithms = np.log([one.density[:sound], one.temperature[:sound]])
        density, temperature = np.exp(CubicSpline(file.label[:sound], logarithms, axis=1)(radii))
        return replace(one, density=density, temperature=temperature)

    discharge = Discharge(radii, resampled(file.electrons), [resampled(one) for one in ions])
    if (discharge.main_density <= 0).any():
        where = radii[discharge.main_density.argmin()]
        raise PostError(
            f"the profiles are not neutral: at r/a = {where:.2f} the impurities alone outweigh the electrons"
        )
    shot = Shot(table, discharge, radius, file, warnings)
    _check_equilibrium(shot, found)
    return shot


def _chosen(file: Measured, radius: float, warnings: list[str]) -> list[Population]:
    """The ions with the most charge, and then those that add most to Z_eff."""

    def share(one: Population, power: int) -> float:
        return float(np.interp(radius, file.label, one.density / file.electrons.density)) * one.charge**power

    _sound_rows(file, [])
    if not file.ions:
        raise PostError("the profiles have no thermal ions")
    main = max(file.ions, key=lambda one: abs(share(one, 1)))
    others = [one for one in file.ions if one is not main and not abs(share(one, 2)) < TRACE]
    kept = sorted(others, key=lambda one: -abs(share(one, 2)))[: len(IMPURITIES)]
    warnings += [
        f"{one.name}, which adds {share(one, 2):.2g} to Z_eff, is left out: a run has up to four impurities"
        for one in others
        if one not in kept
    ]
    return [main, *(one for one in others if one in kept)]


def _sound_rows(file: Measured, ions: list[Population]) -> int:
    """How many, from the first on, are positive in every profile that is used."""
    sound = len(file.label)
    for one in (file.electrons, *ions):
        for name, values, most in (("density", one.density, 1e26), ("temperature", one.temperature, 1e8)):
            bad = np.flatnonzero(~((values > 0) & (values < most)))
            if len(bad) and (file.label[bad[0]] < CORE or bad[0] < FEWEST_RADII):
                whose = "electrons" if one is file.electrons else f"ions '{one.name}'"
                raise PostError(
                    f"the {name} of the {whose} is {values[bad[0]]:.3g} at r/a = {file.label[bad[0]]:.3f}; it must be "
                    f"positive, and below {most:g} {'1/m^3' if name == 'density' else 'eV'}"
                )
            sound = min([sound, *bad])
    return sound


def _check_equilibrium(shot: Shot, found: Converted) -> None:
    """input.gacode has a shape of its own. A p-file has only its pressure, which an equilibrium may not have fitted."""
    file, table, (length, field) = shot.measured, shot.table, shot.machine
    pairs = {
        "the toroidal flux": (file.toroidal_flux, field * (length * table.minor_radius) ** 2 / 2, 0.2),
        "the major radius of the axis": (file.axis, length, 0.03),
    }
    if file.q is not None:
        for r in (0.25, 0.5, 0.75):
            pairs[f"q at r/a = {r}"] = (np.interp(r, file.label, file.q), np.interp(r, table.radius, table["q"]), 0.1)
    if differing := [
        f"{name} is {own:.3g} in the profiles and {other:.3g} in the G-EQDSK file"
        for name, (own, other, allowed) in pairs.items()
        if own and abs(own / other - 1) > allowed
    ]:
        raise PostError(f"the profiles are of another equilibrium: {'; '.join(differing)}")
    if file.toroidal_flux and abs(off := math.sqrt(file.toroidal_flux / pairs["the toroidal flux"][1]) - 1) > 0.025:
        shot.warnings.append(
            f"the profiles may be of another equilibrium: by their toroidal flux, their minor radius is {off:+.1%} off"
        )
    own = e * sum(shot.at(one.density * one.temperature) for one in (shot.discharge.electrons, *shot.discharge.ions))
    other = float(np.interp(shot.radius, table.radius, found.pressure))
    if other > 0 and not 0.5 <= own / other <= 1.5:
        shot.warnings.append(
            f"the profiles may be of another equilibrium: their thermal pressure is {own:.3g} Pa at this radius, and "
            f"the G-EQDSK file has {other:.3g}"
        )
