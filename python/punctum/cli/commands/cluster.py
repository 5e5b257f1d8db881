"""``punctum cluster``: the clusters of a table, and their measurements."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Axes, MaxGap, MixChannels, Overwrite, Table, Threads, Where
from punctum.cli.steps import step
from punctum.options.regions import RegionOptions
from punctum.options.steps import ClusterOptions, DensityOptions


@step(".parquet", gives="table")
def cluster(
    table: Table,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_clustered.parquet]")
    ] = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="A row for each cluster. [default: OUTPUT_summary.csv]")
    ] = None,
    options: ClusterOptions,
    axes: Axes = None,
    mix_channels: MixChannels = False,
    max_gap: MaxGap = 1,
    where: Where = None,
    dense: DensityOptions,
    regions: RegionOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Label sites or clusters, and measure each. Correct the drift first."""
    from punctum.file_steps.cluster import cluster_file

    output = output or beside(table, "_clustered.parquet")
    outputs = Outputs(inputs=[table, *regions.files], overwrite=overwrite)
    outputs.claim_table(output)
    summary = outputs.claim_beside(output, summary, "_summary.csv")

    done = cluster_file(
        table,
        output,
        summary,
        radius=options.radius,
        min_points=options.min_points,
        axes=axes,
        mix_channels=mix_channels,
        max_gap=max_gap,
        where=where,
        density=dense.density,
        regions=regions,
        threads=threads,
        overwrite=overwrite,
    )
    for line in done.phrases:
        print(line)
    print(f"{done.members:,} of {done.rows:,} rows are in a cluster: {output}")
    print(f"A row for each cluster: {summary}")
