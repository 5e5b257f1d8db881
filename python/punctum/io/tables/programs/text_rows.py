"""The rows of another program's text table, once its header is known."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from punctum.errors import InputError
from punctum.io.columns import Column
from punctum.io.delimited import Header
from punctum.io.tables.csv_file import read_columns

_SUMMARY = re.compile(r"(grand )?total|sum|mean|average", re.IGNORECASE)


def read_rows(path: Path, header: Header, names: Mapping[str, str], *, stop: int | None = None) -> dict[str, Any]:
    """The columns that have any value, up to the byte `stop`. `names` maps the program's names to ours."""
    types = {}
    for theirs, ours in names.items():
        if ours != "channel":  # which may be text
            types[theirs] = Column("int64" if ours == "detections" else "float64")
    table = read_columns(path, header, types, stop=stop)
    if not len(table):
        return dict(table.items())
    last_label = str(table.iloc[-1, 0]).strip()
    if _SUMMARY.fullmatch(last_label):
        raise InputError(f"its last row is a spreadsheet's {last_label!r}, not a localization; delete that row")
    # The first row settles most columns without a pass over the rest.
    return {name: values for name, values in table.items() if pd.notna(values.array[0]) or values.notna().any()}
