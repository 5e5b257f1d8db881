"""``punctum colours``: each row's dye, by its ratio."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Table, Threads, Where
from punctum.cli.steps import step
from punctum.errors import InputError
from punctum.options.steps import ColourOptions


@step(".parquet", gives="table")
def colours(
    table: Table,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_colours.parquet]")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the ratios, as .png, .svg or .pdf.")] = None,
    options: ColourOptions,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Tell dyes apart by their ratios in two channels.

    The table is that of localize with a calibration of both channels. Merge its blinks first.
    Each dye becomes a channel, and a doubtful row gets none.
    """
    from punctum.file_steps.colours import assign_colours_file

    output = output or beside(table, "_colours.parquet")
    arguments = options.arguments()
    outputs = Outputs(inputs=[table], overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_figure(plot)
    try:
        lines = assign_colours_file(table, output, plot=plot, where=where, overwrite=overwrite, **arguments)
    except InputError as error:
        raise error.renamed(ratios="dye", dyes="dye") from None
    print(*lines, f"Wrote {output}", sep="\n")
