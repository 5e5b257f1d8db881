"""``punctum profile``: the localizations along a line, or along z."""

from pathlib import Path
from typing import Annotated

from punctum.cli.display import save_plots
from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Table, Threads, Where
from punctum.cli.steps import step
from punctum.file_steps.filters import read_where
from punctum.options.pictures import ProfileOptions


@step(".csv")
def profile(
    table: Table,
    *,
    options: ProfileOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_profile.csv]")
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Count localizations along a line or z, and measure the peaks."""
    from punctum import profiles
    from punctum.io.tables import write

    output = output or beside(table, "_profile.csv")
    outputs = Outputs(inputs=[table], overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_figure(plot)

    arguments = options.arguments()
    result = profiles.profile(read_where(table, where), **arguments)
    write(result.table, output, overwrite=overwrite)
    if plot:
        save_plots([result.plot], plot, overwrite=overwrite)
    print(f"{result}\nA row for each bin: {output}")
