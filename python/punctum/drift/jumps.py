"""A first estimate of the drift, in which the coarse path is parted into sudden jumps and the smooth rest."""

import numpy as np

from punctum.drift.axial import rough_axial_drift
from punctum.drift.coarse import coarse_path
from punctum.drift.curves import LEAST_JUMP, Jump, jumped, middles, running_median, sample
from punctum.drift.scores import PERIODS, WIDEST_BLUR, Blur, Scores
from punctum.drift.timed_blinks import TimedBlinks
from punctum.support.types import Floats, Indices

_MOST_LOOKS = 3
_FAR = 500  # nm; after a longer path, another look is sharper, since the sample moved within a window
_USUAL_STEPS = 5  # the steps between windows over which the steady motion is the median
_JUMP_RATIO = 8  # times the median departure from the steady motion
_MOST_JUMPS = 8  # in one look
_TIMING_BINS = 1 << 15  # a jump is timed to a frame, or to such a part of a longer recording
_TIMING_BLUR: Blur = (20, 20, WIDEST_BLUR[2])  # narrower than the least jump
_TRUSTED = 0.45  # of the recording, from its middle: a jump beyond has few blinks on one side...
_POSSIBLE = 0.49  # ...and one beyond this has too few


def rough_drift(
    blinks: TimedBlinks, *, frames: int, max_jump: float, bins: int, threads: int
) -> tuple[Floats, list[Jump]]:
    """The drift to within the widest blur, as a curve ``[axis, bin]`` and the jumps that come on top of it."""
    axes = len(blinks.positions)
    drift = np.zeros((axes, bins))
    jumps: list[Jump] = []
    for _ in range(_MOST_LOOKS):
        corrected = blinks.without_jumps(jumps).without_drift(drift)
        found = coarse_path(corrected.positions, corrected.time, corrected.channel, reach=max_jump, threads=threads)
        if found is None:
            break
        times, path = found
        windows, steps = _sudden_steps(path)
        new_jumps = []
        for window, step in zip(windows, steps, strict=True):
            path[:, window + 1 :] -= step[:, None]
            midway = (times[window] + times[window + 1]) / 2
            new_jumps.append(Jump(midway, np.append(step, 0)[:axes]))
        drift[:2] += _along_path(times, path, middles(bins))

        # Each jump is sought from the window before its two to the one after, with all else taken out.
        limits = np.concatenate([[0], times, [1]])
        for index, window in enumerate(windows):
            others = jumps + new_jumps[:index] + new_jumps[index + 1 :]
            new_jumps[index] = _timed_jump(
                new_jumps[index].step,
                blinks.without_jumps(others).without_drift(drift),
                start=limits[window],
                stop=limits[window + 3],
                bins=min(frames, _TIMING_BINS),
                threads=threads,
            )
        jumps += new_jumps
        if not new_jumps and np.ptp(path, axis=1).max() < _FAR:
            break
    if axes == 3:
        drift[2] = rough_axial_drift(blinks.without_jumps(jumps).without_drift(drift), bins)
    return drift, _without_chance_jumps(jumps, blinks, drift, threads)


def lasting_jumps(jumps: list[Jump], drift: Floats) -> list[Jump]:
    """The jumps that the rest of the drift does not take back by half. The others were windows that matched wrongly."""

    def lasts(jump: Jump) -> bool:
        around = jump.time + np.array([-1, 1]) / PERIODS
        moved = np.diff(sample(drift, around.clip(0, 1)) + jumped(jumps, around))[:, 0]
        return bool(moved @ jump.step > jump.step @ jump.step / 2)

    return [jump for jump in jumps if abs(jump.time - 0.5) < _POSSIBLE and lasts(jump)]


def _sudden_steps(path: Floats) -> tuple[Indices, Floats]:
    """The windows after which the path jumps, and by how much, ``[jump, axis]``."""
    steady = running_median(np.diff(path), _USUAL_STEPS // 2)
    excess = np.diff(path) - steady
    sizes = np.hypot(*excess)
    threshold = max(LEAST_JUMP, _JUMP_RATIO * np.median(sizes)) + np.hypot(*steady)
    windows = np.flatnonzero(sizes > threshold)[:_MOST_JUMPS]
    return windows, excess.T[windows]


def _along_path(times: Floats, path: Floats, wanted: Floats) -> Floats:
    """``[axis, wanted time]`` on the straight lines through a path's points, continued at both ends."""
    segment = np.clip(np.searchsorted(times, wanted) - 1, 0, len(times) - 2)
    slopes = np.diff(path) / np.diff(times)
    return np.asarray(path[:, segment] + (wanted - times[segment]) * slopes[:, segment])


def _timed_jump(step: Floats, blinks: TimedBlinks, *, start: float, stop: float, bins: int, threads: int) -> Jump:
    """Puts a step at the time from which blinks find more neighbours with it than without it."""
    no_drift = np.zeros((len(step), bins))

    def neighbours_per_bin(time: float) -> Floats:
        scores = Scores.of(blinks.without_jumps([Jump(time, step)]), no_drift, _TIMING_BLUR, threads)
        return np.asarray(scores.fine_precision[0].sum(axis=0))

    gain_without_step = neighbours_per_bin(stop) - neighbours_per_bin(start)
    first = int(start * bins)
    gain = np.append(0, np.cumsum(gain_without_step[first : int(stop * bins)]))
    best = first + round(np.flatnonzero(gain == gain.max()).mean())
    return Jump(float(best) / bins, step)


def _without_chance_jumps(jumps: list[Jump], blinks: TimedBlinks, drift: Floats, threads: int) -> list[Jump]:
    """Near either end, one chance match can pass for a jump, though it parts more blinks than it joins."""

    def sharpness(applied: list[Jump]) -> float:
        return float(Scores.of(blinks.without_jumps(applied), drift, WIDEST_BLUR, threads).curvature[:2].sum())

    kept = []
    for index, jump in enumerate(jumps):
        others = jumps[:index] + jumps[index + 1 :]
        if abs(jump.time - 0.5) < _TRUSTED or sharpness(jumps) > sharpness(others):
            kept.append(jump)
    return kept
