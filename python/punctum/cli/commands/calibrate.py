"""``punctum calibrate``: a 3D PSF from stacks of beads."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from punctum.cli.calibration_files import claim_calibration
from punctum.cli.groups import Only
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option, Positional
from punctum.cli.progress import progress_bar
from punctum.cli.shared_options import Overwrite, Threads
from punctum.options.camera import CameraOptions
from punctum.options.localizing import LocalizeSettings
from punctum.options.psf import PUPIL_OPTIONS, PsfOptions
from punctum.options.series import SeriesOptions


class CalibratedModel(StrEnum):
    spline = "spline"
    astigmatic = "astigmatic"
    vectorial = "vectorial"


def calibrate(
    stacks: Annotated[list[Path], Positional(metavar="STACK...", help="Images of beads, one at each z.")],
    *,
    z_step: Annotated[float, Option(metavar="NM", help="How far the stage moves between slices.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="An .h5 file; the figure goes beside it. [default: STACK_psf.h5, here]"),
    ] = None,
    model: Annotated[
        CalibratedModel, Option(help="A spline takes any shape, and a vectorial PSF serves at any depth.")
    ] = CalibratedModel.spline,
    optics: Annotated[PsfOptions, Only(*PUPIL_OPTIONS)],
    flip_z: Annotated[
        bool | None,
        Option(
            "--flip-z/--no-flip-z",
            help="Let z fall as the slice number rises. [default: a vectorial PSF tells; else not]",
        ),
    ] = None,
    z_scale: Annotated[float, Option(metavar="FACTOR", help="For index mismatch: about 0.8 from oil into water.")] = 1,
    size: Annotated[int | None, Option(metavar="PIXELS", help="Side of the PSF. [default: measured]")] = None,
    camera: Annotated[
        CameraOptions, Only("pixel_size", "offset", "electrons_per_count", "em_gain", "saturation", "camera_file")
    ],
    series: Annotated[SeriesOptions, Only("channel", "position")],
    settings: Annotated[LocalizeSettings, Only("split")],
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure a 3D PSF on stacks of beads, for --psf.

    z is 0 in focus. The vectorial model needs --wavelength, --na, --index and --sample-index; use it with --stage.
    With --split, both halves and their map are measured, for joint fits; or --channel names the one part to measure.
    """
    from punctum import calibration, open_movie

    pupil_optics = optics.optics_for(model.value)
    of_file, of_split = (None, series.channel) if settings.split else (series.channel, None)
    opened = (open_movie(path, channel=of_file, position=series.position) for path in stacks)
    movies = list({movie.files[0]: movie for movie in opened}.values())  # the parts of a series are one stack
    outputs = Outputs(
        inputs=[camera.camera_file, *(file for movie in movies for file in movie.files)], overwrite=overwrite
    )
    output, picture = claim_calibration(outputs, output, stacks[0], of_split)

    stated_sizes = {movie.pixel_size for movie in movies}
    common_size = stated_sizes.pop() if len(stated_sizes) == 1 else None
    with progress_bar("Calibrating") as progress:
        psf = calibration.calibrate(
            movies,
            camera.camera(common_size),
            z_step,
            model.value,
            optics=pupil_optics,
            flip_z=flip_z,
            z_scale=z_scale,
            size=size,
            split=settings.split,
            channel=of_split,
            threads=threads,
            progress=progress,
        )
    assert psf.calibration
    psf.calibration.save(output, overwrite=overwrite)
    print(f"{psf.calibration}\n  wrote    {output} and {picture}")
