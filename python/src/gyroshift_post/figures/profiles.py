"""Radial profiles, each with its error bar as a band."""

from numpy.typing import ArrayLike

from ..profiles import Profiles
from ..species import PREFIXES, series_name
from ..units import Unit, Units
from .physics import FLOW
from .style import RADIUS, Picture, new_figure


def profiles(measured: Profiles, units: Units) -> Picture:
    shown = [
        ("Heat diffusivity", r"$\chi$", units.chi, "chi"),
        ("Particle flux", r"$\Gamma/n$", units.speed, "particle_flux"),
        ("Change in temperature", r"$\delta T/T$", units.share, "temperature_change"),
        ("Change in density", r"$\delta n/n$", units.share, "density_change"),
        ("Zonal flow", FLOW, units.speed, "zonal_flow"),
        ("Shearing rate", r"$\omega_E$", units.rate, "shearing_rate"),
    ]
    if "heat_flow" in measured.quantities:
        shown.append(("Heat flow, with what is convected", "$P$", Unit("MW", "MW"), "heat_flow"))
        shown.append(("Particle flow", r"$\dot N$", Unit("1/s", "1/s"), "particle_flow"))
    figure, panels = new_figure(len(shown) // 2, 2, (4.8, 3.0))
    radius = measured.radius * units.radius.factor
    numbers: dict[str, ArrayLike] = {"radius": radius}
    for axes, (title, symbol, unit, quantity) in zip(panels, shown, strict=True):
        for species in PREFIXES:
            name = series_name(species, quantity)
            if name in measured.quantities:
                mean, error = measured[name].mean * unit.factor, measured[name].error * unit.factor
                (line,) = axes.plot(radius, mean, label=species)
                axes.fill_between(radius, mean - error, mean + error, color=line.get_color(), alpha=0.25, linewidth=0)
                numbers |= {name: mean, f"{name}_error": error}
        if len(axes.lines) > 1:
            axes.legend(fontsize="small")
        if not axes.lines:
            axes.text(0.5, 0.5, "not known for this run", ha="center", transform=axes.transAxes)
        axes.set(xlabel=units.radius.label(RADIUS), ylabel=unit.label(symbol), title=title, xlim=radius[[0, -1]])
        axes.grid(alpha=0.3)
    figure.suptitle(f"Means over $t$ = {units.span(*measured.window)} {units.time.formula}")
    return figure.with_numbers([numbers])
