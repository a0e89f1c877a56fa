"""Makes decks for an annulus of a measured discharge, from its G-EQDSK file and its input.gacode or p-file. Writes
linear.nml and nonlinear.nml, the equilibrium.h5 and profiles.h5 that they name, and a picture of those."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import PostError
from ..figures.equilibrium import surfaces_and_profiles
from .shared import add_out, print_table, save_figure

if TYPE_CHECKING:
    from ..shot.plasma import Shot


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("geqdsk", type=Path, metavar="GEQDSK")
    parser.add_argument("profiles", type=Path, metavar="PROFILES", help="input.gacode, or a p-file")
    parser.add_argument("--radius", type=float, default=0.5, help="r/a, the root of the toroidal flux (0.5)")
    parser.add_argument("--cocos", type=int, metavar="N", help="of the G-EQDSK file (default: what it says)")
    for name, default in (("main-ion", "2 1"), ("impurity", "12 6")):
        meaning = f"for a p-file that does not name its ions ({default})"
        parser.add_argument(f"--{name}", type=float, nargs=2, metavar=("MASS", "CHARGE"), help=meaning)
    parser.add_argument("--force", action="store_true", help="write over other decks and tables of the same names")
    add_out(parser, "shot")


def main(arguments: Namespace) -> None:
    from ..equilibrium.geqdsk import from_geqdsk
    from ..shot.decks import deck_of
    from ..shot.formats import read_profiles
    from ..shot.plasma import join

    out, names = arguments.out or Path("shot"), (arguments.geqdsk.name, arguments.profiles.name)
    measured = read_profiles(arguments.profiles, arguments.main_ion, arguments.impurity)
    found = from_geqdsk(arguments.geqdsk, arguments.cocos)
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused by name
            shot = join(found, measured, arguments.radius)
            decks = [deck_of(shot, name) for name in ("linear", "nonlinear")]
            shot.check_neutral(decks[-1].walls)
            left_out = shot.left_out()
    except PostError as error:
        raise PostError(f"{arguments.profiles}: {error}") from error
    if len({number for name in names for number in re.findall(r"^[gp](\d{5,7})\.", name)}) > 1:
        shot.warnings.append("the profiles may be of another equilibrium: the two files are named for different shots")
    texts = {out / f"{deck.name}.nml": deck.text(shot, " and ".join(names)).encode(errors="replace") for deck in decks}
    tables, picture = (out / "equilibrium.h5", out / "profiles.h5"), out / f"shot.{arguments.format}"
    again = all(path.is_file() and path.read_bytes() == text for path, text in texts.items())
    if (taken := [path for path in (*texts, *tables, picture) if path.exists()]) and not (again or arguments.force):
        raise PostError(f"{taken[0]} exists, and the decks there are not these; give another --out, or --force")

    _print_surface(shot)
    for name, size in left_out.items():
        print(f"left out   {name}: {size}")
    for deck in decks:
        print(f"{deck.name:10} r/a = {deck.walls[0]:.3f} to {deck.walls[1]:.3f}; {deck.cost}")
    for warning in shot.warnings:
        print("warning:", warning)
    shot.table.save(tables[0], {"source": f"G-EQDSK: {names[0]}"})
    shot.discharge.save(tables[1], shot.table, {"source": names[1]})
    for path, text in texts.items():
        path.write_bytes(text)
    print("wrote", *tables, *texts)
    save_figure(surfaces_and_profiles(shot.table, shot.discharge, [deck.walls for deck in decks]), picture)


def _print_surface(shot: "Shot") -> None:
    (length, field), discharge = shot.machine, shot.discharge
    elongation, triangularity, q, shear = shot.table.shape_at(shot.radius)
    print(f"machine    R0 = {length:.4g} m, B0 = {field:.4g} T, a = {shot.table.minor_radius:.4g} R0")
    print(
        f"surface    r/a = {shot.radius:g}: q {q:.3f}, shear {shear:.2f}, elongation {elongation:.3f}, "
        f"triangularity {triangularity:.3f}; a/rho = {1 / shot.gyroradius:.0f}, v_ti/R0 = {shot.speed / length:.4g} 1/s"
    )
    densities = [discharge.electrons.density, discharge.main_density, *(one.density for one in discharge.ions[1:])]
    rows = [
        [
            one.name,
            *(f"{value:.4g}" for value in (one.mass, one.charge, shot.at(density), shot.at(one.temperature))),
            *(f"{round(shot.gradient(values), 3) + 0:.3f}" for values in (density, one.temperature)),
        ]
        for one, density in zip((discharge.electrons, *discharge.ions), densities, strict=True)
    ]
    print_table(("species", "mass", "charge", "n in 1/m^3", "T in eV", "R0/L_n", "R0/L_T"), rows)
