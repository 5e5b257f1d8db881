"""Taking the noise of a limited number of frames out of a map.

A pixel's measured value is its true one plus noise of known size. How much the values scatter beyond that noise shows
how much the pixels really differ, and each is drawn towards its fellows by as much as is noise (empirical Bayes). A
sensor whose pixels are alike thus gets a flat map, and no map is worse than one number.
"""

import numpy as np

from punctum.support.robust import median
from punctum.support.types import Floats, Indices

# The rows and columns of the groups of pixels that may share a value: whole columns, whole rows, the columns of one of
# a sensor's parts, and regions.
_WHOLE = 2**31
_GROUPS = ((_WHOLE, 1), (1, _WHOLE), (32, 32), (128, 1), (8, 8), (1, 1))
_OUTSTANDING = 6  # standard errors; such a group is unlike the others, and is taken as measured
_BY_CHANCE = 2  # standard errors of a chi-square
_STEPS_PER_ERROR = 4  # of the histogram of variances
_KERNEL_ERRORS = 10
_ROUNDS = 300  # of expectation and maximization
_LEAST_VARIANCE = 0.01  # of the median


def denoised(values: Floats, weights: Floats, *, is_gaussian: bool = True) -> Floats:
    """The best estimate of a map, each of whose values has the variance ``1 / weights``. A weight may be 0.

    Unless the noise `is_gaussian`, a value that lies far out may do so by chance, and is drawn in like the rest.
    """
    outstanding = _OUTSTANDING if is_gaussian else np.inf
    estimate = np.full(values.shape, np.average(values, weights=weights))
    for height, width in _GROUPS:
        down, across = np.arange(values.shape[0]) // height, np.arange(values.shape[1]) // width
        labels = down[:, None] * (across[-1] + 1) + across
        estimate += _group_effects(labels.ravel(), (values - estimate).ravel(), weights.ravel(), outstanding)[labels]
    return estimate


def _group_effects(labels: Indices, residuals: Floats, weights: Floats, outstanding: float) -> Floats:
    precision = np.asarray(np.bincount(labels, weights), float)
    means = np.bincount(labels, weights * residuals) / np.where(precision > 0, precision, 1)
    scores = precision * means**2
    stands_out = scores > outstanding**2 * (1 + precision * _spread(scores, precision))
    spread = _spread(scores[~stands_out], precision[~stands_out])
    return np.where(stands_out, means, means * precision * spread / (1 + precision * spread))


def _spread(scores: Floats, precision: Floats) -> float:
    """The variance between groups, less what their noise may give by chance."""
    groups = np.count_nonzero(precision)
    return max(float((scores.sum() - groups - _BY_CHANCE * np.sqrt(2 * groups)) / precision.sum()), 0)


def denoised_variances(variances: Floats, freedom: int) -> Floats:
    """The best estimates of variances, whose distribution may have any shape, such as an sCMOS's long tail."""
    logs = np.log(np.maximum(variances, _LEAST_VARIANCE * median(variances)))
    step = np.sqrt(2 / freedom) / _STEPS_PER_ERROR
    bins = np.rint((logs - logs.min()) / step).astype(np.intp)
    counts = np.bincount(bins.ravel()).astype(float)
    errors = step * np.arange(-_KERNEL_ERRORS * _STEPS_PER_ERROR, _KERNEL_ERRORS * _STEPS_PER_ERROR + 1)
    likelihood = np.exp(freedom / 2 * (1 + errors - np.exp(errors)))  # of the logarithm of a chi-square
    likelihood /= likelihood.sum()

    middle = slice(len(errors) // 2, len(errors) // 2 + len(counts))  # of a full convolution

    def measured(true: Floats) -> Floats:
        return np.asarray(np.maximum(np.convolve(true, likelihood)[middle], 1e-300))

    prior = measured(counts)
    for _ in range(_ROUNDS):
        prior *= np.convolve(counts / measured(prior), likelihood[::-1])[middle]
    grid = np.exp(logs.min() + step * np.arange(len(counts)))
    return np.asarray((measured(prior * grid) / measured(prior))[bins])
