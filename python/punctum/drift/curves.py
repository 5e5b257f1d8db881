"""Curves through noisy readings at equal steps of time, as smooth as the readings call for."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from punctum._core import drift as core
from punctum.errors import PunctumError
from punctum.support.types import Floats
from punctum.tables.record import DriftDetails

TINY = 1e-300
"""Keeps a divisor above zero, and changes no other."""

LEAST_JUMP = 25.0
"""In nm, about a bin of the coarse search. A smooth curve follows a smaller step within a few frames."""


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
    before = np.minimum(np.maximum(offset.astype(np.intp), 0), max(bins - 2, 0))
    offset -= before
    values = curves.take(before, axis=1)
    if bins > 1:
        values += offset * (curves[:, 1:] - curves[:, :-1]).take(before, axis=1)
    return np.asarray(values)


def running_median(curves: Floats, reach: int) -> Floats:
    """The median within `reach` bins of each in ``[axis, bin]``, with mirrored ends."""
    return np.array([core.running_median(curve, reach) for curve in curves])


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
        tension, stiffness, has_drift = core.likeliest(weights, readings)
        return cls(weights, tension, stiffness), has_drift

    def __call__(self, readings: Floats) -> Floats:
        """Smooths along the last axis."""
        return core.smooth(self.weights, self.tension, self.stiffness, readings.T).T

    def variance(self) -> Floats:
        """The variance in each bin of the curve less its mean."""
        with_mean = core.variance(self.weights, self.tension, self.stiffness)
        return np.asarray(np.maximum(with_mean - 1 / self.weights.sum(), 0))
