"""Dwells from sequences of states, and from the localizations of binding sites."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.kinetics.observed import MIN_FRAMES
from punctum.kinetics.traces import Traces, join
from punctum.support import checks


def find_dwells(
    states: Traces,
    frame_time: float,
    *,
    names: Sequence[str] | Mapping[int, str] | None = None,
    bleached: int | None = None,
    min_frames: int = MIN_FRAMES,
) -> pd.DataFrame:
    """The runs of each state. A run whose start was not seen is dropped; one whose end was not seen is censored.

    Parameters
    ----------
    states : sequence, array of shape (traces, frames), or list of sequences
        Whole numbers. A negative one, or NaN, marks an unusable frame.
    names : sequence or mapping, optional
        A name for each state.
    bleached : int, optional
        The state that a bleached molecule looks like. A trace's last run of it is unusable.
    min_frames : int
        Shorter runs are dropped. The table remembers it, and `fit_dwell_times` allows for it.

    Returns
    -------
    DataFrame
        A row a dwell: ``trace``, ``state``, ``start`` (a frame), ``frames``, ``duration`` (s) and ``censored``.
    """
    joined = join("states", states)
    values = np.where(joined.values >= 0, joined.values, -1)
    if (broken := ~np.isfinite(values) | (values != np.rint(values))).any():
        raise InputError(f"states holds {values[broken][0]:g}, but must hold whole numbers; for traces, use fit_hmm")
    begins = np.diff(values, prepend=-2) != 0
    begins[joined.starts[joined.starts < len(values)]] = True
    first = np.flatnonzero(begins)
    trace, state = np.searchsorted(joined.starts, first, side="right") - 1, values[first].astype(np.int64)
    if bleached is not None:
        usable = np.flatnonzero(state >= 0)
        last = usable[np.diff(trace[usable], append=-1) != 0]
        state[last[state[last] == checks.whole("bleached", bleached, 0)]] = -1
    # Whether the change from each run to the next was seen.
    seen = (trace[1:] == trace[:-1]) & (state[1:] >= 0) & (state[:-1] >= 0)
    kept, frames = np.append(False, seen), np.diff(first, append=len(values))
    columns = trace, state, first - joined.starts[trace], frames, ~np.append(seen, False)
    table = _table("trace", *(column[kept] for column in columns), frame_time=frame_time, min_frames=min_frames)
    if names is not None:
        named = dict(names) if isinstance(names, Mapping) else dict(enumerate(names))
        if missing := set(table["state"].unique().tolist()) - named.keys():
            raise InputError(f"names={names!r:.60} has no name for state {min(missing)}")
        if len(set(named.values())) < len(named):
            raise InputError(f"names={names!r:.60} must all differ; to join two states, give them one number")
        table["state"] = pd.Categorical(table["state"].map(named), list(named.values()))
    return table


def site_dwells(
    table: pd.DataFrame,
    frame_time: float | None = None,
    *,
    site: str = "cluster",
    max_gap: int = 1,
    stop: int | None = None,
) -> pd.DataFrame:
    """Bright and dark times of binding sites, as in DNA-PAINT.

    Parameters
    ----------
    table : DataFrame
        Localizations in any order, with ``frame`` and the site's name. Rows whose site is -1 or missing are left out.
    frame_time : float, optional
        By default the movie's, if the table records it.
    max_gap : int
        This many frames without a localization do not end a bright time.
    stop : int, optional
        The number of frames in the movie. By default as the table records it, or else one more than its last frame.

    Returns
    -------
    DataFrame
        As from `find_dwells`, with ``site`` for ``trace`` and the states "bright" and "dark".
    """
    checks.instance("table", table, pd.DataFrame, "localize() returns")
    for name in ("frame", site):
        if name not in table:
            raise InputError(
                f"the table has no column {name!r}; it needs 'frame' and one that names each site (--site)"
            )
    if "detections" in table and (table["detections"] > 1).any():
        raise InputError("the table is merged into blinks; bright and dark times need a row for each frame")
    frame_time = table.attrs.get("movie", {}).get("frame_time") if frame_time is None else frame_time
    if frame_time is None:
        raise InputError("the table does not record its frame time; give frame_time (--frame-time), in seconds")
    gap, labels = checks.whole("max_gap", max_gap, 0), table[site]
    frame = checks.numbers("frame", table["frame"].to_numpy(), least=0).astype(np.int64)
    codes, sites = pd.factorize(labels, sort=True)
    rows = np.flatnonzero((codes >= 0) & ~labels.isin([-1]).to_numpy())
    if not len(rows):
        raise InputError(f"no row of the table belongs to a site: {site!r} is -1 or missing throughout")
    if "channel" in table and table["channel"].iloc[rows].groupby(codes[rows]).nunique(dropna=False).max() > 1:
        raise InputError(
            "some sites have rows of several channels; choose the rows of one, or drop the column 'channel'"
        )
    needed = int(frame.max()) + 1
    begin, recorded = table.attrs.get("settings", {}).get("frames") or (0, needed)
    stop = max(recorded, needed) if stop is None else checks.whole("stop", stop, needed)

    codes, frame = np.divmod(np.sort(codes[rows] * stop + frame[rows]), stop)
    opens = np.append(True, (np.diff(codes) != 0) | (np.diff(frame) > gap + 1))
    codes, on, off = codes[opens], frame[opens], frame[np.append(opens[1:], True)] + 1
    final = np.append(np.diff(codes) != 0, True)
    # Within max_gap of the movie's ends, a bright time may go on unseen.
    unfinished = final & (off + gap >= stop)
    dark_end = np.where(final, stop, np.roll(on, -1))
    kept = np.column_stack([on - gap > begin, ~unfinished]).ravel()
    pairs = (codes, codes), (0 * codes, 0 * codes + 1), (on, off), (off - on, dark_end - off), (unfinished, final)
    columns = (np.column_stack(pair).ravel()[kept] for pair in pairs)
    dwells = _table("site", *columns, frame_time=frame_time, min_frames=max(gap + 1, MIN_FRAMES))
    dwells["site"] = sites.take(dwells["site"].to_numpy())
    dwells["state"] = pd.Categorical.from_codes(dwells["state"], ["bright", "dark"])
    return dwells


def _table(owner: str, *columns: NDArray[Any], frame_time: float, min_frames: int) -> pd.DataFrame:
    step, least = checks.number("frame_time", frame_time, above=0), checks.whole("min_frames", min_frames, 1)
    trace, state, start, frames, censored = (column[columns[3] >= least] for column in columns)
    table = pd.DataFrame(
        {
            owner: trace,
            "state": state,
            "start": start,
            "frames": frames,
            "duration": frames * step,
            "censored": censored,
        }
    )
    table.attrs = {"frame_time": step, "min_frames": least}
    return table
