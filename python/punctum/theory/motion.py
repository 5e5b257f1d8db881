"""What diffusion during the exposure does to a spot, and to the precision of its mean position."""

import math

from punctum.errors import Argument, InputError, MissingArgument
from punctum.psf import Gaussian, Psf

_SQUARE_NM_PER_SQUARE_MICROMETRE = 1e6
_LOPSIDED = 0.09  # a path is no Gaussian, which moves a fit by this times blur / width; measured on simulated paths


def check_diffusion(psf: Psf, exposure: float | None, distance: float | None) -> None:
    """Refuses a set-up for which the blur of a diffusing emitter is not known."""
    if exposure is None:
        raise MissingArgument(Argument("diffusion"), " needs the ", Argument("exposure"), ", in seconds")
    if distance is not None:
        raise InputError(Argument("diffusion"), " is for one emitter, so leave out the ", Argument("distance"))
    if psf.has_depth or not psf.has_density:
        raise InputError(Argument("diffusion"), " needs a Gaussian or an Airy pattern")


def blur_variance(diffusion: float, exposure: float) -> float:
    """The variance in nm² of a Brownian path about its own mean, along one axis."""
    return _SQUARE_NM_PER_SQUARE_MICROMETRE * diffusion * exposure / 3


def blurred_psf(psf: Psf, blur: float) -> Gaussian:
    """The Gaussian that stands in for the PSF, widened by the variance `blur`."""
    along_x, along_y = (math.sqrt(float(width) ** 2 + blur) for width in psf.gaussian_widths())
    return Gaussian((along_x, along_y))


def path_errors(psf: Psf, blur: float) -> dict[str, float]:
    """The error along x and y that the path's own shape adds, and that no number of photons removes."""
    widths = blurred_psf(psf, blur).gaussian_widths()
    return {axis: _LOPSIDED * blur / float(width) for axis, width in zip("xy", widths, strict=True)}
