"""``punctum average``: the picks of a table, laid on each other."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.progress import progress_bar
from punctum.cli.shared_options import Axes, By, Overwrite, Plot, Seed, Table, Threads, Where
from punctum.cli.steps import step
from punctum.file_steps.filters import read_where
from punctum.options.steps import AverageOptions


@step(".parquet", gives="table", regroups=True)
def average(
    table: Table,
    *,
    options: AverageOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_average.parquet]")
    ] = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="The pose of each pick. [default: OUTPUT_summary.csv]")
    ] = None,
    plot: Plot = None,
    by: By = None,
    channel: Annotated[str | None, Option(metavar="NAME", help="The one to align by. The others move with it.")] = None,
    axes: Axes = None,
    where: Where = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Align picked particles with no template, and average them."""
    from punctum import particles
    from punctum.io.figures import save_figure
    from punctum.io.tables import write

    output = output or beside(table, "_average.parquet")
    outputs = Outputs(inputs=[table], overwrite=overwrite)
    outputs.claim_table(output)
    summary = outputs.claim_beside(output, summary, "_summary.csv")
    plot = outputs.claim_beside(output, plot, "_plot.png")

    rows = read_where(table, where)
    with progress_bar("Averaging") as progress:
        result = particles.average(
            rows,
            symmetry=options.symmetry,
            by=by,
            channel=channel,
            axes=axes,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    write(result.table, output, overwrite=overwrite)
    write(result.poses, summary, overwrite=overwrite)
    save_figure(result.figure(), plot, overwrite=overwrite)
    print(f"{result}\nThe aligned rows: {output}\nA row for each pick: {summary}\nFigure: {plot}")
