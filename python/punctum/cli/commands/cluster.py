"""``punctum cluster``: the clusters of a table, and their measurements."""

from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.filters import keep_dense, keep_inside, read_where
from punctum.cli.outputs import Outputs, beside
from punctum.cli.shared_options import Axes, Density, MaxGap, MixChannels, Overwrite, Table, Threads, Where
from punctum.options.regions import RegionOptions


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
        float | None, typer.Option(metavar="NM", help="Of DBSCAN. [default: single sites, with no radius]")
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
    """Label sites or clusters, and measure each. Correct the drift first."""
    from punctum import clustering
    from punctum.io.tables import write

    output = output or beside(table, "_clustered.parquet")
    outputs = Outputs(inputs=[table, *regions.files], overwrite=overwrite)
    outputs.claim_table(output)
    summary = outputs.claim_beside(output, summary, "_summary.csv")

    rows = read_where(table, where)
    shapes = regions.shapes(rows)
    rows = keep_dense(rows, density, axes=axes, mix_channels=mix_channels, threads=threads)
    rows = keep_inside(rows, shapes)
    rows = clustering.cluster(rows, radius, min_points, threads, axes=axes, mix_channels=mix_channels)
    clusters = clustering.summarize(rows, max_gap=max_gap, mix_channels=mix_channels)
    write(rows, output, overwrite=overwrite)
    write(clusters, summary, overwrite=overwrite)

    for line in clustering.describe_clusters(rows):
        print(line)
    print(f"{(rows['cluster'] >= 0).sum():,} of {len(rows):,} rows are in a cluster: {output}")
    print(f"A row for each cluster: {summary}")
