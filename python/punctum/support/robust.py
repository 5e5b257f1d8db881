"""Statistics that a few wild values do not move."""

import numpy as np
from numpy.typing import ArrayLike

_SIGMA_PER_MEDIAN = 1.4826  # of a normal law's absolute values


def robust_scatter(misses: ArrayLike) -> float:
    """The standard deviation of normal values whose mean is 0."""
    return _SIGMA_PER_MEDIAN * float(np.median(np.abs(misses)))


def median(values: ArrayLike) -> float:
    """Of finite values. It is several times quicker than `np.median`, which also seeks NaN and so cannot use SIMD."""
    flat = np.ravel(values)
    middle = flat.size // 2
    parted = np.partition(flat, middle)
    return (float(parted[: flat.size - middle].max()) + float(parted[middle])) / 2
