"""``punctum steps``: the number of dyes in each spot, by its bleaching steps."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, Threads
from punctum.cli.steps import step
from punctum.options.kinetics import BleachingOptions


@step(".csv", takes="traces")
def steps(
    traces: Annotated[Path, Positional(metavar="TRACES", help="Intensities, as `punctum traces` writes them.")],
    *,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="[default: TRACES_steps.csv]")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="A .png, .svg or .pdf. [default: OUTPUT_plot.png]")
    ] = None,
    options: BleachingOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Count the dyes in each spot by its bleaching steps."""
    from punctum.file_steps.traces import describe_steps, steps_in_file
    from punctum.io.figures import save_figure
    from punctum.io.tables import write
    from punctum.kinetics import step_figure

    output = output or beside(traces, "_steps.csv")
    plot = plot or beside(output, "_plot.png")
    outputs = Outputs(inputs=[traces], overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_figure(plot)
    outputs.retire(beside(output, "_plot.png"), goes_with=output)

    fit = steps_in_file(traces, options, threads)
    write(fit.table, output, overwrite=overwrite)
    save_figure(step_figure(fit), plot, overwrite=overwrite)
    print(describe_steps(fit))
    print(f"A row for each trace: {output}", f"Figure: {plot}", sep="\n")
