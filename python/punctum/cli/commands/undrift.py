import warnings
from pathlib import Path
from typing import Annotated

import typer

from punctum.cli.options import Overwrite, Threads
from punctum.cli.selection import Where
from punctum.cli.tables import beside, check_outputs, load, plot_file
from punctum.errors import InputError


def undrift(
    tables: Annotated[
        list[Path], typer.Argument(metavar="TABLE...", help="A table of localizations, or one for each round.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: TABLE_undrifted.parquet]")
    ] = None,
    drift: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the drift too, as .csv or .parquet.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the drift, as .png, .svg or .pdf.")] = None,
    fiducials: Annotated[bool, typer.Option("--fiducials", help="Follow all beads, in place of the sample.")] = False,
    bead: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="Follow the bead at this place, in nm. Repeatable.")
    ] = None,
    max_jump: Annotated[float, typer.Option(metavar="NM", help="The furthest that the sample moves at once.")] = 500,
    where: Where = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Correct the drift, from the localizations or from beads.

    Several tables are successive rounds. They are aligned to the first, and become the channels of one table.
    """
    from punctum.drift import plot_drift, undrift
    from punctum.io.tables import write

    table = tables[0]
    output = output or beside(table, "_undrifted.parquet")
    places = [_place(text) for text in bead or ()]
    for path in tables:
        check_outputs(path, overwrite, tables=[output, drift], plot=plot)
    distinct = len({path.stem for path in tables}) == len(tables)
    rounds = {path.stem if distinct else index: load(path, where) for index, path in enumerate(tables)}
    corrected, curve = undrift(
        rounds if len(tables) > 1 else rounds[table.stem],
        fiducials=places or fiducials,
        max_jump=max_jump,
        threads=threads,
        warn=False,
    )
    if curve.attrs["status"] == "undetermined":
        raise InputError(f"{table}: {curve.attrs['note']}")
    if curve.attrs["note"]:
        warnings.warn(curve.attrs["note"], stacklevel=1)
    write(corrected, output, overwrite=overwrite)
    if drift:
        write(curve, drift, overwrite=overwrite)
    if plot:
        plot_file(plot, [lambda ax: plot_drift(curve, ax)], overwrite)
    for found in curve.attrs.get("fiducials", ()):
        print("Bead at {x:.0f}, {y:.0f} nm: {detections:,} frames, {scatter:.1f} nm about the curve".format(**found))
    for later in curve.attrs.get("rounds", ())[1:]:
        if later["shift"]:
            print(f"Round {later['name']} lay {', '.join(f'{by:.1f}' for by in later['shift'])} nm from the first")
    for axis in "xyz":
        if f"{axis}_error" in curve and (error := curve[f"{axis}_error"].median()) < float("inf"):
            size = curve[axis].max() - curve[axis].min()
            print(f"Drift in {axis}: {f'{size:.1f} nm' if size else 'none found'}, known to {error:.2g} nm")
    print(f"Wrote {len(corrected):,} rows: {output}")


def _place(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--bead {text!r} must be x and y in nm, such as 7360,4930") from None
    return x, y
