"""The rows of another program's text table, once its header is known."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from punctum.io.columns import Column
from punctum.io.delimited import Header, in_one_spelling
from punctum.io.tables.csv_file import read_columns


def read_rows(path: Path, header: Header, names: Mapping[str, str], *, stop: int | None = None) -> dict[str, Any]:
    """The columns that have any value, up to the byte `stop`. `names` maps the program's names to ours."""
    types = {}
    for theirs, ours in names.items():
        if ours != "channel":  # which may be text
            types[theirs] = Column("int64" if ours == "detections" else "float64")
    table = read_columns(path, header, types, stop=stop)
    for theirs in table:
        if names.get(theirs) == "channel":
            table[theirs] = in_one_spelling(table[theirs])
    if not len(table):
        return dict(table.items())
    # The first row settles most columns without a pass over the rest.
    return {name: values for name, values in table.items() if pd.notna(values.array[0]) or values.notna().any()}
