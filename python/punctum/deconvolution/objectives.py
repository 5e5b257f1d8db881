"""The losses of a bleaching series, and the two gradient methods that lower them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import scipy

from punctum._core import deconvolution as _core
from punctum.deconvolution.counts import Counts
from punctum.deconvolution.operators import Array
from punctum.deconvolution.series import Series, alive, running_sum
from punctum.support.types import Progress

_LOSS_TOLERANCE = 1e-12  # so small that the number of iterations decides when L-BFGS stops
_REMEMBERED_STEPS = 5  # of L-BFGS; each takes twice the memory of the series
_SUFFICIENT_FALL = 1e-4  # Armijo's usual share of the fall that the slope promises
_MOST_HALVINGS = 40
_TINY = 1e-30  # keeps the first step finite at a minimum


@dataclass(frozen=True)
class Objective:
    """The Poisson loss of a series, plus the term that its method adds."""

    series: Series
    counts: Counts
    method: str
    penalty: float
    threads: int

    def __call__(self, deaths: Array) -> tuple[float, Array]:
        """The value and its gradient, in float64, for the emitters that shine last in each frame."""
        series = self.series
        data = self.counts.data
        mean = np.maximum(series.forward(deaths, self.threads) + self.counts.background, self.counts.least_mean)
        ratio = data / mean
        value = np.sum(mean - data + scipy.special.xlogy(data, ratio))
        gradient = series.adjoint(1 - ratio, self.threads)
        if self.method == "joint":
            # This is the multinomial law of the frames in which a pixel's emitters end.
            total = deaths.sum(0)
            log_ending = np.log(series.ending)
            by_frame = np.sum(scipy.special.gammaln(deaths + 1) - deaths * log_ending)
            value += by_frame - scipy.special.gammaln(total + 1).sum()
            gradient += scipy.special.digamma(deaths + 1) - scipy.special.digamma(total + 1) - log_ending
        elif self.method == "penalty":
            excess = alive(deaths) - series.surviving * deaths.sum(0)
            value += self.penalty / 2 * np.sum(excess**2)
            gradient += self.penalty * (running_sum(excess) - np.sum(series.surviving * excess, 0))
        return float(value), gradient


def quasi_newton(objective: Objective, deaths: Array, iterations: int, progress: Progress | None) -> Array:
    """L-BFGS on z, where deaths = sqrt(ending) z^2: that keeps them positive, and evens out the frames' curvature."""
    scale = np.sqrt(objective.series.ending)
    done = count(1)

    def evaluate(flat: Array) -> tuple[float, Array]:
        z = flat.reshape(deaths.shape)
        value, gradient = objective(scale * z**2)
        return value, (2 * scale * z * gradient).ravel()

    found = scipy.optimize.minimize(
        evaluate,
        np.sqrt(deaths / scale).ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=(lambda _: progress(next(done), iterations)) if progress else None,
        options={"maxiter": iterations, "ftol": _LOSS_TOLERANCE, "maxcor": _REMEMBERED_STEPS},
    )
    return np.asarray(scale * found.x.reshape(deaths.shape) ** 2)


def project(series: Array, threads: int = 1) -> Array:
    """The nearest series, along the first axis, that never rise and are never negative."""
    rows = np.array(series.reshape(len(series), -1).T, np.float64, order="C")
    _core.project_falling(rows, threads)
    return rows.T.reshape(series.shape)


def projected_gradient(objective: Objective, deaths: Array) -> Iterator[Array]:
    """Steps in the live emitters, and yields the deaths after each."""
    deaths = deaths.astype(np.float64)
    value, gradient = objective(deaths)
    step = float(deaths.sum(0).mean() / (np.abs(gradient).max() + _TINY))
    while True:
        x = alive(deaths)
        slope = np.diff(gradient, axis=0, prepend=0)
        step *= 2
        for _ in range(_MOST_HALVINGS):
            moved = project(x - step * slope, objective.threads)
            trial = np.maximum(-np.diff(moved, axis=0, append=0), 0)
            trial_value, trial_gradient = objective(trial)
            if trial_value <= value + _SUFFICIENT_FALL * np.vdot(slope, moved - x):
                deaths = trial
                value = trial_value
                gradient = trial_gradient
                break
            step /= 2
        yield deaths
