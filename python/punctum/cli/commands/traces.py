"""``punctum traces``: the brightness of still molecules in each frame."""

from pathlib import Path
from typing import Annotated

from punctum.cli.outputs import Outputs, beside
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, Threads
from punctum.cli.steps import step
from punctum.options.camera import CameraOptions
from punctum.options.kinetics import TraceOptions
from punctum.options.series import SeriesOptions


@step(".csv", takes="movie", gives="traces")
def traces(
    movie: Annotated[Path, Positional(metavar="MOVIE", help="Molecules that are fixed to the sample.")],
    *,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="[default: MOVIE_traces.csv]")] = None,
    positions: Annotated[
        Path | None, Option(metavar="TABLE", help="A row a molecule, with x and y. [default: found in the movie]")
    ] = None,
    options: TraceOptions,
    camera: CameraOptions,
    series: SeriesOptions,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure each molecule's photons in each frame.

    The traces have a row a molecule and frame, and OUTPUT_molecules.csv gets the positions.
    """
    from punctum import open_movie, read
    from punctum.file_steps.traces import describe_traces, measure_traces, write_traces

    frames = open_movie(movie, **series.choices)
    output = output or beside(movie, "_traces.csv")
    molecules_file = beside(output, "_molecules.csv")
    outputs = Outputs(inputs=[*frames.files, positions, camera.camera_file], overwrite=overwrite)
    outputs.claim_table(output)
    outputs.claim_table(molecules_file)

    known = camera.camera(frames.pixel_size)
    places = read(positions, pixel_size=known.pixel_size if known else None) if positions else None
    found = measure_traces(frames, places, known, options, threads)
    write_traces(found, output, molecules_file, overwrite=overwrite)
    print(f"{movie.name}: {describe_traces(found, options)}")
    print(f"The traces: {output}\nThe positions: {molecules_file}")
