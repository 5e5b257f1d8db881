"""A table's columns, checked and in the types that the core reads."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError, InputTypeError
from punctum.support.checks import instance
from punctum.support.types import Floats

_LAST_FRAME = 2**40
_LARGEST_ERROR = 1e9
_MOST_CHANNELS = 1024


@dataclass(frozen=True)
class Points:
    """The localizations of a table, row for row. Columns are read when first needed."""

    table: pd.DataFrame
    _errors: dict[str, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        instance("table", self.table, pd.DataFrame, "the result of punctum.localize or punctum.read")
        if self.table.columns.has_duplicates:
            raise InputError(
                f"the table has two columns named {self.table.columns[self.table.columns.duplicated()][0]!r}"
            )

    def column(self, name: str) -> Floats:
        """Read-only in effect: it may be the table's own memory. Missing values are NaN."""
        if name not in self.table:
            raise InputError(f"the table has no column {name!r}; it has {', '.join(map(str, self.table.columns))}")
        try:
            return np.ascontiguousarray(self.table[name].to_numpy(np.float64, na_value=np.nan))
        except (TypeError, ValueError):
            raise InputTypeError(
                f"the column {name!r} must hold numbers, not {self.table[name].dtype} values"
            ) from None

    @cached_property
    def axes(self) -> str:
        """Has z only if that varies: 2D programs write a column of zeros."""
        if "z" not in self.table:
            return "xy"
        low, high = finite_range(self.column("z"))
        return "xyz" if low < high else "xy"

    @cached_property
    def positions(self) -> list[Floats]:
        return [self.column(axis) for axis in self.axes]

    def stated_error(self, axis: str) -> Floats | None:
        """NaN where a row has no usable error, and None if no row has."""
        return self._errors_of(axis)[0]

    def error(self, axis: str) -> Floats | None:
        """The stated errors, with their median in place of any that are missing."""
        return self._errors_of(axis)[1]

    def _errors_of(self, axis: str) -> tuple[Floats | None, Floats | None]:
        if axis not in self._errors and f"{axis}_error" in self.table and len(error := self.column(f"{axis}_error")):
            if error.min() > 0 and error.max() < _LARGEST_ERROR:
                self._errors[axis] = error, error
            elif (usable := (error > 0) & (error < _LARGEST_ERROR)).any():
                self._errors[axis] = np.where(usable, error, np.nan), np.where(usable, error, np.median(error[usable]))
        return self._errors.get(axis, (None, None))

    @cached_property
    def errors(self) -> list[Floats]:
        """For x, y and perhaps z; empty unless both x and y have errors."""
        x, y, *z = map(self.error, self.axes)
        return [] if x is None or y is None else [x, y, *(error for error in z if error is not None)]

    @cached_property
    def first_frame(self) -> int:
        return self._frames[0]

    @cached_property
    def frames(self) -> NDArray[np.int64]:
        """Counted from the table's first, and -1 where missing."""
        return self._frames[1]

    @cached_property
    def _frames(self) -> tuple[int, NDArray[np.int64]]:
        dtype = self.table["frame"].dtype if "frame" in self.table else None
        whole = isinstance(dtype, np.dtype) and dtype.kind in "iu"
        frame = self.table["frame"].to_numpy() if whole else self.column("frame")
        known = frame if whole else frame[~np.isnan(frame)]
        if not len(known):
            return 0, np.full(len(frame), -1)
        first, last = known.min().item(), known.max().item()
        if max(-first, last) > _LAST_FRAME:
            raise InputError(f"the column 'frame' runs from {first:g} to {last:g}; the limit is {_LAST_FRAME:g}")
        if not whole and (broken := known[known != np.rint(known)]).size:
            raise InputError(f"the column 'frame' holds {broken[0]:g}, but must hold whole numbers")
        if whole:
            return first, np.subtract(frame, first, dtype=np.int64) if first else np.ascontiguousarray(frame, np.int64)
        return int(first), np.where(np.isnan(frame), -1, frame - first).astype(np.int64)

    @cached_property
    def channels(self) -> tuple[NDArray[np.int64], list[Any]]:
        """Each row's channel as a number from 0, and the channels' names. Rows without one form a channel."""
        if "channel" not in self.table:
            return np.zeros(len(self.table), np.int64), [None]
        codes, names = pd.factorize(self.table["channel"], sort=True, use_na_sentinel=False)
        if len(names) > _MOST_CHANNELS:
            raise InputError(f"the column 'channel' has {len(names)} values; the limit is {_MOST_CHANNELS}")
        return codes.astype(np.int64), names.tolist()

    def channel_index(self, name: Any, argument: str = "channel") -> int:
        """The place in `channels` of the one with this name. A number may be given as text."""
        names = list(map(str, self.channels[1]))
        if "channel" not in self.table:
            raise InputError(f"{argument}={name!r} is given, but the table has no column 'channel'")
        if str(name) not in names:
            problem = "choose one" if name is None else f"none is named {name}; choose one"
            raise InputError(
                f"the table has the channels {', '.join(names[:12])}; {problem} with {argument} (--{argument})"
            )
        return names.index(str(name))

    def need_one_channel(self, purpose: str) -> None:
        if len(names := self.channels[1]) > 1:
            raise InputError(
                f"the table has {len(names)} channels, and {purpose} takes one at a time; choose its rows, as with "
                f"--where channel={names[0]} in punctum convert or report"
            )

    @cached_property
    def layers(self) -> NDArray[np.int64]:
        """The frames, with each channel's put so far from the others' that no search joins them."""
        codes, names = self.channels
        return self.frames if len(names) < 2 else np.where(self.frames < 0, -1, self.frames + codes * 8 * _LAST_FRAME)


def finite_range(values: Floats) -> tuple[float, float]:
    """(inf, -inf) if no value is finite."""
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if not (np.isfinite(low) and np.isfinite(high)):
        values = values[np.isfinite(values)]
        low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    return float(low), float(high)


def typical(values: Floats) -> float:
    """The median, to 1%. It costs a tenth of the exact one, and is as free of the rows' order. For positive values."""
    counts = np.bincount(values.astype(np.float32).view(np.int32) >> 16)
    middle = np.searchsorted(np.cumsum(counts), len(values) / 2)
    return float(np.int32(middle << 16 | 1 << 15).view(np.float32))
