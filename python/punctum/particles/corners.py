"""The labelling efficiency of rings, from how many of their corners are empty.

A blink between two corners may belong to either, or be a stray, so counting occupied sectors overstates the labelling.
Here each blink's corner is sampled, together with each ring's phase and the numbers that all rings share.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from punctum._core import particles as core
from punctum.particles.members import starts_of
from punctum.support.types import Floats, Indices

_BURN_IN = 30  # sweeps, in half of which the share of empty corners settles
_SWEEPS = 90  # that are kept; their own scatter adds about 1% to the error
_FIRST_WIDTH = 0.15  # of a corner, in spacings
_LEAST_WIDTH = 0.02
# A few copies side by side have no tails, which would explain away the blinks of the next corner. Two lobes with this
# share of a corner's variance between them are shaped like an even spread.
_IN_LOBES = 0.77
_MOST_COUNTED = 2000  # blinks of a corner for which the prior is worked out
_ANGLE_BINS = 16  # in one spacing, for the test of whether there are corners


@dataclass(frozen=True)
class Arcs:
    """Blinks along their rings, in the order of these. Lengths are in units of the corners' spacing."""

    place: Floats
    variance: Floats
    odds: Floats
    """That a blink belongs to its ring, if the ring had one blink in each spacing."""
    share: Floats
    """How likely it is to belong to its ring, whatever its place along that."""
    owner: Indices
    rings: int
    corners: int

    def periodicity(self) -> float:
        """By how many standard errors blinks of different corners lie a whole number of spacings apart."""
        bins = _ANGLE_BINS * self.corners
        index = self.owner * bins + np.floor(self.place * _ANGLE_BINS).astype(np.intp) % bins
        profiles = np.bincount(index, self.share, minlength=self.rings * bins).reshape(self.rings, bins)
        pairs = np.fft.irfft(abs(np.fft.rfft(np.sqrt(profiles))) ** 2, bins)
        lags = np.arange(_ANGLE_BINS // 2, bins - _ANGLE_BINS // 2)
        votes = pairs[:, lags] @ np.cos(2 * np.pi * lags / _ANGLE_BINS)
        return float(votes.sum() / max(np.linalg.norm(votes), 1e-300))


@dataclass(frozen=True)
class Labelling:
    value: float
    error: float
    occupied: Floats
    """The expected number of each ring's corners that have a blink."""
    phases: Floats
    """Where each ring's first corner lies, in spacings."""


def sample_labelling(arcs: Arcs, copies: int, rng: np.random.Generator) -> Labelling:
    """A corner is empty if none of its `copies` was detected."""
    chain = _Chain(arcs, copies, rng)
    for _ in range(_BURN_IN):
        chain.sweep()
    occupied = np.array([chain.sweep() for _ in range(_SWEEPS)])

    # Rings differ by more than chance if their labelling does, so the scatter between them counts if it is larger.
    total = arcs.rings * arcs.corners
    empty = total - occupied.sum(axis=1)
    binomial = empty.mean() * (1 - empty.mean() / total)
    between_rings = arcs.rings * occupied.var(axis=1).mean()
    effective = min(binomial / between_rings, 1) if between_rings > 0 else 1
    draws = rng.beta(effective * empty + 0.5, effective * (total - empty) + 0.5, (_SWEEPS, _SWEEPS))
    labelling = 1 - draws ** (1 / copies)
    return Labelling(float(labelling.mean()), float(labelling.std()), occupied.mean(axis=0), chain.phases)


class _Chain:
    def __init__(self, arcs: Arcs, copies: int, rng: np.random.Generator) -> None:
        self.arcs = arcs
        self.copies = copies
        self.rng = rng
        self.starts = starts_of(arcs.owner, arcs.rings)
        waves = arcs.share * np.exp(2j * np.pi * arcs.place) / (arcs.variance + _FIRST_WIDTH**2)
        self.phases = np.arctan2(self._by_ring(waves.imag), self._by_ring(waves.real)) / (2 * np.pi)
        self.width = _FIRST_WIDTH**2
        nearest = np.rint(arcs.place - self.phases[arcs.owner]) % arcs.corners
        self.labels = np.where(arcs.share > 0.5, nearest, -1).astype(np.int32)
        self.counts = self._counted()
        self._blinks = np.column_stack([arcs.place, arcs.variance, arcs.odds])

    def sweep(self) -> Indices:
        """Draws everything once, and returns the number of each ring's corners that have a blink."""
        arcs = self.arcs
        gains = _gains(self.counts.ravel(), self.copies, self.rng)
        self._blinks[:, 1] = arcs.variance + (1 - _IN_LOBES) * self.width
        lobe = np.sqrt(_IN_LOBES * self.width)
        uniform = self.rng.random(len(self._blinks))
        core.sample_corners(self._blinks, self.starts, arcs.corners, lobe, self.phases, gains, uniform, self.labels)
        self._move_corners()
        self.counts = self._counted()
        return np.asarray(np.count_nonzero(self.counts, axis=1))

    def _by_ring(self, values: Floats) -> Floats:
        """Each ring has a blink."""
        return np.asarray(np.add.reduceat(values, self.starts[:-1]))

    def _counted(self) -> Indices:
        """The blinks of each ring and corner."""
        slots = self.arcs.corners + 1
        counts = np.bincount(self.arcs.owner * slots + self.labels + 1, minlength=self.arcs.rings * slots)
        return counts.reshape(-1, slots)[:, 1:]

    def _move_corners(self) -> None:
        """Draws the phases, and estimates the corners' own variance."""
        arcs = self.arcs
        offsets = arcs.place - self.phases[arcs.owner] - self.labels
        offsets -= arcs.corners * np.rint(offsets / arcs.corners)
        weights = (self.labels >= 0) / (arcs.variance + self.width)
        precision = self._by_ring(weights) + 1  # a ring without blinks may have any phase
        moves = self.rng.normal(self._by_ring(weights * offsets) / precision, precision**-0.5)
        self.phases = self.phases + moves
        excess = (offsets - moves[arcs.owner]) ** 2 - arcs.variance
        self.width = max(float(weights**2 @ excess) / max(float(weights @ weights), 1e-300), _LEAST_WIDTH**2)


def _gains(counts: Indices, copies: int, rng: np.random.Generator) -> Floats:
    """(n + 1) P(n + 1) / P(n), for the blinks n of a corner, under a prior P that is fitted to the counts.

    Each copy is detected with one probability, and then blinks once and a negative binomial number of times more.
    """
    filled = counts[counts > 0]
    empty_share = rng.beta(len(counts) - len(filled) + 0.5, len(filled) + 0.5)
    labelling = np.clip(1 - empty_share ** (1 / copies), 1e-6, 1 - 1e-6)
    detected = np.arange(copies + 1)
    log_binomial = _log_choose(copies, detected) + detected * np.log(labelling)
    log_binomial += (copies - detected) * np.log1p(-labelling)

    # The moments of one copy's blinks follow from those of a filled corner's.
    chances = np.exp(log_binomial[1:] - np.logaddexp.reduce(log_binomial[1:]))
    mean_copies = chances @ detected[1:]
    mean, variance = (filled.mean(), filled.var()) if len(filled) else (1.0, 0.0)
    further = max(mean / mean_copies - 1, 0.01)
    own_variance = (variance - (further + 1) ** 2 * (chances @ detected[1:] ** 2 - mean_copies**2)) / mean_copies
    success = further / max(own_variance, 1.01 * further)
    shapes = detected[1:, None] * further * success / (1 - success)

    blinks = np.arange(1, min(counts.max() + 3, _MOST_COUNTED))
    extra = np.maximum(blinks - detected[1:, None], 0)
    log_terms = _log_choose(extra + shapes - 1, extra) + shapes * np.log(success) + extra * np.log1p(-success)
    log_terms = np.where(blinks >= detected[1:, None], log_terms + log_binomial[1:, None], -np.inf)
    log_prior = np.append(log_binomial[0], np.logaddexp.reduce(log_terms))
    return np.asarray(blinks * np.exp(np.diff(log_prior)))


def _log_choose(total: Floats | int, chosen: Indices) -> Floats:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))
