"""Applying the options that filter a table's rows, and refusing those that leave no row to work on."""

from pathlib import Path
from typing import TYPE_CHECKING

from punctum.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from punctum.tables.large import Table
    from punctum.tables.regions import Region


def read_where(table: Path, where: list[str] | None) -> "pd.DataFrame":
    """As `open_where`, for a step that needs its rows loaded."""
    from punctum.tables.large import loaded

    return loaded(open_where(table, where))


def open_where(table: Path, where: list[str] | None) -> "Table":
    """The rows of a file that meet the conditions. There must be some. If they are many, they stay on disk."""
    from punctum.io.tables import open_table
    from punctum.selection import select_where
    from punctum.tables.large import loaded_if_small

    rows = loaded_if_small(select_where(open_table(table), where))
    if where and rows.empty:
        raise InputError(f"no row of {table} meets {' and '.join(map(repr, where))}")
    return rows


def keep_dense(
    table: "Table",
    density: tuple[int, float] | None,
    *,
    axes: str | None,
    mix_channels: bool,
    threads: int | None,
) -> "Table":
    """The rows that have enough neighbours. `density` is their number and the radius, or None for all rows."""
    from punctum.clustering import filter_by_density
    from punctum.support import checks

    if axes is not None:
        checks.choice("axes", axes, ("xy", "xyz"))
    if density is None:
        return table
    neighbours, radius = density
    try:
        kept = filter_by_density(table, radius, neighbours, threads, axes=axes, mix_channels=mix_channels)
    except InputError as error:
        raise error.renamed(radius="density", min_neighbours="density") from None
    if kept.empty:
        raise InputError(f"no row has {neighbours} others within {radius:g} nm")
    return kept


def keep_inside(table: "Table", shapes: "list[Region]") -> "Table":
    """The rows in any of the regions, each once, or all rows if there is no region. There must be some."""
    if not shapes:
        return table
    from punctum.picks import crop

    inside = crop(table, shapes)
    check_some_inside(inside, table, shapes)
    return inside


def check_some_inside(inside: "Table", table: "Table", shapes: "list[Region]") -> None:
    """Regions that miss the table are mostly in another unit, so the refusal shows where both lie."""
    if not inside.empty:
        return
    if not (table["x"].notna() & table["y"].notna()).any():
        raise InputError("no row lies in a region, because the table has no row with x and y")
    of_region = _span(*shapes[0].extent)
    of_table = _span(table["x"].min(), table["x"].max(), table["y"].min(), table["y"].max())
    raise InputError(f"no row lies in a region: the first spans {of_region} nm, and the table {of_table}")


def _span(x0: float, x1: float, y0: float, y1: float) -> str:
    return f"x {x0:.0f} to {x1:.0f} and y {y0:.0f} to {y1:.0f}"
