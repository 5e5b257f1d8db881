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

SEPARATORS = ",;\t"
BLANKS = r"\s+"
"""The separator of columns that are lined up with any number of spaces."""

# The header is sought in this much of the file, which leaves room for a title and notes above it.
_HEAD_BYTES = 100_000
_HEAD_LINES = 50

_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\deE]")  # other than an exponent's
_ONE_NUMBER_WITH_COMMA = re.compile(r'("?-?\d+(,\d+)?"?)?')
_CELL_BETWEEN_BLANKS = re.compile(r'"[^"]*"[^ \t]*|[^ \t]+')
_NO_SEPARATOR = ";"  # for a single column, in which a comma is a decimal mark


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


class Head:
    """The first lines of a text file, in which its header is sought. Lines count from 1."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            raw_lines = file.read(_HEAD_BYTES).splitlines(keepends=True)[:_HEAD_LINES]
        self.lines: list[str] = []
        self._ends = [0]  # by the line's number from 1
        start = 0
        for raw in raw_lines:
            content = raw.rstrip(b"\r\n")
            self.lines.append(content.decode("utf-8-sig", errors="replace"))
            self._ends.append(start + len(content))
            start += len(raw)
        self._candidates = list(self._possible_headers())

    def find_header(self, expected: Collection[str]) -> Header:
        """The line that has the most of the `expected` names, in any letter case and with any spaces or `_`."""
        spelling = {_fold(name): name for name in sorted(expected)}

        def merit(header: Header) -> tuple[int, int]:
            return sum(_fold(name) in spelling for name in header.names), len(header.names)

        best = max(self._candidates, key=merit)
        names = [name if name in expected else spelling.get(_fold(name), name.strip()) for name in best.names]
        return replace(best, names=names)

    def find_optional_header(self, is_known: Callable[[str], bool]) -> Header:
        """For a file of numbers, which may have any header or none, and blanks between its columns.

        The header is the last line above the numbers that has a known name. Failing that, it is the line just above
        them if that has a cell for each column, and otherwise the columns have no names.
        """
        if any("\0" in line for line in self.lines[:2]):
            raise InputError("this is not UTF-8 text; from a spreadsheet, save it as CSV UTF-8")
        filled = {number: pieces for number, line in enumerate(self.lines, start=1) if (pieces := _pieces(line))}
        if not filled:
            raise InputError("the file is empty")
        first_row = next((number for number in filled if all(map(_NUMBER.fullmatch, filled[number]))), None)
        above = [number for number in filled if first_row is None or number < first_row]
        wordy = [number for number in above if not any(map(_NUMBER.fullmatch, filled[number]))]
        named = [number for number in wordy if any(map(is_known, filled[number]))]
        if not named and first_row is None:
            start = self._line(min(filled))[:60]
            raise InputError(f"found neither numbers nor a known header; the file starts {start!r}")

        line = max(named or above, default=0)
        sample_row = self._line(first_row or max(filled))
        if _is_separated_by_blanks(sample_row.strip()):
            return self._header_over_blanks(line, sample_row)
        return self._header_over_marks(line, sample_row, is_header=bool(named))

    def header_with_names(self, line: int, names: list[str]) -> Header:
        """For a header that the caller has read in its own way. The first row below it shows the separator."""
        row = next((text for text in self.lines[line:] if re.search(r"\d", text)), "")
        separator = next((mark for mark in "\t; " if mark in row.strip()), ",")
        if row.endswith(separator):  # a spreadsheet has padded it
            names = names + [""] * (row.count(separator) + 1 - len(names))
        return self._header_at(line, names, separator)

    def _header_at(self, line: int, names: list[str], separator: str, *, is_wrapped: bool = False) -> Header:
        return Header(names, separator, line=line, end=self._ends[line], is_wrapped=is_wrapped)

    def _header_over_blanks(self, line: int, sample_row: str) -> Header:
        first_row = next((row for row in self.lines[line:] if row.strip(" \t")), sample_row)
        count = len(_CELL_BETWEEN_BLANKS.findall(first_row))
        words = self._line(line).lstrip("#% ").split() if line else []
        return self._header_at(line, words if len(words) == count else [""] * count, BLANKS)

    def _header_over_marks(self, line: int, sample_row: str, *, is_header: bool) -> Header:
        """The text on `line` may be a title, unless `is_header`."""
        sample = sample_row.strip()
        separator = next((mark for mark in "\t;," if mark in sample), _NO_SEPARATOR)
        count = sample_row.count(separator) + 1
        if line:
            found = self.find_header(_pieces(self._line(line)))
            names = [name.strip("#% ") for name in found.names]
            if len(names) == 1 and (is_header or count == 1):
                return self._header_at(line, names, _NO_SEPARATOR)
            # A spreadsheet pads a title with empty cells, so a header must name the second column too.
            if is_header or (found.line == line and len(names) == count and all(names[1:2])):
                return self._header_at(line, names, found.separator, is_wrapped=found.is_wrapped)
        if separator == "," and all(map(_ONE_NUMBER_WITH_COMMA.fullmatch, self.lines[line:])):
            raise InputError(
                f"{sample!r} could be one number with a decimal comma, or two; add a header, such as 'dwell'"
            )
        return self._header_at(line, [""] * count, separator)

    def _possible_headers(self) -> Iterator[Header]:
        """The first line and every line with letters, cut in each way that a file could be."""
        for number, line in enumerate(self.lines, start=1):
            if number > 1 and not _LETTER.search(line):
                continue
            for separator in SEPARATORS:
                cells = _split(line, separator)
                yield self._header_at(number, cells, separator)
                if len(cells) == 1 and line.startswith('"'):
                    yield self._header_at(number, _split(cells[0], separator), separator, is_wrapped=True)

    def _line(self, number: int) -> str:
        return self.lines[number - 1]


@lru_cache(4096)  # each known layout asks for the same cells
def _fold(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())


def _split(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return list(unprotect(pa.array(cells, pa.string())).to_pylist()) if "'" in line else cells


def _pieces(line: str) -> list[str]:
    """A line cut wherever a cell could end, which is enough to tell a header from numbers."""
    cells = (cell.strip(" \"'#%") for cell in re.split(f"[{SEPARATORS}]", line))
    pieces = [cell for cell in cells if cell]
    words = " ".join(pieces).split()
    return words if all(map(_NUMBER.fullmatch, words)) else pieces


def _is_separated_by_blanks(row: str) -> bool:
    if re.search(r"[;\t]|, ", row):
        return False
    if "," in row:  # the commas are decimal marks if blanks lie between numbers
        return bool(re.search(r"\d +[-+.\d]", row))
    return bool(re.search(r"\d +\S|\S +\d", row))
