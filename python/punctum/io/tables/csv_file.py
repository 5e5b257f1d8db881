"""Our own CSV: one header line, and a sidecar for what a CSV cannot hold."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from punctum.errors import InputError
from punctum.io.beside import find
from punctum.io.columns import Column
from punctum.io.delimited import CellParser, Head, Header, in_one_spelling, read_cells
from punctum.io.delimited.formulas import protect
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
    "status": Column("category", holds="string", categories=[], ordered=False),
}
_MEASURED = {"float32", "float64", "int32", "int64"}  # the types that make up the bulk of a table
_ONLY_OURS = {"photons_error", "p_value", "status"}
_WIDEST_SENSOR = 4096  # pixels; an error is under one pixel or micrometre, and hardly ever under one nm


def files(path: Path) -> list[Path]:
    """The table and its sidecar."""
    return [path, path.with_name(path.name + ".json")]


def read_sidecar(path: Path) -> Description:
    sidecar = find(path.parent, files(path)[1].name)
    if sidecar is None:
        return Description()
    with about(f"its sidecar {sidecar.name}"):
        return Description.from_json(sidecar.read_bytes())


def described_header(head: Head, saved: Description) -> Header | None:
    """The header, if it has all the columns that the sidecar lists. A table of ours may have any."""
    header = head.header_among(_STANDARD | saved.columns)
    is_described = header and saved.columns and not saved.export and saved.columns.keys() <= set(header.names)
    return header if is_described else None


def recognized_header(head: Head, saved: Description) -> Header | None:
    """The header of a table of ours that has lost its sidecar, or some of its columns."""
    header = head.header_among(_STANDARD | saved.columns)
    names = set(filter(None, header.names)) if header else set()
    is_cut_down = {"x", "y"} <= names <= saved.columns.keys() and not saved.export
    return header if is_cut_down or has_our_names(names) else None


def has_our_names(names: Iterable[str]) -> bool:
    """Other programs also write x and y, often in pixels, so those two names alone prove nothing."""
    return {"x", "y", "x_error", "y_error"} <= set(names)


def is_surely_in_nm(table: pd.DataFrame) -> bool:
    """For a table with our four names, which a lab's own script may also give to pixels or micrometres."""
    if not _ONLY_OURS.isdisjoint(table.columns) or table.empty:
        return True
    lengths = table[["x", "y", "x_error"]].apply(pd.to_numeric, errors="coerce").abs()
    return not (lengths["x_error"].median() < 1 and lengths[["x", "y"]].max(axis=None) < _WIDEST_SENSOR)


def read(path: Path, header: Header, saved: Description) -> pd.DataFrame:
    columns = _STANDARD | saved.columns
    # A row of empty cells is a spreadsheet's padding, unless the table could have had such a row.
    keep_empty_rows = bool(saved.columns) and all(column.is_nullable for column in saved.columns.values())
    table = read_columns(path, header, columns, keep_empty_rows=keep_empty_rows)
    if "channel" in table and "channel" not in saved.columns:
        table["channel"] = in_one_spelling(table["channel"])
    table.attrs = saved.attrs
    return table


def read_columns(
    path: Path,
    header: Header,
    columns: dict[str, Column],
    *,
    stop: int | None = None,
    keep_empty_rows: bool = False,
) -> pd.DataFrame:
    """The rows below `header`. Those of its columns that are not in `columns` get the type that suits them."""
    types = {name: column.value_type for name, column in columns.items() if column.dtype in _MEASURED}
    text_columns = [name for name, column in columns.items() if column.value_type == pa.string()]
    cells = read_cells(path, header, types, keep_empty_rows=keep_empty_rows, text_columns=text_columns, stop=stop)
    return Description(columns).restore(CellParser(cells, columns).parse())


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name.splitlines() != [name.strip()]:
            raise InputError(f"the column name {name!r} cannot head a CSV: it is empty, padded or has two lines")


@contextmanager
def sink(paths: list[Path], schema: pa.Schema, description: Description) -> Iterator[Callable[[pa.Table], None]]:
    table_path, sidecar_path = paths
    check_names(schema.names)
    _check_types(schema, description)
    write_header(table_path, schema.names)
    options = pyarrow.csv.WriteOptions(include_header=False)
    with table_path.open("ab") as file:

        def write_rows(rows: pa.Table) -> None:
            cells = pa.table([_cells(values) for values in rows.columns], schema.names)
            pyarrow.csv.write_csv(cells, file, options)

        yield write_rows
    sidecar_path.write_text(description.to_json(), encoding="utf-8")


def write_header(path: Path, names: list[str], *, quote_all: bool = False) -> None:
    """Starts the file with its line of names."""
    with path.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL, lineterminator="\n")
        writer.writerow(protect(pa.array(names)).to_pylist())


def _check_types(schema: pa.Schema, description: Description) -> None:
    for field in schema:
        kind = field.type
        is_simple = pa.types.is_primitive(kind) or pa.types.is_dictionary(kind) or kind == pa.string()
        has_zoned_objects = description.columns[field.name].dtype == "object" and getattr(kind, "tz", None)
        if not is_simple or has_zoned_objects:
            raise InputError(f"column {field.name!r} holds {kind}, which a CSV cannot; write Parquet")


def _cells(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as it is written: categories as their labels, and text safe from being run as a formula."""
    if pa.types.is_dictionary(values.type):
        return pa.chunked_array([_cells(chunk.dictionary).take(chunk.indices) for chunk in values.chunks])
    return protect(values) if values.type == pa.string() else values
