"""Telling the rows of beads from the sample's. A bead is in every frame, and so would outweigh many molecules."""

import numpy as np

from punctum.support.types import Floats, Indices, Mask
from punctum.tables.blinks import link_by_distance
from punctum.tables.points import Points

_REACH = 100.0  # nm between frames, which is far more than a bead scatters or drifts
_LONGEST_GAP = 5  # frames in which a bead may be missed
_UNMISTAKABLE = 200  # detections; the longest binding in DNA-PAINT lasts a few dozen frames
_LEAST_DETECTIONS = 30  # in a recording too short for that, where half of its frames are enough

# A busy structure is always lit too, but by one molecule after another.
_LATER = 10  # detections, after which it is another molecule, and a bead has hardly drifted
_MOST_WANDERING = 2  # the median move after so many, over that from one detection to the next
_LONGEST_STEP = 40.0  # nm; the median move at a precision of 25 nm, which is poor for a bead


def bead_rows(points: Points) -> Mask:
    """For each row, whether it belongs to a spot that stays lit and keeps its place."""
    return bead_tracks(points) >= 0


def bead_tracks(points: Points) -> Indices:
    """For each row, the number of its bead, or -1. A bead that was lost for a while gets a new one."""
    links = link_by_distance(points, _REACH, _LONGEST_GAP)
    shortest = np.clip(points.frame_span // 2, _LEAST_DETECTIONS, _UNMISTAKABLE)
    is_long = links.detections >= shortest
    track = np.full(len(points.table), -1)
    if not is_long.any():
        return track
    members = np.flatnonzero(is_long[links.blink])
    members = members[np.argsort(links.blink[members], kind="stable")]
    x, y = points.positions[:2]
    for number, rows in enumerate(np.split(links.row[members], np.cumsum(links.detections[is_long])[:-1])):
        if _keeps_its_place(x[rows], y[rows]):
            track[rows] = number
    return track


def _keeps_its_place(x: Floats, y: Floats) -> bool:
    step, later_step = (np.median(np.hypot(x[lag:] - x[:-lag], y[lag:] - y[:-lag])) for lag in (1, _LATER))
    return bool(step <= _LONGEST_STEP and later_step <= _MOST_WANDERING * step)


def without_rows(points: Points, is_left_out: Mask) -> Points:
    return Points(points.table[~is_left_out]) if is_left_out.any() else points
