"""Processes from which the search for the most likely one starts.

The numbers here are empirical. They need only lead the search to the right maximum, and do not move that maximum.
"""

from collections.abc import Iterator

import numpy as np

from punctum.kinetics.frame_model import Process
from punctum.kinetics.readings import Readings
from punctum.support.types import Floats

_OUTLIERS = 1e-3  # the share of the frames at each end that does not count towards the range
_EM_STEPS = 15
_SAME_START = 0.3  # standard deviations; levels that are closer lead to the same maximum
_TRUE_SWITCHES = 0.7  # the share of the changes of level that is not put down to noise

# A root of 0 has no gradient, so none starts below these.
_START_TAIL = 0.1
_LEAST_ROOT = 0.01
_LEAST_INITIAL_ROOT = 0.1

# How a state is split in two.
_HALF = 0.7  # about the root of a half, by which the two share a rate or a chance
_LEVEL_SHIFT = 0.7  # standard deviations up and down
_NOISE_DROP = 0.3  # in its logarithm; the two together are then about as wide as the one was
_MIXING_ROOT = 0.15
_FASTER = 1.2  # factors on the roots of the rates, which set the two lifetimes far apart
_SLOWER = 0.3


def starts_from_histogram(readings: Readings, count: int) -> Iterator[Process]:
    """Levels from mixtures of Gaussians, begun at even quantiles and evenly over the range; rates from their runs."""
    counts = readings.counts + 1e-3  # so that the cumulative sum rises strictly
    places = (np.arange(count) + 0.5) / count
    cumulative = np.cumsum(counts) / counts.sum()
    low, *quantiles, high = np.interp([_OUTLIERS, *places, 1 - _OUTLIERS], cumulative, readings.centres)
    first_variance = ((high - low) / (4 * count)) ** 2 + 1  # each level spans two deviations to either side
    earlier_levels = None
    for first_levels in (np.array(quantiles), low + (high - low) * places):
        levels, variance, shares = _fit_mixture(readings.centres, counts, first_levels, first_variance)
        if earlier_levels is not None and np.abs(levels - earlier_levels).max() < _SAME_START * variance**0.5:
            return
        earlier_levels = levels
        weights = shares.sum(axis=0)
        yield Process(
            roots=_roots_from_runs(readings, shares),
            levels=levels,
            log_noise=np.full(count, np.log(variance) / 2),
            tails=np.full(count, _START_TAIL),
            skews=np.zeros(count),
            initial=np.sqrt(weights / weights.sum() + 0.01),  # so that a trace may start in a rare state
        )


def _fit_mixture(centres: Floats, counts: Floats, levels: Floats, variance: float) -> tuple[Floats, float, Floats]:
    """Expectation maximization for Gaussians of one variance. It also returns the frames as [centre, Gaussian]."""
    weights = np.ones(len(levels))
    for _ in range(_EM_STEPS):
        # The small terms keep a far centre from having no Gaussian, and a Gaussian from shrinking onto one bin.
        shares = weights * np.exp(-0.5 * (centres[:, None] - levels) ** 2 / variance) + 1e-100
        shares *= (counts / shares.sum(axis=1))[:, None]
        weights = shares.sum(axis=0)
        levels = centres @ shares / weights
        variance = np.sum(shares * (centres[:, None] - levels) ** 2) / weights.sum() + 0.1
    return levels, variance, shares


def _roots_from_runs(readings: Readings, shares: Floats) -> Floats:
    """Gives each frame its likeliest Gaussian, and counts the changes from one to another."""
    count = shares.shape[1]
    states = np.append(shares.argmax(axis=1), count)[readings.symbols]  # `count` stands for an unusable frame
    pairs = np.bincount(states[:-1] * (count + 1) + states[1:], minlength=(count + 1) ** 2)
    moves = pairs.reshape(count + 1, -1)[:count, :count] + 0.5  # half a count keeps every transition possible
    roots = np.sqrt(_TRUE_SWITCHES * moves / moves.sum(axis=1, keepdims=True))
    np.fill_diagonal(roots, 0)
    return np.asarray(roots)


def starts_by_splitting(fewer: Process) -> Iterator[Process]:
    """Each state in turn becomes two levels, and then two lifetimes of one level."""
    twin = len(fewer.levels)
    for state in range(twin):
        pair = [state, twin]
        two_levels = _with_twin(fewer, state)
        two_levels.levels[pair] += np.array([-_LEVEL_SHIFT, _LEVEL_SHIFT]) * fewer.noise[state]
        two_levels.log_noise[pair] -= _NOISE_DROP
        two_levels.roots[:, pair] *= _HALF
        two_levels.roots[pair, pair[::-1]] = _MIXING_ROOT
        yield two_levels

        two_lifetimes = _with_twin(fewer, state)
        two_lifetimes.roots[state] *= _FASTER
        two_lifetimes.roots[twin] *= _SLOWER
        two_lifetimes.roots[:, twin] *= _SLOWER
        yield two_lifetimes


def _with_twin(process: Process, state: int) -> Process:
    """A copy with this state repeated at the end, and with the shape of the noise forgotten."""
    twin = len(process.levels)
    result = process.take([*range(twin), state])
    is_linked = result.roots != 0
    result.roots[is_linked] = np.maximum(np.abs(result.roots[is_linked]), _LEAST_ROOT)
    result.initial[:] = np.maximum(np.abs(result.initial), _LEAST_INITIAL_ROOT)
    result.initial[[state, twin]] *= _HALF
    result.tails[:] = _START_TAIL
    result.skews[:] = 0
    return result
