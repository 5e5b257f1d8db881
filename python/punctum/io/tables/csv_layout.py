"""Finds the header and the cells of a CSV, also after a spreadsheet has saved it again."""

import csv
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from punctum.io.tables.csv_text import unprotect

_SEPARATORS = ",;\t"
_HEAD_BYTES = 100_000  # the header is sought in this much of the file,
_HEAD_LINES = 50  # and in this many lines


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    line: int  # counted from 1
    end: int  # the offset of its line break in the file
    wrapped: bool  # a spreadsheet took the whole line for one cell, and quoted it


def find_header(path: Path, expected: Collection[str]) -> Header:
    """The line that has the most of the `expected` names, in any letter case and with a space for `_`."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if b"\0" in head[:16]:
        raise ValueError("neither Parquet nor UTF-8 text; from a spreadsheet, save it as CSV UTF-8")
    spelling = {_fold(name): name for name in expected}
    candidates, offset = [], 0
    for number, raw in enumerate(head.splitlines(keepends=True)[:_HEAD_LINES], start=1):
        content = raw.rstrip(b"\r\n")
        line = content.decode("utf-8-sig", errors="replace")
        for separator in _SEPARATORS:
            cells = _split(line, separator)
            wrapped = len(cells) == 1 and line.startswith('"') and cells[0] not in expected
            if wrapped:
                cells = _split(cells[0], separator)
            names = [
                name if name in expected else spelling.get(_fold(name), name.strip())
                for name in unprotect(pa.array(cells, pa.string())).to_pylist()
            ]
            candidates.append(Header(names, separator, number, offset + len(content), wrapped))
        offset += len(raw)
    return max(candidates, key=lambda header: (sum(name in expected for name in header.names), len(header.names)))


def read_cells(path: Path, header: Header, numbers: dict[str, pa.DataType], keep_empty_rows: bool) -> pa.Table:
    """All that is below the header. An empty cell is null, unless it is quoted.

    Cells are text. If all those in the columns `numbers` are plainly written, they come converted, which is quicker.
    """
    for name in header.names:
        if name and header.names.count(name) > 1:
            raise ValueError(f"the header on line {header.line} has the column {name!r} twice")
        if "\ufffd" in name:
            raise ValueError(f"the column name {name!r} is not UTF-8 text; save the file as CSV UTF-8")
    with pa.memory_map(str(path)) as file:
        body = file.read_buffer().slice(header.end)
        if header.wrapped:
            body = _unwrap(body)
        parse = partial(_parse, body, header.separator, keep_empty_lines=keep_empty_rows and len(header.names) == 1)
        try:
            cells = parse([numbers.get(name, pa.string()) for name in header.names])
        except ValueError:
            cells = parse([pa.string()] * len(header.names))
    if not keep_empty_rows and cells.num_rows and pc.any(_blank(cells[0])).as_py():
        cells = cells.filter(pc.invert(reduce(pc.and_, map(_blank, cells.columns))))
    # A spreadsheet pads its rows with nameless, empty columns.
    kept = [i for i, name in enumerate(header.names) if name or not pc.all(_blank(cells[i]), min_count=0).as_py()]
    return cells.select(kept).rename_columns([header.names[i] or f"column_{i + 1}" for i in kept])


def _fold(name: str) -> str:
    return "_".join(name.casefold().split())


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type != pa.string():
        return cells.is_null()
    return pc.fill_null(pc.or_(pc.equal(cells, ""), pc.ascii_is_space(cells)), True)


def _unwrap(body: pa.Buffer) -> pa.Buffer:
    """Undo the quoting of whole rows, by reading each as a single cell."""
    rows = _parse(body, "\x1f", [pa.string()], keep_empty_lines=False)[0].drop_null().to_pylist()
    return pa.py_buffer("\n".join(["", *rows]).encode())


def _parse(body: pa.Buffer, separator: str, types: list[pa.DataType], *, keep_empty_lines: bool) -> pa.Table:
    """`body` starts with the header's line break."""
    names = [str(index) for index in range(len(types))]
    ragged = []

    def skip_if_empty(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(_SEPARATORS + ' "'):
            return "skip"
        ragged.append(f"a row has {row.actual_columns} cells under {len(types)} column names: {row.text[:200]!r}")
        return "error"

    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(body if body.size else b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not keep_empty_lines,
                invalid_row_handler=skip_if_empty,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise ValueError(ragged[0] if ragged else f"{error}; save the file as CSV UTF-8") from error
    return cells.slice(1) if keep_empty_lines else cells
