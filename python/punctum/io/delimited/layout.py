"""Finds the header and the separator of delimited text, from its first lines."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import pyarrow as pa

from punctum.errors import InputError
from punctum.io.delimited.formulas import unprotect
from punctum.io.units import OF_LENGTH, OF_TIME, UNITS, split_unit, unit_named

SEPARATORS = ";,\t|"
"""The first is taken for a single column, in which a comma is a decimal mark."""
BLANKS = r"\s+"
"""The separator of columns that are lined up with any number of spaces."""
SAVE_AS_UTF8 = "it may be Windows-1252 or UTF-16, so save the file as CSV UTF-8"

# The header is sought in this much of the file, which leaves room for a title and notes above it.
_HEAD_BYTES = 100_000
_HEAD_LINES = 50
_LONGEST_LINE = 1 << 20  # bytes, as in Arrow's parser; a trace that is written as a row takes many

_NUMBER_AND_WORD = re.compile(r"(?:[-+\u2212]?[.,]?\d[\d.,]*(?<!,)(?:e[-+]?\d+)?|nan) ?([^\W\d]*)", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\deE]|(?<![\d.])[eE]")  # other than an exponent's
_ONE_NUMBER_WITH_COMMA = re.compile(r'("?-?\d+(,\d+)?"?)?')
_CELL_BETWEEN_BLANKS = re.compile(r'"[^"]*"[^ \t]*|[^ \t]+(?: [(\[][^ \t)\]]*[)\]])?')  # with a unit in brackets
_COMMENT_MARK = re.compile(r"^\s*[#%]+\s*(?=\S)")
_UNDECODABLE = "\ufffd"


@dataclass(frozen=True)
class Header:
    """How a file's rows are to be cut into cells, and where they start."""

    names: list[str]
    """One for each column. It is empty if the column has none."""
    separator: str
    line: int
    """Counted from 1, and 0 if the rows start at the top of the file."""
    end: int
    """The offset of that line's break in the file."""
    is_wrapped: bool = False
    """Whether a spreadsheet took each line for one cell, and quoted it."""
    padding: int = 0
    """How many more columns follow, without a name and with nothing in the first row."""

    def renamed(self, names: list[str]) -> "Header":
        return replace(self, names=names)

    def check_encoding(self) -> None:
        for name in self.names:
            if _UNDECODABLE in name:
                raise InputError(f"the column name {name!r} is not UTF-8 text; {SAVE_AS_UTF8}")


@dataclass(frozen=True)
class _Candidate:
    """A line that could be the header, cut in one of the ways that a file could be."""

    header: Header
    fits: bool
    """Whether the next row has numbers, and a cell for each name."""


class Head:
    """The first lines of a text file, in which its header is sought. Lines count from 1."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            stored = file.read(_HEAD_BYTES) + file.readline(_LONGEST_LINE) + file.readline(_LONGEST_LINE)
        raw_lines = stored.splitlines(keepends=True)[:_HEAD_LINES]
        self.lines: list[str] = []
        self._ends = [0]  # by the line's number from 1
        start = 0
        for raw in raw_lines:
            content = raw.rstrip(b"\r\n")
            self.lines.append(content.decode("utf-8-sig", errors="replace"))
            self._ends.append(start + len(content))
            start += len(raw)
        self._filled = [number for number, line in enumerate(self.lines, start=1) if line.strip(SEPARATORS + ' "')]
        self._candidates = list(self._possible_headers())

    def find_header(self, is_known: Callable[[str], bool]) -> Header:
        """The line with known names; failing that, the words just above the numbers; failing that, no names."""
        if any("\0" in line for line in self.lines[:2]):
            raise InputError(f"this is not UTF-8 text; {SAVE_AS_UTF8}")
        if not self._filled:
            raise InputError("the file is empty")
        named = self._best(lambda name: bool(_LETTER.search(name)) and is_known(_bare(name)))
        header = named or self._header_of_unknown_names()
        header = header.renamed(list(map(_bare, header.names)))
        header.check_encoding()
        return header

    def header_among(self, expected: Collection[str]) -> Header | None:
        """The line with the `expected` names, in any letter case and with any spaces or `_`. They are respelled."""
        spelling = {fold(name): name for name in sorted(expected)}

        def respelled(name: str) -> str:
            if name in expected:
                return name
            return spelling.get(fold(name)) or spelling.get(fold(_bare(name)), _bare(name))

        header = self._best(lambda name: respelled(name) in expected)
        return header and header.renamed(list(map(respelled, header.names)))

    def header_with_names(self, line: int, names: list[str]) -> Header:
        """For a header that the caller has read in its own way. The first row below it shows the separator."""
        row = next((text for text in self.lines[line:] if re.search(r"\d", text)), "")
        separator = _separator_of(row)
        spare = len(_split(row, separator)) - len(names)
        return replace(self._header_at(line, names, separator), padding=spare if row.endswith(separator) else 0)

    def _best(self, is_known: Callable[[str], bool]) -> Header | None:
        """A title may hold known words too, but it does not fit the row below it."""

        def merit(candidate: _Candidate) -> tuple[bool, bool, int]:
            known = sum(map(is_known, filter(None, candidate.header.names)))
            return known > 0, candidate.fits, known

        best = max(self._candidates, key=merit, default=None)
        return best.header if best and merit(best)[0] else None

    def _header_of_unknown_names(self) -> Header:
        first_row = next(filter(self._is_row_of_numbers, self._filled), None)
        if first_row is None:
            start = self._line(self._filled[0])[:60]
            raise InputError(f"found neither numbers nor a known header; the file starts {start!r}")
        above = max((number for number in self._filled if number < first_row), default=0)
        row = self._line(first_row)
        separator = _separator_of(row)
        for candidate in self._candidates:
            header = candidate.header
            is_title = not all(header.names[1:2])  # which a spreadsheet has padded with empty cells
            if header.line == above and candidate.fits and header.separator == separator and not is_title:
                return header
        if separator == "," and self._may_have_decimal_commas(above):
            raise InputError(
                f"{row!r} could be one number with a decimal comma, or two; add a header, such as 'dwell (s)'"
            )
        cells = _split(row, separator)
        return self._header_over(above, [""] * len(cells), cells, separator)

    def _may_have_decimal_commas(self, line: int) -> bool:
        return all(map(_ONE_NUMBER_WITH_COMMA.fullmatch, self.lines[line:]))

    def _is_row_of_numbers(self, number: int) -> bool:
        """A note such as "exposure,0.1" has a number too, but is not like the line below it."""
        row = self._line(number)
        separator = _separator_of(row)
        cells = _split(row, separator)
        are_values = [_is_value(cell) for cell in cells if cell.strip()]
        below = _split(self._row_below(number) or row, separator)
        is_like_next = list(map(_is_value, cells)) == list(map(_is_value, below))
        return any(are_values) and (all(are_values) or is_like_next)

    def _possible_headers(self) -> Iterator[_Candidate]:
        """The first line and every line with letters, cut in each way that a file could be."""
        for number in self._filled:
            line = self._line(number)
            if number > 1 and not _LETTER.search(line):
                continue
            row = self._row_below(number)
            for separator in SEPARATORS:
                names = _split(line, separator)
                if names == [line.lstrip(" ")] and "," in split_unit(line, UNITS)[0]:
                    continue  # ",dwell" has two columns, so "1,25" below it is not one number
                yield self._candidate(number, names, row, separator)
                yield from self._with_row_of_units(number, names, separator)
                if len(names) == 1 and line.startswith('"') and separator in names[0]:
                    unwrapped = _split(row, separator)[0] if len(_split(row, separator)) == 1 else row
                    yield self._candidate(number, _split(names[0], separator), unwrapped, separator, is_wrapped=True)
            if _separator_of(row) in (BLANKS, "\t"):
                names = [name.rstrip(",") for name in _split(_COMMENT_MARK.sub("", line), BLANKS)]
                if (candidate := self._candidate(number, names, row, BLANKS)).fits:
                    yield candidate

    def _with_row_of_units(self, line: int, names: list[str], separator: str) -> Iterator[_Candidate]:
        """Origin writes the units below the names. They join the names, and the header then ends on their line."""
        units = [cell.strip(" ()[]-") for cell in _split(self._row_below(line), separator)]
        if len(units) != len(names) or any(map(_is_value, units)):
            return
        known = [index for index, unit in enumerate(units) if unit_named(unit) in UNITS]
        if not known:
            return
        units_line = self._filled[self._filled.index(line) + 1]
        row = self._row_below(units_line)
        cells = _split(row, separator)
        if all(index < len(cells) and _is_value(cells[index]) for index in known):
            joined = [
                f"{name.strip()} [{unit}]" if unit and split_unit(name, UNITS)[1] != unit_named(unit) else name
                for name, unit in zip(names, units, strict=True)
            ]
            yield self._candidate(units_line, joined, row, separator)

    def _candidate(self, line: int, names: list[str], row: str, separator: str, is_wrapped: bool = False) -> _Candidate:
        cells = _split(row, separator)
        header = replace(self._header_over(line, names, cells, separator), is_wrapped=is_wrapped)
        return _Candidate(header, fits=len(cells) == len(header.names) + header.padding and any(map(_is_value, cells)))

    def _header_over(self, line: int, names: list[str], cells: list[str], separator: str) -> Header:
        """`cells` are those of the first row. A spreadsheet may have padded it, or the header, or both."""
        width = max(_without_padding(names), min(_without_padding(cells), len(names)), 1)
        is_padded = len(cells) >= width >= _without_padding(cells)
        padding = (len(cells) if is_padded else len(names)) - width
        return replace(self._header_at(line, names[:width], separator), padding=max(padding, 0))

    def _header_at(self, line: int, names: list[str], separator: str) -> Header:
        return Header(names, separator, line=line, end=self._ends[line])

    def _row_below(self, line: int) -> str:
        return next((self._line(number) for number in self._filled if number > line), "")

    def _line(self, number: int) -> str:
        return self.lines[number - 1]


@lru_cache(4096)  # each known layout asks for the same cells
def fold(name: str) -> str:
    """What is left of a name without its letter case, its spaces and its `_`."""
    return "".join(name.casefold().replace("_", " ").split())


@lru_cache(4096)
def _bare(name: str) -> str:
    """A name without its padding, the mark of a comment, or quotes that were themselves quoted."""
    return _COMMENT_MARK.sub("", name).strip().strip('"').strip()


def _split(line: str, separator: str) -> list[str]:
    if separator == BLANKS:
        return [cell.strip('"') for cell in _CELL_BETWEEN_BLANKS.findall(line)]
    if separator not in line and '"' not in line:  # `csv` refuses a cell as long as a whole row can be
        cells = [line.lstrip(" ")] if line else []
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return list(unprotect(pa.array(cells, pa.string())).to_pylist()) if "'" in line else cells


def _without_padding(cells: list[str]) -> int:
    """How many cells there are up to the last that is not empty."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def _is_value(cell: str) -> bool:
    """Whether a cell is a number, perhaps with its unit."""
    found = _NUMBER_AND_WORD.fullmatch(cell.strip(" \"'"))
    return found is not None and (not found[1] or unit_named(found[1]) in (*OF_LENGTH, *OF_TIME))


def _separator_of(row: str) -> str:
    """Of a row of numbers. Commas are decimal marks if anything else lies between the numbers."""
    row = row.strip(" ")
    if mark := next((mark for mark in "\t;|" if mark in row), None):
        return mark
    if "," in row:
        return BLANKS if ", " not in row and re.search(r"\d +[-+.\d]", row) and '"' not in row else ","
    return BLANKS if " " in row and not _is_value(row) else SEPARATORS[0]
