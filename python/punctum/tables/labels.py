"""The column that tells which pick each row belongs to."""

import pandas as pd

from punctum.errors import Argument, InputError

LABELS = ("pick", "group", "cluster", "site")
"""The names that it has after picking here, after picking in Picasso, and after clustering."""


def label_column(table: pd.DataFrame, by: str | None) -> str:
    """Returns `by`, or by default the first of `LABELS` that the table has."""
    by = by or next((name for name in LABELS if name in table), LABELS[0])
    if not isinstance(by, str) or by not in table:
        raise InputError(f"the table has no column {by!r:.60}; pick first, or name the column with ", Argument("by"))
    return by
