"""The contrast that a PSF model in focus leaves to a periodic detail."""

from punctum.psf import Psf


def finest_period(psf: Psf) -> float:
    return psf.finest_period()


def transfer_at(psf: Psf, period: float) -> float:
    return psf.transfer_at(period)
