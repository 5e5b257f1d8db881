"""Finding the most likely process, without starting values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from punctum.kinetics.frame_model import BINS, FrameModel, Process, Readings
from punctum.support.types import Floats

FASTEST = 5.0
"""Per frame."""

_TRIAL_FRAMES = 2**15  # a state; starts are compared on about this many
_TRIAL_BIN = 0.4  # of the least noise; bins this wide lose about 1% of the information
_NEGLIGIBLE = 0.3  # in the log-likelihood, of which another state must gain 30 or more
_HEAVIEST = 0.7  # root of the largest share of wide noise
_SKEWEST = 2.0
_ALIKE = 0.5  # two levels closer than this many standard deviations of the noise count as one


@dataclass(frozen=True)
class Maximum:
    model: FrameModel
    process: Process
    log_likelihood: float
    converged: bool


def search(model: FrameModel, count: int, fewer: Process | None, try_exposures: bool, hopeless: float) -> Maximum:
    """The best process of `count` states. `fewer` is the best with one state less.

    A search whose log-likelihood stays below `hopeless` is given up early.
    """
    some = model.readings.thinned(_TRIAL_FRAMES * (count - 1) or _TRIAL_FRAMES)
    starts = [*_from_histogram(some, count), *(_splits(fewer) if fewer and count > 2 else ())]
    trial = replace(model, readings=some.coarsened(int(_TRIAL_BIN * min(start.noise.min() for start in starts))))
    enough = _NEGLIGIBLE * len(some.symbols) / len(model.readings.symbols)
    trials = (_climb(trial, start, 6 if count < 3 else 25, enough) for start in starts)
    best = _climb(model, max(trials, key=lambda fit: fit.log_likelihood).process, 30, _NEGLIGIBLE * (count > 2))
    if best.log_likelihood < hopeless:
        return best
    best = best if best.converged else _climb(model, best.process, 500)
    if try_exposures:
        best = _shorten_exposure(best)
    # Traces cannot tell how states of one level are linked to each other, and any links have an equivalent without.
    process, noise = best.process, best.process.noise
    alike = np.abs(process.levels[:, None] - process.levels) < _ALIKE * np.minimum.outer(noise, noise)
    alike &= np.maximum.outer(noise, noise) < 1.3 * np.minimum.outer(noise, noise)
    if not np.array_equal(alike, process.roots == 0):
        roots = np.where(alike, 0, np.where(process.roots == 0, 0.02, process.roots))
        best = _climb(best.model, replace(process, roots=roots), 500)
    process = best.process.take(np.argsort(best.process.levels))
    return replace(best, process=replace(process, roots=np.abs(process.roots)))


def _shorten_exposure(full: Maximum) -> Maximum:
    """Traces that show too few frames between their levels were exposed for only a part of each frame time."""
    best = full
    for exposed in (0.75, 0.5, 0.25, 0):
        model = replace(full.model, exposed=exposed)
        if model.log_likelihood(best.process)[0] <= best.log_likelihood:
            break
        best = _climb(model, best.process, 500)
    return best if 2 * (best.log_likelihood - full.log_likelihood) > np.log(full.model.readings.counts.sum()) else full


def information(model: FrameModel, process: Process) -> tuple[Floats, Floats]:
    """The observed information on the parameters that are free, and the matrix that takes those to all."""
    at, scale = process.pack(), _scales(model.readings, process)
    basis = np.diag(scale)[_free(process)]

    def gradient(shift: Floats) -> Floats:
        return model.log_likelihood(process.unpack(at + shift))[1].pack()

    centre = gradient(0 * at)
    curvature = np.array([centre - gradient(1e-3 * axis) for axis in basis]) @ basis.T / 1e-3
    return (curvature + curvature.T) / 2, basis.T


def parameter_count(process: Process) -> int:
    return int(np.count_nonzero(process.roots)) + 5 * len(process.levels) - 1


def _free(process: Process) -> NDArray[np.bool_]:
    ones, used = np.ones(len(process.levels)), np.abs(process.tails) > 0.05
    tails, skews = np.abs(process.tails) < _HEAVIEST - 1e-6, np.abs(process.skews) < _SKEWEST - 1e-6
    return Process(process.roots, ones, ones, ones * (used & tails), ones * (used & skews), ones).pack().astype(bool)


def _scales(readings: Readings, process: Process) -> Floats:
    """Rough standard errors. In these units the likelihood is nearly round, and a climb takes few steps."""
    noise, count = process.noise + 0.3, len(process.levels)
    near = np.exp(-0.5 * ((readings.centres[:, None] - process.levels) / noise) ** 2) / noise + 1e-30
    frames = readings.counts @ (near / near.sum(axis=1, keepdims=True)) + 2
    initial = np.full(count, 0.5 / np.sqrt(len(readings.starts) - 1))
    return Process(
        np.outer(0.7 / np.sqrt(frames), np.ones(count)),
        noise / np.sqrt(frames),
        frames**-0.5,
        2 * frames**-0.5,
        (frames / 100 + 2) ** -0.5,
        initial,
    ).pack()


def _climb(model: FrameModel, start: Process, iterations: int, least_gain: float = 0) -> Maximum:
    """It is broken off when three iterations in a row gain less than `least_gain` together."""
    from scipy.optimize import Bounds, minimize

    at, scale, ones = start.pack(), _scales(model.readings, start), np.ones(len(start.levels))
    fastest = np.full(start.roots.shape, FASTEST**0.5)
    low, high = (
        Process(-fastest, -BINS * ones, -3 * ones, -_HEAVIEST * ones, -_SKEWEST * ones, -2 * ones),
        Process(fastest, 2 * BINS * ones, 7 * ones, _HEAVIEST * ones, _SKEWEST * ones, 2 * ones),
    )

    def cost(steps: Floats) -> tuple[float, Floats]:
        value, gradient = model.log_likelihood(start.unpack(at + scale * steps))
        return -value, -scale * gradient.pack()

    costs: list[float] = []

    def watch(intermediate_result: Any) -> None:
        costs.append(intermediate_result.fun)
        if len(costs) > 3 and costs[-4] - costs[-1] < least_gain:
            raise StopIteration

    bounds = Bounds((low.pack() - at) / scale, (high.pack() - at) / scale)
    options = {"maxiter": iterations, "gtol": 0.01, "ftol": 1e-11, "maxcor": 30}
    found = minimize(cost, 0 * at, method="L-BFGS-B", jac=True, bounds=bounds, options=options, callback=watch)
    return Maximum(
        model, start.unpack(at + scale * found.x), -found.fun, bool(found.success or np.abs(found.jac).max() < 0.1)
    )


def _from_histogram(readings: Readings, count: int) -> Iterator[Process]:
    """Levels from mixtures of Gaussians, begun at even quantiles and evenly over the range; rates from their runs."""
    centres, counts, places = readings.centres, readings.counts + 1e-3, (np.arange(count) + 0.5) / count
    low, *quantiles, high = np.interp([1e-3, *places, 1 - 1e-3], np.cumsum(counts) / counts.sum(), centres)
    found: list[Floats] = []
    for levels in (np.array(quantiles), low + (high - low) * places):
        weights, variance = np.ones(count), ((high - low) / (4 * count)) ** 2 + 1
        for _ in range(15):
            shares = weights * np.exp(-0.5 * (centres[:, None] - levels) ** 2 / variance) + 1e-100
            shares *= (counts / shares.sum(axis=1))[:, None]
            weights = shares.sum(axis=0)
            levels = centres @ shares / weights
            variance = np.sum(shares * (centres[:, None] - levels) ** 2) / weights.sum() + 0.1
        if found and np.abs(levels - found[0]).max() < 0.3 * variance**0.5:
            return
        found.append(levels)
        states = np.append(shares.argmax(axis=1), count)[readings.symbols]
        pairs = np.bincount(states[:-1] * (count + 1) + states[1:], minlength=(count + 1) ** 2)
        moves = pairs.reshape(count + 1, -1)[:count, :count] + 0.5
        roots = np.sqrt(0.7 * moves / moves.sum(axis=1, keepdims=True)) * (1 - np.eye(count))
        yield Process(
            roots,
            levels,
            np.full(count, np.log(variance) / 2),
            np.full(count, 0.1),
            np.zeros(count),
            np.sqrt(weights / weights.sum() + 0.01),
        )


def _splits(fewer: Process) -> Iterator[Process]:
    """Each state in turn becomes two levels, and then two lifetimes of one level."""
    count = len(fewer.levels)
    for state in range(count):
        pair = [state, count]
        levels, lifetimes = (fewer.take([*range(count), state]) for _ in range(2))
        for split in (levels, lifetimes):
            split.roots[split.roots != 0] = np.maximum(np.abs(split.roots[split.roots != 0]), 0.01)
            split.initial[:] = np.maximum(np.abs(split.initial), 0.1)
            split.tails[:], split.skews[:] = 0.1, 0
            split.initial[pair] *= 0.7
        levels.levels[pair] += np.array([-0.7, 0.7]) * fewer.noise[state]
        levels.log_noise[pair] -= 0.3
        levels.roots[:, pair] *= 0.7
        levels.roots[pair, pair[::-1]] = 0.15
        lifetimes.roots[state] *= 1.2
        lifetimes.roots[count] *= 0.3
        lifetimes.roots[:, count] *= 0.3
        yield from (levels, lifetimes)
