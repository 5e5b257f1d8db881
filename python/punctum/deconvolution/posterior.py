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
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.support import checks
from punctum.support.types import Progress

_MOST_EMITTERS = 10**6
_MOST_DRAWN = 1 << 29  # pixels of all the samples
_MOST_ENTRIES = 1 << 24  # of an operator that is not a convolution


@dataclass(frozen=True)
class ExactPosterior:
    probabilities: Array
    """Of the counts in the first frame, with an axis for each pixel: ``probabilities[3, 5]`` for two."""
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
    series = Series(frames, psf, brightness, dose, camera, background)
    length, pixels = series.input_shape[0], series.caught.size
    levels = np.arange(checks.whole("most", most, 1, 1000) + 1)
    if pixels * math.log(most + 1) > math.log(_core.MOST_EXACT_STATES / length):
        raise InputError(
            f"most={most} in {pixels} pixels and {length} frames gives over {_core.MOST_EXACT_STATES:,} states; "
            "use deconvolve_series(method='posterior')"
        )
    log_prior = np.zeros((pixels, most + 1))
    if prior is not None:
        log_prior += np.log(_prior(series, prior)).reshape(-1, 1) * levels - scipy.special.gammaln(levels + 1)
    first, mean, likeliest = _compiled(series, False).exact(most, log_prior, checks.thread_count(threads))
    return ExactPosterior(
        first.reshape([most + 1] * pixels), mean.reshape(series.input_shape), likeliest.reshape(series.input_shape)
    )


def sample(
    series: Series,
    prior: ArrayLike | None,
    moves: int | None,
    samples: int,
    rng: np.random.Generator,
    progress: Progress | None,
) -> tuple[Array, Array, int]:
    """Draws of the first frame, the mean of every frame, and the moves that were made."""
    density, pixels = series.density(series.counts.signal), series.caught.size
    expected = _prior(series, density if prior is None else prior)
    if (emitters := max(expected.sum(), density * pixels)) > _MOST_EMITTERS or samples * pixels > _MOST_DRAWN:
        raise InputError(
            f"{samples} samples of about {emitters:,.0f} emitters in {pixels:,} pixels are too many for the posterior "
            f"(at most {_MOST_EMITTERS:,} emitters, and {_MOST_DRAWN:,} pixels in all samples); is brightness right?"
        )
    total = moves or round(1e6 * max(pixels / 24**2, emitters / 1250, 0.2))
    sliding = isinstance(series.optics, Convolution) and series.optics.edges != "periodic" and series.caught.ndim == 2
    drawn, mean = _compiled(series, sliding).sample(
        expected, total, samples, int(rng.integers(2**63)), lambda done: progress(done, total) if progress else None
    )
    return drawn.reshape(-1, *series.caught.shape), mean.reshape(series.input_shape), total


def _prior(series: Series, prior: ArrayLike) -> Array:
    mean, shape = checks.numbers("prior", prior, above=0), series.caught.shape
    if mean.shape not in ((), shape, inner := series.optics.crop(series.caught).shape):
        raise InputError(f"prior has shape {mean.shape}, but the object has {inner}")
    return np.broadcast_to(mean if mean.shape in ((), shape) else series.optics.widen(mean), shape)


def _compiled(series: Series, sliding: bool) -> _core.Series:
    optics, data, grid = series.optics, series.counts.data, series.caught.shape
    overhang: tuple[int, ...] = (0, 0)
    if sliding and isinstance(optics, Convolution):
        footprints = optics.psf
        overhang = tuple(side - 1 for side in footprints.shape) if optics.edges == "open" else overhang
    elif (pixels := math.prod(grid)) * data[0].size > _MOST_ENTRIES:
        raise InputError(f"the posterior of an object of shape {grid} needs a PSF with two axes, or far fewer pixels")
    else:
        columns = [optics.forward(np.eye(1, pixels, j).reshape(grid)) for j in range(pixels)]
        footprints = np.maximum(columns, 0).reshape(pixels, 1, -1)

    def stack(array: Array, shape: tuple[int, ...], kind: type) -> Array:
        return np.ascontiguousarray(np.broadcast_to(array, shape), kind).reshape(shape[0], -1, shape[-1])

    counts, background = (stack(array, data.shape, np.float32) for array in (data, series.counts.background))
    brightness, survival = (stack(a, series.input_shape, np.float64) for a in (series.brightness, series.survival))
    return _core.Series(counts, background, brightness, survival, packed(footprints), overhang)
