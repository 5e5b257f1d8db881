"""The JSON document saved with every table: format version, column types and attrs."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from punctum.errors import InputError
from punctum.io.tables.columns import Column, pandas_dtype

FORMAT_VERSION = 1


@dataclass
class Description:
    columns: dict[str, Column] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    export: dict[str, Any] = field(default_factory=dict)  # what was changed to suit another program

    def to_json(self) -> str:
        columns = {
            name: {key: value for key, value in vars(column).items() if value is not None}
            for name, column in self.columns.items()
        }
        document = {"format_version": FORMAT_VERSION, "columns": columns, "attrs": _jsonable(self.attrs, "attrs")}
        return json.dumps(document | ({"export": self.export} if self.export else {}), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: bytes) -> "Description":
        try:
            document = json.loads(text)
            version = document["format_version"]
            if version <= FORMAT_VERSION:
                columns = {name: Column(**entry) for name, entry in document["columns"].items()}
                for column in columns.values():
                    dtype = pandas_dtype(column.dtype)
                    if not isinstance(column.dtype, str) or (isinstance(dtype, np.dtype) and dtype.itemsize > 32):
                        raise InputError(f"a column cannot be of the type {column.dtype!r}")
                return cls(columns, dict(document["attrs"]), dict(document.get("export", {})))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"not a valid description of a table ({type(error).__name__}: {error})") from error
        raise InputError(
            f"format version {version} is newer than this release reads ({FORMAT_VERSION}); upgrade punctum"
        )

    def restore(self, data: pa.Table) -> pd.DataFrame:
        """The table that was saved, in `data`'s memory. A column added since then gets Arrow's choice of type."""
        series = {}
        for name, values in zip(data.column_names, data.columns, strict=True):
            column = self.columns.get(name)
            series[name] = column.to_pandas(values) if column else values.to_pandas().copy()
        table = pd.DataFrame(series, copy=False)
        table.attrs = self.attrs
        return table


def _jsonable(value: Any, where: str) -> Any:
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
