from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import structures
from punctum.cli.groups import option_groups
from punctum.cli.options import Overwrite, Threads
from punctum.cli.selection import Where
from punctum.cli.tables import Table, beside, check_outputs, load


@option_groups
def cluster(
    table: Table,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_clustered.parquet]")
    ] = None,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A row for each cluster. [default: OUTPUT_summary.csv]")
    ] = None,
    radius: Annotated[
        float | None, typer.Option(metavar="NM", help="[default: 2.5 times the median error, for single sites]")
    ] = None,
    min_points: Annotated[
        int | None, typer.Option(metavar="N", help="Within the radius of a core point. [default: by the sampling]")
    ] = None,
    axes: structures.Axes = None,
    mix_channels: structures.MixChannels = False,
    max_gap: structures.MaxGap = 1,
    where: Where = None,
    density: structures.Density = None,
    regions: structures.RegionFlags,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Label clusters with DBSCAN, and measure each. Correct the drift first."""
    from punctum import clustering
    from punctum.io.tables import write
    from punctum.picks import crop

    output = output or beside(table, "_clustered.parquet")
    summary = summary or beside(output, "_summary.csv")
    check_outputs(table, overwrite, tables=[output, summary])
    rows = load(table, where)
    shapes = regions.shapes(rows)
    rows = structures.thinned(rows, density, threads, axes, mix_channels)
    if shapes:
        structures.check_inside(inside := crop(rows, shapes), rows, shapes)
        rows = inside
    rows = clustering.cluster(rows, radius, min_points, threads, axes=axes, mix_channels=mix_channels)
    found = clustering.summarize(rows, max_gap=max_gap, mix_channels=mix_channels)
    write(rows, output, overwrite=overwrite)
    write(found, summary, overwrite=overwrite)
    for used in rows.attrs["cluster"]["channels"]:
        channel = "" if used["channel"] is None else f"Channel {used['channel']}: "
        depth = f" ({used['z_radius']:.3g} in z)" if used["z_radius"] else ""
        settings = f"{used['min_points']} points within {used['radius']:.3g} nm{depth}"
        print(f"{channel}{used['clusters']:,} clusters, from {settings}")
    print(f"{(rows['cluster'] >= 0).sum():,} of {len(rows):,} rows are in a cluster: {output}")
    print(f"A row for each cluster: {summary}")
