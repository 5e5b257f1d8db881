"""Clusters, and the filter by local density."""

import numpy as np
import pandas as pd

from punctum._core import clusters as core
from punctum.errors import Argument, InputError, MissingArgument
from punctum.resolution import nena
from punctum.selection import keep
from punctum.support.checks import choice, number, thread_count, whole
from punctum.support.types import Floats
from punctum.tables.large import SameTable, Table
from punctum.tables.points import Points
from punctum.tables.record import ChannelClusters, ClusterRecord, inherit, record_of

_ERRORS_IN_RADIUS = 2.5  # trades the share of a site's rows that are kept against parting close sites
_LEAST_POINTS = 3  # a pair is too often chance
_MOST_POINTS = 100  # bounds the time spent on counting neighbours
_NEIGHBOURS_PER_POINT = 10  # by default a core point needs a tenth of the usual number
_MOST_NEIGHBOURS = 2**31 - 2  # the core counts them, and the point itself, in an int


def cluster(
    table: SameTable,
    radius: float | None = None,
    min_points: int | None = None,
    threads: int | None = None,
    *,
    axes: str | None = None,
    mix_channels: bool = False,
) -> SameTable:
    """The table with a column ``cluster``, from 0, and -1 for rows in none. Correct the drift first.

    With neither `radius` nor `min_points`, the clusters are the single sites of `find_sites`. With either, this is
    DBSCAN (Ester et al. 1996). A core point has `min_points` within `radius`, itself included. Core points within
    `radius` of each other share a cluster, and any other point joins the nearest core point within `radius`. The labels
    do not depend on the order of the rows.

    Parameters
    ----------
    table : DataFrame
        Needs x and y.
    radius : float, optional
        In nm. For structures of several molecules, give a radius above the distance between these. With `min_points`
        alone it is 2.5 times the median error, and along z 2.5 times the error in z.
    min_points : int, optional
        With `radius` alone, a tenth of the number that three rows in four have within the radius, but from 3 to 100.
    axes : "xy" or "xyz", optional
        By default z counts if it varies.
    mix_channels : bool, default False
        Otherwise each channel is clustered alone, with its own defaults, and no two share a label.

    Returns
    -------
    DataFrame
        ``attrs["cluster"]["channels"]`` lists each channel's radius, z_radius, min_points and number of clusters.
        The first three are None for single sites.
    """
    if radius is None and min_points is None:
        return _single_sites(table, threads, axes, mix_channels)
    radius = None if radius is None else number("radius", radius, above=0)
    min_points = None if min_points is None else whole("min_points", min_points, 1)
    points = Points(table)
    threads = thread_count(threads)
    record = ClusterRecord(axes=_axes(points, axes), channels=[])
    labels = np.full(len(table), -1, np.int32)
    first_label = 0
    for name, rows, part in points.split_channels(mix_channels):
        positions = [part.column(axis) for axis in _axes(part, axes)]
        has_z = len(positions) == 3
        xy_radius, z_radius = (radius, radius) if radius else _default_radii(part)
        if has_z and z_radius != xy_radius:
            positions[2] = positions[2] * (xy_radius / z_radius)
        core_points = min_points or _default_points(positions, xy_radius, threads)
        found = core.dbscan(positions, xy_radius, core_points, threads)
        del positions
        clusters = int(found.max()) + 1
        labels[rows] = np.where(found < 0, -1, found + first_label) if first_label else found
        first_label += clusters
        record["channels"].append(
            ChannelClusters(
                channel=None if pd.isna(name) else name,
                radius=xy_radius,
                z_radius=z_radius if has_z else None,
                min_points=core_points,
                clusters=clusters,
            )
        )
    result = table.assign(cluster=labels)
    inherit(result, table, cluster=record)
    return result


def _single_sites(table: SameTable, threads: int | None, axes: str | None, mix_channels: bool) -> SameTable:
    from punctum.sites import find_sites

    try:
        labelled, _ = find_sites(table, axes=axes, mix_channels=mix_channels, threads=threads)
    except InputError as error:
        raise error.renamed(precision="radius") from None
    found = record_of(labelled)["sites"]
    channels = [
        ChannelClusters(channel=own["channel"], radius=None, z_radius=None, min_points=None, clusters=own["sites"])
        for own in found["channels"]
    ]
    result = table.assign(cluster=labelled["site"].to_numpy())
    inherit(result, labelled, cluster=ClusterRecord(axes=found["axes"], channels=channels))
    return result


def describe_clusters(table: Table) -> list[str]:
    """A phrase on each channel of the result of `cluster`."""
    channels = record_of(table)["cluster"]["channels"]
    if channels and channels[0]["radius"] is None:
        from punctum.sites import describe_sites

        return describe_sites(table)
    phrases = []
    for found in channels:
        phrase = f"{found['clusters']:,} clusters, from {found['min_points']} points within {found['radius']:.3g} nm"
        if found["z_radius"]:
            phrase += f" ({found['z_radius']:.3g} in z)"
        phrases.append(phrase if found["channel"] is None else f"Channel {found['channel']}: {phrase}")
    return phrases


def filter_by_density(
    table: SameTable,
    radius: float,
    min_neighbours: int,
    threads: int | None = None,
    *,
    axes: str | None = None,
    mix_channels: bool = False,
) -> SameTable:
    """The rows that have at least `min_neighbours` others of their channel within `radius` nm, renumbered from 0.

    `axes` and `mix_channels` are as for `cluster`. The step is listed in ``attrs["selection"]``.
    """
    radius = number("radius", radius, above=0)
    min_neighbours = whole("min_neighbours", min_neighbours, 0, _MOST_NEIGHBOURS)
    points = Points(table)
    threads = thread_count(threads)
    is_kept = np.zeros(len(table), bool)
    for _, rows, part in points.split_channels(mix_channels):
        positions = [part.column(axis) for axis in _axes(part, axes)]
        counts = core.count_neighbours(positions, radius, min_neighbours + 1, threads)  # each point counts itself
        is_kept[rows] = counts > min_neighbours
    return keep(table, is_kept, f"{min_neighbours} or more neighbours within {radius:g} nm")


def _axes(points: Points, axes: str | None) -> str:
    return points.axes if axes is None else choice("axes", axes, ("xy", "xyz"))


def _default_radii(points: Points) -> tuple[float, float]:
    """The radius in the plane, and the one along z."""
    if points.error_axes:
        x, y, *z = (float(np.median(points.whole_error(axis))) for axis in points.error_axes)
        lateral = float(np.sqrt((x**2 + y**2) / 2))
        axial = z[0] if z else lateral
        return _ERRORS_IN_RADIUS * lateral, _ERRORS_IN_RADIUS * axial
    measured = nena(points.table) if "frame" in points.table else None
    if measured is None or np.isnan(measured.precision):
        cause = "no frames to measure them by" if measured is None else measured.note
        raise MissingArgument(f"the table has no x_error and y_error, and {cause}; give ", Argument("radius"), " in nm")
    radius = _ERRORS_IN_RADIUS * float(measured.precision)
    return radius, radius


def _default_points(positions: list[Floats], radius: float, threads: int) -> int:
    """A number that rises with the sampling, so that the outskirts of sites neither form clusters nor join two.

    The lower quartile is not moved by beads, unless they hold three quarters of the rows.
    """
    counts = core.count_neighbours(positions, radius, _NEIGHBOURS_PER_POINT * _MOST_POINTS, threads)
    return max(int(np.quantile(counts, 0.25, overwrite_input=True)) // _NEIGHBOURS_PER_POINT, _LEAST_POINTS)
