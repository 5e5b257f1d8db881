"""Localizations per pixel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum._core import render as core
from punctum.errors import Argument, InputError
from punctum.rendering.grid import MOST_PIXELS, Grid, Region
from punctum.support.checks import choice, number, thread_count
from punctum.support.types import Floats
from punctum.tables.points import Points, typical

MODES = ("gaussian", "histogram")

_WIDEST = 20  # times the median error: a failed fit must not take the time of a million good ones
_ALWAYS_DRAWN = 100.0  # nm: no error up to this is cut


def render(
    table: pd.DataFrame,
    pixel_size: float,
    extent: Sequence[float] | None = None,
    *,
    mode: str | None = None,
    sigma: float | None = None,
    view: str = "xy",
    z_range: Sequence[float] | None = None,
    z_step: float | None = None,
    weights: str | None = None,
    threads: int | None = None,
) -> NDArray[np.float32]:
    """The number of localizations in each pixel: ``[y, x]``, a section ``[z, x]`` or ``[z, y]``, or ``[z, y, x]``.

    A table of several channels gives an image for each, along a first axis and in the order of their sorted names.
    To add them up, drop the column ``channel``.

    Parameters
    ----------
    table : DataFrame
        Needs x and y, in nm. Rows without a position are left out.
    pixel_size : float
        In nm. Column ``c`` covers ``x0 + c * pixel_size`` up to the next.
    extent : (x0, x1, y0, y1), optional
        By default the movie's field, or else from 0 to the furthest row. In a section it also sets the slab.
    mode : {"gaussian", "histogram"}, optional
        A Gaussian is as wide as its row's error, and adds up to 1. It is the default if there are errors or a `sigma`.
    sigma : float, optional
        One width in nm for all Gaussians, in place of the errors.
    view : {"xy", "xz", "yz"}
    z_range : (z0, z1), optional
        The slab of an xy view, or the depth of a section or volume.
    z_step : float, optional
        Makes a volume, with planes this many nm thick.
    weights : str, optional
        A column to add up in place of 1, such as "photons".

    Raises
    ------
    ValueError
        If the image would have over 2^29 pixels. The message gives a pixel size that works.
    """
    region = Region.asked(Points(table), extent=extent, view=view, z_range=z_range, z_step=z_step)
    scene = Scene.of(region, mode=mode, sigma=sigma, weights=weights, threads=threads)
    codes, names = region.points.channels
    count = max(len(names), 1)
    grid = region.grid(region.spans(scene.widths), pixel_size, MOST_PIXELS // count)
    return scene.draw(grid) if count == 1 else scene.draw_channels(grid, codes, count)


@dataclass(frozen=True)
class Scene:
    """What is drawn, along the axes of the image. A NaN weight hides its row."""

    region: Region
    positions: list[Floats]
    widths: list[Floats]
    weights: Floats | None
    threads: int

    @classmethod
    def of(
        cls, region: Region, mode: str | None, sigma: float | None, weights: str | None, threads: int | None
    ) -> "Scene":
        points = region.points
        positions = [points.column(axis) for axis in region.axes]
        weight = None if weights is None else points.column(weights)
        for axis, (low, high) in region.bounds.items():
            if axis not in region.axes:
                depth = points.column(axis)
                weight = np.where((depth >= low) & (depth < high), 1.0 if weight is None else weight, np.nan)
        widths = _widths(points, region.axes, mode, sigma)
        return cls(region=region, positions=positions, widths=widths, weights=weight, threads=thread_count(threads))

    def draw(self, grid: Grid, factors: Floats | None = None) -> NDArray[np.float32]:
        """Returns the image, with each row's weight multiplied by its factor."""
        weights = self.weights
        if factors is not None:
            weights = factors if weights is None else weights * factors
        # The core always draws a volume, so a plane is one of a single slice.
        size = (*grid.size, 1)[:3]
        origin = (*grid.origin, 0)[:3]
        step = (*grid.step, 1)[:3]
        image = core.render(self.positions, self.widths, weights, size, origin, step, self.threads)[..., : size[0]]
        return np.ascontiguousarray(image if len(grid.size) == 3 else image[0])

    def draw_channels(self, grid: Grid, codes: NDArray[np.integer], count: int) -> NDArray[np.float32]:
        images = np.empty((count, *grid.size[::-1]), np.float32)
        for index, image in enumerate(images):
            image[:] = self.draw(grid, np.where(codes == index, 1.0, np.nan))
        return images


def _widths(points: Points, axes: str, mode: str | None, sigma: float | None) -> list[Floats]:
    """Each row's width along each axis. The list is empty for a histogram."""
    rows = len(points.table)
    if mode is not None and choice("mode", mode, MODES) == "histogram":
        if sigma is not None:
            raise InputError(
                Argument("sigma", sigma), " cannot go with ", Argument("mode", mode), ", which has no width"
            )
        return []
    if sigma is not None:
        return [np.full(rows, number("sigma", sigma, above=0))] * len(axes)
    errors = [points.error(axis) for axis in axes]
    missing = [axis for axis, error in zip(axes, errors, strict=True) if error is None and axis != "z"]
    if missing:
        if mode is not None and rows:
            raise InputError(
                Argument("mode", mode), f" needs the column {missing[0]}_error, or a ", Argument("sigma"), " in nm"
            )
        return []
    return [np.zeros(rows) if error is None else _capped(error) for error in errors]


def _capped(error: Floats) -> Floats:
    if error.max() <= _ALWAYS_DRAWN:
        return error
    return np.minimum(error, max(_WIDEST * typical(error), _ALWAYS_DRAWN))
