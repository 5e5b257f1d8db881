"""rapidSTORM's text, whose header is one line of XML.

That line is searched and not parsed, because a spreadsheet cuts and quotes it.
"""

import re
from pathlib import Path

from punctum.io.delimited import Head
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
_UNITS = {"nanometer": "nm", "micrometer": "um", "meter": "m", "pixel": "px", "a": "ADU"}  # "a" starts "A/D count"
_FWHM = 2.3548200450309493  # in standard deviations

_START = re.compile(r"\W*<localizations\b", re.IGNORECASE)
_NAME_AND_UNIT = re.compile(r"\bidentifier=\W*([\w-]+)(?:[^>]*?\bunit=\W*(\w+))?", re.IGNORECASE)


def read(path: Path, head: Head) -> SourceTable | None:
    """Returns None if the file is not rapidSTORM's."""
    line = next((number for number, text in enumerate(head.lines, start=1) if _START.match(text)), None)
    if line is None:
        return None
    spelling = {name.lower(): name for name in _NAMES}
    names = []
    units = {}
    for stated, unit in _NAME_AND_UNIT.findall(head.lines[line - 1]):
        name = spelling.get(stated.lower(), stated)
        names.append(name)
        units[name] = _UNITS.get(unit.lower(), unit)

    columns = read_rows(path, head.header_with_names(line, names), _NAMES)
    for name in columns.keys() & _WIDTHS.keys():
        columns[name] = columns[name] / _FWHM
    return SourceTable("rapidSTORM", columns=columns, names=_NAMES, units=units, first_frame=0, first_centre=(0, 0))
