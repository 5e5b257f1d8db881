"""``punctum rings``: the size and the labelling of picked nuclear pores, or other rings."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Axes, By, Overwrite, Plot, Seed, Table, Threads, Where
from punctum.cli.steps import step
from punctum.file_steps.filters import read_where
from punctum.options.steps import RingOptions


@step(".csv")
def rings(
    table: Table,
    *,
    options: RingOptions,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_rings.csv]")] = None,
    plot: Plot = None,
    by: By = None,
    channel: Annotated[str | None, Option(metavar="NAME", help="The one to fit, if there are several.")] = None,
    axes: Axes = None,
    where: Where = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure the radius, separation and labelling of picked rings."""
    from punctum.io.figures import save_figure
    from punctum.io.tables import write
    from punctum.particles import fit_rings

    output = output or beside(table, "_rings.csv")
    outputs = Outputs(inputs=[table], overwrite=overwrite)
    outputs.claim_table(output)
    plot = outputs.claim_beside(output, plot, "_plot.png")

    rows = read_where(table, where)
    result = fit_rings(
        rows, options.corners, copies=options.copies, by=by, channel=channel, axes=axes, seed=seed, threads=threads
    )
    write(result.table, output, overwrite=overwrite)
    save_figure(result.figure(), plot, overwrite=overwrite)
    print(f"{result}\nA row for each pick: {output}\nFigure: {plot}")
