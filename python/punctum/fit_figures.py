"""Data, model and residual of fitted spots."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.markers import TICKDOWN
from matplotlib.patches import Rectangle
from matplotlib.ticker import Formatter, MaxNLocator
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import BASIC_PARAMETERS
from punctum.psf import Psf
from punctum.psf.pair import pair_names
from punctum.simulation import expected_image
from punctum.support import checks
from punctum.support.types import Floats

MOST_SPOTS = 24
_DEFAULT_SPOTS = 6
_MARK_COLOUR = "deepskyblue"

# The layout of `draw_fits`, in inches.
_SIDE = 2  # the longer side of an image
_LOWEST_ROW = 1.2  # a flat spot's row is as high as its label
_COLUMN_GAP = 0.18
_GAP = 0.08  # under an image
_GAP_WITH_BAR = 0.62  # the two gaps above the residuals, one of which holds a colour bar
_TOP_MARGIN = 0.45
_LEFT_MARGIN = 0.3
_MARGINS = (0.4, 1.59)  # all that is not images or gaps between columns, across and down
_BAR_SIZE = (0.9 * _SIDE, 0.13)


class _Scale(NamedTuple):
    """A colour map, and the values at its ends."""

    colours: str
    low: float
    high: float


_RESIDUAL_SCALE = _Scale("RdBu_r", -4, 4)  # standard deviations


def model_image(row: "pd.Series[Any]", psf: Psf, camera: Camera, shape: tuple[int, int]) -> Floats:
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
        raise InputError(
            Argument("spots"), f" has shape {stack.shape}, but must hold an image for each of {len(table)} fits"
        )
    camera.check_maps(stack.shape)
    chosen = check_rows(_spanning_p_values(table) if rows is None else rows, len(table))
    sheet = _Sheet.of(stack.shape[1:], len(chosen), figure)
    for place, index in enumerate(chosen):
        maps: dict[str, Any] = {name: np.broadcast_to(value, stack.shape)[index] for name, value in camera.maps.items()}
        middle = _LEFT_MARGIN + (_SIDE + _COLUMN_GAP) * place + _SIDE / 2
        row = table.iloc[index]
        _draw_column(sheet, middle, stack[index], row, psf, replace(camera, **maps))
        title = f"spot {index}: {row.status}\np = {row.p_value:.2g}"
        sheet.axes.text(middle, sheet.tops[0] - 0.05, title, ha="center", va="bottom")
    for top, label in zip(sheet.tops, ("data (photons)", "model (photons)", "residual (s.d.)"), strict=True):
        sheet.axes.text(0.17, top + sheet.height / 2, label, rotation=90, ha="center", va="center")
    return sheet.figure


def _spanning_p_values(table: pd.DataFrame) -> Any:
    ranked = np.argsort(-table.p_value.fillna(-1).to_numpy(), kind="stable")
    return ranked[np.linspace(0, len(table) - 1, min(len(table), _DEFAULT_SPOTS)).round().astype(int)]


@dataclass(frozen=True, kw_only=True)
class _Sheet:
    """One pair of axes that holds everything, in inches. Axes for each image and bar would take a second to draw."""

    figure: Figure
    axes: Axes
    pixel: float
    width: float
    height: float
    """The three sizes are those of one image."""
    tops: Floats
    """The upper edges of the data, the models and the residuals."""

    @classmethod
    def of(cls, shape: tuple[int, ...], count: int, figure: Figure | None) -> "_Sheet":
        rows, columns = shape
        pixel = _SIDE / max(shape)
        height = rows * pixel
        row_height = max(height, _LOWEST_ROW)
        offsets = np.array([0, row_height + _GAP, 2 * row_height + _GAP_WITH_BAR])
        size = (_SIDE + _COLUMN_GAP) * count + _MARGINS[0], 3 * row_height + _MARGINS[1]
        figure = figure or Figure(size)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal")
        axes.set_axis_off()
        tops = _TOP_MARGIN + (row_height - height) / 2 + offsets
        return cls(figure=figure, axes=axes, pixel=pixel, width=columns * pixel, height=height, tops=tops)


def _draw_column(sheet: _Sheet, middle: float, counts: Any, row: "pd.Series[Any]", psf: Psf, camera: Camera) -> None:
    rows, columns = counts.shape
    data = camera.to_photons(counts)
    model = model_image(row, psf, camera, (rows, columns))
    light_scale = _scale_of(data, model)
    left = middle - sheet.width / 2
    tiles = (data, light_scale), (model, light_scale), (_residual(data, model, camera), _RESIDUAL_SCALE)
    for top, (image, scale) in zip(sheet.tops, tiles, strict=True):
        _tile(sheet.axes, image, scale, corner=(left, top), size=(sheet.width, sheet.height))
    x, y = np.array(positions(row), float) / camera.pixel_size
    is_inside = (x >= 0) & (x <= columns) & (y >= 0) & (y <= rows)
    for top in sheet.tops[:2]:
        sheet.axes.plot(left + sheet.pixel * x[is_inside], top + sheet.pixel * y[is_inside], "+", color=_MARK_COLOUR)
    _bar(sheet.axes, light_scale, middle, top=sheet.tops[1] + sheet.height + _GAP)
    _bar(sheet.axes, _RESIDUAL_SCALE, middle, top=sheet.tops[2] + sheet.height + _GAP)


def _tile(axes: Axes, image: ArrayLike, scale: _Scale, corner: tuple[float, float], size: tuple[float, float]) -> None:
    left, top = corner
    width, height = size
    axes.imshow(
        image,
        scale.colours,
        vmin=scale.low,
        vmax=scale.high,
        extent=(left, left + width, top + height, top),
        interpolation="none",
        interpolation_stage="rgba",
    )
    axes.add_artist(Rectangle(corner, width, height, fill=False, linewidth=0.8))


def _bar(axes: Axes, scale: _Scale, middle: float, top: float) -> None:
    _, low, high = scale
    width, height = _BAR_SIZE
    _tile(axes, [np.linspace(low, high, 256)], scale, corner=(middle - width / 2, top), size=_BAR_SIZE)
    ticks = MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
    values = [value for value in ticks if low <= value <= high]
    places = middle + width * ((np.array(values) - low) / (high - low) - 0.5)
    axes.plot(places, [top + height] * len(places), "k", linestyle="", marker=TICKDOWN, markersize=3.5)
    for place, value in zip(places, values, strict=True):
        axes.text(place, top + height + 0.09, Formatter.fix_minus(f"{value:g}"), ha="center", va="top")


def check_rows(rows: Iterable[int], count: int) -> list[int]:
    chosen = [checks.whole("spot", index, 0, count - 1) for index in rows]
    if not 0 < len(chosen) <= MOST_SPOTS:
        raise InputError(f"a picture shows 1 to {MOST_SPOTS} spots, not {len(chosen)}")
    return chosen


def draw_spot(
    counts: ArrayLike, model: Floats, camera: Camera, marks: tuple[Any, Any], in_photons: bool = True
) -> Figure:
    """One spot's data, model and residual side by side, with crosses at `marks` (x and y, in nm)."""
    data = camera.to_photons(counts)
    residual = _residual(data, model, camera)
    if not in_photons:
        data = np.asarray(counts, float)
        model = model / camera.photons_per_count + camera.dark_counts
    figure = Figure((4, 1.75))
    extent = (0, data.shape[1] * camera.pixel_size, data.shape[0] * camera.pixel_size, 0)

    def show(place: int, title: str, image: Floats, scale: _Scale, is_marked: bool) -> AxesImage:
        axes = figure.add_axes((0.02 + 0.33 * place, 0.19, 0.3, 0.69), xticks=[], yticks=[])
        shown = axes.imshow(image, scale.colours, vmin=scale.low, vmax=scale.high, extent=extent)
        axes.set_title(title, fontsize=9, pad=3)
        if is_marked:
            axes.plot(*marks, "+", color=_MARK_COLOUR, scalex=False, scaley=False)
        return shown

    def add_bar(shown: AxesImage, left: float, width: float) -> None:
        bar = figure.add_axes((left, 0.12, width, 0.04))
        figure.colorbar(shown, bar, orientation="horizontal").ax.tick_params(labelsize=8, length=2, pad=1)

    light_scale = _scale_of(data, model)
    show(0, "data (photons)" if in_photons else "data (counts)", data, light_scale, is_marked=True)
    add_bar(show(1, "model", model, light_scale, is_marked=True), left=0.04, width=0.59)
    add_bar(show(2, "residual (s.d.)", residual, _RESIDUAL_SCALE, is_marked=False), left=0.7, width=0.26)
    return figure


def positions(fits: "pd.Series[Any] | pd.DataFrame") -> tuple[Any, Any]:
    """The x and y of the emitters in a row or a table."""
    emitters = ("1", "2") if "distance" in fits else ("",)
    x, y = (np.ravel([fits[f"{axis}{emitter}"] for emitter in emitters]) for axis in "xy")
    return x, y


def _residual(data: Floats, model: Floats, camera: Camera) -> Floats:
    return np.asarray((data - model) / np.sqrt(np.maximum(camera.excess * model + camera.read_variance, 1)))


def _scale_of(data: Floats, model: Floats) -> _Scale:
    """A scale that spans both images, and at least 0 to 1."""
    values = np.append([data, model], [0, 1])
    finite = values[np.isfinite(values)]
    return _Scale("magma", finite.min(), finite.max())
