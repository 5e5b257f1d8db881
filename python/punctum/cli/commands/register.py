from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import options
from punctum.cli.channel_flags import Split
from punctum.cli.tables import beside, check_outputs, plot_file
from punctum.errors import InputError


def register(
    moving: Annotated[
        Path, typer.Argument(metavar="MOVING", help="Beads as a table or a movie, or a saved map (.json).")
    ],
    reference: Annotated[
        Path | None, typer.Argument(metavar="[REFERENCE]", help="The same beads, unless MOVING has both channels.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The map. [default: MOVING_map.json]")
    ] = None,
    apply: Annotated[
        list[Path] | None, typer.Option(metavar="TABLE", help="Map it to TABLE_registered.parquet. Repeatable.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the residuals: .png, .svg or .pdf.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="shift, affine, quadratic or cubic. [default: cross-validated]")
    ] = None,
    channel: Annotated[str | None, typer.Option(metavar="NAME", help="The channel that moves.")] = None,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="The reference channel. [default: the first]")] = None,
    split: Split = None,
    pixel_size: options.PixelSize = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find the map between two channels from beads, and apply it.

    Apply it before correcting the drift.
    """
    from punctum import Camera, read, registration, write

    saved = moving.suffix.lower() == ".json"
    if saved and any((reference, output, model, to, split)):
        raise InputError(f"{moving} is a finished map, which takes only --apply, --channel and --plot")
    if not saved and (output := output or beside(moving, "_map.json")).suffix.lower() != ".json":
        raise InputError(f"{output}: a map's name must end in .json")
    tables = apply or []
    targets = [beside(table, "_registered.parquet") for table in tables]
    for source in filter(None, [moving, reference, *tables]):
        check_outputs(source, overwrite, tables=targets, image=output, plot=plot)
    if saved:
        found = registration.load_map(moving)
    else:
        camera = None if pixel_size is None else Camera(pixel_size)
        # With two inputs, --channel is for the tables of --apply, unless --to shows that the beads have channels too.
        of_beads = channel if reference is None or to else None
        found = registration.register(
            moving, reference, model=model, channel=of_beads, to=to, camera=camera, split=split, threads=threads
        )
    print(found)
    if output:
        found.save(output, overwrite=overwrite)
        print(f"Wrote the map: {output}")
    if plot:
        plot_file(plot, [found.plot, found.plot_errors], overwrite)
    for table, target in zip(tables, targets, strict=True):
        moved = found.apply(read(table, pixel_size=pixel_size), channel)
        write(moved, target, overwrite=overwrite)
        outside = moved.attrs["registration"][-1]["extrapolated"]
        print(f"Wrote {len(moved):,} rows, {outside:,} of them extrapolated: {target}")
