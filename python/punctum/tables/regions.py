"""The shapes by which localizations are picked. Lengths are in nm, and z is not looked at."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from punctum.errors import InputError
from punctum.support.checks import number, numbers
from punctum.support.types import Floats, Mask

Extent = tuple[float, float, float, float]


@dataclass(frozen=True)
class Circle:
    """With its edge. `y_radius` makes it an ellipse along the axes."""

    x: float
    y: float
    radius: float
    y_radius: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "y_radius" or value is not None:
                number(name, value, above=0 if "radius" in name else None)

    @property
    def extent(self) -> Extent:
        height = self.y_radius or self.radius
        return self.x - self.radius, self.x + self.radius, self.y - height, self.y + height

    def contains(self, x: Floats, y: Floats) -> Mask:
        return np.hypot(x - self.x, (y - self.y) * (self.radius / (self.y_radius or self.radius))) <= self.radius


@dataclass(frozen=True)
class Rectangle:
    """x0 <= x < x1 and y0 <= y < y1, in the order of `render`'s extent."""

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
    """Corners of shape (n, 2), x first. Further outlines are holes where they lie inside it, and islands elsewhere."""

    def __init__(self, corners: ArrayLike, *outlines: ArrayLike) -> None:
        self.outlines = [numbers("corners", outline) for outline in (corners, *outlines)]
        for outline in self.outlines:
            if outline.ndim != 2 or outline.shape[1] != 2 or len(outline) < 3:
                raise InputError(f"corners has the shape {outline.shape}, but must hold x and y of 3 or more points")

    def __repr__(self) -> str:
        return f"Polygon({', '.join(str(outline.tolist()) for outline in self.outlines)})"

    @property
    def extent(self) -> Extent:
        x, y = np.concatenate(self.outlines).T
        return x.min(), x.max(), y.min(), y.max()

    def contains(self, x: Floats, y: Floats) -> Mask:
        from matplotlib.path import Path

        inside, points = np.zeros(len(x), bool), np.column_stack([x, y])
        for outline in self.outlines:
            inside ^= Path(outline).contains_points(points)
        return inside


Region = Circle | Rectangle | Polygon


def drawn(corners: ArrayLike, *, ellipse: bool = False) -> Region:
    """The simplest region for an outline drawn by hand, to 0.1 nm. `corners` has the shape (n, 2), x first.

    With `ellipse`, they are the four corners of the box around one, which may be turned.
    """
    corners = numbers("corners", corners)
    (x0, y0), (x1, y1) = corners.min(axis=0), corners.max(axis=0)
    sides = abs(corners - np.roll(corners, 1, axis=0))
    if len(corners) == 4 and (sides.min(axis=1) < 0.05).all():
        shape = ((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2) if ellipse else (x0, x1, y0, y1)
        return (Circle if ellipse else Rectangle)(*np.round(shape, 1).tolist())
    if ellipse:
        angle = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None]
        first, second = (corners[1] - corners[0]) / 2, (corners[3] - corners[0]) / 2
        corners = corners.mean(axis=0) + first * np.cos(angle) + second * np.sin(angle)
    return Polygon(np.round(corners, 1))
