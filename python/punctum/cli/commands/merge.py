"""``punctum merge``: a row for each blink."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Table, Threads, Where
from punctum.cli.steps import step
from punctum.options.steps import MergeOptions


@step(".parquet", gives="table", regroups=True)
def merge(
    table: Table,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_merged.parquet]")
    ] = None,
    options: MergeOptions,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Join the successive frames of each blink into one row. Correct the drift first."""
    from punctum.file_steps.merge import merge_file

    output = output or beside(table, "_merged.parquet")
    Outputs(inputs=[table], overwrite=overwrite).claim_table(output)
    done = merge_file(table, output, max_gap=options.max_gap, radius=options.radius, where=where, overwrite=overwrite)
    if done.dropped:
        print(f"Left out {done.dropped:,} rows without a frame or a position.")
    print(f"Merged {done.localizations:,} localizations into {done.blinks:,} blinks: {output}")
