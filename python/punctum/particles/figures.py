"""Pictures of picks and averages. As in every picture of the sample, y runs downwards."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from punctum.resolution import Frc
from punctum.support.filters import blur
from punctum.support.types import Floats
from punctum.tables.points import Points
from punctum.tables.record import record_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANEL = 3.8  # inches a side
_PIXELS = 240  # a side of a picture
_SHOWN = 0.98  # of the points lie within a picture's radius, before its margin is added
_MARGIN = 1.15
_BRIGHTEST = 0.998  # of the pixels are darker than white
_GALLERY = 5  # picks a side
_FIELD_PIXELS = 600
_MARK = "#4fc3f7"


def panels(count: int) -> tuple["Figure", list["Axes"]]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(_PANEL * count, _PANEL), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _draw_density(ax: "Axes", across: Floats, down: Floats, low: Floats, side: float, pixels: int = _PIXELS) -> None:
    """A square from the corner `low`. The fewer the points, the more they are blurred."""
    (left, top), (right, bottom) = low, low + side
    counts = np.histogram2d(down, across, bins=pixels, range=[(top, bottom), (left, right)])[0]
    image = blur(counts, float(np.clip(pixels / np.sqrt(len(across) + 1), 0.7, 2)))
    white = float(np.quantile(image, _BRIGHTEST) or image.max() or 1)
    ax.imshow(image, cmap="inferno", vmin=0, vmax=white, extent=(left, right, bottom, top))


def draw_views(axes: list["Axes"], points: Points, views: list[str]) -> None:
    """Each view is named by its two axes."""
    places = {axis: points.column(axis) for axis in "".join(views)}
    reach = _MARGIN * np.nanquantile(np.linalg.norm(list(places.values()), axis=0), _SHOWN) or 1
    for ax, view in zip(axes, views, strict=False):
        _draw_density(ax, places[view[0]], places[view[1]], np.full(2, -reach), 2 * reach)
        ax.set(xlabel=f"{view[0]} (nm)", ylabel=f"{view[1]} (nm)")
        if view[1] == "z":
            ax.invert_yaxis()


def average_figure(aligned: pd.DataFrame, frc: Frc, *, is_flat: bool) -> "Figure":
    views = ["xy"] if is_flat else ["xy", "xz"]
    figure, axes = panels(len(views) + 1)
    draw_views(axes, Points(aligned), views)
    frc.plot(axes[-1])
    if not frc.note:
        axes[-1].set_xlim(0, 2000 / frc.resolution)
    return figure


def particle_figure(table: pd.DataFrame, picked: pd.DataFrame) -> "Figure":
    """The whole field with a circle around each pick that `find_particles` made, and some picks from all over it."""
    from matplotlib.collections import EllipseCollection

    diameter = record_of(picked)["particles"]["diameter"]
    figure, (field, gallery) = panels(2)
    figure.set_size_inches(3 * _PANEL, 1.5 * _PANEL)
    places = table[["x", "y"]].astype(float)
    low, high = places.quantile([0.0001, 0.9999]).to_numpy() + np.array([[-diameter], [diameter]]) / 2
    x, y = Points(table).positions[:2]
    _draw_density(field, x, y, low, (high - low).max(), _FIELD_PIXELS)
    centres = _middles_of(picked)
    circles = EllipseCollection(
        diameter, diameter, 0, units="xy", offsets=centres.to_numpy(), offset_transform=field.transData
    )
    circles.set(facecolor="none", edgecolor=_MARK, linewidth=0.6)
    field.add_collection(circles, autolim=False)
    field.set(xlabel="x (nm)", ylabel="y (nm)", title=f"{len(centres):,} picks of {diameter:.4g} nm")

    shown = centres.iloc[np.linspace(0, len(centres) - 1, min(len(centres), _GALLERY**2)).astype(np.intp)]
    cells = (np.column_stack(np.divmod(np.arange(len(shown)), _GALLERY))[:, ::-1] + 0.5) * diameter
    rows = picked[picked["pick"].isin(shown.index)]
    moved = rows[["x", "y"]].to_numpy(float) + (cells - shown).loc[rows["pick"]].to_numpy()
    _draw_density(gallery, moved[:, 0], moved[:, 1], np.zeros(2), _GALLERY * diameter, _FIELD_PIXELS)
    for pick, corner in zip(shown.index, cells - diameter / 2, strict=True):
        gallery.annotate(str(pick), corner, (2, -2), textcoords="offset points", va="top", color=_MARK, size=8)
    for draw_line in (gallery.axhline, gallery.axvline):
        for border in diameter * np.arange(1, _GALLERY):
            draw_line(border, color="0.4", linewidth=0.5)
    gallery.set(xticks=[], yticks=[], title="Some of them, with their numbers")
    return figure


def pick_figure(rows: pd.DataFrame, side: float) -> "Figure":
    """The rows of one pick in a square of `side` nm, and beside them when they were seen."""
    figure, (place, course) = panels(2)
    figure.set_size_inches(_PANEL * 1.4, _PANEL * 0.7)
    x, y = Points(rows).positions[:2]
    middle = np.array([np.nanmin(x) + np.nanmax(x), np.nanmin(y) + np.nanmax(y)]) / 2
    _draw_density(place, x - middle[0], y - middle[1], np.full(2, -side / 2), side, _PIXELS // 3)
    place.set(xlabel="nm", yticks=[])
    if "frame" in rows:
        course.plot(np.sort(Points(rows).column("frame")), np.arange(1, len(rows) + 1), color="0.2")
        course.set(xlabel="Frame", ylabel="Rows so far")
    else:
        course.set_axis_off()
    return figure


def _middles_of(picked: pd.DataFrame) -> pd.DataFrame:
    """The x and y of the middle of each pick's extent."""
    groups = picked.groupby("pick")[["x", "y"]]
    return (groups.min() + groups.max()).astype(float) / 2
