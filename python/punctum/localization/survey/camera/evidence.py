"""The moments of a sample's noise, summed over classes of pixels that are expected to be alike.

A pixel's class follows from the fitted light and from the background of other frames, never from its own noise. What is
summed is all observed, the mean too, so a poor model costs precision and adds no bias. But light that the model misses
may leak through the filters and pass for noise. So the classes also sort pixels by how much light lies near them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from punctum._core import filters, noise_moments
from punctum.localization.survey.camera.noise_line import Images, NoiseLine, difference
from punctum.localization.survey.camera.smear import Smear, lagged_products
from punctum.localization.survey.sample import correlate, image_medians
from punctum.support.types import Floats, Mask, Pixels

Read = Callable[[int, int], Images]
"""Gives the counts of the frames from one number up to another, with NaN for what is no measurement."""
Draw = Callable[[int, int], list[Images]]
"""Gives the counts that the fitted spots put into these frames, and then those of the same spots in other shapes."""

CURVATURE = difference(2)
CORNER = difference(6)
"""It passes about a quarter of the light that `CURVATURE` does, and measures the variance less precisely."""
LAPLACIAN = np.array([8, *8 * [-1]]) / np.sqrt(72)
"""The taps of the filter for the third moment: a pixel, and its eight neighbours."""

_MARGIN = len(CORNER) // 2
_FEWEST_PIXELS = 12  # in a class
_GROUP = 32  # frames; each half is a run, whose background guides the other
_SHORTEST_RUN = 3  # frames; the difference of two has no third moment
_TILE_PIXELS = 2**17  # they stay in the cache
_FEWEST_ROWS = 64
_TIMES, _STRIPS = 8, 4  # the parts of a sample are so many sets of tiles, times so many strips of columns
_SMEAR_SHARE = 6  # the smear is measured on one in so many tiles, and on all once it shows
_STRIDE = 2  # filtered neighbours tell nearly the same of the variance
_BLUR = np.array([1, 2, 1], np.float32) / 4
_BLURRED_VARIANCE = float(np.sum(_BLUR**2)) ** 2
_WIDE = np.full(9, 1 / 9, np.float32)  # so wide that a pixel's own noise is lost in it
_SIGNIFICANT = 4.5  # standard deviations
_LOWER_QUARTILE_SQUARE = 0.1015  # of a standard normal variable
_MISFIT = 0.1  # the share of a fitted spot's light that its model may have wrong
_HALO = np.array([0.01, 0.2, 0.58, 0.2, 0.01], np.float32)  # the leak of a spot's rings
_FLOAT_PRECISION = 1e-6
# It puts the typical pixel in the middle of a class, so that slight unevenness of the offset splits none.
_MID_CLASS = 1.12
_LEAST_VARIANCE = 0.125  # of the unit


@dataclass(frozen=True, kw_only=True, eq=False)
class NoiseEvidence:
    """What one channel shows of its camera."""

    line: NoiseLine
    """By which the pixels were sorted. The sums of powers of the noise are in its unit."""
    sums: Floats
    """For each part, and each class with enough pixels, the sums of `punctum/noise_moments.hpp`."""
    stride: int
    """Between the pixels that were summed, along each axis."""
    lagged: Floats
    """From which the smear follows."""
    in_corner: Floats
    """The weighted products of the fitted light with the frames and with itself, in the corner of the spectrum."""
    shapes: int
    """How many shapes of the spots were mixed."""
    step: float
    """To which counts are rounded, or 0."""
    reaches_zero: bool
    """Whether the lowest count is 0, where a camera cuts its noise off."""


def gather_evidence(
    frames: Pixels,
    line: NoiseLine,
    read: Read,
    draw: Draw | None = None,
    *,
    every_pixel: bool = False,
) -> NoiseEvidence:
    """One pixel in four suffices for the variance; `every_pixel` halves the third moment's error."""
    sums = np.zeros((_TIMES * _STRIPS, noise_moments.VARIANCE_CLASSES * noise_moments.LEAK_CLASSES, noise_moments.SUMS))
    lagged = lagged_products(np.empty((0, 0, 0), np.float32))
    in_corner = np.zeros(2)
    phases = range(_STRIDE if every_pixel else 1)
    for index, (counts, *lights) in enumerate(_tiles(frames, read, draw)):
        rest = counts - lights[0]
        for row, column in product(phases, phases):
            if min(counts.shape[1] - row, counts.shape[2] - column) < len(CORNER):
                continue
            tile = _Tile([images[:, row:, column:] for images in (counts, rest, *lights)], line)
            tile.add_moments(sums, index % _TIMES)
            in_corner += tile.in_corner
            if row == column == 0 and (index % _SMEAR_SHARE == 0 or Smear.from_products(lagged).correlations.any()):
                lagged += lagged_products(tile.quiet_noise())
    some = frames.flat[:: frames.size // 5000 | 1]
    values = np.unique(some[np.isfinite(some)]).astype(np.float64)
    is_whole = len(values) > 0 and np.array_equal(values, np.rint(values))
    step = float(np.gcd.reduce(np.diff(values).astype(np.int64))) if is_whole else 0
    return NoiseEvidence(
        line=line,
        sums=sums[:, sums[..., 0].sum(axis=0) >= _FEWEST_PIXELS],
        stride=_STRIDE // len(phases),
        shapes=len(lights),
        lagged=lagged,
        in_corner=in_corner,
        step=step,
        reaches_zero=is_whole and bool(values[0] == 0),
    )


def _split(length: int, longest: int) -> Iterator[tuple[int, int]]:
    """Ranges of nearly equal length."""
    pieces = -(-length // longest)
    return pairwise(length * piece // pieces for piece in range(pieces + 1))


def _tiles(frames: Pixels, read: Read, draw: Draw | None) -> Iterator[list[Images]]:
    """The counts and the fitted light of a group of frames, in bands of rows that overlap by the filters' margins."""
    _, rows, columns = frames.shape
    for start, stop in _split(len(frames), _GROUP):
        counts = read(start, stop)
        lights = draw(start, stop) if draw else [np.zeros_like(counts)]
        for top, bottom in _split(rows - 2 * _MARGIN, max(_TILE_PIXELS // (len(counts) * columns), _FEWEST_ROWS)):
            yield [images[:, top : bottom + 2 * _MARGIN] for images in (counts, *lights)]


class _Tile:
    """Its images have every second row and column, within the margin that the filters need."""

    def __init__(self, images: list[Images], line: NoiseLine) -> None:
        counts, rest, *lights = images
        self._counts = counts
        self._rest = rest
        self._line = line
        half = len(counts) // 2
        self._runs = [slice(half), slice(half, None)] if half >= _SHORTEST_RUN else [slice(None)]

        blurred = _filtered(self._rest, _BLUR)
        self._levels = image_medians(blurred[:, ::2, ::2])
        blurred -= self._levels[:, None, None]
        np.copyto(blurred, 0, where=np.isnan(blurred))
        expected = _filtered(lights[0], _BLUR)
        missed = np.float32(_MISFIT) * expected
        for run, background in zip(self._runs, self._backgrounds(blurred), strict=True):
            blurred[run] -= background
            expected[run] += self._without_fixed_pattern(background)
        expected += self._levels[:, None, None]
        unexplained = blurred * self._stands_out(blurred, expected)
        self._variance = self._variance_at(expected + unexplained)
        missed += np.abs(unexplained)
        self._leak = filters.correlate(np.square(missed), _HALO, _HALO, 1)
        self._corner, self.in_corner = self._high_passed(lights, CORNER)
        self._curvature, _ = self._high_passed(lights, CURVATURE)

    def add_moments(self, sums: Floats, time: int) -> None:
        unit = np.float32(self._line.unit)
        inverse_spread = self._line.unit**-0.5
        laplacian = _filtered(self._rest, np.ones(3), inverse_spread * LAPLACIAN[1])
        laplacian += _centres(self._rest) * np.float32(inverse_spread * (LAPLACIAN[0] - LAPLACIAN[1]))
        mean = _filtered(self._counts, CURVATURE**2)
        corner_mean = _filtered(self._counts, CORNER**2)
        _, rows, columns = mean.shape
        part = np.tile(time * _STRIPS + np.arange(columns, dtype=np.int32) * _STRIPS // columns, rows)
        for run in self._runs:
            noise_moments.add(
                curvature=self._curvature[run],
                corner=self._corner[run],
                laplacian=laplacian[run],
                mean=mean[run],
                corner_mean=corner_mean[run],
                centre=_centres(self._counts[run]),
                variance=self._variance[run] * (_MID_CLASS / unit),
                leak=self._leak[run] / unit,
                level=self._levels[run],
                part=part,
                sums=sums,
            )

    def quiet_noise(self) -> Images:
        """Differences of successive frames in standard deviations, and NaN where light may leak into them."""
        noise = _inner(self._rest) - self._levels[:, None, None]
        variance = np.where(self._leak < self._variance, self._variance, np.float32(np.nan))
        if len(noise) > 1:
            noise = noise[1:] - noise[:-1]
            variance = variance[1:] + variance[:-1]
        spread = np.sqrt(variance).repeat(_STRIDE, axis=2).repeat(_STRIDE, axis=1)
        return np.asarray(noise / spread[:, : noise.shape[1], : noise.shape[2]])

    def _high_passed(self, lights: list[Images], taps: Floats) -> tuple[Images, Floats]:
        """A PSF's model is least true at high frequencies, so the mixture of shapes that fits best there is taken out.

        Also returns the weighted products of the fitted light with the frames and with itself.
        """
        scale = self._line.unit**-0.5
        noise = _filtered(self._counts, taps, scale)
        shapes = np.stack([_filtered(light, taps, scale).ravel() for light in lights])
        known = ~np.isnan(noise.ravel())
        weighted = shapes * (known * (np.float32(self._line.unit) / self._variance.ravel()))
        # A prior that is worth one pixel believes the model.
        normal = (weighted @ shapes.T).astype(np.float64) + np.eye(len(lights))
        seen = weighted @ np.where(known, noise.ravel(), np.float32(0)) + np.eye(len(lights))[0]
        mixture = np.linalg.lstsq(normal, seen, rcond=_FLOAT_PRECISION)[0]
        noise -= (mixture.astype(np.float32) @ shapes).reshape(noise.shape)
        return noise, np.array([seen[0], normal[0, 0]])

    def _variance_at(self, counts: Images) -> Images:
        line = self._line
        variance = np.float32(line.gain) * counts
        variance += np.float32(line.unit - line.gain * line.level)
        return variance.clip(np.float32(_LEAST_VARIANCE * line.unit), np.float32(np.inf), out=variance)

    def _backgrounds(self, blurred: Images) -> list[Images]:
        """For each run, an image of its background that is independent of its noise."""
        own = []
        for run in self._runs:
            darkest = blurred[run].min(axis=0)
            spread = np.sqrt(np.float32(_BLURRED_VARIANCE) * self._variance_at(darkest + self._levels[run].max()))
            own.append(np.minimum(blurred[run], darkest + np.float32(_SIGNIFICANT) * spread).mean(axis=0))
        return own[::-1] if len(own) > 1 else [filters.correlate(own[0][None], _WIDE, _WIDE, 1)[0]]

    def _without_fixed_pattern(self, background: Images) -> Images:
        """Faint detail may be the pixels' own offsets. Sorted by it, classes would differ in mean but not in noise."""
        detail = background - filters.correlate(background[None], _BLUR, _BLUR, 1)[0]
        is_faint = np.square(detail) < _SIGNIFICANT**2 * _BLURRED_VARIANCE * self._line.unit
        return np.asarray(background - detail * is_faint)

    def _stands_out(self, blurred: Images, expected: Images) -> Mask:
        """Stripes and smear add to the noise of a blurred image, so its own spread counts where that is larger."""
        squares = np.square(blurred) / self._variance_at(expected)
        some = squares.ravel()[:: squares.size // 2000 | 1]
        seen = np.partition(some, len(some) // 4)[len(some) // 4] / _LOWER_QUARTILE_SQUARE
        return np.asarray(squares > np.float32(_SIGNIFICANT**2 * max(seen, _BLURRED_VARIANCE)))


def _inner(images: Images, margin: int = _MARGIN) -> Images:
    return images[:, margin : images.shape[1] - margin, margin : images.shape[2] - margin]


def _centres(images: Images) -> Images:
    return _inner(images)[:, ::_STRIDE, ::_STRIDE]


def _filtered(images: Images, taps: Floats | Images, scale: float = 1) -> Images:
    both = taps.astype(np.float64)
    return correlate(_inner(images, _MARGIN - len(taps) // 2), scale * both, both, _STRIDE)
