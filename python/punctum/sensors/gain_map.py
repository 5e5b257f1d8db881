"""Each pixel's gain, relative to the typical one.

A pixel's noise shows its gain, but 1,000 frames give it only to 4.5%, and real pixels differ by less. Its mean, beside
its neighbours', is far more precise, but also holds any fine structure of the light. So the pattern of the means is
believed as far as the noise of all the pixels bears it out.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from punctum.sensors.lit import Level
from punctum.sensors.shrinkage import denoised
from punctum.sensors.transfer import Transfer
from punctum.support.robust import median
from punctum.support.types import Floats, Mask

_ROUGHNESS_SIDE = 7  # pixels
_ROUGHNESS_STEP = 3  # from one class of the pattern's local variance to the next
_LEAST_GAIN = 0.1  # relative; a pixel with less is dead, and its number must only stay positive


def relative_gains(levels: Sequence[Level], transfer: Transfer, read_variance: Floats, is_sound: Mask) -> Floats:
    sums, weights = np.zeros((2, *is_sound.shape))
    for level in levels:
        is_used = is_sound & (level.freedom > 0) & (level.light < transfer.limit)
        expected = np.where(is_used, transfer.variance_at(level.signal), 1)
        weight = is_used * level.freedom / 2 / (1 + read_variance / expected) ** 2
        sums += weight * (level.variance / expected - 1)
        weights += weight
    by_noise = sums / np.where(weights > 0, weights, 1)
    by_mean = _borne_out(_response_pattern(levels, transfer, read_variance, is_sound), by_noise, weights)
    rest = denoised(by_noise - by_mean, weights, is_gaussian=False)
    return np.asarray(np.maximum(1 + by_mean + rest, _LEAST_GAIN))


def _response_pattern(levels: Sequence[Level], transfer: Transfer, read_variance: Floats, is_sound: Mask) -> Floats:
    """How much brighter each pixel is than its neighbourhood, as a share of that, without the shot noise."""
    sums, weights = np.zeros((2, *is_sound.shape))
    for level in levels:
        light = level.light
        is_used = is_sound & (level.freedom > 0) & (light > 0) & (light < transfer.limit)
        per_square = is_used * level.frames / (transfer.slope * np.abs(light) + read_variance)
        sums += per_square * light * (level.image - light)
        weights += per_square * light**2
    return np.where(is_sound, denoised(sums / np.where(weights > 0, weights, 1), weights), 0)


def _borne_out(pattern: Floats, by_noise: Floats, weights: Floats) -> Floats:
    """The share of the pattern that is gain. It is found apart for rougher places, such as under a speck of dust."""
    if not pattern.any():
        return pattern
    roughness = ndimage.uniform_filter(pattern**2, _ROUGHNESS_SIDE)
    usual = median(roughness[pattern != 0])
    labels = np.rint(np.log(np.maximum(roughness / usual, 1)) / np.log(_ROUGHNESS_STEP)).astype(np.intp)
    precision = np.maximum(np.bincount(labels.ravel(), (weights * pattern**2).ravel()), 1e-12)
    shares = np.bincount(labels.ravel(), (weights * pattern * by_noise).ravel()) / precision
    shares *= shares**2 * precision / (1 + shares**2 * precision)  # one that is within its error counts less
    return np.asarray(np.clip(shares, 0, 1)[labels] * pattern)
