"""The contrast that a PSF model in focus leaves to a periodic detail."""

import math

from punctum.errors import InputError
from punctum.psf import Airy, BornWolf, Gaussian, Psf


def finest_period(psf: Psf) -> float:
    """In nm: Abbe's limit, or where a Gaussian leaves 3% of the contrast."""
    if isinstance(psf, Airy | BornWolf):
        return math.pi / psf.alpha
    if isinstance(psf, Gaussian):
        return math.pi * max(psf.sigma_x, psf.sigma_y) * math.sqrt(-2 / math.log(0.03))
    raise InputError(f"the transfer function is known for Gaussian, Airy and BornWolf PSFs, not {type(psf).__name__}")


def transfer_at(psf: Psf, period: float) -> float:
    frequency = finest_period(psf) / period
    if isinstance(psf, Gaussian):
        return math.pow(0.03, frequency**2)
    angle = math.acos(min(frequency, 1))
    return (2 * angle - math.sin(2 * angle)) / math.pi
