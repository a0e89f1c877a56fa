"""The units in which results are shown: the program's own, those of the Cyclone papers, or SI."""

import math
from dataclasses import dataclass, replace

from .errors import PostError
from .run import Run

SYSTEMS = ("own", "cyclone", "si")
ELECTRON_VOLT, PROTON_MASS = 1.602176634e-19, 1.67262192e-27


@dataclass(frozen=True)
class Unit:
    text: str
    formula: str  # for matplotlib
    factor: float = 1.0  # by which a value in the program's own unit is multiplied

    def label(self, quantity: str) -> str:
        return f"{quantity} [{self.formula}]"


@dataclass(frozen=True)
class Units:
    name: str = "own"
    time: Unit = Unit("R0/v_ti", "$R_0/v_{ti}$")
    rate: Unit = Unit("v_ti/R0", "$v_{ti}/R_0$")
    chi: Unit = Unit("rho_i^2 v_ti/a", r"$\rho_i^2 v_{ti}/a$")
    radius: Unit = Unit("a", "$a$")
    speed: Unit = Unit("v_ti", "$v_{ti}$")
    potential: Unit = Unit("T_i/(Z e)", "$T_i/Ze$")
    heat_flux: Unit = Unit("T_i v_ti", "$T_i v_{ti}$")  # over the density
    share: Unit = Unit("1", "dimensionless")
    caution: str = ""  # whose they are, if not those of the machine that the run's table is of

    @property
    def squared_potential(self) -> Unit:
        return Unit(f"({self.potential.text})^2", f"({self.potential.formula})$^2$", self.potential.factor**2)

    def moment(self, time: float) -> str:
        return format(time * self.time.factor, ".3e" if self.name == "si" else ".1f")

    def span(self, start: float, end: float) -> str:
        return "-" if math.isnan(start) else f"{self.moment(start)} to {self.moment(end)}"


OWN = Units()


def units_of(run: Run, system: str = "own") -> Units:
    """`system` is "own", "cyclone" or "si"."""
    if system not in SYSTEMS:
        raise PostError(f"there are no units called {system}; choose one of {', '.join(SYSTEMS)}")
    return OWN if system == "own" else _cyclone(run) if system == "cyclone" else _si(run)


def _cyclone(run: Run) -> Units:
    """L_n is the length, as in Dimits et al. 2000."""
    kappan = _positive(run, "kappan", "the Cyclone units count lengths in L_n = R0/kappan")
    return replace(
        Units("cyclone"),
        time=Unit("L_n/v_ti", "$L_n/v_{ti}$", kappan),
        rate=Unit("v_ti/L_n", "$v_{ti}/L_n$", 1 / kappan),
        chi=Unit("rho_i^2 v_ti/L_n", r"$\rho_i^2 v_{ti}/L_n$", 1 / (kappan * run.minor_radius)),
    )


def _si(run: Run) -> Units:
    volts, mass, charge, centimetres = (_positive(run, key, "SI") for key in ("temperature", "aion", "qion", "r0"))
    length, speed = centimetres / 100, math.sqrt(volts * ELECTRON_VOLT / (mass * PROTON_MASS))
    return Units(
        name="si",
        time=Unit("s", "s", length / speed),
        rate=Unit("1/s", "1/s", speed / length),
        chi=Unit("m^2/s", "m$^2$/s", run.gyroradius**2 / run.minor_radius * length * speed),
        radius=Unit("m", "m", run.minor_radius * length),
        speed=Unit("m/s", "m/s", speed),
        potential=Unit("V", "V", volts / charge),
        heat_flux=Unit("W m", "W m", volts * ELECTRON_VOLT * speed),
        caution=_other_machine(run),
    )


def _other_machine(run: Run) -> str:
    if not (run.equilibrium and run.equilibrium.machine):
        return ""
    own, true = (run.number("r0") / 100, run.number("b0") / 1e4), run.equilibrium.machine
    if all(math.isclose(*pair, rel_tol=1e-3) for pair in zip(own, true, strict=True)):
        return ""
    return (
        f"these SI values are those of the deck's machine, with R0 = {own[0]:.4g} m and B0 = {own[1]:.4g} T, and not "
        f"of the equilibrium's, with {true[0]:.4g} m and {true[1]:.4g} T; leave r0 and b0 out of the deck for those"
    )


def cautions_of(run: Run, units: Units) -> list[str]:
    """All that must be said beside a run's numbers in these units."""
    return list(filter(None, (*run.cautions, units.caution)))


def _positive(run: Run, key: str, why: str) -> float:
    if (value := run.number(key)) <= 0:
        raise PostError(f"{why}: {key} must be positive, and is {value:g} in {run.path}")
    return value
