"""Dwell times, traces and sequences of states, as people save them."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.io.sizes import check_promise
from punctum.io.tables.errors import about, undamaged
from punctum.io.trace_text import read_text
from punctum.support import checks
from punctum.support.types import Floats

# What a column holds, by its name in lower case and without its unit, spaces or punctuation.
_ROLES = {
    "dwell": r"(dwell|duration|lifetime|tau)(time)?s?|t(au)?(on|off)"
    r"|(on|off|bright|dark|bound|unbound|residence|wait(ing)?)times?",
    "censored": r"(is)?(right)?censor(ed|ing)?",
    "complete": r"(is)?(complete|observed|uncensored)",
    "state": r"states?|statename",
    "id": r"(trace|molecule|mol|particle|spot|track|site)(id|index|number|no)?|id",
    "time": r"times?(at\d+nm)?|t|seconds",
    "frame": r"frames?(at\d+nm|number|index)?|nframes",
    "donor": r"\w*donor\w*|cy3\w*",
    "acceptor": r"\w*acceptor\w*|cy5\w*",
    "fret": r"e|efret|efficiency|fret\w*",
    "signal": r"(intensity|signal|photons|counts|value|mean)\d*",
}
_LABELS = ("censored", "complete", "state", "id")
_UNIT = r"[\s_/]{0,9}[\s_/(\[](s|secs?|seconds|ms|[uµμ]s|min|frames?|counts|a\.?u\.?)[)\]]?$"
_SECONDS = {"ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "min": 60.0}
_FLAGS = dict.fromkeys(("1", "true", "yes", "y", "t"), True) | dict.fromkeys(("0", "false", "no", "n", "f"), False)
_LONGEST_GAP = 1000  # frames; a longer gap tells a fit no less than this one does


@dataclass
class Kinetics:
    """What a file holds: `dwells`, or else `traces`."""

    kind: str
    """One of "dwells", "states", "signal", "fret" and "pairs" (donors in `traces`, beside `acceptors`); or
    "localizations", which are for `punctum.read` and `site_dwells`."""
    dwells: pd.DataFrame | None = None
    """With ``duration``, ``censored`` and ``state``."""
    in_frames: bool = False
    """Whether the durations count frames, and not seconds."""
    traces: list[Floats] = field(default_factory=list)
    acceptors: list[Floats] = field(default_factory=list)
    names: list[str] | None = None
    """Of the states, if the file spells them."""
    frame_time: float | None = None
    exposure: float | None = None


def read_kinetics(path: str | os.PathLike[str], *, kind: str | None = None, column: str | None = None) -> Kinetics:
    """Read a text file of dwell times, traces or states. Times come in seconds.

    Parameters
    ----------
    kind : {"dwells", "traces"}, optional
        By default the header tells. Without one, numbers that follow their neighbours are traces.
    column : str, optional
        The name of the column to use, or its number from 1.
    """
    path, kind = Path(path).expanduser(), kind and checks.choice("kind", kind, ("dwells", "traces"))
    with about(path), undamaged("text"):
        check_promise("it", path.stat().st_size)
        names, rows = read_text(
            path, lambda name: any(map(_role, [name, *name.split()[:1]])), lambda name: _role(name) in _LABELS
        )
        plain = {re.sub(r"\W.*", "", name.strip().lower()) for name in names}
        if not (kind or column) and {"frame", "x", "y"} <= plain and plain & {"cluster", "group"}:
            return Kinetics("localizations")
        sheet = _Sheet(names, rows, column)
        if (kind or sheet.likely_kind()) == "dwells":
            return sheet.dwells()
        return sheet.traces()


def _unit(name: str) -> str:
    found = re.search(_UNIT, name.lower())
    return found[1] if found else ""


def _role(name: str) -> str:
    folded = re.sub(r"[\W_]", "", re.sub(_UNIT, "", name.lower()))
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, folded)), "")


def _one_spelling(labels: pd.Series) -> pd.Series:
    """Labels that differ only in letter case or padding take the form of the first."""
    labels = labels.astype("string").str.strip()
    return labels.groupby(labels.str.casefold()).transform("first")


def _correlation(first: Floats, second: Floats) -> float:
    """In units of what chance alone would give."""
    known = np.isfinite(first) & np.isfinite(second)
    if np.count_nonzero(known) < 3:
        return 0
    pair = [values[known].clip(*np.quantile(values[known], [0.02, 0.98])) for values in (first, second)]
    if not all(map(np.ptp, pair)):
        return 0
    return float(np.corrcoef(pair[0], pair[1])[0, 1] * min(len(pair[0]), 2000) ** 0.5)


class _Sheet:
    def __init__(self, names: list[str], rows: pd.DataFrame, column: str | None) -> None:
        if not any(names) and rows.shape[1] > 2 and np.array_equal(rows.iloc[0], np.arange(rows.shape[1])):
            rows = rows[1:]  # pandas numbers the columns of an array
        if not any(names) and column is None and rows.shape[1] > 8:
            values = rows.to_numpy(float)
            if len(rows) < 20 or np.nanmean(np.abs(np.diff(values))) < 0.9 * np.nanmean(
                np.abs(np.diff(values, axis=0))
            ):
                rows, names = pd.DataFrame(values.T), [""] * len(values)  # a row a trace
        self._names, self._rows = names, rows
        self._roles = {index: _role(names[index]) for index in rows}
        self._chosen = None if column is None else self._find(column)
        self._name_counters()

    def likely_kind(self) -> str:
        roles = {self._roles[index] for index in self._chosen or self._rows}
        if "dwell" in roles or self._with("censored", "complete"):
            return "dwells"
        if roles & {"donor", "acceptor", "fret", "signal"} or any(map(self._rises, self._with("time", "frame"))):
            return "traces"
        if len(candidates := self._chosen or self._with("time", "frame", "")) not in (1, 2):
            return "traces"
        values = self._values(candidates[0])
        is_sorted = np.all(np.diff(values) >= 0) or np.all(np.diff(values) <= 0)
        if np.count_nonzero(values < 0) > max(0.1 * len(values), 5):
            return "traces"
        return "traces" if not is_sorted and _correlation(values[1:], values[:-1]) > 4 else "dwells"

    def dwells(self) -> Kinetics:
        columns = self._chosen or self._with("dwell") or self._with("time", "frame") or self._with("")
        if not columns or (len(columns) > 1 and (self._roles[columns[0]] != "dwell" or self._with(*_LABELS[:3]))):
            raise InputError(
                f"cannot tell which column holds the dwells; name it 'dwell', or give --column ({self._all()})"
            )
        censored = np.zeros(len(self._rows), bool)
        for index in self._with("censored", "complete")[:1]:
            cells = self._rows[index]
            flags = cells.astype(str).str.strip().str.lower().str.replace(r"[.,]0+$", "", regex=True).map(_FLAGS)
            if flags.isna().any():
                raise InputError(f"column {self._names[index]!r} has {cells[flags.isna()].tolist()[0]!r}; write 1 or 0")
            censored = flags.to_numpy(bool) == (self._roles[index] == "censored")
        parts = []
        for index in columns:  # several, such as on and off times, are a state each
            state = (
                self._labels(self._with("state")[0]) if self._with("state") else self._names[index] * (len(columns) > 1)
            )
            part = pd.DataFrame({"duration": self._seconds(index), "censored": censored, "state": state})
            parts.append(part.dropna() if len(columns) > 1 else part)
        in_frames = self._roles[columns[0]] == "frame" or _unit(self._names[columns[0]]).startswith("frame")
        return Kinetics("dwells", pd.concat(parts, ignore_index=True), in_frames)

    def traces(self) -> Kinetics:
        donors, acceptors = self._with("donor"), self._with("acceptor")
        if self._chosen or not (donors or acceptors):
            plain = self._with("") if not self._with("state") or not any(self._names) else []
            donors, acceptors = (
                self._chosen or self._with("fret") or self._with("signal") or plain or self._with("state"),
                [],
            )
            donors, acceptors = self._pair_up(donors)
        elif len(donors) != len(acceptors):
            raise InputError(f"{len(donors)} donor and {len(acceptors)} acceptor columns; pair them, or give --column")
        if not donors:
            raise InputError(f"no column holds a trace or dwell times ({self._all()})")
        found = Kinetics(
            "pairs" if acceptors else {"fret": "fret", "state": "states"}.get(self._roles[donors[0]], "signal")
        )
        if found.kind == "states" and not pd.api.types.is_numeric_dtype(self._rows[donors[0]]):
            codes, labels = pd.factorize(_one_spelling(self._rows[donors[0]]), sort=True)
            self._rows[donors[0]], found.names = codes, list(labels)
        pieces, found.frame_time = self._pieces()
        found.traces, found.acceptors = (
            [np.where(rows >= 0, values[rows], np.nan) for values in map(self._values, columns) for rows in pieces]
            for columns in (donors, acceptors)
        )
        if (
            found.kind == "signal"
            and np.isin(pd.unique(np.nan_to_num(np.concatenate(found.traces))), range(-1, 6)).all()
        ):
            found.kind = "states"
        # With alternating lasers, each has its own time column, and its share of the frame time.
        lasers = {name for index in self._with("time") for name in re.findall(r"\d+ ?nm", self._names[index].lower())}
        found.exposure = found.frame_time / len(lasers) if found.frame_time and len(lasers) > 1 else None
        return found

    def _pair_up(self, columns: list[int]) -> tuple[list[int], list[int]]:
        """Nameless neighbours are donor and acceptor if they follow a trace number, or move against each other."""
        if len(columns) % 2 or any(self._names) or not columns:
            return columns, []
        pairs = columns[::2], columns[1::2]
        jumps = ([np.diff(self._values(index)) for index in side] for side in pairs)
        opposed = np.median([_correlation(*pair) for pair in zip(*jumps, strict=True)]) < -3
        if len(columns) == 2 and not (opposed or self._with("id")):
            raise InputError(
                "the two columns could be donor and acceptor, or two traces; add a header, or give --column"
            )
        return pairs if opposed or self._with("id") else (columns, [])

    def _pieces(self) -> tuple[list[NDArray[np.intp]], float | None]:
        """Each trace's rows, with -1 for a frame that has none, and the frame time."""
        ids, clocks = self._with("id"), self._with("time") or self._with("frame")
        trace = pd.factorize(self._labels(ids[0]))[0] if ids else np.zeros(len(self._rows), np.intp)
        times = self._seconds(clocks[0]) if clocks else pd.Series(trace).groupby(trace).cumcount().to_numpy(float)
        if not (known := np.isfinite(times)).all():
            raise InputError(f"column {self._names[clocks[0]]!r} has no time in data row {known.argmin() + 1}")
        if not ids and np.mean(np.diff(times, append=np.inf) < 0) < 0.2:
            trace = np.cumsum(np.diff(times, prepend=-np.inf) < 0)  # a clock that starts again starts another trace
        order = np.lexsort((times, trace))
        within, gaps = np.diff(trace[order]) == 0, np.diff(times[order])
        if not within.any():
            raise InputError("no trace has more than one frame")
        if not gaps[within].all():
            raise InputError(f"the time {times[order][1:][within & (gaps == 0)][0]:g} occurs twice in one trace")
        steps = np.rint(gaps / np.median(gaps[within])).clip(1)
        places = np.append(0, np.cumsum(np.where(within, steps.clip(max=_LONGEST_GAP), 1))).astype(np.intp)
        if places[-1] > 100 * len(order) + _LONGEST_GAP:
            raise InputError(f"the values in column {self._names[clocks[0]]!r} are too uneven to be those of frames")
        rows = np.full(places[-1] + 1, -1)
        rows[places] = order
        timed = clocks and self._roles[clocks[0]] == "time" and not _unit(self._names[clocks[0]]).startswith("frame")
        single = within & (steps == 1)
        return np.split(rows, places[1:][~within]), float(f"{gaps[single].mean():.6g}") if timed else None

    def _name_counters(self) -> None:
        """A leading column of no known name may count the rows or the traces, or hold the time."""
        for index in list(self._rows)[:-1][:2]:
            if self._roles[index] or index in (self._chosen or ()):
                continue
            values = self._values(index)
            whole, steps = np.all(values == np.rint(values)), np.diff(values)
            if self._rises(index):
                self._roles[index] = ("row" if self._with("time", "frame", "dwell") else "frame") if whole else "time"
            elif whole and len(steps) and np.all(steps >= 0) and np.mean(steps == 0) > 0.8 and not self._with("id"):
                self._roles[index] = "id"
            else:
                return

    def _rises(self, index: int) -> bool:
        """Whether a column goes up by even steps, nearly throughout."""
        steps = np.diff(self._values(index))
        return len(steps) > 2 and bool(np.mean(np.abs(steps - np.median(steps)) < 0.2 * np.median(steps)) > 0.8)

    def _find(self, column: str) -> list[int]:
        wanted = column.strip().casefold()
        found = [index for index in self._rows if self._names[index].casefold() == wanted]
        if not (found := found or [index for index in self._rows if str(index + 1) == wanted]):
            raise InputError(f"column={column!r} is not in the file ({self._all()})")
        return found[:1]

    def _all(self) -> str:
        return "its columns: " + ", ".join(self._names[index] or str(index + 1) for index in self._rows)[:200]

    def _with(self, *roles: str) -> list[int]:
        return [index for index, role in self._roles.items() if role in roles]

    def _values(self, index: int) -> Floats:
        return np.asarray(self._rows[index].to_numpy(float))

    def _seconds(self, index: int) -> Floats:
        return self._values(index) * _SECONDS.get(_unit(self._names[index]), 1)

    def _labels(self, index: int) -> NDArray[np.object_]:
        cells = self._rows[index]
        if cells.isna().any():
            raise InputError(f"column {self._names[index]!r} has no value in data row {cells.isna().argmax() + 1}")
        return np.asarray(cells if pd.api.types.is_numeric_dtype(cells) else _one_spelling(cells))
