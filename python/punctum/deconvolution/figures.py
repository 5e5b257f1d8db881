"""The pictures of signal-to-noise against exposure, and of what a deconvolution changed."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from punctum.deconvolution.exposure import best_exposure, exposure_snr, fused_snr
from punctum.support.types import Floats

_REACH = 12  # pixels to each side in a profile
_MOST_STEPS = 128  # of a spectrum, to one cycle a pixel; finer rings would be noisier
_SHORTEST_SHOWN = 100  # the curves start at one part in this many of the best exposure
_LONGEST_SHOWN = 20  # lifetimes, after which no light is left


def draw_exposure(photons: float, transfers: Mapping[str, float], lifetime: float | None = None) -> Figure:
    """A curve for each named value of the transfer function. With `lifetime`, exposures are in seconds."""
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    unit = lifetime or 1
    exposures = np.geomspace(best_exposure(photons).lifetimes / _SHORTEST_SHOWN, _LONGEST_SHOWN, 300)
    for name, transfer in transfers.items():
        best = best_exposure(photons, transfer)
        label = f"{name}: best at {best.lifetimes * unit:.3g}{' s' if lifetime else ''}"
        (curve,) = axes.semilogx(exposures * unit, exposure_snr(exposures, photons, transfer), label=label)
        axes.plot(best.lifetimes * unit, best.snr, "o", color=curve.get_color())
        axes.axhline(float(fused_snr(photons, transfer)), color=curve.get_color(), linestyle=":", linewidth=1)
    axes.plot([], ":", color="0.4", label="many short frames, fused")
    axes.set(
        xlabel=f"exposure ({'s' if lifetime else 'bleaching lifetimes'})",
        ylabel="signal-to-noise ratio of one emitter",
        title=f"{photons:g} photons until an emitter bleaches",
        ylim=0,
    )
    axes.legend(fontsize="small", loc="upper right", framealpha=1)
    return figure


def draw_restoration(before: ArrayLike, after: ArrayLike, pixel_size: float | None) -> Figure:
    """A profile through the brightest point of the result, and the spectrum of its plane, for data and result.

    Both are stacks or images of one shape. Each curve is scaled by itself, since their units may differ.
    """
    data, result = np.asarray(before), np.asarray(after)
    rim = min(min(result.shape[-2:]) // 4, _REACH)  # light from outside the image piles up there
    plane, row, column = _brightest(result, rim)
    images = [stack[plane].astype(np.float64) for stack in (data, result)]
    axis = "x"
    light_along_y = images[0][row - rim : row + rim + 1, column].sum()
    light_along_x = images[0][row, column - rim : column + rim + 1].sum()
    if light_along_y < light_along_x:  # the profile should cross a line, and not follow it
        images = [image.T for image in images]
        axis = "y"
        row, column = column, row
    side = pixel_size or 1
    columns = np.arange(max(column - _REACH, 0), min(column + _REACH + 1, images[0].shape[1]))
    figure = Figure((4.6, 2.5), layout="constrained")
    profile, spectrum = figure.subplots(1, 2)
    for label, image, colour in zip(("data", "result"), images, ("0.5", "C0"), strict=True):
        line = image[row, columns] - image.min()
        profile.plot((columns - column) * side, line / (line.max() or 1), color=colour, label=label)
        frequency, amplitude = _spectrum(image)
        if amplitude.size and amplitude.min() > 0:
            spectrum.semilogy(frequency * (1000 / pixel_size if pixel_size else 1), amplitude / amplitude[0], colour)
    profile.set(xlabel=f"{axis} ({'nm' if pixel_size else 'pixels'})", ylabel="share of the peak")
    profile.set_title("Brightest point", fontsize="medium")
    spectrum.set(xlabel=f"cycles per {'µm' if pixel_size else 'pixel'}", ylabel="relative amplitude")
    spectrum.set_title("Spectrum", fontsize="medium")
    figure.legend(fontsize="small", loc="outside lower center", ncols=2, frameon=False, borderpad=0)
    return figure


def _brightest(stack: np.ndarray, rim: int) -> tuple[tuple[int, ...], int, int]:
    """The plane, row and column of the brightest pixel that is not in the rim."""
    inner = stack[..., rim : stack.shape[-2] - rim, rim : stack.shape[-1] - rim]
    *plane, row, column = (int(index) for index in np.unravel_index(np.argmax(inner), inner.shape))
    return tuple(plane), row + rim, column + rim


def _spectrum(image: Floats) -> tuple[Floats, Floats]:
    """Returns frequencies in cycles per pixel, and the rms amplitude in the ring around each."""
    rows, columns = image.shape
    power = np.abs(np.fft.rfft2((image - image.mean()) * np.outer(np.hanning(rows), np.hanning(columns)))) ** 2
    steps = min(rows, columns, _MOST_STEPS)
    ring = np.rint(steps * np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns))).astype(int).ravel()
    kept = np.arange(1, steps // 2)
    return kept / steps, np.sqrt(np.bincount(ring, power.ravel())[kept] / np.bincount(ring)[kept])
