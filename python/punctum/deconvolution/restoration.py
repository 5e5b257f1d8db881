"""Richardson-Lucy deconvolution of one image, volume or set of views."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum.deconvolution.convolution import Convolution
from punctum.deconvolution.counts import Counts, measure_noise, packed
from punctum.deconvolution.iteration import MOST_ASKED_ITERATIONS, Settings, Watch, best_iterations, iterate, run
from punctum.deconvolution.kernels import kernel_for
from punctum.deconvolution.operators import Array, Model, Views
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.support import checks
from punctum.support.types import Progress

_SAMPLE = 1 << 18  # pixels of a large image on which the iterations are counted
_FEWEST_TILES = 4


@dataclass(frozen=True)
class Estimate:
    image: NDArray[np.float32]
    """The object, in photons if there is a camera and otherwise in the data's units."""
    iterations: int
    widened: NDArray[np.float32]
    """With the margins outside the image. As `start`, it continues the run."""


def richardson_lucy(
    image: Any, psf: Any, iterations: int | None = None, threads: int | None = None, **options: Any
) -> NDArray[np.float32]:
    """The deconvolved image. `deconvolve` describes the arguments, and also tells how many iterations were run."""
    return np.ascontiguousarray(deconvolve(image, psf, iterations, threads, **options).image)


def deconvolve(
    image: Any,
    psf: Any,
    iterations: int | None = None,
    threads: int | None = None,
    *,
    camera: Camera | None = None,
    z_step: float | None = None,
    background: ArrayLike = 0,
    start: ArrayLike | None = None,
    momentum: bool = True,
    tikhonov: float = 0,
    total_variation: float = 0,
    seed: Any = 0,
    progress: Progress | None = None,
) -> Estimate:
    """The object that explains an image under Poisson noise (Richardson 1972, Lucy 1974).

    Parameters
    ----------
    image : array_like
        With any number of axes. For `Views`, one image for each.
    psf : array_like, Psf or Model
        An array with the image's axes and pixel size; a PSF model, which needs `camera`; or any model of image
        formation, linear or not.
    iterations : int, optional
        By default, as many as best predict a tenth of the photons that is held out.
    camera : Camera, optional
        Turns counts into photons. Without its offset and gain, automatic stopping measures the noise on the image.
    z_step : float, optional
        Between slices, in nm, for a PSF model and an image with three axes.
    background : float or array_like
        Light that is not part of the object, in the result's units.
    start : array_like, optional
        The first estimate, with or without margins. By default flat.
    momentum : bool
        False gives the classic iteration, which needs several times as many steps.
    tikhonov, total_variation : float
        Weights of penalties on the square of the object and on its steps. They have no unit; try 0.001 to 0.01.
    seed : int or numpy.random.Generator
        For the choice of the photons that are held out.
    progress : callable, optional
        Called with the iterations done and their total, which is None while that is being found.
    """
    settings = Settings(
        bool(momentum),
        checks.number("tikhonov", tikhonov, least=0),
        checks.number("total_variation", total_variation, least=0),
        checks.thread_count(threads),
    )
    if isinstance(psf, Views):
        image = psf.join(image)
        background = psf.join(background) if isinstance(background, Sequence) else background
    counts = Counts.of("image", image, camera, background)
    shape = counts.data.shape
    model = psf if isinstance(psf, Model) else Convolution(kernel_for(psf, shape, camera, z_step), shape)
    if model.output_shape != shape:
        raise InputError(f"image has shape {shape}, but the model gives {model.output_shape}")
    if not model.linear and (tikhonov or total_variation):
        raise InputError("tikhonov and total_variation are for linear models")
    first = None if start is None else _checked_start(start, model)
    if iterations is None:
        iterations = _count_iterations(model, counts, first, settings, np.random.default_rng(seed), progress)
    iterations = checks.whole("iterations", iterations, 1, MOST_ASKED_ITERATIONS)
    first = flat_start(model, counts, settings.threads) if first is None else first
    x = run(iterate(model, counts, first, settings), iterations, progress)
    if not np.isfinite(x.max()):
        raise InputError("the estimate is not finite; does the model return NaN or infinity?")
    return Estimate(model.crop(x), iterations, x)


def flat_start(model: Model, counts: Counts, threads: int) -> Array:
    """The constant object that gives as much light as the data hold."""
    x = np.full(model.input_shape, counts.signal, np.float32)
    if isinstance(model, Convolution) and model.edges != "dark":
        return x
    x[...] = 1
    for _ in range(1 if model.linear else 8):
        if not 0 < (light := float(model.forward(x, threads).mean())) < np.inf:
            raise InputError(f"the model turns a flat object into a mean of {light:g}; it must give light")
        x *= (counts.signal / light) ** (1 if model.linear else 0.5)
    return x


def _checked_start(start: ArrayLike, model: Model) -> Array:
    given = checks.numbers("start", start)
    inner = model.crop(np.broadcast_to(0, model.input_shape)).shape
    if given.shape not in (inner, model.input_shape):
        raise InputError(f"start has shape {given.shape}, but the object has {inner}")
    if given.max() <= 0:
        raise InputError("start has no value above 0")
    x = given.astype(np.float32)
    x[x <= 0] = 1e-3 * np.maximum(x, 0).mean()  # a zero could never grow
    return packed(x if x.shape == model.input_shape else model.widen(x))


def _count_iterations(
    model: Model,
    counts: Counts,
    start: Array | None,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress | None,
) -> int:
    if not isinstance(model, Convolution):
        images = None if counts.noise else model.blurred(counts.data)
        counts = replace(counts, noise=counts.noise or ((1, 0) if images is None else measure_noise(images)))
    elif (
        model.edges == "open"
        and start is None
        and not settings.total_variation
        and (tiles := _tiles(model, counts.data))
    ):
        data, background = (
            np.stack([array[tile] for tile in tiles]) if array.size > 1 else array
            for array in (counts.data, counts.background)
        )
        model, counts = model.batch(len(tiles), data.shape[1:]), Counts(data, background, counts.noise)
    if isinstance(model, Convolution):
        counts = _without_hot_pixels(counts, model.psf)

    def fit(part: Counts, watch: Watch) -> Iterator[Array]:
        x = flat_start(model, part, settings.threads) if start is None else start * (part.signal / counts.signal)
        return iterate(model, part, x, settings, watch)

    return best_iterations(counts, fit, rng, settings.threads, progress)


def _without_hot_pixels(counts: Counts, psf: Array) -> Counts:
    """The fit of a pixel that is sharper than the PSF never stops improving, and would keep the whole image going."""
    if psf.ndim < 2 or min(psf.shape[-2:] + counts.data.shape[-2:]) < 3:
        return counts
    # A pixel's neighbours have at least this share of its light.
    share = float((_neighbours(psf, "constant")[psf > psf.max() / 2] / psf[psf > psf.max() / 2]).min())
    if share < 0.3:
        return counts
    around, dark = _neighbours(counts.data, "reflect"), np.quantile(counts.data.flat[::7], 0.05)
    step = np.abs(counts.data - around)
    noise = max(float(np.quantile(step.flat[::7], 0.98)), 1e-3 * counts.mean)
    hot = (share * (counts.data - dark) > 2 * (around - dark)) & (step > 8 * noise)
    if np.count_nonzero(hot) > 1e-3 * hot.size + 1:  # so many are single photons
        return counts
    return replace(counts, data=np.where(hot, around, counts.data)) if hot.any() else counts


def _neighbours(images: Array, edges: Any) -> Array:
    """The mean of the four pixels around each."""
    wide = np.pad(images, [(0, 0)] * (images.ndim - 2) + [(1, 1)] * 2, edges)
    return np.asarray((wide[..., :-2, 1:-1] + wide[..., 2:, 1:-1] + wide[..., 1:-1, :-2] + wide[..., 1:-1, 2:]) / 4)


def _tiles(model: Convolution, data: Array) -> list[tuple[Any, ...]]:
    """Parts of a large image, through all its slices, that span its levels of brightness as its light does."""
    if data.ndim < 2:
        return []
    side = max(3 * max(model.psf.shape[-2:]), 128 if data.ndim == 2 else 32)
    rows, columns = (max(length // side, 1) for length in data.shape[-2:])
    height, width = data.shape[-2] // rows, data.shape[-1] // columns
    wanted = max(math.ceil(_SAMPLE * rows * columns / data.size), _FEWEST_TILES)
    if 2 * wanted > rows * columns:
        return []
    tiles = [
        (..., slice(row * height, (row + 1) * height), slice(column * width, (column + 1) * width))
        for row, column in np.ndindex(rows, columns)
    ]
    light = np.array([data[tile].sum() for tile in tiles], np.float64)
    order = np.argsort(light)
    sums = np.cumsum(light[order] - light.min())
    return [tiles[i] for i in np.unique(order[np.searchsorted(sums, (np.arange(wanted) + 0.5) / wanted * sums[-1])])]
