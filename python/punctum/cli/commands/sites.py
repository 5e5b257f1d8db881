"""``punctum sites``: the single binding sites of a table."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Axes, MaxGap, MixChannels, Overwrite, Table, Threads, Where
from punctum.cli.steps import step
from punctum.file_steps.filters import keep_inside, read_where
from punctum.options.regions import RegionOptions
from punctum.options.steps import SiteOptions


@step(".parquet", gives="table")
def sites(
    table: Table,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_sites.parquet]")
    ] = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="A row for each site. [default: OUTPUT_summary.csv]")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="A .png, .svg or .pdf. [default: OUTPUT_plot.png]")
    ] = None,
    options: SiteOptions,
    axes: Axes = None,
    mix_channels: MixChannels = False,
    max_gap: MaxGap = 1,
    where: Where = None,
    regions: RegionOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Find single binding sites, each with its error. Correct the drift first."""
    from punctum.io.figures import save_figure
    from punctum.io.tables import write
    from punctum.sites import describe_sites, find_sites, site_figure

    output = output or beside(table, "_sites.parquet")
    outputs = Outputs(inputs=[table, *regions.files], overwrite=overwrite)
    outputs.claim_table(output)
    summary = outputs.claim_beside(output, summary, "_summary.csv")
    plot = outputs.claim_beside(output, plot, "_plot.png")

    rows = read_where(table, where)
    rows = keep_inside(rows, regions.shapes(rows))
    labelled, found = find_sites(
        rows, precision=options.precision, axes=axes, mix_channels=mix_channels, max_gap=max_gap, threads=threads
    )
    write(labelled, output, overwrite=overwrite)
    write(found, summary, overwrite=overwrite)
    save_figure(site_figure(labelled, found), plot, overwrite=overwrite)

    for line in describe_sites(found):
        print(line)
    print(f"{(labelled['site'] >= 0).sum():,} of {len(labelled):,} rows belong to a site: {output}")
    print(f"A row for each site: {summary}\nFigure: {plot}")
