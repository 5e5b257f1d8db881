"""Cuts the rows of delimited text into cells."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from punctum.errors import InputError
from punctum.io.delimited.layout import BLANKS, SAVE_AS_UTF8, SEPARATORS, Header
from punctum.io.delimited.summaries import is_summary, without_summaries
from punctum.support.checks import thread_count
from punctum.support.types import Indices

_UNUSED_SEPARATOR = "\x1f"  # with it, each line is one cell


def read_cells(
    path: Path,
    header: Header,
    types: Mapping[str, pa.DataType],
    *,
    keep_empty_rows: bool = False,
    text_columns: Collection[str] = (),
    stop: int | None = None,
) -> pa.Table:
    """The cells from the header to the byte `stop`. An empty cell is null, unless it is quoted.

    If all are plainly written, they come in their `types`, and otherwise as text. So do other columns: to find their
    types, Arrow would keep a copy of the whole file. Totals and statistics below the rows are left out; a word in one
    of the `text_columns` is never taken for the name of one.
    """
    _check_names(header)
    names = header.names + [""] * header.padding
    with pa.memory_map(str(path)) as file:
        cells = _cut(
            file.read_buffer()[header.end : stop],
            header,
            [types.get(name, pa.string()) for name in names],
            keep_empty_lines=keep_empty_rows and len(names) == 1,
        )
    if not keep_empty_rows:
        cells = _without_empty_rows(cells)
    cells = without_summaries(cells, [index for index, name in enumerate(names) if name in text_columns])
    return _named(cells, names)


def read_ragged_rows(path: Path, header: Header) -> tuple[pa.ChunkedArray, Indices]:
    """For rows of any length: all the cells that are not empty, as text and in order, and how many each row has."""
    body = path.read_bytes()[header.end :]
    _check_encoding(pa.py_buffer(body))
    lines = pa.array(body.replace(b'"', b"").splitlines(), pa.large_string())
    rows = pc.split_pattern_regex(lines, BLANKS if header.separator == BLANKS else re.escape(header.separator))
    cells = pc.list_flatten(rows).cast(pa.string())
    is_filled = pc.invert(_is_blank(cells))
    counts = np.bincount(pc.list_parent_indices(rows).filter(is_filled).to_numpy())
    return pa.chunked_array([cells.filter(is_filled)]), counts[counts > 0]


def _cut(body: pa.Buffer, header: Header, types: list[pa.DataType], *, keep_empty_lines: bool) -> pa.Table:
    if header.is_wrapped:
        body = _unwrap(body)
    separator = " " if header.separator == BLANKS else header.separator
    if len(types) > 1 and separator == " ":  # single spaces are the usual case, and need no second copy of the file
        with suppress(ValueError):
            cells = _parse(body, separator, types, keep_empty_lines=False, is_quick=True)
            if not any(column.null_count for column in cells.columns):
                return cells
    if separator == " ":
        body = _with_single_blanks(body)
    parse = partial(_parse, body, separator, keep_empty_lines=keep_empty_lines)
    try:
        return parse(types, is_quick=not header.is_wrapped)
    except ValueError:
        return parse([pa.string()] * len(types))


def _check_names(header: Header) -> None:
    for name, uses in Counter(header.names).items():
        if name and uses > 1:
            raise InputError(f"the header on line {header.line} has the column {name!r} twice")
    header.check_encoding()


def _with_single_blanks(body: pa.Buffer) -> pa.Buffer:
    """Arrow cuts at every single separator, so columns that are lined up must first close ranks."""
    lines = pa.array(body.to_pybytes().removeprefix(BOM_UTF8).splitlines(), pa.large_binary())
    single = pc.replace_substring_regex(lines, r"[ \t]+", " ")
    trimmed = pc.replace_substring_regex(single, "^ | $", "")
    return pa.py_buffer(b"\n".join([b"", *trimmed.to_pylist()]))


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
        raise InputError(f"{near!r} is not UTF-8 text; {SAVE_AS_UTF8}") from None


def _parse(
    body: pa.Buffer, separator: str, types: list[pa.DataType], *, keep_empty_lines: bool, is_quick: bool = False
) -> pa.Table:
    """`body` starts with the header's line break. A quick parse uses all cores, and so must not call Python."""
    if not is_quick:  # Arrow would print a traceback of its own if it could not decode a ragged row
        _check_encoding(body)
    names = [str(index) for index in range(len(types))]
    ragged = []

    def skip_if_no_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(SEPARATORS + ' "') or is_summary(row.text.partition(separator)[0]):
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
                invalid_row_handler=None if is_quick else skip_if_no_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(ragged[0] if ragged else f"{error}; {SAVE_AS_UTF8}") from error
    return cells.slice(1) if keep_empty_lines else cells  # the header's line break makes an empty first row
