"""The brightness of one dye and the baseline, from the last step of each trace.

That step is the clearest, and hardly ever a double one. A unit that is fitted to whole traces can be half the true one,
since half steps also describe dyes of unequal brightness.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from punctum.kinetics.traces import JoinedTraces
from punctum.support.types import Floats

MEDIAN_OF_SQUARES = 0.4549
"""The median of the square of a standard normal variable."""

_SIGNIFICANT = 4  # times the logarithm of the frames, which is twice what the BIC asks of a step
_SHORTEST_PLATEAU = 3  # frames; the median of fewer would be that of a spike or of a partly lit frame
_WELL_MEASURED = 20  # frames, beyond which the dyes' own spread outweighs the error of a plateau
_LEAST_SPREAD = 0.1  # of the logarithm of the unit between spots, which is about what even lighting leaves
_MOST_SPREAD = 0.25  # with more, one dye could not be told from two of half its brightness
_LOWEST_FLOORS = 0.05  # the share of the traces, at least, that are taken to have bleached fully
_EVEN_FLOORS = 0.15  # of the unit; floors that have nothing in common lie a median of 0.25 from the nearest level


@dataclass(frozen=True)
class LastSteps:
    floors: Floats
    """The lower of each trace's last two plateaus; NaN if it has no usable frame."""
    heights: Floats
    """The last step of each trace that has one."""
    weights: Floats

    @classmethod
    def of(cls, traces: JoinedTraces) -> Self:
        parts = np.split(traces.values, traces.starts[1:-1])
        floors, heights, frames = np.transpose([_last_step(trace[np.isfinite(trace)]) for trace in parts])
        has_step = heights > 0
        return cls(floors, heights[has_step], np.minimum(frames[has_step], _WELL_MEASURED))

    @property
    def unit(self) -> float:
        """The typical height; NaN if there is none."""
        return _weighted_median(self.heights, self.weights) if len(self.heights) else math.nan

    @property
    def spread(self) -> float:
        """The standard deviation of the logarithm of the heights, within what counting can allow for."""
        if not len(self.heights):
            return _LEAST_SPREAD
        variance = _weighted_median(np.log(self.heights / self.unit) ** 2, self.weights) / MEDIAN_OF_SQUARES
        return min(max(math.sqrt(variance), _LEAST_SPREAD), _MOST_SPREAD)

    def baselines(self, unit: float) -> Floats:
        """What each trace reads without a dye.

        If the floors share a lowest level, a trace that ends whole dyes above it has not bleached fully. If they
        scatter, each has its own background, unless the lowest lie at 0 or no trace has a step: then the background
        has been subtracted, and the scatter is that of dyes which are still lit.
        """
        floors = self.floors[np.isfinite(self.floors)]
        shared = float(np.quantile(floors, _LOWEST_FLOORS)) if len(self.heights) else 0.0
        for _ in range(2):
            near = floors[np.abs(floors - shared) < unit / 2]
            shared = float(np.median(near)) if len(near) else shared
        dyes = (floors - shared) / unit
        if abs(shared) > unit / 2 and np.median(np.abs(dyes - np.rint(dyes).clip(0))) > _EVEN_FLOORS:
            return np.nan_to_num(self.floors, nan=shared)
        return np.where(self.floors < shared + unit / 2, self.floors, shared)


def _last_step(trace: Floats) -> tuple[float, float, int]:
    """The lower of the last two plateaus, the step between them, and the frames of the shorter."""
    if not len(trace):
        return math.nan, 0, 0
    last = _last_plateau(trace)
    after = float(np.median(trace[last:]))
    if last == 0:
        return after, 0, 0
    previous = _last_plateau(trace[:last])
    before = float(np.median(trace[previous:last]))
    return min(before, after), abs(before - after), min(last - previous, len(trace) - last)


def _last_plateau(trace: Floats) -> int:
    """Where it starts. The trace is cut at its clearest change, and then what follows, until none is left."""
    start = 0
    while (frames := len(trace) - start) >= 2 * _SHORTEST_PLATEAU:
        rest = trace[start:]
        before = np.arange(_SHORTEST_PLATEAU, frames - _SHORTEST_PLATEAU + 1)
        gains = np.cumsum(rest - rest.mean())[before - 1] ** 2 * frames / (before * (frames - before))
        cut = int(before[gains.argmax()])
        squares = np.diff(rest) ** 2 / 2
        variance = max(squares[: cut - 1].mean(), squares[cut:].mean())  # the brighter side is the noisier
        if gains.max() <= _SIGNIFICANT * math.log(len(trace)) * variance or np.ptp(rest) == 0:
            break
        start += cut
    return start


def _weighted_median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)])
