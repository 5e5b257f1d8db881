"""Areas that are painted with a round brush. Lengths are in nm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from punctum.errors import Argument, InputError
from punctum.support.checks import number
from punctum.support.types import Floats, Mask


@dataclass(frozen=True, eq=False)
class Stroke:
    """All that lies within half the `width` of a `path` of shape (n, 2), x first."""

    path: Floats
    width: float

    def __post_init__(self) -> None:
        number("width", self.width, above=0)
        if self.path.ndim != 2 or self.path.shape[1] != 2 or not len(self.path):
            raise InputError(Argument("path"), f" has the shape {self.path.shape}, but must hold x and y of points")

    @property
    def box(self) -> Floats:
        """The least x and y, and then the greatest."""
        return np.array([self.path.min(axis=0) - self.width / 2, self.path.max(axis=0) + self.width / 2])

    def touches(self, other: "Stroke") -> bool:
        """Two paths that do not cross come closest at a corner of one of them."""
        from matplotlib.path import Path

        reach = (self.width + other.width) / 2
        if _is_near(self.path, other.path, reach).any() or _is_near(other.path, self.path, reach).any():
            return True
        return bool(Path(self.path).intersects_path(Path(other.path), filled=False))


@dataclass(frozen=True)
class PaintedArea:
    """What any of several strokes covers."""

    strokes: tuple[Stroke, ...]

    @property
    def extent(self) -> tuple[float, float, float, float]:
        x, y = np.concatenate([stroke.box for stroke in self.strokes]).T
        return x.min(), x.max(), y.min(), y.max()

    def contains(self, x: Floats, y: Floats) -> Mask:
        points = np.column_stack([x, y])
        is_inside = np.zeros(len(points), bool)
        for stroke in self.strokes:
            low, high = stroke.box
            rows = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
            is_inside[rows] |= _is_near(points[rows], stroke.path, stroke.width / 2)
        return is_inside


def painted_areas(strokes: Sequence[Stroke]) -> list[PaintedArea]:
    """Strokes that touch make one area. The areas are in the order of their last strokes, as in Picasso."""
    boxes = np.array([stroke.box for stroke in strokes])
    last_of_area = np.arange(len(strokes))
    for index, stroke in enumerate(strokes):
        low, high = boxes[index]
        is_close = ((boxes[:index, 0] <= high) & (boxes[:index, 1] >= low)).all(axis=1)
        for earlier in np.flatnonzero(is_close).tolist():
            if last_of_area[earlier] != index and stroke.touches(strokes[earlier]):
                last_of_area[last_of_area == last_of_area[earlier]] = index
    members = (np.flatnonzero(last_of_area == last).tolist() for last in np.unique(last_of_area))
    return [PaintedArea(tuple(strokes[index] for index in indices)) for indices in members]


def _is_near(points: Floats, path: Floats, reach: float) -> Mask:
    """Which points lie within `reach` of a path. A tree spares each of its segments a pass over all of them."""
    from scipy.spatial import KDTree

    tree = KDTree(points)
    is_near = np.zeros(len(points), bool)
    for start, end in zip(path, [*path[1:], path[-1]], strict=True):
        along = end - start
        rows = np.array(tree.query_ball_point(start + along / 2, np.hypot(*along) / 2 + reach), np.intp)
        offsets = points[rows] - start
        share = np.clip(offsets @ along / (along @ along or 1), 0, 1)
        is_near[rows] |= np.hypot(*(offsets - share[:, None] * along).T) <= reach
    return is_near
