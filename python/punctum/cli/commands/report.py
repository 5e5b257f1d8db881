from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import options
from punctum.cli.selection import Where
from punctum.cli.tables import Table, beside
from punctum.errors import InputError


def report(
    table: Table,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_report.html]")
    ] = None,
    movie: Annotated[
        Path | None, typer.Option("--movie", metavar="MOVIE", help="The raw movie, for the artifact map.")
    ] = None,
    undrift: Annotated[bool, typer.Option(help="Show the table without its drift. The file stays as it is.")] = True,
    where: Where = None,
    pixel_size: options.PixelSize = None,
    channel: options.Channel = None,
    position: options.Position = None,
    z: options.Slice = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write one page that says how far to believe a table.

    The table may be punctum's or another program's. Give it before merging.
    """
    from punctum import open_movie, read, reporting
    from punctum.cli.reports import describe
    from punctum.selection import select

    output = output or beside(table, "_report.html")
    reporting.check_page(output, overwrite)
    if movie is None and (channel, position, z) != (None, None, None):
        raise InputError("--channel, --position and --z choose a part of --movie; to choose rows, use --where")
    frames = None if movie is None else open_movie(movie, channel=channel, position=position, z=z)
    rows = select(read(table, pixel_size=pixel_size), where)
    result = reporting.report(
        rows, output, movie=frames, undrift=undrift, title=table.name, threads=threads, overwrite=overwrite
    )
    print(f"{table.name}: {len(rows):,} localizations\n{describe(result)}\n  wrote    {output}")
