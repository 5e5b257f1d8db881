"""Opens a text file of traces or dwells, and gives its columns their types."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from punctum.errors import InputError
from punctum.io.columns import Column
from punctum.io.delimited import CellParser, Head, read_cells
from punctum.io.sizes import check_promise
from punctum.io.tables.errors import about, undamaged
from punctum.io.traces.roles import is_known, is_label
from punctum.io.traces.sheet import Kinetics, TraceSheet
from punctum.support import checks

_LIKE_A_NUMBER = r"^[^\pL]*\d([^\pL]|[eE])*$"  # a digit, and no letter but an exponent's


def read_kinetics(path: str | os.PathLike[str], *, kind: str | None = None, column: str | None = None) -> Kinetics:
    """Read a text file of dwell times, traces or states. Times come in seconds.

    Parameters
    ----------
    kind : {"dwells", "traces"}, optional
        By default the header tells. Without one, numbers that follow their neighbours are traces.
    column : str, optional
        The name of the column to use, or its number from 1.
    """
    path = Path(path).expanduser()
    if kind:
        checks.choice("kind", kind, ("dwells", "traces"))
    with about(path), undamaged("text"):
        check_promise("it", path.stat().st_size)
        names, rows = _read_columns(path)
        if not (kind or column) and _are_of_localizations(names):
            return Kinetics("localizations")
        sheet = TraceSheet(names, rows, column)
        if (kind or sheet.likely_kind()) == "dwells":
            return sheet.dwells()
        return sheet.traces()


def _read_columns(path: Path) -> tuple[list[str], pd.DataFrame]:
    """The names, which may repeat or be empty, and the columns by their index. All but labels hold floats.

    Columns of remarks are left out, and so are empty ones.
    """
    header = Head(path).find_optional_header(is_known)
    names = header.names
    indices = range(len(names))
    cells = read_cells(path, replace(header, names=list(map(str, indices))), types={})
    if not cells.num_rows:
        raise InputError("the file is empty below its header")

    keys = _distinct(names)
    remarks = [index for index in indices if not is_known(names[index]) and _has_no_number(cells[index])]
    types = {keys[index]: Column("float64") for index in indices if index not in remarks and not is_label(names[index])}
    rows = CellParser(cells.rename_columns(keys), types).parse().to_pandas().set_axis(indices, axis=1)
    return names, rows.drop(columns=remarks).dropna(axis=1, how="all")


def _distinct(names: list[str]) -> list[str]:
    """A name of its own for each column, so that a complaint about a cell can give it."""
    uses = Counter(names)
    return [name if name and uses[name] == 1 else f"{name} #{index + 1}".strip() for index, name in enumerate(names)]


def _has_no_number(cells: pa.ChunkedArray) -> bool:
    return not pc.any(pc.match_substring_regex(cells, _LIKE_A_NUMBER)).as_py()


def _are_of_localizations(names: list[str]) -> bool:
    """Whether these are the columns of localizations that have been grouped into sites."""
    first_words = {re.sub(r"\W.*", "", name.strip().lower()) for name in names}
    return {"frame", "x", "y"} <= first_words and bool(first_words & {"cluster", "group"})
