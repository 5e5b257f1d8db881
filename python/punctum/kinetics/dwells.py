"""Dwells from sequences of states, and from the localizations of binding sites."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import Argument, InputError, MissingArgument
from punctum.kinetics.observed import MIN_FRAMES
from punctum.kinetics.site_labels import with_sites
from punctum.kinetics.traces import Traces, join
from punctum.support import checks
from punctum.support.types import Floats, Mask
from punctum.tables.record import movie_in, record_of

_UNUSABLE = -1
_SITE_STATES = ("bright", "dark")


class DwellRecord(TypedDict, total=False):
    """The ``attrs`` of a table of dwells. One that was read from a file has none."""

    frame_time: float
    min_frames: int | None
    """Shorter dwells are gone from the table. It is None if the fit may set its own limit."""


def dwell_record(dwells: pd.DataFrame) -> DwellRecord:
    """The table's own record, and not a copy."""
    return cast(DwellRecord, dwells.attrs)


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
    values = np.where(joined.values >= 0, joined.values, _UNUSABLE)
    is_fractional = ~np.isfinite(values) | (values != np.rint(values))
    if is_fractional.any():
        problem = f" holds {values[is_fractional][0]:g}, but must hold whole numbers; for traces, use fit_hmm"
        raise InputError(Argument("states"), problem)

    begins_run = np.diff(values, prepend=_UNUSABLE - 1) != 0
    begins_run[joined.starts[joined.starts < len(values)]] = True
    first = np.flatnonzero(begins_run)
    trace = np.searchsorted(joined.starts, first, side="right") - 1
    state = values[first].astype(np.int64)
    if bleached is not None:
        usable = np.flatnonzero(state >= 0)
        last_of_trace = usable[np.diff(trace[usable], append=-1) != 0]
        is_bleached = state[last_of_trace] == checks.whole("bleached", bleached, 0)
        state[last_of_trace[is_bleached]] = _UNUSABLE

    is_change_seen = (trace[1:] == trace[:-1]) & (state[1:] >= 0) & (state[:-1] >= 0)  # from each run to the next
    runs = {
        "trace": trace,
        "state": state,
        "start": first - joined.starts[trace],
        "frames": np.diff(first, append=len(values)),
        "censored": ~np.append(is_change_seen, False),
    }
    table = _dwell_table(runs, np.append(False, is_change_seen), frame_time=frame_time, min_frames=min_frames)
    if names is not None:
        table["state"] = _named(table["state"], names)
    return table


def _named(states: pd.Series, names: Sequence[str] | Mapping[int, str]) -> pd.Categorical:
    name_of = dict(names) if isinstance(names, Mapping) else dict(enumerate(names))
    missing = set(states.unique().tolist()) - name_of.keys()
    if missing:
        raise InputError(Argument("names", names), f" has no name for state {min(missing)}")
    if len(set(name_of.values())) < len(name_of):
        raise InputError(Argument("names", names), " must all differ; to join two states, give them one number")
    return pd.Categorical(states.map(name_of), list(name_of.values()))


def site_dwells(
    table: pd.DataFrame,
    frame_time: float | None = None,
    *,
    site: str | None = None,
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
    site : str, optional
        The column that names the sites. By default "cluster", "site" or "group", or else `find_sites` finds them.
    max_gap : int
        This many frames without a localization do not end a bright time.
    stop : int, optional
        The number of frames in the movie. By default as the table records it, or else one more than its last frame.

    Returns
    -------
    DataFrame
        As from `find_dwells`, with ``site`` for ``trace`` and the states "bright" and "dark".
    """
    if site is None:
        table, site = with_sites(table)
    _check_localizations(table, site)
    record = record_of(table)
    if frame_time is None:
        frame_time = movie_in(record)["frame_time"]
    if frame_time is None:
        raise MissingArgument("the table does not record its frame time; give ", Argument("frame_time"), ", in seconds")
    max_gap = checks.whole("max_gap", max_gap, 0)
    frame = checks.numbers("frame", table["frame"].to_numpy(), least=0).astype(np.int64)
    codes, sites = pd.factorize(table[site], sort=True)
    rows = np.flatnonzero((codes >= 0) & ~table[site].isin([-1]).to_numpy())
    if not len(rows):
        raise InputError(f"no row of the table belongs to a site: {site!r} is -1 or missing throughout")
    if "channel" in table and table["channel"].iloc[rows].groupby(codes[rows]).nunique(dropna=False).max() > 1:
        cure = "choose the rows of one, or drop the column 'channel'"
        raise InputError(f"some sites have rows of several channels; {cure}")
    least_stop = int(frame.max()) + 1
    start, recorded_stop = record.get("settings", {}).get("frames") or (0, least_stop)
    stop = max(recorded_stop, least_stop) if stop is None else checks.whole("stop", stop, least_stop)

    runs, is_start_seen = _bright_and_dark_runs(codes[rows], frame[rows], start=start, stop=stop, max_gap=max_gap)
    dwells = _dwell_table(runs, is_start_seen, frame_time=frame_time, min_frames=max(max_gap + 1, MIN_FRAMES))
    dwells["site"] = sites.take(dwells["site"].to_numpy())
    dwells["state"] = pd.Categorical.from_codes(dwells["state"], list(_SITE_STATES))
    return dwells


def seen_share(off_rates: Floats, fractions: Floats) -> float:
    """The share of all visits that are localized, if a frame must be lit for half of its time. Rates are per frame."""
    return float(fractions @ (-np.expm1(-off_rates) / off_rates))


def _check_localizations(table: pd.DataFrame, site: str) -> None:
    checks.instance("table", table, pd.DataFrame, "localize() returns")
    if "frame" not in table:
        raise InputError("the table has no column 'frame', which bright and dark times need")
    if site not in table:
        raise InputError(f"the table has no column {site!r}; give the one that names each site as ", Argument("site"))
    if "detections" in table and (table["detections"] > 1).any():
        raise InputError("the table is merged into blinks; bright and dark times need a row for each frame")


def _bright_and_dark_runs(
    site: NDArray[Any], frame: NDArray[Any], *, start: int, stop: int, max_gap: int
) -> tuple[dict[str, NDArray[Any]], Mask]:
    """Each bright time and the dark time after it, and whether the start of each was seen."""
    site, frame = np.divmod(np.sort(site * stop + frame), stop)  # by site, and then by frame
    begins_blink = np.append(True, (np.diff(site) != 0) | (np.diff(frame) > max_gap + 1))
    site = site[begins_blink]
    on = frame[begins_blink]
    off = frame[np.append(begins_blink[1:], True)] + 1
    is_last = np.append(np.diff(site) != 0, True)
    next_on = np.where(is_last, stop, np.roll(on, -1))
    # Within max_gap of the movie's ends, a bright time may go on unseen.
    is_on_seen = on - max_gap > start
    is_off_unseen = is_last & (off + max_gap >= stop)

    def in_turn(bright: NDArray[Any], dark: NDArray[Any]) -> NDArray[Any]:
        return np.column_stack([bright, dark]).ravel()

    runs = {
        "site": in_turn(site, site),
        "state": in_turn(np.zeros_like(site), np.ones_like(site)),
        "start": in_turn(on, off),
        "frames": in_turn(off - on, next_on - off),
        "censored": in_turn(is_off_unseen, is_last),
    }
    return runs, in_turn(is_on_seen, ~is_off_unseen)


def _dwell_table(
    runs: dict[str, NDArray[Any]], is_start_seen: Mask, *, frame_time: float, min_frames: int
) -> pd.DataFrame:
    """The runs that are dwells: those whose start was seen, and that are long enough."""
    frame_time = checks.number("frame_time", frame_time, above=0)
    min_frames = checks.whole("min_frames", min_frames, 1)
    kept = np.flatnonzero(is_start_seen & (runs["frames"] >= min_frames))
    columns = {name: column[kept] for name, column in runs.items()}
    censored = columns.pop("censored")
    table = pd.DataFrame(columns | {"duration": columns["frames"] * frame_time, "censored": censored})
    dwell_record(table).update(DwellRecord(frame_time=frame_time, min_frames=min_frames))
    return table
