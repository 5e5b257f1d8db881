from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.options import Overwrite
from punctum.cli.selection import Where
from punctum.cli.tables import Table, beside, check_outputs, load, plot_file


def profile(
    table: Table,
    start: Annotated[tuple[float, float], typer.Option(metavar="X Y", help="Of the line, in nm.")],
    end: Annotated[tuple[float, float], typer.Option(metavar="X Y", help="Of the line, in nm.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_profile.csv]")
    ] = None,
    width: Annotated[float, typer.Option(metavar="NM", help="Of the strip around the line.")] = 100,
    step: Annotated[float | None, typer.Option(metavar="NM", help="Of a bin. [default: 40 to 100 bins]")] = None,
    z_range: Annotated[tuple[float, float] | None, typer.Option(metavar="Z0 Z1", help="The depths to count.")] = None,
    peaks: Annotated[int, typer.Option(metavar="N", help="Fit 1 or 2 Gaussians, for widths and a distance.")] = 0,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
    where: Where = None,
    overwrite: Overwrite = False,
) -> None:
    """Count the localizations along a line, and measure the peaks."""
    from punctum import profiles
    from punctum.io.tables import write

    output = output or beside(table, "_profile.csv")
    check_outputs(table, overwrite, tables=[output], plot=plot)
    found = profiles.profile(load(table, where), start, end, width, step=step, z_range=z_range, peaks=peaks)
    write(found.table, output, overwrite=overwrite)
    if plot:
        plot_file(plot, [found.plot], overwrite)
    print(f"{found}\nA row for each bin: {output}")
