"""Curves through noisy readings at equal steps of time, as smooth as the readings call for."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from punctum._core import drift as core
from punctum.errors import PunctumError
from punctum.support.types import Floats
from punctum.tables.record import DriftDetails

TINY = 1e-300
"""Keeps a divisor above zero, and changes no other."""

LEAST_JUMP = 25.0
"""In nm, about a bin of the coarse search. A smooth curve follows a smaller step within a few frames."""

_EVIDENCE_FOR_DRIFT = 4.0  # the log of the odds by which a curve must beat a constant
_WIDEST = 1000  # bins; a stiffer curve would exhaust double precision
_FINEST_OCTAVE = -4  # a sixteenth of a bin, which is no smoothing at all
_OCTAVE_STEPS = (2, 1, 0.5)  # of the scan for the best width, and of its two refinements
_HIDDEN_DETAIL = 8  # where no drift shows, the band is for one that changes within this part of the recording


class Jump(NamedTuple):
    """A sudden move, at a time from 0 to 1, and by so many nm along each axis."""

    time: float
    step: Floats


class UndeterminedError(PunctumError):
    """The data do not determine the drift. The message says why. `in_parts` holds on either side of a break."""

    def __init__(self, *parts: object, in_parts: "DriftEstimate | None" = None) -> None:
        super().__init__(*parts)
        self.in_parts = in_parts


class TooLittleError(UndeterminedError):
    """Nothing is amiss but that the table is too small or too sparse."""


@dataclass(frozen=True)
class DriftEstimate:
    """The drift and its standard error, ``[axis, bin]``, at the middles of equal parts of the recording.

    The jumps are not in `drift`, and come on top of it.
    """

    drift: Floats
    error: Floats
    details: DriftDetails
    jumps: list[Jump] = field(default_factory=list)
    unmatched: tuple[float, float] | None = None
    """The start and stop of a stretch of time that shows nothing in common with the rest."""

    @classmethod
    def unknown(cls, axes: int) -> "DriftEstimate":
        return cls(drift=np.zeros((axes, 1)), error=np.full((axes, 1), np.inf), details={})

    def jump_frames(self, frames: int) -> list[int]:
        """The frames, from 0, at which the sample jumped. Two steps that were found apart may cancel there."""
        at = np.array([round(jump.time * frames) for jump in self.jumps])
        steps = np.array([jump.step for jump in self.jumps])
        return [
            frame for frame in np.unique(at).tolist() if np.linalg.norm(steps[at == frame].sum(axis=0)) > LEAST_JUMP
        ]

    def by_frame(self, frames: int) -> tuple[Floats, Floats]:
        """The whole drift and its error, ``[axis, frame]``."""
        time = middles(frames)
        bin_times = middles(self.drift.shape[1])
        drift = sample(self.drift, time) + jumped(self.jumps, time)
        error = np.array([np.interp(time, bin_times, band) for band in self.error])
        if self.unmatched:
            error[:, (time >= self.unmatched[0]) & (time <= self.unmatched[1])] = np.inf
        return drift, error


def middles(parts: int) -> Floats:
    """The times, from 0 to 1, of the middles of equal parts."""
    return (np.arange(parts) + 0.5) / max(parts, 1)


def jumped(jumps: list[Jump], time: Floats) -> Floats:
    """How far the jumps have moved the sample by these times, ``[axis, time]``."""
    return sum((np.outer(jump.step, time > jump.time) for jump in jumps), np.zeros(1))


def sample(curves: Floats, time: Floats) -> Floats:
    """The curves ``[axis, bin]`` at these times, along straight lines between the bins' middles."""
    bins = curves.shape[1]
    offset = time * bins - 0.5
    before = np.clip(offset.astype(np.intp), 0, max(bins - 2, 0))
    offset -= before
    slopes = np.diff(curves, append=curves[:, -1:])
    return np.asarray(curves.take(before, axis=1) + offset * slopes.take(before, axis=1))


@dataclass(frozen=True)
class Smoother:
    """Minimizes sum(weights (curve - readings)^2) + tension sum(slope^2) + stiffness sum(curvature^2).

    Tension alone is the best estimate of a random walk, and stiffness of a smooth motion (Whittaker, 1923).
    """

    weights: Floats
    tension: float
    stiffness: float

    @classmethod
    def best(cls, readings: Floats, weights: Floats) -> tuple["Smoother", bool]:
        """The smoother under which the readings are likeliest, and whether they show any drift.

        If they show none, it is one whose band tells how much could hide in them.
        """
        readings = readings - weights @ readings / weights.sum()
        fits = [_likeliest_width(readings, weights, is_stiff) for is_stiff in (False, True)]
        best = max(fits, key=lambda fit: fit.evidence)
        evidence_for_constant = -(weights @ readings**2 + np.log(weights.sum())) / 2
        if best.evidence - evidence_for_constant > _EVIDENCE_FOR_DRIFT:
            return cls(weights, *_penalties(weights, best.octave, is_stiff=best.is_stiff)), True
        octave = math.log2(len(weights) / _HIDDEN_DETAIL)
        return cls(weights, *_penalties(weights, octave, is_stiff=False)), False

    def __call__(self, readings: Floats) -> Floats:
        """Smooths along the last axis."""
        return core.smooth(self.weights, self.tension, self.stiffness, readings.T).T

    def variance(self) -> Floats:
        """The variance in each bin of the curve less its mean."""
        with_mean = core.variance(self.weights, self.tension, self.stiffness)
        return np.asarray(np.maximum(with_mean - 1 / self.weights.sum(), 0))


class _Smoothness(NamedTuple):
    is_stiff: bool
    octave: float
    evidence: float


def _penalties(weights: Floats, octaves: Any, *, is_stiff: bool) -> tuple[Any, Any]:
    """The tension and the stiffness that average over about 2^octave bins, for one octave or an array of them."""
    weight = float(weights.mean())
    width = 2.0**octaves
    if is_stiff:
        return weight * width**4 / len(weights) ** 2, weight * width**4
    return weight * width**2, 0 * width


def _likeliest_width(readings: Floats, weights: Floats, is_stiff: bool) -> _Smoothness:
    """Scans the widths of one kind of smoother, and then looks closer on both sides of the best."""
    evidence: dict[float, float] = {}

    def best_after_trying(octaves: Any) -> float:
        tension, stiffness = _penalties(weights, octaves, is_stiff=is_stiff)
        found = core.evidence(weights, tension, stiffness, readings)
        evidence.update(zip(octaves.tolist(), found.tolist(), strict=True))
        return max(evidence, key=evidence.__getitem__)

    widest = math.log2(min(len(weights), _WIDEST) if is_stiff else len(weights))
    best = best_after_trying(np.arange(widest, _FINEST_OCTAVE, -_OCTAVE_STEPS[0]))
    for step in _OCTAVE_STEPS[1:]:
        best = best_after_trying(np.array([best - step, min(best + step, widest)]))
    return _Smoothness(is_stiff=is_stiff, octave=best, evidence=evidence[best])
