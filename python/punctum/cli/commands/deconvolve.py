from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from punctum.cli import options
from punctum.cli.groups import option_groups
from punctum.errors import InputError
from punctum.options.psf import PsfOptions

if TYPE_CHECKING:
    from punctum.io.hyperstack import Hyperstack
    from punctum.psf import Psf

_Number = float | None


class Method(StrEnum):
    monotone = "monotone"
    joint = "joint"
    penalty = "penalty"
    posterior = "posterior"
    fusion = "fusion"


@option_groups
def deconvolve(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="A TIFF image, stack or hyperstack.")],
    optics: PsfOptions,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: IMAGE_deconvolved.tif, here]")
    ] = None,
    iterations: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="[default: until it would fit noise]")
    ] = None,
    planes: Annotated[bool, typer.Option("--planes", help="Deconvolve each plane of a stack alone, in 2D.")] = False,
    volume: Annotated[bool, typer.Option("--volume", help="The frames are z slices, whatever the file says.")] = False,
    pixel_size: options.PixelSize = None,
    z_step: Annotated[_Number, typer.Option(metavar="NM", help="From one slice to the next.")] = None,
    offset: options.Offset = None,
    electrons_per_count: options.ElectronsPerCount = None,
    read_noise: options.ReadNoise = None,
    em_gain: options.EmGain = None,
    saturation: Annotated[_Number, typer.Option(metavar="COUNTS", help="Pixels this bright may be brighter.")] = None,
    background: Annotated[
        _Number, typer.Option(metavar="N", help="Photons per pixel that are not the object's.")
    ] = None,
    tikhonov: Annotated[float, typer.Option(metavar="WEIGHT", help="A penalty on bright peaks; try 0.001.")] = 0,
    total_variation: Annotated[float, typer.Option(metavar="WEIGHT", help="A penalty on ripples; try 0.003.")] = 0,
    bleaching: Annotated[
        bool, typer.Option("--bleaching", help="The frames show one fixed sample as it bleaches.")
    ] = False,
    method: Annotated[Method | None, typer.Option(help="For --bleaching. [default: monotone]")] = None,
    brightness: Annotated[_Number, typer.Option(metavar="N", help="Photons of one emitter in a frame.")] = None,
    dose: Annotated[
        _Number, typer.Option(metavar="D", help="Bleaching lifetimes in a frame. [default: measured]")
    ] = None,
    uneven: Annotated[
        _Number, typer.Option(metavar="PIXELS", help="Measure a dose that varies over this width.")
    ] = None,
    flicker: Annotated[bool, typer.Option("--flicker", help="Measure a dose for each frame.")] = False,
    position: Annotated[int | None, typer.Option(metavar="N", help="Which stage position, from 0.")] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Sharpen an image or a stack by Richardson-Lucy deconvolution.

    Give the PSF by the optics, or with --psf as a TIFF of it or of a bead, or as a calibration. Channels and time
    points are treated one by one.

    Example: punctum deconvolve cell.tif --wavelength 520 --na 1.4 --index 1.515
    """
    from dataclasses import replace

    from punctum import Camera
    from punctum.cli.progress import progress_bar
    from punctum.deconvolution.hyperstacks import Plan, Recipe
    from punctum.io.hyperstack import read_hyperstack, write_hyperstack
    from punctum.io.output import check_output

    recipe = Recipe(
        iterations,
        planes,
        volume,
        background,
        tikhonov,
        total_variation,
        bleaching,
        method,
        brightness,
        dose,
        uneven,
        flicker,
        seed,
    )
    output = output or Path(f"{image.stem.removesuffix('.ome')}_deconvolved{'.ome' * ('.ome' in image.suffixes)}.tif")
    if output.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"--output {output} must end in .tif or .tiff")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in (image, optics.file)):
        raise InputError(f"--output {output} is an input; give another name")
    check_output(output, overwrite)

    stack = read_hyperstack(image, position)
    stack = replace(
        stack,
        pixel_size=stack.pixel_size if pixel_size is None else pixel_size,
        z_step=stack.z_step if z_step is None else z_step,
    )
    side = 1 if stack.pixel_size is None else stack.pixel_size
    camera = Camera(side, offset, electrons_per_count, read_noise, em_gain, saturation)
    plan = Plan(stack, recipe, image.name)
    kernels = plan.kernels(_psf(optics, len(plan.shape) == 3), str(optics.file))
    with write_hyperstack(output, stack, plan.fused_axis, overwrite) as result:
        for index in plan.parts():
            with progress_bar(plan.label(index)) as progress:
                note = plan.restore(index, result, kernels, camera, threads, progress)
            print(f"{plan.label(index)}: {note}", flush=True)
    print(f"wrote {output}")


def _psf(optics: PsfOptions, deep: bool) -> "Psf | Hyperstack":
    from dataclasses import replace

    from punctum.io.hyperstack import read_hyperstack
    from punctum.io.movies.formats import is_movie

    image = optics.file if optics.file and is_movie(optics.file) else None
    if optics == PsfOptions() or (image and optics != PsfOptions(file=image)):
        raise InputError("give either --psf FILE, or the optics: --wavelength and --na (and --index in 3D), or --sigma")
    if image:
        return read_hyperstack(image)
    if deep and not (optics.model or optics.file) and optics.kind == "airy" and optics.index is not None:
        optics = replace(optics, model="born-wolf")
    return optics.psf()
