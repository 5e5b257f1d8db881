"""One image from a bleaching series, with the best exposure for each spatial frequency."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from punctum.deconvolution.counts import Counts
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
_FAINTEST = 1e-3  # photons times |transfer|^2; below, shot noise is all, and the weights no longer change
_TINY = 1e-300  # keeps the logarithm finite where the optics pass nothing


def emitting_times(frames: int, dose: float) -> tuple[Array, Array]:
    """The mean and the covariance of the lifetimes for which an emitter shines in each frame."""
    times = np.arange(frames)
    reaching = np.exp(-dose * times)
    first, spread = bleaching_moments(np.array(dose))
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
    counts = series_counts(frames, camera, background)
    workers = checks.thread_count(threads)
    photons = checks.number("photons", photons, above=0)
    dose = dose_of(counts).item() if dose is None else checks.number("dose", dose, above=0)
    length, *shape = counts.data.shape
    used = min(length, int(_DARK / dose) + 1)
    if used > _MOST_FRAMES:
        raise InputError(f"{used} frames are more than the {_MOST_FRAMES} that can be fused; sum them in groups first")
    kernel = kernel_for(psf, tuple(shape), camera, z_step)
    if periodic:
        margins = [0] * len(shape)
        size = shape
    else:
        margins = list(kernel.shape)
        size = [scipy.fft.next_fast_len(n + 2 * m, real=True) for n, m in zip(shape, margins, strict=True)]

    log_levels = np.linspace(np.log(min(_FAINTEST, photons / 2)), np.log(photons), _LEVELS)
    weights, _ = fusion_weights(used, dose, np.exp(log_levels), simple=simple, haze=_haze(counts, dose))
    log_seen = np.log(photons * np.abs(_transfer_function(kernel, size)) ** 2 + _TINY)
    level_below, fraction = np.divmod(np.interp(log_seen, log_levels, np.arange(_LEVELS)), 1)
    level_below = level_below.astype(np.intp)

    padding = [(m, full - n - m) for n, m, full in zip(shape, margins, size, strict=True)]
    backgrounds = np.broadcast_to(counts.background, counts.data.shape)
    spectrum = np.zeros(log_seen.shape, np.complex128)
    for frame, dark, by_level in zip(counts.data[:used], backgrounds[:used], weights.T, strict=True):
        weight = by_level[level_below] + fraction * np.diff(by_level, append=by_level[-1])[level_below]
        spectrum += weight * scipy.fft.rfftn(np.pad(frame - dark, padding, "symmetric"), workers=workers)
    within = tuple(slice(m, m + n) for n, m in zip(shape, margins, strict=True))
    image = scipy.fft.irfftn(spectrum, size, workers=workers)[within]
    return np.asarray(image / photons, np.float32)


def _haze(counts: Counts, dose: float) -> float:
    """The background of a frame over all the light that the sample will give."""
    length = len(counts.data)
    bleached = -np.expm1(-dose * length)
    return float(float(counts.background.mean()) * bleached / (counts.signal * length))


def _transfer_function(kernel: Array, size: list[int]) -> Array:
    """The kernel's spectrum on a periodic grid, which may be smaller than the kernel."""
    wrapped = np.zeros(size)
    np.add.at(wrapped, np.ix_(*(np.arange(side) % n for side, n in zip(kernel.shape, size, strict=True))), kernel)
    return np.asarray(scipy.fft.rfftn(wrapped))
