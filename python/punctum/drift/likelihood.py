"""The drift under which each blink is likeliest, given the density of all the others.

A rough path comes from `jumps`. It is refined on a part of the blinks while the density is sharpened, and then
polished on all of them, each time by the Newton steps of `scores`.
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy

from punctum.drift.curves import DriftEstimate, Jump, TooLittleError, UndeterminedError, jumped, middles, sample
from punctum.drift.jumps import lasting_jumps, rough_drift
from punctum.drift.scores import CLEAR, PERIODS, WIDEST_BLUR, Blur, Scores
from punctum.drift.timed_blinks import TimedBlinks
from punctum.errors import Argument
from punctum.support.types import Floats
from punctum.tables.points import Points
from punctum.tables.record import DriftDetails

_BLINKS_PER_BIN = 4  # finer bins would add only time
_MOST_BINS = 2048
_MOST_TRIAL_BINS = 512
_TRIAL_BLINKS = 30_000  # the path is found on this many, and only polished on all
_TRIAL_GROWTH = 5  # so many times more are taken if they were not enough
_AMPLE = 4 * CLEAR  # the clarity at which they are enough
_BLURS: tuple[Blur, ...] = (WIDEST_BLUR, (20, 20, 100), (10, 10, 40), (5, 5, 15), (1, 1, 3))  # tried in turn
_MOST_STEPS = 6

# A step that is short against the density's width is as good as linear, and needs no other after it.
_SHORT_TRIAL_STEP = 0.2  # of the blur...
_LEAST_WIDTH = 5  # ...or of so many nm, since the blinks' errors widen the density too
_SHORT_LATERAL_STEP = 0.07  # of the widest kernel
_SHORT_AXIAL_STEP = 0.15

_PROVEN = 4  # times its band: a curve this large is drift, and one twice that vouches for the other axes
_PARTS = 3  # of the field, each of which is left out in turn from a drift that is not ample...
_CONFIRMED = 0.5  # ...and one of the curves must then differ from it by less than this share of its size
_TOO_LITTLE = "too few molecules or structures are seen again later in the recording"


@dataclass(frozen=True)
class _Path:
    """The drift as far as some of the blinks show it, and the blur at which they tell most."""

    drift: Floats
    jumps: list[Jump]
    blur: Blur
    is_ample: bool


@dataclass
class _BlurChoice:
    """The search for the blur at which some axes tell most. It ends once a narrower one has told less."""

    axes: tuple[int, ...]
    blur: float | None = None
    information: float = -np.inf
    is_settled: bool = False

    def next_blur(self, offered: Blur) -> float:
        if self.is_settled and self.blur is not None:
            return self.blur
        return offered[self.axes[0]]

    def consider(self, scores: Scores) -> None:
        if self.is_settled or scores.clarity(self.axes[0]) < CLEAR:
            return
        information = float(np.prod([scores.information(axis) for axis in self.axes]))
        if information < self.information:
            self.is_settled = True
        else:
            self.information = information
            self.blur = scores.blur[self.axes[0]]


def from_localizations(points: Points, blinks: TimedBlinks, max_jump: float, threads: int) -> DriftEstimate:
    frames = points.frame_span
    estimate, is_ample = _estimate(points, blinks, max_jump, threads)
    if is_ample or not (estimate.drift.any() or estimate.jumps):
        return estimate

    # Among few blinks, some path lines up chance neighbours. Such a path changes with the blinks that are asked.
    curve = estimate.by_frame(frames)[0][:2]
    size = np.sqrt(curve.var(axis=1).sum())
    for part in range(_PARTS):
        with suppress(UndeterminedError):
            again = _estimate(points, blinks.without_part(part, _PARTS), max_jump, threads)[0].by_frame(frames)[0][:2]
            if np.sqrt((again - curve).var(axis=1).sum()) < _CONFIRMED * size:
                return estimate
    raise TooLittleError(_TOO_LITTLE, in_parts=estimate)


def _estimate(points: Points, blinks: TimedBlinks, max_jump: float, threads: int) -> tuple[DriftEstimate, bool]:
    """The drift, and whether the blinks show it amply."""
    frames = points.frame_span
    wanted_bins = min(frames, len(blinks) / _BLINKS_PER_BIN)
    bins = PERIODS * int(np.clip(wanted_bins // PERIODS, 2, _MOST_BINS // PERIODS))
    path = _find_path(blinks, frames=frames, max_jump=max_jump, bins=min(bins, _MOST_TRIAL_BINS), threads=threads)
    drift, error, scores = _polish(blinks, path, bins, threads)

    details = DriftDetails(blinks=len(blinks), blur=list(path.blur[: len(drift)]))
    estimate = DriftEstimate(drift=drift, error=error, details=details, jumps=path.jumps)

    break_time = scores.break_time()
    if break_time is not None:
        raise UndeterminedError(
            f"the recording shows nothing in common across about frame {points.first_frame + break_time * frames:.0f}; "
            "if the sample moved fast there, raise ",
            Argument("max_jump"),
            ", or else correct the parts apart",
            in_parts=estimate,
        )
    if not np.median(error[:2]) < WIDEST_BLUR[0]:
        raise TooLittleError(_TOO_LITTLE)
    if len(drift) == 3 and not np.median(error[2]) < WIDEST_BLUR[2]:
        drift[2] = 0
        error[2] = np.inf
    return estimate, path.is_ample


def _find_path(blinks: TimedBlinks, *, frames: int, max_jump: float, bins: int, threads: int) -> _Path:
    """Finds the path on as few of the blinks as show it amply."""
    count = _TRIAL_BLINKS
    while True:
        trial = blinks.central(count)
        has_all = trial is blinks
        try:
            drift, jumps = rough_drift(trial, frames=frames, max_jump=max_jump, bins=bins, threads=threads)
            path = _drop_false_jumps(trial, _sharpen(trial, drift, jumps, threads), threads)
            if path.is_ample or has_all:
                return path
        except UndeterminedError:
            if has_all:
                raise
        count *= _TRIAL_GROWTH


def _drop_false_jumps(blinks: TimedBlinks, path: _Path, threads: int) -> _Path:
    """Starts again without the jumps that the curve took back."""
    lasting = lasting_jumps(path.jumps, path.drift)
    if len(lasting) == len(path.jumps):
        return path
    bins = path.drift.shape[1]
    drift = path.drift + jumped(path.jumps, middles(bins)) - jumped(lasting, middles(bins))
    two_periods = bins // PERIODS * 2 + 1  # removes the spike between a jump and its taking back
    drift = scipy.ndimage.median_filter(drift, (1, two_periods), mode="nearest")
    return _sharpen(blinks, drift, lasting, threads)


def _sharpen(blinks: TimedBlinks, drift: Floats, jumps: list[Jump], threads: int) -> _Path:
    """Refines the drift under ever narrower blurs, for as long as they tell more."""
    blinks = blinks.without_jumps(jumps)
    lateral = _BlurChoice(axes=(0, 1))
    axial = _BlurChoice(axes=(2,))
    choices = [lateral, axial] if len(drift) == 3 else [lateral]
    best_clarity = 0.0
    for offered in _BLURS:
        blur = lateral.next_blur(offered), lateral.next_blur(offered), axial.next_blur(offered)
        drift, scores = _converge(blinks, drift, blur, threads)
        best_clarity = max(best_clarity, scores.clarity(0))
        for choice in choices:
            choice.consider(scores)
        if all(choice.is_settled for choice in choices):
            break
    if lateral.blur is None:
        raise TooLittleError(_TOO_LITTLE)
    blur = lateral.blur, lateral.blur, axial.blur or WIDEST_BLUR[2]
    return _Path(drift=drift, jumps=jumps, blur=blur, is_ample=best_clarity > _AMPLE)


def _converge(blinks: TimedBlinks, drift: Floats, blur: Blur, threads: int) -> tuple[Floats, Scores]:
    """Takes Newton steps at one blur until they are short. Gives the drift, and the last scores."""
    for _ in range(_MOST_STEPS):
        scores = Scores.of(blinks, drift, blur, threads)
        if scores.clarity(0) < CLEAR:
            break
        drift = np.array([scores.trial_step(axis) for axis in range(len(drift))])
        steps = zip(drift - scores.drift, blur, strict=False)
        if all(np.std(step) < _SHORT_TRIAL_STEP * max(width, _LEAST_WIDTH) for step, width in steps):
            break
    return drift, scores


def _polish(blinks: TimedBlinks, path: _Path, bins: int, threads: int) -> tuple[Floats, Floats, Scores]:
    """Takes the last steps, on all blinks and in all bins. Gives the drift, its error, and the last scores."""
    blinks = blinks.without_jumps(path.jumps)
    drift = sample(path.drift, middles(bins))
    short_lateral = _SHORT_LATERAL_STEP * blinks.widest_kernel(path.blur[0])
    short_axial = _SHORT_AXIAL_STEP * blinks.widest_kernel(path.blur[2])
    steps_taken = 0
    is_short = False
    while not is_short and steps_taken < _MOST_STEPS:
        scores = Scores.of(blinks, drift, path.blur, threads)
        steps = [scores.final_step(axis) for axis in range(len(drift))]
        drift = np.array([step.curve for step in steps])
        moved = np.sqrt(np.mean((drift - scores.drift) ** 2, axis=1))
        is_short = moved[:2].max() < short_lateral and moved[-1] < short_axial
        steps_taken += 1
    error = np.array([step.band for step in steps])
    if steps_taken == _MOST_STEPS:  # it may have as far to go again
        error = np.hypot(error, moved[:, None])

    # Correcting by a curve that is mostly noise does harm. Such a curve is only added to the band.
    significance = np.array([step.significance for step in steps])
    surely_moves = bool(path.jumps) or significance.max() > 2 * _PROVEN
    is_unproven = significance < (1 if surely_moves else _PROVEN)
    error[is_unproven] = np.hypot(error[is_unproven], drift[is_unproven])
    drift[is_unproven] = 0
    return drift, error, scores
