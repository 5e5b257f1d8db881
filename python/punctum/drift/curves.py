"""Curves through noisy readings at equal steps of time, as smooth as the readings call for."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from punctum._core import drift as core
from punctum.support.types import Floats

_EVIDENCE_FOR_DRIFT = 4.0  # the log of the odds by which a curve must beat a constant
_WIDEST = 1000  # bins; a stiffer curve would exhaust double precision

Jumps = list[tuple[float, Floats]]
"""Sudden moves: when, and how far along each axis."""


class UndeterminedError(Exception):
    """The data do not determine the drift. The message says why."""


@dataclass(frozen=True)
class Estimate:
    """The drift and its standard error, ``[axis, bin]``, at the middles of equal parts of the recording."""

    drift: Floats
    error: Floats
    details: dict[str, Any]
    jumps: Jumps = field(default_factory=list)

    def by_frame(self, span: int) -> tuple[Floats, Floats]:
        time, middle = middles(span), middles(self.drift.shape[1])
        return sample(self.drift, time) + jumped(self.jumps, time), np.array(
            [np.interp(time, middle, band) for band in self.error]
        )


def middles(parts: int) -> Floats:
    """The times, from 0 to 1, of the middles of equal parts."""
    return (np.arange(parts) + 0.5) / max(parts, 1)


def jumped(jumps: Jumps, time: Floats) -> Floats:
    """How far the jumps have moved the sample by these times, ``[axis, time]``."""
    return sum((np.outer(step, time > when) for when, step in jumps), np.zeros(1))


def sample(curves: Floats, time: Floats) -> Floats:
    """The curves ``[axis, bin]`` at these times, along straight lines between the bins' middles."""
    bins = curves.shape[1]
    at = time * bins - 0.5
    before = np.clip(at.astype(np.intp), 0, max(bins - 2, 0))
    at -= before
    return np.asarray(curves.take(before, axis=1) + at * np.diff(curves, append=curves[:, -1:]).take(before, axis=1))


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
        bins, level = len(weights), float(weights.mean())
        readings = readings - weights @ readings / weights.sum()

        def strengths(stiff: bool, octaves: Any) -> tuple[Any, Any]:  # that average over about 2^octave bins
            width = 2.0**octaves
            return (level * width**4 / bins**2, level * width**4) if stiff else (level * width**2, 0 * width)

        found: dict[tuple[bool, float], float] = {}
        for stiff in (False, True):
            top = math.log2(min(bins, _WIDEST) if stiff else bins)
            octaves, tried = np.arange(top, -4, -2), dict[float, float]()
            for refine in (1, 0.5, 0):
                evidence = core.evidence(weights, *strengths(stiff, octaves), readings)
                tried.update(zip(octaves.tolist(), evidence.tolist(), strict=True))
                peak = max(tried, key=tried.__getitem__)
                octaves = np.array([peak - refine, min(peak + refine, top)])
            found[stiff, peak] = tried[peak]
        best = max(found, key=found.__getitem__)
        constant = -(weights @ readings**2 + np.log(weights.sum())) / 2
        if found[best] - constant > _EVIDENCE_FOR_DRIFT:
            return cls(weights, *strengths(*best)), True
        return cls(weights, *strengths(False, math.log2(bins / 8))), False

    def __call__(self, readings: Floats) -> Floats:
        """Smooths along the last axis."""
        return core.smooth(self.weights, self.tension, self.stiffness, readings.T).T

    def variance(self) -> Floats:
        """Of the curve less its mean."""
        whole = core.variance(self.weights, self.tension, self.stiffness)
        return np.asarray(np.maximum(whole - 1 / self.weights.sum(), 0))
