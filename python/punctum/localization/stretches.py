"""Which frames share a background, and from which frames it is learnt.

Both follow from frame numbers alone, so the rows do not depend on blocks, threads, a resume or a cluster.
"""

import math
from dataclasses import dataclass

import numpy as np

STRETCH_FRAMES = 320
"""A cell seldom drifts by over a pixel in this many frames, and learning its background once adds little time."""

LIVE_STRETCH_FRAMES = STRETCH_FRAMES // 2
"""A background that is learnt from the past must reach further in time, so it is renewed more often."""

TEACHING_FRAMES = 32
"""Their mean has 3% of one frame's variance, before it is smoothed."""

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_PLACES_IN_GAP = np.arange(TEACHING_FRAMES) ** 2 * _GOLDEN_RATIO % 1  # from 0 to 1, with no period


@dataclass(frozen=True)
class Stretch:
    """The frames ``start:stop``, whose background is learnt from the `teachers`."""

    start: int
    stop: int
    teachers: tuple[int, ...]


def stretch_of(frame: int, foresight: int) -> Stretch:
    """The first `foresight` frames are at hand from the start, and each stretch of them learns from its own frames.

    Later ones may come from a camera, so they learn from the stretch before. Their stretches grow from short ones, so
    that a run which starts with few frames soon has a good background.
    """
    if frame < foresight:
        count = math.ceil(foresight / STRETCH_FRAMES)
        index = ((frame + 1) * count - 1) // foresight
        start = index * foresight // count
        stop = (index + 1) * foresight // count
        return Stretch(start, stop, spread_over(start, stop))
    before = max(foresight - LIVE_STRETCH_FRAMES, 0)
    start = foresight
    while start < LIVE_STRETCH_FRAMES and frame >= 2 * start:
        before = start
        start *= 2
    if skipped := (frame - start) // LIVE_STRETCH_FRAMES:
        start += skipped * LIVE_STRETCH_FRAMES
        before = start - LIVE_STRETCH_FRAMES
    return Stretch(start, start + min(start, LIVE_STRETCH_FRAMES), spread_over(before, start + 1))


def spread_over(start: int, stop: int) -> tuple[int, ...]:
    """Teachers lie apart, so that one blink lights few of them, and at uneven gaps, so that they meet each of several
    lasers that take turns. The first frame and the last are among them."""
    count = min(stop - start, TEACHING_FRAMES)
    edges = start + np.arange(count + 1) * (stop - start) // count
    teachers = edges[:-1] + (_PLACES_IN_GAP[:count] * np.diff(edges)).astype(int)
    teachers[-1] = stop - 1
    return tuple(teachers.tolist())
