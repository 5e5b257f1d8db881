"""``punctum localize``: movies into tables."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Overwrite, Threads
from punctum.cli.steps import step
from punctum.errors import Argument, InputError, Message, MissingArgument
from punctum.options.camera import CameraOptions
from punctum.options.localizing import LocalizeSettings
from punctum.options.psf import PsfOptions
from punctum.options.series import SeriesOptions

if TYPE_CHECKING:
    from punctum.io.movies import Movie

_Channels = dict[str | int, "Movie"]


@step(".parquet", takes="movie", gives="table")
def localize(
    movies: Annotated[list[Path], Positional(metavar="MOVIE...", help="Movie files, or folders of frames.")],
    camera: CameraOptions,
    psfs: list[PsfOptions],
    settings: LocalizeSettings,
    series: SeriesOptions,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="A .parquet, .csv or .hdf5 (Picasso) file, or a folder. [default: MOVIE_locs.parquet, here]",
        ),
    ] = None,
    share_camera: Annotated[bool, Option(help="Movies of one camera and setting share one measurement of it.")] = True,
    report: Annotated[
        bool, Option("--report", help="Also write a drift-corrected table, a picture and a report.")
    ] = False,
    follow: Annotated[bool, Option("--follow", help="The movie is still being written.")] = False,
    wait: Annotated[float, Option(metavar="SECONDS", help="With --follow: the pause that ends the movie.")] = 30,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask cluster that is to do the work.")] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn movies into tables of localizations.

    Only the pixel size is needed, and only if the file lacks it. The camera and the PSF are measured on the movie.
    Several channels go into one table, with a column that names them; give the PSF's options once, or once for each.
    If the run is stopped or a movie fails, the same command does what is left.
    """
    from punctum.cli.batch import Task, claim_files, run_batch, share_cameras
    from punctum.cli.report_files import ReportFiles
    from punctum.io.movies.channels import open_channels
    from punctum.pipelines import Target
    from punctum.support import checks

    checks.number("wait", wait, above=0)
    psf = [own.psf() for own in psfs] or None
    inputs = [*movies, camera.camera_file, *(own.file for own in psfs)]
    if isinstance(settings.measure_on, str):
        settings = replace(settings, measure_on=open_channels(settings.measure_on, **series.choices))
        inputs += _files_of(settings.measure_on)
    if follow:
        _wait_for_frames(movies, settings, series, wait, output, overwrite)
    recordings, unopened = _open_recordings(movies, series, is_growing=follow)
    for channels in recordings:
        inputs += _files_of(channels)
    _check_room_for(len(recordings) + len(unopened), output)

    outputs = Outputs(inputs=inputs, overwrite=overwrite)
    tables = _table_paths([_first(channels).path for channels in recordings], output, series)
    tasks = []
    for channels, table in zip(recordings, tables, strict=True):
        outputs.claim_table(table, is_resumable=True)
        task = Task(
            channels=channels,
            camera=camera.camera(_first(channels).pixel_size),
            psf=psf,
            settings=settings,
            series=series,
            follow=wait if follow else None,
            target=Target(table, overwrite),
            report_files=ReportFiles(table, outputs),
            needs_report=report,
        )
        tasks.append(task)
    tasks = claim_files(tasks, is_whole_batch=not unopened)
    if share_camera:
        tasks = share_cameras(tasks, threads)
    run_batch(tasks, unopened, scheduler=scheduler, threads=threads)
    if follow:
        print(f"The movie has not changed for {wait:g} s. If it goes on, the same command does the rest.")


def _wait_for_frames(
    movies: list[Path],
    settings: LocalizeSettings,
    series: SeriesOptions,
    wait: float,
    output: Path | None,
    overwrite: bool,
) -> None:
    """Returns once the movie that is followed can be opened."""
    from punctum.pipelines import Target
    from punctum.pipelines.following import wait_for_frames

    if len(movies) > 1:
        problem = f" takes one movie, not {len(movies)}; the parts of a series are found by themselves"
        raise InputError(Argument("follow"), problem)
    if output and not output.is_dir():  # a bad name is refused before the wait, not after it
        Target(output, overwrite)
    wait_for_frames(movies[0], settings, series, wait)


def _open_recordings(
    movies: list[Path], series: SeriesOptions, *, is_growing: bool
) -> tuple[list[_Channels], list[Message]]:
    """The channels of each movie, and the errors of those of a batch that are damaged.

    The parts of a series count as one movie. A name that is mistyped, or a choice that is missing, is refused at once.
    """
    from punctum.io.movies.channels import open_channels

    by_first_file: dict[Path, _Channels] = {}
    unopened: list[Message] = []
    for path in movies:
        try:
            channels = open_channels(path, growing=is_growing, **series.choices)
            _first(channels)[:1]  # a file may open and yet have no readable frame
        except (InputError, OSError) as error:
            if len(movies) == 1 or isinstance(error, FileNotFoundError | MissingArgument):
                raise
            unopened.append(Message(error))
        else:
            by_first_file.setdefault(_first(channels).files[0], channels)
    return list(by_first_file.values()), unopened


def _first(channels: _Channels) -> "Movie":
    return next(iter(channels.values()))


def _files_of(channels: _Channels) -> list[Path]:
    return [file for movie in channels.values() for file in movie.files]


def _check_room_for(movies: int, output: Path | None) -> None:
    if movies > 1 and output is not None and not output.is_dir():
        raise InputError(Argument("output", output), f" must be a folder that exists, since there are {movies} movies")


def _table_paths(movies: list[Path], output: Path | None, series: SeriesOptions) -> list[Path]:
    """The table of each movie. A default name also says which channel, position and slice were chosen."""
    if output is not None and not output.is_dir():
        return [output]
    folder = output or Path()
    chosen = [re.sub(r"\W", "", f"{name}{value}") for name, value in series.choices.items() if value is not None]
    movie_of_table: dict[Path, Path] = {}
    for movie in movies:
        stem = movie.resolve().name if movie.is_dir() else movie.stem.removesuffix(".ome")
        name = "_".join([stem, *chosen, "locs.parquet"])
        other = movie_of_table.setdefault(folder / name, movie)
        if other != movie:
            problem = f"{other} and {movie} would both be written to {name}"
            raise InputError(problem, "; run them apart, each with its ", Argument("output"))
    return list(movie_of_table)
