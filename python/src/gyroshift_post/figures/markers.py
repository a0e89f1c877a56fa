"""Pictures of the markers: their noise, the growth of their weights, and the orbits of tracers."""

from collections.abc import Sequence

import numpy as np

from ..noise import EntropyBalance, Noise
from ..run import Run
from ..series import Reals
from ..tracers import QUANTITIES, Tracers
from ..units import Units
from .style import RADIUS, TIME, Picture, drawable, new_figure

TERMS = {
    "drive": "drive by the fluxes",
    "field": "exchange with the field",
    "heat_bath": "heat bath",
    "rest": "collisions and numerical error",
}


def signal_and_noise(estimate: Noise, units: Units) -> Picture:
    figure, (axes,) = new_figure()
    time = estimate.time * units.time.factor
    signal, noise = (drawable(values) * units.potential.factor for values in (estimate.signal, estimate.noise))
    axes.plot(time, signal, "k", label=r"rms of $\phi$")
    axes.plot(time, noise, "C3--", label="its noise, estimated")
    axes.set_yscale("log", nonpositive="mask")
    axes.set(xlabel=units.time.label(TIME), ylabel=units.potential.label(r"$\phi$"), title="Signal and noise")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure.with_numbers([{"time": time, "phi_rms": signal, "noise": noise}])


def entropy(balance: EntropyBalance, units: Units) -> Picture:
    figure, (axes,) = new_figure()
    time = balance.time * units.time.factor
    axes.plot(time, balance.growth, "k", linewidth=2.5, label="growth of the weights")
    for name, label in TERMS.items():
        axes.plot(time, getattr(balance, name), "--", label=label)
    axes.set(xlabel=units.time.label(TIME), ylabel=units.share.label(r"change of $\langle w^2 \rangle/2$"))
    axes.set_title("Entropy balance of the ions")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    return figure.with_numbers([{"time": time, **{name: getattr(balance, name) for name in ("growth", *TERMS)}}])


def orbits(tracers: Tracers, chosen: Sequence[int], run: Run, units: Units) -> Picture:
    """Seen on a poloidal plane, and as radius against time."""
    figure, (plane, in_time) = new_figure(1, 2, (4.8, 4.4))
    numbers = {name: getattr(tracers, name)[:, list(chosen)].T for name in QUANTITIES}
    numbers["r"] = numbers["r"] * units.radius.factor
    numbers["v_parallel"] = numbers["v_parallel"] * units.speed.factor
    time, table = tracers.time * units.time.factor, run.equilibrium

    def place(r: Reals, theta: Reals) -> Reals:
        if table is None:
            return np.array([r * np.cos(theta), r * np.sin(theta)]) * units.radius.factor
        return np.array([table.at("R", r, theta) - 1, table.at("Z", r, theta)]) * units.radius.factor / run.minor_radius

    for number in chosen:
        plane.plot(*place(tracers.r[:, number], tracers.theta[:, number]), ".", markersize=2)
        in_time.plot(time, tracers.r[:, number] * units.radius.factor, linewidth=1, label=str(number))
    for wall in run.radius[[0, -1]]:
        plane.plot(*place(np.full(181, wall), np.linspace(0, 2 * np.pi, 181)), color="grey", linewidth=0.8)
    plane.set(aspect="equal", xlabel=units.radius.label("$R - R_0$"), ylabel=units.radius.label("$Z$"))
    plane.set_title("Orbits of tracers")
    plane.locator_params(nbins=5)
    in_time.set(xlabel=units.time.label(TIME), ylabel=units.radius.label(RADIUS))
    in_time.grid(alpha=0.3)
    figure.legend(loc="outside right upper", title="tracer", fontsize="small", frameon=False)
    return figure.with_numbers([{"tracer": np.array(chosen)[:, None], "time": time, **numbers}])
