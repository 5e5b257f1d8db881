import re
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from punctum.cli import options
from punctum.cli.channel_flags import Split

if TYPE_CHECKING:
    from punctum.io.movies import Movie
    from punctum.psf import Psf


class Widths(StrEnum):
    fixed = "fixed"
    one = "one"
    two = "two"


FREE = {Widths.fixed: None, Widths.one: ("sigma",), Widths.two: ("sigma_x", "sigma_y")}


def localize(
    movies: Annotated[list[Path], typer.Argument(metavar="MOVIE...", help="Movie files, or folders of frames.")],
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
    pixel_size: options.PixelSize = None,
    offset: options.Offset = None,
    electrons_per_count: options.ElectronsPerCount = None,
    read_noise: options.ReadNoise = None,
    em_gain: options.EmGain = None,
    saturation: options.Saturation = None,
    sigma: Annotated[
        list[float] | None, typer.Option(metavar="NM", help="Standard deviation of the PSF; once, or for each channel.")
    ] = None,
    psf: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="A 3D calibration: ours, Picasso's, ThunderSTORM's or SMAP's; once, or for each channel.",
        ),
    ] = None,
    z_scale: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="For index mismatch, with --psf. [default: the file's]")
    ] = None,
    widths: Annotated[Widths, typer.Option(help="Fit one or two widths for each spot.")] = Widths.fixed,
    frames: Annotated[str | None, typer.Option(metavar="START:STOP", help="From 0, and without STOP itself.")] = None,
    region: Annotated[str | None, typer.Option(metavar="X,Y,WIDTH,HEIGHT", help="In pixels, from 0.")] = None,
    false_rate: Annotated[float, typer.Option(metavar="RATE", help="False localizations per pixel and frame.")] = 1e-6,
    box: Annotated[int | None, typer.Option(metavar="PIXELS", help="Side of the fitted square.")] = None,
    overlap: Annotated[bool, typer.Option(help="Fit close emitters together, and find those they hide.")] = True,
    check_camera: Annotated[bool, typer.Option(help="Stop if the noise contradicts the camera's numbers.")] = True,
    split: Split = None,
    channel: options.Channel = None,
    position: options.Position = None,
    z: options.Slice = None,
    measure_on: Annotated[
        str | None,
        typer.Option(metavar="N|MOVIE", help="Measure the camera and the PSF on the first N frames, or on that movie."),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="The movie is still being written.")] = False,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="With --follow: the pause that ends the movie.")] = 30,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Of a Dask cluster to do the work.")] = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn movies into tables of localizations.

    Only the pixel size is needed, and only if the file lacks it. The camera and the PSF are measured on the movie.
    Several channels go into one table, with a column that names them. If the run is stopped, the same command
    resumes it.
    """
    from punctum import Camera
    from punctum.channels.layout import open_channels
    from punctum.cli.batch import Task, run_batch
    from punctum.pipelines import Target
    from punctum.pipelines.following import watch

    model = _models(sigma, psf, z_scale)
    settings: dict[str, Any] = {
        "free": FREE[widths],
        "frames": _integers("--frames", frames, ":", "START:STOP", may_be_open=True),
        "region": _integers("--region", region, ",", "X,Y,WIDTH,HEIGHT"),
        "false_rate": false_rate,
        "box": box,
        "overlap": overlap,
        "check_camera": check_camera,
        "split": split,
        "measure_on": int(measure_on) if measure_on and measure_on.isdecimal() else measure_on,
    }
    choices = {"channel": channel, "position": position, "z": z}
    if isinstance(settings["measure_on"], str):
        settings["measure_on"] = open_channels(measure_on, **choices)
    if follow:
        if len(movies) > 1:
            raise ValueError(
                f"--follow takes one movie, not {len(movies)}; the parts of a series are found by themselves"
            )
        settings |= choices | {"follow": wait}
        if output and not output.is_dir():  # refused before the wait, not after it
            Target(output, overwrite)
        next(watch(movies[0], choices, wait), None)
    opened: dict[Path, dict[str | int, Movie]] = {}
    for path in movies:  # the parts of a series are one movie
        channels = open_channels(path, growing=follow, **choices)
        opened.setdefault(next(iter(channels.values())).files[0], channels)
    firsts = [next(iter(channels.values())) for channels in opened.values()]
    chosen = [f"{name}{value}" for name, value in choices.items() if value is not None]
    tasks = []
    for movie, channels, table in zip(
        firsts, opened.values(), _targets([m.path for m in firsts], output, chosen), strict=True
    ):
        size = movie.pixel_size if pixel_size is None else pixel_size
        camera = None if size is None else Camera(size, offset, electrons_per_count, read_noise, em_gain, saturation)
        target = Target(table, overwrite)
        work = partial(target.localize, movie.path if follow else channels, camera, model, threads, **settings)
        tasks.append(Task(movie, target, work, partial(open_channels, movie.path, growing=True, **choices)))
    run_batch(tasks, scheduler, report, threads, overwrite)


def _models(sigmas: list[float] | None, files: list[Path] | None, z_scale: float | None) -> "list[Psf] | None":
    from punctum import Gaussian

    if not files:
        if z_scale is not None:
            raise ValueError(f"--z-scale {z_scale:g} needs a calibration, given with --psf")
        return [Gaussian(sigma) for sigma in sigmas] if sigmas else None
    if sigmas:
        raise ValueError(f"--sigma {sigmas[0]:g} cannot go with --psf {files[0]}, which has its own widths")
    from punctum.io.psfs import load_psf

    return [load_psf(file, z_scale=z_scale) for file in files]


def _integers(flag: str, text: str | None, separator: str, form: str, may_be_open: bool = False) -> Any:
    if text is None:
        return None
    parts = [part.strip() for part in text.split(separator)]
    if len(parts) != form.count(separator) + 1 or not all(
        part.isdecimal() or (may_be_open and not part) for part in parts
    ):
        raise ValueError(f"{flag} {text} must be {form}, in whole numbers from 0")
    return tuple(int(part) if part else None for part in parts)


def _targets(movies: list[Path], output: Path | None, chosen: list[str]) -> list[Path]:
    if output is not None and not output.is_dir():
        if len(movies) > 1:
            raise ValueError(f"--output {output} must be a folder that exists, since there are {len(movies)} movies")
        return [output]
    targets: dict[Path, Path] = {}
    for movie in movies:
        stem = movie.resolve().name if movie.is_dir() else movie.stem.removesuffix(".ome")
        name = "_".join([stem, *(re.sub(r"\W", "", part) for part in chosen), "locs.parquet"])
        if (other := targets.setdefault((output or Path()) / name, movie)) != movie:
            raise ValueError(
                f"{other} and {movie} would both be written to {name}; run them apart, each with its --output"
            )
    return list(targets)
