"""Starts that assume no shape, for rings and pairs, whose brightest patch is not their centre."""

import numpy as np
from numpy.typing import NDArray

from punctum.fitting.problem import Problem

_PIXELS_AT_ONCE = 2**20
_NAMES = ("x", "y", "photons", "background", "distance", "angle")


def moments(problem: Problem, only: NDArray[np.bool_]) -> dict[str, NDArray[np.float64]]:
    """The centre and sum of each spot's light, and the pair of points that would stretch it as much."""
    stack, camera, chosen = problem.stack, problem.camera, np.flatnonzero(only)
    offset, scale = (np.broadcast_to(value, stack.shape) for value in (camera.dark_counts, camera.photons_per_count))
    result = np.zeros((len(_NAMES), len(stack)))
    step = max(_PIXELS_AT_ONCE // (stack.shape[1] * stack.shape[2]), 1)
    for first in range(0, len(chosen), step):
        part = chosen[first : first + step]
        result[:, part] = _measure((stack[part] - offset[part]) * scale[part], camera.pixel_size)
    return dict(zip(_NAMES, result, strict=True))


def _measure(photons: NDArray[np.float64], pixel_size: float) -> list[NDArray[np.float64]]:
    y, x = (np.indices(photons.shape[1:]).reshape(2, -1) + 0.5) * pixel_size
    photons = photons.reshape(len(photons), -1)
    usable = np.abs(photons) < 1e15
    photons = np.where(usable, photons, 0)
    border = usable & ((x == x[0]) | (x == x[-1]) | (y == y[0]) | (y == y[-1]))
    background = np.maximum((photons * border).sum(axis=1) / np.maximum(border.sum(axis=1), 1), 0)[:, None]
    light = (photons - background) * usable
    floor = np.maximum(0.1 * light.max(axis=1, keepdims=True), 1.5 * np.sqrt(background))
    weights = np.maximum(light - floor, 0) + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    centre_x, centre_y = (weights * x).sum(axis=1), (weights * y).sum(axis=1)
    # As a complex square, the second moments lose their round part, which is the PSF's, and keep the pair's.
    stretch = (weights * (x - centre_x[:, None] + 1j * (y - centre_y[:, None])) ** 2).sum(axis=1)
    distance = np.maximum(2 * np.sqrt(np.abs(stretch)), 0.3 * pixel_size)
    return [centre_x, centre_y, np.maximum(light.sum(axis=1), 1), background[:, 0], distance, np.angle(stretch) / 2]
