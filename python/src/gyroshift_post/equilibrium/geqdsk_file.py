"""Reads the text of a G-EQDSK file, as the codes of the field really write it.

After a title with the two sizes come numbers, in any layout: 20 of the header, four profiles, psi, q, and the boundary.
The header has the axis and both values of psi twice, and the copies may be missing, exchanged or stale.
"""

import re
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.interpolate import RectBivariateSpline

from ..errors import PostError
from ..files import users_text
from ..series import Reals

LARGEST_MEGABYTES, FEWEST_POINTS = 64, 16
COCOS_NUMBERS = (*range(1, 9), *range(11, 19))

# Numbers may touch, so an exponent ends where the next number can begin. Fortran drops the E of a long exponent.
_ENDS = r"(?=\d?\.\d|[-+\s*NI]|$)"
_WORD = re.compile(
    rf"(?P<digits>[-+]?(?:\d+\.?\d*|\.\d+))"
    rf"(?:(?:[eEdD]|(?=[-+]\d{{3}}))(?P<power>[-+]?(?:\d{{2,3}}?{_ENDS}|\d(?![\d.]))))?(?![a-zA-Z,;](?<![NI]))"
    r"|(?P<unknown>[-+]?(?i:nan|infinity|inf)(?![a-z])|\*{4,16})|\S+"
)
_DECLARED = re.compile(r"COCOS(?:_?out)?\s*[=:_]?\s*(\d{1,2})\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class GeqdskFile:
    r: Reals
    z: Reals
    psi: Reals  # (r, z)
    axis: tuple[float, float]
    ends: tuple[float, float]  # psi on the axis and on the boundary
    fpol: Reals
    pressure: Reals
    q: Reals | None
    current: float
    bcentr: float
    cocos: int | None  # as its text declares
    warnings: list[str]


def read_geqdsk(path: Path) -> GeqdskFile:
    title, body, lines_before = _text_of(path)
    nr, nz = _sizes(path, title)
    before_q = 20 + 4 * nr + nr * nz
    words = list(islice(takewhile(lambda word: word.lastgroup, _WORD.finditer(body)), before_q + nr + 2 + 2 * 10**5))
    numbers = np.array([float(f"{w['digits']}e{w['power'] or 0}") if w["digits"] else np.nan for w in words])
    trailer = body[words[-1].end() if words else 0 :]
    if len(numbers) < before_q + nr and (len(numbers) != before_q or trailer.strip()):
        line = lines_before + 1 + body.count("\n", 0, len(body) - len(trailer.lstrip()))
        where = f'"{_printable(trailer.split()[0])}" on line {line} is no number' if trailer.strip() else "it ends"
        raise PostError(
            f"{path} is not G-EQDSK, or is truncated or damaged: a grid of {nr} by {nz} needs {before_q + nr:,} "
            f"numbers, and after {len(numbers):,} {where}"
        )
    header, fpol, profiles, psi, q, rest = np.split(numbers, [20, 20 + nr, 20 + 4 * nr, before_q, before_q + nr])
    if q.size and not abs(q[-1]) < 1e30:  # as at an X-point
        q[-1] = q[-2]
    for name, values in {"header": header[[0, 1, 3, 4, 5, 6, 7, 8, 10]], "fpol": fpol, "q": q}.items():
        if not (np.abs(values) < 1e30).all():
            raise PostError(f"{path}: its {name} has numbers that are not finite")
    width, height, _, left, middle = header[:5]
    if left < 0 or min(width, height) <= 1e-9 * (left + abs(middle)):
        raise PostError(f"{path}: its grid needs a positive size, and no R below 0")
    if (fpol * fpol[0] <= 0).any():
        raise PostError(f"{path}: its fpol is 0 or changes sign, so it is no tokamak with a toroidal field")
    r, z, psi = (
        left + width * np.linspace(0, 1, nr),
        middle + height * np.linspace(-0.5, 0.5, nz),
        psi.reshape(nz, nr).T,
    )
    unknown = ~(np.abs(psi) < 1e30)  # some codes leave it so outside the plasma
    psi[unknown] = header[8]
    if (ndimage.binary_dilation(unknown) & (abs(psi - header[7]) < 0.8 * abs(header[8] - header[7]))).any():
        raise PostError(f"{path}: its psi has numbers that are not finite")
    axis = (header[5], header[6]) if header[5] > 0 else _extremum(r, z, psi, header[7])
    ends, warnings = _settle_copies(header, RectBivariateSpline(r, z, psi), axis, _boundary(rest))
    declared = [int(number) for number in _DECLARED.findall(f"{title} {trailer}")] + [2] * ("CHEASE" in title.upper())
    cocos = next((number for number in declared if number in COCOS_NUMBERS), None)
    current, bcentr = header[10], header[9]
    return GeqdskFile(
        r, z, psi, axis, ends, fpol, profiles[:nr], q if q.any() else None, current, bcentr, cocos, warnings
    )


def _text_of(path: Path) -> tuple[str, str, int]:
    """The title, what follows it, and the lines before that."""
    text = users_text(path, LARGEST_MEGABYTES)
    blank, title, body = re.split(r"([^\n]*\S[^\n]*)\n?", text, maxsplit=1)
    return title, body, blank.count("\n") + 1


def _sizes(path: Path, title: str) -> tuple[int, int]:
    """The last two whole numbers of the title, before any note after column 60. Each has four columns, so they touch
    from 1000 on."""
    line = _DECLARED.sub(lambda found: " " * len(found[0]), title)
    if re.match(r".{48}[ \d]{11}\d\s+[^\s\d]", line):
        line = line[:60]
    found = re.search(r"(?:(\d{1,4})\s+(\d{1,4})|(\d{1,4})(\d{4}))\s*$", line)
    if not found:
        raise PostError(f"{path} is not G-EQDSK: its first line does not end with the two sizes of the grid")
    nr, nz = (int(size) for size in found.groups() if size)
    if min(nr, nz) < FEWEST_POINTS:
        raise PostError(f"{path}: its grid needs {FEWEST_POINTS} points each way, and its title gives {nr} by {nz}")
    return nr, nz


def _printable(word: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in word[:20])


def _boundary(rest: Reals) -> Reals:
    """As (point, R and Z); empty if the file lacks it."""
    count = int(rest[0]) if rest.size and 0 < 2 * rest[0] <= rest.size - 2 else 0
    points = rest[2 : 2 + 2 * count].reshape(count, 2)
    return np.asarray(points[(points[:, 0] > 0) & np.isfinite(points).all(axis=1)])


def _extremum(r: Reals, z: Reals, psi: Reals, on_axis: float) -> tuple[float, float]:
    """For a header without the axis: the one within the grid whose psi is nearest to the axis's."""
    extreme = (psi == ndimage.minimum_filter(psi, 3)) | (psi == ndimage.maximum_filter(psi, 3))
    misfit = np.where(extreme, abs(psi - on_axis), np.inf)[1:-1, 1:-1]
    i, j = np.unravel_index(misfit.argmin(), misfit.shape)
    return float(r[i + 1]), float(z[j + 1])


def _settle_copies(
    header: Reals, psi: RectBivariateSpline, axis: tuple[float, float], boundary: Reals
) -> tuple[tuple[float, float], list[str]]:
    """Psi on the axis and on the boundary. The first copy counts, unless the second fits the grid and it does not."""
    on_grid = float(psi.ev(*axis)), float(np.median(psi.ev(*boundary.T))) if len(boundary) else header[8]
    close = 0.005 * abs(on_grid[1] - on_grid[0])
    on_axis, on_boundary = (
        float(second if abs(second - found) < close < abs(first - found) else first)
        for first, second, found in zip(header[[7, 8]], header[[11, 17]], on_grid, strict=True)
    )
    warnings = []
    if abs(on_boundary - on_grid[1]) > 4 * close:
        warnings.append(
            f"psi is {on_grid[1]:.5g} on the points of the file's boundary, and {on_boundary:.5g} in its header, "
            "which sets the plasma's size here"
        )
    return (on_axis, on_boundary), warnings
