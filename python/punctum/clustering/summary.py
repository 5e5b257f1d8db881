"""A row for each cluster or pick."""

from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError
from punctum.merging import merge
from punctum.support.checks import whole
from punctum.support.types import Floats, Indices
from punctum.tables.blinks import FURTHEST
from punctum.tables.points import Points
from punctum.tables.record import SummaryRecord, inherit


def summarize(
    table: pd.DataFrame, by: str = "cluster", *, max_gap: int = 1, mix_channels: bool = False
) -> pd.DataFrame:
    """A row for each cluster or pick, and for each channel in it.

    Parameters
    ----------
    table : DataFrame
        Localizations or merged blinks, with x and y. Rows without a position or a frame are left out.
    by : str, default "cluster"
        The column of labels, such as "pick" or Picasso's "group". Rows with -1 or without a label are left out.
    max_gap : int, default 1
        How many frames in a row a molecule may be missed within a blink.
    mix_channels : bool, default False
        One row for a label's channels together. Their blinks are still counted apart.

    Returns
    -------
    DataFrame
        ``x``, ``y`` and ``z`` are the mean weighted by 1 / error^2. Their errors are the larger of what the rows'
        errors give and of what the scatter between blinks gives. ``rms_radius`` and ``rms_z`` are the rows' rms
        distance from that centre, in the plane and in depth. ``localizations``, ``blinks`` (as `merge` finds them)
        and ``photons`` are totals, from ``frame`` to ``last_frame``.
    """
    max_gap = whole("max_gap", max_gap, 0)
    points = Points(table)
    members = _members(points, by)
    keys = [by]
    if "channel" in table and by != "channel" and not mix_channels:
        keys.append("channel")
    groups = members.table.groupby(keys, dropna=False, observed=True)
    group_of_row = groups.ngroup().to_numpy(np.intp)
    summary = groups.size().reset_index(name="localizations")
    sizes = summary.pop("localizations").to_numpy()

    blinks = _blinks(members, group_of_row, points.axes, max_gap)
    group_of_blink = blinks.column("group").astype(np.intp)
    mean_squares = {}
    for axis in points.axes:
        centre, error = _centre(blinks, group_of_blink, axis)
        summary[axis] = centre
        summary[f"{axis}_error"] = error
        mean_squares[axis] = np.bincount(group_of_row, (members.column(axis) - centre[group_of_row]) ** 2) / sizes
    summary["rms_radius"] = np.sqrt(mean_squares["x"] + mean_squares["y"])
    if "z" in mean_squares:
        summary["rms_z"] = np.sqrt(mean_squares["z"])

    summary["localizations"] = groups["detections"].sum().to_numpy(np.int64) if "detections" in table else sizes
    if "frame" in table:
        summary["blinks"] = np.bincount(group_of_blink)
        summary["frame"] = groups["frame"].min().to_numpy()
        summary["last_frame"] = groups["last_frame" if "last_frame" in table else "frame"].max().to_numpy()
    if "photons" in table:
        summary["photons"] = groups["photons"].sum(min_count=1).to_numpy()
    inherit(summary, table, summary=SummaryRecord(by=by, max_gap=max_gap))
    return summary


def _members(points: Points, by: str) -> Points:
    """The rows that have a label, a position, and a frame if the table has frames."""
    table = points.table
    if by not in table:
        raise InputError(
            Argument("by", by), " is no column of the table; call punctum.cluster or punctum.picks.pick first"
        )
    has_label = (table[by].notna() & ~table[by].isin([-1])).to_numpy()
    is_member = has_label & np.isfinite(sum(points.positions))
    if "frame" in table:
        is_member &= points.frames >= 0
    return Points(table[is_member])


def _blinks(members: Points, group_of_row: Indices, axes: str, max_gap: int) -> Points:
    """The position, errors, detections and group of each blink. Without frames, each row is one."""
    columns: dict[str, Any] = {"group": group_of_row}
    for axis in axes:
        columns[axis] = members.column(axis)
        error = members.error(axis)
        if error is not None:
            columns[f"{axis}_error"] = error
    if "detections" in members.table:
        columns["detections"] = np.fmax(members.column("detections"), 1)
        return Points(pd.DataFrame(columns, copy=False))
    if "frame" not in members.table or not len(group_of_row):
        columns["detections"] = np.ones(len(group_of_row))
        return Points(pd.DataFrame(columns, copy=False))
    # Each group gets a stretch of time to itself, so that no blink is shared.
    stretch = members.frame_span + max_gap + 1
    columns["frame"] = members.frames + group_of_row * stretch
    if "channel" in members.table:
        columns["channel"] = members.channel_codes
    radius = None if members.errors else FURTHEST
    return Points(merge(pd.DataFrame(columns, copy=False), max_gap, radius=radius))


def _centre(blinks: Points, group: Indices, axis: str) -> tuple[Floats, Floats]:
    """Each group's weighted mean along an axis, and its standard error.

    The frames of a blink share one molecule and one error of the drift, so the scatter is taken between blinks.
    """
    values = blinks.column(axis)
    errors = blinks.error(axis)
    weights = blinks.column("detections") if errors is None else errors**-2.0
    total = np.bincount(group, weights)
    centre = np.bincount(group, weights * values) / total
    # The jackknife: how far the centre moves when each blink is left out. A lone blink gives NaN.
    shares = weights / total[group]
    other_shares = np.where(shares < 1 - 1e-9, 1 - shares, np.nan)
    variance = np.bincount(group, (shares * (values - centre[group]) / other_shares) ** 2)
    if errors is not None:
        variance = np.fmax(variance, 1 / total)
    return centre, np.sqrt(variance)
