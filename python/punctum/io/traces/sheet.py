"""Decides which of a file's columns hold what, and makes dwells or traces of them."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import Argument, InputError, MissingArgument
from punctum.io.traces import signs
from punctum.io.traces.roles import NO_ROLE, is_in_frames, role_of, seconds_per_unit
from punctum.support.types import Floats, Indices, Mask

_FLAGS = dict.fromkeys(("1", "true", "yes", "y", "t"), True) | dict.fromkeys(("0", "false", "no", "n", "f"), False)
_LONGEST_GAP = 1000  # frames; a longer gap tells a fit no less than this one does
_MOST_FRAMES_PER_ROW = 100  # with more gaps than that, the column is no clock
_MOST_RESTARTS = 0.2  # of the rows; a clock that goes back more often is only out of order
_FEW_COLUMNS = 8  # so few are never the frames of traces that are written a row each


@dataclass
class Kinetics:
    """What a file holds: `dwells`, or else `traces`."""

    kind: str
    """One of "dwells", "states", "signal", "fret" and "pairs" (donors in `traces`, beside `acceptors`); or
    "localizations", which are for `punctum.read` and `site_dwells`."""
    dwells: pd.DataFrame | None = None
    """A row for each dwell, with ``duration``, ``censored`` and ``state``."""
    in_frames: bool = False
    """Whether the durations count frames, and not seconds."""
    traces: list[Floats] = field(default_factory=list)
    acceptors: list[Floats] = field(default_factory=list)
    names: list[str] | None = None
    """The names of the states, if the file spells them."""
    frame_time: float | None = None
    exposure: float | None = None


class TraceSheet:
    """A file's columns, each with the role that its name or its numbers give it. A column is known by its index."""

    def __init__(self, names: list[str], rows: pd.DataFrame, column: str | None) -> None:
        if not any(names) and rows.shape[1] > 2 and np.array_equal(rows.iloc[0], np.arange(rows.shape[1])):
            rows = rows[1:]  # pandas numbers the columns of an array
        if not any(names) and column is None and rows.shape[1] > _FEW_COLUMNS:
            values = rows.to_numpy(float)
            if signs.has_a_trace_a_row(values):
                rows = pd.DataFrame(values.T)
                names = [""] * len(values)
        self._names = names
        self._rows = rows
        self._roles = {index: role_of(names[index]) for index in rows}
        self._chosen = [] if column is None else [self._find(column)]
        self._find_counters()

    def likely_kind(self) -> str:
        roles = {self._roles[index] for index in self._chosen or self._rows}
        if "dwell" in roles or self._with("censored", "complete"):
            return "dwells"
        if roles & {"donor", "acceptor", "fret", "signal"}:
            return "traces"
        if any(signs.rises_evenly(self._values(index)) for index in self._with("time", "frame")):
            return "traces"
        candidates = self._chosen or self._with("time", "frame", NO_ROLE)
        if len(candidates) not in (1, 2) or signs.is_trace(self._values(candidates[0])):
            return "traces"
        return "dwells"

    def dwells(self) -> Kinetics:
        columns = self._dwell_columns()
        has_several = len(columns) > 1  # such as on and off times, which are a state each
        is_censored = self._is_censored()
        parts = []
        for index in columns:
            state: str | NDArray[np.object_] = ""
            if has_several:
                state = self._names[index]
            elif self._with("state"):
                state = self._labels(self._with("state")[0])
            part = pd.DataFrame({"duration": self._seconds(index), "censored": is_censored, "state": state})
            parts.append(part.dropna() if has_several else part)
        in_frames = self._counts_frames(columns[0])
        return Kinetics("dwells", dwells=pd.concat(parts, ignore_index=True), in_frames=in_frames)

    def traces(self) -> Kinetics:
        columns, acceptors = self._trace_columns()
        first = columns[0]
        if acceptors:
            found = Kinetics("pairs")
        else:
            found = Kinetics({"fret": "fret", "state": "states"}.get(self._roles[first], "signal"))
        if found.kind == "states" and not pd.api.types.is_numeric_dtype(self._rows[first]):
            codes, labels = pd.factorize(_one_spelling(self._rows[first]), sort=True)
            self._rows[first] = codes
            found.names = list(labels)

        rows_of_traces, found.frame_time = self._rows_of_traces()
        found.traces = self._gather(columns, rows_of_traces)
        found.acceptors = self._gather(acceptors, rows_of_traces)
        if found.kind == "signal" and signs.are_states(found.traces):
            found.kind = "states"

        # With alternating lasers, each has its own time column, and its share of the frame time.
        lasers = {name for index in self._with("time") for name in re.findall(r"\d+ ?nm", self._names[index].lower())}
        if found.frame_time and len(lasers) > 1:
            found.exposure = found.frame_time / len(lasers)
        return found

    def _dwell_columns(self) -> list[int]:
        columns = self._chosen or self._with("dwell") or self._with("time", "frame") or self._with(NO_ROLE)
        if len(columns) == 1:
            return columns
        # Several must be named as dwells, and then no label can say to which of them it belongs.
        if columns and self._roles[columns[0]] == "dwell" and not self._with("censored", "complete", "state"):
            return columns
        raise MissingArgument(
            "cannot tell which column holds the dwells; name it 'dwell', or give ",
            Argument("column"),
            f" ({self._listing()})",
        )

    def _is_censored(self) -> Mask:
        columns = self._with("censored", "complete")
        if not columns:
            return np.zeros(len(self._rows), bool)
        index = columns[0]
        cells = self._rows[index]
        words = cells.astype(str).str.strip().str.lower()
        flags = words.str.replace(r"[.,]0+$", "", regex=True).map(_FLAGS)
        if flags.isna().any():
            raise InputError(f"column {self._names[index]!r} has {cells[flags.isna()].tolist()[0]!r}; write 1 or 0")
        is_set: Mask = flags.to_numpy(bool)
        return is_set if self._roles[index] == "censored" else ~is_set

    def _trace_columns(self) -> tuple[list[int], list[int]]:
        """The columns of the traces, and those of their acceptors if they are donors."""
        donors = self._with("donor")
        acceptors = self._with("acceptor")
        if not self._chosen and (donors or acceptors):
            if len(donors) != len(acceptors):
                raise MissingArgument(
                    f"{len(donors)} donor and {len(acceptors)} acceptor columns; pair them, or give ",
                    Argument("column"),
                )
            return donors, acceptors
        columns = self._chosen or self._with("fret") or self._with("signal") or self._with("state")
        columns = columns or self._with(NO_ROLE)
        if not columns:
            raise InputError(f"no column holds a trace or dwell times ({self._listing()})")
        return self._pair_up(columns)

    def _pair_up(self, columns: list[int]) -> tuple[list[int], list[int]]:
        """Nameless neighbours are donor and acceptor if they follow a trace number, or move against each other."""
        if len(columns) % 2 or any(self._names):
            return columns, []
        donors = columns[::2]
        acceptors = columns[1::2]
        if self._with("id"):
            return donors, acceptors
        if signs.move_against_each_other(list(map(self._values, donors)), list(map(self._values, acceptors))):
            return donors, acceptors
        if len(columns) == 2:
            raise MissingArgument(
                "the two columns could be donor and acceptor, or two traces; add a header, or give ", Argument("column")
            )
        return columns, []

    def _rows_of_traces(self) -> tuple[list[Indices], float | None]:
        """Each trace's rows, with -1 for a frame that has none, and the frame time."""
        clocks = self._with("time") or self._with("frame")
        trace, times = self._traces_and_times(clocks)
        order = np.lexsort((times, trace))
        # These are for each row and the next, in that order.
        is_same_trace = np.diff(trace[order]) == 0
        gaps = np.diff(times[order])
        if not is_same_trace.any():
            raise InputError("no trace has more than one frame")
        if not gaps[is_same_trace].all():
            repeated = times[order][1:][is_same_trace & (gaps == 0)][0]
            raise InputError(f"the time {repeated:g} occurs twice in one trace")
        frames_apart = np.rint(gaps / np.median(gaps[is_same_trace])).clip(1, _LONGEST_GAP)

        # The traces are laid end to end, with a place for each frame.
        places = np.append(0, np.cumsum(np.where(is_same_trace, frames_apart, 1))).astype(np.intp)
        if places[-1] > _MOST_FRAMES_PER_ROW * len(order) + _LONGEST_GAP:
            raise InputError(f"the values in column {self._names[clocks[0]]!r} are too uneven to be those of frames")
        rows = np.full(places[-1] + 1, -1)
        rows[places] = order

        frame_time = None
        if clocks and not self._counts_frames(clocks[0]):
            frame_time = float(f"{gaps[is_same_trace & (frames_apart == 1)].mean():.6g}")
        return np.split(rows, places[1:][~is_same_trace]), frame_time

    def _traces_and_times(self, clocks: list[int]) -> tuple[Indices, Floats]:
        """For each row, the number of its trace and its time. Without a clock, the time counts the trace's rows."""
        ids = self._with("id")
        trace = pd.factorize(self._labels(ids[0]))[0] if ids else np.zeros(len(self._rows), np.intp)
        if not clocks:
            return trace, pd.Series(trace).groupby(trace).cumcount().to_numpy(float)
        times = self._seconds(clocks[0])
        has_time = np.isfinite(times)
        if not has_time.all():
            raise InputError(f"column {self._names[clocks[0]]!r} has no time in data row {has_time.argmin() + 1}")
        is_restart = np.diff(times, prepend=-np.inf) < 0
        if not ids and is_restart.mean() < _MOST_RESTARTS:
            trace = np.cumsum(is_restart)
        return trace, times

    def _gather(self, columns: list[int], rows_of_traces: list[Indices]) -> list[Floats]:
        traces = []
        for values in map(self._values, columns):
            traces += [np.where(rows >= 0, values[rows], np.nan) for rows in rows_of_traces]
        return traces

    def _find_counters(self) -> None:
        """Either of the first two columns, if it has no known name, may count the rows or the traces, or be a clock."""
        for index in list(self._rows)[:-1][:2]:
            if self._roles[index] or index in self._chosen:
                continue
            values = self._values(index)
            if signs.rises_evenly(values):
                if not signs.is_whole(values):
                    self._roles[index] = "time"
                elif self._with("time", "frame", "dwell"):
                    self._roles[index] = "row"
                else:
                    self._roles[index] = "frame"
            elif signs.numbers_traces(values) and not self._with("id"):
                self._roles[index] = "id"
            else:
                return

    def _find(self, column: str) -> int:
        """The column with this name, or else with this number from 1."""
        wanted = column.strip().casefold()
        by_name = [index for index in self._rows if self._names[index].casefold() == wanted]
        by_number = [index for index in self._rows if str(index + 1) == wanted]
        if not (by_name or by_number):
            raise InputError(Argument("column", column), f" is not in the file ({self._listing()})")
        return int((by_name or by_number)[0])

    def _listing(self) -> str:
        return "its columns: " + ", ".join(self._names[index] or str(index + 1) for index in self._rows)[:200]

    def _with(self, *roles: str) -> list[int]:
        """The columns that have any of these roles."""
        return [index for index, role in self._roles.items() if role in roles]

    def _counts_frames(self, index: int) -> bool:
        return self._roles[index] == "frame" or is_in_frames(self._names[index])

    def _values(self, index: int) -> Floats:
        return np.asarray(self._rows[index].to_numpy(float))

    def _seconds(self, index: int) -> Floats:
        return self._values(index) * seconds_per_unit(self._names[index])

    def _labels(self, index: int) -> NDArray[np.object_]:
        cells = self._rows[index]
        if cells.isna().any():
            raise InputError(f"column {self._names[index]!r} has no value in data row {cells.isna().argmax() + 1}")
        return np.asarray(cells if pd.api.types.is_numeric_dtype(cells) else _one_spelling(cells))


def _one_spelling(labels: pd.Series) -> pd.Series:
    """Labels that differ only in letter case or padding take the form of the first."""
    labels = labels.astype("string").str.strip()
    return labels.groupby(labels.str.casefold()).transform("first")
