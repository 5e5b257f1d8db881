"""Our own CSV: one header line, and a sidecar for what a CSV cannot hold."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from punctum.errors import InputError
from punctum.io.tables.columns import Column
from punctum.io.tables.csv_layout import Head, Header, read_cells
from punctum.io.tables.csv_text import protect
from punctum.io.tables.csv_values import CellParser
from punctum.io.tables.description import Description
from punctum.io.tables.errors import about

_PARAMETERS = ("x", "y", "z", "photons", "background", "sigma", "sigma_x", "sigma_y", "alpha")

# The types of our columns when no sidecar gives them.
_STANDARD = {
    **{name + suffix: Column("float32") for name in _PARAMETERS for suffix in ("", "_error")},
    **dict.fromkeys(("x", "y", "z"), Column("float64")),
    "frame": Column("int64"),
    "p_value": Column("float32"),
    "iterations": Column("int32"),
    "status": Column("category", "string", [], ordered=False),
}
_MEASURED = {"float32", "float64", "int32", "int64"}  # the types that make up the bulk of a table


def files(path: Path) -> list[Path]:
    """The table and its sidecar."""
    return [path, path.with_name(path.name + ".json")]


def read_sidecar(path: Path) -> Description:
    sidecar = files(path)[1]
    with about(f"its sidecar {sidecar.name}"):
        return Description.from_json(sidecar.read_bytes()) if sidecar.exists() else Description()


def read(path: Path, head: Head, saved: Description, trusted: bool) -> pd.DataFrame:
    """A table with our column names. It is `trusted` if the user has said what its units are."""
    columns = _STANDARD | saved.columns
    header = head.find_header(columns)
    if not (trusted and {"x", "y"} <= set(header.names)):
        _check_layout([name for name in header.names if name], set(saved.columns))
    # A row of empty cells is a spreadsheet's padding, unless the table could have had such a row.
    keep_empty_rows = bool(saved.columns) and all(column.nullable for column in saved.columns.values())
    table = read_columns(path, header, columns, keep_empty_rows=keep_empty_rows)
    table.attrs = saved.attrs
    return table


def read_columns(
    path: Path, header: Header, columns: dict[str, Column], stop: int | None = None, keep_empty_rows: bool = False
) -> pd.DataFrame:
    """The rows below `header`. Those of its columns that are not in `columns` get the type that suits them."""
    types = {name: c.value_type if c.dtype in _MEASURED else pa.string() for name, c in columns.items()}
    cells = read_cells(path, header, types, keep_empty_rows, stop)
    return Description(columns).restore(CellParser(cells, columns).parse())


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name.splitlines() != [name.strip()]:
            raise InputError(f"the column name {name!r} cannot head a CSV: it is empty, padded or has two lines")


def _check_layout(header: list[str], saved: set[str]) -> None:
    """Other programs also write x and y, often in pixels, so those two names alone prove nothing."""
    names = set(header)
    positions = {"x", "y"} <= names
    if saved and (saved <= names or (positions and names <= saved)):
        return
    if positions and (names <= _STANDARD.keys() or {"x_error", "y_error"} <= names):
        return
    found = ", ".join(header)[:200]
    if saved:
        raise InputError(f"the header ({found!r}) lacks columns that the sidecar lists: {sorted(saved - names)}")
    raise InputError(
        f"unknown layout ({found!r}): it is not the table of a known program. If it has columns x and y, "
        "say whether they are in nm, um or px (unit= in Python, --unit to punctum convert)"
    )


@contextmanager
def sink(paths: list[Path], schema: pa.Schema, description: Description) -> Iterator[Callable[[pa.Table], None]]:
    table_path, sidecar_path = paths
    check_names(schema.names)
    for field in schema:
        simple = pa.types.is_primitive(field.type) or pa.types.is_dictionary(field.type) or field.type == pa.string()
        zoned_objects = description.columns[field.name].dtype == "object" and getattr(field.type, "tz", None)
        if not simple or zoned_objects:
            raise InputError(f"column {field.name!r} holds {field.type}, which a CSV cannot; write Parquet")
    with table_path.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, lineterminator="\n").writerow(protect(pa.array(schema.names)).to_pylist())
    options = pyarrow.csv.WriteOptions(include_header=False)
    with table_path.open("ab") as file:
        yield lambda rows: pyarrow.csv.write_csv(pa.table(list(map(_cells, rows.columns)), schema.names), file, options)
    sidecar_path.write_text(description.to_json(), encoding="utf-8")


def _cells(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(values.type):
        return pa.chunked_array([_cells(chunk.dictionary).take(chunk.indices) for chunk in values.chunks])
    return protect(values) if values.type == pa.string() else values
