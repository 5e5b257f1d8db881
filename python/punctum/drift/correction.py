"""`undrift`: checks its arguments, chooses the method, and subtracts what that estimates."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.drift.curves import DriftEstimate, UndeterminedError
from punctum.drift.estimation import Method, estimate_drift
from punctum.drift.result import Correction, moved_table
from punctum.drift.rounds import correct_rounds, join_rounds, rounds_of
from punctum.drift.stray_frames import refuse_long_pause, without_stray_frames
from punctum.errors import InputError, Message, PunctumWarning
from punctum.options.steps import DEFAULT_MAX_JUMP, LEAST_MAX_JUMP
from punctum.support.checks import number, thread_count
from punctum.support.types import Floats, Mask
from punctum.tables.large import Table
from punctum.tables.points import Points
from punctum.tables.record import DriftDetails, DriftRecord, DriftStatus

_MOST_FRAMES = 20_000_000  # the curve has a row for each

WIDE_BAND = 20.0
"""An error of the drift, in nm, that blurs a typical picture."""
_WIDE_AXIAL_BAND = 50.0  # nm; the same along z


class DriftWarning(PunctumWarning):
    """The data do not determine the drift, or not all of it."""


def undrift(
    table: pd.DataFrame | Sequence[pd.DataFrame] | Mapping[Any, pd.DataFrame],
    *,
    fiducials: bool | ArrayLike = False,
    max_jump: float = DEFAULT_MAX_JUMP,
    same_field: bool = False,
    threads: int | None = None,
    warn: bool = True,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measure the drift and subtract it. How smooth it is, is measured too.

    Parameters
    ----------
    table : DataFrame, or a list or dict of them
        Needs frame, x and y; z and the errors are used if it has them. Channels recorded together share one drift.
        Those whose frames follow one another are rounds: each is corrected alone, and then aligned to the first.
        Several tables are rounds too, and become one table with a channel for each and the frames counted on.
    fiducials : bool or array_like of shape (n, 2), default False
        Follow beads in place of the sample: all that are found, or those at these x and y.
    max_jump : float, default 500
        The furthest, in nm, that the sample moves within a twentieth of the recording. The whole drift may be far
        larger, and so may a sudden jump.
    same_field : bool, default False
        The stage stayed where it was between the tables. One that shares no beads or structure with the first is
        then taken to start where the one before it ended, and is not refused.
    warn : bool, default True
        If False, the warning's text is only in ``drift.attrs["note"]``.

    Returns
    -------
    corrected : DataFrame
        The same rows and columns. ``attrs["undrift"]`` records the method and the outcome.
    drift : DataFrame
        A row for each frame from the table's first to its last, which are also the index: frame, x, y, z, and
        standard errors for the axes that were measured. The drift averages zero over the localizations. It is
        exactly zero along an axis where none shows.

    Warns
    -----
    DriftWarning
        If the data cannot determine the drift. The table is then unchanged, and the errors are infinite.
    """
    if isinstance(table, list | tuple | Mapping):
        table = join_rounds(table)
    else:
        same_field = True
    correction = correct_drift(table, fiducials=fiducials, max_jump=max_jump, same_field=same_field, threads=threads)
    if warn and correction.note:
        warnings.warn(DriftWarning(correction.note), stacklevel=2)
    return correction.table, correction.curve


def correct_drift(
    table: Table,
    *,
    fiducials: bool | ArrayLike = False,
    max_jump: float = DEFAULT_MAX_JUMP,
    same_field: bool = True,
    threads: int | None = None,
) -> Correction:
    """As `undrift` for one table, but what that would warn of is part of the result."""
    points = without_stray_frames(Points(table))
    method = Method(fiducials, number("max_jump", max_jump, least=LEAST_MAX_JUMP), thread_count(threads))
    if points.frame_span > _MOST_FRAMES:
        raise InputError(
            f"the table's frames run from {points.first_frame} to {points.first_frame + points.frame_span - 1}, "
            f"and the limit is {_MOST_FRAMES:,} frames; filter out stray rows"
        )
    correct = partial(_correct_recording, method=method)
    rounds = rounds_of(points)
    if len(rounds) > 1:
        correction = correct_rounds(points, rounds, correct, max_jump=method.max_jump, same_field=same_field)
    else:
        correction = correct(points)
    if points.table is not table:
        correction.table["frame"] = table["frame"].array
    return correction


def _correct_recording(points: Points, method: Method) -> Correction:
    """Corrects rows that share one drift."""
    refuse_long_pause(points)
    obstacle = None
    status: DriftStatus
    try:
        estimate = estimate_drift(points, method)
        status = "corrected" if estimate.drift.any() or estimate.jumps else "none found"
    except UndeterminedError as error:
        obstacle = error.with_traceback(None)
        estimate = DriftEstimate.unknown(len(points.axes))
        status = "undetermined"

    frames = pd.RangeIndex(points.first_frame, points.first_frame + points.frame_span)
    drift, errors = estimate.by_frame(len(frames))
    rows_per_frame = points.rows_per_frame()
    drift -= drift @ rows_per_frame[:, None] / max(rows_per_frame.sum(), 1)
    note: Message | None
    if obstacle:
        note = Message("the drift cannot be determined: ", obstacle)
    else:
        note = _doubt(errors, frames, has_rows=rows_per_frame > 0)
    record = DriftRecord(
        method="fiducials" if method.uses_beads else "localizations",
        max_jump=method.max_jump,
        status=status,
        note=str(note or ""),
    )
    if not obstacle:
        record["jumps"] = [frames.start + frame for frame in estimate.jump_frames(len(frames))]
        record["reach"] = float(np.hypot(*drift[:2]).max())
        record["channels"] = len(points.channel_names)
    cast(DriftDetails, record).update(estimate.details)

    columns = {"frame": frames.to_numpy(copy=True)} | {axis: np.zeros(len(frames)) for axis in "xyz"}
    moved = {}
    for axis, shift, band in zip(points.axes, drift, errors, strict=True):
        columns[axis] = shift
        columns[f"{axis}_error"] = band
        if shift.any():
            moved[axis] = partial(_shifted, axis, np.append(shift, 0))  # a row without a frame stays where it is
    curve = pd.DataFrame(columns, index=frames, copy=False)
    curve.attrs = dict(record.items())
    return Correction(table=moved_table(points, moved, record), curve=curve, note=note, obstacle=obstacle)


def less_drift(blinks: pd.DataFrame, curve: pd.DataFrame) -> pd.DataFrame:
    """Takes the drift of another table of the same movie out of blinks, each as it was in the blink's middle."""
    middle = (blinks["frame"] + blinks["last_frame"]) / 2
    axes = [axis for axis in "xyz" if axis in blinks]
    return blinks.assign(**{axis: blinks[axis] - np.interp(middle, curve["frame"], curve[axis]) for axis in axes})


def _shifted(axis: str, by_frame: Floats, points: Points) -> Floats:
    return np.asarray(points.column(axis) - by_frame[points.frames])


def _doubt(errors: Floats, frames: pd.RangeIndex, has_rows: Mask) -> Message | None:
    """Says which part of a drift is poorly known, from its errors ``[axis, frame]``."""
    is_uncertain = (errors[:2].max(axis=0) > WIDE_BAND) & has_rows
    if is_uncertain.any():
        is_unmatched = np.isinf(errors[0]) & has_rows
        if is_unmatched.any():
            first, last = frames[is_unmatched][[0, -1]]
            return Message(
                f"the frames {first} to {last} show nothing in common with the rest, as when they are crowded, out of "
                "focus or of another field; leave them out"
            )
        first, last = frames[is_uncertain][[0, -1]]
        return Message(
            f"the drift is uncertain by over {WIDE_BAND:g} nm in {is_uncertain.sum():,} frames from {first} to {last}"
        )
    if np.isinf(errors[2:]).any():
        return Message("the drift in z cannot be determined, and z is unchanged")
    is_uncertain = (errors[2:] > _WIDE_AXIAL_BAND).any(axis=0) & has_rows
    if is_uncertain.any():
        return Message(f"the drift in z is uncertain by over {_WIDE_AXIAL_BAND:g} nm in {is_uncertain.sum():,} frames")
    return None
