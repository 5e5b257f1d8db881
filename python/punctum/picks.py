"""Choosing localizations by regions of the plane. Lengths are nm, and z is not looked at."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError, InputTypeError
from punctum.io.picks import read_picks
from punctum.selection import keep
from punctum.tables.points import Points
from punctum.tables.regions import Circle, Polygon, Rectangle, Region

__all__ = ["Circle", "Polygon", "Rectangle", "Region", "crop", "pick"]

Regions = Region | Iterable[Region] | str | os.PathLike[str]


def pick(table: pd.DataFrame, regions: Regions) -> pd.DataFrame:
    """The rows in each region, with its number from 0 in a column ``pick``.

    A row that lies in two regions is listed for both, so that each pick is whole; `crop` lists it once. `regions` are
    one or several shapes, or the path of a Picasso pick file. For ImageJ's files, see `punctum.io.picks.read_picks`.
    """
    found = list(_rows_in(table, regions))
    rows = np.concatenate(found)
    result = table.take(rows).reset_index(drop=True)
    result["pick"] = np.repeat(np.arange(len(found), dtype=np.int32), list(map(len, found)))
    step = {"condition": "a place in a pick", "removed": len(table) - len(pd.unique(rows))}
    result.attrs = {**result.attrs, "selection": [*table.attrs.get("selection", ()), step]}
    return result


def crop(table: pd.DataFrame, regions: Regions, *, outside: bool = False) -> pd.DataFrame:
    """The rows that lie in any of the regions, or with `outside` in none, each once and in their order."""
    inside = np.bincount(np.concatenate(list(_rows_in(table, regions))), minlength=len(table)) > 0
    return keep(table, inside != outside, "a place outside the picks" if outside else "a place in a pick")


def _rows_in(table: pd.DataFrame, regions: Any) -> Iterator[NDArray[np.intp]]:
    points = Points(table)
    if isinstance(regions, str | os.PathLike):
        regions = read_picks(regions, table)
    regions = list(regions) if isinstance(regions, Iterable) else [regions]
    if not regions:
        raise InputError("regions is empty; give at least one Circle, Rectangle or Polygon")
    order = np.argsort(points.column("x"))
    x, y = points.column("x")[order], points.column("y")[order]
    for region in regions:
        if not isinstance(region, Region):
            raise InputTypeError(f"regions holds {region!r:.60}, but must hold shapes such as Circle(x, y, radius)")
        left, right, top, bottom = region.extent
        first, last = np.searchsorted(x, left), np.searchsorted(x, right, side="right")
        near = first + np.flatnonzero((y[first:last] >= top) & (y[first:last] <= bottom))
        yield np.sort(order[near[region.contains(x[near], y[near])]])
