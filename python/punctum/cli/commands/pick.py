"""``punctum pick``: the rows of a table that lie in regions, or in dense places."""

from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.filters import check_some_inside, keep_dense, read_where
from punctum.cli.outputs import Outputs, beside
from punctum.cli.shared_options import Axes, Density, MaxGap, MixChannels, Overwrite, Table, Threads, Where
from punctum.errors import Argument, InputError, MissingArgument
from punctum.options.regions import RegionOptions

_GIVE_REGIONS = "give regions with --picks, --circle, --rectangle or --polygon"


def pick(
    table: Table,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_picked.parquet]")
    ] = None,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A row for each pick. [default: OUTPUT_summary.csv]")
    ] = None,
    regions: RegionOptions,
    crop: Annotated[bool, typer.Option("--crop", help="Keep each row once, and measure nothing.")] = False,
    outside: Annotated[bool, typer.Option("--outside", help="Keep the rows that lie in no region instead.")] = False,
    density: Density = None,
    axes: Axes = None,
    mix_channels: MixChannels = False,
    max_gap: MaxGap = 1,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Keep the localizations in regions, or filter by density.

    Also writes a row of measurements for each region.
    """
    from punctum import picks
    from punctum.clustering import summarize
    from punctum.io.tables import write
    from punctum.tables.record import record_of

    if summary and (crop or outside):
        other = Argument("crop" if crop else "outside")
        raise InputError(Argument("summary"), " cannot go with ", other, ", which measures nothing")
    if not regions.is_given and (summary or crop or outside):
        raise MissingArgument(_GIVE_REGIONS)
    if not regions.is_given and not density:
        raise MissingArgument(_GIVE_REGIONS, ", or filter with ", Argument("density"))
    output = output or beside(table, "_picked.parquet")
    if regions.is_given and not (crop or outside):
        summary = summary or beside(output, "_summary.csv")
    outputs = Outputs(inputs=[table, *regions.files], overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_table(summary)
    outputs.retire(beside(output, "_summary.csv"), goes_with=output)

    rows = read_where(table, where)
    shapes = regions.shapes(rows)
    dense = keep_dense(rows, density, axes=axes, mix_channels=mix_channels, threads=threads)
    if summary is None:
        kept = picks.crop(dense, shapes, outside=outside) if shapes else dense
        if shapes and not outside:
            check_some_inside(kept, dense, shapes)
        write(kept, output, overwrite=overwrite)
        print(f"Kept {len(kept):,} of {len(rows):,} rows: {output}")
        return

    picked = picks.pick(dense, shapes)
    check_some_inside(picked, dense, shapes)
    measurements = summarize(picked, "pick", max_gap=max_gap, mix_channels=mix_channels)
    write(picked, output, overwrite=overwrite)
    write(measurements, summary, overwrite=overwrite)
    inside = len(dense) - record_of(picked)["selection"][-1]["removed"]
    print(f"{inside:,} of {len(rows):,} rows lie in {picked['pick'].nunique():,} of {len(shapes):,} picks: {output}")
    if len(picked) > inside:
        print(f"Picks overlap, and each lists all its rows: {len(picked) - inside:,} are repeats.")
    print(f"A row for each pick that is not empty: {summary}")
