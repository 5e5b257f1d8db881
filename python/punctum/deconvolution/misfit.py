"""Tells from the residual that a PSF does not describe an image, and where to stop then."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from punctum.deconvolution.counts import Counts
from punctum.deconvolution.operators import Array

_SURE = 4  # standard errors, which chance gives once in 30,000 images
_LEAST_CORRELATION = 0.05  # on a large image less can be significant, but it is too little to cost anything
_DARK = 0.1  # of the mean; it keeps stray photons in the dark from outweighing the rest
_ROUNDING = 1e-4  # of the brightest pixel; a smaller residual may be that of a float32 FFT
_DISCREPANCY = 2  # the usual factor of Morozov's principle, by which a fit stays above what cannot be explained
STALLED = 0.5
"""Of the misfit after half as many iterations; without noise, a doubling leaves a quarter."""


def leaves_a_pattern(counts: Counts, signal: Array, threads: int) -> bool:
    """Whether neighbouring pixels err in the same direction. `signal` is used up.

    A sound fit takes up some of the coarse noise, so its neighbours err in opposite directions if anything. The test
    needs no gain, and hot pixels or a pattern of the camera's do not pass for a misfit.
    """
    weights = signal + counts.background
    rounding = _ROUNDING * max(float(weights.max()), counts.mean) ** 0.5
    weights /= np.sqrt(np.maximum(weights, 0) + np.float32(_DARK * counts.mean))
    errors = counts.residual(signal, threads)
    errors *= weights
    del weights
    errors -= errors.mean()
    largest = max(float(errors.max()), -float(errors.min()))
    if largest <= rounding:
        return False
    errors /= largest  # so that fourth powers stay within float32
    total = variance = 0.0
    axes = [axis for axis in range(errors.ndim)[-2:] if errors.shape[axis] > 1]
    for axis in axes:
        lines = np.moveaxis(errors, axis, 0)
        products = lines[1:] * lines[:-1]
        total += float(products.sum(dtype=np.float64))
        variance += float(np.square(products, out=products).sum(dtype=np.float64))
    power = len(axes) * float(np.square(errors, out=errors).sum(dtype=np.float64))
    return bool(total > max(_SURE * variance**0.5, _LEAST_CORRELATION * power))


def iterations_to_discrepancy(counts: Counts, signals: Iterator[Array], iterations: int) -> int | None:
    """The first count whose misfit is near the last one's, or None if the misfit is still falling fast.

    What the whole run could not explain is treated as noise, and the steps that only chase it are left out.
    """
    misfits = np.array([counts.misfit(signal) for signal in islice(signals, iterations)])
    if misfits[-1] <= STALLED * misfits[len(misfits) // 2]:
        return None
    return int(np.argmax(misfits <= _DISCREPANCY * misfits[-1])) + 1
