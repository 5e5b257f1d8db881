"""Checks that a PSF can answer what the limits ask of it."""

import numpy as np
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import check_optics
from punctum.psf import Psf, Scope
from punctum.support import checks
from punctum.support.types import Floats


def check_depth(psf: Psf, z: ArrayLike) -> None:
    """Refuses a z other than 0 for a PSF that does not change with depth."""
    checks.instance("psf", psf, Psf, "Gaussian(130)")
    if np.any(z) and not psf.has_depth:
        first = np.ravel(z)[np.flatnonzero(z)[0]]
        raise InputError(
            Argument("z", first),
            f" needs a PSF that changes with depth (Born-Wolf or astigmatic), which {type(psf).__name__} does not",
        )


def check_widths(psf: Psf, camera: Camera) -> None:
    """Refuses a PSF that is far narrower than a pixel, and so in the wrong unit."""
    check_optics(psf, camera)
    psf.model(camera.pixel_size, (), Scope(camera.pixel_size))


def gaussian_widths(psf: Psf, z: ArrayLike = 0) -> tuple[Floats, Floats]:
    """`Psf.gaussian_widths` for a PSF and a z that have not been checked."""
    check_depth(psf, z)
    return psf.gaussian_widths(z)
