"""Draws phi^2 against n and k_theta rho, averaged and in time. From a snapshot come the spectrum in k_r and, for a
linear run, the poloidal harmonics of its strongest mode and their shape along a field line."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from ..figures import spectra
from ..figures.style import Picture
from ..run import Run, open_run
from ..spectra import Spectrum, mode_structure, radial_spectrum, toroidal_spectrum
from ..units import Units
from .shared import add_out, add_run, add_units, add_window, remove_stale, save_picture, shown_in, window_of


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_window(parser, "the times to average over, in R0/v_ti (default: the second half)")
    parser.add_argument("--snapshot", type=Path, metavar="FILE", help="of this run (default: its last)")
    parser.add_argument("--n", type=int, help="the mode whose structure to draw, in any run")
    add_units(parser)
    add_out(parser, "RUN/spectrum")


def main(arguments: Namespace) -> None:
    run = open_run(arguments.run)
    units, spectrum = shown_in(run, arguments.units), toroidal_spectrum(run, window_of(arguments))
    pictures = dict(from_history(spectrum, units))
    peak = int(spectrum.mean.argmax())
    print(
        f"over t = {units.span(*spectrum.window)}, the mean of phi^2 is "
        f"{spectrum.mean.sum() * units.squared_potential.factor:.4g} {units.squared_potential.text}; "
        f"most is in n = {spectrum.n[peak]}, at k_theta rho = {spectrum.k_theta_rho[peak]:.3f}"
    )
    if run.snapshots or arguments.snapshot or arguments.n is not None:
        pictures.update(from_snapshot(run, units, arguments.snapshot, arguments.n))
    else:
        print("no spectrum in k_r: the run has written no snapshot")
    out = arguments.out or run.path / "spectrum"
    remove_stale(out, ("spectrum-radial", "harmonics", "field-line"), pictures)
    for name, picture in pictures.items():
        save_picture(picture, out / f"{name}.{arguments.format}", units)


def from_history(spectrum: Spectrum, units: Units) -> Iterator[tuple[str, Picture]]:
    yield "spectrum", spectra.mean_spectrum(spectrum, units)
    yield "spectrum-time", spectra.spectrum_in_time(spectrum, units)


def from_snapshot(
    run: Run, units: Units, snapshot: Path | None = None, n: int | None = None
) -> Iterator[tuple[str, Picture]]:
    radial = radial_spectrum(run, snapshot)
    yield "spectrum-radial", spectra.radial_spectrum(radial, units)
    if n is None and radial.power.any() and not run.nonlinear and run.deck["perturbation"] == "noise":
        n = int(run.mode_n[abs(run.mode[-1:]).sum(axis=0).argmax()])
    if n is not None:
        mode = mode_structure(run, n, snapshot)
        yield "harmonics", spectra.harmonics(mode, units)
        yield "field-line", spectra.along_field_line(mode, units)
