"""The exposure that best shows a sample that bleaches. The question is from the notes of Andrew York's lab.

A short exposure has shot noise. A long one has bleaching noise: some emitters happen to last longer than others.
Exposures are in mean bleaching lifetimes, and `photons` is the mean detected from an emitter before it bleaches.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike

from punctum.deconvolution.operators import Array
from punctum.errors import Argument, InputError
from punctum.support import checks

Moments: TypeAlias = Callable[[Array], tuple[ArrayLike, ArrayLike]]

_SHORT = 5e-3  # lifetimes; below, the terms of the exact variance cancel, and its series is the more accurate
_MOST_PHOTONS = 1e15  # their best exposure still lies well within the grid
_LOG_EXPOSURES, _LOG_STEP = np.linspace(-25, 4, 117, retstep=True)  # the coarse search
_LOG_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Exposure:
    lifetimes: float
    snr: float
    """The signal-to-noise ratio of one emitter; n emitters have sqrt(n) times as much."""


def bleaching_moments(exposure: Array) -> tuple[Array, Array]:
    """The mean and the variance of the time for which an emitter shines, if it bleaches at a steady rate."""
    u = np.asarray(exposure, np.float64)
    series = u**3 * (1 / 3 - u / 3 + 11 / 60 * u**2 - 13 / 180 * u**3)
    return -np.expm1(-u), np.where(u < _SHORT, series, -np.expm1(-2 * u) - 2 * u * np.exp(-u))


def exposure_snr(
    exposure: ArrayLike, photons: float, transfer: ArrayLike = 1, moments: Moments = bleaching_moments
) -> Array:
    """The signal-to-noise ratio of one emitter.

    Parameters
    ----------
    transfer : float or array_like
        The optics' transfer function at the spatial frequency of interest, 1 at frequency 0. Several values are a band,
        over which 1 / SNR^2 is averaged.
    moments : callable
        From exposures to the mean and variance of the time spent shining, for other photophysics.
    """
    mean, variance = map(np.asarray, moments(checks.numbers("exposure", exposure, above=0)))
    transfer = checks.numbers("transfer", np.abs(transfer), above=0)
    shot = np.mean(transfer**-2) / checks.number("photons", photons, above=0)
    return np.asarray((shot / mean + variance / mean**2) ** -0.5)


def best_exposure(photons: float, transfer: ArrayLike = 1, moments: Moments = bleaching_moments) -> Exposure:
    """The exposure with the highest `exposure_snr`. For many photons it is sqrt(3 / photons) lifetimes."""
    if checks.number("photons", photons, above=0) > _MOST_PHOTONS:
        raise InputError(Argument("photons", photons), " must be at most 1e15; it is the yield of one emitter")

    def cost(logarithm: Array) -> Array:
        return -np.log(exposure_snr(np.exp(logarithm), photons, transfer, moments))

    best = _LOG_EXPOSURES[np.nanargmin(cost(_LOG_EXPOSURES))]
    bounds = best - _LOG_STEP, best + _LOG_STEP
    found = scipy.optimize.minimize_scalar(cost, bounds=bounds, options={"xatol": _LOG_TOLERANCE})
    return Exposure(lifetimes=float(np.exp(found.x)), snr=float(np.exp(-found.fun)))


def fused_snr(photons: float, transfer: ArrayLike = 1) -> Array:
    """The signal-to-noise ratio of one emitter when many short frames are fused, at each value of `transfer`."""
    seen = checks.number("photons", photons, above=0) * checks.numbers("transfer", np.abs(transfer)) ** 2
    return np.asarray(np.sqrt(seen / (np.sqrt(seen + 0.25) + 0.5)))
