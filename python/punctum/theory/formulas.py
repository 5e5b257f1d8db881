"""The closed formulas for the precision of a position that papers quote."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.psf import Psf
from punctum.support import checks
from punctum.support.types import Floats
from punctum.theory.arrays import broadcast, from_information
from punctum.theory.profiles import check_widths, gaussian_widths

_LARGE_TAU = 1e3  # beyond it the exact efficiency loses digits, and two terms of its series are good to 1e-6
_TINY = 1e-300  # stands for a tau of 0, so that it can be inverted


def thompson(
    psf: Psf, camera: Camera, photons: ArrayLike, background: ArrayLike = 0, *, z: ArrayLike = 0, axis: str = "x"
) -> Any:
    """The standard deviation along one axis in nm, by Thompson, Larson and Webb (2002).

    It is meant for least squares, but is up to 25% too low for it, and knows nothing of an EMCCD's excess noise.
    An Airy pattern counts as a Gaussian with sigma = 1.323 / alpha, and a read-noise map as its mean variance.
    """
    photons, background, along, across = _spot(psf, camera, photons, background, z, axis)
    pixel_area = camera.pixel_size**2
    noise = 8 * np.pi * along**3 * across * (background + camera.read_variance.mean()) / pixel_area
    return from_information(photons / (along**2 + pixel_area / 12 + noise / _nonzero(photons)))


def mortensen(
    psf: Psf,
    camera: Camera,
    photons: ArrayLike,
    background: ArrayLike = 0,
    method: str = "mle",
    *,
    z: ArrayLike = 0,
    axis: str = "x",
) -> Any:
    """The standard deviation along one axis in nm, by Mortensen, Churchman, Spudich and Flyvbjerg (2010).

    `method` is "mle" or "lsq". An EMCCD doubles the variance. The PSF and camera count as in `thompson`.
    """
    checks.choice("method", method, ("mle", "lsq", "least_squares"))
    photons, background, *widths = _spot(psf, camera, photons, background, z, axis)
    pixel_area = camera.pixel_size**2
    along, across = (np.sqrt(width**2 + pixel_area / 12) for width in widths)
    noise = background + camera.read_variance.mean() / camera.excess
    tau = 2 * np.pi * along * across * noise / (_nonzero(photons) * pixel_area)
    efficiency = _likelihood_efficiency(tau) if method == "mle" else 1 / (16 / 9 + 4 * tau)
    return from_information(photons * efficiency / (camera.excess * along**2))


def _likelihood_efficiency(tau: Floats) -> Floats:
    """Returns 1 + tau Li2(-1/tau), the share of the information that a background of tau leaves."""
    inverse = 1 / np.maximum(tau, _TINY)
    small = np.minimum(inverse, 1)
    series = small / 4 - small**2 / 9
    exact: Floats = 1 + scipy.special.spence(1 + inverse) / inverse
    return np.where(tau > _LARGE_TAU, series, exact)


def _spot(
    psf: Psf, camera: Camera, photons: ArrayLike, background: ArrayLike, z: ArrayLike, axis: str
) -> tuple[Floats, ...]:
    """Returns the photons, the background, and the widths along and across the axis."""
    check_widths(psf, camera)
    photons, background, z = broadcast(photons=photons, background=background, z=z)
    if psf.axes_angle:
        angle = Argument("angle", psf.axes_angle)
        raise InputError(angle, ", but the formula needs the PSF's axes along x and y; crlb() gives its limit")
    sigma_x, sigma_y = gaussian_widths(psf, z)
    if checks.choice("axis", axis, ("x", "y")) == "x":
        return photons, background, sigma_x, sigma_y
    return photons, background, sigma_y, sigma_x


def _nonzero(photons: Floats) -> Floats:
    """Makes the photons safe to divide by. With no photons the information is 0 whatever the quotient."""
    return np.where(photons > 0, photons, 1)
