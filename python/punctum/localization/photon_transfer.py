"""The camera's noise against its signal, measured on a movie.

In counts, ``variance = gain * (mean - zero)`` on any camera, where the gain is counts per photon, or twice that on an
EMCCD. The variance is read in the corner of the spatial spectrum, which the optics leave empty, and on differences of
successive frames, where fixed patterns cancel. The noise's third moment tells the two kinds of camera apart.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from punctum.localization.sample import correlate

Images = NDArray[np.float32]

_CHI2_MEDIAN = 0.4549
_OUTLIER = 20  # times its expectation; a square of Gaussian noise passes this once in 100,000
_MAX_POINTS = 200_000
_STEP = 2


def _difference(order: int) -> NDArray[np.float64]:
    taps = np.array([(-1) ** i * math.comb(order, i) for i in range(order + 1)], np.float64)
    return np.asarray(taps / np.linalg.norm(taps))


def _redundancy(taps: NDArray[np.float64], power: int, step: int = 1) -> float:
    """Along one axis, how many filtered values it takes to learn as much of their `power` as from an independent one."""
    return float(np.sum(np.correlate(taps, taps, "full")[(len(taps) - 1) % step :: step] ** power))


_CORNER, _CURVATURE = _difference(8), _difference(2)


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    @property
    def relative_error(self) -> float:
        return self.error / self.value if self.value > 0 else math.inf


UNKNOWN = Estimate(0, math.inf)


@dataclass(frozen=True)
class Noise:
    """All in counts."""

    level: float
    """The typical background."""
    variance: Estimate
    """At that level."""
    gain: Estimate
    skew: Estimate
    """Third moment over variance, away from spots. It is the gain times the share of the variance that is shot
    noise, and half as much again on an EMCCD."""

    @property
    def is_absent(self) -> bool:
        """As in a movie that was computed and not recorded."""
        return self.variance.value <= 1e-12 * self.level**2 and self.gain.value < 0.02

    @property
    def working_gain(self) -> float:
        """A gain that gives honest position errors, also where the movie leaves it open."""
        if self.gain.relative_error < 0.3:
            return self.gain.value
        spread = math.sqrt(self.variance.value)
        if math.isfinite(self.gain.error):  # the spots add little noise, so erring high costs little
            return max(min(self.gain.value + self.gain.error, spread), self.gain.value, spread / 100)
        return max(self.skew.value, spread / 100)


class NoiseMeter:
    """Gathers runs of frames, and then fits the line."""

    def __init__(self, run: int) -> None:
        self._run = run
        self._means: list[Images] = []
        self._squares: list[Images] = []
        self._cubes = self._cube_variance = 0.0
        self._cube_count = 0

    def add(self, counts: Images, spots: Images | None = None, faint: float = 0) -> None:
        """`spots` is the fitted image of the emitters, which narrow spots need taken out lest they leak into the
        variance. With it, the third moment is measured too, on the pixels where it is at most `faint`."""
        rest = counts if spots is None else counts - spots
        noise, mean = self._runs(correlate(rest, _CORNER, _STEP)), self._runs(correlate(counts, _CORNER**2, _STEP))
        if self._run > 1:
            noise, mean = (noise[:, 1:] - noise[:, :-1]) * np.float32(0.5**0.5), (mean[:, 1:] + mean[:, :-1]) / 2
        known = ~np.isnan(noise)
        self._means.append(mean[known])
        self._squares.append(noise[known] ** 2)
        if spots is not None:
            rest[spots > faint] = np.nan
            self._add_cubes(self._runs(correlate(rest, _CURVATURE)))

    def _runs(self, images: Images) -> Images:
        return images.reshape(len(images) // self._run, self._run, *images.shape[1:])

    def _add_cubes(self, noise: Images) -> None:
        if self._run >= 3:
            noise = (noise[:, :-2] + noise[:, 2:] - 2 * noise[:, 1:-1]) * np.float32(6**-0.5)
        noise = noise[~np.isnan(noise)]
        squares = noise * noise
        if len(noise) and squares.max() > (limit := 150 * squares.mean()):
            noise, squares = noise[squares <= limit], squares[squares <= limit]
        self._cubes += float(np.einsum("i,i->", squares, noise))
        self._cube_variance += float(squares.sum())
        self._cube_count += len(noise)

    def _skew(self) -> Estimate:
        if self._cube_count < 100 or self._cube_variance <= 0:
            return UNKNOWN
        axes = 3 if self._run >= 3 else 2
        response, variance = float(np.sum(_CURVATURE**3)) ** axes, self._cube_variance / self._cube_count
        error = math.sqrt(6 * _redundancy(_CURVATURE, 3) ** axes * variance / self._cube_count) / abs(response)
        return Estimate(self._cubes / self._cube_variance / response, error)

    def result(self) -> Noise | None:
        """None if the frames held too few pixels that could be read."""
        mean, square = np.concatenate(self._means), np.concatenate(self._squares)
        if len(mean) < 20:
            return None
        redundancy = _redundancy(_CORNER, 2, _STEP) ** 2 * (1.5 if self._run > 1 else 1)
        few = slice(None, None, len(mean) // 20_000 + 1)
        level, rough = float(np.median(mean[few])), float(np.median(square[few])) / _CHI2_MEDIAN

        # Noise in the local mean would flatten the line, so all that could be background becomes one point.
        jitter = math.sqrt(rough / (2 if self._run > 1 else 1)) * float(np.sum(_CORNER**4))
        apart = np.abs(mean - level) > 5 * jitter + 1e-6 * abs(level)
        central = ~apart & (square <= 5 * _OUTLIER * rough)  # wider, for the long tail of a few counts
        count = max(np.count_nonzero(central), 1)
        level += float(np.sum(mean - level, where=central)) / count
        variance = float(np.sum(square, where=central)) / count
        chosen = np.flatnonzero(apart)
        chosen = chosen[:: len(chosen) // _MAX_POINTS + 1]
        excess, square = mean[chosen] - np.float32(level), square[chosen]
        background = Estimate(variance, variance * math.sqrt(2 * redundancy / count))
        thinning = max(np.count_nonzero(apart), 1) / max(len(chosen), 1)
        return Noise(level, background, _slope(excess, square, background, max(redundancy / thinning, 1)), self._skew())


def _slope(excess: Images, square: Images, background: Estimate, redundancy: float) -> Estimate:
    """Of the line through the background, with each square weighted by the inverse of its own variance."""
    if len(excess) < 10:
        return UNKNOWN
    variance = background.value
    above = np.flatnonzero(np.abs(excess) >= np.median(np.abs(excess[:: len(excess) // 5000 + 1])))[:20_000]
    gain = float(np.median((square[above] / _CHI2_MEDIAN - variance) / excess[above]))
    least = 0.1 * variance + 1e-3 * float(square.mean()) + 1e-20
    for _ in range(4):
        expected = np.maximum(variance + max(gain, 0) * excess, least)
        lever = np.where(square < _OUTLIER * expected, excess / expected**2, 0)
        information = float(np.sum(lever * excess)) + 1e-30
        gain = float(np.sum(lever * (square - variance))) / information
    # A real camera and sample scatter more than the formula says, which shows between the sample's parts.
    parts = np.add.reduceat(lever * (square - variance - gain * excess), np.arange(10) * len(excess) // 10)
    scatter = max(2 * redundancy * information, float(np.sum(parts.astype(float) ** 2)) * 10 / 9)
    return Estimate(gain, math.hypot(math.sqrt(scatter), float(lever.sum()) * background.error) / information)
