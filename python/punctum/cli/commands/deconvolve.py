from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from punctum.cli import options
from punctum.cli.groups import option_groups
from punctum.cli.psf_flags import PsfFlags

if TYPE_CHECKING:
    from punctum.io.hyperstack import Hyperstack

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
    optics: PsfFlags,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: IMAGE_deconvolved.tif, here]")
    ] = None,
    iterations: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="[default: until it would fit noise]")
    ] = None,
    planes: Annotated[bool, typer.Option("--planes", help="Deconvolve each plane of a stack alone, in 2D.")] = False,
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
    import numpy as np

    from punctum import Camera, deconvolution
    from punctum.cli.progress import progress_bar
    from punctum.io.hyperstack import read_hyperstack, write_hyperstack
    from punctum.io.output import check_output

    for_series = {
        "method": method,
        "brightness": brightness,
        "dose": dose,
        "uneven": uneven,
        "flicker": flicker or None,
    }
    for_images = {"tikhonov": tikhonov or None, "total-variation": total_variation or None}
    for name, value in (for_images if bleaching else for_series).items():
        if value is not None:
            raise ValueError(f"--{name} is of no use {'with' if bleaching else 'without'} --bleaching")
    if (uneven or flicker) and (dose is not None or method is Method.fusion):
        raise ValueError("--uneven and --flicker measure the dose, so they go with neither --dose nor --method fusion")
    if method not in (None, Method.monotone) and brightness is None:
        raise ValueError(f"--method {method} counts emitters, so it needs --brightness, the photons of one in a frame")
    output = output or Path(f"{image.stem.removesuffix('.ome')}_deconvolved{'.ome' * ('.ome' in image.suffixes)}.tif")
    if output.suffix.lower() not in (".tif", ".tiff"):
        raise ValueError(f"--output {output} must end in .tif or .tiff")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in (image, optics.file)):
        raise ValueError(f"--output {output} is an input; give another name")
    check_output(output, overwrite)

    stack = read_hyperstack(image, position)
    pixel_size, z_step = (
        stack.pixel_size if pixel_size is None else pixel_size,
        stack.z_step if z_step is None else z_step,
    )
    camera = Camera(
        1 if pixel_size is None else pixel_size, offset, electrons_per_count, read_noise, em_gain, saturation
    )
    time, depth = _roles(stack.meanings, bleaching, planes)
    joined = [axis for axis in (time, depth, stack.meanings.index("Y"), stack.meanings.index("X")) if axis is not None]
    apart = [axis for axis in range(len(stack.meanings)) if axis not in joined]
    shape = tuple(stack.pixels.shape[axis] for axis in joined if axis != time)
    kernels = _kernels(optics, stack, shape, pixel_size, z_step)
    channel = next((i for i, axis in enumerate(apart) if stack.meanings[axis] in "CS"), None)
    common: dict[str, Any] = {"camera": camera, "background": background if bleaching else background or 0}

    def restore(data: Any, kernel: Any, progress: Any) -> tuple[Any, str]:
        running: dict[str, Any] = common | {"seed": seed, "progress": progress}
        if not bleaching:
            penalties: dict[str, Any] = {"tikhonov": tikhonov, "total_variation": total_variation}
            found = deconvolution.deconvolve(data, kernel, iterations, threads, **running, **penalties)
            return found.image, f"{found.iterations} iterations"
        used: Any = (
            deconvolution.estimate_dose(data, smoothing=uneven, by_frame=flicker, **common) if dose is None else dose
        )
        note = f"{np.mean(used):.3g} lifetimes a frame"
        if method is Method.fusion and brightness is not None:
            rate = float(np.mean(used))
            photons = brightness / -np.expm1(-max(rate, 1e-6))
            return deconvolution.fuse(data, kernel, photons, dose=rate, threads=threads, **common), note
        series = deconvolution.deconvolve_series(
            data, kernel, iterations, threads, method=method or "monotone", brightness=brightness, dose=used, **running
        )
        return series.frames, f"{note}, {series.iterations} {'moves' if method is Method.posterior else 'iterations'}"

    source = stack.pixels.transpose(apart + joined)
    with write_hyperstack(output, stack, time if method is Method.fusion else None, overwrite) as result:
        for index in np.ndindex(source.shape[: len(apart)]):
            label = " ".join(
                [image.name, *(f"{stack.axes[axis].lower()}={i}" for axis, i in zip(apart, index, strict=True))]
            )
            kernel = kernels[0 if channel is None else index[channel] % len(kernels)]
            try:
                with progress_bar(label) as progress:
                    result.transpose(apart + joined)[index], note = restore(source[index], kernel, progress)
            except ValueError as error:
                raise ValueError(f"{label}: {error}") from None
            print(f"{label}: {len(shape)}D, {note}", flush=True)
    print(f"wrote {output}")


def _roles(axes: str, bleaching: bool, planes: bool) -> tuple[int | None, int | None]:
    """The axes of the bleaching series and of z. One without a label may be either, and a lone z may be the series."""
    unlabelled = [i for i, letter in enumerate(axes) if letter in "IQ"]
    if len(unlabelled) > 1:
        raise ValueError(f"the image has {len(unlabelled)} axes without a label; save it as an ImageJ hyperstack")
    times, depths = ([i for i, other in enumerate(axes) if other == letter] + unlabelled for letter in "TZ")
    time = next(iter(times + depths), None) if bleaching else None
    if bleaching and time is None:
        raise ValueError(f"--bleaching needs a series of frames, but the image's axes are {axes}")
    return time, None if planes else next((axis for axis in depths if axis != time), None)


def _kernels(
    optics: PsfFlags, stack: "Hyperstack", shape: tuple[int, ...], pixel_size: float | None, z_step: float | None
) -> list[Any]:
    """One PSF for all channels, or one for each."""
    import math
    from dataclasses import replace

    import numpy as np

    from punctum.deconvolution import bead_psf, sample_psf
    from punctum.io.hyperstack import read_hyperstack
    from punctum.io.movies.formats import is_movie

    deep, path = len(shape) == 3, optics.file
    flat = "; to take each plane alone, pass --planes" if deep else ""
    if optics == PsfFlags() or (path and is_movie(path) and optics != PsfFlags(file=path)):
        raise ValueError("give either --psf FILE, or the optics: --wavelength and --na (and --index in 3D), or --sigma")
    if path is None or not is_movie(path):
        if deep and optics.model is None and optics.kind == "airy" and optics.index is not None:
            optics = replace(optics, model="born-wolf")
        model = optics.psf()
        if deep and "z" not in model.own_names:
            raise ValueError(f"a stack needs a PSF with three axes, as from --wavelength, --na and --index{flat}")
        if pixel_size is None or (deep and z_step is None):
            missing = (
                "the distance between its slices; give --z-step" if pixel_size else "its pixel size; give --pixel-size"
            )
            raise ValueError(f"the image does not state {missing} in nm")
        return [sample_psf(model, pixel_size, z_step if deep else None, shape)]

    file = read_hyperstack(path)
    for name, own, wanted in (("pixels", file.pixel_size, pixel_size), ("z steps", file.z_step, deep and z_step)):
        if own and wanted and not math.isclose(own, wanted, rel_tol=0.05):
            raise ValueError(f"{path} has {name} of {own:g} nm, but the image has {name} of {wanted:g} nm")
    pixels = file.pixels[tuple(0 if letter == "1" else slice(None) for letter in file.meanings)]
    axes = file.meanings.replace("1", "")
    kernels = np.moveaxis(pixels, axes.index("C"), 0) if "C" in axes else pixels[None]
    channels = math.prod(n for n, letter in zip(stack.pixels.shape, stack.meanings, strict=True) if letter in "CS")
    if len(kernels) not in (1, channels):
        raise ValueError(f"{path} has {len(kernels)} channels, but the image has {channels}")
    if kernels.ndim - 1 != len(shape):
        raise ValueError(
            f"{path} has shape {kernels.shape[1:]} and the image {shape}, but they need the same number of axes"
            f"{flat or f' (the axes of the image are {stack.axes})'}"
        )
    return [bead_psf(kernel) for kernel in kernels]
