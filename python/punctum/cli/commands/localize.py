"""``punctum localize``: movies into tables."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from punctum.cli import options
from punctum.cli.groups import option_groups
from punctum.errors import Argument, InputError
from punctum.options.camera import CameraOptions
from punctum.options.localizing import LocalizeSettings
from punctum.options.psf import PsfOptions
from punctum.options.series import SeriesOptions

if TYPE_CHECKING:
    from punctum.io.movies import Movie


@option_groups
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
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Of a Dask cluster to do the work.")] = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn movies into tables of localizations.

    Only the pixel size is needed, and only if the file lacks it. The camera and the PSF are measured on the movie.
    Several channels go into one table, with a column that names them; give the PSF's options once, or once for each.
    If the run is stopped, the same command resumes it.
    """
    from punctum.cli.batch import Task, run_batch
    from punctum.io.movies.channels import open_channels
    from punctum.pipelines import Target
    from punctum.pipelines.following import watch

    psf = [own.psf() for own in psfs] or None
    if isinstance(settings.measure_on, str):
        settings = replace(settings, measure_on=open_channels(settings.measure_on, **series.choices))
    if follow:
        if len(movies) > 1:
            problem = f" takes one movie, not {len(movies)}; the parts of a series are found by themselves"
            raise InputError(Argument("follow"), problem)
        if output and not output.is_dir():  # refused before the wait, not after it
            Target(output, overwrite)
        next(watch(movies[0], series, wait), None)

    opened: dict[Path, dict[str | int, Movie]] = {}
    for path in movies:  # the parts of a series are one movie
        channels = open_channels(path, growing=follow, **series.choices)
        opened.setdefault(next(iter(channels.values())).files[0], channels)
    first_channels = [next(iter(channels.values())) for channels in opened.values()]
    tables = _table_paths([movie.path for movie in first_channels], output, series)

    tasks = []
    for movie, channels, table in zip(first_channels, opened.values(), tables, strict=True):
        target = Target(table, overwrite)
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
        tasks.append(Task(movie=movie, target=target, work=work, reopen=reopen))
    run_batch(tasks, scheduler, report, threads, overwrite)


def _table_paths(movies: list[Path], output: Path | None, series: SeriesOptions) -> list[Path]:
    if output is not None and not output.is_dir():
        if len(movies) > 1:
            raise InputError(f"--output {output} must be a folder that exists, since there are {len(movies)} movies")
        return [output]
    chosen = [f"{name}{value}" for name, value in series.choices.items() if value is not None]
    targets: dict[Path, Path] = {}
    for movie in movies:
        stem = movie.resolve().name if movie.is_dir() else movie.stem.removesuffix(".ome")
        name = "_".join([stem, *(re.sub(r"\W", "", part) for part in chosen), "locs.parquet"])
        if (other := targets.setdefault((output or Path()) / name, movie)) != movie:
            raise InputError(
                f"{other} and {movie} would both be written to {name}; run them apart, each with its --output"
            )
    return list(targets)
