"""A run's output directory."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from . import fields
from .deck import parse_deck, with_defaults
from .equilibrium.table import Equilibrium, open_equilibrium
from .errors import PostError
from .files import (
    Json,
    PathLike,
    as_text,
    attributes_of,
    check_rising,
    length_of,
    open_hdf5,
    read_array,
    read_json,
    reading,
)
from .series import Integers, Reals
from .species import BY_RING, IMPURITIES, Species, stored_species, uniform_species

DIMENSIONS = {
    "time": ("time",),
    "step": ("time",),
    "markers": ("time",),
    "phi_rms": ("time",),
    "weight_rms": ("time",),
    "chi_i": ("time",),
    "mode_n": ("mode",),
    "mode_m": ("mode",),
    "mode_real": ("time", "mode"),
    "mode_imag": ("time", "mode"),
    "mode_omega": ("time", "mode"),
    "radius": ("radius",),
    "ring_q": ("radius",),
    "zonal_gradient": ("time", "radius"),
    "heat_flux": ("time", "radius"),
    "particle_flux": ("time", "radius"),
    "chi_e": ("time",),
    "electron_particle_flux": ("time", "radius"),
    "electron_heat_flux": ("time", "radius"),
    "electron_weight_rms": ("time",),
    "electron_density_change": ("time", "radius"),
    "electron_temperature_change": ("time", "radius"),
    "density_change": ("time", "radius"),
    "temperature_change": ("time", "radius"),
    "entropy_rate": ("time",),
    "spectrum_n": ("spectrum_n",),
    "phi_spectrum": ("time", "spectrum_n"),
}
OF_IMPURITIES = {
    f"{name}_{series}": ("time", "radius") if series in BY_RING else ("time",)
    for name in IMPURITIES
    for series in (*BY_RING, "chi", "weight_rms")
}
COUNTS = ("step", "markers", "mode_n", "mode_m", "spectrum_n")
# Older files lack some series, and a run without kinetic electrons has none of theirs.
NAN_IF_ABSENT = ("mode_omega", "particle_flux")
NONE_IF_ABSENT = (
    *("density_change", "temperature_change", "entropy_rate", "spectrum_n", "phi_spectrum", "chi_e", "ring_q"),
    *(name for name in DIMENSIONS if name.startswith("electron_")),
)
SCALES = ("gyroradius", "minor_radius", "q_middle")


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The datasets of history.h5 under their own names, with time as the first index, and what lies beside it."""

    path: Path
    time: Reals
    step: Integers
    markers: Integers
    phi_rms: Reals
    weight_rms: Reals
    chi_i: Reals
    mode_n: Integers
    mode_m: Integers
    mode_real: Reals
    mode_imag: Reals
    mode_omega: Reals  # over the one step that ends at each row; NaN where it is unknown
    radius: Reals
    zonal_gradient: Reals
    heat_flux: Reals
    gyroradius: float  # rho_i/R0
    minor_radius: float  # a/R0
    q_middle: float
    units: dict[str, str]  # of each dataset in the file
    deck: dict[str, Any]
    summary: Json | None  # None until the run ends
    precision: str = "double"  # or "single", or "mixed" if one program has continued the other's run
    particle_flux: Reals | None = None  # from a file it is always there, with NaN where it is unknown
    chi_e: Reals | None = None  # this and the next five are None without kinetic electrons
    electron_particle_flux: Reals | None = None
    electron_heat_flux: Reals | None = None
    electron_weight_rms: Reals | None = None
    electron_density_change: Reals | None = None
    electron_temperature_change: Reals | None = None
    density_change: Reals | None = None  # this and the next four are None if an older program wrote the file
    temperature_change: Reals | None = None
    entropy_rate: Reals | None = None
    spectrum_n: Integers | None = None
    phi_spectrum: Reals | None = None
    parent: Path | None = None  # of a branch, whose rows begin at the parent's checkpoint
    phi_per_weight: float | None = None  # of a branch: phi_rms/weight_rms when the markers were loaded
    ring_q: Reals | None = None  # only with an equilibrium file; `q` is always there
    cautions: tuple[str, ...] = ()  # the warnings of its header, what it has earned since, and a failed verdict
    of_impurities: dict[str, Reals] = field(default_factory=dict)  # their series, such as "impurity1_heat_flux"
    backgrounds: tuple[Species, ...] = ()  # only with profiles or impurities; `species` is always there

    def __repr__(self) -> str:
        return f"<Run {self.path}: {len(self.time)} rows, n = {self.mode_n.tolist()}>"

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def mode(self) -> NDArray[np.complex128]:
        """The modes' complex amplitudes, as (time, mode)."""
        return np.asarray(self.mode_real + 1j * self.mode_imag, dtype=np.complex128)

    @property
    def middle_radius(self) -> float:
        """r/a of the ring on which the modes are measured."""
        return float(self.radius[(len(self.radius) - 1) // 2])

    @property
    def k_theta_rho(self) -> Reals:
        """n q rho_i/r of each mode, on the middle ring."""
        return self.k_theta_rho_of(self.mode_n)

    def k_theta_rho_of(self, n: Integers) -> Reals:
        middle = self.minor_radius * self.middle_radius
        return np.asarray(n * self.q_middle * self.gyroradius / middle, dtype=np.float64)

    @property
    def q(self) -> Reals:
        """The safety factor on each ring."""
        if self.ring_q is not None:
            return self.ring_q
        return np.asarray(np.polyval([self.number(key) for key in ("q2", "q1", "q0")], self.radius))

    @cached_property
    def equilibrium(self) -> Equilibrium | None:
        """From the run's copy of its file; None for circles."""
        name = str(self.deck.get("equilibrium", ""))
        return open_equilibrium(self.path / Path(name).name) if name else None

    @cached_property
    def species(self) -> tuple[Species, ...]:
        """The main ions, any impurities, and the electrons, whether those are kinetic or not."""
        with reading(self.path / "history.h5"):
            return self.backgrounds or uniform_species(self.number, len(self.radius))

    @property
    def kinetic_species(self) -> tuple[Species, ...]:
        return self.species if self.chi_e is not None else self.species[:-1]

    @property
    def fastest_ion(self) -> float:
        """Its thermal speed, in v_ti."""
        return max((one.speed for one in self.backgrounds[:-1]), default=1.0)

    @property
    def envelope(self) -> Reals:
        """S, the share of the deck's gradients that each ring has."""
        inner, outer = self.radius[[0, -1]]
        offset = (self.radius - self.number("rc") * (inner + outer)) / (self.number("rw") * (outer - inner))
        return np.asarray(np.exp(-(offset**6)) if self.number("nbound") else np.ones_like(offset))

    @property
    def dt(self) -> float:
        """The time step, in R0/v_ti."""
        with reading(self.path / "history.h5"):
            return self.number("dt") if "dt" in self.deck else self.number("tstep") / self.number("kappati")

    def time_at(self, step: int) -> float:
        """Of a step with or without a row."""
        return float(self.time.max(initial=0) + (step - self.step.max(initial=0)) * self.dt)

    def number(self, key: str) -> float:
        """The value of a key of the deck."""
        with reading(self.path / "history.h5"):
            return fields.real(with_defaults(self.deck), key)

    def recorded(self, name: str) -> Reals:
        """A series that an older program did not write. It is NaN in the rows of such a program."""
        values = self.of_impurities.get(name) if name in OF_IMPURITIES else getattr(self, name)
        if values is None or (values.size and np.isnan(values).all()):
            raise PostError(
                f"{self.path} has no {name}, which an older gyroshift did not record; run it again, or continue it"
            )
        return np.asarray(values)

    @property
    def nonlinear(self) -> bool:
        return bool(self.deck["nonlinear"] > 0)

    @property
    def snapshots(self) -> list[Path]:
        """The snapshots that exist now, earliest first."""
        return sorted(self.path.glob("snapshots/step_*.vtkhdf"), key=lambda file: (len(file.name), file.name))


def open_run(path: PathLike) -> Run:
    """Reads a run's directory, or its history.h5. The run may still be going."""
    history = file_of_run(path, "history.h5")
    with open_hdf5(history, "history") as file:
        arrays = _read_series(file)
        units = {
            name: as_text(file[name].attrs.get("units", "")) for name in DIMENSIONS | OF_IMPURITIES if name in file
        }
        attributes = attributes_of(file)
        scales: dict[str, Any] = {name: fields.positive(attributes, name) for name in SCALES}
        deck = parse_deck(fields.text(attributes, "deck"))
        _check_deck(deck)
        scales["backgrounds"] = stored_species(file, len(arrays["radius"]))
        if deck.get("profiles"):
            deck["edensity0"] = fields.positive(attributes, "edensity0")
        precision = fields.precision(attributes, "mixed")
        cautions = fields.text({"cautions": "", **attributes}, "cautions").splitlines()
        if "parent" in attributes:
            scales["parent"] = Path(fields.text(attributes, "parent"))
            scales["phi_per_weight"] = fields.not_negative(attributes, "phi_per_weight")
    summary_path = history.with_name("summary.json")
    summary = read_json(summary_path, "summary") if summary_path.exists() else None
    with reading(summary_path):
        verdict = (summary or {}).get("verification", {})
        if verdict.get("status") == "failed":
            cautions.append(f"the run has failed: {verdict['reason']}")
    scales["cautions"] = tuple(cautions)
    return Run(path=history.parent, units=units, deck=deck, summary=summary, precision=precision, **arrays, **scales)


def _read_series(file: h5py.File) -> dict[str, Any]:
    """The coordinates must be sound. What was measured may be anything, since a run can blow up."""
    lengths = {dimension: length_of(file, dimension) for dimension in ("time", "mode", "radius")}
    if "phi_spectrum" in file or "spectrum_n" in file:
        lengths["spectrum_n"] = length_of(file, "spectrum_n")
    arrays: dict[str, Any] = {}
    for name, dimensions in DIMENSIONS.items():
        if name in NONE_IF_ABSENT and name not in file:
            continue
        shape = tuple(lengths[dimension] for dimension in dimensions)
        absent = name in NAN_IF_ABSENT and name not in file
        arrays[name] = (
            np.full(shape, np.nan) if absent else read_array(file, name, shape, int if name in COUNTS else float)
        )
    arrays["of_impurities"] = {
        name: read_array(file, name, tuple(lengths[dimension] for dimension in dimensions), float)
        for name, dimensions in OF_IMPURITIES.items()
        if f"{name.partition('_')[0]}_charge" in file.attrs
    }
    check_rising("time", arrays["time"], 0, fields.LARGEST)
    check_rising("step", arrays["step"], 0, fields.LARGEST_COUNT)
    check_rising("radius", arrays["radius"], fields.SMALLEST, fields.LARGEST)
    if lengths["radius"] < 2:
        raise ValueError("radius must have a ring on each wall")
    return arrays


def _check_deck(deck: fields.Fields) -> None:
    """The keys that the analysis reads."""
    fields.whole(deck, "nonlinear", least=0)
    fields.whole(deck, "mstep", least=0)
    fields.text(deck, "perturbation")
    for key in deck.keys() & {"kappan", "kappati", "flow0", "flow1", "flow2"}:
        fields.real(deck, key)
    for key in deck.keys() & {"qion", "tite", "mpsi", "mthetamax", "mzetamax", "micell", "dt", "tstep"}:
        fields.positive(deck, key)


def file_of_run(path: PathLike, name: str, hint: str = "") -> Path:
    """The file `name` of a run's directory, or `path` itself if that is no directory."""
    path = Path(path)
    if not path.is_dir():
        return path
    if not (path / name).exists():
        raise PostError(f"{path} holds no {name}; {hint or 'name the output directory of a run'}")
    return path / name
