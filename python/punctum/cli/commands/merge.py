"""``punctum merge``: a row for each blink."""

from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.filters import read_where
from punctum.cli.outputs import Outputs, beside
from punctum.cli.shared_options import MaxGap, Overwrite, Table, Where


def merge(
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_merged.parquet]")
    ] = None,
    max_gap: MaxGap = 1,
    radius: Annotated[
        float | None, typer.Option(metavar="NM", help="Join within this distance. [default: four standard errors]")
    ] = None,
    where: Where = None,
    overwrite: Overwrite = False,
) -> None:
    """Join the successive frames of each blink into one row. Correct the drift first."""
    from punctum import merging
    from punctum.io.tables import write
    from punctum.tables.record import record_of

    output = output or beside(table, "_merged.parquet")
    Outputs(inputs=[table], overwrite=overwrite).claim_table(output)
    merged = merging.merge(read_where(table, where), max_gap, radius=radius)
    write(merged, output, overwrite=overwrite)
    record = record_of(merged)["merge"]
    if record["dropped"]:
        print(f"Left out {record['dropped']:,} rows without a frame or a position.")
    print(f"Merged {record['rows'] - record['dropped']:,} localizations into {len(merged):,} blinks: {output}")
