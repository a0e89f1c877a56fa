"""Draws the orbits of tracers. The run must have had track_particles=1 and nptrack above 0."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from ..errors import PostError
from ..figures.markers import orbits
from ..figures.style import Picture
from ..run import Run, open_run
from ..tracers import open_tracers
from ..units import Units
from .shared import add_out, add_run, add_units, save_picture, shown_in

USUAL_COUNT = 10


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--show", type=int, nargs="+", metavar="ID", help=f"from 0 (default: the first {USUAL_COUNT})")
    add_units(parser)
    add_out(parser, "RUN/tracers")


def main(arguments: Namespace) -> None:
    run = open_run(arguments.run.parent if arguments.run.name == "tracers.h5" else arguments.run)
    units, out = shown_in(run, arguments.units), arguments.out or run.path / "tracers"
    save_picture(picture_of(run, units, arguments.show), out / f"orbits.{arguments.format}", units)


def picture_of(run: Run, units: Units, chosen: Sequence[int] | None = None) -> Picture:
    tracers = open_tracers(run.path)
    known = range(tracers.r.shape[1])
    if unknown := [number for number in chosen or () if number not in known]:
        raise PostError(f"{tracers.path} has no tracer {unknown[0]}; its tracers are 0 to {len(known) - 1}")
    return orbits(tracers, chosen or known[:USUAL_COUNT], run, units)
