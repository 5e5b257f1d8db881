"""DBSCAN, and the filter by local density."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from punctum._core import clusters as core
from punctum.errors import InputError
from punctum.resolution import nena
from punctum.selection import keep
from punctum.support.checks import choice, number, thread_count, whole
from punctum.support.types import Floats
from punctum.tables.points import Points

_ERRORS_IN_RADIUS = 2.5
_LEAST_POINTS, _MOST_POINTS, _SHARE = 3, 100, 10


def cluster(
    table: pd.DataFrame,
    radius: float | None = None,
    min_points: int | None = None,
    threads: int | None = None,
    *,
    axes: str | None = None,
    mix_channels: bool = False,
) -> pd.DataFrame:
    """The table with a column ``cluster``, from 0, and -1 for rows in none. Correct the drift first.

    This is DBSCAN (Ester et al. 1996). A core point has `min_points` within `radius`, itself included. Core points
    within `radius` of each other share a cluster, and any other point joins the nearest core point within `radius`.
    The labels do not depend on the order of the rows.

    Parameters
    ----------
    table : DataFrame
        Needs x and y.
    radius : float, optional
        In nm. By default 2.5 times the median error, which finds single sites; along z that is 2.5 times the error
        in z. For structures of several molecules, give a radius above the distance between these.
    min_points : int, optional
        By default a tenth of the number that three rows in four have within the radius, but from 3 to 100.
    axes : "xy" or "xyz", optional
        By default z counts if it varies.
    mix_channels : bool, default False
        Otherwise each channel is clustered alone, with its own defaults, and no two share a label.

    Returns
    -------
    DataFrame
        ``attrs["cluster"]["channels"]`` lists each channel's radius, z_radius, min_points and number of clusters.
    """
    radius = None if radius is None else number("radius", radius, above=0)
    min_points = None if min_points is None else whole("min_points", min_points, 1)
    points, threads = Points(table), thread_count(threads)
    asked, overall = axes, _axes(points, axes)
    labels, used, records = np.full(len(table), -1, np.int32), 0, []
    for name, rows, part in _channels(points, mix_channels):
        axes = _axes(part, asked)
        positions = [part.column(axis) for axis in axes]
        reach, z_reach = (radius, radius) if radius else _default_radii(part)
        if axes == "xyz" and z_reach != reach:
            positions[2] = positions[2] * (reach / z_reach)
        least = min_points or _default_points(positions, reach, threads)
        found = core.dbscan(positions, reach, least, threads)
        labels[rows] = np.where(found < 0, -1, found + used) if used else found
        used += (count := int(found.max()) + 1)
        records.append(
            {
                "channel": None if pd.isna(name) else name,
                "radius": reach,
                "z_radius": z_reach if axes == "xyz" else None,
                "min_points": least,
                "clusters": count,
            }
        )
    result = table.assign(cluster=labels)
    result.attrs = {**deepcopy(table.attrs), "cluster": {"axes": overall, "channels": records}}
    return result


def filter_by_density(
    table: pd.DataFrame,
    radius: float,
    min_neighbours: int,
    threads: int | None = None,
    *,
    axes: str | None = None,
    mix_channels: bool = False,
) -> pd.DataFrame:
    """The rows that have at least `min_neighbours` others of their channel within `radius` nm, renumbered from 0.

    `axes` and `mix_channels` are as for `cluster`. The step is listed in ``attrs["selection"]``.
    """
    radius, least = number("radius", radius, above=0), whole("min_neighbours", min_neighbours, 0, 2**31 - 2)
    points, threads = Points(table), thread_count(threads)
    kept = np.zeros(len(table), bool)
    for _, rows, part in _channels(points, mix_channels):
        positions = [part.column(axis) for axis in _axes(part, axes)]
        kept[rows] = core.count_neighbours(positions, radius, least + 1, threads) > least
    return keep(table, kept, f"{least} or more neighbours within {radius:g} nm")


def _axes(points: Points, axes: str | None) -> str:
    return points.axes if axes is None else choice("axes", axes, ("xy", "xyz"))


def _channels(points: Points, mix: bool) -> Iterator[tuple[Any, Any, Points]]:
    """The name, the rows and the points of each channel that has any."""
    if not len(points.table):
        return
    if mix or "channel" not in points.table:
        yield None, slice(None), points
        return
    codes, names = points.channels
    for code, name in enumerate(names):
        rows = np.flatnonzero(codes == code)
        yield name, rows, Points(points.table.take(rows))


def _default_radii(points: Points) -> tuple[float, float]:
    """In the plane, and along z."""
    if points.errors:
        x, y, *z = (float(np.median(error)) for error in points.errors)
        lateral = float(np.sqrt((x**2 + y**2) / 2))
        return _ERRORS_IN_RADIUS * lateral, _ERRORS_IN_RADIUS * (z[0] if z else lateral)
    measured = nena(points.table) if "frame" in points.table else None
    if measured is None or np.isnan(measured.precision):
        cause = "no frames to measure them by" if measured is None else measured.note
        raise InputError(f"the table has no x_error and y_error, and {cause}; give a radius in nm")
    return (_ERRORS_IN_RADIUS * float(measured.precision),) * 2


def _default_points(positions: list[Floats], radius: float, threads: int) -> int:
    """Rises with the sampling, so that the outskirts of well-sampled sites neither form clusters nor join two.

    The lower quartile is not moved by beads, unless they hold three quarters of the rows.
    """
    counts = core.count_neighbours(positions, radius, _SHARE * _MOST_POINTS, threads)
    return max(int(np.quantile(counts, 0.25)) // _SHARE, _LEAST_POINTS)
