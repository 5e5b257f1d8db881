"""``punctum report``: one page on the quality of a table."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option
from punctum.cli.shared_options import Overwrite, PixelSizeOnly, Table, Threads, Where
from punctum.cli.steps import step
from punctum.errors import InputError
from punctum.options.series import SeriesOptions


@step(".html")
def report(
    table: Table,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: TABLE_report.html]")
    ] = None,
    movie: Annotated[
        Path | None, Option("--movie", metavar="MOVIE", help="The raw movie, for the artifact map.")
    ] = None,
    undrift: Annotated[bool, Option(help="Show the table without its drift. The file stays as it is.")] = True,
    where: Where = None,
    camera: PixelSizeOnly,
    series: SeriesOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one page that says how far to believe a table.

    The table may be punctum's or another program's. Give it before merging.
    """
    from punctum import open_movie
    from punctum.cli.messages import spell_in_report
    from punctum.cli.report_files import describe_report
    from punctum.file_steps.report import report_file

    if movie is None and series != SeriesOptions():
        raise InputError("--channel, --position and --z-slice choose a part of --movie; to choose rows, use --where")
    inputs = [table]
    frames = None
    if movie is not None:
        frames = open_movie(movie, **series.choices)
        inputs += frames.files
    output = output or beside(table, "_report.html")
    Outputs(inputs=inputs, overwrite=overwrite).claim_file(output)

    result = report_file(
        table,
        output,
        movie=frames,
        undrift=undrift,
        where=where,
        pixel_size=camera.pixel_size,
        threads=threads,
        speller=spell_in_report,
        overwrite=overwrite,
    )
    print(f"{table.name}: {len(result.table):,} localizations")
    print(describe_report(result))
    print(f"  wrote    {output}")
