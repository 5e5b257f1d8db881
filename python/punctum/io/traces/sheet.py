"""Decides which of a file's columns hold what, and makes dwells or traces of them."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import Argument, InputError, MissingArgument
from punctum.io.delimited import in_one_spelling
from punctum.io.naming import UNUSED, find_column, listing
from punctum.io.traces import signs
from punctum.io.traces.roles import NO_ROLE, may_be_tally, role_of, unit_of
from punctum.io.units import OF_TIME, SECONDS
from punctum.support.types import Floats, Indices, Mask

_FLAGS = dict.fromkeys(("1", "true", "yes", "y", "t"), True) | dict.fromkeys(("0", "false", "no", "n", "f"), False)
_LONGEST_GAP = 1000  # frames; a longer gap tells a fit no less than this one does
_MOST_FRAMES_PER_ROW = 100  # with more gaps than that, the column is no clock
_MOST_RESTARTS = 0.2  # of the rows; a clock that goes back more often is only out of order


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
    has_unit: bool = True
    """Whether the unit of the times is known. If not, `dwells` and `frame_time` have the file's own numbers."""
    traces: list[Floats] = field(default_factory=list)
    acceptors: list[Floats] = field(default_factory=list)
    names: list[str] | None = None
    """The names of the states, if the file spells them."""
    frame_time: float | None = None
    exposure: float | None = None


class TraceSheet:
    """A file's columns, each with the role that its name gives it. A column is known by its index.

    `column` is the one that the user chose, and `unit` that of times whose name states none. With `is_matrix`, the user
    has said that each column is a trace.
    """

    def __init__(
        self, names: list[str], rows: pd.DataFrame, column: str | None, unit: str | None, *, is_matrix: bool
    ) -> None:
        self._names = names
        self._rows = rows
        self._given_unit = unit
        self._is_matrix = is_matrix
        self._roles = {index: role_of(names[index]) for index in rows}
        self._chosen = [] if column is None else [self._find(column)]
        self._find_counters()

    def kind(self) -> str:
        """Whether it holds "dwells" or "traces"."""
        roles = {self._roles[index] for index in self._chosen or self._rows}
        if self._is_matrix:
            return "traces"
        if "dwell" in roles or self._with("censored", "complete", "bin"):
            return "dwells"
        self._check_trace_is_no_histogram()
        if roles & {"donor", "acceptor", "fret", "signal"}:
            return "traces"
        clocks = [index for index in self._with("time", "frame") if signs.rises_evenly(self._values(index))]
        if clocks and len(self._rows.columns) == 2 and not any(map(role_of, self._names)):
            raise _kind_needed("its two columns could be a trace, dwell times or a histogram")
        if self._with("tally"):
            return "dwells"
        if clocks:
            return "traces"
        candidates = self._chosen or self._with("time", "frame", NO_ROLE)
        if len(candidates) != 1:
            return "traces"
        if signs.may_be_trace(self._values(candidates[0])):
            raise _kind_needed("its numbers could be a trace or dwell times")
        return "dwells"

    def dwells(self) -> Kinetics:
        columns = self._dwell_columns()
        self._check_no_histogram(columns)
        has_several = len(columns) > 1  # such as on and off times, which are a state each
        is_censored = self._is_censored()
        parts = []
        for index in columns:
            state: str | NDArray[np.object_] = ""
            if has_several:
                state = self._names[index]
            elif self._with("state"):
                state = self._labels(self._with("state")[0])
            part = pd.DataFrame({"duration": self._times(index), "censored": is_censored, "state": state})
            if has_several:
                part = part.dropna()
            parts.append(part[:-1] if signs.ends_in_sum(part["duration"].to_numpy()) else part)
        units = {"s" if unit in SECONDS else unit for unit in map(self._unit, columns)}
        if len(units) > 1:
            raise MissingArgument(
                "its dwells differ in their units; give each a unit of time with ", Argument("columns")
            )
        dwells = pd.concat(parts, ignore_index=True)
        return Kinetics("dwells", dwells=dwells, in_frames="frame" in units, has_unit=None not in units)

    def traces(self) -> Kinetics:
        columns, acceptors = self._trace_columns()
        first = columns[0]
        if acceptors:
            found = Kinetics("pairs")
        else:
            found = Kinetics({"fret": "fret", "state": "states"}.get(self._roles[first], "signal"))
        if found.kind == "states" and not pd.api.types.is_numeric_dtype(self._rows[first]):
            codes, labels = pd.factorize(in_one_spelling(self._rows[first]), sort=True)
            self._rows[first] = codes
            found.names = list(labels)

        rows_of_traces, found.frame_time = self._rows_of_traces()
        found.has_unit = found.frame_time is None or self._unit(self._clocks()[0]) is not None
        found.traces = self._gather(columns, rows_of_traces)
        found.acceptors = self._gather(acceptors, rows_of_traces)
        if self._roles[first] == NO_ROLE and not acceptors and signs.are_states(found.traces):
            found.kind = "states"

        # With alternating lasers, each has its own time column, and its share of the frame time.
        lasers = {name for index in self._with("time") for name in re.findall(r"\d+ ?nm", self._names[index].lower())}
        if found.frame_time and len(lasers) > 1:
            found.exposure = found.frame_time / len(lasers)
        return found

    def _dwell_columns(self) -> list[int]:
        if self._with("bin") and not self._with("dwell"):
            raise InputError(
                f"it is a histogram ({self._listing()}), and a fit needs the dwells themselves, a row each"
            )
        named_times = [index for index in self._with("time", "frame") if role_of(self._names[index])]
        # A nameless column of even steps may count the rows, but may as well hold a histogram's bins.
        columns = self._chosen or self._with("dwell") or named_times or self._with("time", "frame", NO_ROLE)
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

    def _check_no_histogram(self, columns: list[int]) -> None:
        """A histogram's bins would pass for dwells, and give rates that depend on nothing but its range."""
        if self._with("censored", "complete"):  # bins are never censored
            return
        others = [index for index in self._with("tally", "signal", NO_ROLE) if index not in columns]
        tallies = [index for index in others if self._roles[index] == "tally"]
        tallies += [index for index in others if signs.may_be_histogram(self._values(columns[0]), self._values(index))]
        if tallies:
            tally = tallies[0]
            raise InputError(
                f"it looks like a histogram, with {self._names[tally] or tally + 1!r} for the heights, and a fit needs "
                "the dwells themselves, a row each. If that is what it holds, leave that column out with ",
                Argument("columns", f"{tally + 1}={UNUSED}"),
                "; if it holds a trace, give ",
                Argument("kind", "traces"),
            )

    def _check_trace_is_no_histogram(self) -> None:
        """Under a header such as "time (s),counts", only the numbers can tell a trace from a histogram of dwells."""
        clocks = self._clocks()
        if len(clocks) != 1 or not role_of(self._names[clocks[0]]):
            return
        others = self._chosen or [index for index in self._rows if index not in clocks and self._roles[index] != "row"]
        if len(others) != 1 or others == clocks or not may_be_tally(self._names[others[0]]):
            return
        heights = self._values(others[0])
        if signs.may_be_histogram(self._values(clocks[0]), heights) and signs.has_one_hump(heights):
            raise MissingArgument(
                f"it looks like a histogram, since {self._names[others[0]]!r} never rises again once it falls, and a "
                "fit needs the dwells themselves, a row each; if it holds a trace, give ",
                Argument("kind", "traces"),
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
        columns = columns or self._with(NO_ROLE) or self._with("tally")
        if not columns:
            raise MissingArgument(
                f"no column holds a trace or dwell times ({self._listing()}); name them with ", Argument("columns")
            )
        if len(columns) == 1 or self._roles[columns[0]] != NO_ROLE or self._is_matrix or self._are_numbered(columns):
            return columns, []
        if self._is_ebfrets():
            return columns[:1], columns[1:]
        raise MissingArgument(
            f"nothing says what its columns hold ({self._listing()}). Name them with ",
            Argument("columns"),
            ", as in 'time [s],donor,acceptor', or if it is a matrix of traces give ",
            Argument("traces_in", "columns"),
            " or ",
            Argument("traces_in", "rows"),
        )

    def _are_numbered(self, columns: list[int]) -> bool:
        """Whether the names are a series, such as 1, 2, 3 beside a clock. A series of two may be a pair of channels."""
        stems = {re.sub(r"\d+", "0", self._names[index]) for index in columns}
        if stems == {"0"}:
            return any(role_of(self._names[index]) for index in self._clocks())
        return len(columns) > 2 and len(stems) == 1 and "0" in stems.pop()

    def _is_ebfrets(self) -> bool:
        """ebFRET's stacked files have no header, and the columns trace, donor and acceptor."""
        return not any(self._names) and list(self._roles.values()) == ["id", NO_ROLE, NO_ROLE]

    def _rows_of_traces(self) -> tuple[list[Indices], float | None]:
        """Each trace's rows, with -1 for a frame that has none, and the frame time."""
        clocks = self._clocks()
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
        if clocks and self._unit(clocks[0]) != "frame":
            frame_time = float(f"{gaps[is_same_trace & (frames_apart == 1)].mean():.6g}")
        return np.split(rows, places[1:][~is_same_trace]), frame_time

    def _traces_and_times(self, clocks: list[int]) -> tuple[Indices, Floats]:
        """For each row, the number of its trace and its time. Without a clock, the time counts the trace's rows."""
        ids = self._with("id")
        trace = pd.factorize(self._labels(ids[0]))[0] if ids else np.zeros(len(self._rows), np.intp)
        if not clocks:
            return trace, pd.Series(trace).groupby(trace).cumcount().to_numpy(float)
        times = self._times(clocks[0])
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
        for index in self._with("tally"):
            if signs.counts_up(self._values(index)):
                self._roles[index] = "row"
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
        index = find_column(column, self._names)
        if index is None or index not in self._rows:
            raise InputError(Argument("column", column), f" is not in the file, or has no numbers ({self._listing()})")
        return index

    def _listing(self) -> str:
        return listing(self._names)

    def _clocks(self) -> list[int]:
        return self._with("time") or self._with("frame")

    def _with(self, *roles: str) -> list[int]:
        """The columns that have any of these roles."""
        return [index for index, role in self._roles.items() if role in roles]

    def _unit(self, index: int) -> str | None:
        """Of a column of times, if the file or the user states it."""
        name = self._names[index]
        stated = unit_of(name)
        if stated is None:
            return self._given_unit or ("frame" if self._roles[index] == "frame" else None)
        if stated not in OF_TIME:
            raise MissingArgument(
                f"the column {name!r} is in {stated!r}, which is none of {', '.join(OF_TIME)}; rename it with ",
                Argument("columns"),
            )
        if self._given_unit not in (None, stated):
            raise InputError(Argument("unit", self._given_unit), f" contradicts the column {name!r}")
        return stated

    def _values(self, index: int) -> Floats:
        return np.asarray(self._rows[index].to_numpy(float))

    def _times(self, index: int) -> Floats:
        """In seconds, unless they count frames or have no unit."""
        return self._values(index) * SECONDS.get(self._unit(index) or "", 1)

    def _labels(self, index: int) -> NDArray[np.object_]:
        cells = self._rows[index]
        if cells.isna().any():
            raise InputError(f"column {self._names[index]!r} has no value in data row {cells.isna().argmax() + 1}")
        return np.asarray(in_one_spelling(cells))


def _kind_needed(doubt: str) -> MissingArgument:
    traces = Argument("kind", "traces")
    return MissingArgument(f"{doubt}, and no header says which; give ", traces, " or ", Argument("kind", "dwells"))
