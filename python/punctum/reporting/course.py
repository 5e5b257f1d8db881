"""A table's signal, precision and number of rows, as a whole and over time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.support.types import Floats
from punctum.tables.points import Points

_MOST_STRETCHES = 100
_STRETCH_ROWS = 200


@dataclass(frozen=True)
class Quantity:
    """`values` has a number or NaN for each row."""

    label: str
    values: Floats
    low: float
    median: float
    high: float
    """`low` and `high` leave half a percent of the rows beyond each."""


def quantities_of(points: Points) -> dict[str, Quantity]:
    """Those of "signal", "precision", "z", "z_error", "background" and "width" that the table has."""

    def column(*names: str) -> Floats | None:
        """The mean in squares, if there are several."""
        if not all(name in points.table and pd.api.types.is_numeric_dtype(points.table[name]) for name in names):
            return None
        columns = [points.column(name) for name in names]
        return columns[0] if len(names) == 1 else np.hypot(*columns) / np.sqrt(2)

    in_depth = "z" in points.axes
    offers = (
        ("signal", "Photons", ["photons"]),
        ("signal", "Camera counts", ["counts"]),
        ("precision", "Stated precision (nm)", ["x_error", "y_error"]),
        *[("z", "z (nm)", ["z"]), ("z_error", "Stated precision in z (nm)", ["z_error"])] * in_depth,
        ("background", "Background (photons per pixel)", ["background"]),
        ("width", "Fitted width (nm)", ["sigma"]),
        ("width", "Fitted width (nm)", ["sigma_x", "sigma_y"]),
    )
    found: dict[str, Quantity] = {}
    for key, label, names in offers:
        if key in found or (values := column(*names)) is None:
            continue
        known = (values > 0) & (values < 1e9) if key in ("precision", "z_error") else np.isfinite(values)
        if known.any():
            ends = np.percentile(values[known], [0.5, 50, 99.5]).tolist()
            found[key] = Quantity(label, np.where(known, values, np.nan), *ends)
    return found


@dataclass(frozen=True)
class Course:
    """The recording in stretches of whole frames. `quartiles` are ``[quartile, stretch]``, and NaN in empty ones."""

    edges: Floats
    rows: Floats
    quartiles: dict[str, Floats]

    @classmethod
    def of(cls, points: Points, quantities: dict[str, Quantity], recorded: list[int] | None) -> "Course":
        """`recorded` is the start and stop of the frames that were searched, in which some may have given nothing."""
        frames, first = points.frames, points.first_frame
        stop = first + int(frames.max()) + 1
        if recorded and recorded[0] <= first and stop <= recorded[1]:
            frames, (first, stop) = np.where(frames < 0, -1, frames + first - recorded[0]), recorded
        if (span := stop - first) < 2:
            raise InputError("the table has only one frame")
        count = min(span, int(np.clip(len(frames) // _STRETCH_ROWS, 10, _MOST_STRETCHES)))
        edges = -(-np.arange(count + 1) * span // count)
        stretch = np.where(frames < 0, count, frames * count // span).astype(np.uint8)
        rows, order = np.bincount(stretch, minlength=count + 1)[:count], np.argsort(stretch, kind="stable")
        quartiles: dict[str, Floats] = {
            key: np.transpose(
                [_quartiles(part) for part in np.split(quantities[key].values[order], np.cumsum(rows))[:count]]
            )
            for key in ("signal", "precision")
            if key in quantities
        }
        return cls((edges + first).astype(np.float64), rows.astype(np.float64), quartiles)

    @property
    def rate(self) -> Floats:
        """Localizations per frame."""
        return self.rows / np.diff(self.edges)

    def ends(self, values: Floats) -> tuple[float, float] | None:
        """The medians over the first and the last fifth of the recording, if there are enough rows to tell."""
        fifth = max(len(self.rows) // 5, 1)
        parts = np.s_[:fifth], np.s_[-fifth:]
        if self.rows[:fifth].sum() < _STRETCH_ROWS or any(np.isnan(values[part]).all() for part in parts):
            return None
        first, last = (float(np.nanmedian(values[part])) for part in parts)
        return first, last


def _quartiles(values: Floats) -> Floats:
    values = values[~np.isnan(values)]
    return np.percentile(values, [25, 50, 75]) if len(values) else np.full(3, np.nan)
