"""Opens a text file of traces or dwells, and gives its columns their types."""

import os
import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from punctum.errors import Argument, InputError
from punctum.io.columns import Column
from punctum.io.delimited import CellParser, Head, read_cells
from punctum.io.naming import UNUSED, ColumnNames, Naming
from punctum.io.sizes import check_promise
from punctum.io.tables import csv_file
from punctum.io.tables.errors import about, undamaged
from punctum.io.traces import signs
from punctum.io.traces.roles import is_label, role_of, unit_of
from punctum.io.traces.sheet import Kinetics, TraceSheet
from punctum.io.units import OF_TIME, unit_named
from punctum.support import checks

_LIKE_A_NUMBER = r"^[^\pL]*\d([^\pL]|[eE])*$"  # a digit, and no letter but an exponent's
_PLAIN_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*([eE][-+]?\d+)?\s*")
_ENDS_IN_WORD = re.compile(r"\d\s*[^\W\d_]+\s*$")
_NUMBER_AND_WORD = r"^\s*(?P<number>[-+.,\d]*\d(?:[eE][-+]?\d+)?)\s*(?P<word>\pL+)\s*$"


def read_kinetics(
    path: str | os.PathLike[str],
    *,
    kind: str | None = None,
    column: str | None = None,
    columns: ColumnNames | None = None,
    unit: str | None = None,
    traces_in: str | None = None,
) -> Kinetics:
    """Read a text file of dwell times, traces or states. Times come in seconds, if their unit is known.

    Parameters
    ----------
    kind : {"dwells", "traces"}, optional
        By default the header tells.
    column : str, optional
        The name of the column to use, or its number from 1.
    columns : dict, list or str, optional
        New names for the columns, with their units: ``["time [ms]", "donor", "acceptor"]``, or ``{"Ch1": "donor"}``,
        where a number counts from 1. A column named "-" is left out.
    unit : str, optional
        Of the times whose name states none: "s", "ms", "min", "frames" and the like.
    traces_in : {"columns", "rows"}, optional
        For a matrix of traces: whether each is a column or a row.
    """
    path = Path(path).expanduser()
    if kind:
        checks.choice("kind", kind, ("dwells", "traces"))
    if traces_in:
        checks.choice("traces_in", traces_in, ("columns", "rows"))
        if kind == "dwells":
            raise InputError(Argument("traces_in"), " does not go with ", Argument("kind", kind))
    if unit is not None:
        unit = unit_named(str(unit))
        checks.choice("unit", unit, OF_TIME)
    naming = Naming(columns)
    with about(path), undamaged("text"):
        check_promise("it", path.stat().st_size)
        head = Head(path)
        names, rows = _read_columns(path, head, naming)
        if not (kind or column or traces_in) and _are_of_localizations(names):
            return Kinetics("localizations")
        if traces_in == "rows":
            names, rows = _transposed(names, rows)
        is_ours = "duration" in names and csv_file.described_header(head, csv_file.read_sidecar(path))
        sheet = TraceSheet(names, rows, column, unit or ("s" if is_ours else None), is_matrix=bool(traces_in))
        if (kind or sheet.kind()) == "dwells":
            return sheet.dwells()
        return sheet.traces()


def _read_columns(path: Path, head: Head, naming: Naming) -> tuple[list[str], pd.DataFrame]:
    """The names, which may repeat or be empty, and the columns by their index. All but labels hold floats.

    Columns of remarks are left out, and so are empty ones.
    """
    header = head.find_header(lambda name: bool(role_of(name)) or naming.mentions(name))
    names = naming.applied_to(header.names)
    cells = read_cells(path, header.renamed([str(index) for index in range(len(names))]), types={}).columns
    if not len(cells[0]):
        raise InputError("the file is empty below its header")
    names += [""] * (len(cells) - len(names))
    for index, name in enumerate(names):
        if name != UNUSED and not is_label(name):
            names[index], cells[index] = _with_unit_in_name(name, cells[index])

    keys = _distinct(names)
    wanted = [index for index, name in enumerate(names) if name != UNUSED]
    kept = [index for index in wanted if role_of(names[index]) or _has_number(cells[index])]
    types = {keys[index]: Column("float64") for index in kept if not is_label(names[index])}
    table = pa.table({keys[index]: cells[index] for index in kept})
    rows = CellParser(table, types).parse().to_pandas().set_axis(kept, axis=1).dropna(axis=1, how="all")
    if not any(header.names) and rows.shape[1] > 2 and _is_numbering(rows.iloc[0]):
        rows = rows[1:]
    return names, rows


def _is_numbering(row: pd.Series) -> bool:
    """Whether this is the header that pandas gives an array. Above the index it has an empty cell."""
    numbers = pd.to_numeric(row, errors="coerce").to_numpy(float)
    return signs.counts_up(numbers[1:] if pd.isna(row.iloc[0]) else numbers) and 0 in numbers


def _with_unit_in_name(name: str, cells: pa.ChunkedArray) -> tuple[str, pa.ChunkedArray]:
    """Cells such as "7.5 ms" become numbers, and their unit goes to the name."""
    filled = cells.drop_null()
    if not len(filled) or not _ENDS_IN_WORD.search(filled[0].as_py()):
        return name, cells
    words = pc.unique(pc.struct_field(pc.extract_regex(filled, _NUMBER_AND_WORD), "word")).to_pylist()
    units = {unit_named(word or "bare numbers") for word in words} | ({unit_of(name)} - {None})
    if (len(units) > 1 or None in words) and units.isdisjoint(OF_TIME):  # remarks, such as "1st" and "2nd"
        return name, cells
    if len(units) > 1:
        raise InputError(f"column {name!r} mixes {' and '.join(sorted(map(str, units)))}; write all in one unit")
    numbers = pc.struct_field(pc.extract_regex(cells, _NUMBER_AND_WORD), "number")
    return name if unit_of(name) else f"{name} [{units.pop()}]".strip(), numbers


def _transposed(names: list[str], rows: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """A column for each row, without the column that names or numbers the traces."""
    values = rows[[index for index in rows if not is_label(names[index])]].to_numpy(float)
    if values.size and signs.counts_up(values[:, 0]):
        values = values[:, 1:]
    return [""] * len(values), pd.DataFrame(values.T)


def _distinct(names: list[str]) -> list[str]:
    """A name of its own for each column, so that a complaint about a cell can give it."""
    uses = Counter(names)
    return [name if name and uses[name] == 1 else f"{name} #{index + 1}".strip() for index, name in enumerate(names)]


def _has_number(cells: pa.ChunkedArray) -> bool:
    if _PLAIN_NUMBER.fullmatch(cells[0].as_py() or ""):  # Arrow takes milliseconds to compile a pattern, each time
        return True
    return bool(pc.any(pc.match_substring_regex(cells, _LIKE_A_NUMBER)).as_py())


def _are_of_localizations(names: list[str]) -> bool:
    """Whether these are the columns of localizations that have been grouped into sites."""
    first_words = {re.sub(r"\W.*", "", name.strip().lower()) for name in names}
    return {"frame", "x", "y"} <= first_words and bool(first_words & {"cluster", "group", "site"})
