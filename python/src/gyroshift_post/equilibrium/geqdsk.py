"""Makes a table from G-EQDSK, and settles the file's convention.

The sign of psi and the direction of the current change the plasma only into its mirror image, which behaves the same.
Two things matter: whether psi includes 2 pi, which the file's q and current show; and the toroidal field's sense.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.constants import mu_0

from ..errors import PostError
from ..files import PathLike
from ..series import Reals
from .boozer import USUAL_NODES, Mapped, tabulate
from .contours import FluxMap
from .geqdsk_file import COCOS_NUMBERS, GeqdskFile, read_geqdsk
from .table import Equilibrium

AGREEMENT = 0.15  # within which the file's q or current shows the scale of psi
SCALES = {1.0: "per radian", 2 * np.pi: "whole"}


@dataclass(frozen=True, eq=False)
class Converted:
    mapped: Mapped
    major_radius: float  # R0, in m
    field: float  # B0, in T
    cocos: int | None  # the convention that the file's signs fit; None if it lacks some
    psi_has_two_pi: bool
    clockwise: bool | None  # whether phi goes so from above; None if nothing says, and it is taken not to
    file_q: Reals | None  # on the table's surfaces
    pressure: Reals  # likewise, in Pa
    warnings: list[str]

    @property
    def table(self) -> Equilibrium:
        return replace(self.mapped.equilibrium, machine=(float(self.major_radius), float(self.field)))

    @property
    def doubts(self) -> list[str]:
        """The warnings, and one if the direction of the field matters and is not known."""
        return self.warnings + (self.clockwise is None and not self.table.is_symmetric) * [
            "the file does not name its convention, so phi is assumed to go anticlockwise from above, as in EFIT. "
            f"If it does not, give --cocos {(self.cocos or 1 + 10 * self.psi_has_two_pi) + 1}: the shape is not "
            "up-down symmetric, and the ions would drift the other way"
        ]

    @property
    def q_error(self) -> float:
        """The largest relative difference from the file's q, between 10% and 90% of the poloidal flux."""
        if self.file_q is None:
            return np.nan
        flux = self.mapped.labels**2
        return float(np.abs(self.mapped.equilibrium["q"] / self.file_q - 1)[(flux >= 0.1) & (flux <= 0.9)].max())


def from_geqdsk(
    path: PathLike, cocos: int | None = None, edge: float | None = None, nodes: tuple[int, int] = USUAL_NODES
) -> Converted:
    """The table ends at the share `edge` of the poloidal flux. `cocos` overrules what the file says of itself."""
    if edge is not None and not 0.5 <= edge <= 1:
        raise PostError(f"the edge is a share of the poloidal flux, from 0.5 to 1, not {edge:g}")
    if cocos is not None and cocos not in COCOS_NUMBERS:
        raise PostError(f"a COCOS number is 1 to 8 or 11 to 18, not {cocos}")
    file = read_geqdsk(Path(path))
    warnings, said = [*file.warnings], cocos or file.cocos
    clockwise = None if said is None else said % 2 == 0
    drift_down = bool(file.fpol[0] > 0) == bool(clockwise)
    try:
        flux = FluxMap(file.r, file.z, file.psi, file.axis, file.ends, edge)
        scale = _scale_of_psi(file, flux, cocos, warnings)
        edge = flux.edge
        share = flux.toroidal_flux(edge, file.fpol) / flux.toroidal_flux(flux.boundary, file.fpol)
        mapped = tabulate(lambda s: flux.surfaces(s, np.abs(file.fpol), scale), np.sqrt(edge), nodes, drift_down, share)
    except PostError as error:
        raise PostError(f"{path}: {error}") from error
    if file.bcentr * file.fpol[0] < 0:
        warnings.append("fpol and bcentr differ in sign; the toroidal field goes as fpol says")
    if flux.boundary < 1:
        warnings.append(f"the surfaces close only up to {flux.reach:.3f} of the flux, so a is less than the plasma's")
    if flux.smoothed:
        warnings.append(f"psi is noisy, and has been smoothed by {flux.smoothed:.1e} of its range, rms")
    found = _convention(file, bool(clockwise), scale)
    if said is not None and found not in (None, said):
        warnings.append(f"the file's signs are those of COCOS {found}, not {said}; that only mirrors the plasma")
    file_q = None if file.q is None else _file_q(file.q, mapped.labels)
    field = abs(file.fpol[0]) / flux.axis[0]
    pressure = np.interp(mapped.labels**2, np.linspace(0, 1, len(file.pressure)), file.pressure)
    converted = Converted(mapped, flux.axis[0], field, found, scale > 1, clockwise, file_q, pressure, warnings)
    if converted.q_error > 0.03:
        warnings.append(f"q differs from the file's by up to {converted.q_error:.0%}; the table's follows psi and fpol")
    return converted


def _file_q(q: Reals, labels: Reals) -> Reals:
    """Linear between the file's values."""
    return np.asarray(np.interp(labels**2, np.linspace(0, 1, len(q)), np.abs(q).clip(1e-30)))


def _scale_of_psi(file: GeqdskFile, flux: FluxMap, cocos: int | None, warnings: list[str]) -> float:
    """What psi must be divided by: 1 or 2 pi."""
    labels = np.sqrt(np.linspace(0.1, flux.edge, 18))
    ratios = {}
    if file.q is not None:
        ratios["q"] = float(np.median(_file_q(file.q, labels) / flux.surfaces(labels, np.abs(file.fpol), 1).q))
    if file.current:
        ratios["current"] = flux.circulation() / (mu_0 * abs(file.current))
    shown = {name: scale for name in ratios for scale in SCALES if abs(ratios[name] / scale - 1) < AGREEMENT}
    findings = " and ".join(f"{ratio:.3g} by its {name}" for name, ratio in ratios.items())
    findings = f"psi must be 1 or 2 pi times the flux per radian, and is {findings}"
    if cocos is not None:
        scale = 2 * np.pi if cocos > 10 else 1.0
        if ratios and scale not in shown.values():
            raise PostError(f"COCOS {cocos} has the {SCALES[scale]} flux, but this file has not: {findings}")
    elif not ratios and file.cocos:
        scale = 2 * np.pi if file.cocos > 10 else 1.0
    elif not ratios:
        raise PostError("it has neither q nor a current to show whether psi includes 2 pi; give --cocos")
    elif len(set(shown.values())) != 1 or ("q" in ratios and "q" not in shown):
        raise PostError(f"it contradicts itself: {findings}" + "; --cocos says which to believe" * bool(shown))
    else:
        scale = next(iter(shown.values()))
    warnings += [f"the file's {name} does not fit its psi: {findings}" for name in ratios if shown.get(name) != scale]
    return scale


def _convention(file: GeqdskFile, clockwise: bool, scale: float) -> int | None:
    """By the table of Sauter and Medvedev (2013)."""
    if file.q is None or not file.current or not (q := np.median(file.q)):
        return None
    psi_against_current = (file.ends[1] - file.ends[0]) * file.current < 0
    theta_reversed = q * file.current * file.fpol[0] < 0
    odd = {(False, False): 1, (True, True): 3, (False, True): 5, (True, False): 7}[psi_against_current, theta_reversed]
    return odd + clockwise + 10 * (scale > 1)
