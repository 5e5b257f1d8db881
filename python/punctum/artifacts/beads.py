"""The width of the PSF, from beads."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from punctum.artifacts import inputs, robust
from punctum.artifacts.projection import FWHM_PER_SIGMA
from punctum.errors import Argument, InputError, MissingArgument
from punctum.fitting import fit
from punctum.imaging.camera import Camera
from punctum.psf import Gaussian
from punctum.support import checks
from punctum.support.filters import Image, blur
from punctum.support.types import Indices

_START_SIGMA = 1.5  # in pixels, as in a microscope that is sampled well
_ROUNDS = 3  # The search and the box follow the width that the last round found.
_SIGMAS = 0.4, 8  # in pixels; a hot pixel is narrower

# A peak must pass the noise, and the rounding errors of an image that has none.
_PEAK_OVER_NOISE = 8
_PEAK_OF_BRIGHTEST = 1e-4
# Beside a bright bead, the rings of the slices out of focus stand above the noise too.
_RING_HEIGHT = 0.1  # of the bead's
_RING_WINDOW = 40  # in sigmas
_DIRT_HEIGHT = 0.01  # of the brightest good bead's

# Least squares needs no camera numbers, only levels at which its error bars mean something.
_FIT_BACKGROUND = 100
_FIT_PEAK = 1e4


@dataclass(frozen=True, eq=False)
class BeadWidth:
    """The width of the beads' images, which includes their own size.

    Attributes
    ----------
    fwhm, spread : float
        The median over the beads in nm, and their robust standard deviation (NaN for a single bead).
    sigma : float
        The median as a standard deviation in pixels.
    beads : DataFrame
        A row a bead: x and y in nm, the slice in which it is in focus, and its fwhm.
    """

    fwhm: float
    spread: float
    sigma: float
    beads: pd.DataFrame = field(repr=False)


def measure_fwhm(beads: inputs.Widefield, pixel_size: float | None = None, *, threads: int | None = None) -> BeadWidth:
    """Fit a round Gaussian to each bead that stands alone, in the slice where it is sharpest.

    Parameters
    ----------
    beads : array_like or path
        An image, or a z-stack of shape (slices, rows, columns).
    pixel_size : float, optional
        In nm. By default, what the file says.
    """
    source = inputs.open_images(beads)
    if pixel_size is None:
        pixel_size = getattr(source, "pixel_size", None)
    if pixel_size is None:
        raise MissingArgument("the beads' pixel size is not recorded: give ", Argument("pixel_size"), ", in nm")
    pixel_size = Camera(pixel_size).pixel_size
    threads = checks.thread_count(threads)
    stack = np.asarray(inputs.as_stack("beads", source))
    inputs.value_range("beads", stack.max(axis=0))
    sigma = _START_SIGMA
    for _ in range(_ROUNDS):
        found = _fit_beads(stack, sigma, threads)
        if found.empty:
            raise InputError(
                Argument("beads"), " shows no bead that is bright, in focus, and clear of the others and of the edge"
            )
        sigma = float(found["sigma"].median())
    table = found.assign(x=found["x"] * pixel_size, y=found["y"] * pixel_size)
    table["fwhm"] = table.pop("sigma") * FWHM_PER_SIGMA * pixel_size
    fwhm = sigma * FWHM_PER_SIGMA * pixel_size
    spread = robust.SIGMA_PER_MAD * float((table["fwhm"] - fwhm).abs().median()) if len(table) > 1 else math.nan
    return BeadWidth(fwhm=fwhm, spread=spread, sigma=sigma, beads=table)


def _fit_beads(stack: NDArray[Any], sigma: float, threads: int) -> pd.DataFrame:
    """Returns a row for each good bead, in pixels."""
    sharpest, focus, noise = _sharpest_detail(stack, sigma, threads)
    reach = max(math.ceil(3 * sigma), 3)
    rows, columns = _lone_peaks(sharpest, noise, sigma, reach).T
    if not len(rows):
        return pd.DataFrame()
    slices = focus[rows, columns]
    span = np.arange(-reach, reach + 1)
    spots = stack[slices[:, None, None], (rows[:, None] + span)[:, :, None], (columns[:, None] + span)[:, None]]
    spots = spots.astype(np.float64) - spots.min(axis=(1, 2), keepdims=True)
    spots = _FIT_BACKGROUND + _FIT_PEAK * spots / spots.max(axis=(1, 2), keepdims=True)
    free = ("x", "y", "photons", "background", "sigma")
    fits = fit(spots, Gaussian(sigma), Camera(1), free=free, method="lsq", threads=threads)

    x = fits["x"] - reach
    y = fits["y"] - reach
    is_at_peak = np.hypot(x - 0.5, y - 0.5) < 1 + sigma / 2
    is_good = (fits["status"] == "ok") & fits["sigma"].between(*_SIGMAS) & is_at_peak
    height = sharpest[rows, columns]
    is_good &= height > _DIRT_HEIGHT * height[is_good].max(initial=0)
    table = pd.DataFrame({"x": columns + x, "y": rows + y, "slice": slices, "sigma": fits["sigma"]})
    return table[is_good].reset_index(drop=True)


def _sharpest_detail(stack: NDArray[Any], sigma: float, threads: int) -> tuple[Image, Indices, float]:
    """Returns each pixel's highest difference of Gaussians, the slice that has it, and its mean noise."""
    sharpest = np.full(stack.shape[1:], -np.inf, np.float32)
    focus = np.zeros(stack.shape[1:], np.intp)
    noise = 0.0
    for index, image in enumerate(stack):
        detail = blur(image, sigma, threads) - blur(image, 2 * sigma, threads)
        focus[detail > sharpest] = index
        sharpest = np.maximum(sharpest, detail)
        noise += robust.spread(robust.sample(detail)) / len(stack)
    return sharpest, focus, noise


def _lone_peaks(detail: Image, noise: float, sigma: float, reach: int) -> Indices:
    """Returns the row and column of each peak whose box of this reach is clear of the others and of the edge."""
    rings = _RING_HEIGHT * ndimage.maximum_filter(detail, math.ceil(_RING_WINDOW * sigma))
    floor = np.maximum(_PEAK_OVER_NOISE * noise + _PEAK_OF_BRIGHTEST * detail.max(), rings)
    peaks = np.argwhere((detail == ndimage.maximum_filter(detail, 3)) & (detail > floor))
    touching = KDTree(peaks).query_pairs(1.5, output_type="ndarray")  # A level top counts once.
    peaks = np.delete(peaks, touching[:, 1], axis=0)
    is_alone = KDTree(peaks).query_ball_point(peaks, reach + 2 * sigma, return_length=True) == 1
    is_inside = np.all((peaks >= reach) & (peaks < np.subtract(detail.shape, reach)), axis=1)
    return np.asarray(peaks[is_alone & is_inside])
