"""The camera's noise against its signal, measured on a movie.

In counts, ``variance = gain * (mean - zero)`` on any camera, where the gain is counts per photon, or twice that on an
EMCCD. The line is measured twice. `BlindMeter` assumes nothing about the sample. `SpotMeter` needs fitted spots and is
several times more precise; it also reads the noise's third moment, which tells the two kinds of camera apart.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from punctum.localization.survey.sample import correlate

Images = NDArray[np.float32]
Taps = NDArray[np.float64]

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
_GLOW = np.abs(_difference(8))
_GLOW_HEIGHT = 3.8  # standard deviations


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    @property
    def relative_error(self) -> float:
        return self.error / self.value if self.value > 0 else math.inf

    def __post_init__(self) -> None:
        vars(self).update(value=float(self.value), error=float(self.error))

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
    in_steps: bool | None = None
    """Whether counts come in whole photons, which a multiplication register smears. It shows only in the dark."""
    reaches_zero: bool = False
    """Many pixels are 0, so that read noise may have been cut off there."""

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
        mean, square = self._moments(counts, residual, CORNER, CORNER)
        known = ~np.isnan(square)
        self._points.append(np.stack([mean[known], square[known]]))
        if self._edges is None:  # the first frames suffice
            edges = [self._moments(counts, residual, *taps) for taps in ((CORNER, _SLOPE), (_SLOPE, CORNER))]
            self._edges = np.stack([[values[known] for values in edge] for edge in edges], axis=1)

    def _moments(self, counts: Images, residual: Images, down: Taps, across: Taps) -> tuple[Any, Any]:
        """The local mean, and a square whose expectation is the variance at that mean."""
        mean = _by_run(correlate(counts, down**2, across**2, _STEP), self._run)
        noise = _by_run(correlate(residual, down, across, _STEP), self._run)
        if self._run == 1:
            return mean, noise**2
        return (mean[:, 1:] + mean[:, :-1]) / 2, (noise[:, 1:] - noise[:, :-1]) ** 2 / 2

    def _smoothing(self, level: float, within: float, redundancy: float) -> float:
        """An amplifier too slow for its pixel rate, or resampling, takes noise out of the corner. Along the spectrum's
        two edges, which are also beyond the optics, that shows for each axis in turn."""
        assert self._edges is not None
        means, squares = self._edges
        chosen = np.flatnonzero((np.abs(np.vstack([means, self._points[0][:1]]) - level) < within).all(axis=0))
        chosen = chosen[:: len(chosen) // 40_000 + 1]
        if len(chosen) < 100 or (corner := float(np.median(self._points[0][1, chosen]))) <= 0:
            return 1
        ratios = np.median(squares[:, chosen], axis=1) / corner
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

        excess = mean - np.float32(level)
        bright = excess >= np.quantile(excess[few], 0.99)
        rise, height = float(np.median(square[bright])) / _CHI2_MEDIAN - rough, float(np.median(excess[bright]))
        count = max(rise, 0) / height if height > 0 else 0  # roughly the gain: the step that one photon makes

        # Noise in the local mean would flatten the line, so all that could be background becomes one point.
        jitter = math.sqrt(rough / (2 if pairs else 1)) * float(np.sum(CORNER**4))
        apart = np.abs(excess) > 5 * jitter + 0.3 * count + 1e-6 * abs(level)
        shift, variance = _background(excess[~apart], square[~apart], redundancy, count)
        excess = excess[apart] - np.float32(shift)
        gain = _slope(excess, square[apart], excess, variance, redundancy)
        # The noise of a few counts, or between crowded spots, is far from Gaussian and its medians cannot be compared.
        is_even = (
            variance.value > 0.5 * min(count, gain.value) ** 2
            and np.quantile(square[few], 0.25) > 0.15 * _CHI2_MEDIAN * rough
        )
        smoothing = self._smoothing(level, 5 * jitter, redundancy) if is_even else 1
        return Noise(level + shift, variance.times(smoothing), _unsmoothed(gain, smoothing), smoothing=smoothing)


class SpotMeter:
    """Reads the variance in the curvature of what the fitted spots leave. Their image says where to look and how
    much each point counts, but the mean is the movie's own, so that wings and backgrounds are not left out."""

    def __init__(self, run: int, rough: Noise) -> None:
        self._run, self._level, self._gain = run, np.float32(rough.level), rough.working_gain
        self._background = rough.variance.value / self._gain + 2 * self._gain  # counts that double the variance
        self._on_spots: list[Images] = []
        self._beside: list[Images] = []
        self._fractions = np.zeros(2)  # pixels that hold half the gain, and all of it
        # Pixels, those that were used, the sums of their squares and cubes, and the scatter of the last.
        self._cubes = np.zeros(5)

    def add(self, counts: Images, residual: Images, spots: Images) -> None:
        noise = correlate(residual, CURVATURE)
        excess, signal = correlate(counts, CURVATURE**2) - self._level, correlate(spots, CURVATURE**2)
        known, lit = ~np.isnan(noise), signal > 0.1 * self._background
        on_spots = np.flatnonzero(known & lit)
        self._on_spots.append(np.stack([excess.take(on_spots), noise.take(on_spots) ** 2, signal.take(on_spots)]))
        beside = (known & ~lit)[:, ::_STEP, ::_STEP]
        self._beside.append(np.stack([excess[:, ::_STEP, ::_STEP][beside], noise[:, ::_STEP, ::_STEP][beside] ** 2]))

        faint = (counts[:, 1:-1, 1:-1][lit] - self._level + self._background) / self._gain - 2
        self._fractions += [np.count_nonzero(np.abs(faint - centre) < 0.2) for centre in (0.5, 1)]

        self._add_cubes(residual / np.float32(self._gain), spots / np.float32(self._gain))

    def _add_cubes(self, residual: Images, spots: Images) -> None:
        """In units of the gain. Pixels are weighted before they are filtered, since the filter's taps have both signs
        and only their whole sum has a known third moment. A pixel counts by its inverse squared variance."""
        if self._run < 3:
            return
        runs, lit = _by_run(residual, self._run), _by_run(spots, self._run)
        dark = np.float32(self._background / self._gain)
        variance = np.fmax(dark + runs.mean(axis=1, keepdims=True) - self._level / np.float32(self._gain), dark / 3)
        change = (runs[:, :-2] + runs[:, 2:] - 2 * runs[:, 1:-1]) * np.float32(6**-0.5)
        quiet = (np.maximum(np.maximum(lit[:, :-2], lit[:, 2:]), lit[:, 1:-1]) < dark / 2) & (
            change * change < 60 * variance
        )
        change = np.where(quiet, change, np.float32(0))
        quiet &= ~_near_light(change, variance)
        change *= quiet
        cubed, squared = (
            correlate((change * variance ** np.float32(power)).reshape(-1, *change.shape[2:]), CURVATURE).ravel()
            for power in (-2 / 3, -1)
        )
        cubes = cubed * cubed * cubed
        self._cubes += (
            quiet.size,
            np.count_nonzero(quiet),
            np.einsum("i,i->", squared, squared),
            cubes.sum(),
            np.einsum("i,i->", cubes, cubes),
        )

    def refine(self, blind: Noise) -> Noise:
        """Its own gain replaces the blind one unless they disagree, as when the fits do not describe the spots."""
        # Curvature is read a seventh of the way from the corner's frequencies to a spot's.
        smoothing = blind.smoothing / (1 + (blind.smoothing - 1) / 7)
        gain = _unsmoothed(self._measure_gain(), smoothing)
        better = gain.error < blind.gain.error and abs(gain.value - blind.gain.value) < 3 * blind.gain.error
        halves, wholes = self._fractions
        squares = self._beside[0][1]  # a quarter of Gaussian noise's squares lie below a tenth of its variance
        is_dark = (
            halves + wholes > 30 and len(squares) > 20 and np.quantile(squares[:20_000], 0.25) < 0.002 * self._gain**2
        )
        return replace(
            blind,
            gain=gain if better else blind.gain,
            skew=self._skew().times(smoothing**0.3),
            in_steps=bool(halves < wholes / 2) if is_dark else None,
        )

    def _measure_gain(self) -> Estimate:
        excess, square, signal = np.concatenate(self._on_spots, axis=1)
        beside = np.concatenate(self._beside, axis=1)
        if beside.shape[1] < 20:
            return UNKNOWN
        shift, variance = _background(beside[0], beside[1], _redundancy(CURVATURE, 2, _STEP) ** 2, self._gain)
        # What a fit fails to describe grows as the square of the signal, so the brightest pixels count less.
        trust = 1 / (1 + signal / np.float32(300 * self._gain))
        return _slope(excess - np.float32(shift), square, signal, variance, _redundancy(CURVATURE, 2) ** 2, trust)

    def _skew(self) -> Estimate:
        pixels, count, squares, cubes, scatter = self._cubes
        if count < max(100, 0.25 * pixels) or squares <= 0:
            return UNKNOWN
        response = float(np.sum(CURVATURE**3)) ** 3
        # Of a Gaussian's sixth moment of 15, 9 cancel between neighbours. Single counts cancel less.
        bright = min(self._background / self._gain - 2, 4) / 4
        share = (
            bright * 0.4 * _redundancy(CURVATURE, 3) ** 3
            + (1 - bright) * 0.5 * response**2 / float(np.sum(CURVATURE**6)) ** 3
        )
        error = math.hypot(math.sqrt(share * scatter) / abs(response) / squares, 0.5 * (1 - count / pixels) ** 2)
        return Estimate(cubes / response / squares, error).times(self._gain)  # in a crowd, what spots leave blurs it


def _near_light(change: Images, variance: Images) -> NDArray[np.bool_]:
    """Where frames differ at a spot's scale, as around a defocused emitter that no fit drew. It would pass for skew."""
    flat = np.divide(change, np.sqrt(variance), dtype=np.float32).reshape(-1, *change.shape[2:])
    smooth = np.abs(correlate(flat, _GLOW, step=_STEP))
    spread = np.sqrt(np.pi / 2) * smooth.mean(axis=(1, 2), keepdims=True)  # above 1 where a run's light fades
    glow = smooth > _GLOW_HEIGHT * np.maximum(spread, 1)
    wide = np.pad(glow, ((0, 0), (3, 3), (3, 3))).astype(np.float32)
    near = correlate(wide, np.ones(3)) > 0
    return near.repeat(2, 1).repeat(2, 2)[:, : flat.shape[1], : flat.shape[2]].reshape(change.shape)


def _unsmoothed(gain: Estimate, smoothing: float) -> Estimate:
    """A tenth of the correction counts as an error, since the true shape of the smoothing is not known."""
    return Estimate(gain.value, math.hypot(gain.error, 0.1 * gain.value * math.log(smoothing))).times(smoothing)


def _by_run(images: Images, run: int) -> Images:
    return images.reshape(len(images) // run, run, *images.shape[1:])


def _grain(gain: float) -> float:
    """However dark it is, single counts make squares this large. They are no outliers, and limit every weight."""
    return 0.5 * gain**2


def _background(excess: Images, square: Images, redundancy: float, gain: float) -> tuple[float, Estimate]:
    """One point on the line: the mean of both, without outliers."""
    kept = square <= 2 * _OUTLIER * (np.median(square[:: len(square) // 20_000 + 1]) / _CHI2_MEDIAN + _grain(gain))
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
    excess, square, guide = (values[::thinning] for values in (excess, square, guide))
    weight = guide if trust is None else guide * trust[::thinning]
    variance, few = background.value, slice(None, None, len(excess) // 10_000 + 1)
    far = np.abs(guide[few]) >= np.quantile(np.abs(guide[few]), 0.7)
    gain = float(np.median((square[few][far] / _CHI2_MEDIAN - variance) / guide[few][far]))
    least = 0.1 * variance + 1e-3 * float(np.median(square[few])) + 1e-20
    for _ in range(3):
        expected = np.maximum(variance + max(gain, 0) * guide, least) + _grain(max(gain, 0))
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
