"""``punctum cluster``: the clusters of a table, and their measurements."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from punctum.cli.filters import check_some_inside, keep_dense, read_where
from punctum.cli.outputs import Outputs, beside
from punctum.cli.shared_options import Axes, Density, MaxGap, MixChannels, Overwrite, Table, Threads, Where
from punctum.options.regions import RegionOptions

if TYPE_CHECKING:
    from punctum.tables.record import ChannelClusters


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
    axes: Axes = None,
    mix_channels: MixChannels = False,
    max_gap: MaxGap = 1,
    where: Where = None,
    density: Density = None,
    regions: RegionOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Label clusters with DBSCAN, and measure each. Correct the drift first."""
    from punctum import clustering
    from punctum.io.tables import write
    from punctum.picks import crop
    from punctum.tables.record import record_of

    output = output or beside(table, "_clustered.parquet")
    summary = summary or beside(output, "_summary.csv")
    outputs = Outputs(inputs=[table, *regions.files], overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_table(summary)
    outputs.retire(beside(output, "_summary.csv"), goes_with=output)

    rows = read_where(table, where)
    shapes = regions.shapes(rows)
    rows = keep_dense(rows, density, axes=axes, mix_channels=mix_channels, threads=threads)
    if shapes:
        inside = crop(rows, shapes)
        check_some_inside(inside, rows, shapes)
        rows = inside
    rows = clustering.cluster(rows, radius, min_points, threads, axes=axes, mix_channels=mix_channels)
    clusters = clustering.summarize(rows, max_gap=max_gap, mix_channels=mix_channels)
    write(rows, output, overwrite=overwrite)
    write(clusters, summary, overwrite=overwrite)

    for channel in record_of(rows)["cluster"]["channels"]:
        print(_describe(channel))
    print(f"{(rows['cluster'] >= 0).sum():,} of {len(rows):,} rows are in a cluster: {output}")
    print(f"A row for each cluster: {summary}")


def _describe(found: "ChannelClusters") -> str:
    line = f"{found['clusters']:,} clusters, from {found['min_points']} points within {found['radius']:.3g} nm"
    if found["z_radius"]:
        line += f" ({found['z_radius']:.3g} in z)"
    if found["channel"] is None:
        return line
    return f"Channel {found['channel']}: {line}"
