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

    # The names of these fields are keys in stored tables.
    dtype: str
    """The type as pandas names it."""
    holds: str | None = None
    """The Arrow type inside an "object" or "category" column."""
    categories: list[Any] | None = None
    ordered: bool | None = None

    @property
    def value_type(self) -> pa.DataType:
        return pa.type_for_alias(self.holds) if self.holds else _arrow_type(self.dtype)

    @property
    def is_nullable(self) -> bool:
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
        if self.is_nullable:
            return values.to_pandas().astype(dtype).copy()
        return _numbers(values, dtype)

    def _categorical(self, values: pa.DictionaryArray) -> pd.Categorical:
        found = values.dictionary.to_pylist()
        categories = self.including(found).categories or pd.Index(values.dictionary.to_pandas())
        dtype = pd.CategoricalDtype(categories, self.ordered)
        code_of = {label: code for code, label in enumerate(categories)}
        code_type = np.min_scalar_type(-1 - len(dtype.categories))
        # Arrow counts in the order of `found`. A missing value is -1 in both counts, and so takes the last entry here.
        code_of_index = np.array([*(code_of.get(label, -1) for label in found), -1], code_type)
        indices = values.indices.fill_null(-1) if values.null_count else values.indices
        if code_of_index[:-1].tolist() == list(range(len(found))):
            codes = indices.to_numpy().astype(code_type)
        else:
            codes = code_of_index.take(indices.to_numpy())
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def _numbers(values: pa.ChunkedArray, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The values as one writeable array, without a copy if they are in one piece."""
    parts = [chunk.to_numpy(zero_copy_only=False) for chunk in values.chunks]
    if len(parts) == 1 and len(values) and parts[0].dtype == dtype and not parts[0].flags.writeable:
        # This is a view, which Arrow calls read-only. But what a reader has just decoded has no other owner.
        chunk = values.chunk(0)
        view = np.frombuffer(chunk.buffers()[1], dtype, count=len(chunk), offset=chunk.offset * dtype.itemsize)
        if view.flags.writeable:
            return view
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
        column = Column("category", holds=str(holds), categories=dtype.categories.tolist(), ordered=dtype.ordered)
        return array.cast(pa.dictionary(pa.int32(), holds, dtype.ordered)), column
    array = array.cast(_plain(array.type))
    if dtype == np.dtype(object):
        return array, Column("object", holds=str(array.type))
    if dtype.kind in "UT" and not isinstance(dtype, pd.ArrowDtype):
        return array, Column("str")
    return array, Column(str(dtype))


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
    """Gives all text one type, which a column without a single value is also taken to hold."""
    return pa.string() if kind in (pa.large_string(), pa.null()) else kind
