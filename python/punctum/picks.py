"""Choosing localizations by regions of the plane. Lengths are nm, and z is not looked at."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import Argument, InputError, InputTypeError
from punctum.io.picks import read_picks
from punctum.selection import keep, record_selection
from punctum.support.types import Indices
from punctum.tables.points import Points
from punctum.tables.record import SelectionStep
from punctum.tables.regions import Circle, Polygon, Rectangle, Region

__all__ = ["Circle", "Polygon", "Rectangle", "Region", "crop", "pick"]

Regions = Region | Iterable[Region] | str | os.PathLike[str]

_INSIDE = "a place in a pick"
_OUTSIDE = "a place outside the picks"


def pick(table: pd.DataFrame, regions: Regions) -> pd.DataFrame:
    """The rows in each region, with its number from 0 in a column ``pick``.

    A row that lies in two regions is listed for both, so that each pick is whole; `crop` lists it once. `regions` are
    one or several shapes, or the path of a Picasso pick file. For ImageJ's files, see `punctum.io.picks.read_picks`.
    """
    rows_by_region = list(_rows_in(table, regions))
    rows = np.concatenate(rows_by_region)
    sizes = list(map(len, rows_by_region))
    result = table.take(rows).reset_index(drop=True)
    result["pick"] = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    record_selection(result, table, SelectionStep(condition=_INSIDE, removed=len(table) - len(pd.unique(rows))))
    return result


def crop(table: pd.DataFrame, regions: Regions, *, outside: bool = False) -> pd.DataFrame:
    """The rows that lie in any of the regions, or with `outside` in none, each once and in their order."""
    rows = np.concatenate(list(_rows_in(table, regions)))
    is_inside = np.bincount(rows, minlength=len(table)) > 0
    if outside:
        return keep(table, ~is_inside, _OUTSIDE)
    return keep(table, is_inside, _INSIDE)


def _rows_in(table: pd.DataFrame, regions: Any) -> Iterator[Indices]:
    """The rows in each region, in their order. Sorting by x once spares each region a pass over the whole table."""
    points = Points(table)
    shapes = _as_shapes(regions, table)
    order = np.argsort(points.column("x"))
    x = points.column("x")[order]
    y = points.column("y")[order]
    for shape in shapes:
        left, right, top, bottom = shape.extent
        start = np.searchsorted(x, left)
        stop = np.searchsorted(x, right, side="right")
        in_extent = start + np.flatnonzero((y[start:stop] >= top) & (y[start:stop] <= bottom))
        in_shape = in_extent[shape.contains(x[in_extent], y[in_extent])]
        yield np.sort(order[in_shape])


def _as_shapes(regions: Any, table: pd.DataFrame) -> list[Region]:
    if isinstance(regions, str | os.PathLike):
        regions = read_picks(regions, table)
    shapes = list(regions) if isinstance(regions, Iterable) else [regions]
    if not shapes:
        raise InputError(Argument("regions"), " is empty; give at least one Circle, Rectangle or Polygon")
    for shape in shapes:
        if not isinstance(shape, Region):
            raise InputTypeError(
                Argument("regions"), f" holds {shape!r:.60}, but must hold shapes such as Circle(x, y, radius)"
            )
    return shapes
