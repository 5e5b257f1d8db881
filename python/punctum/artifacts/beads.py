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
from punctum.errors import InputError
from punctum.fitting import fit
from punctum.imaging.camera import Camera
from punctum.psf import Gaussian
from punctum.support import checks
from punctum.support.filters import blur

_START_SIGMA = 1.5
_SIGMAS = 0.4, 8  # in pixels; a hot pixel is narrower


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
    pixel_size = getattr(source, "pixel_size", None) if pixel_size is None else pixel_size
    if pixel_size is None:
        raise InputError("the beads' pixel size is not recorded: give pixel_size, in nm")
    pixel_size, threads = Camera(pixel_size).pixel_size, checks.thread_count(threads)
    stack = np.asarray(inputs.as_stack("beads", source))
    inputs.value_range("beads", stack.max(axis=0))
    sigma = _START_SIGMA
    for _ in range(3):  # the search and the box follow the width
        found = _fit_beads(stack, sigma, threads)
        if found.empty:
            raise InputError("beads shows no bead that is bright, in focus, and clear of the others and of the edge")
        sigma = float(found["sigma"].median())
    table = found.assign(x=found["x"] * pixel_size, y=found["y"] * pixel_size)
    table["fwhm"] = table.pop("sigma") * FWHM_PER_SIGMA * pixel_size
    fwhm = sigma * FWHM_PER_SIGMA * pixel_size
    spread = 1.4826 * float((table["fwhm"] - fwhm).abs().median()) if len(table) > 1 else math.nan
    return BeadWidth(fwhm, spread, sigma, table)


def _fit_beads(stack: NDArray[Any], sigma: float, threads: int) -> pd.DataFrame:
    """A row a good bead, in pixels."""
    sharpest, focus, noise = np.full(stack.shape[1:], -np.inf, np.float32), np.zeros(stack.shape[1:], int), 0.0
    for index, image in enumerate(stack):
        detail = blur(image, sigma, threads) - blur(image, 2 * sigma, threads)
        focus[detail > sharpest], sharpest = index, np.maximum(sharpest, detail)
        noise += robust.spread(robust.sample(detail)) / len(stack)
    # Beside a bright bead, the rings of the slices out of focus stand above the noise too.
    floor = np.maximum(8 * noise + 1e-4 * sharpest.max(), 0.1 * ndimage.maximum_filter(sharpest, math.ceil(40 * sigma)))
    peaks = np.argwhere((sharpest == ndimage.maximum_filter(sharpest, 3)) & (sharpest > floor))
    peaks = np.delete(peaks, KDTree(peaks).query_pairs(1.5, output_type="ndarray")[:, 1], axis=0)  # level tops
    reach = max(math.ceil(3 * sigma), 3)
    alone = KDTree(peaks).query_ball_point(peaks, reach + 2 * sigma, return_length=True) == 1
    rows, columns = peaks[alone & np.all((peaks >= reach) & (peaks < np.subtract(focus.shape, reach)), axis=1)].T
    if not len(rows):
        return pd.DataFrame()
    slices, span = focus[rows, columns], np.arange(-reach, reach + 1)
    spots = stack[slices[:, None, None], (rows[:, None] + span)[:, :, None], (columns[:, None] + span)[:, None]]
    # Least squares needs no camera numbers, only a level at which its error bars mean something.
    spots = spots.astype(np.float64) - spots.min(axis=(1, 2), keepdims=True)
    spots = 100 + 1e4 * spots / spots.max(axis=(1, 2), keepdims=True)
    free = "x", "y", "photons", "background", "sigma"
    fits = fit(spots, Gaussian(sigma), Camera(1), free, "lsq", threads=threads)
    x, y = fits["x"] - reach, fits["y"] - reach
    good = (fits["status"] == "ok") & fits["sigma"].between(*_SIGMAS) & (np.hypot(x - 0.5, y - 0.5) < 1 + sigma / 2)
    good &= (height := sharpest[rows, columns]) > 0.01 * height[good].max(initial=0)  # fainter specks are dirt
    table = pd.DataFrame({"x": columns + x, "y": rows + y, "slice": slices, "sigma": fits["sigma"]})
    return table[good].reset_index(drop=True)
