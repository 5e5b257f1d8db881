"""Dwell times that were counted in frames: finding the frame time from them, and turning them back into frames."""

import math
from typing import Any

import numpy as np

from punctum.errors import Argument, InputError, Message
from punctum.support.types import Floats

_TOLERANCE = 0.05  # frames; it lets through times that were saved with few digits
_SINGLE_PRECISION = 2e-7  # the relative error of a time that was stored as float32
_ROUNDING = 1e-6  # the relative difference under which two times are the same

# Finding a grid. These are empirical: they trade missing a grid against seeing one in continuous times.
_SAMPLE = 4096  # dwells that are looked at
_LEAST_DWELLS = 20
_MOST_DISTINCT = 0.97  # with a larger share of distinct times, they do not repeat exactly
_EXACT = 1e-3  # frames; times that are further off the grid were rounded
_ROUGH = 0.25  # frames; times that are further off lie on no grid at all
_SHORTEST_DWELL = 2.5  # frames; files hold dwells from one or two frames up

# It takes this many dwells, and this many lengths among the first few, for a common factor not to be chance.
_DWELLS_FOR_FACTOR = 30
_LENGTHS_FOR_FACTOR = 5
_FIRST_FEW = 256


def whole_frames(times: Floats, frame_time: float) -> Floats:
    """The times in frames. It raises if they were not counted in frames of this length."""
    frames, worst = _on_grid(times, frame_time)
    given = Argument("frame_time", frame_time)
    if worst is not None:
        raise InputError(
            Message(f"a dwell lasts {worst:g} s, which is off the frame grid: {worst / frame_time:.3f} frames of "),
            Message(given, " s. Check the units; for times that are not counted in frames, pass "),
            Argument("continuous", True),
        )
    lengths = np.unique(frames[:_FIRST_FEW]).astype(int)
    if len(frames) >= _DWELLS_FOR_FACTOR and len(lengths) >= _LENGTHS_FOR_FACTOR and np.gcd.reduce(lengths) > 1:
        factor = np.gcd.reduce(frames.astype(int))
        if factor > 1:
            raise InputError(f"every dwell is a multiple of {factor * frame_time:g} s, so ", given, " is too short")
    return frames


def find_frame_time(times: Floats) -> float | None:
    """The frame time, if the dwells repeat and are all multiples of one."""
    sample = np.sort(times[:: len(times) // _SAMPLE + 1])
    distinct = sample[np.diff(sample, prepend=0) > _ROUNDING * sample]
    if len(sample) < _LEAST_DWELLS or not 2 <= len(distinct) <= _MOST_DISTINCT * np.count_nonzero(sample):
        return _find_rough_frame_time(times, sample)
    step = float(np.diff(distinct, prepend=0).min())
    for power in range(1, len(distinct).bit_length() + 1):  # each longer dwell gives the step more digits
        multiple = float(distinct[: 2**power][-1])
        step = multiple / max(round(multiple / step), 1)
    if _off_whole(distinct / step) > _EXACT or distinct[0] > _SHORTEST_DWELL * step:
        step = _find_rough_frame_time(times, sample) or step  # or else rounding's last digit passes for the frame time
    return float(f"{step:.12g}") if _fits_grid(times, step) else None


def _find_rough_frame_time(times: Floats, sample: Floats) -> float | None:
    """For times that were rounded, or taken from a clock that jitters. The shortest is one to three frames long."""
    sample = sample[sample > 0]
    if len(sample) < _LEAST_DWELLS or sample[-1] < _SHORTEST_DWELL * sample[0]:
        return None
    for shortest in (1, 2, 3):
        step = _refined_step(sample, shortest)
        if step is not None and _fits_grid(times, step):
            return step
    return None


def _refined_step(sample: Floats, shortest: int) -> float | None:
    """Fits the step to ever longer dwells of the sorted sample, given the first one's number of frames."""
    step = float(sample[0] / shortest)
    reach = shortest + 0.5
    part = sample[:0]
    while len(part) < len(sample):
        part = sample[: np.searchsorted(sample, reach * step)]
        frames = np.rint(part / step)
        step = float(part @ frames / (frames @ frames))
        if np.abs(part / step - frames).max() > _ROUGH:
            return None
        reach *= 1.5  # slowly, so that the step so far still counts the new dwells' frames rightly
    return step


def _fits_grid(times: Floats, step: float) -> bool:
    return _on_grid(times, step)[1] is None


def _on_grid(times: Floats, step: float) -> tuple[Floats, float | None]:
    """The times in whole frames, and the one that is furthest off the grid if that is too far."""
    off = times / step
    frames = np.rint(off)
    off -= frames
    worst = np.argmax(np.abs(off, out=off))
    if off[worst] <= _TOLERANCE + _SINGLE_PRECISION * frames[worst]:
        return frames, None
    # Times that were rounded to a digit under half a frame still name their frames. They may be off by half that
    # digit, and a little more for a frame time that is itself rounded.
    digit = 10.0 ** math.floor(math.log10(0.4 * step))
    were_rounded = _off_whole(times / digit) < 0.01 < _off_whole(step / digit)
    if were_rounded and off[worst] < digit / step / 2 + 0.02:
        return frames, None
    return frames, float(times[worst])


def _off_whole(values: Any) -> float:
    """How far the values lie from whole numbers, at most."""
    return float(np.abs(values - np.rint(values)).max())
