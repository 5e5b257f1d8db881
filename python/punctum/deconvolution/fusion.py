"""One image from a bleaching series, with the best exposure for each spatial frequency."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from punctum.deconvolution.dose import dose_of, series_counts
from punctum.deconvolution.exposure import bleaching_moments
from punctum.deconvolution.kernels import kernel_for
from punctum.deconvolution.operators import Array
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.support import checks

_MOST_FRAMES = 4000
_DARK = 20  # lifetimes after which no light is left
_LEVELS = 400  # of the transfer function, between which the weights are interpolated


def emitting_times(frames: int, dose: float) -> tuple[Array, Array]:
    """The mean and the covariance of the lifetimes for which an emitter shines in each frame."""
    times = np.arange(frames)
    reaching, (first, spread) = np.exp(-dose * times), bleaching_moments(np.array(dose))
    mean = reaching * first
    products = dose * mean[np.maximum.outer(times, times)]
    np.fill_diagonal(products, reaching * (spread + first**2))
    return mean, products - np.outer(mean, mean)


def fusion_weights(frames: int, dose: float, seen: Array, simple: bool = False, haze: float = 0) -> tuple[Array, Array]:
    """Weights (levels, frames) and 1 / SNR^2 (levels), where each level of `seen` is photons times |transfer|^2.

    `haze` is the background of a frame over all the light that the sample will give.
    """
    mean, covariance = emitting_times(frames, dose)
    seen = seen[:, None]
    if simple:
        totals = np.cumsum(mean)
        spread = bleaching_moments(dose * np.arange(1, frames + 1))[1]
        noise = (np.cumsum(mean + haze) / seen + spread) / totals**2
        last = noise.argmin(1)[:, None]
        return (np.arange(frames) <= last) / totals[last], noise.min(1)
    values, vectors = scipy.linalg.eigh(covariance, np.diag(mean + haze))
    share = mean @ vectors / (1 + seen * np.maximum(values, 0))
    information = share @ (mean @ vectors)
    return share @ vectors.T / information[:, None], 1 / (seen[:, 0] * information)


def fuse(
    frames: ArrayLike,
    psf: Any,
    photons: float,
    *,
    dose: float | None = None,
    camera: Camera | None = None,
    z_step: float | None = None,
    background: ArrayLike | None = None,
    simple: bool = False,
    periodic: bool = False,
    threads: int | None = None,
) -> NDArray[np.float32]:
    """The blurred image of the emitters before any bleached, with less noise than any single exposure.

    Coarse detail comes from the first frames and fine detail from all. The result is in emitters per pixel, has no
    bias, and may be negative.

    Parameters
    ----------
    frames, psf, camera, z_step, background
        As for `deconvolve_series`, but `psf` is not an operator.
    photons : float
        The mean that is detected from an emitter before it bleaches.
    dose : float, optional
        Bleaching lifetimes in a frame. By default it is estimated.
    simple : bool
        At each frequency, sum the frames up to the best exposure, in place of weighting them all.
    periodic : bool
        Whether the image wraps around. Otherwise it is mirrored at its edges.
    """
    counts, workers = series_counts(frames, camera, background), checks.thread_count(threads)
    photons = checks.number("photons", photons, above=0)
    dose = dose_of(counts).item() if dose is None else checks.number("dose", dose, above=0)
    length, *shape = counts.data.shape
    if (used := min(length, int(_DARK / dose) + 1)) > _MOST_FRAMES:
        raise InputError(f"{used} frames are more than the {_MOST_FRAMES} that can be fused; sum them in groups first")
    kernel = kernel_for(psf, tuple(shape), camera, z_step)
    margins = [0 if periodic else side for side in kernel.shape]
    size = [
        n if periodic else scipy.fft.next_fast_len(n + 2 * m, real=True) for n, m in zip(shape, margins, strict=True)
    ]
    wrapped = np.zeros(size)
    np.add.at(wrapped, np.ix_(*(np.arange(side) % n for side, n in zip(kernel.shape, size, strict=True))), kernel)
    levels = np.linspace(np.log(min(1e-3, photons / 2)), np.log(photons), _LEVELS)
    seen = np.log(photons * np.abs(scipy.fft.rfftn(wrapped)) ** 2 + 1e-300)
    haze = float(counts.background.mean()) * -np.expm1(-dose * length) / (counts.signal * length)
    weights = fusion_weights(used, dose, np.exp(levels), simple, haze)[0]
    below, part = np.divmod(np.interp(seen, levels, np.arange(_LEVELS)), 1)
    below = below.astype(np.intp)
    padding = [(m, full - n - m) for n, m, full in zip(shape, margins, size, strict=True)]
    spectrum = np.zeros(seen.shape, np.complex128)
    for frame, dark, weight in zip(
        counts.data, np.broadcast_to(counts.background, counts.data.shape), weights.T, strict=False
    ):
        between = weight[below] + part * np.diff(weight, append=weight[-1])[below]
        spectrum += between * scipy.fft.rfftn(np.pad(frame - dark, padding, "symmetric"), workers=workers)
    image = scipy.fft.irfftn(spectrum, size, workers=workers)[
        *(slice(m, m + n) for n, m in zip(shape, margins, strict=True))
    ]
    return np.asarray(image / photons, np.float32)
