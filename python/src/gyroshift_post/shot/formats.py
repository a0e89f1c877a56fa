"""Reads the profiles of GACODE's input.gacode, or of an Osborne p-file."""

import io
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from freeqdsk import peqdsk
from scipy.constants import e, m_e, m_p

from ..discharge import Population
from ..errors import PostError
from ..files import users_text
from ..series import Reals

LARGEST_MEGABYTES, FEWEST_RADII = 16, 6
DENSITY = {"10^19/m^3": 1e19, "10^20/m^3": 1e20, "1/m^3": 1, "m^-3": 1}
TEMPERATURE = {"kev": 1e3, "ev": 1}
ROTATION = {"rad/s": 1, "krad/s": 1e3}
PRESSURE = {"kpa": 1e3, "pa": 1}
DEUTERIUM, CARBON = (2.0, 1.0), (12.0, 6.0)

Ion = tuple[float, float]  # its mass and its charge


@dataclass(eq=False)
class Measured:
    """As the file has them."""

    label: Reals  # r/a; or the share of the poloidal flux
    is_poloidal: bool
    electrons: Population
    ions: list[Population]
    fast_ions: list[Population]
    rotation: Reals | None  # in rad/s
    q: Reals | None = None  # this and the next two say which equilibrium they belong to
    toroidal_flux: float = 0  # in Wb/rad
    axis: float = 0  # its major radius, in m
    warnings: list[str] = field(default_factory=list)


def read_profiles(path: Path, main_ion: Ion | None = None, impurity: Ion | None = None) -> Measured:
    """The two ions are for a p-file that does not name its own."""
    text = re.sub(r"(?<=[\d.])[dD](?=[-+]?\d)", "e", users_text(path, LARGEST_MEGABYTES).replace("\x1a", ""))
    lines = {number: " ".join(line.split()) for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    try:
        if re.search(r"^\s*\d+\s+psinorm\s", text, re.MULTILINE | re.IGNORECASE):
            found = _p_file(lines, main_ion, impurity)
        elif re.search(r"^\s*#\s*(nexp|rho|ne)\b", text, re.MULTILINE | re.IGNORECASE):
            if main_ion or impurity:
                raise ValueError("it names its own ions, so --main-ion and --impurity have no use")
            found = _gacode(lines)
        else:
            raise ValueError("it is neither input.gacode, with a line '# nexp', nor a p-file, with lines of 'psinorm'")
        if len(found.label) < FEWEST_RADII or not (np.diff(found.label) > 0).all() or found.label[0] < -1e-6:
            raise ValueError(f"its radii must be at least {FEWEST_RADII}, and rise from 0 or above")
        if not all(1e-4 <= value <= 1000 for one in found.ions for value in (one.mass, one.charge)):
            raise ValueError("the masses and charges of its ions must be positive, and at most 1000")
    except ValueError as error:
        raise PostError(f"{path}: {error}") from error
    return found


def _factor(name: str, units: str, known: dict[str, float]) -> float:
    if units.lower().replace(" ", "") not in known:
        raise ValueError(f"its {name} is in '{units[:20]}', and must be in one of {', '.join(known)}")
    return known[units.lower().replace(" ", "")]


def _gacode(lines: dict[int, str]) -> Measured:
    """Each line `# name | units` begins a block. The rows of a profile begin with their number."""
    blocks: dict[str, tuple[str, dict[int, str]]] = {}
    rows: dict[int, str] = {}
    for number, line in lines.items():
        if tag := re.fullmatch(r"# ?(\w+) ?(?:\| ?(.*))?", line):
            if tag[1].lower() in blocks:
                raise ValueError(f"line {number} begins a second block of {tag[1]}")
            rows = {}
            blocks[tag[1].lower()] = (tag[2] or "", rows)
        elif not line.startswith("#"):
            rows[number] = line

    def numbers(name: str, count: int | None = None) -> Reals:
        if name not in blocks:
            raise ValueError(f"it has no block '# {name}'; is it truncated?")
        values = []
        for number, line in blocks[name][1].items():
            try:
                values += [float(word) for word in re.sub(r"(?<=\d)-(?=\d\.)", " -", line).split()]
            except ValueError:
                raise ValueError(f"line {number}, in its {name}, is not all numbers: {line[:40]!r}") from None
        if not values or count not in (None, len(values)):
            raise ValueError(f"its {name} has {len(values)} numbers, and needs {count or 'some'}")
        return np.array(values)

    def profile(name: str, known: dict[str, float] | None = None, columns: int = 1) -> Reals:
        table = numbers(name, radii * (1 + columns)).reshape(radii, -1)
        if (table[:, 0] != np.arange(1, radii + 1)).any():
            raise ValueError(f"the rows of its {name} are not numbered 1 to {radii}")
        factor = _factor(name, blocks[name][0] or next(iter(known)), known) if known else 1
        return np.asarray(factor * (table[:, 1] if columns == 1 else table[:, 1:].T))

    def words(name: str, default: str) -> list[str]:
        found = " ".join(blocks[name][1].values()).split() if name in blocks else []
        return found + [default] * (len(charges) - len(found))

    radii, charges = int(np.nan_to_num(numbers("nexp", 1)[0]).clip(1, 1e9)), numbers("z")
    masses, label = numbers("mass", len(charges)), profile("rho")
    electrons = Population("e", m_e / m_p, -1, profile("ne", DENSITY), profile("te", TEMPERATURE))
    density, heat = (np.atleast_2d(profile(*one, len(charges))) for one in (("ni", DENSITY), ("ti", TEMPERATURE)))
    ions = [Population(*one) for one in zip(words("name", "ion"), masses, charges, density, heat, strict=False)]
    fast = [one for one, kind in zip(ions, words("type", ""), strict=False) if "fast" in kind.lower()]
    found = Measured(label, False, electrons, [one for one in ions if one not in fast], fast, None)
    if "w0" in blocks:
        found.rotation = profile("w0", ROTATION)
    if "q" in blocks:
        found.q = np.abs(profile("q"))
    if "torfluxa" in blocks:
        found.toroidal_flux = abs(numbers("torfluxa", 1)[0])
    if "rmaj" in blocks:
        found.axis = profile("rmaj")[0]
    return found


def _p_file(lines: dict[int, str], main_ion: Ion | None, impurity: Ion | None) -> Measured:
    # The library takes an empty line for the end, and does not notice a last block that is cut short.
    lines = {number: line for number, line in lines.items() if line[0] not in "#!"}
    text = "\n".join(line.upper() if "species" in line.lower() else line for line in lines.values())
    stream = io.StringIO(text + "\n0 psinorm end() end\n")
    try:
        file = peqdsk.read(stream)
        listed = [(float(row["A"]), float(row["Z"])) for row in file["species"]]
    except (IndexError, MemoryError, TypeError, ValueError) as error:
        read = stream.getvalue().count("\n", 0, stream.tell())
        if read > len(lines):
            raise ValueError("its last block lacks rows or numbers; is it truncated?") from error
        number = list(lines)[read - 1]
        raise ValueError(f"line {number} is not what its block needs there: {lines[number][:40]!r}") from error
    blocks = {name.lower(): block for name, block in file["profiles"].items()}

    def profile(name: str, known: dict[str, float]) -> Reals:
        if name not in blocks or not len(blocks[name]["psinorm"]):
            raise ValueError(f"it has no block of {name}")
        own, values = blocks[name]["psinorm"], blocks[name]["data"] * _factor(name, blocks[name]["units"], known)
        if not (np.diff(own) > 0).all():
            raise ValueError(f"the psinorm of its {name} does not rise")
        return np.asarray(np.interp(blocks["ne"]["psinorm"], own, values, left=np.nan, right=np.nan))

    electrons = Population("e", m_e / m_p, -1, profile("ne", DENSITY), profile("te", TEMPERATURE))
    heat, count = profile("ti", TEMPERATURE), max(sum(f"nz{k}" in blocks for k in range(1, 10)), 1)
    warnings = []
    if listed and (main_ion or impurity):
        raise ValueError("it names its own ions, so --main-ion and --impurity have no use")
    if not listed:
        listed = [impurity or CARBON, main_ion or DEUTERIUM]
        warnings += [
            f"the file does not name its ions, so the {what} is taken to be {name}; --{what.replace(' ', '-')} "
            "MASS CHARGE names another"
            for what, name, given in (("main ion", "deuterium", main_ion), ("impurity", "carbon", impurity))
            if not given
        ]
    if len(listed) == 1 and "nz1" not in blocks:
        count = 0
    if len(listed) <= count:
        raise ValueError(f"it has {count} impurities and the main ions, but the masses of only {len(listed)} species")
    main = Population("main", *listed[count], profile("ni", DENSITY), heat)
    fast = []
    if "nb" in blocks:
        density, pressure = profile("nb", DENSITY), profile("pb", PRESSURE) if "pb" in blocks else 0 * heat
        fast = [Population("beam", *listed[-1], density, pressure / (e * density.clip(1)))]
    ions = [main]
    for k, (mass, charge) in enumerate(listed[:count], 1):
        rest = electrons.density - sum(one.charge * one.density for one in (main, *fast))
        density = profile(f"nz{k}", DENSITY) if f"nz{k}" in blocks else rest / max(charge, 1e-4)
        ions.append(Population(f"Z={charge:g}", mass, charge, density, heat))
    turning = next((name for name in ("omgeb", "omeg") if name in blocks and blocks[name]["data"].any()), None)
    rotation = profile(turning, ROTATION) if turning else None
    return Measured(blocks["ne"]["psinorm"], True, electrons, ions, fast, rotation, warnings=warnings)
