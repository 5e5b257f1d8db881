"""What `track` and `diffusion` both take from a table and from their arguments."""

import numpy as np

from punctum.errors import Argument, InputError, MissingArgument
from punctum.support.checks import choice, number
from punctum.support.types import Floats, Mask
from punctum.tables.points import LARGEST_ERROR, Points
from punctum.tables.record import movie_in, record_of

SQUARE_NM_PER_SQUARE_MICROMETRE = 1e6

_FRAME_TIMES = (1e-9, 1e9)  # s; far beyond any camera, and well inside the range of a float


def frame_time_of(points: Points, frame_time: float | None) -> float:
    """The time from one frame to the next, as given, or else as the table records it."""
    if frame_time is None:
        frame_time = movie_in(record_of(points.table))["frame_time"]
    if frame_time is None:
        raise MissingArgument("the table does not record its frame time; give ", Argument("frame_time"), ", in seconds")
    frame_time = number("frame_time", frame_time, above=0)
    least, most = _FRAME_TIMES
    if not least <= frame_time <= most:
        raise InputError(Argument("frame_time", frame_time), f" must be from {least:g} to {most:g} seconds")
    return frame_time


def axes_of(points: Points, axes: str | None) -> str:
    if axes is None:
        return points.axes
    if choice("axes", axes, ("xy", "xyz")) == "xyz" and points.axes != "xyz":
        raise InputError(Argument("axes", axes), " is given, but the table has no z that varies")
    return axes


def refuse_blinks(points: Points) -> None:
    if "detections" in points.table and points.column("detections").max(initial=0) > 1:
        raise InputError("the table is merged, so its jumps from frame to frame are gone; take the one before merging")


def is_placed(points: Points, axes: str) -> Mask:
    """Whether each row has a frame and a position. A position of a metre or more stands for "unknown"."""
    is_known = points.frames >= 0
    for axis in axes:
        is_known &= np.abs(points.column(axis)) < LARGEST_ERROR
    return is_known


def stated_errors(points: Points, axis: str) -> Floats | None:
    """The errors along an axis. Those of x and y count only if the table has both."""
    if axis != "z" and not points.errors:
        return None
    return points.error(axis)
