"""Measuring a sample's drift, and taking it out of a table."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.drift.curves import Estimate, UndeterminedError
from punctum.drift.fiducials import from_fiducials
from punctum.drift.likelihood import from_localizations
from punctum.drift.rounds import join_rounds, rounds_of, undrift_rounds
from punctum.errors import InputError
from punctum.support.checks import number, thread_count
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["DriftWarning", "plot_drift", "undrift"]

_MOST_FRAMES = 20_000_000
_WIDE_BAND = 20.0  # nm


class DriftWarning(UserWarning):
    """The data do not determine the drift, or not all of it."""


def undrift(
    table: pd.DataFrame | Sequence[pd.DataFrame] | Mapping[Any, pd.DataFrame],
    *,
    fiducials: bool | ArrayLike = False,
    max_jump: float = 500,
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
        The furthest, in nm, that the sample moves at once or within a twentieth of the recording. The whole drift
        may be far larger.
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
    points, threads = Points(table), thread_count(threads)
    max_jump = number("max_jump", max_jump, least=100)
    span = int(points.frames.max(initial=-1)) + 1
    if span > _MOST_FRAMES:
        raise InputError(
            f"the table's frames run from {points.first_frame} to {points.first_frame + span - 1}, "
            f"and the limit is {_MOST_FRAMES:,} frames; filter out stray rows"
        )
    if len(rounds := rounds_of(points)) > 1:
        result, drift = undrift_rounds(
            points, rounds, lambda rows: _correct(Points(rows), fiducials, max_jump, threads)
        )
    else:
        result, drift = _correct(points, fiducials, max_jump, threads)
    if warn and drift.attrs["note"]:
        warnings.warn(drift.attrs["note"], DriftWarning, stacklevel=2)
    return result, drift


def _correct(
    points: Points, fiducials: bool | ArrayLike, max_jump: float, threads: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    table, frames, positions = points.table, points.frames, points.positions
    span = int(frames.max(initial=-1)) + 1
    by_beads = not (fiducials is None or (isinstance(fiducials, bool | np.bool_) and not fiducials))
    record: dict[str, Any] = {"method": "fiducials" if by_beads else "localizations", "max_jump": max_jump}
    try:
        estimate = (
            from_fiducials(points, span, fiducials, max_jump)
            if by_beads
            else from_localizations(points, span, max_jump, threads)
        )
        status, note = "corrected" if estimate.drift.any() or estimate.jumps else "none found", ""
    except UndeterminedError as reason:
        estimate = Estimate(np.zeros((len(positions), 1)), np.full((len(positions), 1), np.inf), {})
        status, note = "undetermined", f"the drift cannot be determined: {reason}"

    frame = pd.RangeIndex(points.first_frame, points.first_frame + span)
    curves, bands = estimate.by_frame(span)
    rows = np.bincount(frames + 1, minlength=span + 1)[1:]
    curves -= curves @ rows[:, None] / max(rows.sum(), 1)
    if not note and (unsure := (bands[:2].max(axis=0) > _WIDE_BAND) & (rows > 0)).any():
        first, last = frame[unsure][[0, -1]]
        note = f"the drift is uncertain by over {_WIDE_BAND:g} nm in {unsure.sum():,} frames from {first} to {last}"
    if not note and np.isinf(bands[2:]).any():
        note = "the drift in z cannot be determined, and z is unchanged"

    drift = pd.DataFrame(
        {"frame": frame, "x": curves[0], "y": curves[1], "z": curves[2] if len(curves) == 3 else 0.0}, index=frame
    )
    corrected = {}
    for axis, position, curve, band in zip(points.axes, positions, curves, bands, strict=True):
        drift[f"{axis}_error"] = band
        if curve.any():
            moved = position - np.append(curve, 0)[frames]  # a row without a frame stays where it is
            corrected[axis] = moved.astype(np.float32) if table.dtypes[axis] == np.float32 else moved
    result = table.assign(**corrected)
    drift.attrs = record | {"status": status, "note": note} | estimate.details
    result.attrs = deepcopy(table.attrs | {"undrift": drift.attrs})
    return result, drift


def plot_drift(drift: pd.DataFrame, ax: "Axes") -> None:
    """Draw the second result of `undrift`, with a band of two standard errors."""
    shown = drift.iloc[:: len(drift) // 4000 + 1]
    for axis in "xyz":
        if f"{axis}_error" in shown:
            curve, band = shown[axis], 2 * shown[f"{axis}_error"]
            known = bool(np.isfinite(band).any())
            (line,) = ax.plot(
                shown["frame"],
                curve.where(np.isfinite(band)),
                linewidth=1,
                label=axis if known else f"{axis}: undetermined",
            )
            if known:
                ax.fill_between(
                    shown["frame"], curve - band, curve + band, color=line.get_color(), alpha=0.25, linewidth=0
                )
    ax.set(xlabel="Frame", ylabel="Drift (nm)")
    ax.legend(frameon=False)
