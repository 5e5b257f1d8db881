"""``punctum fret``: from a movie of FRET pairs to efficiencies and rates."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from punctum.cli.groups import Only
from punctum.cli.messages import spell_in_report, text_of
from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, Threads
from punctum.cli.steps import step
from punctum.errors import Argument, InputError
from punctum.options.camera import CameraOptions
from punctum.options.localizing import LocalizeSettings
from punctum.options.series import SeriesOptions

if TYPE_CHECKING:
    from punctum.fret import FretAnalysis

_SAME_PLACE = 1  # nm, which allows for the digits that a spreadsheet drops


@step(".html", takes="movie")
def fret(
    movie: Annotated[Path, Positional(metavar="MOVIE", help="With the donor's channel first: left or top.")],
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The page. [default: MOVIE_fret.html]")
    ] = None,
    settings: Annotated[LocalizeSettings, Only("split")],
    channel_map: Annotated[
        Path | None, Option(metavar="FILE", help="From punctum register. [default: found on the molecules]")
    ] = None,
    alternating: Annotated[bool, Option("--alternating", help="The two lasers light the frames in turn.")] = False,
    frame_time: Annotated[
        float | None, Option(metavar="S", help="From one frame of the movie to the next. [default: the file's]")
    ] = None,
    gamma: Annotated[float | None, Option(help="The acceptor's yield over the donor's.")] = None,
    leakage: Annotated[float | None, Option(help="The donor's share in the acceptor's channel.")] = None,
    direct: Annotated[float | None, Option(help="The acceptor's share under the donor's laser.")] = None,
    states: Annotated[int | None, Option(metavar="N", help="[default: as many as the traces show]")] = None,
    selection: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier table of molecules, whose column 'selected' holds.")
    ] = None,
    camera: CameraOptions,
    series: SeriesOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn a FRET movie into efficiencies and rates.

    The movie is split left-right, unless its file holds two channels. With alternating lasers, gamma, leakage and
    direct excitation are measured. Beside the page go OUTPUT_molecules.csv, OUTPUT_traces.csv and OUTPUT_rates.csv.
    """
    from punctum.fret import analyze
    from punctum.fret.saving import save, tables_beside
    from punctum.io.movies.channels import open_channels
    from punctum.reporting import check_page

    channels = open_channels(movie, **series.choices)
    first = next(iter(channels.values()))
    output = output or beside(movie, "_fret.html")
    tables = tables_beside(output)
    files = [file for channel in channels.values() for file in channel.files]
    outputs = Outputs(inputs=[*files, camera.camera_file, channel_map, selection], overwrite=overwrite)
    outputs.claim_file(output)
    check_page(output, overwrite)
    for path in tables.values():
        outputs.claim_table(path)

    result = analyze(
        channels,
        camera.camera(first.pixel_size),
        settings.split or ("left-right" if len(channels) == 1 else None),
        channel_map,
        alternating,
        frame_time=frame_time,
        gamma=gamma,
        leakage=leakage,
        direct=direct,
        threads=threads,
    )
    if selection:
        result = _with_selection(result, selection)
    switching = save(result, output, states=states, title=movie.name, overwrite=overwrite, speller=spell_in_report)
    print(result)
    print(text_of(switching.describe("s" if result.frame_time else "frame")) if switching else "No molecule switches")
    print(f"The page: {output}")
    for name, path in tables.items():
        print(f"The {name}: {path}")


def _with_selection(result: "FretAnalysis", path: Path) -> "FretAnalysis":
    import numpy as np
    import pandas as pd

    try:
        table = pd.read_csv(path, usecols=["x", "y", "selected"], dtype={"x": float, "y": float})
    except ValueError:
        raise InputError(Argument("selection", path), " must be a CSV file with x, y and selected") from None
    places = result.molecules[["x", "y"]]
    if len(table) != len(places) or not np.allclose(table[["x", "y"]], places, rtol=0, atol=_SAME_PLACE):
        raise InputError(Argument("selection", path), " is not the table of molecules of this movie and these options")
    marks = table["selected"].astype(str).str.lower().map({"true": True, "1": True, "false": False, "0": False})
    if marks.isna().any():
        raise InputError(Argument("selection", path), " must have true or false in each row of 'selected'")
    return result.with_selection(marks.to_numpy(bool))
