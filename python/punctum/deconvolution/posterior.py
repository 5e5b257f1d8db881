"""The posterior of a bleaching series: exact for a few pixels, and sampled for images."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from punctum._core import deconvolution as _core
from punctum.deconvolution.convolution import Convolution
from punctum.deconvolution.counts import packed
from punctum.deconvolution.operators import Array
from punctum.deconvolution.series import Series
from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.support import checks
from punctum.support.types import Progress

_MOST_EMITTERS = 10**6
_MOST_DRAWN = 1 << 29  # pixels of all the samples
_MOST_ENTRIES = 1 << 24  # of an operator that is not a convolution
_MOST_IN_A_PIXEL = 1000  # emitters, for the exact posterior

# By default the sampler makes a million moves for each so many pixels or emitters. More trade time for less noise.
_MOVES = 1e6
_PIXELS_PER_MILLION = 24**2
_EMITTERS_PER_MILLION = 1250
_FEWEST_MILLIONS = 0.2


@dataclass(frozen=True)
class ExactPosterior:
    probabilities: Array
    """Those of the counts in the first frame, with an axis for each pixel: ``probabilities[3, 5]`` for two."""
    mean: Array
    """The live emitters in each frame and pixel."""
    likeliest: Array
    """The most probable history (Viterbi), in the same shape. It piles up emitters that the optics do not resolve."""


def exact_posterior(
    frames: ArrayLike,
    psf: Any,
    *,
    brightness: float,
    most: int,
    dose: ArrayLike | None = None,
    camera: Camera | None = None,
    background: ArrayLike = 0,
    prior: ArrayLike | None = None,
    threads: int | None = None,
) -> ExactPosterior:
    """Sums over every history of an object of a few pixels, each with up to `most` emitters.

    `prior` is the mean of a Poisson law, for all pixels or for each; by default every count is as likely. The other
    arguments are those of `deconvolve_series`, and `psf` is usually a `Matrix`.
    """
    series = Series(frames, psf, brightness, dose=dose, camera=camera, background=background)
    length = series.input_shape[0]
    pixels = series.caught.size
    levels = np.arange(checks.whole("most", most, 1, _MOST_IN_A_PIXEL) + 1)
    if pixels * math.log(most + 1) > math.log(_core.MOST_EXACT_STATES / length):
        raise InputError(
            Argument("most", most),
            f" in {pixels} pixels and {length} frames gives over {_core.MOST_EXACT_STATES:,} states; "
            "use deconvolve_series(method='posterior')",
        )
    log_prior = np.zeros((pixels, most + 1))
    if prior is not None:
        log_prior += np.log(_prior(series, prior)).reshape(-1, 1) * levels - scipy.special.gammaln(levels + 1)
    first, mean, likeliest = _compiled(series, is_sliding=False).exact(most, log_prior, checks.thread_count(threads))
    return ExactPosterior(
        probabilities=first.reshape([most + 1] * pixels),
        mean=mean.reshape(series.input_shape),
        likeliest=likeliest.reshape(series.input_shape),
    )


def sample(
    series: Series,
    *,
    prior: ArrayLike | None,
    moves: int | None,
    samples: int,
    rng: np.random.Generator,
    progress: Progress | None,
) -> tuple[Array, Array, int]:
    """Returns draws of the first frame, the mean of every frame, and the moves that were made."""
    density = series.density(series.counts.signal)
    pixels = series.caught.size
    expected = _prior(series, density if prior is None else prior)
    emitters = max(expected.sum(), density * pixels)
    if emitters > _MOST_EMITTERS or samples * pixels > _MOST_DRAWN:
        raise InputError(
            f"{samples} samples of about {emitters:,.0f} emitters in {pixels:,} pixels are too many for the posterior "
            f"(at most {_MOST_EMITTERS:,} emitters, and {_MOST_DRAWN:,} pixels in all samples); is ",
            Argument("brightness"),
            " right?",
        )
    millions = max(pixels / _PIXELS_PER_MILLION, emitters / _EMITTERS_PER_MILLION, _FEWEST_MILLIONS)
    total = moves or round(_MOVES * millions)

    def report(done: int) -> None:
        if progress:
            progress(done, total)

    optics = series.optics
    is_sliding = isinstance(optics, Convolution) and optics.edges != "periodic" and series.caught.ndim == 2
    seed = int(rng.integers(2**63))
    drawn, mean = _compiled(series, is_sliding).sample(expected, total, samples, seed, report)
    return drawn.reshape(-1, *series.caught.shape), mean.reshape(series.input_shape), total


def _prior(series: Series, prior: ArrayLike) -> Array:
    """The emitters that are expected in each pixel of the object, margins included."""
    mean = checks.numbers("prior", prior, above=0)
    shape = series.caught.shape
    if mean.shape in ((), shape):
        return np.broadcast_to(mean, shape)
    inner = series.optics.crop(series.caught).shape
    if mean.shape != inner:
        raise InputError(Argument("prior"), f" has shape {mean.shape}, but the object has {inner}")
    return np.broadcast_to(series.optics.widen(mean), shape)


def _compiled(series: Series, is_sliding: bool) -> _core.Series:
    """The series for the core. If `is_sliding`, all pixels share the PSF as their footprint."""
    optics = series.optics
    data = series.counts.data
    overhang: tuple[int, ...] = (0, 0)
    if is_sliding and isinstance(optics, Convolution):
        footprints = optics.psf
        if optics.edges == "open":
            overhang = tuple(side - 1 for side in footprints.shape)
    else:
        footprints = _footprint_of_each_pixel(series)
    counts = _stack(data, data.shape, np.float32)
    background = _stack(series.counts.background, data.shape, np.float32)
    brightness = _stack(series.brightness, series.input_shape, np.float64)
    survival = _stack(series.survival, series.input_shape, np.float64)
    return _core.Series(counts, background, brightness, survival, packed(footprints), overhang)


def _footprint_of_each_pixel(series: Series) -> Array:
    grid = series.caught.shape
    pixels = math.prod(grid)
    if pixels * series.counts.data[0].size > _MOST_ENTRIES:
        raise InputError(f"the posterior of an object of shape {grid} needs a PSF with two axes, or far fewer pixels")
    images = [series.optics.forward(np.eye(1, pixels, pixel).reshape(grid)) for pixel in range(pixels)]
    return np.asarray(np.maximum(images, 0).reshape(pixels, 1, -1))


def _stack(array: Array, shape: tuple[int, ...], dtype: type) -> Array:
    """Broadcasts the array to `shape`, and packs it as frames, rows and columns."""
    return np.ascontiguousarray(np.broadcast_to(array, shape), dtype).reshape(shape[0], -1, shape[-1])
