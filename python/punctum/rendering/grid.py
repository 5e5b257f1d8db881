"""Where an image lies in the sample, and whether it is of a size that can be made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from punctum._core.render import GAUSSIAN_REACH, LONGEST_SIDE
from punctum.errors import InputError
from punctum.support.checks import choice, number, numbers
from punctum.support.types import Floats
from punctum.tables.points import Points, finite_range

MOST_PIXELS = 2**29
VIEWS = ("xy", "xz", "yz")

Interval = tuple[float, float]


@dataclass(frozen=True)
class Grid:
    """Each tuple describes the columns, the rows and, in a volume, the planes. Lengths are in nm."""

    axes: str
    origin: tuple[float, ...]
    step: tuple[float, ...]
    size: tuple[int, ...]

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The outer edges of the first and last column, and of the first and last row."""
        (left, top, *_), pixel = self.origin, self.step[0]
        return left, left + self.size[0] * pixel, top, top + self.size[1] * pixel


@dataclass(frozen=True)
class Region:
    """The part of the sample that is asked for. An axis that `bounds` lacks is drawn whole."""

    points: Points
    axes: str
    bounds: dict[str, Interval]
    z_step: float | None

    @classmethod
    def asked(
        cls,
        points: Points,
        extent: Sequence[float] | None,
        view: str,
        z_range: Sequence[float] | None,
        z_step: float | None,
    ) -> "Region":
        axes, bounds = choice("view", view, VIEWS), {}
        if z_step is not None:
            if view != "xy":
                raise InputError(f"view={view!r} cannot go with z_step: a volume is a stack of xy planes")
            axes, z_step = "xyz", number("z_step", z_step, above=0)
        if extent is not None:
            bounds["x"], bounds["y"] = intervals("extent", extent, "(x0, x1, y0, y1)")
        if z_range is not None:
            (bounds["z"],) = intervals("z_range", z_range, "(z0, z1)")
        return cls(points, axes, bounds, z_step)

    def spans(self, widths: list[Floats]) -> list[Interval]:
        """Along each axis of the image, with room for Gaussians of these widths."""
        return [
            self.bounds.get(axis) or self._whole(axis, GAUSSIAN_REACH * float(width.max(initial=0)))
            for axis, width in zip(self.axes, widths or [np.zeros(0)] * 3, strict=False)
        ]

    def grid(self, spans: list[Interval], pixel_size: float, most: int) -> Grid:
        pixel_size = number("pixel_size", pixel_size, above=0)
        step = (pixel_size, pixel_size, *([self.z_step] if self.z_step else []))
        origin, size = self._cut(spans, step)
        if not _fits(size, most):
            raise InputError(self._too_large(spans, step, most))
        return Grid(self.axes, origin, step, tuple(map(int, size)))

    def _cut(self, spans: list[Interval], step: tuple[float, ...]) -> tuple[tuple[float, ...], list[float]]:
        origin, size = [], []
        for axis, (low, high), length in zip(self.axes, spans, step, strict=True):
            low = low if axis in self.bounds else float(np.floor(low / length)) * length
            origin.append(low)
            size.append(max(float(np.ceil((high - low) / length - 1e-9)), 1))
        return tuple(origin), size

    def _whole(self, axis: str, margin: float) -> Interval:
        """The movie's field if the table knows it and lies in it. Otherwise all rows, from 0 unless some lie below."""
        values = self.points.column(axis)
        low, high = finite_range(values)
        if side := self.field(axis):
            inside = low >= 0 and high < side
            if inside or np.count_nonzero((values < -0.05 * side) | (values > 1.05 * side)) <= len(values) / 100:
                return 0, side
        if low > high:
            raise InputError(f"the table has no row with a value of {axis}, so there is nothing to draw")
        return 0 if low >= 0 and axis != "z" else low - margin, high + max(margin, 1e-3)

    def field(self, axis: str) -> float | None:
        """The side of the movie in nm, if the table knows it."""
        attrs = self.points.table.attrs
        try:
            return float(attrs["camera"]["pixel_size"] * attrs["movie"]["shape"][{"x": -1, "y": -2}[axis]])
        except (KeyError, TypeError):
            return None

    def _too_large(self, spans: list[Interval], step: tuple[float, ...], most: int) -> str:
        size = self._cut(spans, step)[1]
        message = f"pixel_size={step[0]:g} makes an image of {' x '.join(f'{n:,.0f}' for n in size)} pixels"
        message += f", and the limit is {most:,}, and {LONGEST_SIDE:,} a side; "
        if math.prod(size[2:]) > min(most / 1e4, LONGEST_SIDE):
            return message + "use a larger z_step or a smaller z_range"
        workable = round_up(step[0])
        while not _fits(self._cut(spans, (workable, workable, *step[2:]))[1], most):
            workable = round_up(workable * 1.01)
        message += f"use a pixel size of {workable:g} nm, or a smaller extent"
        for axis, (low, high) in zip(self.axes, spans, strict=True):
            if axis not in self.bounds and (bulk := self.bulk(axis)) and bulk[1] - bulk[0] < (high - low) / 4:
                message += f" (nearly all rows have {axis} from {bulk[0]:.0f} to {bulk[1]:.0f})"
        return message

    def bulk(self, axis: str) -> Interval | None:
        """The range of the values that are not strays: those within 20 interquartile ranges of the median."""
        values = self.points.column(axis)
        values = values[np.isfinite(values)]
        if not len(values):
            return None
        low, middle, high = np.percentile(values, [25, 50, 75], method="nearest")
        return finite_range(values[abs(values - middle) <= max(20 * (high - low), 1e5)])


def _fits(size: list[float], most: int) -> bool:
    return math.prod(size) <= most and max(size) <= LONGEST_SIDE


def intervals(name: str, value: Sequence[float], form: str) -> list[Interval]:
    ends = numbers(name, value)
    if ends.shape != (form.count(",") + 1,) or (ends[::2] >= ends[1::2]).any():
        raise InputError(f"{name}={tuple(ends.ravel().tolist())} must be {form}, with each start below its end")
    return list(zip(ends[::2].tolist(), ends[1::2].tolist(), strict=True))


def round_up(value: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on."""
    decade = 10.0 ** math.floor(math.log10(value))
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= value * (1 - 1e-9))
