from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from punctum.cli import options
from punctum.errors import InputError


class Kind(StrEnum):
    spline = "spline"
    astigmatic = "astigmatic"


def calibrate(
    stacks: Annotated[list[Path], typer.Argument(metavar="STACK...", help="Images of beads, one at each z.")],
    z_step: Annotated[float, typer.Option(metavar="NM", help="How far the stage moves between slices.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="An .h5 file; the figure goes beside it. [default: STACK_psf.h5, here]"),
    ] = None,
    model: Annotated[Kind, typer.Option(help="A spline takes any shape.")] = Kind.spline,
    z_scale: Annotated[
        float, typer.Option(metavar="FACTOR", help="For index mismatch: about 0.8 from oil into water.")
    ] = 1,
    size: Annotated[int | None, typer.Option(metavar="PIXELS", help="Side of the PSF. [default: measured]")] = None,
    pixel_size: options.PixelSize = None,
    offset: options.Offset = None,
    electrons_per_count: options.ElectronsPerCount = None,
    em_gain: options.EmGain = None,
    saturation: options.Saturation = None,
    channel: options.Channel = None,
    position: options.Position = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure a 3D PSF on stacks of beads, for --psf.

    z rises with the slice number, and is 0 in focus. Look at the figure before you trust the result.
    """
    from punctum import Camera, calibration, open_movie
    from punctum.cli.progress import progress_bar
    from punctum.io.output import check_output

    # The parts of a series are one stack.
    opened = (open_movie(path, channel=channel, position=position) for path in stacks)
    movies = list({movie.files[0]: movie for movie in opened}.values())
    if output is None or output.is_dir():
        output = (output or Path()) / f"{stacks[0].resolve().stem.removesuffix('.ome')}_psf.h5"
    if output.suffix.lower() not in (".h5", ".hdf5"):
        raise InputError(f"--output {output} must end in .h5")
    picture = output.with_suffix(".png")
    for target in (output, picture):
        check_output(target, overwrite)
    if pixel_size is None and len(stated := {movie.pixel_size for movie in movies}) == 1:
        pixel_size = stated.pop()
    camera = None if pixel_size is None else Camera(pixel_size, offset, electrons_per_count, None, em_gain, saturation)

    with progress_bar("Calibrating") as progress:
        psf = calibration.calibrate(
            movies, camera, z_step, model.value, z_scale=z_scale, size=size, threads=threads, progress=progress
        )
    assert psf.calibration
    psf.calibration.save(output, overwrite=overwrite)
    print(f"{psf.calibration}\n  wrote    {output} and {picture}")
