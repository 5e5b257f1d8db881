from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import structures
from punctum.cli.groups import option_groups
from punctum.cli.options import Overwrite, Threads
from punctum.cli.selection import Where
from punctum.cli.tables import Table, beside, check_outputs, load
from punctum.errors import InputError


@option_groups
def pick(
    table: Table,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_picked.parquet]")
    ] = None,
    summary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A row for each pick. [default: OUTPUT_summary.csv]")
    ] = None,
    regions: structures.RegionFlags,
    crop: Annotated[bool, typer.Option("--crop", help="Keep each row once, and measure nothing.")] = False,
    outside: Annotated[bool, typer.Option("--outside", help="Keep the rows that lie in no region instead.")] = False,
    density: structures.Density = None,
    axes: structures.Axes = None,
    mix_channels: structures.MixChannels = False,
    max_gap: structures.MaxGap = 1,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Keep the localizations in regions, or filter by density.

    Also writes a row of measurements for each region.
    """
    from punctum import picks as picking
    from punctum.clustering import summarize
    from punctum.io.tables import write

    output = output or beside(table, "_picked.parquet")
    if summary and (crop or outside):
        raise InputError("--summary cannot go with --crop or --outside, which measure nothing")
    if regions.given:
        summary = None if crop or outside else summary or beside(output, "_summary.csv")
    elif summary or crop or outside or not density:
        also = "" if summary or crop or outside else ", or filter with --density"
        raise InputError(f"give regions with --picks, --circle, --rectangle or --polygon{also}")
    check_outputs(table, overwrite, tables=[output, summary])
    rows = load(table, where)
    shapes = regions.shapes(rows)
    kept = structures.thinned(rows, density, threads, axes, mix_channels)
    if summary is None:
        if shapes:
            kept, before = picking.crop(kept, shapes, outside=outside), kept
            if not outside:
                structures.check_inside(kept, before, shapes)
        write(kept, output, overwrite=overwrite)
        print(f"Kept {len(kept):,} of {len(rows):,} rows: {output}")
        return
    picked = picking.pick(kept, shapes)
    structures.check_inside(picked, kept, shapes)
    found = summarize(picked, "pick", max_gap=max_gap, mix_channels=mix_channels)
    write(picked, output, overwrite=overwrite)
    write(found, summary, overwrite=overwrite)
    inside = len(kept) - picked.attrs["selection"][-1]["removed"]
    print(f"{inside:,} of {len(rows):,} rows lie in {picked['pick'].nunique():,} of {len(shapes):,} picks: {output}")
    if len(picked) > inside:
        print(f"Picks overlap, and each lists all its rows: {len(picked) - inside:,} are repeats.")
    print(f"A row for each pick that is not empty: {summary}")
