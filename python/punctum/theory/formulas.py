"""The closed formulas for the precision of a position that papers quote."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.psf import Psf
from punctum.support import checks
from punctum.support.types import Floats
from punctum.theory._arrays import broadcast, from_information
from punctum.theory.profiles import check_widths, gaussian_widths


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
    return from_information(photons / (along**2 + pixel_area / 12 + noise / _some(photons)))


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
    tau = 2 * np.pi * along * across * noise / (_some(photons) * pixel_area)
    if method == "mle":  # 1 + tau Li2(-1/tau), whose terms cancel for a large tau
        inverse = 1 / np.maximum(tau, 1e-300)
        small = np.minimum(inverse, 1)
        efficiency = np.where(tau > 1e3, small / 4 - small**2 / 9, 1 + scipy.special.spence(1 + inverse) / inverse)
    else:
        efficiency = 1 / (16 / 9 + 4 * tau)
    return from_information(photons * efficiency / (camera.excess * along**2))


def _spot(
    psf: Psf, camera: Camera, photons: ArrayLike, background: ArrayLike, z: ArrayLike, axis: str
) -> tuple[Floats, ...]:
    """Photons, background, and the widths along and across the axis."""
    check_widths(psf, camera)
    photons, background, z = broadcast(photons=photons, background=background, z=z)
    if angle := getattr(psf, "angle", 0):
        raise InputError(f"angle={angle:g}, but the formula needs the PSF's axes along x and y; crlb() gives its limit")
    widths = gaussian_widths(psf, z)
    return photons, background, *(widths if checks.choice("axis", axis, ("x", "y")) == "x" else widths[::-1])


def _some(photons: Floats) -> Floats:
    """Safe to divide by. With no photons the information is 0 whatever the quotient."""
    return np.where(photons > 0, photons, 1)
