"""Each pixel's signal and shot noise under one lighting.

The light need be neither even nor steady. In each block of frames, a pixel's own trend is taken out, and so is whatever
a whole row does in a frame, which covers a flickering lamp under a rolling shutter too.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from punctum._core import noise_moments as core
from punctum.errors import InputError
from punctum.localization.source import Source
from punctum.localization.survey.sample import find_saturation
from punctum.sensors.dark import Dark
from punctum.sensors.reader import Reader
from punctum.support.robust import median
from punctum.support.types import Floats, Pixels

_NEIGHBOURHOOD = 7  # pixels along each side, over which a pixel's light is judged apart from its own gain
_LIT = 5  # times the read noise
_FEWEST_FOR_TREND = 6  # frames
_HEADROOM = 4.5  # standard deviations that a pixel's mean must keep from the ceiling
_CHANCE = 1e-7  # of a variance that is taken for a cosmic ray's, even in a pixel with...
_GAIN_SPREAD = 2  # ...this many times the typical gain
_SIGNIFICANT = 3.5  # standard errors of a correlation
_MOST_SHARED = 0.1  # of the variance; beyond, what is left of it after the correction would spoil the gain


@dataclass(frozen=True, kw_only=True)
class Level:
    """The moments of each pixel's readings in one movie, in counts. They are 0 where it has no `freedom`."""

    signal: Pixels
    """The mean, above the dark."""
    variance: Pixels
    """Above that of the dark, and as it was before any smear."""
    skew: Pixels
    """The third moment, which is NaN if two frames are all that there is."""
    freedom: Pixels
    """The degrees of freedom: about the number of frames in which the pixel was lit, and clear of the ceiling."""
    image: Pixels
    """The mean of all frames, above the dark."""
    correction: float
    """The factor on the variance for a smear, and for light that changed."""
    doubt: float
    """The relative error that such light may have left."""
    saturation: float | None
    """As the frames or their file show it."""
    ceiling: float
    """The most that a pixel could have read."""
    frames: int

    @cached_property
    def light(self) -> Pixels:
        """The signal that a typical pixel would have in each one's place."""
        return np.asarray(ndimage.uniform_filter(self.image, _NEIGHBOURHOOD))


def measure_level(source: Source, dark: Dark, saturation: float | None, reader: Reader) -> Level:
    count = len(source.stored)
    if count < 2:
        raise InputError("one frame shows no noise; record at least 2 under the same light, and better 100")
    sums = _Sums(dark)
    neighbours = np.zeros((4, 2))
    ceiling = math.inf
    for block in reader.blocks(source):
        saturation = saturation or find_saturation(block)
        ceiling = min(saturation or math.inf, _highest_reading(block, source.info.bit_depth))
        neighbours += sum(reader.in_bands(block, partial(sums.add, block, ceiling)))

    image = sums.image / count
    if median(image) < -least_light(dark):
        raise InputError("these frames are darker than the dark ones; the dark frames come first")
    if not sums.variance.any():
        raise InputError("no pixel is lit without being saturated; aim for 50 to 5,000 photons a pixel")
    correction, doubt = _correction(neighbours)
    freedom = np.maximum(sums.freedom, 1)
    return Level(
        signal=sums.signal / freedom,
        variance=correction * sums.variance / freedom,
        skew=sums.skew / freedom,
        freedom=sums.freedom,
        image=image,
        correction=correction,
        doubt=doubt,
        saturation=saturation,
        ceiling=ceiling,
        frames=count,
    )


def least_light(dark: Dark) -> float:
    """The weakest signal that counts as light, in counts."""
    return _LIT * math.sqrt(dark.typical_variance)


def _highest_reading(block: Pixels, bit_depth: int | None) -> float:
    if bit_depth and block.max() < 2**bit_depth:
        return float(2**bit_depth - 1)
    return float(np.iinfo(block.dtype).max) if block.dtype.kind in "iu" else math.inf


class _Sums:
    """The moments of the blocks, each times its degrees of freedom."""

    def __init__(self, dark: Dark) -> None:
        self._offset = dark.mean.astype(np.float32)
        self._dark_variance = dark.variance.astype(np.float32)
        self._least_signal = least_light(dark)
        self.signal, self.variance, self.skew, self.freedom, self.image = np.zeros((5, *dark.mean.shape), np.float32)

    def add(self, block: Pixels, ceiling: float, rows: slice) -> Floats:
        """Returns the band's `_neighbour_products`."""
        trend = _Trend.over(len(block))
        freedom = trend.freedom
        residuals, (signal, squares) = core.remove_trends(block[:, rows], self._offset[rows], trend.line)
        self.image[rows] += len(block) * signal

        is_used = signal > self._least_signal
        variance = squares / freedom
        if not (is_used & (variance > 0)).any():
            return np.zeros((4, 2))
        # Each choice rests on the variance that is expected. One by the pixel's own would favour quiet pixels.
        slope = median((variance / np.where(is_used, signal, 1))[is_used & (variance > 0)])
        slope *= freedom / special.chdtri(freedom, 0.5)
        expected = self._dark_variance[rows] + np.float32(slope) * np.maximum(signal, 0)
        is_used &= self._offset[rows] + signal + _HEADROOM * np.sqrt(expected) < ceiling
        is_used &= variance < _GAIN_SPREAD * special.chdtri(freedom, _CHANCE) / freedom * expected
        is_used &= np.count_nonzero(is_used, axis=1, keepdims=True) > 3  # fewer cannot be told from their row

        light = np.where(is_used, signal, 0)
        share = light / np.maximum(light.sum(axis=1, keepdims=True), self._least_signal)
        scale = 1 / np.sqrt(np.where(is_used, light * (1 - share), 1))
        squares, cubes, *products = core.sum_lit_residuals(residuals, share, scale)
        variance = squares / (freedom * (1 - share))
        skew = cubes / (trend.cubes * (1 - share) * (1 - 2 * share + 1e-6))

        weight = np.where(is_used, np.float32(freedom), 0)
        self.signal[rows] += weight * signal
        self.variance[rows] += weight * (variance - self._dark_variance[rows])
        self.skew[rows] += weight * skew
        self.freedom[rows] += weight
        return _neighbour_products(products, weight, share)


class _Trend(NamedTuple):
    """What is taken out of a pixel's readings: their mean and, if they are enough, a straight line."""

    line: NDArray[np.float32]
    """Of length 1, or all zeros."""
    freedom: int
    cubes: float
    """The sum of the cubed residuals, over the readings' third moment. Two frames show none, and have NaN."""

    @staticmethod
    @cache
    def over(frames: int) -> "_Trend":
        line = np.linspace(-1, 1, frames)
        line *= (frames >= _FEWEST_FOR_TREND) / np.linalg.norm(line)
        remover = np.eye(frames) - 1 / frames - np.outer(line, line)
        cubes = float(np.sum(remover**3)) if frames > 2 else math.nan
        return _Trend(line.astype(np.float32), round(remover.trace()), cubes)


def _neighbour_products(products: list[Pixels], freedom: Pixels, share: Pixels) -> Floats:
    """Of a pixel with itself, and with the next across, down and diagonally: the sum, and its degrees of freedom."""
    rows, columns = freedom.shape
    sums = np.zeros((4, 2))
    for index, (down, across) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)]):
        first = np.s_[: rows - down, : columns - across]
        second = np.s_[down:, across:]
        sums[index, 0] = products[index].sum()
        sums[index, 1] = np.minimum(freedom[first], freedom[second]).sum()
    if sums[0, 1]:  # taking out a row's sum has set its pixels against each other
        against = np.sqrt(share[:, 1:] * share[:, :-1]) / (1 - share[:, 1:])
        sums[1, 0] += sums[0, 0] / sums[0, 1] * float((against * freedom[:, 1:]).sum())
    return sums


def _correction(neighbours: Floats) -> tuple[float, float]:
    """The factor from a pixel's variance to its shot noise, and the relative error that may be left.

    Light that changes adds to the variance, and moves all neighbours together. A smear takes from the variance, and
    moves only the neighbours along an axis.
    """
    sums, freedom = neighbours.T
    means = sums / np.maximum(freedom, 1)
    correlations = means[1:] / means[0]
    errors = 1 / np.sqrt(np.maximum(freedom[1:], 1))
    across, down, diagonal = np.where(np.abs(correlations) > _SIGNIFICANT * errors, correlations, 0)
    if diagonal > _MOST_SHARED:
        raise InputError(
            "neighbouring pixels change together, so the scene moves or blinks, or the frames were smoothed; "
            "record something that keeps still, out of focus"
        )
    shared = diagonal - across * down if across or down else diagonal
    smear = sum(correlation - shared for correlation in (across, down) if correlation)
    return float(1 - shared + 2 * smear), abs(float(shared))
