"""Channels that were recorded one after another: each has its own drift, and is then laid over the first."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.support.checks import instance
from punctum.support.types import Floats
from punctum.tables.points import Points

Result = tuple[pd.DataFrame, pd.DataFrame]

_BIN, _BINS = 10.0, 2048  # nm. Positions wrap around, so any field fits, and shifts up to half of this are found
_FINE, _BROAD = 20.0, 150.0  # nm: the correlation keeps the detail between these
_CLEAR = 1.5  # times any other peak
_ELSEWHERE = 30  # bins
_CELL = 50.0  # nm
_FEWEST_CELLS, _FEWEST_BEAD_ROWS = 10, 25


def join_rounds(rounds: Sequence[pd.DataFrame] | Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """One table for `undrift`, in which each round is a channel and its frames follow those of the round before.

    Rounds are named by the mapping's keys, or numbered from 0. Channels within a round stay apart, as "ROUND CHANNEL".
    """
    named = dict(rounds) if isinstance(rounds, Mapping) else dict(enumerate(rounds))
    if not named:
        raise InputError("there are no rounds to join")
    parts, start = [], 0
    for name, table in named.items():
        instance(f"round {name}", table, pd.DataFrame, "the result of punctum.localize or punctum.read")
        points = Points(table)
        if points.frames.max(initial=-1) < 0:
            raise InputError(f"round {name} has no localizations")
        codes, inner = points.channels
        labels = np.array([name] if len(inner) < 2 else [f"{name} {channel}" for channel in inner], object)
        moved = {
            column: points.column(column) + start if table[column].hasnans else table[column].astype(np.int64) + start
            for column in ("frame", "last_frame")
            if column in table
        }
        parts.append(table.assign(channel=labels[codes], **moved))
        start += points.first_frame + int(points.frames.max()) + 1
    joined = pd.concat(parts, ignore_index=True)
    channel = joined["channel"].infer_objects()
    if channel.dtype.kind not in "iu":
        channel = pd.Categorical(channel.astype(str), channel.astype(str).unique())
    joined["channel"] = channel
    # What one round's fitting recorded is not true of the others.
    first = parts[0].attrs
    joined.attrs = deepcopy({key: first[key] for key in ("camera", "movie", "source") if key in first})
    if shape := joined.attrs.get("movie", {}).get("shape"):
        joined.attrs["movie"]["shape"] = [start, *shape[1:]]
    return joined


def rounds_of(points: Points) -> list[NDArray[np.intp]]:
    """The rows of each group of channels that shares no stretch of time with another, the earliest first."""
    codes, names = points.channels
    if len(names) < 2:
        return []
    timed = points.frames >= 0
    spans = pd.Series(points.frames[timed]).groupby(codes[timed]).agg(["min", "max"]).sort_values("min")
    group = (spans["min"] > spans["max"].cummax().shift()).cumsum()
    return [np.flatnonzero(timed & np.isin(codes, members.index)) for _, members in group.groupby(group)]


def undrift_rounds(points: Points, rounds: list[NDArray[np.intp]], undrift: Callable[[pd.DataFrame], Result]) -> Result:
    """The drift's ``attrs`` have a "status", a "note", and under "rounds" each one's shift from the first."""
    table, axes = points.table, list(points.axes)
    positions, notes, records = np.array(points.positions), [], []
    curves: list[pd.DataFrame] = []
    for rows in rounds:
        corrected, curve = undrift(table.iloc[rows])
        places = np.array([Points(corrected).column(axis) for axis in axes])
        name = " and ".join(map(str, corrected["channel"].unique()))
        if curve.attrs["note"]:
            notes.append(f"in round {name}, {curve.attrs['note']}")
        shift = (
            _shift(places, positions[:, rounds[0]], min(len(curve), len(curves[0]))) if curves else np.zeros(len(axes))
        )
        records.append(curve.attrs | {"name": name, "shift": None if shift is None else shift.tolist()})
        if shift is None:
            notes.append(
                f"round {name} shares no beads or structure with the first, so it is taken to start where the "
                "round before it ended"
            )
            shift = curves[-1][axes].to_numpy()[-1] - curve[axes].to_numpy()[0]
        places -= shift[:, None]
        curve[axes] += shift
        positions[:, rows] = places
        curves.append(curve)
    frames = pd.RangeIndex(curves[0].index[0], curves[-1].index[-1] + 1)
    drift = pd.concat(curves).reindex(frames, method="ffill").assign(frame=frames)
    status = "corrected" if drift[axes].to_numpy().any() else "none found"
    if status != "corrected" and all(record["status"] == "undetermined" for record in records):
        status, notes = "undetermined", [records[0]["note"]]
    drift.attrs = {key: records[0][key] for key in ("method", "max_jump")}
    drift.attrs |= {"status": status, "note": "; ".join(notes), "rounds": records}
    types = [np.float32 if table.dtypes[axis] == np.float32 else np.float64 for axis in axes]
    result = table.assign(**{axis: at.astype(kind) for axis, at, kind in zip(axes, positions, types, strict=True)})
    result.attrs = deepcopy(table.attrs | {"undrift": drift.attrs})
    return result, drift


def _shift(later: Floats, first: Floats, frames: int) -> Floats | None:
    """Where the two correlate best, if that stands out. Beads, which show in every frame, outweigh all else."""
    later, first = (places[:, np.isfinite(places[:2]).all(axis=0)] for places in (later, first))
    squares = (
        2
        * np.pi**2
        * (np.fft.fftfreq(_BINS, _BIN)[:, None] ** 2 + np.fft.rfftfreq(_BINS, _BIN) ** 2).astype(np.float32)
    )
    band = np.exp(-squares * _FINE**2) - np.exp(-squares * _BROAD**2)
    correlation = np.fft.irfft2(_spectrum(later) * _spectrum(first).conj() * band)
    peak = np.array(np.unravel_index(correlation.argmax(), correlation.shape))
    around = np.roll(correlation, _ELSEWHERE - peak, (0, 1))
    top = around[_ELSEWHERE - 1 : _ELSEWHERE + 2, _ELSEWHERE - 1 : _ELSEWHERE + 2].astype(np.float64)
    around[: 2 * _ELSEWHERE, : 2 * _ELSEWHERE] = 0
    if not top[1, 1] > _CLEAR * around.max():
        return None
    within = [(line[2] - line[0]) / (2 * (2 * line[1] - line[0] - line[2])) for line in (top[:, 1], top[1])]
    shift = ((peak + _BINS // 2) % _BINS - _BINS // 2 + within) * _BIN
    cells = [
        pd.Series(places[-1]).groupby(list(np.floor((places[:2] - by[:, None]) / _CELL))).agg(["mean", "count"])
        for places, by in ((later, shift), (first, 0 * shift))
    ]
    ours, theirs = cells[0].align(cells[1], join="inner")
    weights = ours["count"] * theirs["count"].astype(float)
    # A few long blinks can meet by chance. A bead lasts, though its rows may be spread over four cells.
    has_bead = (np.minimum(ours["count"], theirs["count"]) >= max(frames / 8, _FEWEST_BEAD_ROWS)).any()
    if not has_bead and weights.sum() ** 2 <= _FEWEST_CELLS * (weights**2).sum():
        return None
    return np.append(shift, ((ours["mean"] - theirs["mean"]) * weights).sum() / weights.sum())[: len(first)]


def _spectrum(places: Floats) -> Any:
    x, y = (np.floor(places[:2] / _BIN) % _BINS).astype(np.intp)
    return np.fft.rfft2(np.bincount(x * _BINS + y, minlength=_BINS**2).reshape(_BINS, _BINS).astype(np.float32))
