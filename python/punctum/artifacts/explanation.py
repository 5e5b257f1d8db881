"""Explaining the wide-field image by the reconstruction.

Every difference is allowed that is not an artifact: a smooth background, a smooth gain, the PSF's wings, and a bounded
change of each structure's brightness. The constants are empirical. A freer fit raises fewer false alarms, but explains
more of the true artifacts away.
"""

import math
from dataclasses import dataclass

import numpy as np

from punctum._core import artifacts as _kernels
from punctum.artifacts import robust
from punctum.artifacts.fine_grid import FINE
from punctum.artifacts.registration import Pair
from punctum.support.filters import Image, correlate

# Lengths are in units of the fitted blur.
_SMOOTHING = 0.7  # of a residual, before it is weighed
_BACKGROUND = 3  # over which the background is smooth
_GAIN = 10  # over which the gain is smooth
_STRUCTURE_GAIN = 1.5  # of a gain that follows each structure

_MODEL_ERROR = 0.025  # no PSF is Gaussian to better than this fraction of the signal
_CURVATURE = np.array([1, -2, 1]) / math.sqrt(6)  # a second difference that keeps the variance of white noise
_LEAST_VARIANCE = 0.2  # of the median; a line through the variances may reach 0 in the dark
_NARROWEST_SMOOTHING = 0.3  # pixels; a narrower blur no longer averages anything

# The smooth fit.
_TURNS = 8  # Each updates the background, every second the gain, and every fourth the scatter.
_FIRST_SCATTER = 0.2  # of the brightness, until it has been measured
_LEAST_CAMERA_NOISE = 0.1  # of its first estimate, so that no weight is infinite
_LEAST_GAIN = 0.05
_GAIN_PRIOR = 0.05  # the pull of the gain towards 1, as a share of the image's mean power
_STRUCTURE_GAIN_PRIOR = 1e-3

# The reweighting.
_ROUNDS = 30  # More would begin to explain artifacts too.
_ROUNDS_PER_WINGS = 3  # The wings change slowly, and are costly to fit.
_MOMENTUM = 0.7
_RIM_WEIGHT = 1e-3
_OUTLIER_SIGMAS = 3  # A smoothed residual of this size has half the weight.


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
    return pair.blur(variance, width / math.sqrt(2)) / (4 * math.pi * max(width, _NARROWEST_SMOOTHING) ** 2)


def rim_of(pair: Pair) -> int:
    """How far the light from outside the field reaches in."""
    return math.ceil(2 * pair.sigma + 0.5)


class _LocalMean:
    """The weighted mean over the reach of the background."""

    def __init__(self, pair: Pair, weights: Image) -> None:
        self._pair = pair
        self._weights = weights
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
    dark, slope = robust.fit_variance(noise, level, [np.ones_like(level), level], rim=1)
    variance = dark + slope * level
    variance = np.maximum(variance, _LEAST_VARIANCE * np.median(robust.sample(variance)))
    power = np.square(blurred)
    return np.asarray(variance + _MODEL_ERROR**2 * (power + power.mean()))


def fit_smooth(pair: Pair) -> SmoothFit:
    """Alternates between the background, the gain and the scatter that is left, weighting outliers down."""
    wide = pair.wide
    sigma = pair.sigma
    width = _SMOOTHING * sigma
    blurred = pair.scale * pair.projection(sigma)(pair.fine)
    variance = _pixel_variance(pair, blurred)
    camera = smoothed_variance(pair, variance, width)
    gain = np.ones_like(wide)
    background = pair.blur(wide - blurred, _BACKGROUND * sigma)
    scatter = camera + np.square(_FIRST_SCATTER * blurred)
    for turn in range(1, _TURNS + 1):
        residual = wide - gain * blurred - background
        smooth = pair.blur(residual, width)
        if turn % 4 == 0:
            level = np.maximum(pair.blur(gain * blurred, width), 0)
            noise, counting, brightness = robust.fit_variance(smooth, level, [camera, level, level**2], rim_of(pair))
            mismatch = counting + brightness * level
            scatter = max(noise, _LEAST_CAMERA_NOISE) * camera + mismatch * level
        weights = 1 / (scatter + np.square(smooth) / 4)  # Cauchy's: half at two standard deviations
        background += _LocalMean(pair, weights)(residual)
        if turn % 2 == 0:
            gain = _local_gain(pair, wide - background, blurred, weights, reach=_GAIN * sigma, prior=_GAIN_PRIOR)
            gain = np.maximum(gain, _LEAST_GAIN)
    return SmoothFit(blurred=blurred, gain=gain, background=background, variance=variance, mismatch=mismatch)


def _local_gain(
    pair: Pair, target: Image, source: Image, weights: Image | float, *, reach: float, prior: float
) -> Image:
    """The factor from `source` to `target` within `reach`. It tends to 1 where there is nothing to go by."""
    weighted = weights * source
    power = pair.blur(weighted * source, reach)
    pull = prior * float(power.mean())
    return (pair.blur(weighted * target, reach) + pull) / (power + pull)


def counting_noise(pair: Pair, fit: SmoothFit) -> float:
    """The variance for each unit of brightness that comes from drawing the reconstruction out of few molecules.

    It is what a gain cannot absorb even if it follows each structure, so uneven brightness does not count.
    """
    signal = pair.wide - fit.background
    model = fit.gain * fit.blurred
    width = _SMOOTHING * pair.sigma
    model *= _local_gain(
        pair, signal, model, weights=1, reach=_STRUCTURE_GAIN * pair.sigma, prior=_STRUCTURE_GAIN_PRIOR
    )
    level = np.maximum(pair.blur(model, width), 0)
    terms = [smoothed_variance(pair, fit.variance, width), level]
    return robust.fit_variance(pair.blur(signal - model, width), level, terms, rim_of(pair))[1]


def reweight(pair: Pair, fit: SmoothFit, tolerance: float) -> tuple[Image, Image]:
    """Lets each fine pixel grow or fade by up to `tolerance`. Returns the structure and what stays unexplained."""
    sigma = pair.sigma
    width = _SMOOTHING * sigma
    project = pair.projection(sigma)
    # Negative pixels, which some reconstructions have, cannot be reweighted: they would make the step uphill.
    current = pair.fine * (pair.scale * fit.gain).repeat(FINE, axis=0).repeat(FINE, axis=1)
    fine = np.maximum(current, 0)
    fixed = project(np.minimum(current, 0, out=current))
    precision = np.where(pair.inside(rim_of(pair)), 1, np.float32(_RIM_WEIGHT)) / fit.variance
    outlier = 1 / (_OUTLIER_SIGMAS**2 * smoothed_variance(pair, fit.variance, width))
    structure = project(fine)
    curvature = project.transposed(precision * structure)
    stiffness: Image = 1 / (4 * math.pi * sigma**2 * fit.mismatch + 1e-9)
    factor = np.ones_like(fine)
    previous = np.ones_like(fine)
    rest = pair.wide - fit.background - fixed
    del current
    for turn in range(_ROUNDS + 1):
        residual = rest - structure
        weights = precision / (1 + outlier * np.square(pair.blur(residual, width)))
        local_mean = _LocalMean(pair, weights)
        if turn % _ROUNDS_PER_WINGS == 0:
            residual -= _wings(pair, structure, residual, weights, local_mean)
        residual -= local_mean(residual)
        if turn < _ROUNDS:
            rest = structure + residual
            step = project.transposed(precision * residual)
            _kernels.reweight(fine, curvature, stiffness, tolerance, _MOMENTUM, factor, previous, step, pair.threads)
            structure = project(step)
    return structure + fixed, residual


def _wings(pair: Pair, structure: Image, residual: Image, weights: Image, local_mean: _LocalMean) -> Image:
    """The part of the residual that two wider copies of the structure explain."""
    wings = np.stack([pair.blur(structure, times * pair.sigma) - structure for times in (1, 2)])
    for wing in wings:
        wing -= local_mean(wing)
    near, far = robust.regress(residual.ravel(), wings.reshape(2, -1), weights.ravel()).tolist()
    return np.asarray(near * wings[0] + far * wings[1])
