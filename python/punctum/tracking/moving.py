"""Telling molecules that move from a structure, for the steps that take each molecule to stay where it is.

Three localizations of a molecule that moves lie along a path, so two jumps in a row often go the same way. Those of a
still molecule, or of neighbours on a structure, look the same in any order, whatever their errors are. So the paths
are counted twice: as they are, and with two of the three frames swapped. A stage that drifts fast or shakes
draws paths too, so they must still be there once each frame's common shift is taken out.
"""

import math

import numpy as np
import pandas as pd

from punctum.options.steps import TRACK_GAP
from punctum.support.types import Mask
from punctum.tables.blinks import link_by_distance
from punctum.tables.points import Points
from punctum.tracking.learning import weigh_links
from punctum.tracking.spots import Spots

_SAMPLE = 5000  # rows, which give the share of those on paths to about 0.02
_STRETCHES = 4  # of frames in the sample
_SHORTEST_STRETCH = 12  # frames, of which the first and the last have no path through them
_PEEKED = 1000  # rows whose frames show where the stretches should lie

_REACH = 1500.0  # nm; a jump at 20 µm²/s in 10 ms is seldom longer
_LEAST_NOISE = 15.0  # nm along an axis of a jump; drift and vibration can move a sample nearly so far in a frame
_ASSUMED_ERROR = 20.0  # nm, in a table that states none
_CLEAR = 2  # standard errors that a jump must exceed to be part of a path
_LIKE = 4  # the most by which its two jumps may differ, as a ratio; else it may be a repeat beside a neighbour
_LEAST_EXCESS = 0.03  # paths per row. Free diffusion gives 0.3, so this is a tenth of the rows.
_SIGNIFICANT = 4  # standard errors of that excess
_FEWEST_SHARING = 3  # jumps in a frame, of which the median is not set by one molecule

_FRAME_TIME = 0.05  # s; it only limits the search
_BEAD_NOISE = 5.0  # nm along an axis of a jump, which drift adds to a still bead however bright it is
_MOTION_OVER_NOISE = 2  # a track moves if the variance of its jumps is so many times that of the errors...
_CHANCE = 6  # ...and this much over their number more, which a still molecule exceeds once in 3,000 times


def moving_rows(points: Points) -> Mask | None:
    """Which rows are in tracks that move. It is None, and quick, unless about a tenth of the rows or more are."""
    if not _has_paths(points):
        return None
    if points.is_large:
        points = Points(points.table)  # which keeps the columns only until the tracks are found
    is_moving = np.zeros(len(points.table), bool)
    for code in range(len(points.channel_names)):
        spots = Spots.of(points, "xy", is_wanted=points.channel_codes == code)
        if len(spots):
            is_moving[spots.rows] = _is_in_moving_track(spots, has_errors=bool(points.errors))
    return is_moving if is_moving.any() else None


def describe_moving(is_moving: Mask) -> str:
    return f"{is_moving.mean():.0%} of the rows are of molecules that move"


def _has_paths(points: Points) -> bool:
    if points.frame_span < 3:
        return False
    sample = _sample(points)
    return _has_excess_paths(sample) and _has_excess_paths(_steadied(sample))


def _has_excess_paths(sample: pd.DataFrame) -> bool:
    least = _LEAST_EXCESS * len(sample)
    paths = _count_paths(sample)
    if paths < least:
        return False
    by_chance = _count_paths(_swapped(sample))
    return paths - by_chance > max(least, _SIGNIFICANT * math.sqrt(paths + by_chance))


def _sample(points: Points) -> pd.DataFrame:
    """The rows of a few stretches of frames, with their frame, channel, x, y and lateral error."""
    count = len(points.table)
    stretches = [(0, points.frame_span)]
    if count > _SAMPLE:
        middles = (np.arange(_STRETCHES) + 0.5) / _STRETCHES
        half = _SAMPLE / count / _STRETCHES / 2
        peeked = points.gather_at(np.arange(0, count, count // _PEEKED), lambda part: part.frames)
        starts, stops = np.quantile(peeked, [middles - half, middles + half])
        stops = np.maximum(stops, starts + _SHORTEST_STRETCH)
        stretches = list(zip(np.maximum(starts.astype(int), 0), stops.astype(int), strict=True))
    rows = points.rows_where(
        lambda part: np.any([(part.frames >= start) & (part.frames <= stop) for start, stop in stretches], axis=0)
    )
    taken = points.part(rows)
    columns = {"frame": taken.frames, "x": taken.column("x"), "y": taken.column("y")}
    if "channel" in points.table:
        columns["channel"] = taken.channel_codes
    errors = taken.error("x") if points.error_axes else np.full(len(rows), _ASSUMED_ERROR)
    return pd.DataFrame(columns | {"error": errors}, copy=False)


def _steadied(sample: pd.DataFrame) -> pd.DataFrame:
    """Without the motion that all rows share, which is the median of each frame's jumps."""
    links = link_by_distance(Points(sample), _REACH, max_gap=0)
    is_linked = links.previous >= 0
    later, earlier = links.row[is_linked], links.row[links.previous[is_linked]]
    places, frames = sample[["x", "y"]].to_numpy(), sample["frame"].to_numpy()
    jumps = pd.DataFrame(places[later] - places[earlier]).groupby(frames[later])
    shifts = jumps.median()[jumps.size() >= _FEWEST_SHARING]
    x, y = (places - shifts.reindex(np.unique(frames), fill_value=0).cumsum().loc[frames].to_numpy()).T
    return sample.assign(x=x, y=y)


def _swapped(sample: pd.DataFrame) -> pd.DataFrame:
    """Every three successive frames by themselves, in the order first, third, second."""
    frames = sample["frame"].to_numpy()
    copies = [sample.assign(frame=4 * (frames - place + 2) + new) for place, new in enumerate((0, 2, 1))]
    return pd.concat(copies, ignore_index=True)


def _count_paths(sample: pd.DataFrame) -> int:
    """How many pairs of successive jumps between nearest rows go the same way, and are too long to be errors."""
    points = Points(sample)
    links = link_by_distance(points, _REACH, max_gap=0)
    last = np.flatnonzero((links.previous >= 0) & (links.previous[links.previous] >= 0))
    middle = links.previous[last]
    rows = links.row[np.array([links.previous[middle], middle, last])]
    jumps = np.diff(np.array(points.positions)[:, rows], axis=1)
    lengths = np.hypot(*jumps)
    errors = points.column("error")[rows]
    is_clear = (lengths > _CLEAR * np.maximum(np.hypot(errors[:-1], errors[1:]), _LEAST_NOISE)).all(axis=0)
    is_like = lengths.max(axis=0) < _LIKE * lengths.min(axis=0)
    is_onward = (jumps[:, 0] * jumps[:, 1]).sum(axis=0) > 0
    return int(np.count_nonzero(is_clear & is_like & is_onward))


def _is_in_moving_track(spots: Spots, has_errors: bool) -> Mask:
    _, linker = weigh_links(spots, _FRAME_TIME, TRACK_GAP)
    if linker is None:
        return np.zeros(len(spots), bool)
    tracks, _, _ = linker.likeliest()

    order = np.argsort(tracks, kind="stable")
    is_link = np.diff(tracks[order]) == 0
    before, after = order[:-1][is_link], order[1:][is_link]
    errors = spots.errors[0] if has_errors else np.full(len(spots), _ASSUMED_ERROR)
    squares = np.mean([(position[after] - position[before]) ** 2 for position in spots.positions], axis=0)
    noise = np.maximum(errors[before] ** 2 + errors[after] ** 2, _BEAD_NOISE**2)
    sums = np.bincount(tracks[after], squares / noise, len(spots))
    counts = np.bincount(tracks[after], minlength=len(spots))
    return np.asarray(sums > _MOTION_OVER_NOISE * counts + _CHANCE)[tracks]
