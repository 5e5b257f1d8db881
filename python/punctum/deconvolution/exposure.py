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
from punctum.errors import InputError
from punctum.support import checks

Moments: TypeAlias = Callable[[Array], tuple[ArrayLike, ArrayLike]]


@dataclass(frozen=True)
class Exposure:
    lifetimes: float
    snr: float
    """Of one emitter; n emitters have sqrt(n) times as much."""


def bleaching_moments(exposure: Array) -> tuple[Array, Array]:
    """The mean and the variance of the time for which an emitter shines, if it bleaches at a steady rate."""
    u = np.asarray(exposure, np.float64)
    series = u**3 * (1 / 3 - u / 3 + 11 / 60 * u**2 - 13 / 180 * u**3)
    return -np.expm1(-u), np.where(u < 5e-3, series, -np.expm1(-2 * u) - 2 * u * np.exp(-u))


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
    shot = np.mean(checks.numbers("transfer", np.abs(transfer), above=0) ** -2) / checks.number(
        "photons", photons, above=0
    )
    return np.asarray((shot / mean + variance / mean**2) ** -0.5)


def best_exposure(photons: float, transfer: ArrayLike = 1, moments: Moments = bleaching_moments) -> Exposure:
    """The exposure with the highest `exposure_snr`. For many photons it is sqrt(3 / photons) lifetimes."""

    if checks.number("photons", photons, above=0) > 1e15:
        raise InputError(f"photons={photons:g} must be at most 1e15; it is the yield of one emitter")

    def cost(logarithm: Array) -> Array:
        return -np.log(exposure_snr(np.exp(logarithm), photons, transfer, moments))

    grid = np.linspace(-25, 4, 117)
    best = grid[np.nanargmin(cost(grid))]
    found = scipy.optimize.minimize_scalar(cost, bounds=(best - 0.25, best + 0.25), options={"xatol": 1e-9})
    return Exposure(float(np.exp(found.x)), float(np.exp(-found.fun)))


def fused_snr(photons: float, transfer: ArrayLike = 1) -> Array:
    """The signal-to-noise ratio of one emitter when many short frames are fused, at each value of `transfer`."""
    seen = checks.number("photons", photons, above=0) * checks.numbers("transfer", np.abs(transfer)) ** 2
    return np.asarray(np.sqrt(seen / (np.sqrt(seen + 0.25) + 0.5)))
