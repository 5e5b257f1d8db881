"""Checks a corrected recording for frames whose blinks lie where no others did, and finds the jump that put them there.

The methods of `undrift` look only as far as `max_jump`, and pass over a short stretch of time that fits nothing. A
blink is familiar if its square of the plane was visited some time before. Most are, and after a jump as few as if the
field were shifted at random.
"""

from dataclasses import dataclass, field

import numpy as np
import scipy

from punctum._core.drift import visited
from punctum.drift.curves import DriftEstimate, Jump, jumped, middles, sample
from punctum.drift.matching import best_match
from punctum.drift.timed_blinks import TimedBlinks
from punctum.support.types import Floats, Mask

_SQUARE = 50.0  # nm, a few times a blink's error
_AT_RANDOM = (650.0, 400.0)  # nm; any shift serves that is longer than a structure is wide
_MOST_BLINKS = 30_000  # from the middle of the field; they time a jump to about a frame

# Spans of time are shares of the blinks, so that a sample that bleaches is as familiar late as early.
_OWN_TIME = 1 / 32  # a visit so shortly before may be the same molecule's
_MEMORY = 0.4  # the visits that count; under a half, so that looking both ways covers the recording
_RECENT = 1 / 8  # the blinks that are matched if those of the whole memory are not, as when it holds a jump too

_ROUNDING = 1e-6  # frames; one that has both moved and unmoved blinks counts as moved
_BINS = 2048  # of time, in which a drift is redrawn; a method has no more

_EVIDENCE = 25  # the log of the odds for a displaced stretch; it is high because a molecule's blinks go together
_SUREST = 0.98  # no share is taken to be nearer to 0 or 1, lest a few blinks decide
_CLEAR_CONTRAST = 5  # times fewer blinks must be familiar in a stretch, and by chance, for that alone to condemn it
_FEWEST_SQUARES = 4  # one bead covers no more; as any bead matches any other, it must then...
_LONGEST_PAUSE = 6  # ...reappear within so many frames


@dataclass(frozen=True)
class Displacement:
    """Either the jumps that explain a stretch of unfamiliar blinks, or its start and stop if none does, or nothing."""

    jumps: list[Jump] = field(default_factory=list)
    unmatched: tuple[float, float] | None = None


def find_displacement(blinks: TimedBlinks, estimate: DriftEstimate, frames: int) -> Displacement:
    """The jumps that are found take the place of whatever `estimate` made of their time."""
    central = blinks.central(_MOST_BLINKS).without_jumps(estimate.jumps).without_drift(estimate.drift).in_order()
    drift = sample(estimate.drift, middles(_BINS)) + jumped(estimate.jumps, middles(_BINS))
    late = _look_back(central, blinks, drift, frames)
    if late.jumps:
        return late
    early = _look_back(_reversed(central), _reversed(blinks), drift[:, ::-1], frames)
    if early.jumps:
        return Displacement([Jump(1 - jump.time, -jump.step) for jump in early.jumps])
    if early.unmatched and not late.unmatched:
        return Displacement(unmatched=(1 - early.unmatched[1], 1 - early.unmatched[0]))
    return late


def _reversed(blinks: TimedBlinks) -> TimedBlinks:
    return TimedBlinks(
        positions=blinks.positions[:, ::-1],
        errors=blinks.errors[:, ::-1],
        time=1 - blinks.time[::-1],
        channel=blinks.channel[::-1],
    )


def _look_back(blinks: TimedBlinks, raw: TimedBlinks, drift: Floats, frames: int) -> Displacement:
    """Judges the later part of the recording by what came before. The `blinks` are corrected, and in order."""
    starts_anew = np.diff(blinks.time, prepend=-np.inf) > 0
    rank = np.maximum.accumulate(np.arange(len(blinks)) * starts_anew) / len(blinks)  # blinks of one time share theirs
    is_judged = rank >= _MEMORY
    if not is_judged.any():
        return Displacement()
    is_familiar, by_chance = (_is_familiar(blinks, rank, shift) for shift in ((0, 0), _AT_RANDOM))
    usual, chance = (np.clip(known[is_judged].mean(), 1 - _SUREST, _SUREST) for known in (is_familiar, by_chance))
    if usual <= chance:
        return Displacement()
    log_odds = np.where(is_familiar, np.log(chance / usual), np.log((1 - chance) / (1 - usual))) * is_judged
    stretch = _richest_stretch(log_odds)
    if log_odds[stretch].sum() < _EVIDENCE:
        return Displacement()

    start, stop = blinks.time[stretch][[0, -1]]
    steady = raw.without_drift(_steady_through(drift, start - _OWN_TIME, stop + _OWN_TIME))
    jumps = _jumps_of(steady, start, stop, frames=frames, least_gain=(usual - chance) / 2)
    is_lost = not jumps and usual > _CLEAR_CONTRAST * max(chance, is_familiar[stretch].mean())
    return Displacement(jumps, unmatched=(start, stop) if is_lost else None)


def _steady_through(drift: Floats, start: float, stop: float) -> Floats:
    """The drift, going on between two times at the usual speed of the time before. A jump bends a method's curve."""
    speeds = np.diff(drift, prepend=drift[:, :1])
    time = middles(_BINS)
    is_before = (time < max(start, time[1])) & (time > start - 2 * _OWN_TIME)
    speeds[:, (time >= start) & (time <= stop)] = np.median(speeds[:, is_before], axis=1, keepdims=True)
    return np.cumsum(speeds, axis=1)


def _jumps_of(blinks: TimedBlinks, start: float, stop: float, *, frames: int, least_gain: float) -> list[Jump]:
    """The jump that makes the blinks between two times familiar again, and the jump back if there is one."""
    blinks = blinks.in_order()
    time = blinks.time
    first, last = np.searchsorted(time, start), np.searchsorted(time, stop, side="right")
    for memory in (_MEMORY, _RECENT):
        earlier = slice(max(first - round(memory * len(blinks)), 0), max(first - round(_OWN_TIME * len(blinks)), 1))
        match = best_match(blinks.positions[:, first:last], blinks.positions[:, earlier])
        if match:
            break
    else:
        return []
    places = np.vstack(
        [blinks.positions[:2], 10 * _SQUARE * blinks.channel]
    ).T  # channels lie out of each other's reach
    before = scipy.spatial.KDTree(places[earlier])
    if_moved, if_still = (_nearness(before, places - shift) for shift in ([*match.shift[:2], 0], 0))
    gain = if_moved - if_still
    gain[: earlier.start] = -1  # these are not judged, and stay
    at_earlier_rate = (stop - start) * len(time[earlier]) / max(np.ptp(time[earlier]), 1 / frames)
    if gain[first:last].sum() <= least_gain * min(float(last - first), float(at_earlier_rate)):
        return []

    moved = _richest_stretch(gain)
    if not moved.start:
        return []
    pause = time[moved.start] - time[: moved.start][if_still[: moved.start] > if_moved[: moved.start]].max(initial=0)
    if match.squares <= _FEWEST_SQUARES and pause * frames > _LONGEST_PAUSE:
        return []
    first_moved = round(frames * time[moved.start - 1 : moved.start + 1].mean() - _ROUNDING)
    jumps = [Jump(first_moved / frames, match.shift)]
    after = gain[moved.stop : moved.stop + round(_OWN_TIME * len(blinks))]
    if len(after) and after.mean() < -least_gain:
        first_back = round(frames * time[moved.stop - 1 : moved.stop + 1].mean() + _ROUNDING)
        jumps.append(Jump(first_back / frames, -match.shift))
    return jumps


def _nearness(before: "scipy.spatial.KDTree", places: Floats) -> Floats:
    """From 1 for a place that was visited to 0 for one that is a square's width from any."""
    return np.asarray(np.maximum(1 - (before.query(places, distance_upper_bound=_SQUARE)[0] / _SQUARE) ** 2, 0))


def _is_familiar(blinks: TimedBlinks, rank: Floats, shift: tuple[float, float]) -> Mask:
    """For each blink, whether the square to which `shift` takes it is remembered. The ranks must rise."""
    return visited(list(blinks.positions[:2]), blinks.channel, rank, _OWN_TIME, _MEMORY, _SQUARE, shift)


def _richest_stretch(values: Floats) -> slice:
    """The shortest run of values that has the greatest sum."""
    sums = np.append(0, np.cumsum(values))
    stop = int(np.argmax(sums - np.minimum.accumulate(sums)))
    return slice(stop - int(np.argmin(sums[stop::-1])), stop)
