"""``punctum learn``: a vectorial PSF, refined on a movie's own blinks."""

from pathlib import Path
from typing import Annotated

from punctum.cli.calibration_files import claim_calibration
from punctum.cli.groups import Help, Only
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option, Positional
from punctum.cli.progress import progress_bar
from punctum.cli.shared_options import Overwrite, Threads
from punctum.errors import Argument, MissingArgument
from punctum.options.camera import CameraOptions
from punctum.options.localizing import LocalizeSettings
from punctum.options.psf import PsfOptions
from punctum.options.series import SeriesOptions


def learn(
    movie: Annotated[Path, Positional(metavar="MOVIE", help="A movie's file, or a folder of frames.")],
    *,
    psf: Annotated[PsfOptions, Only("file", "stage"), Help(file="A vectorial PSF from punctum calibrate.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="An .h5 file; the figure goes beside it. [default: MOVIE_psf.h5, here]"),
    ] = None,
    camera: CameraOptions,
    series: SeriesOptions,
    settings: Annotated[LocalizeSettings, Only("frames", "region", "split", "check_camera")],
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Refine a vectorial PSF on a movie's blinks.

    It learns the depth and the sample's aberrations, so --stage may be rough or left out. The result is for --psf.
    With --split, --channel names the part to measure.
    """
    from punctum import learn_psf, open_movie

    if psf.file is None:
        raise MissingArgument("give ", Argument("psf"), ", from punctum calibrate --model vectorial")
    start = psf.psf_at_any_depth()
    of_file, of_split = (None, series.channel) if settings.split else (series.channel, None)
    opened = open_movie(movie, channel=of_file, position=series.position, z=series.z)
    outputs = Outputs(inputs=[*opened.files, psf.file, camera.camera_file], overwrite=overwrite)
    output, picture = claim_calibration(outputs, output, movie, series.channel)

    with progress_bar("Learning") as progress:
        learnt = learn_psf(
            opened,
            camera.camera(opened.pixel_size),
            start,
            frames=settings.frames,
            region=settings.region,
            split=settings.split,
            channel=of_split,
            check_camera=settings.check_camera,
            threads=threads,
            progress=progress,
        )
    assert learnt.learning
    learnt.learning.save(output, overwrite=overwrite)
    print(f"{learnt.learning}\n  wrote    {output} and {picture}")
