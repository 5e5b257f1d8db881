"""The JSON document saved with every table: format version, column types and attrs."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from punctum.errors import InputError
from punctum.io.columns import Column, pandas_dtype
from punctum.io.versions import check_format_version

FORMAT_VERSION = 1

_WIDEST_VALUE = 32  # bytes, of NumPy's widest number; a type such as "U999999999" would ask for gigabytes a row


class ExportNote(TypedDict, total=False):
    """What was changed to suit another program. It is empty in our own formats."""

    added: dict[str, float | None]
    """The columns that the program insists on, each with its constant value, or None if it came from other columns."""
    empty: list[str]
    """The columns that were left out because they had no value."""
    labels: dict[str, list[Any]]
    """For each column of text, the labels that its numbers stand for."""
    written: list[str]
    """The file's columns, under the program's names."""


@dataclass
class Description:
    columns: dict[str, Column] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    export: ExportNote = field(default_factory=ExportNote)
    receipt: dict[str, Any] = field(default_factory=dict)
    """Says which run wrote this very file. Unlike `attrs`, it does not pass on to tables that are made from it."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """The steps that made this very file. It is no part of `attrs`, which outlive changes that no step tells of."""

    def to_json(self) -> str:
        columns = {
            name: {key: value for key, value in vars(column).items() if value is not None}
            for name, column in self.columns.items()
        }
        document = {"format_version": FORMAT_VERSION, "columns": columns, "attrs": _jsonable(self.attrs, "attrs")}
        if self.export:
            document["export"] = self.export
        if self.receipt:
            document["receipt"] = self.receipt
        if self.recipe:
            document["recipe"] = self.recipe
        return json.dumps(document, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: bytes) -> "Description":
        with _as_invalid_description():
            document = json.loads(text)
            version = document["format_version"]
        check_format_version(version, FORMAT_VERSION)
        with _as_invalid_description():
            columns = {name: _read_column(entry) for name, entry in document["columns"].items()}
            export = cast(ExportNote, dict(document.get("export", {})))
            receipt, recipe = (dict(document.get(part, {})) for part in ("receipt", "recipe"))
            return cls(columns, dict(document["attrs"]), export, receipt, recipe)

    def restore(self, data: pa.Table) -> pd.DataFrame:
        """The table that was saved, in `data`'s memory. A column added since then gets Arrow's choice of type."""
        table = pd.DataFrame(self.restore_columns(data), copy=False)
        table.attrs = self.attrs
        return table

    def restore_columns(self, data: pa.Table) -> dict[str, Any]:
        """The same by name. Plain numbers come as arrays."""
        columns = zip(data.column_names, data.columns, strict=True)
        return {name: self._restored(name, values) for name, values in columns}

    def restore_column(self, name: str, values: pa.ChunkedArray) -> pd.Series:
        return pd.Series(self._restored(name, values), copy=False)

    def _restored(self, name: str, values: pa.ChunkedArray) -> Any:
        column = self.columns.get(name)
        return column.to_pandas(values) if column else values.to_pandas().copy()


_recipes: ContextVar[Mapping[Path, dict[str, Any]] | None] = ContextVar("recipes", default=None)


@contextmanager
def with_recipes(recipes: Mapping[Path, dict[str, Any]]) -> Iterator[None]:
    """Within the block, a table that is written to one of these paths holds that recipe. They may still be added."""
    token = _recipes.set(recipes)
    try:
        yield
    finally:
        _recipes.reset(token)


def recipe_for(table: Path) -> dict[str, Any]:
    return (_recipes.get() or {}).get(table, {})


@contextmanager
def _as_invalid_description() -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"not a valid description of a table ({type(error).__name__}: {error})") from error


def _read_column(entry: dict[str, Any]) -> Column:
    column = Column(**entry)
    dtype = pandas_dtype(column.dtype)
    if not isinstance(column.dtype, str) or (isinstance(dtype, np.dtype) and dtype.itemsize > _WIDEST_VALUE):
        raise InputError(f"a column cannot be of the type {column.dtype!r}")
    return column


def _jsonable(value: Any, where: str) -> Any:
    """The value in JSON's own types. `where` names it in an error."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _jsonable(item, f"{where}[{key!r}]") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item, where) for item in value]
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"{where} is a {type(value).__name__}; only text, numbers, lists and dicts can be saved")
