"""Curves through noisy readings at equal steps of time, as smooth as the readings call for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from punctum._points import Floats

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
    return np.array([curve[before] + at * np.diff(curve, append=curve[-1])[before] for curve in curves])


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
        readings = readings - np.average(readings, weights=weights)

        def candidate(stiff: bool, octave: float) -> Smoother:  # averages over about 2^octave bins
            width = 2.0**octave
            return (
                cls(weights, level * width**4 / bins**2, level * width**4)
                if stiff
                else cls(weights, level * width**2, 0)
            )

        found: dict[tuple[bool, float], float] = {}
        for stiff in (False, True):
            top = np.log2(min(bins, _WIDEST) if stiff else bins)
            octaves: list[float] = [float(octave) for octave in np.arange(top, -4, -2)]
            for refine in (1, 0.5, 0):
                found |= {(stiff, octave): candidate(stiff, octave).evidence(readings) for octave in octaves}
                peak = max((key for key in found if key[0] == stiff), key=found.__getitem__)[1]
                octaves = [peak - refine, min(peak + refine, top)]
        best = max(found, key=found.__getitem__)
        constant = -(weights @ readings**2 + np.log(weights.sum())) / 2
        if found[best] - constant > _EVIDENCE_FOR_DRIFT:
            return candidate(*best), True
        return candidate(False, np.log2(bins / 8)), False

    @cached_property
    def _factor(self) -> Floats:
        """The lower Cholesky factor of the normal equations, by diagonals."""
        bands = np.zeros((3, len(self.weights)))
        bands[0] = self.weights
        for strength, taps in ((self.tension, (-1, 1)), (self.stiffness, (1, -2, 1))):
            count = max(len(self.weights) - len(taps) + 1, 0)
            for i, a in enumerate(taps):
                for j, b in enumerate(taps[i:]):
                    bands[j, i : i + count] += strength * a * b
        return np.asarray(cholesky_banded(bands, lower=True, check_finite=False))

    def __call__(self, readings: Floats) -> Floats:
        """Smooths along the last axis."""
        return np.asarray(cho_solve_banded((self._factor, True), (readings * self.weights).T, check_finite=False).T)

    def evidence(self, readings: Floats) -> float:
        """The log probability of the readings, up to a constant, with the curve integrated out."""
        slopes = len(readings) - 1
        prior = np.log(self.tension + self.stiffness * 4 * np.sin(np.pi / 2 * np.arange(slopes) / slopes) ** 2).sum()
        misfit = (self.weights * readings) @ (readings - self(readings))
        return float(prior / 2 - np.log(self._factor[0]).sum() - misfit / 2)

    def variance(self) -> Floats:
        """Of the curve less its mean: the diagonal of the equations' inverse, by Takahashi's recursion."""
        diagonal, first, second = self._factor
        own = next_own = cross = 0.0
        result = []
        for inverse, a, b in zip(
            *(part[::-1].tolist() for part in (diagonal**-2, first / diagonal, second / diagonal)), strict=True
        ):
            near, far = -a * own - b * cross, -a * cross - b * next_own
            own, next_own, cross = inverse - a * near - b * far, own, near
            result.append(own)
        return np.asarray(np.maximum(np.array(result[::-1]) - 1 / self.weights.sum(), 0))
