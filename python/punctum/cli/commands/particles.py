"""``punctum particles``: a pick around each particle of a size."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Plot, Table, Threads, Where
from punctum.cli.steps import step
from punctum.errors import Argument, InputError, MissingArgument
from punctum.file_steps.filters import keep_inside, read_where
from punctum.options.regions import RegionOptions
from punctum.options.steps import ParticleOptions


@step(".parquet", gives="table", regroups=True, needs=("diameter", "similar"))
def particles(
    table: Table,
    *,
    options: ParticleOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_particles.parquet]")
    ] = None,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="A row for each pick. [default: OUTPUT_summary.csv]")
    ] = None,
    plot: Plot = None,
    where: Where = None,
    regions: RegionOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Pick all particles of a size, or those like some examples."""
    from punctum.clustering import summarize
    from punctum.io.figures import save_figure
    from punctum.io.tables import write
    from punctum.particles import describe_particles, find_particles, particle_figure
    from punctum.picks import pick

    diameter, similar = options.diameter, options.similar
    if similar and not regions.is_given:
        raise MissingArgument(
            Argument("similar"), " needs three or more regions, from ", Argument("picks"), " or typed"
        )
    output = output or beside(table, "_particles.parquet")
    outputs = Outputs(inputs=[table, *regions.files], overwrite=overwrite)
    outputs.claim_table(output)
    summary = outputs.claim_beside(output, summary, "_summary.csv")
    plot = outputs.claim_beside(output, plot, "_plot.png")

    rows = read_where(table, where)
    shapes = regions.shapes(rows)
    rows = rows if similar else keep_inside(rows, shapes)
    try:
        picked = find_particles(rows, diameter, like=pick(rows, shapes) if similar else None, threads=threads)
    except InputError as error:
        raise error.renamed(like="similar") from None
    if picked.empty:
        raise InputError(describe_particles(picked))
    write(picked, output, overwrite=overwrite)
    write(summarize(picked, "pick"), summary, overwrite=overwrite)
    save_figure(particle_figure(rows, picked), plot, overwrite=overwrite)
    print(f"{describe_particles(picked)}, with {len(picked):,} of {len(rows):,} rows: {output}")
    print(f"A row for each pick: {summary}\nFigure: {plot}")
