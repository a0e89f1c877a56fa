"""The options and the output that the subcommands share."""

import csv
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..figures.style import Picture
from ..run import Run
from ..series import Window, check_window
from ..units import SYSTEMS, Units, cautions_of, units_of

FORMATS = ("png", "pdf", "svg")


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's output directory")


def add_out(parser: ArgumentParser, default: str, figures: bool = True) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help=f"where to write (default: {default})")
    if figures:
        parser.add_argument("--format", type=str.lower, choices=FORMATS, default="png", help="of the figures")


def add_units(parser: ArgumentParser) -> None:
    meaning = "of the results: the program's own (the default), those of the Cyclone papers, or SI"
    parser.add_argument("--units", type=str.lower, choices=SYSTEMS, default="own", help=meaning)


def add_window(parser: ArgumentParser, meaning: str) -> None:
    parser.add_argument("--window", type=float, nargs=2, metavar=("START", "END"), help=meaning)


def window_of(arguments: Namespace) -> Window | None:
    return check_window(*arguments.window) if arguments.window else None


def shown_in(run: Run, system: str) -> Units:
    """The units for a run's numbers. It prints what must be said beside them."""
    units = units_of(run, system)
    for caution in cautions_of(run, units):
        print("warning:", caution)
    return units


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]
    for row in (columns, *rows):
        print(row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:]), sep="  ")


def remove_stale(out: Path, names: Iterable[str], drawn: Iterable[str]) -> None:
    """An earlier picture or table of one of these names must not stand beside new results that lack it."""
    for name in set(names) - set(drawn):
        for ending in (*FORMATS, "csv"):
            (out / f"{name}.{ending}").unlink(missing_ok=True)


def save_figure(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print("wrote", path)


def save_picture(picture: Picture, path: Path, units: Units) -> None:
    """Its numbers go beside it, as CSV."""
    save_figure(picture, path)
    columns = [*dict.fromkeys(name for block in picture.blocks for name in block), "units"]
    blocks = ({**block, "units": units.name} for block in picture.blocks)
    arrays = (np.broadcast_arrays(*(block.get(name, "") for name in columns)) for block in blocks)
    rows = (row for block in arrays for row in zip(*(column.ravel().tolist() for column in block), strict=True))
    _write_csv(columns, rows, path.with_suffix(".csv"))


def save_csv(rows: Sequence[Mapping[str, object]], path: Path) -> None:
    """The columns are the keys of all rows; a row that lacks one leaves it empty."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    _write_csv(columns, ([row.get(name, "") for name in columns] for row in rows), path)


def _write_csv(columns: Sequence[str], rows: Iterable[Iterable[object]], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(rows)
    print("wrote", path)
