"""The camera's noise against its signal, measured on a movie.

In counts, ``variance = gain * (mean - zero)`` on any camera, where the gain is counts per photon, or twice that on an
EMCCD. The line is measured twice. `BlindMeter` assumes nothing about the sample. `SpotMeter` needs fitted spots and is
several times more precise; it also reads the noise's third moment, which tells the two kinds of camera apart.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from punctum.localization.sample import correlate

Images = NDArray[np.float32]

_CHI2_MEDIAN = 0.4549
_OUTLIER = 20  # times its expectation; a square of Gaussian noise passes this once in 100,000
_MAX_POINTS = 100_000
_STEP = 2


def _difference(order: int) -> NDArray[np.float64]:
    taps = np.array([(-1) ** i * math.comb(order, i) for i in range(order + 1)], np.float64)
    return np.asarray(taps / np.linalg.norm(taps))


def _redundancy(taps: NDArray[np.float64], power: int, step: int = 1) -> float:
    """Along one axis, how many filtered values tell as much about their `power` as one independent value."""
    return float(np.sum(np.correlate(taps, taps, "full")[(len(taps) - 1) % step :: step] ** power))


CORNER, CURVATURE = _difference(8), _difference(2)
_SLOPE = np.convolve(np.abs(_difference(7)), [1, -1])  # passes the frequencies that place a spot
_SLOPE = _SLOPE / np.linalg.norm(_SLOPE)


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    @property
    def relative_error(self) -> float:
        return self.error / self.value if self.value > 0 else math.inf

    def times(self, factor: float) -> "Estimate":
        return Estimate(factor * self.value, factor * self.error)


UNKNOWN = Estimate(0, math.inf)


@dataclass(frozen=True)
class Noise:
    """All in counts."""

    level: float
    """The typical background."""
    variance: Estimate
    """At that level."""
    gain: Estimate
    skew: Estimate = UNKNOWN
    """Third moment over variance, away from spots. It is the gain times the share of the variance that is shot
    noise, and half as much again on an EMCCD."""
    smoothing: float = 1
    """How much stronger the noise is at a spot's scale than from pixel to pixel. The numbers above allow for it."""

    @property
    def is_absent(self) -> bool:
        """As in a movie that was computed and not recorded."""
        return self.variance.value <= 1e-12 * self.level**2 and self.gain.value < 0.02

    @property
    def working_gain(self) -> float:
        """A gain that gives honest position errors, also where the movie leaves it open."""
        if self.gain.relative_error < 0.3:
            return self.gain.value
        # Then the spots add little to the noise of their background, and any likely value will do.
        spread = math.sqrt(self.variance.value)
        floor = max(self.skew.value, self.variance.value / self.level if self.level > spread else 0, spread / 100)
        return max(floor, self.gain.value if self.gain.relative_error < 1 else 0)


class BlindMeter:
    """Reads the variance in the corner of the spatial spectrum, which the optics leave all but empty, and on
    differences of successive frames, where fixed patterns cancel."""

    def __init__(self, run: int) -> None:
        self._run = run
        self._points: list[Images] = []
        self._edges: Images | None = None

    def add(self, counts: Images, residual: Images) -> None:
        """Narrow, bright spots do reach the corner, unless `residual` has them taken out."""
        square, mean = (
            self._squares(residual, CORNER, CORNER),
            _by_run(correlate(counts, CORNER**2, step=_STEP), self._run),
        )
        if self._run > 1:
            mean = (mean[:, 1:] + mean[:, :-1]) / 2
        known = ~np.isnan(square)
        self._points.append(np.stack([mean[known], square[known]]))
        if self._edges is None:  # the first frames suffice
            self._edges = np.stack(
                [self._squares(residual, *taps)[known] for taps in ((CORNER, _SLOPE), (_SLOPE, CORNER))]
            )

    def _squares(self, images: Images, down: NDArray[np.float64], across: NDArray[np.float64]) -> Images:
        noise = _by_run(correlate(images, down, across, _STEP), self._run)
        return np.asarray((noise[:, 1:] - noise[:, :-1]) ** 2 / 2 if self._run > 1 else noise**2)

    def _smoothing(self, quiet: NDArray[np.bool_], redundancy: float) -> float:
        """An amplifier too slow for its pixel rate, or resampling, takes noise out of the corner. Along the spectrum's
        two edges, which are also beyond the optics, that shows for each axis in turn."""
        assert self._edges is not None
        chosen = np.flatnonzero(quiet[: self._edges.shape[1]])
        chosen = chosen[:: len(chosen) // 40_000 + 1]
        if len(chosen) < 100 or (corner := float(np.median(self._points[0][1, chosen]))) <= 0:
            return 1
        ratios = np.median(self._edges[:, chosen], axis=1) / corner
        return float(np.prod(ratios[ratios > 1.1 + 3 * math.sqrt(5.4 * redundancy / len(chosen))]))

    def result(self) -> Noise | None:
        """None if the frames held too few pixels that could be read."""
        mean, square = np.concatenate(self._points, axis=1)
        if len(mean) < 20:
            return None
        pairs = self._run > 1
        redundancy = _redundancy(CORNER, 2, _STEP) ** 2 * (1.5 if pairs else 1)
        few = slice(None, None, len(mean) // 20_000 + 1)
        level, rough = float(np.median(mean[few])), float(np.median(square[few])) / _CHI2_MEDIAN

        # Noise in the local mean would flatten the line, so all that could be background becomes one point.
        jitter = math.sqrt(rough / (2 if pairs else 1)) * float(np.sum(CORNER**4))
        excess = mean - np.float32(level)
        apart = np.abs(excess) > 5 * jitter + 1e-6 * abs(level)
        shift, variance = _background(excess[~apart], square[~apart], redundancy)
        excess = excess[apart] - np.float32(shift)
        gain, smoothing = (
            _slope(excess, square[apart], excess, variance, redundancy),
            self._smoothing(~apart, redundancy),
        )
        return Noise(level + shift, variance.times(smoothing), _unsmoothed(gain, smoothing), smoothing=smoothing)


class SpotMeter:
    """Reads the variance in the curvature of what the fitted spots leave. Their image says where to look and how
    much each point counts, but the mean is the movie's own, so that wings and backgrounds are not left out."""

    def __init__(self, run: int, rough: Noise) -> None:
        self._run, self._level, self._gain = run, np.float32(rough.level), rough.working_gain
        self._background = rough.variance.value / self._gain + 2 * self._gain  # counts that double the variance
        self._on_spots: list[Images] = []
        self._beside: list[Images] = []
        self._cubes = np.zeros(3)  # their number, and the sums of squares and cubes

    def add(self, counts: Images, residual: Images, spots: Images) -> None:
        noise = correlate(residual, CURVATURE)
        excess, signal = correlate(counts, CURVATURE**2) - self._level, correlate(spots, CURVATURE**2)
        known, lit = ~np.isnan(noise), signal > 0.1 * self._background
        on_spots = np.flatnonzero(known & lit)
        self._on_spots.append(np.stack([excess.take(on_spots), noise.take(on_spots) ** 2, signal.take(on_spots)]))
        beside = (known & ~lit)[:, ::_STEP, ::_STEP]
        self._beside.append(np.stack([excess[:, ::_STEP, ::_STEP][beside], noise[:, ::_STEP, ::_STEP][beside] ** 2]))

        noise[signal > self._background] = np.nan
        if self._run >= 3:
            runs = _by_run(noise, self._run)
            noise = (runs[:, :-2] + runs[:, 2:] - 2 * runs[:, 1:-1]) * np.float32(6**-0.5)
        noise = noise[~np.isnan(noise)]
        squares = noise * noise
        if len(noise) and squares.max() > (limit := 100 * squares.mean()):
            noise, squares = noise[squares <= limit], squares[squares <= limit]
        self._cubes += len(noise), squares.sum(), np.einsum("i,i->", squares, noise)

    def refine(self, blind: Noise) -> Noise:
        """Its own gain replaces the blind one unless they disagree, as when the fits do not describe the spots."""
        # Curvature is read a seventh of the way from the corner's frequencies to a spot's.
        smoothing = blind.smoothing / (1 + (blind.smoothing - 1) / 7)
        gain = _unsmoothed(self._measure_gain(), smoothing)
        better = gain.error < blind.gain.error and abs(gain.value - blind.gain.value) < 3 * blind.gain.error
        return replace(blind, gain=gain if better else blind.gain, skew=self._skew().times(smoothing**0.3))

    def _measure_gain(self) -> Estimate:
        excess, square, signal = np.concatenate(self._on_spots, axis=1)
        beside = np.concatenate(self._beside, axis=1)
        if beside.shape[1] < 20:
            return UNKNOWN
        shift, variance = _background(beside[0], beside[1], _redundancy(CURVATURE, 2, _STEP) ** 2)
        # What a fit fails to describe grows as the square of the signal, so the brightest pixels count less.
        trust = 1 / (1 + signal / np.float32(300 * self._gain))
        return _slope(excess - np.float32(shift), square, signal, variance, _redundancy(CURVATURE, 2) ** 2, trust)

    def _skew(self) -> Estimate:
        count, squares, cubes = self._cubes
        if count < 100 or squares <= 0:
            return UNKNOWN
        axes = 3 if self._run >= 3 else 2
        response = float(np.sum(CURVATURE**3)) ** axes
        error = math.sqrt(6 * _redundancy(CURVATURE, 3) ** axes * squares) / count / abs(response)
        return Estimate(float(cubes / squares / response), float(error))


def _unsmoothed(gain: Estimate, smoothing: float) -> Estimate:
    """A tenth of the correction counts as an error, since the true shape of the smoothing is not known."""
    return Estimate(gain.value, math.hypot(gain.error, 0.1 * gain.value * math.log(smoothing))).times(smoothing)


def _by_run(images: Images, run: int) -> Images:
    return images.reshape(len(images) // run, run, *images.shape[1:])


def _background(excess: Images, square: Images, redundancy: float) -> tuple[float, Estimate]:
    """One point on the line: the mean of both, without outliers. A few counts have a long tail, so the cut is wide."""
    kept = square <= 5 * _OUTLIER * np.median(square[:: len(square) // 20_000 + 1]) / _CHI2_MEDIAN
    count = np.count_nonzero(kept)
    variance = float(np.sum(square * kept)) / count
    return float(np.sum(excess * kept)) / count, Estimate(variance, variance * math.sqrt(2 * redundancy / count))


def _slope(
    excess: Images, square: Images, guide: Images, background: Estimate, redundancy: float, trust: Images | None = None
) -> Estimate:
    """Of the line through the background. `guide` resembles the excess over it, and sets each point's weight."""
    if len(excess) < 10:
        return UNKNOWN
    thinning = len(excess) // _MAX_POINTS + 1
    excess, square, guide = (values[::thinning].copy() for values in (excess, square, guide))
    weight = guide if trust is None else guide * trust[::thinning]
    variance, few = background.value, slice(None, None, len(excess) // 10_000 + 1)
    far = np.abs(guide[few]) >= np.quantile(np.abs(guide[few]), 0.7)
    gain = float(np.median((square[few][far] / _CHI2_MEDIAN - variance) / guide[few][far]))
    least = 0.1 * variance + 1e-3 * float(np.median(square[few])) + 1e-20
    for _ in range(3):
        expected = np.maximum(variance + max(gain, 0) * guide, least)
        lever = weight / np.square(expected, dtype=np.float64) * (square < _OUTLIER * expected)
        information = float(np.sum(lever * excess))
        if information <= 0:
            return UNKNOWN
        gain = float(np.sum(lever * (square - variance))) / information
    # A real camera and sample can scatter more than the formula says, which shows between the sample's parts.
    parts = np.add.reduceat(lever * (square - variance - gain * excess), np.arange(10) * len(excess) // 10)
    formula = 2 * max(redundancy / thinning, 1) * float(np.sum((lever * expected) ** 2))
    scatter = math.sqrt(max(formula, float(np.sum(parts**2)) * 10 / 9))
    return Estimate(gain, math.hypot(scatter, float(lever.sum()) * background.error) / information)
