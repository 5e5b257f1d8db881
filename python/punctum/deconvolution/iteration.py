"""The Richardson-Lucy iteration, for every model, and when to stop it."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple, TypeAlias

import numpy as np

from punctum._core import deconvolution as _core
from punctum.deconvolution.counts import Counts, packed
from punctum.deconvolution.misfit import STALLED
from punctum.deconvolution.operators import Array, Back, ForwardModel
from punctum.errors import Argument, InputError, PunctumWarning
from punctum.support.types import Progress

Watch: TypeAlias = Callable[[Array], None]
Fit: TypeAlias = Callable[[Counts, Watch], Iterator[Array]]

MOST_ITERATIONS = 300  # of automatic stopping
MOST_ASKED_ITERATIONS = 10**6
_PATIENCE = 4  # iterations without a better prediction, after which automatic stopping gives up
_LONG_RUN = 128  # iterations; where held-out photons can be trusted, only a nearly noiseless image asks for as many
_MOST_MISFIT = 1.1  # variances of the noise; a sound fit leaves a little under 1
_GROWTH = 1.5  # of the light that moves; on sharp points, which rightly take long, it varies by a fifth
_DARKEST = 1e-20  # stands for the mean of an empty start
_FLOOR = 1e-12  # of the mean; a voxel at zero could never grow again
_LARGEST_FALL = 0.9  # the share of itself that a voxel may lose in a nonlinear step
_MOST_HALVINGS = 12  # of a nonlinear step, before the momentum is dropped
_EDGE = 0.1  # total variation is quadratic in steps below this share of the mean


@dataclass(frozen=True)
class IterationSettings:
    momentum: bool = True
    tikhonov: float = 0
    total_variation: float = 0
    threads: int = 1

    @property
    def has_penalty(self) -> bool:
        return bool(self.tikhonov or self.total_variation)

    def momentum_at(self, step: int) -> float:
        """The share of this step by which the next one starts ahead, on Nesterov's schedule."""
        return step / (step + 3) if self.momentum else 0.0


class Stop(NamedTuple):
    iterations: int
    is_for_misfit: bool = False
    """Whether the run is cut short because the model does not describe the data."""


def iterate(
    model: ForwardModel, counts: Counts, x: Array, settings: IterationSettings, watch: Watch | None = None
) -> Iterator[Array]:
    """Yields the estimate after each step from `x`, which it takes over: the next step may change what was yielded.

    `watch` is shown the signal that each step starts from.
    """
    level = max(float(x.mean()), _DARKEST)
    np.maximum(x, _FLOOR * level, out=x)
    steps = _linear_steps if model.is_linear else _nonlinear_steps
    yield from steps(model, counts, x, level, settings, watch)


def _linear_steps(
    model: ForwardModel, counts: Counts, x: Array, level: float, settings: IterationSettings, watch: Watch | None
) -> Iterator[Array]:
    """Each step starts from `ahead`, where the momentum has carried the last estimate."""
    threads = settings.threads
    ahead = x.copy()
    gain = None
    for step in count(1):
        signal, back = model.linearize(ahead, threads)
        if watch:
            watch(signal)
        if gain is None:
            gain = _gain(model, back)
        gradient = packed(back(counts.residual(signal, threads), False))
        del signal  # these arrays are large, so each goes before the next is made
        if settings.has_penalty:
            _penalize(gradient, gain, ahead, level, settings)
        _core.advance(x, ahead, gradient, gain, settings.momentum_at(step), _FLOOR * level, threads)
        del gradient
        yield x


def _nonlinear_steps(
    model: ForwardModel, counts: Counts, x: Array, level: float, settings: IterationSettings, watch: Watch | None
) -> Iterator[Array]:
    """Like `_linear_steps`, but a step is halved until the loss does not rise, or else the momentum starts anew."""
    threads = settings.threads
    ahead = x.copy()
    loss = np.inf
    step = 1
    while True:
        signal, back = model.linearize(ahead, threads)
        if watch:
            watch(signal)
        gain = _gain(model, back)
        loss_ahead = counts.loss(signal, threads)
        gradient = packed(back(counts.residual(signal, threads), False))
        del signal
        if settings.has_penalty:
            _penalize(gradient, gain, ahead, level, settings)
        longest = _LARGEST_FALL / max(-float((gradient * gain).min()), _LARGEST_FALL)
        for halvings in range(_MOST_HALVINGS):
            trial = x.copy()
            trial_ahead = ahead.copy()
            shortened = gain * (longest / 2**halvings)
            _core.advance(trial, trial_ahead, gradient, shortened, settings.momentum_at(step), _FLOOR * level, threads)
            trial_loss = counts.loss(model.forward(trial, threads), threads)
            if trial_loss <= loss_ahead:
                break
        del gradient
        # In a first step, `ahead` is the estimate itself.
        loss_to_beat = min(loss, loss_ahead) if step == 1 else loss
        if trial_loss <= loss_to_beat:
            x = trial
            ahead = trial_ahead
            loss = trial_loss
            step += 1
        else:
            ahead = x.copy()
            step = 1
        yield x


def _gain(model: ForwardModel, back: Back) -> Array:
    """Returns 1 / sensitivity, and 0 for the voxels that the data hardly see, which then keep their start."""
    sensitivity = packed(back(np.ones(model.output_shape, np.float32), True))
    highest = float(sensitivity.max())
    if not 0 < highest < np.inf:
        raise InputError(f"the model sends no light into the data: its adjoint of ones peaks at {highest:g}")
    np.putmask(sensitivity, sensitivity <= model.faintest * highest, np.inf)
    return np.reciprocal(sensitivity, out=sensitivity)


def _penalize(gradient: Array, gain: Array, x: Array, level: float, settings: IterationSettings) -> None:
    """Takes the penalties' slope from the gradient, and damps it by the slope's positive part: no step crosses zero.

    With n = 1 / gain, the penalties are tikhonov n x^2 / (2 level) and total_variation n |grad x|, for a slowly
    varying n. So they weigh as much against the data at the edges as in the middle.
    """
    gradient *= gain
    damping = x * np.float32(settings.tikhonov / level)
    gradient -= damping
    if settings.total_variation:
        _add_total_variation(gradient, damping, x, level, settings.total_variation)
    damping += 1
    gradient /= damping
    np.divide(gradient, gain, out=gradient, where=gain > 0)


def _add_total_variation(gradient: Array, damping: Array, x: Array, level: float, weight: float) -> None:
    """Adds the penalty's pull between neighbours to `gradient` and `damping`, in place."""
    neighbours = []
    for axis in range(x.ndim):
        whole = (slice(None),) * axis
        neighbours.append(((*whole, slice(-1)), (*whole, slice(1, None))))
    stiffness = np.full_like(x, _EDGE**2)
    for here, there in neighbours:
        step = x[there] - x[here]
        step /= level
        stiffness[here] += np.square(step, out=step)
        del step
    np.divide(weight / level, np.sqrt(stiffness, out=stiffness), out=stiffness)
    for here, there in neighbours:
        for own, other in ((here, there), (there, here)):
            pull = stiffness[here] * x[own]
            damping[own] += pull
            damping[own] += pull  # twice, as both ends of a difference move at once
            gradient[own] -= pull
            gradient[other] += pull
            del pull


def run(estimates: Iterator[Array], iterations: int, progress: Progress | None) -> Array:
    """Returns the estimate after this many iterations."""
    for done, x in enumerate(islice(estimates, iterations), 1):  # noqa: B007
        if progress:
            progress(done, iterations)
    return x


def best_iterations(
    counts: Counts,
    fit: Fit,
    shown: Callable[[Array], Array],
    rng: np.random.Generator,
    threads: int,
    progress: Progress | None,
) -> Stop:
    """Fits most of the photons, and returns the iteration that best predicts the rest.

    If neighbouring pixels share their noise, or the PSF is too wide, the prediction never stops improving while the
    estimate falls apart. The count is then the one at which the part of the estimate that is `shown` was steadiest.
    """
    kept = counts.thinned(rng)
    best = _best_predicting(counts, kept, fit, threads, progress)
    if best < _LONG_RUN:
        return Stop(best)
    if steadiest := _steadiest_if_misled(counts, fit, shown, best):
        _warn(
            "the image holds more than its noise that the PSF cannot explain, so the run was stopped where the result "
            f"was steadiest, after {steadiest} iterations; is the PSF too wide, or the image smoothed or compressed?"
        )
        return Stop(steadiest, is_for_misfit=True)
    return Stop(best)


def warn_if_unfinished(iterations: int) -> None:
    """For the count at which automatic stopping has ended."""
    if iterations + _PATIENCE > MOST_ITERATIONS:
        _warn(
            f"the fit was still improving after {MOST_ITERATIONS} iterations; for more, give ", Argument("iterations")
        )


def _best_predicting(counts: Counts, kept: Counts, fit: Fit, threads: int, progress: Progress | None) -> int:
    """A step is judged by the signal that it starts from. That costs nothing, and momentum puts it near its end."""
    scores: list[float] = []
    for _ in fit(kept, lambda signal: scores.append(kept.held_out_loss(counts, signal, threads))):
        best = min(range(len(scores)), key=scores.__getitem__) + 1
        if progress:
            progress(len(scores), None)
        if len(scores) >= min(best + _PATIENCE, MOST_ITERATIONS):
            break
    return best


def _steadiest_if_misled(counts: Counts, fit: Fit, shown: Callable[[Array], Array], iterations: int) -> int | None:
    """The count at which the least light has moved since half as many, if the longer run only made the result rough.

    That light falls while the object takes shape, and rises again as noise is fitted. Its least needs no knowledge of
    the noise: it is the quasi-optimality rule of Tikhonov and Glasko. It also rises as the true detail of a dense
    object comes in, but then the misfit reaches the noise, or keeps falling.
    """
    misfits: list[float] = []
    moved: dict[int, float] = {}
    earlier = None
    estimates = fit(counts, lambda signal: misfits.append(counts.misfit(signal)))
    for step, x in enumerate(islice(estimates, iterations), 1):
        if step > 1 and step.bit_count() == 1:
            if earlier is not None:
                moved[step] = float(np.abs(shown(x) - earlier).sum(dtype=np.float64))
            earlier = shown(x).copy()
    steadiest = min(moved, key=moved.__getitem__)
    grows_rough = moved[max(moved)] > _GROWTH * moved[steadiest]
    is_stuck = misfits[-1] > max(_MOST_MISFIT, STALLED * misfits[len(misfits) // 2])
    return steadiest if grows_rough and is_stuck else None


def _warn(*parts: object) -> None:
    warnings.warn(PunctumWarning(*parts), stacklevel=5)
