"""How far the noise of one pixel spreads into its neighbours, as with a fast readout, or after a filter."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from punctum.localization.survey.camera.noise_line import Images, difference
from punctum.localization.survey.sample import correlate
from punctum.support.types import Floats

_LAGS = (0, 1, 2, 5)  # pixels; what still correlates at the last is a stripe, and no smear
_HIGH_PASS = difference(8)
_SAME = np.eye(len(_HIGH_PASS))[len(_HIGH_PASS) // 2]
_REDUNDANCY = 5.5  # filtered values that tell as much as an independent one
_LEFT_BY_SPOTS = 0.006  # the correlation that faint light may leave
_SIGNIFICANT = 3.5  # standard errors
_UNKNOWN_SHAPE = 0.07  # the share of its correction that a smear of another shape may change
_LEAST_POWER = 0.05  # of what was expected; what lies below it is no noise, but rounding or the tails of fits
_OUTLIER = 6  # standard deviations


def lagged_products(noise: Images) -> Floats:
    """For each axis and lag, the sum of products of the noise, high-passed along the other axis, and their number."""
    sums = np.zeros((2, len(_LAGS), 2))
    if min(noise.shape[1:]) < len(_HIGH_PASS) + _LAGS[-1]:
        return sums
    for axis, taps in enumerate(((_SAME, _HIGH_PASS), (_HIGH_PASS, _SAME))):
        filtered = correlate(noise, *taps)
        known = np.abs(filtered) < _OUTLIER
        np.copyto(filtered, 0, where=~known)
        # With the last pixels of each line left out of the first factor, no pair wraps around.
        ends = (slice(None),) * (axis + 1) + (slice(-_LAGS[-1], None),)
        first = filtered.copy()
        first[ends] = 0
        is_first = known.copy()
        is_first[ends] = False
        for index, lag in enumerate(_LAGS):
            shift = lag * (1 if axis else filtered.shape[2])
            early = slice(filtered.size - shift)
            sums[axis, index, 0] = np.dot(first.ravel()[early], filtered.ravel()[shift:])
            sums[axis, index, 1] = np.count_nonzero(is_first.ravel()[early] & known.ravel()[shift:])
    return sums


@dataclass(frozen=True)
class Smear:
    correlations: Floats
    """For each axis, at one pixel and at two. Those that are not significant are zero."""
    error: float

    @classmethod
    def from_products(cls, sums: Floats) -> "Smear":
        means = sums[..., 0] / np.maximum(sums[..., 1], 1)
        covariances = means[:, :-1] - means[:, -1:]
        if not np.all(covariances[:, 0] > 0):
            return cls(np.zeros((2, 2)), 0)
        correlations = covariances[:, 1:] / np.maximum(covariances[:, :1], _LEAST_POWER)
        noisy = sums[..., 1].min() * np.clip(covariances[:, 0].min(), _LEAST_POWER, 1)  # in the dark, few pixels are
        error = math.hypot(math.sqrt(2 * _REDUNDANCY / max(noisy, 1)), _LEFT_BY_SPOTS)
        return cls(np.where(np.abs(correlations) > _SIGNIFICANT * error, correlations, 0), error)

    @cached_property
    def variance_factor(self) -> float:
        """The noise's power at a spot's scale, over that which a second difference passes."""
        return self.factor_for(difference(2))

    def factor_for(self, taps: Floats) -> float:
        return float(np.prod(self._low_power / self._power_through(taps)))

    @cached_property
    def third_factor(self) -> float:
        """Likewise for the third moment, which follows the cube of the share that a pixel keeps."""
        return float(np.prod(self._low_power**2))

    @cached_property
    def relative_error(self) -> float:
        """Of `variance_factor`."""
        low = 2 / self._low_power[:, None]
        high = np.array([4 / 3, -1 / 3]) / self._power_through(difference(2))[:, None]
        sampling = self.error * float(np.linalg.norm((low + high)[self.correlations != 0]))
        return math.hypot(sampling, _UNKNOWN_SHAPE * math.log(self.variance_factor))

    @cached_property
    def _low_power(self) -> Floats:
        return np.asarray(np.maximum(1 + 2 * self.correlations.sum(axis=1), _LEAST_POWER))

    def _power_through(self, taps: Floats) -> Floats:
        by_lag = np.correlate(taps, taps, "full")[len(taps) :][:2]
        return np.asarray(np.maximum(1 + 2 * self.correlations @ by_lag, _LEAST_POWER))
