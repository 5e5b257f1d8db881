from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import options, results
from punctum.cli.groups import option_groups
from punctum.cli.options import Free
from punctum.errors import InputError
from punctum.options.psf import PsfOptions
from punctum.options.setup import describe_psf, names


@option_groups
def fit(
    stack: Annotated[Path, typer.Argument(help="Cropped spots, one a frame, in any movie format.")],
    optics: PsfOptions,
    pixel_size: options.PixelSize = None,
    offset: options.Offset = None,
    electrons_per_count: options.ElectronsPerCount = None,
    read_noise: options.ReadNoise = None,
    em_gain: options.EmGain = None,
    saturation: options.Saturation = None,
    in_photons: Annotated[bool, typer.Option("--in-photons", help="The pixels hold photons, not counts.")] = False,
    method: Annotated[str, typer.Option(metavar="NAME", help="mle, or lsq for least squares.")] = "mle",
    noise: Annotated[str | None, typer.Option(metavar="LAW", help="[default: the one that suits the camera]")] = None,
    free: Free = None,
    initial: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Start of a free parameter, or value of a fixed one. May be repeated."),
    ] = None,
    pair: Annotated[bool, typer.Option("--pair", help="Fit two emitters, and their distance.")] = False,
    channel: options.Channel = None,
    position: options.Position = None,
    z: options.Slice = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The table. [default: STACK_fits.parquet, here]"),
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="The picture. [default: beside the table]")] = None,
    show: Annotated[
        str | None, typer.Option(metavar="FRAMES", help="The spots to draw, such as 0,7. [default: best to worst]")
    ] = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit cropped spots, and draw data, model and residual.

    Example: punctum fit spots.tif --wavelength 670 --na 1.45 --pixel-size 108 --offset 100 --electrons-per-count 0.46
    """
    from punctum import Camera, open_movie, write
    from punctum.fit_figures import check_rows, draw_fits
    from punctum.fitting.stack import describe_fits, fit_stack, read_spots, stack_camera, statistics

    psf, given = optics.psf(), dict(map(_assignment, initial or ()))
    with open_movie(stack, channel=channel, position=position, z=z) as movie:
        output = output or Path(f"{movie.path.resolve().stem}_fits.parquet")
        plot = plot or output.with_suffix(".png")
        results.check_outputs(output, plot, overwrite)
        if show is not None and not all(text.isdecimal() for text in names(show) or ()):
            raise InputError(f"--show {show!r} must be frame numbers from 0, such as 0,7")
        rows = None if show is None else check_rows(map(int, names(show) or ()), len(movie))
        pixel_size = movie.pixel_size if pixel_size is None else pixel_size
        if pixel_size is None:
            raise InputError(f"{stack} does not record its pixel size: give --pixel-size in nm")
        em_gain = movie.em_gain if em_gain is None else em_gain
        camera = stack_camera(
            Camera(pixel_size, offset, electrons_per_count, read_noise, em_gain, saturation), in_photons
        )
        spots = read_spots(movie, stack)

    settings = {"free": names(free), "method": method.lower(), "noise": noise, "initial": given, "threads": threads}
    table = fit_stack(spots, psf, camera, pair, **settings)
    write(table, output, overwrite=overwrite)
    results.save_figure(draw_fits(spots, table, psf, camera, rows), plot, overwrite)
    numbers = ", ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in vars(camera).items() if value)
    print(f"{describe_psf(psf)}\nCamera: {numbers}\n{describe_fits(table)}")
    if (summary := statistics(table)) is not None:
        print()
        results.show(summary)
    print(f"\nWrote {output} and {plot}")


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip().lower().replace("-", "_"), float(value)
    except ValueError:
        raise InputError(f"--initial {text!r} must be like background=5") from None
