"""A table's columns, checked and in the types that the core reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import Argument, ChoiceNeeded, InputError, InputTypeError
from punctum.support.types import Floats, Indices, Mask
from punctum.tables.large import LargeTable, Rows, Table, check_table, pieces_of, side_by_side

LARGEST_ERROR = 1e9
"""A stated error of a metre or more stands for "unknown"."""

_LAST_FRAME = 2**40  # so that the layers of all channels fit in 64 bits
_MOST_CHANNELS = 1024
_LAYERS_PER_CHANNEL = 8 * _LAST_FRAME  # far more than the frames can span
_MOST_NAMES_SHOWN = 12


class MissingColumn(InputError):
    """The table lacks `column`."""

    def __init__(self, *parts: object, column: str = "") -> None:
        super().__init__(*parts)
        self.column = column


class _ErrorColumn(NamedTuple):
    has_values: bool
    stand_in: float | None = None
    """For the rows that have no usable error, if there are any."""


class _AxisErrors(NamedTuple):
    stated: Floats | None
    filled: Floats | None


@dataclass(frozen=True)
class Points:
    """The localizations of a table, row for row. Columns are read when first needed, and most are then kept.

    So of a large table, ask for them only in its `parts`, or through `gather`.
    """

    table: Table
    whole: "Points | None" = None
    """Of which this is a part. The axes, the first frame, the channels and the errors' stand-ins are the whole's."""
    rows: Rows = field(default_factory=lambda: slice(None))
    """Those that this part has in the whole."""
    _errors: dict[str, _AxisErrors] = field(default_factory=dict, init=False)
    _error_columns: dict[str, _ErrorColumn] = field(default_factory=dict, init=False)
    _dtypes: dict[str, Any] = field(default_factory=dict, init=False)
    _views: dict[str, NDArray[Any]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.whole:
            return
        check_table(self.table)
        names = self.table.columns
        if names.has_duplicates:
            raise InputError(f"the table has two columns named {names[names.duplicated()][0]!r}")

    @property
    def is_large(self) -> bool:
        """Whether it is too large to keep its columns."""
        return self.whole is None and isinstance(self.table, LargeTable)

    def part(self, rows: Rows) -> "Points":
        """Some rows, few enough for their columns to be kept."""
        if not self.is_large and isinstance(rows, slice) and rows.indices(len(self.table)) == (0, len(self.table), 1):
            return self
        table = self.table if isinstance(self.table, LargeTable) else LargeTable.over(self.table)
        return Points(table.take(rows), self, rows)

    def parts(self) -> Iterator["Points"]:
        """All rows in their order, in at least one part. A table that is not large is its own only part."""
        if self.is_large:
            yield from map(self.part, self.table.blocks)
        else:
            yield self

    def gather(self, values_of: Callable[["Points"], NDArray[Any]]) -> NDArray[Any]:
        """What a function gives for the rows of each part, joined along the last axis. It may be the very array."""
        return side_by_side(map(values_of, self.parts()), len(self.table))

    def gather_at(self, rows: NDArray[np.integer[Any]], values_of: Callable[["Points"], NDArray[Any]]) -> NDArray[Any]:
        """The same for these rows, in this order, and in an array that may be written to."""
        if not self.is_large:
            return values_of(self).take(rows, axis=-1)
        parts = (values_of(self.part(rows[piece])) for piece in pieces_of(len(rows)))
        return np.require(side_by_side(parts, len(rows)), requirements="W")

    def rows_where(self, is_wanted: Callable[["Points"], Mask]) -> Indices:
        return np.flatnonzero(self.gather(is_wanted))

    def total(self, amount_of: Callable[["Points"], Any]) -> Any:
        """The sum of what a function gives for each part."""
        return sum(map(amount_of, self.parts()))

    def with_columns(self, **columns: Callable[["Points"], NDArray[Any]]) -> Table:
        """The table with columns that these functions give for any part. A large one calls them whenever it is read."""
        if not self.is_large:
            return self.table.assign(**{name: values_of(self) for name, values_of in columns.items()})

        def read(values_of: Callable[["Points"], NDArray[Any]], rows: slice) -> NDArray[Any]:
            return values_of(self.part(rows))

        return self.table.assign(**{name: partial(read, values_of) for name, values_of in columns.items()})

    def table_of(self, **columns: Callable[["Points"], NDArray[Any]]) -> Table:
        """The same with these columns alone, and without the record."""
        if not self.is_large:
            return pd.DataFrame({name: values_of(self) for name, values_of in columns.items()}, copy=False)
        table = self.with_columns(**columns)[list(columns)]
        table.attrs = {}
        return table

    def dtype(self, name: str) -> Any:
        if self.whole:
            return self.whole.dtype(name)
        if name in self._views:
            return self._views[name].dtype
        if not self._dtypes and not isinstance(self.table, LargeTable):
            self._dtypes.update(zip(self.table.columns, self.table.dtypes.to_numpy(), strict=True))
        if name not in self._dtypes:
            self._dtypes[name] = self.table.dtype(name)
        return self._dtypes[name]

    def column(self, name: str) -> Floats:
        """A column with NaN for missing values. Do not write to it, since it may be the table's own memory."""
        return np.ascontiguousarray(self._numbers(name), np.float64)

    def _numbers(self, name: str) -> NDArray[Any]:
        """A column in its own type if that is a plain number, and else as floats."""
        if name in self._views:
            return self._views[name]
        if self.whole and not self.whole.is_large:
            return self.whole._numbers(name)[self.rows]
        if name not in self.table:
            names = ", ".join(map(str, self.table.columns))
            raise MissingColumn(f"the table has no column {name!r}; it has {names}", column=name)
        column = self.table[name]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            values = np.asarray(column.to_numpy())
            if isinstance(self.table, pd.DataFrame):
                self._views[name] = values
            return values
        try:
            return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
        except (TypeError, ValueError):
            raise InputTypeError(f"the column {name!r} must hold numbers, not {column.dtype} values") from None

    @cached_property
    def axes(self) -> str:
        """Either "xy" or "xyz". z counts only if it varies, since 2D programs write a column of zeros."""
        if self.whole:
            return self.whole.axes
        if "z" not in self.table:
            return "xy"
        low, high = self.range_of("z")
        return "xyz" if low < high else "xy"

    def range_of(self, name: str) -> tuple[float, float]:
        """The `finite_range` of a column."""
        lows, highs = zip(*(finite_range(part.column(name)) for part in self.parts()), strict=True)
        return min(lows), max(highs)

    @cached_property
    def positions(self) -> list[Floats]:
        return [self.column(axis) for axis in self.axes]

    def stated_error(self, axis: str) -> Floats | None:
        """The errors along an axis. They are NaN where a row has no usable one, and None if no row has."""
        return self._errors_of(axis).stated

    def error(self, axis: str) -> Floats | None:
        """The stated errors, with their median in place of any that are missing."""
        return self._errors_of(axis).filled

    def _errors_of(self, axis: str) -> _AxisErrors:
        if axis not in self._errors:
            self._errors[axis] = self._read_errors(f"{axis}_error")
        return self._errors[axis]

    def _read_errors(self, name: str) -> _AxisErrors:
        has_values, stand_in = self._error_column(name)
        if not has_values:
            return _AxisErrors(None, None)
        error = self.column(name)
        if stand_in is None:
            return _AxisErrors(error, error)
        is_usable = (error > 0) & (error < LARGEST_ERROR)
        return _AxisErrors(stated=np.where(is_usable, error, np.nan), filled=np.where(is_usable, error, stand_in))

    def _error_column(self, name: str) -> _ErrorColumn:
        if self.whole:
            return self.whole._error_column(name)
        if name not in self._error_columns:
            is_there = name in self.table and len(self.table)
            self._error_columns[name] = self._survey_errors(name) if is_there else _ErrorColumn(has_values=False)
        return self._error_columns[name]

    def _survey_errors(self, name: str) -> _ErrorColumn:
        errors = (part.column(name) for part in self.parts())
        if all(error.min(initial=1) > 0 and error.max(initial=1) < LARGEST_ERROR for error in errors):
            return _ErrorColumn(has_values=True)
        error = self.column(name)
        usable = error[(error > 0) & (error < LARGEST_ERROR)]
        if not len(usable):
            return _ErrorColumn(has_values=False)
        return _ErrorColumn(has_values=True, stand_in=np.median(usable, overwrite_input=True))

    def whole_error(self, axis: str) -> Floats:
        """The `error` of an axis that has some. A large table does not keep it."""
        return self.gather(lambda part: cast(Floats, part.error(axis)))

    def has_error(self, axis: str) -> bool:
        return self._error_column(f"{axis}_error").has_values

    @cached_property
    def error_axes(self) -> str:
        """The axes that have errors. There are none unless both x and y have."""
        axes = "".join(filter(self.has_error, self.axes))
        return axes if axes.startswith("xy") else ""

    @cached_property
    def errors(self) -> list[Floats]:
        """The errors along `error_axes`."""
        return [error for error in map(self.error, self.error_axes) if error is not None]

    @property
    def first_frame(self) -> int:
        return self._frame_range.start

    @property
    def frame_span(self) -> int:
        """The number of frames from the table's first to its last."""
        return len(self._frame_range)

    @cached_property
    def frames(self) -> NDArray[np.int64]:
        """Each row's frame, counted from the table's first, and -1 where it is missing."""
        first = self.first_frame
        frames = self._stated_frames()
        if frames.dtype.kind == "f":
            return np.where(np.isnan(frames), -1, frames - first).astype(np.int64)
        return np.subtract(frames, first, dtype=np.int64) if first else np.ascontiguousarray(frames, np.int64)

    def rows_per_frame(self) -> Indices:
        counts = self.total(lambda part: np.bincount(part.frames + 1, minlength=self.frame_span + 1))
        return np.asarray(counts[1:])

    @cached_property
    def _frame_range(self) -> range:
        if self.whole:
            return self.whole._frame_range
        ranges = list(filter(None, (_range_of_frames(part._stated_frames()) for part in self.parts())))
        return range(min(own.start for own in ranges), max(own.stop for own in ranges)) if ranges else range(0)

    def _stated_frames(self) -> NDArray[Any]:
        frames = self._numbers("frame")
        return frames if frames.dtype.kind in "iu" else frames.astype(np.float64, copy=False)

    @cached_property
    def channels(self) -> tuple[NDArray[np.int64], list[Any]]:
        """Each row's channel as a number from 0, and the channels' names. Rows without one form a channel."""
        if "channel" not in self.table:
            return np.zeros(len(self.table), np.int64), [None]
        return self.small_channel_codes.astype(np.int64), self.channel_names

    @property
    def small_channel_codes(self) -> NDArray[np.int16]:
        """The same numbers in two bytes each, which even a large table can keep."""
        return self._small_channels[0]

    @cached_property
    def _small_channels(self) -> tuple[NDArray[np.int16], list[Any]]:
        if "channel" not in self.table:
            return np.zeros(len(self.table), np.int16), [None]
        if self.whole:
            return self.whole.small_channel_codes[self.rows], self.whole.channel_names
        codes, names = pd.factorize(self.table["channel"], sort=True, use_na_sentinel=False)
        if len(names) > _MOST_CHANNELS:
            raise InputError(f"the column 'channel' has {len(names)} values; the limit is {_MOST_CHANNELS}")
        return codes.astype(np.int16), ["unassigned" if pd.isna(name) else name for name in names.tolist()]

    @property
    def channel_codes(self) -> NDArray[np.int64]:
        return self.channels[0]

    @property
    def channel_names(self) -> list[Any]:
        return self._small_channels[1]

    def channel_index(self, name: Any, argument: str = "channel") -> int:
        """The place in `channel_names` of the one that the user gave as `argument`. A number may be given as text."""
        names = list(map(str, self.channel_names))
        if "channel" not in self.table:
            raise InputError(Argument(argument, name), " is given, but the table has no column 'channel'")
        if str(name) in names:
            return names.index(str(name))
        known = f"the table has the channels {', '.join(names[:_MOST_NAMES_SHOWN])}; "
        if name is None:
            raise ChoiceNeeded(known, "choose one with ", Argument(argument), choices=self.channel_names)
        raise InputError(known, f"none is named {name}; choose one with ", Argument(argument))

    def split_channels(self, mix: bool = False) -> Iterator[tuple[Any, Mask | slice, "Points"]]:
        """The name, the rows and the points of each channel that has any. With `mix`, all are one without a name."""
        if not len(self.table):
            return
        if mix or "channel" not in self.table:
            yield None, slice(None), self
            return
        for code, name in enumerate(self.channel_names):
            is_member = self.small_channel_codes == code
            yield name, is_member, Points(self.table[is_member])

    def need_one_channel(self, purpose: str) -> None:
        names = self.channel_names
        if len(names) > 1:
            raise InputError(
                f"the table has {len(names)} channels, and {purpose} takes one at a time; "
                f"select its rows first, by a condition such as 'channel={names[0]}'"
            )

    @cached_property
    def layers(self) -> NDArray[np.int64]:
        """The frames, with each channel's put so far from the others' that no search joins them."""
        if len(self.channel_names) < 2:
            return self.frames
        return np.where(self.frames < 0, -1, self.frames + self.channel_codes * _LAYERS_PER_CHANNEL)


def _range_of_frames(frames: NDArray[Any]) -> range:
    """From the first to the last of some frames, which must be whole numbers within the limit, or NaN."""
    is_float = frames.dtype.kind == "f"
    known = frames[~np.isnan(frames)] if is_float else frames
    if not len(known):
        return range(0)
    first = known.min().item()
    last = known.max().item()
    if max(-first, last) > _LAST_FRAME:
        raise InputError(f"the column 'frame' runs from {first:g} to {last:g}; the limit is {_LAST_FRAME:g}")
    if is_float and (fractional := known[known != np.rint(known)]).size:
        raise InputError(f"the column 'frame' holds {fractional[0]:g}, but must hold whole numbers")
    return range(int(first), int(last) + 1)


def finite_range(values: Floats) -> tuple[float, float]:
    """The least and the greatest finite value, or (inf, -inf) if there is none."""
    low = values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    if not (np.isfinite(low) and np.isfinite(high)):
        finite = values[np.isfinite(values)]
        low = finite.min(initial=np.inf)
        high = finite.max(initial=-np.inf)
    return float(low), float(high)


def typical(values: Floats) -> float:
    """The median of positive values, to 1%. It costs a tenth of the exact one, and is as free of the rows' order."""
    # The upper 16 bits of a positive float32 rise with its value, and so serve as the bins of a histogram.
    pieces = (values[piece].astype(np.float32).view(np.int32) >> 16 for piece in pieces_of(len(values)))
    counts = reduce(np.add, (np.bincount(bins, minlength=1 << 15) for bins in pieces))
    median_bin = np.searchsorted(np.cumsum(counts), len(values) / 2)
    middle_of_bin = (median_bin << 16) | (1 << 15)
    return float(np.int32(middle_of_bin).view(np.float32))
