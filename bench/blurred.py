"""Simulated objects and their blurred, noisy images, for the tests, benchmark and pictures of deconvolution."""

from functools import reduce
from typing import Any

import numpy as np
from scipy import ndimage, signal

Array = Any


def gaussian(*sigmas: float, reach: float | None = None) -> Array:
    """Cut at four sigma, or at `reach` pixels."""
    offsets = [np.arange(-(cut := int(reach or 4 * sigma)), cut + 1) / sigma for sigma in sigmas]
    psf = reduce(np.multiply.outer, [np.exp(-(x**2) / 2) for x in offsets])
    return psf / psf.sum()


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> Array:
    spectrum = ndimage.fourier_gaussian(np.fft.rfftn(rng.standard_normal(shape)), sigma, shape[-1])
    field = np.fft.irfftn(spectrum, shape, range(len(shape)))
    return field / field.std()


def filaments(shape: tuple[int, ...], psf: Array, gain: float = 1, seed: int = 0) -> tuple[Array, Array, Array]:
    """Filaments and beads: the object within the image, its counts, and the object with its margins."""
    rng, wide = np.random.default_rng(seed), tuple(np.add(shape, psf.shape) - 1)
    beads = ndimage.gaussian_filter((rng.random(wide) < 0.001).astype(np.float32), 1)
    truth = gain * (2 + 100 * np.exp(-((smooth_noise(rng, wide, 8) / 0.2) ** 2)) + 3000 * beads)
    counts = rng.poisson(signal.fftconvolve(truth, psf, "valid")).astype(np.float32)
    return truth[*(slice(k // 2, k // 2 + n) for k, n in zip(psf.shape, shape, strict=True))], counts, truth


def bleach(rng: np.random.Generator, emitters: Array, survival: Array, frames: int) -> Array:
    """The live emitters in each frame."""
    history = [emitters]
    for chance in np.broadcast_to(survival, (frames, *np.shape(emitters)))[:-1]:
        history.append(rng.binomial(history[-1], chance))
    return np.array(history)


def bleaching_series(density: float | str, seed: int) -> tuple[Array, Array]:
    """24 x 24 pixels, uniform or a "ring", over 40 frames: the live emitters, and the counts with all their light."""
    rng = np.random.default_rng(seed)
    ring = np.exp(-((np.hypot(*(np.indices((24, 24)) - 11.5)) - 7) ** 2) / (2 * 0.7**2))
    history = bleach(rng, rng.poisson(150 * ring / ring.sum() if density == "ring" else density, (24, 24)), 0.9, 40)
    return history, rng.poisson(200 * signal.fftconvolve(history, gaussian(2, 2, reach=6)[None]) + 0.5)


def fusion_series(photons: float, seed: int, side: int = 128) -> tuple[Array, Array]:
    """Five emitters a pixel, periodic, in 200 frames of 0.02 lifetimes: the blurred emitters and the counts."""
    rng = np.random.default_rng(seed)
    emitters = rng.poisson(5, side * side)
    pixels, ends = np.repeat(np.arange(side * side), emitters), rng.exponential(size=emitters.sum())
    shining = np.array([np.bincount(pixels, np.clip(ends - 0.02 * t, 0, 0.02), side * side) for t in range(200)])
    blurred = ndimage.gaussian_filter(np.vstack([emitters, shining]).reshape(-1, side, side), (0, 2, 2), mode="wrap")
    return blurred[0], rng.poisson(photons * blurred[1:])


def fret_densities(seed: int, side: int = 32) -> Array:
    rng = np.random.default_rng(seed)
    return np.array([level * np.exp(smooth_noise(rng, (side, side), 2)) for level in (0.5, 0.1)])


def error(estimate: Array, truth: Array) -> float:
    return float(np.linalg.norm(estimate - truth) / np.linalg.norm(truth))
