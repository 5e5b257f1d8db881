"""From a fitted mixture to the states' shares of the molecules, and to the errors of spreads and shares."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from punctum.support.types import Floats
from punctum.tracking.mixture import PRIOR_PIECES, Fit, normalized, solve_scaled
from punctum.tracking.pieces import SIZES

_PRIOR_FOLLOWED = 5  # a state with fewer jumps that are followed by another is taken to stay as long as the others
_STEP = 1e-5  # of the differences that give slopes, relative to each parameter's size


class Estimates(NamedTuple):
    """Each holds the spreads, and then the fractions."""

    values: Floats
    errors: Floats


def chance_to_stay(step: float, depth: float) -> float:
    """That a molecule anywhere in a slab is still in it after a Gaussian step of this standard deviation."""
    if step == 0:
        return 1.0
    q = step / depth
    return math.erf(1 / (q * math.sqrt(2))) + q * math.sqrt(2 / math.pi) * math.expm1(-0.5 / q / q)


def values_of(fit: Fit, depth: float | None) -> Floats:
    """The spreads, and then the fractions."""
    return _results(fit, _basis(fit), depth)


def estimate(fit: Fit, depth: float | None) -> Estimates:
    """The errors are the sandwich's, which hold even if the pieces of a track are not independent."""
    states = fit.mixture.states
    parameters = _parameters(fit)
    scores, counts = np.split(_terms(fit), [len(parameters)])

    # How far each piece moves the parameters, directly and through them the counts, and so the results.
    slopes = _slopes(lambda moved: _terms(_fit_at(fit, moved)).sum(axis=1), parameters, _sizes(fit))
    curvature, count_slopes = np.split(slopes, [len(parameters)])
    pulls = solve_scaled(-curvature, scores)
    basis = _basis(fit)
    basis_pulls = np.concatenate([pulls[:states], counts + count_slopes @ pulls])
    influences = _slopes(lambda moved: _results(fit, moved, depth), basis, basis + 1) @ basis_pulls

    # Pooling by track allows for what its pieces share, but a few long tracks are too few to show any scatter.
    tracks = fit.pieces.jumps.tracks[fit.pieces.runs.first]
    by_track = np.array([np.bincount(tracks, own) @ np.bincount(tracks, own) for own in influences])
    variances = np.maximum(by_track, (influences**2).sum(axis=1))
    variances[:states] = np.maximum(variances[:states], _least_variances(fit))
    return Estimates(values_of(fit, depth), np.sqrt(variances))


def _least_variances(fit: Fit) -> Floats:
    """Of the spreads, were each piece's state known. The sandwich can fall below this only if pieces are few."""
    states = zip(fit.components, fit.evidence.likelihoods, strict=False)
    information = [membership @ own.information[:, 0, 0] for membership, own in states]
    return np.asarray(1 / np.maximum(information, np.finfo(float).tiny))


def _basis(fit: Fit) -> Floats:
    """All that the results depend on: the states' spreads, their jumps, and those that are followed by another."""
    counts = np.array([fit.jump_counts, fit.memberships @ fit.pieces.followed])
    return np.concatenate([fit.mixture.spreads, *np.maximum(counts + fit.miscounted_jumps, 0)])


def _results(fit: Fit, basis: Floats, depth: float | None) -> Floats:
    """A molecule makes a jump only if it is seen again, so each state's jumps are divided by the chance of that."""
    spreads, jumps, followed = np.split(basis, 3)
    if depth is None:
        mean_chance = (followed.sum() + 1) / (jumps.sum() + 1)
        chances = (followed + _PRIOR_FOLLOWED) / (jumps + _PRIOR_FOLLOWED / mean_chance)
    else:
        steps = np.sqrt(spreads * fit.pieces.jumps.seen_time)
        chances = np.array([chance_to_stay(step, depth) for step in steps])
    molecules = jumps / chances
    return np.concatenate([spreads, molecules / molecules.sum()])


def _parameters(fit: Fit) -> Floats:
    """The spreads, the free factors, and the log of each weight over the slowest state's."""
    mixture = fit.mixture
    logits = np.log(mixture.weights[1:] / mixture.weights[0])
    return np.concatenate([mixture.spreads, mixture.factors[mixture.is_free], logits.ravel()])


def _sizes(fit: Fit) -> Floats:
    """A change of each parameter that would matter."""
    mixture = fit.mixture
    of_spreads = mixture.spreads + mixture.factors[0] * fit.pieces.noise
    return np.concatenate([of_spreads, mixture.factors[mixture.is_free], np.ones(mixture.weights[1:].size)])


def _fit_at(fit: Fit, parameters: Floats) -> Fit:
    mixture = fit.mixture
    spreads, free_factors, logits = np.split(parameters, np.cumsum([mixture.states, mixture.is_free.sum()]))
    factors = mixture.factors.copy()
    factors[mixture.is_free] = free_factors
    if (spreads != mixture.spreads).any() or (factors != mixture.factors).any():
        fit = Fit.at(fit.pieces, replace(mixture, spreads=spreads, factors=factors))
    weights, _ = normalized(np.concatenate([np.zeros(SIZES), logits]).reshape(-1, SIZES))
    return fit.with_weights(weights)


def _terms(fit: Fit) -> Floats:
    """What each piece adds to the scores of the parameters, to the states' jumps, and to those that are followed."""
    pieces, mixture, memberships = fit.pieces, fit.mixture, fit.memberships

    def scores(parameter: int) -> Floats:
        return fit.components[: mixture.states] * [own.score[:, parameter] for own in fit.evidence.likelihoods]

    of_factors = [scores(1 + factor).sum(axis=0) for factor, is_free in enumerate(mixture.is_free) if is_free]
    is_of_size = pieces.sizes == np.arange(SIZES)[:, None]
    prior = PRIOR_PIECES * (1 - len(mixture.weights) * mixture.weights) / np.maximum(is_of_size.sum(axis=1), 1)
    surplus = fit.components + (prior - mixture.weights).take(pieces.sizes, axis=1)
    of_weights = (surplus[1:, None] * is_of_size).reshape(-1, len(pieces))
    counts = [
        np.bincount(pieces.owners, own) for own in (*memberships * pieces.lengths, *memberships * pieces.followed)
    ]
    return np.array([*scores(0), *of_factors, *of_weights, *counts])


def _slopes(function: Callable[[Floats], Floats], at: Floats, sizes: Floats) -> Floats:
    """``[result, argument]``, by forward differences, since a spread may lie at zero."""
    here = function(at)
    steps = _STEP * sizes
    return np.column_stack([function(at + moved) - here for moved in np.diag(steps)]) / steps
