"""Separable filters on images, in float32. Images may have any type that the core reads, and any memory order."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum._core import filters as core
from punctum.support.types import Floats, Pixels

Image = NDArray[np.floating[Any]]  # float32, which NumPy's annotations lose track of beside Python's numbers

_GAUSSIAN_REACH = 3  # sigmas, beyond which lies 0.3% of the weight


class Band(NamedTuple):
    """A banded matrix: result i is the sum of ``weights[i]`` times the pixels from ``first[i]`` on."""

    first: NDArray[np.int32]
    weights: Image


def band(starts: NDArray[Any], width: int, length: int, weight: Callable[[Any, Any], NDArray[Any]]) -> Band:
    """The band over `length` pixels that covers `width` of them from each of the rising `starts`.

    ``weight(result, pixel)`` gets arrays of indices. Near the ends it is also asked for pixels outside that span.
    """
    width = min(width, length)
    first = np.clip(starts, 0, length - width).astype(np.int32)
    weights = weight(np.arange(len(first))[:, None], first[:, None] + np.arange(width))
    return Band(first, weights.astype(np.float32, copy=False))


def resample(image: Pixels, down: Band, across: Band, threads: int = 1) -> Image:
    """Applies one band down the columns, and another across the rows."""
    result: Image = core.resample(image[None], down, across, threads)[0]
    return result


def correlate(image: Pixels, down: ArrayLike, across: ArrayLike, threads: int = 1) -> Image:
    """As `scipy.ndimage.correlate1d` on both axes, with mirrored edges. Reverse the taps to convolve."""
    taps_down = np.asarray(down, np.float32)
    taps_across = np.asarray(across, np.float32)
    result: Image = core.correlate(image[None], taps_down, taps_across, threads)[0]
    return result


def blur(image: Pixels, sigma: float, threads: int = 1) -> Image:
    """A Gaussian blur with mirrored edges, cut at three `sigma` pixels."""
    taps = gaussian_taps(sigma)
    return correlate(image, taps, taps, threads)


def gaussian_taps(sigma: float) -> Floats:
    """A Gaussian sampled at whole pixels, with a sum of 1."""
    reach = math.ceil(_GAUSSIAN_REACH * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.asarray(taps / taps.sum())
