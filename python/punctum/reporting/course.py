"""A table's signal, precision and number of rows, as a whole and over time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.support.types import Floats
from punctum.tables.points import LARGEST_ERROR, Points

_FEWEST_STRETCHES = 10
_MOST_STRETCHES = 100  # a plot shows no more, and their numbers fit in a byte
_STRETCH_ROWS = 200  # enough for steady quartiles
_TAIL = 0.5  # percent

# Each quantity's key, its label, and its columns. Of those with one key, the first that the table has is taken.
_SOURCES = (
    ("signal", "Photons", ("photons",)),
    ("signal", "Camera counts", ("counts",)),
    ("precision", "Stated precision (nm)", ("x_error", "y_error")),
    ("z", "z (nm)", ("z",)),
    ("z_error", "Stated precision in z (nm)", ("z_error",)),
    ("background", "Background (photons per pixel)", ("background",)),
    ("width", "Fitted width (nm)", ("sigma",)),
    ("width", "Fitted width (nm)", ("sigma_x", "sigma_y")),
)


@dataclass(frozen=True)
class Quantity:
    """Something that has a number or NaN for each row. Half a percent lie below `low`, and as many above `high`."""

    label: str
    values: Floats
    low: float
    median: float
    high: float


def quantities_of(points: Points) -> dict[str, Quantity]:
    """Those of "signal", "precision", "z", "z_error", "background" and "width" that the table has."""
    quantities: dict[str, Quantity] = {}
    for key, label, names in _SOURCES:
        if key in quantities or (key in ("z", "z_error") and "z" not in points.axes):
            continue
        values = _root_mean_square(points, names)
        if values is None:
            continue
        is_error = key in ("precision", "z_error")
        is_known = (values > 0) & (values < LARGEST_ERROR) if is_error else np.isfinite(values)
        if is_known.any():
            low, median, high = np.percentile(values[is_known], [_TAIL, 50, 100 - _TAIL]).tolist()
            quantities[key] = Quantity(label, np.where(is_known, values, np.nan), low=low, median=median, high=high)
    return quantities


def _root_mean_square(points: Points, names: tuple[str, ...]) -> Floats | None:
    """One column as it is, or the root mean square of two. None unless the table has numbers in each."""
    if not all(name in points.table and pd.api.types.is_numeric_dtype(points.table[name]) for name in names):
        return None
    columns = [points.column(name) for name in names]
    return columns[0] if len(names) == 1 else np.hypot(*columns) / np.sqrt(2)


@dataclass(frozen=True)
class Course:
    """The recording in stretches of whole frames. `quartiles` are ``[quartile, stretch]``, and NaN in empty ones."""

    edges: Floats
    rows: Floats
    quartiles: dict[str, Floats]

    @classmethod
    def of(cls, points: Points, quantities: dict[str, Quantity], searched: list[int] | None) -> "Course":
        """`searched` is the start and stop of the frames that were localized, in which some may have given nothing."""
        frames = points.frames
        start = points.first_frame
        stop = start + points.frame_span
        if searched and searched[0] <= start and stop <= searched[1]:
            frames = np.where(frames < 0, -1, frames + start - searched[0])
            start, stop = searched
        span = stop - start
        if span < 2:
            raise InputError("the table has only one frame")
        stretches = min(span, int(np.clip(len(frames) // _STRETCH_ROWS, _FEWEST_STRETCHES, _MOST_STRETCHES)))
        edges = start + (np.arange(stretches + 1) * span + stretches - 1) // stretches  # rounded up

        # Rows without a frame go into a further stretch, which is left out.
        stretch = np.where(frames < 0, stretches, frames * stretches // span).astype(np.uint8)
        rows = np.bincount(stretch, minlength=stretches + 1)[:stretches]
        order = np.argsort(stretch, kind="stable")
        quartiles: dict[str, Floats] = {}
        for key in ("signal", "precision"):
            if key in quantities:
                parts = np.split(quantities[key].values[order], np.cumsum(rows))[:stretches]
                quartiles[key] = np.transpose([_quartiles(part) for part in parts])
        return cls(edges=edges.astype(np.float64), rows=rows.astype(np.float64), quartiles=quartiles)

    @property
    def rate(self) -> Floats:
        """The localizations per frame in each stretch."""
        return self.rows / np.diff(self.edges)

    def ends(self, values: Floats) -> tuple[float, float] | None:
        """The medians over the first and the last fifth of the recording, if there are enough rows to tell."""
        fifth = max(len(self.rows) // 5, 1)
        early = values[:fifth]
        late = values[-fifth:]
        if self.rows[:fifth].sum() < _STRETCH_ROWS or np.isnan(early).all() or np.isnan(late).all():
            return None
        return float(np.nanmedian(early)), float(np.nanmedian(late))


def _quartiles(values: Floats) -> Floats:
    values = values[~np.isnan(values)]
    return np.percentile(values, [25, 50, 75]) if len(values) else np.full(3, np.nan)
