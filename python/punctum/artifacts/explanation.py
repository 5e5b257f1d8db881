"""Explaining the wide-field image by the reconstruction, with every difference allowed that is not an artifact:
a smooth background, a smooth gain, the PSF's wings, and a bounded change of each structure's brightness."""

import math
from dataclasses import dataclass

import numpy as np

from punctum._core import artifacts as _kernels
from punctum.artifacts import robust
from punctum.artifacts.inputs import FINE
from punctum.artifacts.registration import Pair
from punctum.support.filters import Image, correlate

# Lengths are in units of the fitted blur.
_SMOOTHING = 0.7  # of a residual, before it is weighed
_BACKGROUND = 3
_GAIN = 10
_MODEL_ERROR = 0.025  # no PSF is Gaussian to better than this fraction of the signal
_ROUNDS = 30  # of reweighting; more would begin to explain artifacts too
_MOMENTUM = 0.7
_CURVATURE = np.array([1, -2, 1]) / math.sqrt(6)


@dataclass(frozen=True)
class SmoothFit:
    """``pair.wide`` is close to ``gain * blurred + background``."""

    blurred: Image
    gain: Image
    background: Image
    variance: Image  # of a wide-field pixel
    mismatch: Image  # the variance of a structure's brightness, over that brightness


def smoothed_variance(pair: Pair, variance: Image, width: float) -> Image:
    """The variance of independent pixels after a blur."""
    return pair.blur(variance, width / math.sqrt(2)) / (4 * math.pi * max(width, 0.3) ** 2)


def rim_of(pair: Pair) -> int:
    """How far the light from outside the field reaches in."""
    return math.ceil(2 * pair.sigma + 0.5)


class _LocalMean:
    """The weighted mean over the reach of the background."""

    def __init__(self, pair: Pair, weights: Image) -> None:
        self._pair, self._weights = pair, weights
        self._total = pair.blur(weights, _BACKGROUND * pair.sigma)

    def __call__(self, image: Image) -> Image:
        mean = self._pair.blur(self._weights * image, _BACKGROUND * self._pair.sigma)
        mean /= self._total
        return mean


def _pixel_variance(pair: Pair, blurred: Image) -> Image:
    """Camera noise, as a line in the brightness, from the part of the residual that is too fine for the optics."""
    noise = correlate(pair.wide - blurred, _CURVATURE, _CURVATURE, pair.threads)
    level = pair.blur(pair.wide, 1)
    level -= level.min()
    dark, slope = robust.fit_variance(noise, level, [np.ones_like(level), level], 1)
    variance = dark + slope * level
    variance = np.maximum(variance, 0.2 * np.median(robust.sample(variance)))
    power = np.square(blurred)
    return np.asarray(variance + _MODEL_ERROR**2 * (power + power.mean()))


def fit_smooth(pair: Pair) -> SmoothFit:
    """Alternates between the background, the gain and the scatter that is left, weighting outliers down."""
    wide, sigma, width = pair.wide, pair.sigma, _SMOOTHING * pair.sigma
    blurred = pair.scale * pair.projection(sigma)(pair.fine)
    variance = _pixel_variance(pair, blurred)
    camera = smoothed_variance(pair, variance, width)
    gain, background = np.ones_like(wide), pair.blur(wide - blurred, _BACKGROUND * sigma)
    scatter = camera + np.square(0.2 * blurred)
    for turn in range(1, 9):
        residual = wide - gain * blurred - background
        smooth = pair.blur(residual, width)
        if turn % 4 == 0:
            level = np.maximum(pair.blur(gain * blurred, width), 0)
            noise, counting, brightness = robust.fit_variance(smooth, level, [camera, level, level**2], rim_of(pair))
            mismatch = counting + brightness * level
            scatter = max(noise, 0.1) * camera + mismatch * level
        weights = 1 / (scatter + np.square(smooth) / 4)
        background += _LocalMean(pair, weights)(residual)
        if turn % 2 == 0:
            gain = np.maximum(_local_gain(pair, wide - background, blurred, weights, _GAIN * sigma, 0.05), 0.05)
    return SmoothFit(blurred, gain, background, variance, mismatch)


def _local_gain(pair: Pair, target: Image, source: Image, weights: Image | float, reach: float, prior: float) -> Image:
    """The factor from `source` to `target` within `reach`. It tends to 1 where there is nothing to go by."""
    weighted = weights * source
    power = pair.blur(weighted * source, reach)
    pull = prior * float(power.mean())
    return (pair.blur(weighted * target, reach) + pull) / (power + pull)


def counting_noise(pair: Pair, fit: SmoothFit) -> float:
    """The variance for each unit of brightness that comes from drawing the reconstruction out of few molecules.

    It is what a gain cannot absorb even if it follows each structure, so uneven brightness does not count.
    """
    signal, model, width = pair.wide - fit.background, fit.gain * fit.blurred, _SMOOTHING * pair.sigma
    model *= _local_gain(pair, signal, model, 1, 1.5 * pair.sigma, 1e-3)
    level = np.maximum(pair.blur(model, width), 0)
    terms = [smoothed_variance(pair, fit.variance, width), level]
    return robust.fit_variance(pair.blur(signal - model, width), level, terms, rim_of(pair))[1]


def reweight(pair: Pair, fit: SmoothFit, tolerance: float) -> tuple[Image, Image]:
    """Lets each fine pixel grow or fade by up to `tolerance`. Returns the structure and what stays unexplained."""
    sigma, width, project = pair.sigma, _SMOOTHING * pair.sigma, pair.projection(pair.sigma)
    # Negative pixels, which some reconstructions have, cannot be reweighted: they would make the step uphill.
    current = pair.fine * (pair.scale * fit.gain).repeat(FINE, axis=0).repeat(FINE, axis=1)
    fine = np.maximum(current, 0)
    fixed = project(np.minimum(current, 0, out=current))
    precision = np.where(pair.inside(rim_of(pair)), 1, np.float32(1e-3)) / fit.variance
    outlier = 1 / (9 * smoothed_variance(pair, fit.variance, width))
    structure = project(fine)
    curvature = project.transposed(precision * structure)
    stiffness: Image = 1 / (4 * math.pi * sigma**2 * fit.mismatch + 1e-9)
    factor, previous, rest = np.ones_like(fine), np.ones_like(fine), pair.wide - fit.background - fixed
    del current
    for turn in range(_ROUNDS + 1):
        residual = rest - structure
        weights = precision / (1 + outlier * np.square(pair.blur(residual, width)))
        local_mean = _LocalMean(pair, weights)
        if turn % 3 == 0:
            wings = np.stack([pair.blur(structure, times * sigma) - structure for times in (1, 2)])
            for wing in wings:
                wing -= local_mean(wing)
            near, far = robust.regress(residual.ravel(), wings.reshape(2, -1), weights.ravel()).tolist()
            residual -= near * wings[0] + far * wings[1]
        residual -= local_mean(residual)
        if turn < _ROUNDS:
            rest = structure + residual
            step = project.transposed(precision * residual)
            _kernels.reweight(fine, curvature, stiffness, tolerance, _MOMENTUM, factor, previous, step, pair.threads)
            structure = project(step)
    return structure + fixed, residual
