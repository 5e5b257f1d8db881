"""The line of variance against mean, and a first guess at it that needs no model of the sample."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from punctum.localization.survey.sample import correlate
from punctum.support.types import Floats

Images = NDArray[np.float32]

MEDIAN_SQUARE = 0.4549  # of a standard normal variable
_FEWEST_POINTS = 10
_BRIGHT = 5  # standard deviations of the local mean
_MOST_PHOTONS = 1e4  # that a background is taken to have, where nothing shows the gain
_LEAST_GAIN = 0.02  # with no noise in the background, a smaller one is only what the spots leak


def difference(order: int) -> Floats:
    """Taps that keep the variance of white noise. The higher the order, the less they pass of the image."""
    taps = np.array([(-1) ** i * math.comb(order, i) for i in range(order + 1)], np.float64)
    return np.asarray(taps / np.linalg.norm(taps))


@dataclass(frozen=True, kw_only=True)
class NoiseLine:
    """In counts, as the highest spatial frequencies show it."""

    level: float
    """The typical background."""
    variance: float
    """At that level."""
    gain: float
    """The variance that each further count adds."""

    @property
    def unit(self) -> float:
        """The variance, or a little more: however dark it is, single photons make squares of about this size."""
        return self.variance + 0.5 * self.gain**2


def guess_line(counts: Images) -> NoiseLine | None:
    """From medians in the corner of the spectrum, which the optics leave nearly empty. Sharp spots do reach it, so the
    gain may be far too high. None if there is no noise, or too few pixels can be read."""
    taps = difference(8)
    mean = correlate(counts, taps**2, step=2)
    noise = correlate(counts, taps, step=2)
    if len(counts) > 1:  # fixed patterns cancel between frames
        mean = (mean[1:] + mean[:-1]) / 2
        noise = (noise[1:] - noise[:-1]) / math.sqrt(2)
    known = ~np.isnan(noise)
    mean = mean[known]
    variances = noise[known].astype(np.float64) ** 2 / MEDIAN_SQUARE
    if len(mean) < 2 * _FEWEST_POINTS:
        return None

    # In a crowd, only the darker half of the pixels is background.
    level, middle = map(float, np.quantile(mean, [0.25, 0.5]))
    variance = float(np.median(variances[mean <= middle]))
    rounding = 1e-6 * abs(level)
    height = mean - level
    bright = height > _BRIGHT * math.sqrt(variance) * np.sum(taps**4) + rounding
    gain = 0.0
    if np.count_nonzero(bright) >= _FEWEST_POINTS:
        bright &= height >= np.median(height[bright])
        gain = float(np.median((variances[bright] - variance) / height[bright]))
    if variance <= rounding**2 and gain < _LEAST_GAIN:
        return None
    # Offsets are seldom negative, so the background's own variance sets a floor.
    floor = variance / level if level > math.sqrt(variance) else 0
    return NoiseLine(level=level, variance=variance, gain=max(gain, floor, math.sqrt(variance / _MOST_PHOTONS)))
