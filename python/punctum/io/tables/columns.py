"""A column's pandas type as a file records it, and the way to Arrow and back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from punctum.errors import InputError


@dataclass(frozen=True)
class Column:
    """What it takes to give a column its type back, even if it has no rows."""

    dtype: str  # as pandas names it
    holds: str | None = None  # the Arrow type inside an "object" or "category" column
    categories: list[Any] | None = None
    ordered: bool | None = None

    @property
    def value_type(self) -> pa.DataType:
        return pa.type_for_alias(self.holds) if self.holds else _arrow_type(self.dtype)

    @property
    def nullable(self) -> bool:
        """Whether a value can be missing. NumPy's numbers cannot: NaN is one of them."""
        return not re.fullmatch(r"bool|(u?int|float)\d+", self.dtype)

    def including(self, categories: Iterable[Any] | None) -> "Column":
        """This column with any new categories added after its own."""
        if self.categories is None or categories is None:
            return self
        return replace(self, categories=list(dict.fromkeys([*self.categories, *categories])))

    def to_pandas(self, values: pa.ChunkedArray) -> Any:
        """A Series or an array that can be changed in place. It may take over the memory of `values`."""
        if self.dtype == "object":
            return pd.Series(values.to_pylist(), dtype=object)
        if self.dtype == "str":  # pandas 2 has no such type, and would spell a missing value "None"
            return values.to_pandas().copy()
        if self.dtype == "category":
            return self._categorical(values.dictionary_encode().combine_chunks())
        dtype = pandas_dtype(self.dtype)
        if not isinstance(dtype, np.dtype):
            return pd.Series(dtype.__from_arrow__(values), copy=True)
        return values.to_pandas().astype(dtype).copy() if self.nullable else _numbers(values, dtype)

    def _categorical(self, values: pa.DictionaryArray) -> pd.Categorical:
        found = pd.Index(values.dictionary.to_pandas())
        dtype = pd.CategoricalDtype(self.including(found).categories or found, self.ordered)
        codes = np.append(dtype.categories.get_indexer(found), -1).astype(
            np.min_scalar_type(-1 - len(dtype.categories))
        )
        indices = values.indices.fill_null(-1) if values.null_count else values.indices
        in_order = np.array_equal(codes[:-1], np.arange(len(found)))
        codes = indices.to_numpy().astype(codes.dtype) if in_order else codes.take(indices.to_numpy())
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def _numbers(values: pa.ChunkedArray, dtype: np.dtype[Any]) -> NDArray[Any]:
    parts = [chunk.to_numpy(zero_copy_only=False) for chunk in values.chunks]
    if len(parts) == 1 and len(values) and parts[0].dtype == dtype and not parts[0].flags.writeable:
        chunk = values.chunk(0)
        # A view, which Arrow calls read-only. But what a reader has just decoded has no other owner.
        if (
            whole := np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
        ).flags.writeable:
            return whole
    return np.concatenate([np.empty(0, dtype), *parts]).astype(dtype, copy=False)


def to_arrow(values: Any) -> tuple[pa.Array | pa.ChunkedArray, Column]:
    """A Series or array as Arrow data, which may share its memory, and the record of its type."""
    if not hasattr(values, "dtype"):
        values = pd.Series(values)
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        # NaN stays a number: marking it as missing would cost a pass over the data.
        return pa.array(np.asarray(values, _name(dtype))), Column(_name(dtype))  # in native byte order
    array = pa.array(values, from_pandas=True)
    if isinstance(dtype, pd.CategoricalDtype):
        holds = _plain(array.type.value_type)
        if not (holds == pa.string() or pa.types.is_primitive(holds)) or pa.types.is_temporal(holds):
            raise InputError(f"categories must be text or numbers, not {dtype.categories.dtype}; use .astype(str)")
        column = Column("category", str(holds), dtype.categories.tolist(), dtype.ordered)
        return array.cast(pa.dictionary(pa.int32(), holds, dtype.ordered)), column
    array = array.cast(_plain(array.type))
    if dtype == np.dtype(object):
        return array, Column("object", str(array.type))
    return array, Column("str" if dtype.kind in "UT" and not isinstance(dtype, pd.ArrowDtype) else str(dtype))


@lru_cache  # pandas asks each of its own types in turn
def pandas_dtype(name: str) -> Any:
    return pd.api.types.pandas_dtype(name)


@cache
def _arrow_type(dtype: str) -> pa.DataType:
    return pa.string() if dtype == "str" else _plain(pa.array(pd.Series([], dtype=dtype)).type)


@cache  # NumPy takes microseconds to spell a type, which adds up over many small chunks
def _name(dtype: np.dtype[Any]) -> str:
    return dtype.name


def _plain(kind: pa.DataType) -> pa.DataType:
    """One type for text, which is also what a column without a single value is taken to hold."""
    return pa.string() if kind in (pa.large_string(), pa.null()) else kind
