"""Fitting a mixture of diffusing states to the pieces of tracks, by expectation maximization.

The mixture has a component for each state. If pieces may switch, a last component holds those that do: at any spot,
and between any two states, with equal chances. It takes in real changes of state, and wrong links between a slow and
a fast molecule. Either would otherwise count as fast throughout. Such pieces count towards the states' shares, but
not towards their spreads, since the jump at the change belongs to neither state.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from punctum.support.types import Floats, Mask
from punctum.tracking.jumps import Likelihood
from punctum.tracking.pieces import PIECE, SIZES, Pieces

PRIOR_PIECES = 0.1
"""So many pieces are added to each component at each size, which keeps every weight above zero."""

_MOST_ROUNDS = 200
_WEIGHT_STEPS = 5  # in a round; the weights converge more slowly than the rest, but a step of them costs far less
_SETTLED = 3e-3  # the gain of a round in log likelihood; the rest of the way is then a fraction of a standard error
_LEAST_FACTOR = 1e-6  # on the errors' variances
_IMPOSSIBLE = -1e300  # a log likelihood that, unlike minus infinity, can be subtracted from itself


@dataclass(frozen=True)
class Mixture:
    spreads: Floats
    """2 D t of each state, in nm²."""
    weights: Floats
    """``[component, size]``. Each size has its own, since fast molecules leave the focus and so make short pieces."""
    factors: Floats
    """On the variances of the lateral and the axial errors."""
    is_free: Mask
    """Whether each of the factors is fitted."""

    @property
    def states(self) -> int:
        return len(self.spreads)

    @property
    def may_switch(self) -> bool:
        return len(self.weights) > self.states

    def slowest_first(self) -> "Mixture":
        order = np.argsort(self.spreads)
        weights = np.concatenate([self.weights[order], self.weights[self.states :]])
        return replace(self, spreads=self.spreads[order], weights=weights)


@dataclass(frozen=True)
class Evidence:
    """What the pieces say of each component, whatever its weight."""

    likelihoods: list[Likelihood]
    """Of the whole pieces, in each state."""
    chances: Floats
    """``[component, piece]``: the likelihood, as a share of the sum over the components."""
    log_scale: float
    """The sum of the logs of those sums."""
    if_switching: Floats
    """``[state, part]``, for the parts beside cuts: the probability of being that, if the piece switches."""
    slower_side: Floats
    """``[state, piece]``: the probability of being the slower state of its switch, less that of being the faster."""

    @classmethod
    def of(cls, pieces: Pieces, mixture: Mixture) -> Self:
        of_parts = [pieces.jumps.likelihood(pieces.parts, spread, mixture.factors) for spread in mixture.spreads]
        logs, of_halves = np.split(np.array([own.value for own in of_parts]), [len(pieces)], axis=1)
        if_switching, slower_side = of_halves, np.zeros_like(logs)
        if pieces.may_switch:
            of_switch, if_switching, slower_side = _switches(pieces, *np.split(of_halves, 2, axis=1))
            logs = np.vstack([logs, of_switch])
        chances, log_sums = normalized(logs)
        likelihoods = [Likelihood(*(values[: len(pieces)] for values in own)) for own in of_parts]
        return cls(likelihoods, chances, float(log_sums.sum()), if_switching, slower_side)


def _switches(pieces: Pieces, before: Floats, after: Floats) -> tuple[Floats, Floats, Floats]:
    """Each piece's log likelihood if it switches, and the last two parts of `Evidence`, from the logs beside cuts."""
    states = np.eye(len(before))
    old, new = np.nonzero(1 - states)
    pair_shares, of_cuts = normalized(before[old] + after[new])
    piece, place = pieces.cuts
    by_place = np.full((PIECE - 1, len(pieces)), _IMPOSSIBLE)
    by_place[place, piece] = of_cuts - np.log(len(old) * (pieces.lengths[piece] - 1))
    cut_shares, of_pieces = normalized(by_place)
    shares = pair_shares * cut_shares[place, piece]
    sides = (states[:, np.minimum(old, new)] - states[:, np.maximum(old, new)]) @ shares
    slower_side = np.array([np.bincount(piece, own, len(pieces)) for own in sides], np.float64)
    return of_pieces, np.hstack([states[:, old] @ shares, states[:, new] @ shares]), slower_side


def normalized(logs: Floats) -> tuple[Floats, Floats]:
    """Probabilities that add up to 1 along the first axis, from their logs, and the logs of their sums before."""
    highest = logs.max(axis=0)
    chances = np.exp(logs - highest)
    totals = chances.sum(axis=0)
    return chances / totals, highest + np.log(totals)


@dataclass(frozen=True)
class Fit:
    """A mixture, and what it makes of some pieces."""

    pieces: Pieces
    mixture: Mixture
    evidence: Evidence

    @classmethod
    def at(cls, pieces: Pieces, mixture: Mixture) -> Self:
        return cls(pieces, mixture, Evidence.of(pieces, mixture))

    def with_weights(self, weights: Floats) -> "Fit":
        return Fit(self.pieces, replace(self.mixture, weights=weights), self.evidence)

    @cached_property
    def _joint(self) -> Floats:
        return self.evidence.chances * self.mixture.weights.take(self.pieces.sizes, axis=1)

    @cached_property
    def log_likelihood(self) -> float:
        return self.evidence.log_scale + float(np.log(self._joint.sum(axis=0)).sum())

    @cached_property
    def components(self) -> Floats:
        """The probability of each component, ``[component, piece]``."""
        return np.asarray(self._joint / self._joint.sum(axis=0))

    @cached_property
    def memberships(self) -> Floats:
        """The probability that a part is a whole run in a state, ``[state, part]``."""
        switching = self.components[-1, self.pieces.owners[len(self.pieces) :]]
        return np.hstack([self.components[: self.mixture.states], switching * self.evidence.if_switching])

    @property
    def jump_counts(self) -> Floats:
        """How many jumps each state has."""
        return np.asarray(self.memberships @ self.pieces.lengths)

    @property
    def miscounted_jumps(self) -> Floats:
        """What each state's count lacks. The jump at a switch counts as fast, but on average half of it is slow.

        A piece shows the switches at its inner spots, which are one fewer than its jumps.
        """
        lengths = self.pieces.lengths[: len(self.pieces)]
        switches = self.components[-1] * lengths / np.maximum(lengths - 1, 1)
        return np.asarray(self.evidence.slower_side @ switches / 2)


def fit_mixture(pieces: Pieces, start: Mixture, settled: float = _SETTLED) -> Fit:
    """Climbs until a round gains less than `settled` in log likelihood. The states end up slowest first."""
    fit = Fit.at(pieces, start)
    for _ in range(_MOST_ROUNDS):
        before = fit.log_likelihood
        for _ in range(_WEIGHT_STEPS):
            counts = np.array([np.bincount(pieces.sizes, own, SIZES) for own in fit.components]) + PRIOR_PIECES
            fit = fit.with_weights(counts / counts.sum(axis=0))
        fit = Fit.at(pieces, _scored(fit).slowest_first())
        if abs(fit.log_likelihood - before) < settled:
            break
    return fit


def _scored(fit: Fit) -> Mixture:
    """The mixture after one step of Fisher scoring for the spreads and the factors."""
    mixture = fit.mixture
    states = mixture.states
    score = np.zeros(states + 2)
    information = np.zeros((states + 2, states + 2))
    for state, (membership, own) in enumerate(zip(fit.components, fit.evidence.likelihoods, strict=False)):
        places = [state, states, states + 1]
        score[places] += membership @ own.score
        information[np.ix_(places, places)] += np.tensordot(membership, own.information, 1)

    values = np.concatenate([mixture.spreads, mixture.factors])
    least = np.concatenate([np.zeros(states), np.maximum(mixture.factors / 2, _LEAST_FACTOR)])
    is_free = np.concatenate([np.ones(states, bool), mixture.is_free]) & (information.diagonal() > 0)
    values += _bounded_step(score, information, least - values, is_free)
    return replace(mixture, spreads=np.maximum(values[:states], 0), factors=values[states:])


def _bounded_step(score: Floats, information: Floats, lowest: Floats, is_free: Mask) -> Floats:
    """Newton's step. A parameter that would fall by more than `lowest` stops there, and the others allow for that."""
    step = np.zeros(len(score))
    is_free = is_free.copy()
    while is_free.any():
        step[is_free] = 0
        step[is_free] = solve_scaled(information[np.ix_(is_free, is_free)], (score - information @ step)[is_free])
        is_past = is_free & (step < lowest)
        if not is_past.any():
            break
        step[is_past] = lowest[is_past]
        is_free &= ~is_past
    return step


def solve_scaled(matrix: Floats, right: Floats) -> Floats:
    """Solves a system whose unknowns have very different units, and of which some may be undetermined."""
    scales = np.sqrt(np.abs(matrix.diagonal()))
    scales[scales == 0] = 1
    units = np.outer(scales, scales)
    return np.asarray(np.linalg.pinv(matrix / units) / units @ right)
