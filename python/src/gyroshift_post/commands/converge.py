"""Runs a linear deck as it is, and then with the rings, the nodes, the planes, the time step, the markers and nhybrid
refined in turn. Gives gamma and omega with an error that includes them all. That takes 11 times as long as the deck
alone. The same command goes on where it stopped. Writes converge.csv."""

import math
import shutil
import subprocess
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from .. import batch
from ..convergence import AS_GIVEN, extrapolate, refinements
from ..deck import override, parse_deck
from ..errors import PostError
from ..growth import fit_mode, fit_series
from .shared import add_out, add_units, print_table, save_csv, shown_in


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("deck", type=Path, metavar="DECK")
    parser.add_argument("keys", nargs="*", metavar="key=value", help="overrides, as for gyroshift run")
    parser.add_argument("--launcher", default="", help="such as 'mpirun -np 2' (default: one rank)")
    parser.add_argument("--program", default="gyroshift", help="its name on the PATH, or its path (gyroshift)")
    add_units(parser)
    add_out(parser, "runs/ and the deck's name, with _converge and the overrides", figures=False)


def main(arguments: Namespace) -> None:
    program = shutil.which(arguments.program)
    if not program:
        raise PostError(f"there is no program {arguments.program}; put it on the PATH, or name it with --program")
    given = [arguments.deck.absolute(), *arguments.keys]
    deck = _resolved(program, given)
    name = "_".join([arguments.deck.stem, "converge", *arguments.keys]).replace("=", "-").replace("/", "_")
    out, refined = arguments.out or Path("runs") / name, refinements(deck)
    overrides = {name: [override(key, value) for key, value in keys.items()] for name, keys in refined.items()}
    lines = {name: [*given, "irun=0", "msnap=0", *keys] for name, keys in overrides.items()}
    runs = batch.complete(lines, out, program, arguments.launcher)

    units = shown_in(runs[AS_GIVEN], arguments.units)
    fits, factor = {name: fit_series(run) for name, run in runs.items()}, units.rate.factor
    if unfitted := [name for name, fit in fits.items() if math.isnan(fit.gamma)]:
        raise PostError(f"{out / unfitted[0]} has no growth rate: {fits[unfitted[0]].reason}")
    gamma, omega = (extrapolate(fits, quantity) for quantity in ("gamma", "omega"))
    rows: list[dict[str, Any]] = [
        {
            "run": name,
            "keys": " ".join(overrides[name]),
            **{key: getattr(fit, key) * factor for key in ("gamma", "gamma_error", "omega", "omega_error")},
            "gamma_change": gamma.changes.get(name, 0) * factor,
        }
        for name, fit in fits.items()
    ]
    values = {"gamma": gamma.value, "gamma_error": gamma.error, "omega": omega.value, "omega_error": omega.error}
    rows.append({"run": "converged", "keys": ""} | {key: value * factor for key, value in values.items()})
    print_table(("run", "keys", "gamma", "omega", "adds to gamma"), [_cells(row) for row in rows])
    print(f"Rates are in {units.rate.text}. gamma = {_cells(rows[-1])[2]}, omega = {_cells(rows[-1])[3]}.")
    print(f"What matters most: {gamma.largest}, by {abs(gamma.changes[gamma.largest] / gamma.value):.0%} of gamma.")
    for name, fit in fits.items():
        if not fit.clean:
            print(f"warning: the result is not clean, since in the run {name} {fit.reason}")
    if not (finest := fit_mode(runs[gamma.largest])).clean and fits[gamma.largest].clean:
        print(f"warning: this is a long extrapolation, since even in the run {gamma.largest} {finest.reason}")
    save_csv([row | {"units": units.name} for row in rows], out / "converge.csv")


def _resolved(program: str, arguments: list[Any]) -> dict[str, Any]:
    done = subprocess.run(
        [program, "check", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise PostError(batch.cause_in(done.stderr))
    deck = parse_deck(done.stdout.partition("\n/\n")[0])
    if deck["nonlinear"] or deck["perturbation"] != "noise" or len(deck["nmode"]) > 1:
        raise PostError(
            f"converge follows one linear mode that grows from noise, and {arguments[0].name} has nonlinear="
            f"{deck['nonlinear']}, perturbation={deck['perturbation']} and {len(deck['nmode'])} in nmode; "
            "give nonlinear=0 and one nmode"
        )
    return deck


def _cells(row: dict[str, Any]) -> list[str]:
    rates = [f"{row[name]:.4g} +- {row[f'{name}_error']:.2g}" for name in ("gamma", "omega")]
    return [row["run"], row["keys"], *rates, f"{row['gamma_change']:+.2g}" if row.get("gamma_change") else ""]
