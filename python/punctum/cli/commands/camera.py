"""``punctum camera``: a camera file from dark and lit frames."""

from pathlib import Path
from typing import Annotated

from punctum.cli.calibration_files import claim_calibration
from punctum.cli.groups import Only
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option, Positional
from punctum.cli.progress import progress_bar
from punctum.cli.shared_options import Overwrite, Threads
from punctum.options.camera import CameraOptions
from punctum.options.series import SeriesOptions


def camera(
    dark: Annotated[Path, Positional(metavar="DARK", help="Frames without light, best 1,000 or more.")],
    lit: Annotated[
        list[Path] | None,
        Positional(metavar="[LIT]...", help="Movies of anything that keeps still, lit evenly or not."),
    ] = None,
    *,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="An .h5 file; the figure goes beside it. [default: DARK_camera.h5, here]"),
    ] = None,
    known: Annotated[CameraOptions, Only("em_gain", "saturation")],
    series: Annotated[SeriesOptions, Only("channel", "position")],
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a camera file from dark and lit frames.

    It holds offset, read noise, gain and hot pixels, and is for --camera.
    Record all frames with the settings of your movies. Without lit frames, the gain is measured on each movie.
    """
    from punctum import open_movie
    from punctum.sensors import calibrate_camera

    darkness, *opened = (open_movie(path, **series.choices) for path in (dark, *(lit or ())))
    # The parts of a series are one movie, and a pattern such as *.tif may name the dark frames again.
    lights = {movie.files[0]: movie for movie in opened if movie.files[0] != darkness.files[0]}
    outputs = Outputs(inputs=[file for movie in (darkness, *opened) for file in movie.files], overwrite=overwrite)
    output, picture = claim_calibration(outputs, output, dark, series.channel, "camera")

    with progress_bar("Calibrating") as progress:
        calibration = calibrate_camera(
            darkness,
            list(lights.values()),
            em_gain=known.em_gain,
            saturation=known.saturation,
            threads=threads,
            progress=progress,
        )
    calibration.save(output, overwrite=overwrite)
    print(f"{calibration}\nWrote {output} and {picture}")
