"""Finding the most likely process, without starting values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from punctum.kinetics.frame_model import PARAMETERS_PER_STATE, FrameModel, Process
from punctum.kinetics.hmm_starts import starts_by_splitting, starts_from_histogram
from punctum.kinetics.readings import BINS, Readings
from punctum.support.types import Floats, Mask

FASTEST = 5.0
"""The highest rate per frame that is fitted."""

# The bounds of the other parameters.
_LEAST_LOG_NOISE = -3  # a twentieth of a bin
_MOST_LOG_NOISE = 7  # twice the range of the bins
_HEAVIEST = 0.7  # root of the largest share of wide noise
_SKEWEST = 2.0
_MOST_INITIAL_ROOT = 2  # well above the 1 that the maximum has at most
_AT_BOUND = 1e-6
_LIGHTEST = 0.05  # root of the least share of wide noise whose shape the traces can show

_TRIAL_FRAMES = 2**15  # for each state beyond the first; starts are compared on about this many
_TRIAL_BIN = 0.4  # of the least noise; bins this wide lose about 1% of the information
_NEGLIGIBLE = 0.3  # in the log-likelihood, of which another state must gain 30 or more

# Iterations of a climb. The first three are empirical, and trade time against choosing the wrong start.
_TRIAL_ITERATIONS_OF_TWO = 6
_TRIAL_ITERATIONS_OF_MORE = 25
_FIRST_ITERATIONS = 30
_MOST_ITERATIONS = 500

# Gradients are in units of rough standard errors, so these are about the distance that is left to the maximum.
_OPTIMIZER = {"gtol": 0.01, "ftol": 1e-11, "maxcor": 30}
_CLOSE_ENOUGH = 0.1  # for a climb that was broken off
_DIFFERENCE_STEP = 1e-3

_ALIKE = 0.5  # two levels closer than this many standard deviations of the noise count as one
_ALIKE_NOISE = 1.3  # if their noise differs by less than this factor
_NEW_LINK_ROOT = 0.02  # a link that is opened starts above 0, where it would have no gradient
_SHORTER_EXPOSURES = (0.75, 0.5, 0.25, 0)


@dataclass(frozen=True, kw_only=True)
class Maximum:
    """Where a climb has ended."""

    model: FrameModel
    process: Process
    log_likelihood: float
    is_converged: bool


def search(model: FrameModel, count: int, *, fewer: Process | None, try_exposures: bool, hopeless: float) -> Maximum:
    """The best process of `count` states, by rising level. `fewer` is the best with one state less.

    A search whose log-likelihood stays below `hopeless` is given up early.
    """
    start = _best_start(model, count, fewer)
    best = _climb(model, start, _FIRST_ITERATIONS, least_gain=_NEGLIGIBLE if count > 2 else 0)
    if best.log_likelihood < hopeless:
        return best
    if not best.is_converged:
        best = _climb(model, best.process, _MOST_ITERATIONS)
    if try_exposures:
        best = _shorten_exposure(best)
    return _tidied(best)


def refit(model: FrameModel, start: Process) -> Maximum:
    """The maximum that is nearest to `start`, by rising level."""
    return _tidied(_climb(model, start, _MOST_ITERATIONS, least_gain=_NEGLIGIBLE if len(start.levels) > 2 else 0))


def _tidied(best: Maximum) -> Maximum:
    best = _unlink_alike_states(best)
    process = best.process.take(np.argsort(best.process.levels))
    return replace(best, process=replace(process, roots=np.abs(process.roots)))


def information(model: FrameModel, process: Process) -> tuple[Floats, Floats]:
    """The observed information on the parameters that are free, and the matrix that takes those to all."""
    maximum = process.pack()
    basis = np.diag(_scales(model.readings, process))[_is_free(process)]

    def gradient(parameters: Floats) -> Floats:
        return model.log_likelihood(process.unpack(parameters))[1].pack()

    at_maximum = gradient(maximum)
    differences = np.array([at_maximum - gradient(maximum + _DIFFERENCE_STEP * axis) for axis in basis])
    curvature = differences @ basis.T / _DIFFERENCE_STEP
    return (curvature + curvature.T) / 2, basis.T


def parameter_count(process: Process) -> int:
    """The number of free parameters. The initial chances sum to 1."""
    return int(np.count_nonzero(process.roots)) + PARAMETERS_PER_STATE * len(process.levels) - 1


def _best_start(model: FrameModel, count: int, fewer: Process | None) -> Process:
    """Climbs a little from each start, on a part of the frames in coarse bins, and returns the highest."""
    some = model.readings.thinned(_TRIAL_FRAMES * max(count - 1, 1))
    starts = list(starts_from_histogram(some, count))
    if fewer and count > 2:
        starts += starts_by_splitting(fewer)
    least_noise = min(start.noise.min() for start in starts)
    trial_model = replace(model, readings=some.coarsened(int(_TRIAL_BIN * least_noise)))
    least_gain = _NEGLIGIBLE * len(some.symbols) / len(model.readings.symbols)
    iterations = _TRIAL_ITERATIONS_OF_MORE if count > 2 else _TRIAL_ITERATIONS_OF_TWO
    trials = (_climb(trial_model, start, iterations, least_gain=least_gain) for start in starts)
    return max(trials, key=lambda trial: trial.log_likelihood).process


def _shorten_exposure(full: Maximum) -> Maximum:
    """Traces that show too few frames between their levels were exposed for only a part of each frame time."""
    best = full
    for exposed in _SHORTER_EXPOSURES:
        model = replace(full.model, exposed=exposed)
        if model.log_likelihood(best.process)[0] <= best.log_likelihood:
            break
        best = _climb(model, best.process, _MOST_ITERATIONS)
    lowers_bic = 2 * (best.log_likelihood - full.log_likelihood) > np.log(full.model.readings.frames)
    return best if lowers_bic else full


def _unlink_alike_states(fit: Maximum) -> Maximum:
    """Traces cannot tell how states of one level are linked to each other, and any links have an equivalent without."""
    process = fit.process
    quieter = np.minimum.outer(process.noise, process.noise)
    noisier = np.maximum.outer(process.noise, process.noise)
    are_alike = np.abs(process.levels[:, None] - process.levels) < _ALIKE * quieter
    are_alike &= noisier < _ALIKE_NOISE * quieter
    if np.array_equal(are_alike, process.roots == 0):
        return fit
    roots = np.where(process.roots == 0, _NEW_LINK_ROOT, process.roots)
    roots[are_alike] = 0
    return _climb(fit.model, replace(process, roots=roots), _MOST_ITERATIONS)


def _is_free(process: Process) -> Mask:
    """Which of the packed parameters are neither at a bound nor without effect."""
    always = np.ones(len(process.levels))
    has_tail = np.abs(process.tails) > _LIGHTEST
    free = Process(
        roots=process.roots,
        levels=always,
        log_noise=always,
        tails=(has_tail & (np.abs(process.tails) < _HEAVIEST - _AT_BOUND)).astype(float),
        skews=(has_tail & (np.abs(process.skews) < _SKEWEST - _AT_BOUND)).astype(float),
        initial=always,
    )
    return free.pack().astype(bool)


def _scales(readings: Readings, process: Process) -> Floats:
    """Rough standard errors. In these units the likelihood is nearly round, and a climb takes few steps.

    The factors are empirical, and bear only on the number of steps.
    """
    count = len(process.levels)
    noise = process.noise + 0.3  # rounding to a bin adds about this much
    densities = np.exp(-0.5 * ((readings.centres[:, None] - process.levels) / noise) ** 2) / noise + 1e-30
    frames = readings.counts @ (densities / densities.sum(axis=1, keepdims=True)) + 2  # in each state, and never 0
    traces = len(readings.starts) - 1
    return Process(
        roots=np.outer(0.7 / np.sqrt(frames), np.ones(count)),
        levels=noise / np.sqrt(frames),
        log_noise=frames**-0.5,
        tails=2 * frames**-0.5,
        skews=(frames / 100 + 2) ** -0.5,
        initial=np.full(count, 0.5 / np.sqrt(traces)),
    ).pack()


def _bounds(count: int) -> tuple[Floats, Floats]:
    """The lowest and the highest of each packed parameter. A root may have either sign."""
    ones = np.ones(count)
    high = Process(
        roots=np.full((count, count), FASTEST**0.5),
        levels=2 * BINS * ones,
        log_noise=_MOST_LOG_NOISE * ones,
        tails=_HEAVIEST * ones,
        skews=_SKEWEST * ones,
        initial=_MOST_INITIAL_ROOT * ones,
    )
    low = replace(high.unpack(-high.pack()), levels=-BINS * ones, log_noise=_LEAST_LOG_NOISE * ones)
    return low.pack(), high.pack()


def _climb(model: FrameModel, start: Process, iterations: int, *, least_gain: float = 0) -> Maximum:
    """Maximizes the likelihood. It is broken off when three iterations in a row gain under `least_gain` together."""
    from scipy.optimize import Bounds, minimize

    origin = start.pack()
    scale = _scales(model.readings, start)
    low, high = _bounds(len(start.levels))
    costs: list[float] = []

    def cost(steps: Floats) -> tuple[float, Floats]:
        value, gradient = model.log_likelihood(start.unpack(origin + scale * steps))
        return -value, -scale * gradient.pack()

    def watch(intermediate_result: Any) -> None:
        costs.append(intermediate_result.fun)
        if len(costs) > 3 and costs[-4] - costs[-1] < least_gain:
            raise StopIteration

    found = minimize(
        cost,
        np.zeros_like(origin),
        method="L-BFGS-B",
        jac=True,
        bounds=Bounds((low - origin) / scale, (high - origin) / scale),
        options={"maxiter": iterations, **_OPTIMIZER},
        callback=watch,
    )
    return Maximum(
        model=model,
        process=start.unpack(origin + scale * found.x),
        log_likelihood=-found.fun,
        is_converged=bool(found.success or np.abs(found.jac).max() < _CLOSE_ENOUGH),
    )
