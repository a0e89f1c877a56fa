"""Makes the file that a deck names with `equilibrium`, and a picture of its surfaces and q beside it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from ..errors import PostError
from ..figures.equilibrium import surfaces_and_q
from ..files import open_hdf5
from .shared import FORMATS, save_figure

LARGEST_ERROR = 0.1  # of the Jacobian at any point, without a warning; the roughness of real files makes a few percent


def add_arguments(parser: ArgumentParser) -> None:
    sources = parser.add_subparsers(dest="source", required=True, metavar="SOURCE")
    geqdsk = sources.add_parser("geqdsk", help="from a G-EQDSK file")
    geqdsk.add_argument("file", type=Path, metavar="FILE")
    geqdsk.add_argument("--cocos", type=int, metavar="N", help="its convention (default: what the file says)")
    geqdsk.add_argument("--edge", type=float, help="the last surface's share of the poloidal flux (0.99, if it closes)")
    miller = sources.add_parser("miller", help="from Miller's parameters")
    miller.add_argument("--minor-radius", type=float, default=0.358, help="the boundary's half-width, in R0 (0.358)")
    meaning = "one to three coefficients of a polynomial in the half-width over the boundary's"
    miller.add_argument("--q", type=float, nargs="+", required=True, metavar="Q", help=meaning)
    miller.add_argument("--elongation", type=float, default=1.0, help="of every surface (1)")
    miller.add_argument("--triangularity", type=float, default=0.0, help="of every surface (0)")
    miller.add_argument("--shift", type=float, default=0.0, help="of the axis from the boundary's centre, in R0 (0)")
    for source in (geqdsk, miller):
        source.add_argument("--out", type=Path, default=Path("eq.h5"), metavar="FILE", help="(default: eq.h5)")
        source.add_argument("--format", type=str.lower, choices=FORMATS, default="png", help="of the picture")
        meaning = "the table's surfaces and angles (129 256)"
        source.add_argument("--nodes", type=int, nargs=2, default=(129, 256), metavar="N", help=meaning)


def main(arguments: Namespace) -> None:
    from ..equilibrium.geqdsk import from_geqdsk
    from ..equilibrium.miller import from_miller

    out, nodes = arguments.out, tuple(arguments.nodes)
    if out.is_dir() or out.suffix.lower() == f".{arguments.format}":
        raise PostError(f"--out names the table, such as eq.h5, and {out} is a directory or a picture")
    if out.exists() and out.stat().st_size:
        _check_replaceable(out)
    picture = out.with_suffix(f".{arguments.format}")
    notes: dict[str, str | float]
    if arguments.source == "miller":
        shape = {
            name: getattr(arguments, name) for name in ("minor_radius", "q", "elongation", "triangularity", "shift")
        }
        mapped, file_q, warnings = from_miller(**shape, nodes=nodes), None, []
        table = mapped.equilibrium
        surfaces = {"the boundary": 1.0}
        notes = {"source": "Miller: " + ", ".join(f"{name} = {value}" for name, value in shape.items())}
    else:
        if picture.exists() and picture.samefile(arguments.file):
            raise PostError(f"--out {out} would write over {arguments.file}")
        found = from_geqdsk(arguments.file, arguments.cocos, arguments.edge, nodes)
        mapped, table, file_q, warnings = found.mapped, found.table, found.file_q, found.doubts
        notes, flux = {"source": f"G-EQDSK: {arguments.file.name}"}, min(0.95, mapped.labels[-1] ** 2)
        surfaces = {f"{flux:.0%} of the poloidal flux": float(np.interp(flux, mapped.labels**2, table.radius))}
        sense = "clockwise" if found.clockwise else "anticlockwise"
        convention = f"; COCOS {found.cocos}" if found.cocos else ""
        print(f"signs    psi is in Wb{'' if found.psi_has_two_pi else '/rad'}, phi {sense} from above{convention}")
        print(f"machine  r0={100 * found.major_radius:.5g} b0={1e4 * found.field:.5g}, unless a deck sets others")
        print("q        the file has none" if file_q is None else f"q        within {found.q_error:.2%} of the file's")
    for name, radius in {"r/a = 0.5": min(0.5, table.radius[-1]), **surfaces}.items():
        elongation, triangularity, q, shear = table.shape_at(radius)
        q_name = "q95" if name.startswith("95%") else "q"
        print(
            f"surface  at {name}: elongation {elongation:.3f}, triangularity {round(triangularity, 3) + 0:.3f}, "
            f"{q_name} {q:.3f}, shear {shear:.2f}"
        )
    drift, last = "down" if table.ions_drift_down else "up", int(1e4 * table.radius[-1] + 1e-9) / 1e4
    print(f"shape    a = {table.minor_radius:.4g} R0; a1 may be up to {last:g}; ions drift {drift}")
    print(
        f"mapping  relative errors up to {mapped.field_error:.1e} in B and {mapped.jacobian_error:.1e} in the Jacobian"
    )
    if mapped.jacobian_error > LARGEST_ERROR:
        warnings.append("the table does not resolve the shape well; change --nodes, or leave the edge out")
    for warning in warnings:
        print("warning:", warning)
    table.save(out, notes)
    print("wrote", out)
    save_figure(surfaces_and_q(table, file_q), picture)


def _check_replaceable(out: Path) -> None:
    try:
        with open_hdf5(out, "equilibrium"):
            pass
    except PostError as error:
        raise PostError(f"--out would write over {out}, and replaces only a table: {error}") from error
