"""Cuts the rows of delimited text into cells."""

from collections import Counter
from collections.abc import Mapping
from functools import partial, reduce
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from punctum.errors import InputError
from punctum.io.delimited.layout import BLANKS, SEPARATORS, Header
from punctum.support.checks import thread_count

_UNUSED_SEPARATOR = "\x1f"  # with it, each line is one cell
_UNDECODABLE = "\ufffd"
_SAVE_AS_UTF8 = "save the file as CSV UTF-8"


def read_cells(
    path: Path,
    header: Header,
    types: Mapping[str, pa.DataType],
    *,
    keep_empty_rows: bool = False,
    stop: int | None = None,
) -> pa.Table:
    """The cells from the header to the byte `stop`. An empty cell is null, unless it is quoted.

    If all are plainly written, they come in their `types`, and otherwise as text. So do other columns: to find their
    types, Arrow would keep a copy of the whole file. Cells between blanks come as text, and to the end of the file.
    """
    _check_names(header)
    if header.separator == BLANKS:
        return _read_between_blanks(path, header)
    with pa.memory_map(str(path)) as file:
        body = file.read_buffer()[header.end : stop]
        if header.is_wrapped:
            body = _unwrap(body)
        parse = partial(_parse, body, header.separator, keep_empty_lines=keep_empty_rows and len(header.names) == 1)
        try:
            cells = parse([types.get(name, pa.string()) for name in header.names], is_quick=not header.is_wrapped)
        except ValueError:
            cells = parse([pa.string()] * len(header.names))
    if not keep_empty_rows:
        cells = _without_empty_rows(cells)
    return _named(cells, header.names)


def _check_names(header: Header) -> None:
    for name, uses in Counter(header.names).items():
        if name and uses > 1:
            raise InputError(f"the header on line {header.line} has the column {name!r} twice")
        if _UNDECODABLE in name:
            raise InputError(f"the column name {name!r} is not UTF-8 text; {_SAVE_AS_UTF8}")


def _read_between_blanks(path: Path, header: Header) -> pa.Table:
    """Arrow cuts only at a single character, so pandas does this. A short row ends in missing values."""
    cells = pd.read_csv(path, sep=BLANKS, header=None, skiprows=header.line, dtype=str, encoding_errors="replace")
    if cells.shape[1] != len(header.names):
        raise InputError(f"its rows have {cells.shape[1]} cells, but the first seems to have {len(header.names)}")
    return pa.table([pa.array(cells[index], pa.string()) for index in cells], header.names)


def _without_empty_rows(cells: pa.Table) -> pa.Table:
    if not cells.num_rows or not pc.any(_is_blank(cells[0])).as_py():
        return cells
    is_empty = reduce(pc.and_, map(_is_blank, cells.columns))
    return cells.filter(pc.invert(is_empty))


def _named(cells: pa.Table, names: list[str]) -> pa.Table:
    """The columns under their names, without the nameless and empty ones with which a spreadsheet pads its rows."""
    kept = {}
    for index, name in enumerate(names):
        if name or not pc.all(_is_blank(cells[index]), min_count=0).as_py():
            kept[index] = name or f"column_{index + 1}"
    return cells.select(list(kept)).rename_columns(list(kept.values()))


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type != pa.string():
        return cells.is_null()
    return pc.fill_null(pc.or_(pc.equal(cells, ""), pc.ascii_is_space(cells)), True)


def _unwrap(body: pa.Buffer) -> pa.Buffer:
    """Undoes the quoting of whole rows, by reading each as a single cell."""
    rows = _parse(body, _UNUSED_SEPARATOR, [pa.string()], keep_empty_lines=False)[0].drop_null().to_pylist()
    return pa.py_buffer("\n".join(["", *rows]).encode())


def _check_encoding(body: pa.Buffer) -> None:
    try:
        str(body, "utf-8")
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end].splitlines()[-1].decode(errors="replace")
        raise InputError(f"{near!r} is not UTF-8 text; {_SAVE_AS_UTF8}") from None


def _parse(
    body: pa.Buffer, separator: str, types: list[pa.DataType], *, keep_empty_lines: bool, is_quick: bool = False
) -> pa.Table:
    """`body` starts with the header's line break. A quick parse uses all cores, and so must not call Python."""
    if not is_quick:  # Arrow would print a traceback of its own if it could not decode a ragged row
        _check_encoding(body)
    names = [str(index) for index in range(len(types))]
    ragged = []

    def skip_if_empty(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(SEPARATORS + ' "'):
            return "skip"
        ragged.append(f"a row has {row.actual_columns} cells under {len(types)} column names: {row.text[:200]!r}")
        return "error"

    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(body if body.size else b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=is_quick and thread_count(None) > 1),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not keep_empty_lines,
                invalid_row_handler=None if is_quick else skip_if_empty,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(ragged[0] if ragged else f"{error}; {_SAVE_AS_UTF8}") from error
    return cells.slice(1) if keep_empty_lines else cells  # the header's line break makes an empty first row
