"""``punctum deconvolve``: a sharper image, stack or hyperstack."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from punctum.cli.groups import Help, Only
from punctum.cli.messages import text_of
from punctum.cli.outputs import Outputs
from punctum.cli.parsing import Option, Positional
from punctum.cli.progress import progress_bar
from punctum.cli.shared_options import Overwrite, Seed, Threads
from punctum.cli.steps import step
from punctum.errors import Argument, InputError
from punctum.options.camera import CameraOptions
from punctum.options.psf import PsfOptions
from punctum.options.series import SeriesOptions

_Number = float | None


class BleachingMethod(StrEnum):
    monotone = "monotone"
    joint = "joint"
    penalty = "penalty"
    posterior = "posterior"
    fusion = "fusion"


@step(".tif", takes="movie")
def deconvolve(
    image: Annotated[Path, Positional(metavar="IMAGE", help="A TIFF image, stack or hyperstack.")],
    *,
    optics: PsfOptions,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: IMAGE_deconvolved.tif, here]")
    ] = None,
    iterations: Annotated[int | None, Option(metavar="N", min=1, help="[default: until it would fit noise]")] = None,
    planes: Annotated[bool, Option("--planes", help="Deconvolve each plane of a stack alone, in 2D.")] = False,
    volume: Annotated[bool, Option("--volume", help="The frames are z slices, whatever the file says.")] = False,
    z_step: Annotated[_Number, Option(metavar="NM", help="From one slice to the next.")] = None,
    camera: Annotated[CameraOptions, Help(saturation="Pixels this bright may be brighter.")],
    background: Annotated[_Number, Option(metavar="N", help="Photons per pixel that are not the object's.")] = None,
    tikhonov: Annotated[float, Option(metavar="WEIGHT", help="A penalty on bright peaks; try 0.001.")] = 0,
    total_variation: Annotated[float, Option(metavar="WEIGHT", help="A penalty on ripples; try 0.003.")] = 0,
    bleaching: Annotated[bool, Option("--bleaching", help="The frames show one fixed sample as it bleaches.")] = False,
    method: Annotated[BleachingMethod | None, Option(help="For --bleaching. [default: monotone]")] = None,
    brightness: Annotated[
        _Number,
        Option("--dye-brightness", "--brightness", metavar="N", help="Photons of one emitter in a frame."),
    ] = None,
    dose: Annotated[_Number, Option(metavar="D", help="Bleaching lifetimes in a frame. [default: measured]")] = None,
    uneven: Annotated[_Number, Option(metavar="PIXELS", help="Measure a dose that varies over this width.")] = None,
    flicker: Annotated[bool, Option("--flicker", help="Measure a dose for each frame.")] = False,
    series: Annotated[SeriesOptions, Only("position"), Help(position="Which stage position, from 0.")],
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Sharpen an image or a stack by Richardson-Lucy deconvolution.

    Give the PSF by the optics, or with --psf as a TIFF of it or of a bead, or as a calibration. Channels and time
    points are treated one by one.

    Example: punctum deconvolve cell.tif --wavelength 520 --na 1.4 --index 1.515
    """
    from punctum.deconvolution.hyperstacks import Plan, Recipe
    from punctum.deconvolution.psf_choice import choose_psf
    from punctum.io.hyperstack import read_hyperstack, write_hyperstack
    from punctum.support import checks

    recipe = Recipe(
        iterations=iterations,
        planes=planes,
        volume=volume,
        background=background,
        tikhonov=tikhonov,
        total_variation=total_variation,
        bleaching=bleaching,
        method=method.value if method else None,
        brightness=brightness,
        dose=dose,
        uneven=uneven,
        flicker=flicker,
        seed=seed,
    )
    output = output or _default_output(image)
    if output.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(Argument("output", output), " must end in .tif or .tiff")
    Outputs(inputs=[image, optics.file, camera.camera_file], overwrite=overwrite).claim_file(output)

    stack = read_hyperstack(image, _position_number(series))
    if camera.pixel_size is not None:
        stack = replace(stack, pixel_size=camera.pixel_size)
    if z_step is not None:
        stack = replace(stack, z_step=checks.number("z_step", z_step, above=0))
    # A PSF that is given as an image needs no pixel size, but a camera must have one.
    detector = camera.with_pixels_of(1 if stack.pixel_size is None else stack.pixel_size).typical()
    assert detector
    plan = Plan(stack, recipe, image.name)
    kernels = plan.kernels(choose_psf(optics, is_volume=len(plan.shape) == 3), str(optics.file))
    with write_hyperstack(output, stack, plan.fused_axis, overwrite) as result:
        for index in plan.parts():
            with progress_bar(plan.label(index)) as progress:
                note = plan.restore(index, result, kernels, detector, threads, progress)
            print(f"{plan.label(index)}: {text_of(note)}", flush=True)
    print(f"wrote {output}")


def _default_output(image: Path) -> Path:
    suffix = ".ome.tif" if ".ome" in image.suffixes else ".tif"
    return Path(f"{image.stem.removesuffix('.ome')}_deconvolved{suffix}")


def _position_number(series: SeriesOptions) -> int | None:
    """The positions of a hyperstack have no names."""
    if series.position is None:
        return None
    try:
        return int(series.position)
    except ValueError:
        raise InputError(Argument("position", series.position), " must be a number, from 0") from None
