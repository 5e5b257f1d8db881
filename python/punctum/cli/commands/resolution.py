"""``punctum resolution``: resolution, precision, and a test of the error bars."""

from pathlib import Path
from typing import Annotated

from punctum.cli.display import save_plots
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, Seed, Table, Threads, Where
from punctum.cli.steps import step


@step(".png", writes=("scaled",))
def resolution(
    table: Table,
    plot: Annotated[
        Path | None,
        Option("--plot", "--output", "-o", metavar="FILE", help="Draw all three, as .png, .svg or .pdf."),
    ] = None,
    scaled: Annotated[
        Path | None, Option(metavar="FILE", help="Save the table with its errors scaled to the scatter.")
    ] = None,
    where: Where = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure resolution and precision, and test the error bars.

    The resolution is by Fourier ring correlation (FRC), and the precision by nearest neighbours (NeNA). Give the
    table after drift correction and before merging.
    """
    from punctum.file_steps.resolution import resolution_file

    outputs = Outputs(inputs=[table], overwrite=overwrite)
    outputs.claim_table(scaled)
    outputs.claim_figure(plot)

    done = resolution_file(table, scaled, where=where, seed=seed, threads=threads, overwrite=overwrite)
    print(done)
    error_bars = done.error_bars
    if len(error_bars.by_brightness) > 1:
        print(error_bars.by_brightness.to_string(index=False, float_format="{:.2f}".format))
    if plot:
        save_plots(done.plots, plot, overwrite=overwrite)
