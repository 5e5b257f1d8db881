"""A table that is too large to load. It reads or works out a block of a column whenever that is asked for."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from copy import deepcopy
from functools import lru_cache, partial
from itertools import chain, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray

from punctum.errors import Argument, InputTypeError
from punctum.support.types import Indices, Mask

MOST_LOADED_ROWS = 2**21
"""Up to this many rows, every step takes less than a gigabyte on a table that is loaded whole, and is quicker so."""

_MOST_PIECES = 16  # a piece of a table in no order takes a pass over its file, so their number must not grow
_LEAST_PIECES = 4  # of a table that is just too large to load

Rows: TypeAlias = slice | NDArray[np.integer[Any]]
BlockReader = Callable[[int], pd.Series]
"""Gives a column's values in the block of this number."""


class LargeTable:
    """It answers to the few methods of a DataFrame that the steps use. None of them loads more than one column.

    `bounds` are the first row of each block, and then the number of rows. There is at least one block.
    """

    def __init__(self, bounds: Iterable[int], readers: Mapping[str, BlockReader], attrs: dict[str, Any]) -> None:
        self._bounds = np.fromiter(bounds, np.intp)
        self._readers = dict(readers)
        self.attrs = attrs

    @classmethod
    def over(cls, table: pd.DataFrame) -> "LargeTable":
        """A loaded table as one block, so that taking its rows copies only the columns that are then asked for."""
        return cls([0, len(table)], {name: partial(_column_of, lambda _: table, name) for name in table}, table.attrs)

    @classmethod
    def made_by(cls, make: Callable[[slice], pd.DataFrame], pieces: list[slice]) -> "LargeTable":
        """A table whose columns are worked out together, for one of these ranges of rows. Go through it in blocks."""
        made = lru_cache(1)(lambda block: make(pieces[block]))
        readers = {name: partial(_column_of, made, name) for name in made(0)}
        return cls([0, *(piece.stop for piece in pieces)], readers, {})

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def __contains__(self, name: Any) -> bool:
        return name in self._readers

    @property
    def columns(self) -> pd.Index:
        return pd.Index(list(self._readers))

    @property
    def empty(self) -> bool:
        return not len(self)

    @property
    def blocks(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self._bounds.tolist())]

    def __getitem__(self, key: str | list[str] | Mask) -> Any:
        """A column, which is loaded; or a table of some columns, or of the rows of a mask, which is not."""
        if isinstance(key, str):
            return self._values(key, slice(0, len(self)))
        if isinstance(key, list):
            return self._derive(self._bounds, {name: self._readers[name] for name in key})
        masks = [key[rows] for rows in self.blocks]
        used = [block for block, mask in enumerate(masks) if mask.any()] or [0]

        def read(name: str, block: int) -> pd.Series:
            return _rows_of(self._readers[name](used[block]), masks[used[block]])

        sizes = [np.count_nonzero(masks[block]) for block in used]
        return self._derive(np.cumsum([0, *sizes]), {name: partial(read, name) for name in self._readers})

    def __setitem__(self, name: str, values: pd.Series | ExtensionArray) -> None:
        self._readers = self.assign(**{name: pd.Series(values, copy=False).array})._readers

    def dtype(self, name: str) -> Any:
        return self._readers[name](0).dtype

    def take(self, rows: Rows) -> "LargeTable":
        """These rows, in this order."""
        if isinstance(rows, slice):
            pieces: list[Rows] = [slice(*rows.indices(len(self))[:2])]
            bounds = [0, len(range(len(self))[rows])]
        else:
            ranges = pieces_of(len(rows), len(self)) if len(self._bounds) > 2 else [slice(0, len(rows))]
            pieces = [rows[piece] for piece in ranges]
            bounds = [0, *(piece.stop for piece in ranges)]

        def read(name: str, block: int) -> pd.Series:
            return self._values(name, pieces[block])

        return self._derive(bounds, {name: partial(read, name) for name in self._readers})

    def assign(self, **columns: NDArray[Any] | Callable[[slice], Any]) -> "LargeTable":
        """With further or other columns. Each is an array, or a function that gives the values of a range of rows."""
        blocks = self.blocks

        def read(values: NDArray[Any] | Callable[[slice], Any], block: int) -> pd.Series:
            return pd.Series(values(blocks[block]) if callable(values) else values[blocks[block]], copy=False)

        readers = {name: partial(read, values) for name, values in columns.items()}
        return self._derive(self._bounds, self._readers | readers)

    def chunks(self) -> Iterator[dict[str, pd.Series]]:
        """All columns, block by block."""
        for block in range(len(self._bounds) - 1):
            yield {name: read(block) for name, read in self._readers.items()}

    def load(self) -> pd.DataFrame:
        table = pd.DataFrame({name: self[name] for name in self._readers}, copy=False)
        table.attrs = deepcopy(self.attrs)
        return table

    def _derive(self, bounds: Iterable[int], readers: Mapping[str, BlockReader]) -> "LargeTable":
        return LargeTable(bounds, readers, self.attrs)

    def _values(self, name: str, rows: Rows) -> pd.Series:
        read = self._readers[name]
        count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        if not count:
            return _rows_of(read(0), slice(0))
        if len(self._bounds) == 2:
            return _rows_of(read(0), rows)
        if isinstance(rows, slice) or (rows[1:] >= rows[:-1]).all():
            return _joined((_rows_of(read(block), own) for block, own in self._by_block(rows)), count)
        span = slice(int(rows.min()), int(rows.max()) + 1)
        if span.stop - span.start <= 2 * count:  # which takes no more memory than sorting them
            return _rows_of(self._values(name, span), rows - span.start)
        order = np.argsort(rows)
        places = np.empty_like(order)
        places[order] = np.arange(count)
        return _rows_of(self._values(name, rows[order]), places)

    def _by_block(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        """The blocks that hold some of these rising rows, each with the rows counted from its own start."""
        bounds = self._bounds
        edges: Indices
        if isinstance(rows, slice):
            edges = bounds.clip(rows.start, rows.stop)
        else:
            edges = np.searchsorted(rows, bounds.astype(rows.dtype))
        for block in np.flatnonzero(np.diff(edges)).tolist():
            start, stop = edges[block : block + 2]
            first = bounds[block]
            yield block, slice(start - first, stop - first) if isinstance(rows, slice) else rows[start:stop] - first


Table: TypeAlias = pd.DataFrame | LargeTable
SameTable = TypeVar("SameTable", pd.DataFrame, LargeTable)
"""For a step whose result is loaded if its table is."""


def check_table(table: Any, example: str = "the result of punctum.localize or punctum.read") -> None:
    if not isinstance(table, pd.DataFrame | LargeTable):
        raise InputTypeError(Argument("table", table), f" must be a DataFrame, such as {example}")


def is_few(rows: int) -> bool:
    """Whether a table of so many rows is best loaded."""
    return rows <= MOST_LOADED_ROWS


def loaded(table: Table) -> pd.DataFrame:
    return table.load() if isinstance(table, LargeTable) else table


def table_from(columns: Mapping[str, NDArray[Any]]) -> Table:
    """A table in the memory of these arrays. A long one is a large table, so that steps on it work in pieces."""
    rows = len(next(iter(columns.values())))
    if is_few(rows):
        return pd.DataFrame(columns, copy=False)
    return LargeTable([0, *(piece.stop for piece in pieces_of(rows))], {}, {}).assign(**columns)


def held(table: Table, without: Container[str] = ()) -> Table:
    """A large table with its blocks worked out once and kept, `without` the columns that are not worth that."""
    if not isinstance(table, LargeTable):
        return table
    table = table[[name for name in table.columns if name not in without]]
    chunks = list(table.chunks())
    readers = {name: [chunk[name] for chunk in chunks].__getitem__ for name in table.columns}
    return LargeTable([0, *(block.stop for block in table.blocks)], readers, table.attrs)


def loaded_if_small(table: Table) -> Table:
    return loaded(table) if is_few(len(table)) else table


def taken(table: SameTable, rows: NDArray[Any]) -> SameTable:
    """The rows of a mask or a list, renumbered from 0."""
    result = table[rows] if rows.dtype == bool else table.take(rows)
    return result if isinstance(result, LargeTable) else result.reset_index(drop=True)


def pieces_of(count: int, whole: int | None = None) -> list[slice]:
    """Cuts `count` things into at least one range, of a length that suits the work on a `whole` of so many rows."""
    whole = max(count, whole or 0)
    if is_few(whole):
        return [slice(0, count)]
    length = max(MOST_LOADED_ROWS // _LEAST_PIECES, -(-whole // _MOST_PIECES))
    return [slice(start, min(start + length, count)) for start in range(0, max(count, 1), length)]


def shares_of(count: int, whole: int) -> list[slice]:
    """Cuts `count` things, each of which stands for several of the `whole`'s rows, as often as those would be cut."""
    edges = np.linspace(0, count, len(pieces_of(whole)) + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def in_pieces(count: int, values_of: Callable[[slice], NDArray[Any]]) -> NDArray[Any]:
    """The values of all ranges of `count` things, along the last axis. So only a range's intermediates take memory."""
    return side_by_side(map(values_of, pieces_of(count)), count)


def side_by_side(parts: Iterable[NDArray[Any]], count: int) -> NDArray[Any]:
    """Joins arrays along their last axis, where they add up to `count`. Each is put into place as it comes."""
    joined = np.empty(0)
    filled = 0
    for part in parts:
        length = part.shape[-1]
        if length == count:
            return part
        if not filled:
            joined = np.empty((*part.shape[:-1], count), part.dtype)
        joined[..., filled : filled + length] = part
        filled += length
    return joined


def _column_of(table_of_block: Callable[[int], pd.DataFrame], name: str, block: int) -> pd.Series:
    return table_of_block(block)[name]


def _rows_of(values: pd.Series, rows: Rows | Mask) -> pd.Series:
    return pd.Series(values.array[rows], dtype=values.dtype, copy=False)


def _joined(parts: Iterator[pd.Series], count: int) -> pd.Series:
    """Plain numbers are put into place part by part, so that they never take their memory twice."""
    first = next(parts)
    if len(first) == count:
        return first
    if not (isinstance(first.dtype, np.dtype) and first.dtype.kind in "biuf"):
        return pd.concat([first, *parts], ignore_index=True)
    return pd.Series(side_by_side((part.to_numpy() for part in chain([first], parts)), count), copy=False)
