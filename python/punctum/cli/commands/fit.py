"""``punctum fit``: cropped spots, fitted one by one."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from punctum.cli.display import print_table
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option, Positional
from punctum.cli.shared_options import Free, Overwrite, Threads, listed
from punctum.errors import Argument, InputError, MissingArgument
from punctum.options.camera import CameraOptions
from punctum.options.psf import PsfOptions
from punctum.options.series import SeriesOptions
from punctum.options.setup import describe_psf

if TYPE_CHECKING:
    from punctum.imaging.camera import Camera
    from punctum.io.movies import Movie


def fit(
    stack: Annotated[Path, Positional(help="Cropped spots, one a frame, in any movie format.")],
    *,
    optics: PsfOptions,
    camera: CameraOptions,
    in_photons: Annotated[bool, Option("--in-photons", help="The pixels hold photons, not counts.")] = False,
    method: Annotated[str, Option(metavar="NAME", help="mle, or lsq for least squares.")] = "mle",
    noise: Annotated[str | None, Option(metavar="LAW", help="[default: the one that suits the camera]")] = None,
    free: Free = None,
    initial: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Start of a free parameter, or value of a fixed one. May be repeated."),
    ] = None,
    pair: Annotated[bool, Option("--pair", help="Fit two emitters, and their distance.")] = False,
    series: SeriesOptions,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The table. [default: STACK_fits.parquet, here]"),
    ] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="The picture. [default: beside the table]")] = None,
    show: Annotated[
        str | None, Option(metavar="FRAMES", help="The spots to draw, such as 0,7. [default: best to worst]")
    ] = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit cropped spots, and draw data, model and residual.

    Example: punctum fit spots.tif --wavelength 670 --na 1.45 --pixel-size 108 --offset 100 --electrons-per-count 0.46
    """
    from punctum import open_movie, write
    from punctum.fit_figures import check_rows, draw_fits
    from punctum.fitting.stack import describe_fits, fit_stack, read_spots, stack_camera, statistics
    from punctum.io.figures import save_figure

    psf = optics.psf()
    starts = dict(_assignment(text) for text in initial or ())
    with open_movie(stack, **series.choices) as movie:
        output = output or Path(f"{movie.path.resolve().stem}_fits.parquet")
        outputs = Outputs(inputs=[*movie.files, optics.file, camera.camera_file], overwrite=overwrite)
        outputs.claim_table(output)
        plot = outputs.claim_beside(output, plot, ".png")
        shown = None if show is None else check_rows(_frame_numbers(show), len(movie))
        detector = stack_camera(_stated_camera(camera, movie, stack), in_photons)
        spots = read_spots(movie, stack)

    table = fit_stack(
        spots,
        psf,
        detector,
        pair=pair,
        free=listed(free),
        method=method.lower(),
        noise=noise,
        initial=starts,
        threads=threads,
    )
    write(table, output, overwrite=overwrite)
    save_figure(draw_fits(spots, table, psf, detector, shown), plot, overwrite=overwrite)

    numbers = [f"{name.replace('_', ' ')} {value:g}" for name, value in vars(detector).items() if value]
    print(describe_psf(psf))
    print(f"Camera: {', '.join(numbers)}")
    print(describe_fits(table))
    summary = statistics(table)
    if summary is not None:
        print()
        print_table(summary)
    print(f"\nWrote {output} and {plot}")


def _stated_camera(options: CameraOptions, movie: "Movie", stack: Path) -> "Camera":
    """The options, with the pixel size and the EM gain from the file where they are left out."""
    from punctum.io.pixel_sizes import warn_of_conflict

    if options.em_gain is None:
        options = replace(options, em_gain=movie.em_gain)
    camera = options.camera(movie.pixel_size)
    if camera is None:
        raise MissingArgument(f"{stack} does not record its pixel size: give ", Argument("pixel_size"), " in nm")
    warn_of_conflict(stack, camera.pixel_size, movie.pixel_size)
    return camera.typical()  # the spots' places on the sensor are not known


def _frame_numbers(text: str) -> list[int]:
    words = listed(text) or []
    if not all(word.isdecimal() for word in words):
        raise InputError(Argument("show", text), " must be frame numbers from 0, such as 0,7")
    return [int(word) for word in words]


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().lower().replace("-", "_"), float(value)
    except ValueError:
        raise InputError(Argument("initial", text), " must be like background=5") from None
