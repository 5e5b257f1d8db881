"""Starts that assume no shape, for rings and pairs, whose brightest patch is not their centre."""

import numpy as np

from punctum.fitting.problem import Problem
from punctum.support.types import Floats, Mask

_PIXELS_AT_ONCE = 2**20
_NAMES = ("x", "y", "photons", "background", "distance", "angle")

_MOST_PHOTONS = 1e15  # in a pixel; what is not below it is NaN, infinite or absurd
# Only light above a floor counts, so that noise far from the centre does not stretch the moments.
_FLOOR_IN_PEAKS = 0.1
_FLOOR_IN_DEVIATIONS = 1.5  # of the background's shot noise
_LEAST_WEIGHT = 1e-12  # gives an empty image its middle as the centre
_LEAST_DISTANCE = 0.3  # pixels; at a distance of 0 the image has no slope


def moments(problem: Problem, only: Mask) -> dict[str, Floats]:
    """The centre and sum of each spot's light, and the pair of points that would stretch it as much."""
    stack = problem.stack
    camera = problem.camera
    chosen = np.flatnonzero(only)
    offset = np.broadcast_to(camera.dark_counts, stack.shape)
    scale = np.broadcast_to(camera.photons_per_count, stack.shape)
    result = np.zeros((len(_NAMES), len(stack)))
    step = max(_PIXELS_AT_ONCE // (stack.shape[1] * stack.shape[2]), 1)
    for first in range(0, len(chosen), step):
        part = chosen[first : first + step]
        result[:, part] = _measure((stack[part] - offset[part]) * scale[part], camera.pixel_size)
    return dict(zip(_NAMES, result, strict=True))


def _measure(photons: Floats, pixel_size: float) -> list[Floats]:
    """Returns an array for each of `_NAMES`."""
    y, x = (np.indices(photons.shape[1:]).reshape(2, -1) + 0.5) * pixel_size
    photons = photons.reshape(len(photons), -1)
    is_usable = np.abs(photons) < _MOST_PHOTONS
    photons = np.where(is_usable, photons, 0)

    is_border = is_usable & ((x == x[0]) | (x == x[-1]) | (y == y[0]) | (y == y[-1]))
    border_mean = np.where(is_border, photons, 0).sum(axis=1) / np.maximum(is_border.sum(axis=1), 1)
    background = np.maximum(border_mean, 0)[:, None]
    light = np.where(is_usable, photons - background, 0)
    total = np.maximum(light.sum(axis=1), 1)

    floor = np.maximum(_FLOOR_IN_PEAKS * light.max(axis=1, keepdims=True), _FLOOR_IN_DEVIATIONS * np.sqrt(background))
    weights = np.maximum(light - floor, 0) + _LEAST_WEIGHT
    weights /= weights.sum(axis=1, keepdims=True)
    centre_x = (weights * x).sum(axis=1)
    centre_y = (weights * y).sum(axis=1)
    # As a complex square, the second moments lose their round part, which is the PSF's, and keep the pair's.
    stretch = (weights * (x - centre_x[:, None] + 1j * (y - centre_y[:, None])) ** 2).sum(axis=1)
    distance = np.maximum(2 * np.sqrt(np.abs(stretch)), _LEAST_DISTANCE * pixel_size)
    return [centre_x, centre_y, total, background[:, 0], distance, np.angle(stretch) / 2]
