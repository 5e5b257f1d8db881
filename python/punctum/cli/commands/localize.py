"""``punctum localize``: movies into tables."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from punctum.cli.outputs import Outputs
from punctum.cli.shared_options import Overwrite, Threads
from punctum.errors import Argument, InputError
from punctum.options.camera import CameraOptions
from punctum.options.localizing import LocalizeSettings
from punctum.options.psf import PsfOptions
from punctum.options.series import SeriesOptions

if TYPE_CHECKING:
    from punctum.cli.report_files import ReportFiles
    from punctum.io.movies import Movie
    from punctum.pipelines import Target

_Channels = dict[str | int, "Movie"]


def localize(
    movies: Annotated[list[Path], typer.Argument(metavar="MOVIE...", help="Movie files, or folders of frames.")],
    camera: CameraOptions,
    psfs: list[PsfOptions],
    settings: LocalizeSettings,
    series: SeriesOptions,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A .parquet, .csv or .hdf5 (Picasso) file, or a folder. [default: MOVIE_locs.parquet, here]",
        ),
    ] = None,
    report: Annotated[
        bool, typer.Option("--report", help="Also write a drift-corrected table, a picture and a report.")
    ] = False,
    follow: Annotated[bool, typer.Option("--follow", help="The movie is still being written.")] = False,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="With --follow: the pause that ends the movie.")] = 30,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster that is to do the work.")
    ] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn movies into tables of localizations.

    Only the pixel size is needed, and only if the file lacks it. The camera and the PSF are measured on the movie.
    Several channels go into one table, with a column that names them; give the PSF's options once, or once for each.
    If the run is stopped, the same command resumes it.
    """
    from punctum.cli.batch import Task, run_batch
    from punctum.io.movies.channels import open_channels

    psf = [own.psf() for own in psfs] or None
    inputs = [own.file for own in psfs]
    if isinstance(settings.measure_on, str):
        settings = replace(settings, measure_on=open_channels(settings.measure_on, **series.choices))
        inputs += _files_of(settings.measure_on)
    if follow:
        _wait_for_frames(movies, series, wait, output, overwrite)
    recordings = _open_recordings(movies, series, is_growing=follow)
    for channels in recordings:
        inputs += _files_of(channels)

    outputs = Outputs(inputs=inputs, overwrite=overwrite)
    tables = _table_paths([_first(channels).path for channels in recordings], output, series)
    tasks = []
    for channels, table in zip(recordings, tables, strict=True):
        movie = _first(channels)
        target = _claim_target(table, outputs)
        work = partial(
            target.localize,
            movie.path if follow else channels,
            camera.camera(movie.pixel_size),
            psf,
            settings,
            threads,
            series=series,
            follow=wait if follow else None,
        )
        reopen = partial(open_channels, movie.path, growing=True, **series.choices)
        report_files = _claim_report(target, outputs) if report else None
        tasks.append(Task(movie=movie, target=target, work=work, reopen=reopen, report=report_files))
    run_batch(tasks, scheduler=scheduler, threads=threads)


def _wait_for_frames(
    movies: list[Path], series: SeriesOptions, wait: float, output: Path | None, overwrite: bool
) -> None:
    """Returns once the movie that is followed can be opened."""
    from punctum.pipelines.following import watch

    if len(movies) > 1:
        problem = f" takes one movie, not {len(movies)}; the parts of a series are found by themselves"
        raise InputError(Argument("follow"), problem)
    if output and not output.is_dir():  # a bad name is refused before the wait, not after it
        _claim_target(output, Outputs(inputs=movies, overwrite=overwrite))
    next(watch(movies[0], series, wait), None)


def _open_recordings(movies: list[Path], series: SeriesOptions, *, is_growing: bool) -> list[_Channels]:
    """The channels of each movie. The parts of a series count as one movie."""
    from punctum.io.movies.channels import open_channels

    by_first_file: dict[Path, _Channels] = {}
    for path in movies:
        channels = open_channels(path, growing=is_growing, **series.choices)
        by_first_file.setdefault(_first(channels).files[0], channels)
    return list(by_first_file.values())


def _first(channels: _Channels) -> "Movie":
    return next(iter(channels.values()))


def _files_of(channels: _Channels) -> list[Path]:
    return [file for movie in channels.values() for file in movie.files]


def _claim_target(table: Path, outputs: Outputs) -> "Target":
    from punctum.pipelines import Target

    outputs.claim_table(table, may_exist=True)  # the target knows whether a stopped run has left it
    return Target(table, outputs.overwrite)


def _claim_report(target: "Target", outputs: Outputs) -> "ReportFiles":
    from punctum.cli.report_files import ReportFiles

    return ReportFiles(target.path, outputs, is_resumed=target.is_finished)


def _table_paths(movies: list[Path], output: Path | None, series: SeriesOptions) -> list[Path]:
    """The table of each movie. A default name also says which channel, position and slice were chosen."""
    if output is not None and not output.is_dir():
        if len(movies) > 1:
            problem = f" must be a folder that exists, since there are {len(movies)} movies"
            raise InputError(Argument("output", output), problem)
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
