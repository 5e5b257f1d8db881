"""A stack with labelled axes, deconvolved part by part: each channel, time point or plane by itself."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from punctum.deconvolution.bleaching import deconvolve_series
from punctum.deconvolution.dose import estimate_dose
from punctum.deconvolution.fusion import fuse
from punctum.deconvolution.kernels import bead_psf, sample_psf
from punctum.deconvolution.operators import Array
from punctum.deconvolution.restoration import deconvolve
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.io.hyperstack import Hyperstack
from punctum.psf import Psf
from punctum.support.types import Progress

Index = tuple[int, ...]


@dataclass(frozen=True)
class Recipe:
    """The settings of ``punctum deconvolve``, by the names of its options."""

    iterations: int | None = None
    planes: bool = False
    volume: bool = False
    background: float | None = None
    tikhonov: float = 0
    total_variation: float = 0
    bleaching: bool = False
    method: str | None = None
    brightness: float | None = None
    dose: float | None = None
    uneven: float | None = None
    flicker: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for_series = {name: getattr(self, name) for name in ("method", "brightness", "dose", "uneven")}
        for_series["flicker"] = self.flicker or None
        for_images = {name: getattr(self, name) or None for name in ("tikhonov", "total_variation", "volume")}
        for name, value in (for_images if self.bleaching else for_series).items():
            if value is not None:
                option = name.replace("_", "-")
                raise InputError(f"--{option} is of no use {'with' if self.bleaching else 'without'} --bleaching")
        if self.planes and self.volume:
            raise InputError("give --planes or --volume, not both")
        if (self.uneven or self.flicker) and (self.dose is not None or self.method == "fusion"):
            raise InputError(
                "a dose that varies (--uneven, --flicker) is measured, so it goes with neither a given dose nor fusion"
            )
        if self.method not in (None, "monotone") and self.brightness is None:
            raise InputError(
                f"the method {self.method} counts emitters, so it needs the brightness (--brightness) of one, "
                "in photons a frame"
            )


class Plan:
    """Which axes of a stack are deconvolved together. Errors name the stack by `name`.

    Attributes
    ----------
    shape : tuple of int
        Of the image or volume that the PSF blurs.
    fused_axis : int or None
        The axis that has length 1 in the result.
    """

    def __init__(self, stack: Hyperstack, recipe: Recipe, name: str) -> None:
        self.stack, self.recipe, self.name = stack, recipe, name
        time, depth = _roles(axes := stack.meanings, recipe)
        joined = [axis for axis in (time, depth, axes.index("Y"), axes.index("X")) if axis is not None]
        self._apart = [axis for axis in range(len(axes)) if axis not in joined]
        self._order = self._apart + joined
        self.shape = tuple(stack.pixels.shape[axis] for axis in joined if axis != time)
        self.fused_axis = time if recipe.method == "fusion" else None

    def parts(self) -> Iterator[Index]:
        return np.ndindex(*(self.stack.pixels.shape[axis] for axis in self._apart))

    def label(self, part: Index) -> str:
        places = (f"{self.stack.axes[axis].lower()}={i}" for axis, i in zip(self._apart, part, strict=True))
        return " ".join([self.name, *places])

    def kernels(self, psf: Psf | Hyperstack, name: str) -> list[Array]:
        """One for all channels, or one for each, from a model or from images called `name`."""
        deep, pixel_size, z_step = len(self.shape) == 3, self.stack.pixel_size, self.stack.z_step
        flat = "; or take each plane alone (--planes)" if deep else ""
        if isinstance(psf, Psf):
            if deep and "z" not in psf.own_names:
                raise InputError(
                    f"a stack needs a PSF with three axes, such as Born-Wolf (--wavelength, --na, --index){flat}"
                )
            if pixel_size is None:
                raise InputError("the image does not state its pixel size; give --pixel-size in nm")
            if deep and z_step is None:
                raise InputError(
                    "the image does not state the distance between its slices; give the z step (--z-step) in nm"
                )
            return [sample_psf(psf, pixel_size, z_step if deep else None, self.shape)]

        for what, own, wanted in (("pixels", psf.pixel_size, pixel_size), ("z steps", psf.z_step, deep and z_step)):
            if own and wanted and not math.isclose(own, wanted, rel_tol=0.05):
                raise InputError(f"{name} has {what} of {own:g} nm, but the image has {what} of {wanted:g} nm")
        pixels = psf.pixels[tuple(0 if letter == "1" else slice(None) for letter in psf.meanings)]
        axes = psf.meanings.replace("1", "")
        kernels = np.moveaxis(pixels, axes.index("C"), 0) if "C" in axes else pixels[None]
        channels = math.prod(self.stack.pixels.shape[axis] for axis in self._apart if self.stack.meanings[axis] in "CS")
        if len(kernels) not in (1, channels):
            raise InputError(f"{name} has {len(kernels)} channels, but the image has {channels}")
        if kernels.ndim - 1 != len(self.shape):
            raise InputError(
                f"{name} has shape {kernels.shape[1:]} and the image {self.shape}, but they need the same number of "
                f"axes{flat or f' (the axes of the image are {self.stack.axes})'}"
            )
        return [bead_psf(kernel) for kernel in kernels]

    def restore(
        self,
        part: Index,
        result: NDArray[np.float32],
        kernels: list[Array],
        camera: Camera,
        threads: int | None,
        progress: Progress,
    ) -> str:
        """Fills one part of `result`, which has the stack's axes, and says in a few words what it took."""
        channel = next((i for axis, i in zip(self._apart, part, strict=True) if self.stack.meanings[axis] in "CS"), 0)
        data, kernel = self.stack.pixels.transpose(self._order)[part], kernels[channel % len(kernels)]
        try:
            result.transpose(self._order)[part], note = _restore(data, kernel, self.recipe, camera, threads, progress)
        except ValueError as error:
            raise InputError(f"{self.label(part)}: {error}") from None
        return f"{len(self.shape)}D, {note}"

    def restore_all(self, kernels: list[Array], camera: Camera, progress: Progress) -> tuple[Hyperstack, list[str]]:
        """The whole result in memory, and the note on each part."""
        stack, parts, notes = self.stack, list(self.parts()), list[str]()
        result = np.empty([1 if axis == self.fused_axis else n for axis, n in enumerate(stack.pixels.shape)], "f4")

        def overall(done: int, total: int | None) -> None:
            progress(*((done, total) if len(parts) == 1 else (len(notes), len(parts))))

        for part in parts:
            overall(0, None)
            notes.append(self.restore(part, result, kernels, camera, None, overall))
        return labelled(result, stack.axes, stack.pixel_size, stack.z_step), notes


def labelled(pixels: NDArray[Any], axes: str, pixel_size: float | None, z_step: float | None) -> Hyperstack:
    """Pixels that come from no file, with what `write_hyperstack` needs to store their calibration for ImageJ."""
    tags: dict[str, Any] = {"ome": False, "imagej": True}
    metadata: dict[str, Any] = {}
    if pixel_size:
        tags["resolution"] = (1e3 / pixel_size,) * 2
        metadata = {"unit": "um"} | ({"spacing": z_step / 1e3} if z_step else {})
    return Hyperstack(pixels, axes, pixel_size, z_step, tags, metadata)


def _roles(axes: str, recipe: Recipe) -> tuple[int | None, int | None]:
    """The axes of the bleaching series and of z. One without a label may be either, and a lone z may be the series."""
    unlabelled = [i for i, letter in enumerate(axes) if letter in "IQ"]
    if len(unlabelled) > 1:
        raise InputError(f"the image has {len(unlabelled)} axes without a label; save it as an ImageJ hyperstack")
    times, depths = ([i for i, other in enumerate(axes) if other == letter] + unlabelled for letter in "TZ")
    if not (times or depths) and (recipe.bleaching or recipe.volume):
        option = "--bleaching needs a series of frames" if recipe.bleaching else "--volume needs a stack of slices"
        raise InputError(f"{option}, but the image's axes are {axes}")
    time = (times + depths)[0] if recipe.bleaching else None
    depths += times * recipe.volume
    return time, None if recipe.planes else next((axis for axis in depths if axis != time), None)


def _restore(
    data: NDArray[Any], kernel: Array, recipe: Recipe, camera: Camera, threads: int | None, progress: Progress
) -> tuple[Array, str]:
    common: dict[str, Any] = {"camera": camera, "background": recipe.background}
    running: dict[str, Any] = common | {"seed": recipe.seed, "progress": progress}
    if not recipe.bleaching:
        running |= {name: getattr(recipe, name) or 0 for name in ("background", "tikhonov", "total_variation")}
        found = deconvolve(data, kernel, recipe.iterations, threads, **running)
        return found.image, f"{found.iterations} iterations"
    dose: Any = recipe.dose
    if dose is None:
        dose = estimate_dose(data, smoothing=recipe.uneven, by_frame=recipe.flicker, **common)
    rate = float(np.mean(dose))
    note = f"{rate:.3g} lifetimes a frame"
    if recipe.method == "fusion" and recipe.brightness is not None:
        photons = recipe.brightness / -np.expm1(-max(rate, 1e-6))
        return fuse(data, kernel, photons, dose=rate, threads=threads, **common), note
    running |= {"method": recipe.method or "monotone", "brightness": recipe.brightness, "dose": dose}
    series = deconvolve_series(data, kernel, recipe.iterations, threads, **running)
    return series.frames, f"{note}, {series.iterations} {'moves' if recipe.method == 'posterior' else 'iterations'}"
