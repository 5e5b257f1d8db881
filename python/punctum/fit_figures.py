"""Data, model and residual of fitted spots."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.markers import TICKDOWN
from matplotlib.patches import Rectangle
from matplotlib.ticker import Formatter, MaxNLocator
from numpy.typing import ArrayLike, NDArray

from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import BASIC_PARAMETERS
from punctum.psf import Psf
from punctum.psf.pair import pair_names
from punctum.simulation import expected_image
from punctum.support import checks

MOST_SPOTS = 24

_RESIDUAL_RANGE = 4
_SIDE = 2  # inches

_Scale = tuple[str, float, float]  # a colour map, and the values at its ends


def model_image(row: "pd.Series[Any]", psf: Psf, camera: Camera, shape: tuple[int, int]) -> NDArray[np.float64]:
    """The mean photons in each pixel by one row of `fit` or `fit_pair`. It is NaN if the fit gave no numbers."""
    names = [name for name in (*BASIC_PARAMETERS, *psf.own_names, *pair_names(psf)) if name in row]
    values = {name: float(row[name]) for name in names}
    if not np.isfinite(list(values.values())).all():
        return np.full(shape, np.nan)
    background = values.pop("background")  # least squares may fit a negative one
    return expected_image(psf, camera, shape, **values) + background


def draw_fits(
    spots: ArrayLike,
    table: pd.DataFrame,
    psf: Psf,
    camera: Camera,
    rows: Iterable[int] | None = None,
    figure: Figure | None = None,
) -> Figure:
    """A column for each spot: its data and its model in photons, and the residual in standard deviations.

    A pixel's variance counts as at least 1, so that one stray photon in the dark does not look like a fault.

    Parameters
    ----------
    spots, table, psf, camera
        The arguments and the result of `fit` or `fit_pair`.
    rows : sequence of int, optional
        Which spots, by their place in the stack. By default six that span the p-values, from the best to the worst.
    figure : Figure, optional
        An empty one to draw in, such as that of a canvas.
    """
    stack = checks.pixels("spots", spots)
    stack = stack[None] if stack.ndim == 2 else stack
    if stack.ndim != 3 or len(stack) != len(table):
        raise InputError(f"spots has shape {stack.shape}, but must hold an image for each of {len(table)} fits")
    camera.check_maps(stack.shape)
    if rows is None:
        ranked = np.argsort(-table.p_value.fillna(-1).to_numpy(), kind="stable")
        rows = ranked[np.linspace(0, len(table) - 1, min(len(table), 6)).round().astype(int)]
    chosen = check_rows(rows, len(table))
    # Everything lies in one pair of axes, whose unit is an inch. Axes for each image and bar would take a second.
    height, width = stack.shape[1:]
    pixel = _SIDE / max(height, width)
    across, down = width * pixel, height * pixel
    pitch, room = _SIDE + 0.18, max(down, 1.2)  # a flat spot's row is as high as its label
    tops = 0.45 + (room - down) / 2 + np.array([0, room + 0.08, 2 * room + 0.62])
    size = pitch * len(chosen) + 0.4, 3 * room + 1.59
    figure = figure or Figure(size)
    sheet = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal")
    sheet.set_axis_off()
    for place, index in enumerate(chosen):
        row, middle = table.iloc[index], 0.3 + pitch * place + _SIDE / 2
        maps: dict[str, Any] = {name: np.broadcast_to(value, stack.shape)[index] for name, value in camera.maps.items()}
        own, left = replace(camera, **maps), middle - across / 2
        data, model = own.to_photons(stack[index]), model_image(row, psf, own, (height, width))
        photons, deviations = ("magma", *_span(data, model)), ("RdBu_r", -_RESIDUAL_RANGE, _RESIDUAL_RANGE)
        images = data, model, _residual(data, model, own)
        for top, image, scale in zip(tops, images, (photons, photons, deviations), strict=True):
            _tile(sheet, image, scale, left, top, across, down)
        x, y = np.array(positions(row), float) / camera.pixel_size
        inside = (x >= 0) & (x <= width) & (y >= 0) & (y <= height)
        for top in tops[:2]:
            sheet.plot(left + pixel * x[inside], top + pixel * y[inside], "+", color="deepskyblue")
        _bar(sheet, photons, middle, tops[1] + down + 0.08)
        _bar(sheet, deviations, middle, tops[2] + down + 0.08)
        sheet.text(
            middle, tops[0] - 0.05, f"spot {index}: {row.status}\np = {row.p_value:.2g}", ha="center", va="bottom"
        )
    for top, label in zip(tops, ("data (photons)", "model (photons)", "residual (s.d.)"), strict=True):
        sheet.text(0.17, top + down / 2, label, rotation=90, ha="center", va="center")
    return figure


def _tile(sheet: Axes, image: ArrayLike, scale: _Scale, left: float, top: float, width: float, height: float) -> None:
    colours, low, high = scale
    extent = left, left + width, top + height, top
    sheet.imshow(image, colours, vmin=low, vmax=high, extent=extent, interpolation="none", interpolation_stage="rgba")
    sheet.add_artist(Rectangle((left, top), width, height, fill=False, linewidth=0.8))


def _bar(sheet: Axes, scale: _Scale, middle: float, top: float) -> None:
    (_, low, high), width, height = scale, 0.9 * _SIDE, 0.13
    _tile(sheet, [np.linspace(low, high, 256)], scale, middle - width / 2, top, width, height)
    values = [
        value for value in MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high) if low <= value <= high
    ]
    places = middle + width * ((np.array(values) - low) / (high - low) - 0.5)
    sheet.plot(places, [top + height] * len(places), "k", linestyle="", marker=TICKDOWN, markersize=3.5)
    for place, value in zip(places, values, strict=True):
        sheet.text(place, top + height + 0.09, Formatter.fix_minus(f"{value:g}"), ha="center", va="top")


def check_rows(rows: Iterable[int], count: int) -> list[int]:
    chosen = [checks.whole("spot", index, 0, count - 1) for index in rows]
    if not 0 < len(chosen) <= MOST_SPOTS:
        raise InputError(f"a picture shows 1 to {MOST_SPOTS} spots, not {len(chosen)}")
    return chosen


def draw_spot(
    counts: ArrayLike, model: NDArray[np.float64], camera: Camera, marks: tuple[Any, Any], in_photons: bool = True
) -> Figure:
    """One spot's data, model and residual side by side, with crosses at `marks` (x and y, in nm)."""
    data = camera.to_photons(counts)
    residual, unit = _residual(data, model, camera), "photons"
    if not in_photons:
        data, model, unit = np.asarray(counts, float), model / camera.photons_per_count + camera.dark_counts, "counts"
    figure, (low, high) = Figure((4, 1.75)), _span(data, model)
    extent = (0, data.shape[1] * camera.pixel_size, data.shape[0] * camera.pixel_size, 0)
    scales = [("magma", low, high)] * 2 + [("RdBu_r", -_RESIDUAL_RANGE, _RESIDUAL_RANGE)]
    titles = f"data ({unit})", "model", "residual (s.d.)"
    for place, (image, title, (colours, bottom, top)) in enumerate(
        zip((data, model, residual), titles, scales, strict=True)
    ):
        axes = figure.add_axes((0.02 + 0.33 * place, 0.19, 0.3, 0.69), xticks=[], yticks=[])
        shown = axes.imshow(image, colours, vmin=bottom, vmax=top, extent=extent)
        axes.set_title(title, fontsize=9, pad=3)
        if place < 2:
            axes.plot(*marks, "+", color="deepskyblue", scalex=False, scaley=False)
        if place:
            bar = figure.add_axes((0.04, 0.12, 0.59, 0.04) if place == 1 else (0.7, 0.12, 0.26, 0.04))
            figure.colorbar(shown, bar, orientation="horizontal").ax.tick_params(labelsize=8, length=2, pad=1)
    return figure


def positions(fits: "pd.Series[Any] | pd.DataFrame") -> tuple[Any, Any]:
    """x and y of the emitters in a row or a table."""
    emitters = ("1", "2") if "distance" in fits else ("",)
    x, y = (np.ravel([fits[f"{axis}{emitter}"] for emitter in emitters]) for axis in "xy")
    return x, y


def _residual(data: NDArray[np.float64], model: NDArray[np.float64], camera: Camera) -> NDArray[np.float64]:
    return np.asarray((data - model) / np.sqrt(np.maximum(camera.excess * model + camera.read_variance, 1)))


def _span(data: NDArray[np.float64], model: NDArray[np.float64]) -> tuple[float, float]:
    both = np.append([data, model], [0, 1])
    return both[np.isfinite(both)].min(), both[np.isfinite(both)].max()
