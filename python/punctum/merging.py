"""Joining the successive frames of a blink into one row."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import Argument, MissingArgument, PunctumWarning
from punctum.resolution import check_error_bars, nena
from punctum.support.checks import number, whole
from punctum.support.types import Floats, Mask
from punctum.tables.blinks import LONGEST_GAP, link_by_distance, link_by_errors, mean_of, stated_errors
from punctum.tables.large import LargeTable, Table, shares_of
from punctum.tables.linking import Blinks, some_blinks
from punctum.tables.points import Points
from punctum.tables.record import MergeRecord, inherit
from punctum.tracking.moving import describe_moving, moving_rows

_SUMMED = ("photons", "counts", "detections")
_WEIGHTED = ("x", "y", "z", "ratio")
_AVERAGED = ("x", "y", "z", "background", "background_counts", "sigma", "sigma_x", "sigma_y")
_TOLERATED = 1.15  # errors too small by this factor break one link in 400
_ERRORS_IN_RADIUS = 4  # standard errors of a step, as in the test by stated errors
_UNMATCHED_ERROR = 1e-6  # nm; no two rows agree so well
_GLANCED_LINKS = 5000  # enough for the median of their chi-square to 2%
_FEWEST_LINKS = 30  # fewer tell nothing of the scatter
_MEDIAN_CHI_SQUARE = 2 * np.log(2)  # for two degrees of freedom


def merge(table: Table, max_gap: int = 1, *, radius: float | None = None) -> Table:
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
        in a table without errors `nena` measures them. Without a radius, molecules that move are left as they are.

    Returns
    -------
    DataFrame
        ``frame`` is the blink's first, ``last_frame`` its last and ``detections`` its number of localizations.
        Positions and ratios are means weighted by 1 / error^2, with those means' errors. Photons and counts add up.
        The background, widths and other columns of floats are averaged, and the rest keep their first value.
    """
    max_gap = whole("max_gap", max_gap, 0, LONGEST_GAP)
    points = Points(table)
    widening = 1.0
    if radius is not None:
        radius = number("radius", radius, above=0)
        blinks = link_by_distance(points, radius, max_gap)
    elif (is_moving := moving_rows(points)) is not None:
        text = f"{describe_moving(is_moving)}, and stay as they are; track them in place of merging"
        warnings.warn(PunctumWarning(text), stacklevel=2)
        blinks = _link_still_rows(points, is_moving, max_gap)
    elif points.error_axes:
        blinks = link_by_errors(points, stated_errors, max_gap)
        if _scatters_more(points, blinks):
            del blinks  # the test links the rows too
            widening = _understatement(table)
            blinks = link_by_errors(points, lambda part: [widening * error for error in part.errors], max_gap)
    elif len(table):
        radius = _measure_radius(table)
        blinks = link_by_distance(points, radius, max_gap)
    else:
        blinks = link_by_distance(points, 1, max_gap)  # with no rows, any radius will do

    merged = _table_of_blinks(points, blinks)
    record = MergeRecord(
        max_gap=max_gap, radius=radius, widening=widening, rows=len(table), dropped=len(table) - len(blinks.row)
    )
    inherit(merged, table, merge=record)
    return merged


def _link_still_rows(points: Points, is_moving: Mask, max_gap: int) -> Blinks:
    """No errors are widened, since what scatters more than they say may be moving slowly."""
    measured = []
    if not points.error_axes:
        measured = [_measure_radius(points.table[~is_moving]) / (_ERRORS_IN_RADIUS * math.sqrt(2))] * 2

    def errors_of(part: Points) -> list[Floats]:
        errors: list[Floats] | list[float] = part.errors or measured
        return [np.where(is_moving[part.rows], _UNMATCHED_ERROR, error) for error in errors]

    return link_by_errors(points, errors_of, max_gap)


def _measure_radius(table: Table) -> float:
    """The radius for a table without errors, from the precision that it shows."""
    measured = nena(table)
    if np.isnan(measured.precision):
        raise MissingArgument(
            f"the table has no x_error and y_error, and {measured.note}; give ", Argument("radius"), " in nm"
        )
    return float(_ERRORS_IN_RADIUS * np.sqrt(2) * measured.precision)


def _scatters_more(points: Points, blinks: Blinks) -> bool:
    """Whether a glance at the links shows more scatter than the errors allow."""
    stride = len(blinks.row) // _GLANCED_LINKS + 1
    previous = blinks.previous[::stride]
    is_linked = previous >= 0
    count = np.count_nonzero(is_linked)
    if count < _FEWEST_LINKS:
        return False
    both = points.part(np.concatenate([blinks.row[::stride][is_linked], blinks.row[previous[is_linked]]]))
    chi_square = np.zeros(count)
    for position, error in zip(both.positions[:2], both.errors, strict=False):
        chi_square += (position[:count] - position[count:]) ** 2 / (error[:count] ** 2 + error[count:] ** 2)
    return bool(np.count_nonzero(chi_square >= _MEDIAN_CHI_SQUARE * _TOLERATED**2) > count / 2)


def _understatement(table: Table) -> float:
    """How many times the stated errors the scatter is, or 1 if that is tolerable."""
    spread = check_error_bars(table).spread
    measured = max(spread.get("x", 1), spread.get("y", 1))
    return measured if measured > _TOLERATED else 1.0


def _table_of_blinks(points: Points, blinks: Blinks) -> Table:
    if points.is_large and len(blinks.detections):
        rows_of = partial(some_blinks, points, blinks.row, blinks.blink)
        pieces = [piece for piece in shares_of(len(blinks.detections), len(blinks.row)) if piece.stop > piece.start]
        return LargeTable.made_by(lambda numbers: _blinks_as_rows(*rows_of(numbers)), pieces)
    return _blinks_as_rows(points, blinks)


def _blinks_as_rows(points: Points, blinks: Blinks) -> pd.DataFrame:
    table = points.table
    combined: dict[Any, Any] = {}
    measured_names = [name for name in table.columns if _is_measured(name, points.dtype(name))]
    error_names = {f"{name}_error" for name in measured_names}
    for name in measured_names:
        if name not in error_names:  # an error is worked out together with its value
            combined |= _combine(points, blinks, name)

    last_rows = blinks.last_row.astype(np.intp)
    if "last_frame" in table:
        combined["last_frame"] = table["last_frame"].array.take(last_rows)
    else:
        combined["last_frame"] = points.frames[last_rows] + points.first_frame
    detections = np.nan_to_num(combined["detections"]) if "detections" in table else blinks.detections
    combined["detections"] = detections.astype(np.int32)

    first_rows = blinks.first_row.astype(np.intp)
    names = dict.fromkeys([*table.columns, "detections", "last_frame"])
    columns = {name: combined[name] if name in combined else table[name].array.take(first_rows) for name in names}
    return pd.DataFrame(columns, copy=False)


def _is_measured(name: Any, dtype: Any) -> bool:
    """Whether the column is summed or averaged. Ours are, even if they have been rounded to whole numbers."""
    return name in (*_SUMMED, *_AVERAGED) or (dtype.kind == "f" and name not in ("frame", "channel"))


def _combine(points: Points, blinks: Blinks, name: str) -> dict[str, Floats]:
    """One column for the blinks, and its error if it has one."""
    values = points.column(name)
    error_name = f"{name}_error"
    weighing_errors = points.error(name) if name in _WEIGHTED else None
    if weighing_errors is not None:
        mean, error = mean_of(blinks, values, weighing_errors)
        stated = points.stated_error(name)
        if stated is not None and stated is not weighing_errors:  # the median that stood in is no measurement
            _, stated_counts = blinks.add_up(stated)
            error[stated_counts == 0] = np.nan
        return {name: mean, error_name: error}

    sums, counts = blinks.add_up(values)
    counts[counts == 0] = np.nan
    divisor = np.sign(counts) if name in _SUMMED else counts  # either is NaN for a blink without values
    combined = {name: np.divide(sums, divisor, out=sums)}
    if error_name in points.table:
        variances, error_counts = blinks.add_up(points.column(error_name) ** 2)
        combined[error_name] = np.where(error_counts == counts, np.sqrt(variances) / divisor, np.nan)
    return combined
