"""Which rows of a table its layer holds.

napari goes through all the points of a layer for every frame that it shows, and keeps 150 bytes for each. So a layer
is given only the frames around the current one.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from punctum.tables.points import Points

MOST_ROWS = 20_000
"""In a layer at a time. A single frame with more is thinned evenly."""

_RING_PIXELS = 6
_LEAST_RING = 6  # pixels of the screen
_RING_NM = 600.0


class Markers:
    """A table's rows by frame. Those with no frame count as frame 0, and those with no position are left out."""

    def __init__(self, table: pd.DataFrame, colour: str, channel_colours: Sequence[str]) -> None:
        points = Points(table)
        self.colour, self.frame = colour, 0
        self._y, self._x = (_numbers(points, axis) for axis in "yx")
        frames = np.nan_to_num(_numbers(points, "frame")) if "frame" in table else np.zeros(len(table), np.int32)
        rows = np.flatnonzero(np.isfinite(self._x + self._y))
        self._frames = frames
        self._sorted = frames[rows]
        if (self._sorted[1:] < self._sorted[:-1]).any():
            short = self._sorted.astype(np.uint16) if frames.dtype.kind == "i" else self._sorted  # NumPy's radix sort
            rows = rows[np.argsort(short if np.array_equal(short, self._sorted) else self._sorted, kind="stable")]
            self._sorted = frames[rows]
        self._order = rows
        # The outermost rows are always there, so that the slider and the view span the whole table.
        columns = (self._sorted, self._y[rows], self._x[rows]) if len(rows) else ()
        self._outermost = rows[[end for column in columns for end in (column.argmin(), column.argmax())]]
        self._channels, names = points.channels
        bright = [name.replace("green", "lime") for name in channel_colours]  # napari's green is matplotlib's lime
        self._colours = to_rgba_array(bright) if len(names) > 1 else None
        pixel_size = (table.attrs.get("camera") or {}).get("pixel_size")
        self.size = _RING_PIXELS * pixel_size if pixel_size else _RING_NM
        self._covered = (np.inf, -np.inf)

    def rows_in(self, frame: int) -> NDArray[np.intp]:
        """Their places in the table."""
        return self._order[slice(*self._span(frame))]

    def show(self, layer: Any, frame: int) -> None:
        """Refills the layer, unless it has this frame already."""
        self.frame, (start, stop) = frame, self._span(frame)
        # On a frame without rows napari draws a point of no size at the origin, which must not be enlarged.
        if layer.canvas_size_limits != (limits := (_LEAST_RING * (stop > start), 10000)):
            layer.canvas_size_limits = limits
        if self._covered[0] < frame < self._covered[1]:
            return
        spare = max(MOST_ROWS - (stop - start), 0) // 2
        low, high = max(start - spare, 0), min(stop + spare, len(self._order))
        self._covered = (
            self._sorted[low - 1] if low else -np.inf,
            self._sorted[high] if high < len(self._order) else np.inf,
        )
        rows = np.union1d(self._order[low : high : max(-((low - high) // MOST_ROWS), 1)], self._outermost)
        layer.data = self.places(rows)
        # New data may have moved the slider, and so refilled the layer.
        if len(rows) and self.frame == frame and self._colours is not None:
            layer.border_color = self.colours(rows)

    def places(self, rows: NDArray[np.intp] | slice) -> NDArray[Any]:
        return np.column_stack([self._frames[rows], self._y[rows], self._x[rows]])

    def colours(self, rows: NDArray[np.intp] | slice) -> Any:
        return self.colour if self._colours is None else self._colours[self._channels[rows] % len(self._colours)]

    def copy(self) -> "Markers":
        """For another layer, which it has not filled yet."""
        other = copy(self)
        other._covered = (np.inf, -np.inf)
        return other

    def _span(self, frame: int) -> tuple[int, int]:
        key = np.array(frame).astype(self._sorted.dtype)  # any other type would have the whole column converted
        return int(self._sorted.searchsorted(key, "left")), int(self._sorted.searchsorted(key, "right"))


def _numbers(points: Points, name: str) -> NDArray[Any]:
    """The table's own memory if it can be used as it is."""
    dtype = points.table.dtypes.get(name)
    plain = isinstance(dtype, np.dtype) and dtype.kind in "if" and dtype.itemsize >= 4
    return points.table[name].to_numpy() if plain else points.column(name)
