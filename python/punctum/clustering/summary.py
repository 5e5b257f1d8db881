"""A row for each cluster or pick."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.merging import merge
from punctum.support.checks import whole
from punctum.support.types import Floats
from punctum.tables.blinks import FURTHEST
from punctum.tables.points import Points

Codes = NDArray[np.intp]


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
    max_gap, points = whole("max_gap", max_gap, 0), Points(table)
    if by not in table:
        raise InputError(f"by={by!r} is no column of the table; call punctum.cluster or punctum.picks.pick first")
    usable = (table[by].notna() & ~table[by].isin([-1])).to_numpy() & np.isfinite(sum(points.positions))
    if "frame" in table:
        usable &= points.frames >= 0
    axes, members = points.axes, Points(table[usable])
    keys = [by, "channel"] if "channel" in table and by != "channel" and not mix_channels else [by]
    groups = members.table.groupby(keys, dropna=False, observed=True)
    codes, rows = groups.ngroup().to_numpy(np.intp), groups.size().reset_index(name="localizations")
    sizes = rows.pop("localizations").to_numpy()
    blinks = _blinks(members, codes, axes, max_gap)
    owner = blinks.column("owner").astype(np.intp)
    for axis in axes:
        rows[axis], rows[f"{axis}_error"] = _centre(blinks, owner, axis)
    squares = [np.bincount(codes, (members.column(axis) - rows[axis].to_numpy()[codes]) ** 2) / sizes for axis in axes]
    rows["rms_radius"] = np.sqrt(squares[0] + squares[1])
    if axes == "xyz":
        rows["rms_z"] = np.sqrt(squares[2])
    rows["localizations"] = groups["detections"].sum().to_numpy(np.int64) if "detections" in table else sizes
    if "frame" in table:
        rows["blinks"] = np.bincount(owner)
        rows["frame"] = groups["frame"].min().to_numpy()
        rows["last_frame"] = groups["last_frame" if "last_frame" in table else "frame"].max().to_numpy()
    if "photons" in table:
        rows["photons"] = groups["photons"].sum(min_count=1).to_numpy()
    rows.attrs = {**deepcopy(table.attrs), "summary": {"by": by, "max_gap": max_gap}}
    return rows


def _blinks(members: Points, codes: Codes, axes: str, max_gap: int) -> Points:
    """Positions, errors, detections and the owner's code of each blink. Without frames, each row is one."""
    columns: dict[str, Any] = {"owner": codes}
    for axis in axes:
        columns[axis] = members.column(axis)
        if (error := members.error(axis)) is not None:
            columns[f"{axis}_error"] = error
    if "detections" in members.table:
        return Points(pd.DataFrame(columns | {"detections": np.fmax(members.column("detections"), 1)}, copy=False))
    if "frame" not in members.table or not len(codes):
        return Points(pd.DataFrame(columns | {"detections": np.ones(len(codes))}, copy=False))
    # Each owner gets a stretch of time to itself, so that no blink is shared.
    columns["frame"] = members.frames + codes * (members.frames.max() + max_gap + 2)
    if "channel" in members.table:
        columns["channel"] = members.channels[0]
    return Points(merge(pd.DataFrame(columns, copy=False), max_gap, radius=None if members.errors else FURTHEST))


def _centre(blinks: Points, owner: Codes, axis: str) -> tuple[Floats, Floats]:
    """The frames of a blink share one molecule and one error of the drift, so the scatter is taken between blinks."""
    values, errors = blinks.column(axis), blinks.error(axis)
    weights = blinks.column("detections") if errors is None else errors**-2.0
    total = np.bincount(owner, weights)
    centre, shares = np.bincount(owner, weights * values) / total, weights / total[owner]
    # The jackknife: how far the centre moves when each blink is left out.
    rest = np.where(shares < 1 - 1e-9, 1 - shares, np.nan)
    scatter = np.bincount(owner, (shares * (values - centre[owner]) / rest) ** 2)
    return centre, np.sqrt(scatter if errors is None else np.fmax(scatter, 1 / total))
