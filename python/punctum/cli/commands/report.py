"""``punctum report``: one page on the quality of a table."""

from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.filters import select_where
from punctum.cli.outputs import Outputs, beside
from punctum.cli.shared_options import Overwrite, PixelSizeOnly, Table, Threads, Where
from punctum.errors import InputError
from punctum.options.series import SeriesOptions


def report(
    table: Table,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_report.html]")
    ] = None,
    movie: Annotated[
        Path | None, typer.Option("--movie", metavar="MOVIE", help="The raw movie, for the artifact map.")
    ] = None,
    undrift: Annotated[bool, typer.Option(help="Show the table without its drift. The file stays as it is.")] = True,
    where: Where = None,
    camera: PixelSizeOnly,
    series: SeriesOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one page that says how far to believe a table.

    The table may be punctum's or another program's. Give it before merging.
    """
    from punctum import open_movie, read, reporting
    from punctum.cli.messages import spell_in_report
    from punctum.cli.report_files import describe_report

    if movie is None and series != SeriesOptions():
        raise InputError("--channel, --position and --z choose a part of --movie; to choose rows, use --where")
    inputs = [table]
    frames = None
    if movie is not None:
        frames = open_movie(movie, **series.choices)
        inputs += frames.files
    output = output or beside(table, "_report.html")
    Outputs(inputs=inputs, overwrite=overwrite).claim_file(output)
    reporting.check_page(output, overwrite)

    rows = select_where(read(table, pixel_size=camera.pixel_size), where)
    result = reporting.report(rows, movie=frames, undrift=undrift, title=table.name, threads=threads)
    result.save(output, overwrite=overwrite, speller=spell_in_report)
    print(f"{table.name}: {len(rows):,} localizations")
    print(describe_report(result))
    print(f"  wrote    {output}")
