"""Which column of a table names its binding sites."""

import pandas as pd

from punctum.tables.points import Points

_SITE_COLUMNS = ("cluster", "site", "group")


def with_sites(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The table and the column that names its sites. If it has positions and no such column, the sites are found."""
    columns = Points(table).table.columns
    named = [name for name in _SITE_COLUMNS if name in columns]
    if named or not {"frame", "x", "y"} <= set(columns):
        return table, (named or _SITE_COLUMNS)[0]

    from punctum.sites import find_sites  # traces and dwell times need none of what this loads

    labelled, _ = find_sites(table)
    return labelled, "site"
