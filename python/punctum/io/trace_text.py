"""The cells of a text file of traces or dwells, which may have any header or none."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from punctum.errors import InputError
from punctum.io.tables.columns import Column
from punctum.io.tables.csv_layout import Head, Header, read_cells
from punctum.io.tables.csv_values import CellParser

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan"


def read_text(
    path: Path, is_known: Callable[[str], bool], is_label: Callable[[str], bool]
) -> tuple[list[str], pd.DataFrame]:
    """The names, which may repeat or be empty, and the columns by their index. All but labels hold floats.

    Columns of remarks are left out.
    """
    head = Head(path)
    if any("\0" in line for line in head.lines[:2]):
        raise InputError("this is not UTF-8 text; from a spreadsheet, save it as CSV UTF-8")
    lines = {number: cells for number, line in enumerate(head.lines) if (cells := _pieces(line))}
    if not lines:
        raise InputError("the file is empty")
    numeric = {number: [bool(re.fullmatch(_NUMBER, cell, re.I)) for cell in cells] for number, cells in lines.items()}
    first = next((number for number in lines if all(numeric[number])), len(head.lines))
    above = [number for number in lines if number < first]
    named = [number for number in above if not any(numeric[number]) and any(map(is_known, lines[number]))]
    if not named and first not in lines:
        raise InputError(f"found neither numbers nor a known header; the file starts {head.lines[min(lines)][:60]!r}")
    top = max(named or above, default=-1)
    sample = head.lines[first if first in lines else max(lines)].strip()

    if not re.search(r"[;\t]|, ", sample) and re.search(r"\d +[-+.\d]" if "," in sample else r"\d +\S|\S +\d", sample):
        cells = pd.read_csv(path, sep=r"\s+", header=None, skiprows=top + 1, dtype=str, encoding_errors="replace")
        names = head.lines[top].lstrip("#% ").split() if top >= 0 else []
        names = names if len(names) == cells.shape[1] else [""] * cells.shape[1]
        table = pa.table({str(index): pa.array(cells[index], pa.string()) for index in cells})
    else:
        names, separator, wrapped = _layout(head, top, sample, bool(named))
        header = Header(
            list(map(str, range(len(names)))), separator, top + 1, head.ends[top] if top >= 0 else 0, wrapped
        )
        table = read_cells(path, header, dict.fromkeys(header.names, pa.string()), False, None)
    if not table.num_rows:
        raise InputError("the file is empty below its header")

    # Each column goes by a name of its own, so that a complaint about a cell can give it.
    uses = Counter(names)
    keys = [name if name and uses[name] == 1 else f"{name} #{i + 1}".strip() for i, name in enumerate(names)]
    remarks = {i for i, name in enumerate(names) if not is_known(name) and _is_text(table[i])}
    numbers = {key: Column("float64") for i, key in enumerate(keys) if not is_label(names[i]) and i not in remarks}
    rows = CellParser(table.rename_columns(keys), numbers).parse().to_pandas().set_axis(range(len(keys)), axis=1)
    return names, rows.drop(columns=sorted(remarks)).dropna(axis=1, how="all")


def _is_text(cells: pa.ChunkedArray) -> bool:
    return not pc.any(pc.match_substring_regex(cells, r"^[^\pL]*\d([^\pL]|[eE])*$")).as_py()


def _pieces(line: str) -> list[str]:
    """A line cut wherever a cell could end, which is enough to tell a header from numbers."""
    pieces = [piece for cell in re.split(r"[,;\t]", line) if (piece := cell.strip(" \"'#%"))]
    words = " ".join(pieces).split()
    return words if all(re.fullmatch(_NUMBER, word, re.I) for word in words) else pieces


def _layout(head: Head, top: int, sample: str, is_header: bool) -> tuple[list[str], str, bool]:
    """The names, the separator and whether whole rows are quoted. Line `top` may be a title, unless `is_header`."""
    separator = next((mark for mark in "\t;," if mark in sample), ";")
    count = head.lines[[line.strip() for line in head.lines].index(sample)].count(separator) + 1
    if top >= 0:
        header = head.find_header(_pieces(head.lines[top]))
        names = [name.strip("#% ") for name in header.names]
        if len(names) == 1 and (is_header or count == 1):  # a comma below it can only be a decimal mark
            return names, ";", False
        if is_header or (header.line == top + 1 and len(names) == count and all(names[1:2])):
            return names, header.separator, header.wrapped
    if separator == "," and all(re.fullmatch(r'("?-?\d+(,\d+)?"?)?', line) for line in head.lines[top + 1 :]):
        raise InputError(f"{sample!r} could be one number with a decimal comma, or two; add a header, such as 'dwell'")
    return [""] * count, separator, False
