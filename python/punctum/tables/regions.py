"""The shapes by which localizations are picked. Lengths are in nm, and z is not looked at."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.support.checks import number, numbers
from punctum.support.types import Floats, Mask
from punctum.tables.brush import PaintedArea

Extent = tuple[float, float, float, float]
"""The least and the greatest x, and then the same for y."""

_DRAWN_DECIMALS = 1  # a hand-drawn outline is rounded to 0.1 nm, so that a command can repeat it
_STRAIGHT = 0.05  # nm; a side that strays less from an axis runs along it, once it is rounded
_ELLIPSE_CORNERS = 48  # the polygon then misses 0.3% of the ellipse's area


@dataclass(frozen=True)
class Circle:
    """A disc, with its edge. `y_radius` makes it an ellipse along the axes."""

    x: float
    y: float
    radius: float
    y_radius: float | None = None

    def __post_init__(self) -> None:
        number("x", self.x)
        number("y", self.y)
        number("radius", self.radius, above=0)
        if self.y_radius is not None:
            number("y_radius", self.y_radius, above=0)

    @property
    def extent(self) -> Extent:
        y_radius = self.y_radius or self.radius
        return self.x - self.radius, self.x + self.radius, self.y - y_radius, self.y + y_radius

    def contains(self, x: Floats, y: Floats) -> Mask:
        y_stretch = self.radius / (self.y_radius or self.radius)
        return np.hypot(x - self.x, (y - self.y) * y_stretch) <= self.radius


@dataclass(frozen=True)
class Rectangle:
    """Holds x0 <= x < x1 and y0 <= y < y1. The fields are in the order of `render`'s extent."""

    x0: float
    x1: float
    y0: float
    y1: float

    def __post_init__(self) -> None:
        number("x1", self.x1, above=number("x0", self.x0))
        number("y1", self.y1, above=number("y0", self.y0))

    @property
    def extent(self) -> Extent:
        return self.x0, self.x1, self.y0, self.y1

    def contains(self, x: Floats, y: Floats) -> Mask:
        return (x >= self.x0) & (x < self.x1) & (y >= self.y0) & (y < self.y1)


class Polygon:
    """An outline through corners of shape (n, 2), x first. Further outlines are holes inside it, or islands."""

    def __init__(self, corners: ArrayLike, *outlines: ArrayLike) -> None:
        self.outlines = [numbers("corners", outline) for outline in (corners, *outlines)]
        for outline in self.outlines:
            if outline.ndim != 2 or outline.shape[1] != 2 or len(outline) < 3:
                raise InputError(
                    Argument("corners"), f" has the shape {outline.shape}, but must hold x and y of 3 or more points"
                )

    def __repr__(self) -> str:
        return f"Polygon({', '.join(str(outline.tolist()) for outline in self.outlines)})"

    @property
    def extent(self) -> Extent:
        x, y = np.concatenate(self.outlines).T
        return x.min(), x.max(), y.min(), y.max()

    def contains(self, x: Floats, y: Floats) -> Mask:
        from matplotlib.path import Path

        points = np.column_stack([x, y])
        is_inside = np.zeros(len(x), bool)
        for outline in self.outlines:
            is_inside ^= Path(outline).contains_points(points)
        return is_inside


Region = Circle | Rectangle | Polygon | PaintedArea


def drawn(corners: ArrayLike, *, ellipse: bool = False) -> Region:
    """The simplest region for an outline drawn by hand, to 0.1 nm. `corners` has the shape (n, 2), x first.

    With `ellipse`, they are the four corners of the box around one, which may be turned.
    """
    corners = numbers("corners", corners)
    sides = abs(corners - np.roll(corners, 1, axis=0))
    is_upright_box = len(corners) == 4 and (sides.min(axis=1) < _STRAIGHT).all()
    if not is_upright_box:
        outline = _ellipse_in(corners) if ellipse else corners
        return Polygon(np.round(outline, _DRAWN_DECIMALS))
    x0, y0 = corners.min(axis=0)
    x1, y1 = corners.max(axis=0)
    if ellipse:
        return Circle(*_rounded((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2))
    return Rectangle(*_rounded(x0, x1, y0, y1))


def _rounded(*lengths: float) -> list[float]:
    return list(np.round(lengths, _DRAWN_DECIMALS).tolist())


def _ellipse_in(box: Floats) -> Floats:
    """Points on the ellipse that touches the sides of a box with these four corners."""
    angle = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)[:, None]
    first_axis = (box[1] - box[0]) / 2
    second_axis = (box[3] - box[0]) / 2
    return np.asarray(box.mean(axis=0) + first_axis * np.cos(angle) + second_axis * np.sin(angle))
