"""``punctum convert``: a table in another format."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, PixelSizeOnly, Threads, Where
from punctum.cli.steps import Values, step
from punctum.errors import Argument, InputError


def _ending(values: Values) -> str:
    from punctum.io.tables.formats import choose_format

    return choose_format(Path("table.parquet"), values["format"]).extension


@step(_ending, gives="table")
def convert(
    source: Annotated[Path, Positional(metavar="IN", help="A table of punctum's or of another program's.")],
    output: Annotated[Path | None, Positional(metavar="[OUT]", help="The same as --output.")] = None,
    *,
    named_output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help=".parquet, .csv, .hdf5 (Picasso) or .smlm (ShareLoc). [default: IN_converted.parquet]",
        ),
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="NAME", help="parquet, csv, thunderstorm, picasso or shareloc. [default: by extension]"),
    ] = None,
    where: Where = None,
    camera: PixelSizeOnly,
    first_frame: Annotated[
        int | None, Option(metavar="N", help="The number of the movie's first frame in IN, if it is unusual.")
    ] = None,
    unit: Annotated[
        str | None, Option(metavar="nm|um|px", help="Of lengths that state none. With px, z is in nm.")
    ] = None,
    columns: Annotated[
        str | None,
        Option(metavar="NAMES", help='Rename some columns of IN, as "X=x [um],5=photons", or list all in order.'),
    ] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a table to another format, and filter it.

    Reads ThunderSTORM, Picasso, SMAP, DECODE, rapidSTORM, SMLM challenge, N-STORM, Elyra, Nanoimager, ShareLoc, PYME,
    storm-analysis, Insight3, smappy, Leica GSD and MINFLUX tables. Conditions use punctum's column names, with lengths
    in nm and frames from 0.
    """
    from punctum.file_steps.convert import convert_file
    from punctum.io.tables.programs.source import CENTRE

    if output and named_output:
        raise InputError("the output is named twice, as ", output, " and as ", Argument("output", named_output))
    output = output or named_output or beside(source, f"_converted{_ending({'format': format})}")
    Outputs(inputs=[source], overwrite=overwrite).claim_table(output, format)
    done = convert_file(
        source,
        output,
        format=format,
        where=where,
        pixel_size=camera.pixel_size,
        first_frame=first_frame,
        unit=unit,
        columns=columns,
        overwrite=overwrite,
    )

    rows = f"{done.kept:,} of {done.rows:,} rows" if where else f"{done.kept:,} rows"
    conventions = done.source
    if not conventions:
        print(f"{output}: {rows}")
        return
    print(f"{output}: {rows} from {conventions['format']}")
    if conventions["origin"] == CENTRE:
        print(f"x and y still count from the {CENTRE}; with --pixel-size they count from its corner")
