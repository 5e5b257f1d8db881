"""``punctum count``: the number of binding sites in each pick, by qPAINT."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import By, MaxGap, Overwrite, Plot, Table, Threads, Where
from punctum.cli.steps import step
from punctum.file_steps.filters import read_where
from punctum.options.steps import CountOptions


@step(".csv", needs=("dark_time", "reference"))
def count(
    table: Table,
    *,
    options: CountOptions,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="Or a table of picks or sites from which to measure it.")
    ] = None,
    by: By = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_counts.csv]")] = None,
    plot: Plot = None,
    max_gap: MaxGap = 1,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Count the binding sites in each pick, by qPAINT."""
    from punctum.io.figures import save_figure
    from punctum.io.tables import write
    from punctum.kinetics import count_figure, count_sites, describe_counts

    output = output or beside(table, "_counts.csv")
    outputs = Outputs(inputs=[table, reference], overwrite=overwrite)
    outputs.claim_table(output)
    plot = outputs.claim_beside(output, plot, "_plot.png")

    counts = count_sites(
        read_where(table, where),
        options.frame_time,
        options.dark_time,
        reference=read_where(reference, where) if reference else None,
        reference_sites=options.reference_sites,
        by=by,
        max_gap=max_gap,
    )
    write(counts, output, overwrite=overwrite)
    save_figure(count_figure(counts), plot, overwrite=overwrite)
    print(*describe_counts(counts), f"A row for each pick: {output}", f"Figure: {plot}", sep="\n")
