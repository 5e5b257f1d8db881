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


@dataclass(frozen=True)
class Objective:
    series: Series
    counts: Counts
    method: str
    penalty: float
    threads: int

    def __call__(self, deaths: Array) -> tuple[float, Array]:
        """The value and its gradient, in float64, for the emitters that shine last in each frame."""
        series, data = self.series, self.counts.data
        mean = np.maximum(series.forward(deaths, self.threads) + self.counts.background, 1e-6 * self.counts.mean)
        ratio = data / mean
        value = np.sum(mean - data + scipy.special.xlogy(data, ratio))
        gradient = series.adjoint(1 - ratio, self.threads)
        if self.method == "joint":
            total, log_ending = deaths.sum(0), np.log(series.ending)
            value += (
                np.sum(scipy.special.gammaln(deaths + 1) - deaths * log_ending) - scipy.special.gammaln(total + 1).sum()
            )
            gradient += scipy.special.digamma(deaths + 1) - scipy.special.digamma(total + 1) - log_ending
        elif self.method == "penalty":
            excess = alive(deaths) - series.surviving * deaths.sum(0)
            value += self.penalty / 2 * np.sum(excess**2)
            gradient += self.penalty * (running_sum(excess) - np.sum(series.surviving * excess, 0))
        return float(value), gradient


def quasi_newton(objective: Objective, deaths: Array, iterations: int, progress: Progress | None) -> Array:
    """L-BFGS on z, where deaths = sqrt(ending) z^2: that keeps them positive, and evens out the frames' curvature."""
    scale, done = np.sqrt(objective.series.ending), count(1)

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
        options={"maxiter": iterations, "ftol": 1e-12, "maxcor": 5},
    )
    return np.asarray(scale * found.x.reshape(deaths.shape) ** 2)


def project(series: Array, threads: int = 1) -> Array:
    """The nearest series, along the first axis, that never rise and are never negative."""
    rows = np.array(series.reshape(len(series), -1).T, np.float64, order="C")
    _core.project_falling(rows, threads)
    return rows.T.reshape(series.shape)


def projected_gradient(objective: Objective, deaths: Array) -> Iterator[Array]:
    """Steps in the live emitters, and yields the deaths after each."""
    value, gradient = objective(deaths := deaths.astype(np.float64))
    step = float(deaths.sum(0).mean() / (np.abs(gradient).max() + 1e-30))
    while True:
        x, slope = alive(deaths), np.diff(gradient, axis=0, prepend=0)
        step *= 2
        for _ in range(40):
            moved = project(x - step * slope, objective.threads)
            trial = np.maximum(-np.diff(moved, axis=0, append=0), 0)
            trial_value, trial_gradient = objective(trial)
            if trial_value <= value + 1e-4 * np.vdot(slope, moved - x):
                deaths, value, gradient = trial, trial_value, trial_gradient
                break
            step /= 2
        yield deaths
