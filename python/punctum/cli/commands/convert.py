"""punctum convert"""

from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.options import Overwrite, PixelSize
from punctum.cli.selection import Where


def convert(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A table of punctum's or of another program's.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help=".parquet, .csv, .hdf5 (Picasso) or .smlm (ShareLoc).")],
    format: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="parquet, csv, thunderstorm, picasso or shareloc. [default: by extension]"),
    ] = None,
    where: Where = None,
    pixel_size: PixelSize = None,
    first_frame: Annotated[
        int | None, typer.Option(metavar="N", help="The number of the movie's first frame in IN, if it is unusual.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(metavar="nm|um|px", help="Of x and y, in a CSV of no known program.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Convert a table to another format, and filter it.

    Reads ThunderSTORM, Picasso, SMAP, DECODE, rapidSTORM, SMLM challenge, N-STORM, Elyra, Nanoimager and ShareLoc
    tables. Conditions use punctum's column names, with lengths in nm and frames from 0.
    """
    from punctum.io.tables import TableWriter, read
    from punctum.io.tables.programs.source import CENTRE
    from punctum.selection import select

    with TableWriter(output, format, overwrite=overwrite) as writer:
        table = read(source, pixel_size=pixel_size, first_frame=first_frame, unit=unit)
        kept = select(table, where)
        writer.attrs = kept.attrs
        writer.append(kept)
    found = table.attrs.get("source", {})
    origin = f" from {found['format']}" if "format" in found else ""
    print(f"{output}: {len(kept):,}{f' of {len(table):,}' if where else ''} rows{origin}")
    if found.get("origin") == CENTRE:
        print(f"x and y still count from the {CENTRE}; with --pixel-size they count from its corner")
