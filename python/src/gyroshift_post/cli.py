"""The gyroshift-post command. Each subcommand is a module with `add_arguments(parser)` and `main(arguments)`."""

import argparse
import sys
from collections.abc import Sequence
from types import ModuleType

from . import __version__, model
from .commands import (
    converge,
    equilibrium,
    fit,
    noise,
    plot,
    profiles,
    report,
    scaling,
    shot,
    spectrum,
    timeline,
    tracers,
    versus,
)
from .errors import PostError

COMMANDS: dict[str, tuple[ModuleType, str]] = {
    "fit": (fit, "growth rates and frequencies, mean chi_i or the zonal-flow residual of runs"),
    "converge": (converge, "runs a linear deck at several resolutions, and gives its rates with their whole error"),
    "report": (report, "one HTML page with the pictures of a run"),
    "spectrum": (spectrum, "the potential against n, k_theta rho and k_r, and the structure of a linear mode"),
    "profiles": (profiles, "transport, temperature, density and zonal flow against the radius"),
    "noise": (noise, "the markers' noise beside the signal, and the entropy balance"),
    "tracers": (tracers, "the orbits of tracers, from a run with track_particles=1"),
    "equilibrium": (equilibrium, "a shaped equilibrium for a deck, from G-EQDSK or Miller's parameters"),
    "shot": (shot, "decks for a measured discharge, from its G-EQDSK file and its profiles"),
    "plot": (plot, "plots of compare.json and bench.json"),
    "scaling": (scaling, "strong or weak scaling curves from several runs"),
    "versus": (versus, "one HTML page that sets machines or builds side by side"),
    "timeline": (timeline, "ranks against time, from a run with trace=1"),
    "model": (model, "predicted times of each phase, for any deck, layout and machine"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 when done, and 2 for a bad command line or file."""
    parser = argparse.ArgumentParser(prog="gyroshift-post", description="Analyses the output of gyroshift.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, purpose) in COMMANDS.items():
        module.add_arguments(subparsers.add_parser(name, help=purpose, description=module.__doc__))
    arguments = parser.parse_args(argv)
    try:
        COMMANDS[arguments.command][0].main(arguments)
    except PostError as error:
        return _refuse(str(error))
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    return 0


def _refuse(message: str) -> int:
    print("gyroshift-post: error:", *message.splitlines(), file=sys.stderr)
    return 2
