from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.options import Overwrite, Seed, Threads
from punctum.cli.selection import Where
from punctum.cli.tables import Table, check_outputs, load, plot_file


def resolution(
    table: Table,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw all three, as .png, .svg or .pdf.")] = None,
    scaled: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the table with its errors scaled to the scatter.")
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
    from punctum.io.tables import write
    from punctum.resolution import check_error_bars, frc, nena

    check_outputs(table, overwrite, tables=[scaled], plot=plot)
    rows = load(table, where)
    rings, precision, bars = frc(rows, seed=seed, threads=threads), nena(rows), check_error_bars(rows)
    for result in (rings, precision):
        print("\n".join(f"Channel {name}: {part}" for name, part in result.channels.items()) or result)
    print(bars)
    if len(bars.by_brightness) > 1:
        print(bars.by_brightness.to_string(index=False, float_format="{:.2f}".format))
    if scaled:
        write(bars.scale(rows), scaled, overwrite=overwrite)
    if plot:
        plot_file(plot, [rings.plot, precision.plot, bars.plot], overwrite)
