"""Finds the header and the cells of a CSV, also after a spreadsheet has saved it again."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from punctum.errors import InputError
from punctum.io.tables.csv_text import unprotect
from punctum.support.checks import thread_count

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


class Head:
    """The first lines of a text file, with the offsets of their line breaks."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            raw = file.read(_HEAD_BYTES).splitlines(keepends=True)[:_HEAD_LINES]
        self.lines = [line.rstrip(b"\r\n").decode("utf-8-sig", errors="replace") for line in raw]
        starts = accumulate(map(len, raw), initial=0)
        self.ends = [start + len(line.rstrip(b"\r\n")) for start, line in zip(starts, raw, strict=False)]
        self._candidates = []
        for number, (line, end) in enumerate(zip(self.lines, self.ends, strict=True), start=1):
            if number > 1 and not re.search(r"[^\W\deE]", line):
                continue  # a row of numbers
            for separator in _SEPARATORS:
                cells = _split(line, separator)
                self._candidates.append(Header(cells, separator, number, end, wrapped=False))
                if len(cells) == 1 and line.startswith('"'):
                    self._candidates.append(Header(_split(cells[0], separator), separator, number, end, wrapped=True))

    def find_header(self, expected: Collection[str]) -> Header:
        """The line that has the most of the `expected` names, in any letter case and with any spaces or `_`."""
        spelling = {_fold(name): name for name in sorted(expected)}
        best = max(self._candidates, key=lambda line: (sum(_fold(n) in spelling for n in line.names), len(line.names)))
        names = [name if name in expected else spelling.get(_fold(name), name.strip()) for name in best.names]
        return replace(best, names=names)


def read_cells(
    path: Path, header: Header, types: dict[str, pa.DataType], keep_empty_rows: bool, stop: int | None
) -> pa.Table:
    """All from the header to the byte `stop`. An empty cell is null, unless it is quoted.

    If all are plainly written, they come in their `types`, and otherwise as text. So do other columns: to find their
    types, Arrow would keep a copy of the whole file.
    """
    for name, uses in Counter(header.names).items():
        if name and uses > 1:
            raise InputError(f"the header on line {header.line} has the column {name!r} twice")
        if "\ufffd" in name:
            raise InputError(f"the column name {name!r} is not UTF-8 text; save the file as CSV UTF-8")
    with pa.memory_map(str(path)) as file:
        body = file.read_buffer()[header.end : stop]
        if header.wrapped:
            body = _unwrap(body)
        parse = partial(_parse, body, header.separator, keep_empty_lines=keep_empty_rows and len(header.names) == 1)
        try:
            cells = parse([types.get(name, pa.string()) for name in header.names], quick=not header.wrapped)
        except ValueError:
            cells = parse([pa.string()] * len(header.names))
    if not keep_empty_rows and cells.num_rows and pc.any(_blank(cells[0])).as_py():
        cells = cells.filter(pc.invert(reduce(pc.and_, map(_blank, cells.columns))))
    # A spreadsheet pads its rows with nameless, empty columns.
    kept = [i for i, name in enumerate(header.names) if name or not pc.all(_blank(cells[i]), min_count=0).as_py()]
    return cells.select(kept).rename_columns([header.names[i] or f"column_{i + 1}" for i in kept])


@lru_cache(4096)  # each known layout asks for the same cells
def _fold(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return list(unprotect(pa.array(cells, pa.string())).to_pylist()) if "'" in line else cells


def _blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if cells.type != pa.string():
        return cells.is_null()
    return pc.fill_null(pc.or_(pc.equal(cells, ""), pc.ascii_is_space(cells)), True)


def _unwrap(body: pa.Buffer) -> pa.Buffer:
    """Undo the quoting of whole rows, by reading each as a single cell."""
    rows = _parse(body, "\x1f", [pa.string()], keep_empty_lines=False)[0].drop_null().to_pylist()
    return pa.py_buffer("\n".join(["", *rows]).encode())


def _parse(
    body: pa.Buffer, separator: str, types: list[pa.DataType], *, keep_empty_lines: bool, quick: bool = False
) -> pa.Table:
    """`body` starts with the header's line break. A `quick` parse uses all cores, and so must not call Python."""
    names = [str(index) for index in range(len(types))]
    ragged = []
    try:  # Arrow would print a traceback of its own if it could not decode a ragged row
        str(b"" if quick else body, "utf-8")
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end].splitlines()[-1].decode(errors="replace")
        raise InputError(f"{near!r} is not UTF-8 text; save the file as CSV UTF-8") from None

    def skip_if_empty(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(_SEPARATORS + ' "'):
            return "skip"
        ragged.append(f"a row has {row.actual_columns} cells under {len(types)} column names: {row.text[:200]!r}")
        return "error"

    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(body if body.size else b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=quick and thread_count(None) > 1),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not keep_empty_lines,
                invalid_row_handler=None if quick else skip_if_empty,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(ragged[0] if ragged else f"{error}; save the file as CSV UTF-8") from error
    return cells.slice(1) if keep_empty_lines else cells
