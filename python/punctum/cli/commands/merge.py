from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.options import Overwrite
from punctum.cli.selection import Where
from punctum.cli.tables import Table, beside, check_outputs, load


def merge(
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_merged.parquet]")
    ] = None,
    max_gap: Annotated[int, typer.Option(metavar="N", help="Frames in a row that a blink may miss.")] = 1,
    radius: Annotated[
        float | None, typer.Option(metavar="NM", help="Join within this distance. [default: four standard errors]")
    ] = None,
    where: Where = None,
    overwrite: Overwrite = False,
) -> None:
    """Join the successive frames of each blink into one row. Correct the drift first."""
    from punctum import merging
    from punctum.io.tables import write

    output = output or beside(table, "_merged.parquet")
    check_outputs(table, overwrite, tables=[output])
    merged = merging.merge(load(table, where), max_gap, radius=radius)
    write(merged, output, overwrite=overwrite)
    record = merged.attrs["merge"]
    if record["dropped"]:
        print(f"Left out {record['dropped']:,} rows without a frame or a position.")
    print(f"Merged {record['rows'] - record['dropped']:,} localizations into {len(merged):,} blinks: {output}")
