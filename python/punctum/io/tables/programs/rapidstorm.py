"""rapidSTORM's text, whose header is one line of XML.

That line is searched and not parsed, because a spreadsheet cuts and quotes it.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from punctum.errors import InputError
from punctum.io.columns import Column
from punctum.io.delimited import CellParser, Head, Header, read_ragged_rows
from punctum.io.tables.programs.source import SourceTable
from punctum.io.tables.programs.text_rows import read_rows

_WIDTHS = {"PSFWidth-0-0": "sigma_x", "PSFWidth-1-0": "sigma_y"}  # full widths at half maximum
_NAMES = {
    "ImageNumber-0-0": "frame",
    **{f"Position-{index}-0": axis for index, axis in enumerate("xyz")},
    **{f"Position-{index}-0-uncertainty": f"{axis}_error" for index, axis in enumerate("xyz")},
    "Amplitude-0-0": "photons",
    "LocalBackground-0-0": "background",
    **_WIDTHS,
}
_UNITS = {"a": "ADU"}  # "a" starts "A/D count"
_FWHM = 2.3548200450309493  # in standard deviations

_START = re.compile(r"\W*<localizations\b", re.IGNORECASE)
_GROUP = re.compile(r"<localizations\b", re.IGNORECASE)  # in a file of tracks, one lies inside another
_NAME_AND_UNIT = re.compile(r"\bidentifier=\W*([\w-]+)(?:[^>]*?\bunit=\W*(\w+))?", re.IGNORECASE)


def read(path: Path, head: Head) -> SourceTable | None:
    """Returns None if the file is not rapidSTORM's."""
    line = next((number for number, text in enumerate(head.lines, start=1) if _START.match(text)), None)
    if line is None:
        return None
    outer, *inner = _GROUP.split(head.lines[line - 1])[1:]
    units = _fields(inner[0] if inner else outer)
    header = head.header_with_names(line, list(units))
    columns = _read_tracks(path, header, len(_fields(outer))) if inner else read_rows(path, header, _NAMES)
    for name in columns.keys() & _WIDTHS.keys():
        columns[name] = columns[name] / _FWHM
    return SourceTable("rapidSTORM", columns=columns, names=_NAMES, units=units, first_frame=0, first_centre=(0, 0))


def _fields(text: str) -> dict[str, str]:
    """The unit of each field, in the order of the columns."""
    spelling = {name.lower(): name for name in _NAMES}
    found = _NAME_AND_UNIT.findall(text)
    return {spelling.get(name.lower(), name): _UNITS.get(unit.lower(), unit) for name, unit in found}


def _read_tracks(path: Path, header: Header, own_cells: int) -> dict[str, Any]:
    """A row has the track's `own_cells`, the number of its localizations, and then each of those, which are read."""
    cells, lengths = read_ragged_rows(path, header)
    values = CellParser(pa.table({"cells": cells}), {"cells": Column("float64")}).parse()[0].to_numpy()
    starts = np.cumsum(lengths) - lengths
    counts, rest = np.divmod(lengths - own_cells - 1, len(header.names))
    stated = values[np.minimum(starts + own_cells, len(values) - 1)]
    is_whole = (rest == 0) & (counts >= 0) & (counts == stated)
    if not is_whole.all():
        raise InputError(f"the track in data row {is_whole.argmin() + 1} lacks localizations that it counts")
    place_in_row = np.arange(len(values)) - np.repeat(starts, lengths)
    rows = values[place_in_row > own_cells].reshape(-1, len(header.names))
    return dict(zip(header.names, rows.T, strict=True)) | {"track": np.repeat(np.arange(len(counts)), counts)}
