"""The Richardson-Lucy iteration, for every model, and when to stop it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import numpy as np

from punctum._core import deconvolution as _core
from punctum.deconvolution.counts import Counts, packed
from punctum.deconvolution.operators import Array, Model
from punctum.errors import InputError
from punctum.support.types import Progress

Watch: TypeAlias = Callable[[Array], None]

MOST_ITERATIONS = 300  # of automatic stopping
MOST_ASKED_ITERATIONS = 10**6
_PATIENCE = 4
_EDGE = 0.1  # total variation is quadratic in steps below this share of the mean


@dataclass(frozen=True)
class Settings:
    momentum: bool = True
    tikhonov: float = 0
    total_variation: float = 0
    threads: int = 1


def iterate(model: Model, counts: Counts, x: Array, settings: Settings, watch: Watch | None = None) -> Iterator[Array]:
    """Yields the estimate after each step from `x`, which it takes over: the next step may change what was yielded.

    `watch` is shown the signal that each step starts from.
    """
    threads, level = settings.threads, max(float(x.mean()), 1e-20)
    floor = 1e-12 * level
    ahead = np.maximum(x, floor, out=x).copy()
    gain, loss, k = None, np.inf, 1
    while True:
        signal, back = model.linearize(ahead, threads)
        if watch:
            watch(signal)
        if gain is None or not model.linear:
            gain = _inverse(back(np.ones(model.output_shape, np.float32), True), model.faintest)
        loss_ahead = 0 if model.linear else counts.loss(signal, threads)
        gradient = packed(back(counts.residual(signal, threads), False))
        del signal
        if settings.tikhonov or settings.total_variation:
            _penalize(gradient, gain, ahead, level, settings)
        power = k / (k + 3) * settings.momentum
        k += 1
        if model.linear:
            _core.advance(x, ahead, gradient, gain, power, floor, threads)
        else:
            longest = 0.9 / max(-float((gradient * gain).min()), 0.9)
            for halvings in range(12):
                trial = x.copy(), ahead.copy()
                _core.advance(*trial, gradient, gain * (longest / 2**halvings), power, floor, threads)
                if (trial_loss := counts.loss(model.forward(trial[0], threads), threads)) <= loss_ahead:
                    break
            if trial_loss <= min(loss, np.inf if k > 2 else loss_ahead):
                (x, ahead), loss = trial, trial_loss
            else:
                ahead, k = x.copy(), 1
        del gradient
        yield x


def _inverse(sensitivity: Array, faintest: float) -> Array:
    """1 / sensitivity, and 0 for the voxels that the data hardly see, which then keep their start."""
    sensitivity = packed(sensitivity)
    if not 0 < (highest := float(sensitivity.max())) < np.inf:
        raise InputError(f"the model sends no light into the data: its adjoint of ones peaks at {highest:g}")
    np.putmask(sensitivity, sensitivity <= faintest * highest, np.inf)
    return np.reciprocal(sensitivity, out=sensitivity)


def _penalize(gradient: Array, gain: Array, x: Array, level: float, settings: Settings) -> None:
    """Takes the penalties' slope from the gradient, and damps it by the slope's positive part: no step crosses zero.

    With n = 1 / gain, the penalties are tikhonov n x^2 / (2 level) and total_variation n |grad x|, for a slowly
    varying n. So they weigh as much against the data at the edges as in the middle.
    """
    gradient *= gain
    damping = x * np.float32(settings.tikhonov / level)
    gradient -= damping
    if settings.total_variation:
        weights = np.full_like(x, _EDGE**2)
        pairs = [
            ((slice(None),) * axis + (slice(-1),), (slice(None),) * axis + (slice(1, None),)) for axis in range(x.ndim)
        ]
        for here, there in pairs:
            step = x[there] - x[here]
            step /= level
            weights[here] += np.square(step, out=step)
            del step
        np.divide(settings.total_variation / level, np.sqrt(weights, out=weights), out=weights)
        for here, there in pairs:
            for own, other in ((here, there), (there, here)):
                pull = weights[here] * x[own]
                damping[own] += pull
                damping[own] += pull  # twice, as both ends of a difference move at once
                gradient[own] -= pull
                gradient[other] += pull
                del pull
    damping += 1
    gradient /= damping
    np.divide(gradient, gain, out=gradient, where=gain > 0)


def run(estimates: Iterator[Array], iterations: int, progress: Progress | None) -> Array:
    for done, x in enumerate(islice(estimates, iterations), 1):  # noqa: B007
        if progress:
            progress(done, iterations)
    return x


def best_iterations(
    counts: Counts,
    fit: Callable[[Counts, Watch], Iterator[Array]],
    rng: np.random.Generator,
    threads: int,
    progress: Progress | None,
) -> int:
    """Fits most of the photons, and returns the iteration that best predicts the rest.

    A step is judged by the signal that it starts from. That costs nothing, and momentum puts it near the step's end.
    """
    kept, scores = counts.thinned(rng), list[float]()
    for _ in fit(kept, lambda signal: scores.append(kept.held_out_loss(counts, signal, threads))):
        best = min(range(len(scores)), key=scores.__getitem__) + 1
        if progress:
            progress(len(scores), None)
        if len(scores) >= min(best + _PATIENCE, MOST_ITERATIONS):
            break
    return best
