"""Channels that were recorded one after another: each has its own drift, and is then laid over the first."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from punctum.drift.result import Correction, moved_table
from punctum.errors import InputError, Message
from punctum.support.checks import instance
from punctum.support.types import Floats, Indices
from punctum.tables.points import Points
from punctum.tables.record import (
    DriftOutcome,
    DriftRecord,
    DriftStatus,
    Record,
    RoundRecord,
    drift_record_of,
    movie_in,
    record_of,
)

# Positions wrap around the correlated image, so any field fits, and shifts up to half of its side are found.
_BIN = 10.0  # nm
_BINS = 2048
_FINE = 20.0  # nm; the correlation keeps the detail between this and the next
_BROAD = 150.0
_CLEAR = 1.5  # times any other peak
_PEAK_REACH = 30  # bins; twice the broadest detail, beyond which a peak is another one
_CELL = 50.0  # nm; the side of the squares in which the two rounds are seen to meet
_FEWEST_CELLS = 10  # over which a match by structure must be spread
_FEWEST_BEAD_ROWS = 25


def join_rounds(rounds: Sequence[pd.DataFrame] | Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """One table for `undrift`, in which each round is a channel and its frames follow those of the round before.

    Rounds are named by the mapping's keys, or numbered from 0. Channels within a round stay apart, as "ROUND CHANNEL".
    """
    named = dict(rounds) if isinstance(rounds, Mapping) else dict(enumerate(rounds))
    if not named:
        raise InputError("there are no rounds to join")
    parts = []
    start = 0
    for name, table in named.items():
        instance(f"round {name}", table, pd.DataFrame, "the result of punctum.localize or punctum.read")
        points = Points(table)
        if not points.frame_span:
            raise InputError(f"round {name} has no localizations")
        parts.append(_as_round(points, name, start))
        start += points.first_frame + points.frame_span
    joined = pd.concat(parts, ignore_index=True)
    channel = joined["channel"].infer_objects()
    if channel.dtype.kind not in "iu":
        channel = pd.Categorical(channel.astype(str), channel.astype(str).unique())
    joined["channel"] = channel
    joined.attrs = dict(_shared_record(record_of(parts[0]), frames=start).items())
    return joined


def _as_round(points: Points, name: Any, start: int) -> pd.DataFrame:
    """The table with the round's name in its channels, and its frames later by `start`."""
    table = points.table
    codes, channels = points.channels
    labels = [name] if len(channels) < 2 else [f"{name} {channel}" for channel in channels]
    columns: dict[str, Any] = {"channel": np.array(labels, object)[codes]}
    for column in ("frame", "last_frame"):
        if column in table:
            frames = points.column(column) if table[column].hasnans else table[column].astype(np.int64)
            columns[column] = frames + start
    return table.assign(**columns)


def _shared_record(first: Record, frames: int) -> Record:
    """What the first round's record says of all rounds. What its fitting recorded is not true of the others."""
    shared = Record()
    if "camera" in first:
        shared["camera"] = deepcopy(first["camera"])
    if "movie" in first:
        shared["movie"] = deepcopy(first["movie"])
        shape = movie_in(first)["shape"]
        if shape:
            shared["movie"]["shape"] = [frames, *shape[1:]]
    if "source" in first:
        shared["source"] = deepcopy(first["source"])
    return shared


def rounds_of(points: Points) -> list[Indices]:
    """The rows of each group of channels that shares no stretch of time with another, the earliest first."""
    codes, names = points.channels
    if len(names) < 2:
        return []
    has_frame = points.frames >= 0
    spans = pd.Series(points.frames[has_frame]).groupby(codes[has_frame]).agg(["min", "max"]).sort_values("min")
    starts_round = spans["min"] > spans["max"].cummax().shift()
    round_of_channel = starts_round.cumsum()
    return [
        np.flatnonzero(has_frame & np.isin(codes, channels.index))
        for _, channels in round_of_channel.groupby(round_of_channel)
    ]


def correct_rounds(points: Points, rounds: list[Indices], correct: Callable[[Points], Correction]) -> Correction:
    """Corrects the rows of each round alone, and then moves them onto the first round's."""
    axes = list(points.axes)
    positions = np.array(points.positions)
    curves: list[pd.DataFrame] = []
    records: list[RoundRecord] = []
    notes: list[Message] = []
    for rows in rounds:
        correction = correct(Points(points.table.iloc[rows]))
        curve = correction.curve
        places = np.array([Points(correction.table).column(axis) for axis in axes])
        name = " and ".join(map(str, correction.table["channel"].unique()))
        if correction.note:
            notes.append(Message(f"in round {name}, ", correction.note))
        if curves:
            shift = _shift_between(places, positions[:, rounds[0]], frames=min(len(curve), len(curves[0])))
        else:
            first = correction
            shift = np.zeros(len(axes))
        records.append(_round_record(drift_record_of(curve), name, shift))
        if shift is None:
            notes.append(
                Message(
                    f"round {name} shares no beads or structure with the first, so it is taken to start where the "
                    "round before it ended"
                )
            )
            shift = curves[-1][axes].to_numpy()[-1] - curve[axes].to_numpy()[0]
        positions[:, rows] = places - shift[:, None]
        curve[axes] += shift
        curves.append(curve)

    frames = pd.RangeIndex(curves[0].index[0], curves[-1].index[-1] + 1)
    drift = pd.concat(curves).reindex(frames, method="ffill").assign(frame=frames)
    status: DriftStatus = "corrected" if drift[axes].to_numpy().any() else "none found"
    note = _joined_notes(notes)
    obstacle = None
    if status != "corrected" and all(own["status"] == "undetermined" for own in records):
        status = "undetermined"
        note = first.note
        obstacle = first.obstacle
    record = DriftRecord(
        method=records[0]["method"],
        max_jump=records[0]["max_jump"],
        status=status,
        note=str(note or ""),
        rounds=records,
    )
    drift.attrs = dict(record.items())
    table = moved_table(points.table, dict(zip(axes, positions, strict=True)), record)
    return Correction(table=table, curve=drift, note=note, obstacle=obstacle)


def _round_record(outcome: DriftOutcome, name: str, shift: Floats | None) -> RoundRecord:
    return {**outcome, "name": name, "shift": None if shift is None else shift.tolist()}


def _joined_notes(notes: list[Message]) -> Message | None:
    if not notes:
        return None
    return Message(notes[0], *(Message("; ", note) for note in notes[1:]))


def _shift_between(later: Floats, first: Floats, *, frames: int) -> Floats | None:
    """How far a later round lies from the first, or None if they share nothing. Both are ``[axis, row]``."""
    later = later[:, np.isfinite(later[:2]).all(axis=0)]
    first = first[:, np.isfinite(first[:2]).all(axis=0)]
    shift = _correlation_peak(later, first)
    if shift is None:
        return None
    later_cells, first_cells = _cells(later, shift).align(_cells(first, np.zeros(2)), join="inner")
    pairs = later_cells["count"] * first_cells["count"].astype(float)
    # A few long blinks can meet by chance. A bead is lit for half the time, but may be spread over four cells.
    bead_rows = max(frames / 8, _FEWEST_BEAD_ROWS)
    has_bead = (np.minimum(later_cells["count"], first_cells["count"]) >= bead_rows).any()
    if not has_bead and pairs.sum() ** 2 <= _FEWEST_CELLS * (pairs**2).sum():
        return None
    if len(first) == 2:
        return shift
    return np.append(shift, ((later_cells["mean"] - first_cells["mean"]) * pairs).sum() / pairs.sum())


def _cells(places: Floats, origin: Floats) -> pd.DataFrame:
    """For each square of the plane that has rows, their "count", and their "mean" along the last axis."""
    cell = np.floor((places[:2] - origin[:, None]) / _CELL)
    return pd.Series(places[-1]).groupby(list(cell)).agg(["mean", "count"])


def _correlation_peak(later: Floats, first: Floats) -> Floats | None:
    """The x and y at which two rounds correlate best, if that stands out. Beads outweigh all else."""
    squared_frequency = np.fft.fftfreq(_BINS, _BIN)[:, None] ** 2 + np.fft.rfftfreq(_BINS, _BIN) ** 2
    decay = 2 * np.pi**2 * squared_frequency.astype(np.float32)
    band_pass = np.exp(-decay * _FINE**2) - np.exp(-decay * _BROAD**2)
    correlation = np.fft.irfft2(_spectrum(later) * _spectrum(first).conj() * band_pass)
    peak = np.array(np.unravel_index(correlation.argmax(), correlation.shape))

    rolled = np.roll(correlation, _PEAK_REACH - peak, (0, 1))
    middle = slice(_PEAK_REACH - 1, _PEAK_REACH + 2)
    top = rolled[middle, middle].astype(np.float64)
    rolled[: 2 * _PEAK_REACH, : 2 * _PEAK_REACH] = 0
    if not top[1, 1] > _CLEAR * rolled.max():
        return None
    whole_bins = (peak + _BINS // 2) % _BINS - _BINS // 2
    fraction = [(after - before) / (2 * (2 * height - before - after)) for before, height, after in (top[:, 1], top[1])]
    return np.asarray((whole_bins + fraction) * _BIN)


def _spectrum(places: Floats) -> Any:
    x, y = (np.floor(places[:2] / _BIN) % _BINS).astype(np.intp)
    image = np.bincount(x * _BINS + y, minlength=_BINS**2).reshape(_BINS, _BINS)
    return np.fft.rfft2(image.astype(np.float32))
