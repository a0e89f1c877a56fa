"""Draws against the radius, with error bars: chi, the particle flux, the changes in temperature and density, the zonal
flow and its shearing rate; and with --units si the flows of heat and particles through each surface."""

from argparse import ArgumentParser, Namespace

from ..figures.profiles import profiles
from ..profiles import radial_profiles
from ..run import open_run
from .shared import add_out, add_run, add_units, add_window, save_picture, shown_in, window_of


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    add_window(parser, "the times to average over, in R0/v_ti (default: the second half)")
    add_units(parser)
    add_out(parser, "RUN/profiles")


def main(arguments: Namespace) -> None:
    run = open_run(arguments.run)
    units = shown_in(run, arguments.units)
    measured = radial_profiles(run, window_of(arguments), flows=units.name == "si")
    print(f"means over t = {units.span(*measured.window)} {units.time.text}")
    if not run.nonlinear:
        print("the run is linear, so the profiles' shapes mean something and their sizes do not")
    for reason in measured.lacking:
        print(reason)
    out = arguments.out or run.path / "profiles"
    save_picture(profiles(measured, units), out / f"profiles.{arguments.format}", units)
