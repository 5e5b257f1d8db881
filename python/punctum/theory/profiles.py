"""The image of an emitter before any pixel: a density q of unit mass on the plane."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from punctum import _core
from punctum.errors import InputError, InputTypeError
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import check_optics
from punctum.psf import Airy, Astigmatic, BornWolf, Gaussian, Psf, Scope, Spline, WidthCurves
from punctum.psf.diffraction import AIRY_SIGMA
from punctum.support import checks
from punctum.support.types import Floats

_RINGS = 48


class Profile(Protocol):
    scale: float
    """The size of the finest detail, in nm."""
    far: float
    """The lateral distance in nm beyond which a neighbour meets only the tail."""

    def information(self) -> Floats:
        """Of one photon on x, y and z."""

    def rings(self, distance: float) -> Floats:
        """Radii in nm, at the dark rings if there are any. Those of the outer half enclose only the profile's tail."""

    def density(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """q at these offsets from the emitter, and along a last axis its gradient in the emitter's x, y and z."""


def has_depth(psf: Psf) -> bool:
    return "z" in psf.own_names


def check_depth(psf: Psf, z: ArrayLike) -> None:
    checks.instance("psf", psf, Psf, "Gaussian(130)")
    if np.any(z) and not has_depth(psf):
        raise InputError(
            f"z={np.ravel(z)[np.flatnonzero(z)[0]]:g} needs a PSF that changes with depth (Born-Wolf or astigmatic), "
            f"which {type(psf).__name__} does not"
        )


def check_widths(psf: Psf, camera: Camera) -> None:
    """Refuses a PSF that is far narrower than a pixel, and so in the wrong unit."""
    check_optics(psf, camera)
    psf.model(camera.pixel_size, (), Scope(camera.pixel_size))


def gaussian_widths(psf: Psf, z: ArrayLike = 0) -> tuple[Floats, Floats]:
    """sigma_x and sigma_y of a Gaussian PSF, or of the Gaussian that stands in for a pattern in focus."""
    check_depth(psf, z)
    if isinstance(psf, Airy | BornWolf):
        if np.any(z):
            raise InputError(f"z={np.max(np.abs(z)):g}, but out of focus no Gaussian stands in for a Born-Wolf pattern")
        return np.asarray(AIRY_SIGMA / psf.alpha), np.asarray(AIRY_SIGMA / psf.alpha)
    return _widths(psf, z)[:2]


def has_profile(psf: Psf) -> bool:
    """A spline, and another program's curves, are known on the camera's pixels only."""
    return not isinstance(psf, Spline | WidthCurves)


def spot_radius(psf: Psf, z: float = 0, pixel_size: float = 0) -> float:
    """In nm: four standard deviations, and the blur of defocus. A PSF that has no profile needs `pixel_size`."""
    if isinstance(psf, Spline) and pixel_size:
        return (int(max(psf.samples.shape[1:])) / 2 - 1) * pixel_size
    if isinstance(psf, WidthCurves) and pixel_size:
        return 4 * float(np.max(psf.widths(z)[:2])) * pixel_size
    if isinstance(psf, BornWolf):
        return (4 * AIRY_SIGMA + 2 * abs(psf.phase_per_nm * z)) / psf.alpha
    return 4 * float(np.max(gaussian_widths(psf, z)))


def profile(psf: Psf, z: float) -> Profile:
    check_depth(psf, z)
    if isinstance(psf, Airy | BornWolf):
        rate = psf.phase_per_nm if isinstance(psf, BornWolf) else 0.0
        if abs(rate * z) > _core.HIGHEST_PHASE:
            raise InputError(f"z={z:g} is in nm, and must be within {_core.HIGHEST_PHASE / rate:.0f} of the focus")
        return _Diffraction(psf.alpha, rate * z, rate)
    return _Ellipse(*map(float, (*_widths(psf, z), getattr(psf, "angle", 0))))


def _widths(psf: Psf, z: ArrayLike) -> tuple[Floats, Floats, Floats, Floats]:
    """sigma_x, sigma_y and their slopes in z."""
    if isinstance(psf, Astigmatic):
        return psf.widths(z)
    if isinstance(psf, Gaussian):
        return np.asarray(psf.sigma_x), np.asarray(psf.sigma_y), np.zeros(()), np.zeros(())
    raise InputTypeError(f"psf is a {type(psf).__name__}, which is known on pixels only; crlb() gives its limit")


@dataclass
class _Ellipse:
    sigma_x: float
    sigma_y: float
    slope_x: float
    slope_y: float
    angle: float
    """Of its axes. `density` takes its offsets along them."""

    def __post_init__(self) -> None:
        self.scale = min(self.sigma_x, self.sigma_y)
        self.far = 16 * max(self.sigma_x, self.sigma_y)

    def information(self) -> Floats:
        axial = 2 * ((self.slope_x / self.sigma_x) ** 2 + (self.slope_y / self.sigma_y) ** 2)
        along, across = np.cos(self.angle) ** 2, np.sin(self.angle) ** 2  # each of x and y with the other unknown
        variances = np.array([[along, across], [across, along]]) @ [self.sigma_x**2, self.sigma_y**2]
        return np.array([*1 / variances, axial])

    def rings(self, distance: float) -> Floats:
        return np.linspace(0, self.far + 2 * distance, 17)

    def density(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        u, v = x / self.sigma_x, y / self.sigma_y
        q = np.exp(-(u * u + v * v) / 2) / (2 * np.pi * self.sigma_x * self.sigma_y)
        axial = (u * u - 1) * self.slope_x / self.sigma_x + (v * v - 1) * self.slope_y / self.sigma_y
        return q, q[..., None] * np.stack([u / self.sigma_x, v / self.sigma_y, axial], axis=-1)


@dataclass
class _Diffraction:
    """q = alpha^2 |U|^2 / pi, with U(v, W) the pupil integral at v = alpha r and a defocus of W radians."""

    alpha: float
    phase: float
    phase_per_nm: float

    def __post_init__(self) -> None:
        self.scale = 1 / self.alpha
        self.far = (100 + 4 * abs(self.phase)) / self.alpha

    def information(self) -> Floats:
        if not self.phase:
            return np.array([self.alpha**2, self.alpha**2, 0])
        # Nodes crowd at the first dark rings, which are narrow near the focus and hold what is known of z there.
        v = (200 + 4 * abs(self.phase)) * np.linspace(0, 1, 100_001) ** 3
        field, radial, axial = self._amplitude(v)
        weight = v / np.abs(field) ** 2
        # The amplitude's slope splits into the part that is seen and that of its phase, whose integral has no tail.
        lateral = self.alpha**2 * (1 - 4 * np.trapezoid((field.conj() * radial).imag ** 2 * weight, v))
        depth = 8 * self.phase_per_nm**2 * np.trapezoid((field.conj() * axial).real ** 2 * weight, v)
        return np.array([lateral, lateral, depth])

    def rings(self, distance: float) -> Floats:
        count = 2 * int(_RINGS / 2 + (4 * abs(self.phase) + self.alpha * distance) / np.pi)
        return np.append(0, scipy.special.jn_zeros(1, count) / self.alpha)

    def density(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        r = np.hypot(x, y)
        field, radial, axial = self._amplitude(self.alpha * r)
        peak = self.alpha**2 / np.pi
        inwards = -2 * peak * self.alpha * (field.conj() * radial).real / r
        along = 2 * peak * self.phase_per_nm * (field.conj() * axial).real
        return peak * np.abs(field) ** 2, np.stack([inwards * x, inwards * y, along], axis=-1)

    def _amplitude(self, v: Floats) -> NDArray[np.complex128]:
        """U, dU/dv and dU/dW."""
        knots = np.arange(0, v.max() + 0.2, 0.1)
        nodes, weights = scipy.special.roots_legendre(int(0.35 * knots[-1] + 0.7 * abs(self.phase)) + 24)
        rho = (nodes + 1) / 2
        pupil = np.exp(1j * self.phase * rho**2) * rho * weights / 2
        even, odd = (bessel(np.outer(knots, rho)) for bessel in (scipy.special.j0, scipy.special.j1))
        table = np.stack([even @ pupil, -odd @ (rho * pupil), even @ (1j * rho**2 * pupil)])
        return np.asarray(scipy.interpolate.CubicSpline(knots, table, axis=1)(v))
