"""Richardson-Lucy deconvolution of one image, volume or set of views."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum.deconvolution.convolution import Convolution
from punctum.deconvolution.counts import POISSON, Counts, measure_noise, packed
from punctum.deconvolution.iteration import (
    MOST_ASKED_ITERATIONS,
    IterationSettings,
    Stop,
    Watch,
    best_iterations,
    iterate,
    run,
    warn_if_unfinished,
)
from punctum.deconvolution.kernels import kernel_for
from punctum.deconvolution.misfit import iterations_to_discrepancy, leaves_a_pattern
from punctum.deconvolution.operators import Array, ForwardModel, Views
from punctum.errors import Argument, InputError, PunctumWarning
from punctum.imaging.camera import Camera
from punctum.support import checks
from punctum.support.types import Progress

_SAMPLE = 1 << 18  # pixels of a large image on which the iterations are counted
_FEWEST_TILES = 4
_TILE_IN_PSFS = 3  # the least side of a tile, so that its margins do not outweigh it
_TILE_OF_IMAGE = 128  # pixels
_TILE_OF_VOLUME = 32

_SCALING_ROUNDS = 8  # in which a nonlinear model's flat start is brought to the data's light
_FAINTEST_START = 1e-3  # of the mean; a zero could never grow

# A pixel is hot if it passes both of the last two limits. They trade missed pixels against blunted true peaks.
_LEAST_NEIGHBOUR_SHARE = 0.3  # under a sharper PSF, a true peak looks like a hot pixel
_STRIDE = 7  # between the pixels from which quantiles are taken
_DARK_QUANTILE = 0.05
_NOISE_QUANTILE = 0.98  # of the differences from the neighbours
_LEAST_NOISE = 1e-3  # of the mean, for an image without noise
_MOST_HOT = 1e-3  # the share of the pixels; more are single photons
_SHARPER_THAN_PSF = 2
_STEP_IN_NOISE = 8


@dataclass(frozen=True)
class Restoration:
    image: NDArray[np.float32]
    """The object, in photons if there is a camera and otherwise in the data's units."""
    iterations: int
    widened: NDArray[np.float32]
    """The object with its margins outside the image. As `start`, it continues the run."""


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
) -> Restoration:
    """The object that explains an image under Poisson noise (Richardson 1972, Lucy 1974).

    Parameters
    ----------
    image : array_like
        With any number of axes. For `Views`, one image for each.
    psf : array_like, Psf or ForwardModel
        An array with the image's axes and pixel size; a PSF model, which needs `camera`; or any model of image
        formation, linear or not.
    iterations : int, optional
        By default, as many as best predict a tenth of the photons that is held out.
    camera : Camera, optional
        Turns counts into photons. Without its offset and gain, automatic stopping measures the noise on the image.
    z_step : float, optional
        The distance between slices, in nm, for a PSF model and an image with three axes.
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
    settings = IterationSettings(
        momentum=bool(momentum),
        tikhonov=checks.number("tikhonov", tikhonov, least=0),
        total_variation=checks.number("total_variation", total_variation, least=0),
        threads=checks.thread_count(threads),
    )
    if isinstance(psf, Views):
        image = psf.join(image)
        background = psf.join(background) if isinstance(background, Sequence) else background
    counts = Counts.of("image", image, camera, background)
    shape = counts.data.shape
    model = psf if isinstance(psf, ForwardModel) else Convolution(kernel_for(psf, shape, camera, z_step), shape)
    if model.output_shape != shape:
        raise InputError(Argument("image"), f" has shape {shape}, but the model gives {model.output_shape}")
    if not model.is_linear and settings.has_penalty:
        raise InputError(Argument("tikhonov"), " and ", Argument("total_variation"), " are for linear models")
    first = None if start is None else _checked_start(start, model)
    is_automatic = iterations is None
    is_judged = False
    if iterations is None:
        rng = np.random.default_rng(seed)
        stop = _count_iterations(model, counts, start=first, settings=settings, rng=rng, progress=progress)
        iterations = stop.iterations
        # A penalty leaves a pattern in the residual on purpose.
        is_judged = isinstance(model, Convolution) and not (stop.is_for_misfit or settings.has_penalty)
    iterations = checks.whole("iterations", iterations, 1, MOST_ASKED_ITERATIONS)

    def estimates() -> Iterator[Array]:
        x = flat_start(model, counts, settings.threads) if first is None else first
        return iterate(model, counts, x.copy() if x is first and is_judged else x, settings)

    x = run(estimates(), iterations, progress)
    if not np.isfinite(x.max()):
        raise InputError("the estimate is not finite; does the model return NaN or infinity?")
    if is_judged and leaves_a_pattern(counts, model.forward(x, settings.threads), settings.threads):
        signals = (model.forward(estimate, settings.threads) for estimate in estimates())
        if fewer := iterations_to_discrepancy(counts, signals, iterations):
            iterations = fewer
            x = run(estimates(), iterations, progress)
            text = (
                f"the PSF does not describe the image, so the run was stopped early, after {iterations} iterations; "
                "is the PSF too wide, the background too high, or the image saturated, smoothed or compressed?"
            )
            warnings.warn(PunctumWarning(text), stacklevel=2)
    if is_automatic:
        warn_if_unfinished(iterations)
    return Restoration(image=model.crop(x), iterations=iterations, widened=x)


def flat_start(model: ForwardModel, counts: Counts, threads: int) -> Array:
    """The constant object that gives as much light as the data hold."""
    x = np.full(model.input_shape, counts.signal, np.float32)
    if isinstance(model, Convolution) and model.edges != "dark":
        return x
    x[...] = 1
    # A nonlinear model takes half steps, which converge unless its light grows as the fourth power or faster.
    rounds, power = (1, 1.0) if model.is_linear else (_SCALING_ROUNDS, 0.5)
    for _ in range(rounds):
        light = float(model.forward(x, threads).mean())
        if not 0 < light < np.inf:
            raise InputError(f"the model turns a flat object into a mean of {light:g}; it must give light")
        x *= (counts.signal / light) ** power
    return x


def _checked_start(start: ArrayLike, model: ForwardModel) -> Array:
    given = checks.numbers("start", start)
    inner = model.crop(np.broadcast_to(0, model.input_shape)).shape
    if given.shape not in (inner, model.input_shape):
        raise InputError(Argument("start"), f" has shape {given.shape}, but the object has {inner}")
    if given.max() <= 0:
        raise InputError(Argument("start"), " has no value above 0")
    x = given.astype(np.float32)
    x[x <= 0] = _FAINTEST_START * np.maximum(x, 0).mean()
    return packed(x if x.shape == model.input_shape else model.widen(x))


def _count_iterations(
    model: ForwardModel,
    counts: Counts,
    *,
    start: Array | None,
    settings: IterationSettings,
    rng: np.random.Generator,
    progress: Progress | None,
) -> Stop:
    if isinstance(model, Convolution):
        if model.edges == "open" and start is None and not settings.total_variation:
            model, counts = _sampled(model, counts)
        counts = _without_hot_pixels(counts, model.psf)
    elif not counts.noise:
        images = model.blurred(counts.data)
        counts = replace(counts, noise=POISSON if images is None else measure_noise(images))

    def fit(part: Counts, watch: Watch) -> Iterator[Array]:
        x = flat_start(model, part, settings.threads) if start is None else start * (part.signal / counts.signal)
        return iterate(model, part, x, settings, watch)

    return best_iterations(counts, fit, model.crop, rng, settings.threads, progress)


def _sampled(model: Convolution, counts: Counts) -> tuple[Convolution, Counts]:
    """The same problem on a few tiles, if the image is large enough for that to save time."""
    tiles = _tiles(model, counts.data)
    if not tiles:
        return model, counts
    data = np.stack([counts.data[tile] for tile in tiles])
    background = counts.background
    if background.size > 1:
        background = np.stack([background[tile] for tile in tiles])
    return model.batch(len(tiles), data.shape[1:]), Counts(data, background, counts.noise)


def _without_hot_pixels(counts: Counts, psf: Array) -> Counts:
    """The fit of a pixel that is sharper than the PSF never stops improving, and would keep the whole image going."""
    if psf.ndim < 2 or min(psf.shape[-2:] + counts.data.shape[-2:]) < 3:
        return counts
    # A pixel's neighbours have at least this share of its light.
    is_core = psf > psf.max() / 2
    share = float((_neighbours(psf, "constant")[is_core] / psf[is_core]).min())
    if share < _LEAST_NEIGHBOUR_SHARE:
        return counts
    around = _neighbours(counts.data, "reflect")
    dark = np.quantile(counts.data.flat[::_STRIDE], _DARK_QUANTILE)
    step = np.abs(counts.data - around)
    noise = max(float(np.quantile(step.flat[::_STRIDE], _NOISE_QUANTILE)), _LEAST_NOISE * counts.mean)
    is_too_sharp = share * (counts.data - dark) > _SHARPER_THAN_PSF * (around - dark)
    is_hot = is_too_sharp & (step > _STEP_IN_NOISE * noise)
    if not 0 < np.count_nonzero(is_hot) <= _MOST_HOT * is_hot.size + 1:
        return counts
    return replace(counts, data=np.where(is_hot, around, counts.data))


def _neighbours(images: Array, edges: Any) -> Array:
    """The mean of the four pixels around each."""
    wide = np.pad(images, [(0, 0)] * (images.ndim - 2) + [(1, 1)] * 2, edges)
    return np.asarray((wide[..., :-2, 1:-1] + wide[..., 2:, 1:-1] + wide[..., 1:-1, :-2] + wide[..., 1:-1, 2:]) / 4)


def _tiles(model: Convolution, data: Array) -> list[tuple[Any, ...]]:
    """Parts of a large image, through all its slices, that span its levels of brightness as its light does."""
    if data.ndim < 2:
        return []
    side = max(_TILE_IN_PSFS * max(model.psf.shape[-2:]), _TILE_OF_IMAGE if data.ndim == 2 else _TILE_OF_VOLUME)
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
    even_shares = (np.arange(wanted) + 0.5) / wanted * sums[-1]
    return [tiles[index] for index in np.unique(order[np.searchsorted(sums, even_shares)])]
