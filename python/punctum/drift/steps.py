"""Sudden steps that a smooth curve has rounded off: those in z alone, and small or brief ones.

Wherever the curve moves much faster than just before and after, it is held against a step at one frame. The blinks of
that time decide, by how densely the others lie around them under each.
"""

from typing import NamedTuple

import numpy as np
import scipy

from punctum.drift.curves import LEAST_JUMP, DriftEstimate, Jump, jumped, middles, running_median, sample
from punctum.drift.timed_blinks import TimedBlinks
from punctum.support.types import Floats

_MOST_BINS = 4096  # of time, in which a curve is searched
_REACHES = (2, 4, 8, 16, 32, 64)  # bins to each side of a step, over which a curve may have spread it
_USUAL_REACHES = 8  # the usual speed is the median over so many
_LEAST_STEP = np.array([LEAST_JUMP, LEAST_JUMP, 2 * LEAST_JUMP])  # nm; z is about half as precise
_MOST_STEPS = 16  # that are tried at each reach

_MOST_BLINKS = 100_000  # from the middle of the field
_NEIGHBOURS = 16  # the nearest, which make up the density around a blink
_LONELY = 0.01  # of one neighbour's density; every blink has so much, since some are of nothing that is seen again
_EVIDENCE = 10  # the log of the odds by which a step must beat the curve, and either of its sides alone


class _Trial(NamedTuple):
    """A step in place of the curve between two times, and the log of the odds for it."""

    evidence: float
    start: float
    stop: float
    jump: Jump


def find_steps(blinks: TimedBlinks, estimate: DriftEstimate, frames: int) -> list[Jump]:
    """The steps that are found take the place of whatever `estimate` made of their time."""
    time = middles(min(frames, _MOST_BINS))
    curve = sample(estimate.drift, time) + jumped(estimate.jumps, time)
    moves = [move for reach in _REACHES for move in _fast_moves(curve, reach)]
    if not moves:
        return []
    density = _Density(blinks.central(_MOST_BLINKS).in_order(), estimate)
    trials = [density.try_step(time[first], time[last], step, frames) for first, last, step in moves]
    kept: list[_Trial] = []
    for trial in sorted(trials, key=lambda trial: -trial.evidence):
        if trial.evidence > _EVIDENCE and not any(_overlap(trial, other) for other in kept):
            kept.append(trial)
    return [trial.jump for trial in kept]


def _overlap(first: _Trial, second: _Trial) -> bool:
    return first.start < second.jump.time < first.stop or second.start < first.jump.time < second.stop


def _fast_moves(curve: Floats, reach: int) -> list[tuple[int, int, Floats]]:
    """The bins between which the curve moves most beyond its usual speed, and by how much."""
    if curve.shape[1] < _USUAL_REACHES * reach:
        return []
    moved = curve[:, 2 * reach :] - curve[:, : -2 * reach]
    if np.linalg.norm(np.ptp(moved, axis=1) / _LEAST_STEP[: len(curve)]) <= 1:
        return []  # no speed differs so much from any other
    excess = moved - running_median(moved, _USUAL_REACHES * reach // 2)
    size = np.linalg.norm(excess / _LEAST_STEP[: len(curve), None], axis=0)
    if size.max() <= 1:
        return []
    centred = np.convolve(size, np.ones(reach + 1), "same")  # a sharp step has the same size over a range of bins
    peaks = np.flatnonzero((size > 1) & (centred == scipy.ndimage.maximum_filter1d(centred, 2 * reach + 1)))
    return [(first, first + 2 * reach, excess[:, first]) for first in peaks[np.argsort(-size[peaks])[:_MOST_STEPS]]]


class _Density:
    """Where the corrected blinks lie, in units of the distance between two blinks of one molecule."""

    def __init__(self, blinks: TimedBlinks, estimate: DriftEstimate) -> None:
        self._blinks = blinks
        self._estimate = estimate
        self._unit = np.sqrt(2) * np.median(blinks.errors, axis=1, keepdims=True)
        self._tree = scipy.spatial.KDTree(self._places(slice(None), self._drift(blinks.time)), balanced_tree=False)

    def try_step(self, start: float, stop: float, step: Floats, frames: int) -> _Trial:
        """Puts the step at its best frame, on a straight line between the curve's places at two times."""
        own = slice(*np.searchsorted(self._blinks.time, [start, stop]))
        time = self._blinks.time[own]
        first, last = self._drift(np.array([start, stop])).T[..., None]
        before = first + (last - step[:, None] - first) * (time - start) / (stop - start)
        on_curve, if_before, if_after = (
            self._log_density(own, drift) for drift in (self._drift(time), before, before + step[:, None])
        )
        first_after = np.arange(np.ceil(start * frames), stop * frames) / frames
        gain = np.append(0, np.cumsum(if_before - if_after))[np.searchsorted(time, first_after, side="right")]
        best = round(np.flatnonzero(gain == gain.max()).mean())
        with_step = gain[best] + if_after.sum()
        rival = max(on_curve.sum(), if_before.sum(), if_after.sum())
        return _Trial(with_step - rival, start, stop, Jump(first_after[best], step))

    def _drift(self, time: Floats) -> Floats:
        return sample(self._estimate.drift, time) + jumped(self._estimate.jumps, time)

    def _places(self, own: slice, drift: Floats) -> Floats:
        """``[blink, axis]``, with a further axis along which the channels lie far apart."""
        return np.vstack([(self._blinks.positions[:, own] - drift) / self._unit, 100 * self._blinks.channel[own]]).T

    def _log_density(self, own: slice, drift: Floats) -> Floats:
        """Of the blinks of other times, around each of these."""
        distance, index = self._tree.query(self._places(own, drift), _NEIGHBOURS, distance_upper_bound=5)
        is_other = (index < own.start) | (index >= own.stop)
        return np.asarray(np.log(_LONELY + (np.exp(-(distance**2) / 2) * is_other).sum(axis=1)))
