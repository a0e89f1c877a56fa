"""The closed contours of a poloidal flux on an (R, Z) grid, found along rays from the magnetic axis."""

import numpy as np
from scipy import ndimage, sparse
from scipy.interpolate import CubicSpline, RectBivariateSpline
from scipy.optimize import root
from scipy.sparse.linalg import spsolve

from ..errors import PostError
from ..series import Reals
from .boozer import ANGLES, Surfaces

USUAL_EDGE = 0.99  # of the poloidal flux; at an X-point q has no limit
SAMPLES = 256  # along a ray
NOISY, QUIET = 0.02, 0.002  # noise in psi over its rise in the axis's cell: that is smoothed, and that is left
DAMAGED = 0.01  # more noise than this share of psi's range is not smoothed away
BAND = 20  # cells, over which a jump in psi fades from a spline


class FluxMap:
    """The label of a surface is the root of its share of the flux between the axis and the boundary."""

    def __init__(
        self, r: Reals, z: Reals, psi: Reals, axis: tuple[float, float], ends: tuple[float, float], edge: float | None
    ) -> None:
        """`axis` and `ends`, psi there and on the boundary, are as a file has them. Contours go to the share `edge`, or
        else nearly as far as they close."""
        self.rays = np.array([np.cos(ANGLES), np.sin(ANGLES)])
        if not abs(ends[1] - ends[0]) > 1e-9 * np.abs(ends).max():
            raise PostError("psi is the same on the axis and on the boundary")
        centre = int(np.abs(r - axis[0]).argmin()), int(np.abs(z - axis[1]).argmin())
        share, self.smoothed = _without_noise((psi - ends[0]) / (ends[1] - ends[0]), centre)
        psi = ends[0] + (ends[1] - ends[0]) * _continued(share, centre)
        self.psi = RectBivariateSpline(r, z, psi, kx=5, ky=5)
        self.axis = self._find_axis(axis, np.array([[r[0], r[-1]], [z[0], z[-1]]]))
        self.on_axis = float(self.psi.ev(*self.axis))
        self.span = ends[1] - self.on_axis
        if abs(self.on_axis - ends[0]) > 0.05 * abs(ends[1] - ends[0]):
            raise PostError(f"psi on the axis is {self.on_axis:.5g} on the grid, and {ends[0]:.5g} in the header")
        with np.errstate(divide="ignore"):
            to_sides = (np.array([[r[0], z[0]], [r[-1], z[-1]]]) - self.axis)[:, :, None] / self.rays
        lengths = np.linspace(0, to_sides.max(axis=0).min(axis=0), SAMPLES)
        shares = self._shares(lengths)
        self.rises = [(s[: _rising(s)], x[: _rising(s)]) for s, x in zip(shares.T, lengths.T, strict=True)]
        self.reach = float(min(rise[-1] for rise, _ in self.rises))  # the share up to which all contours close
        self.boundary = 1.0 if self.reach >= USUAL_EDGE else self.reach
        self.edge = edge or max(USUAL_EDGE if self.reach >= USUAL_EDGE else np.floor(100 * self.reach - 1) / 100, 0.5)
        self.guesses = [self._along_ray(*ray) for ray in zip(ANGLES, lengths.T, shares.T, strict=True)]

    def _find_axis(self, guess: tuple[float, float], box: Reals) -> tuple[float, float]:
        def gradient(point: Reals) -> list[float]:
            return [float(self.psi.ev(*point, dx=1)), float(self.psi.ev(*point, dy=1))]

        point = root(gradient, guess, tol=1e-13).x
        bent = self.psi.ev(*point, dx=2) * self.psi.ev(*point, dy=2) - self.psi.ev(*point, dx=1, dy=1) ** 2
        near = (np.abs(point - guess) < 0.05 * (box[:, 1] - box[:, 0])).all()
        if not (near and bent > 0 and ((box[:, 0] < point) & (point < box[:, 1])).all()):
            raise PostError(f"psi has no magnetic axis near R = {guess[0]:.4g}, Z = {guess[1]:.4g}, as the header says")
        return float(point[0]), float(point[1])

    def _points(self, lengths: Reals) -> tuple[Reals, Reals]:
        return self.axis[0] + lengths * self.rays[0], self.axis[1] + lengths * self.rays[1]

    def _shares(self, lengths: Reals) -> Reals:
        return np.asarray((self.psi.ev(*self._points(lengths)) - self.on_axis) / self.span)

    def _along_ray(self, angle: float, lengths: Reals, shares: Reals) -> CubicSpline:
        """The distance from the axis against the label."""
        rising = _rising(shares)
        if shares[rising - 1] < self.edge:
            what = "leave the grid" if rising == len(shares) else "are not nested, or not closed,"
            where = f"beyond {shares[rising - 1]:.3f} of the flux, at {np.degrees(angle):.0f} degrees from outboard"
            raise PostError(f"the surfaces {what} {where}" + "; lower --edge" * bool(shares[rising - 1] > 0.5))
        end = int(np.searchsorted(shares[:rising], self.edge)) + 1
        return CubicSpline([0, *np.sqrt(shares[1:end])], lengths[:end])

    def surfaces(self, labels: Reals, fpol: Reals, scale: float) -> Surfaces:
        """`fpol` is R B_phi at equal steps of the flux, and psi is `scale` times the flux per radian."""
        lengths = np.array([guess(labels) for guess in self.guesses]).T
        for _ in range(2):  # Newton's method
            lengths -= self._newton_step(lengths, labels)
        r, z = self._points(lengths)
        gradient = np.array([self.psi.ev(r, z, dx=1), self.psi.ev(r, z, dy=1)])
        outward = np.sign(self.span) * np.einsum("isp,ip->sp", gradient, self.rays)
        if not ((outward > 0).all() and (np.diff(lengths, axis=0, prepend=0) > 0).all()):
            raise PostError("the surfaces are not nested up to the edge; lower --edge")
        length, unit = self.axis[0], scale * fpol[0] * self.axis[0]  # R0, and B0 R0^2 in the file's psi
        return Surfaces(
            major_radius=r / length,
            height=(z - self.axis[1]) / length,
            gradient=np.hypot(*gradient) * length / unit,
            area=lengths / outward * unit / length**2,
            g=CubicSpline(np.linspace(0, 1, len(fpol)), fpol / fpol[0])(labels**2),
            flux_slope=2 * labels * abs(self.span) / unit,
        )

    def toroidal_flux(self, share: float, fpol: Reals) -> float:
        """Within a share of the poloidal flux, as an integral over the area, which an X-point does not disturb."""
        nodes, weights = np.polynomial.legendre.leggauss(24)
        outline = self._outline(share)
        lengths = (1 + nodes[:, None]) / 2 * outline
        field = np.interp(self._shares(lengths), np.linspace(0, 1, len(fpol)), fpol) / self._points(lengths)[0]
        return float(np.pi * np.mean(weights @ (field * lengths) * outline))

    def circulation(self) -> float:
        """Of |grad psi|/R around the boundary: mu0 times the current, if psi is the flux per radian."""
        r, z = self._points(self._outline(1))
        dr, dz = ((np.roll(x, -1) - np.roll(x, 1)) / 2 for x in (r, z))
        return abs(float(np.sum((self.psi.ev(r, z, dx=1) * dz - self.psi.ev(r, z, dy=1) * dr) / r)))

    def _outline(self, share: float) -> Reals:
        """How far each ray goes until it meets that contour, or psi turns back, or the grid ends."""
        return np.array([np.interp(share, *rise) for rise in self.rises])

    def _newton_step(self, lengths: Reals, labels: Reals) -> Reals:
        points = self._points(lengths)
        slope = self.psi.ev(*points, dx=1) * self.rays[0] + self.psi.ev(*points, dy=1) * self.rays[1]
        return np.asarray((self.psi.ev(*points) - self.on_axis - self.span * labels[:, None] ** 2) / slope)


def _rising(shares: Reals) -> int:
    """How many of them rise without a break."""
    return int(np.argmin([*(np.diff(shares) > 0), False])) + 1


def _without_noise(share: Reals, centre: tuple[int, int]) -> tuple[Reals, float]:
    """Also the rms of what was taken away from the core. Sixth differences show the noise, which a spline's curvature
    would magnify. A Gaussian lowers it as the cube of its width, and a second pass puts the plasma's own shape back."""
    regions = ndimage.label(share < 0.3)[0]
    core = regions == regions[centre]
    sixth = [ndimage.convolve1d(share, [1, -6, 15, -20, 15, -6, 1], axis)[core] for axis in (0, 1)]
    level = 1.5 * np.median(np.abs(sixth)) / np.sqrt(924)
    noise = level / (0.3 * np.pi / core.sum())
    if not regions[centre] or noise < NOISY or level > DAMAGED:
        return share, 0.0
    width = (noise / QUIET) ** (1 / 3) / 2
    margin = round(8 * width)
    once = ndimage.gaussian_filter(np.pad(share, margin, "reflect", reflect_type="odd"), width)
    smooth = (2 * once - ndimage.gaussian_filter(once, width))[margin:-margin, margin:-margin]
    return smooth, float(np.std((smooth - share)[core]))


def _continued(share: Reals, centre: tuple[int, int]) -> Reals:
    """With the values outside the plasma replaced by those of the least fourth differences. Codes with a fixed boundary
    write anything there, and a spline would ring from that far into the plasma."""
    regions = ndimage.label(share < 0.999)[0]
    if not regions[centre]:
        return share
    distance, nearest = ndimage.distance_transform_edt(regions != regions[centre], return_indices=True)
    values, free = share[tuple(nearest)].ravel(), ((distance > 0) & (distance <= BAND)).ravel()
    along_r, along_z = (sparse.diags([1.0, -4, 6, -4, 1], range(5), (n - 4, n)) for n in share.shape)
    same_r, same_z = (sparse.identity(n) for n in share.shape)
    differences = sparse.vstack([sparse.kron(along_r, same_z), sparse.kron(same_r, along_z)], "csr")
    differences = differences[abs(differences) @ (distance > BAND).ravel() == 0]
    unknown = differences[:, free]
    if free.any():
        normal = unknown.T @ unknown + 1e-13 * sparse.identity(unknown.shape[1])
        values[free] -= spsolve(normal.tocsc(), unknown.T @ (differences @ values))
    return np.asarray(values.reshape(share.shape))
