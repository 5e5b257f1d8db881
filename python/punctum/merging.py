"""Joining the successive frames of a blink into one row."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.resolution import check_error_bars, nena
from punctum.support.checks import number, whole
from punctum.support.types import Floats
from punctum.tables.blinks import Blinks, link_by_distance, link_by_errors, mean_of
from punctum.tables.points import Points

_SUMMED = ("photons", "counts", "detections")
_AVERAGED = ("x", "y", "z", "background", "background_counts", "sigma", "sigma_x", "sigma_y")
_LONGEST_GAP = 1000
_TOLERATED = 1.15  # errors too small by this factor break one link in 400


def merge(table: pd.DataFrame, max_gap: int = 1, *, radius: float | None = None) -> pd.DataFrame:
    """A row for each blink, in order of channel and first frame. Correct the drift first.

    Parameters
    ----------
    table : DataFrame
        Needs frame, x and y. Channels are never joined. Rows without a frame or a position are left out.
    max_gap : int, default 1
        How many frames in a row a molecule may be missed within a blink.
    radius : float, optional
        Join localizations within this many nm in the plane. By default they are joined if they agree within four
        standard errors, z included. Errors that `check_error_bars` finds too small are widened for this test, and
        in a table without errors `nena` measures them.

    Returns
    -------
    DataFrame
        ``frame`` is the blink's first, ``last_frame`` its last and ``detections`` its number of localizations.
        Positions are means weighted by 1 / error^2, with the errors of those means. Photons and counts add up.
        The background, widths and other columns of floats are averaged, and the rest keep their first value.
    """
    max_gap = whole("max_gap", max_gap, 0, _LONGEST_GAP)
    points, widening = Points(table), 1.0
    if radius is None and not points.errors and len(table):
        measured = nena(table)
        if np.isnan(measured.precision):
            raise InputError(f"the table has no x_error and y_error, and {measured.note}; give a radius in nm")
        radius = 4 * np.sqrt(2) * measured.precision
    if radius is None and points.errors:
        blinks = link_by_errors(points, points.errors, max_gap)
        if (widening := _understatement(points, blinks)) > 1:
            blinks = link_by_errors(points, [widening * error for error in points.errors], max_gap)
    else:
        radius = None if radius is None else number("radius", radius, above=0)
        blinks = link_by_distance(points, radius or 1, max_gap)

    columns: dict[Any, Any] = {}
    measured_names = [name for name, dtype in table.dtypes.items() if _is_measured(name, dtype)]
    errors = {f"{name}_error" for name in measured_names}  # worked out together with what they are the errors of
    for name in measured_names:
        if name not in errors:
            columns |= _combine(points, blinks, name)
    first, last = blinks.first_row.astype(np.intp), blinks.last_row.astype(np.intp)
    if "last_frame" in table:
        columns["last_frame"] = table["last_frame"].array.take(last)
    else:
        columns["last_frame"] = points.frames[last] + points.first_frame
    columns["detections"] = np.nan_to_num(columns["detections"]) if "detections" in table else blinks.detections
    columns["detections"] = columns["detections"].astype(np.int32)
    names = dict.fromkeys([*table.columns, "detections", "last_frame"])
    merged = pd.DataFrame(
        {name: columns[name] if name in columns else table[name].array.take(first) for name in names}, copy=False
    )
    record = {
        "max_gap": max_gap,
        "radius": radius,
        "widening": widening,
        "rows": len(table),
        "dropped": len(table) - len(blinks.row),
    }
    merged.attrs = {**deepcopy(table.attrs), "merge": record}
    return merged


def _understatement(points: Points, blinks: Blinks) -> float:
    """How many times the stated errors the scatter is, or 1 if a glance at the links shows nothing amiss."""
    step = len(blinks.row) // 5000 + 1
    previous = blinks.previous[::step]
    later, earlier = blinks.row[::step][previous >= 0], blinks.row[previous[previous >= 0]]
    chi_square = np.zeros(len(later))
    for position, error in zip(points.positions[:2], points.errors, strict=False):
        chi_square += (position[later] - position[earlier]) ** 2 / (error[later] ** 2 + error[earlier] ** 2)
    if len(later) < 30 or np.median(chi_square) < 2 * np.log(2) * _TOLERATED**2:
        return 1.0
    spread = check_error_bars(points.table).spread
    measured = max(spread.get("x", 1), spread.get("y", 1))
    return measured if measured > _TOLERATED else 1.0


def _is_measured(name: Any, dtype: Any) -> bool:
    """Whether the column is summed or averaged. Ours are, even if they have been rounded to whole numbers."""
    return name in (*_SUMMED, *_AVERAGED) or (dtype.kind == "f" and name not in ("frame", "channel"))


def _combine(points: Points, blinks: Blinks, name: str) -> dict[str, Floats]:
    """One column for the blinks, and its error if it has one."""
    values, error_name = points.column(name), f"{name}_error"
    if name in ("x", "y", "z") and (filled := points.error(name)) is not None:
        mean, error = mean_of(blinks, values, filled)
        stated = points.stated_error(name)
        if stated is not None and stated is not filled:  # the median that stood in is no measurement
            error[blinks.add_up(stated)[1] == 0] = np.nan
        return {name: mean, error_name: error}
    sums, counts = blinks.add_up(values)
    counts[counts == 0] = np.nan
    divisor = np.sign(counts) if name in _SUMMED else counts
    combined = {name: np.divide(sums, divisor, out=sums)}
    if error_name in points.table:
        squares, known = blinks.add_up(points.column(error_name) ** 2)
        combined[error_name] = np.where(known == counts, np.sqrt(squares) / divisor, np.nan)
    return combined
