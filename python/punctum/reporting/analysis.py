"""Every measurement behind a report. A step that the data do not allow leaves its reason in place of a result."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from punctum.drift import undrift
from punctum.rendering import Picture, picture
from punctum.rendering.grid import Region
from punctum.reporting.course import Course, Quantity, quantities_of
from punctum.reporting.wide_field import as_movie, compare_with_mean
from punctum.resolution import check_error_bars, frc, nena
from punctum.tables.points import Points
from punctum.tables.record import channel_records

T = TypeVar("T")

_MOST_SIDE, _MOST_COLOURED_SIDE = 3600, 2700  # colours take four times the work
_UNKNOWN = 10.0  # nm: the precision that sets the pixel size when nothing tells it
_RECORD = {"camera", "psf", "sources", "measured", "settings", "summary", "version"}


class Analysis:
    """A table and what was measured on it.

    Attributes
    ----------
    table : DataFrame
        What is drawn and measured: without its drift if `corrected`, and else as it was given.
    drift : DataFrame or None
        The second result of `undrift`.
    picture : Picture or None
    frc, nena, error_bars, artifacts
        The results of `frc`, `nena`, `check_error_bars` and `artifacts.find`, or None.
    skipped : dict
        For each of those names that has no result, and for "course", the reason.
    """

    def __init__(self, table: pd.DataFrame, movie: Any, subtract: bool, title: str, threads: int) -> None:
        self.title, self.attrs, self._threads = title, table.attrs, threads
        self.skipped: dict[str, str] = {}
        self.own = self.attrs.keys() >= _RECORD
        """Whether the table carries the record that `localize` leaves."""
        given, movie = Points(table), as_movie(movie)
        self.records = channel_records(self.attrs, given.channels[1]) if self.own else {}
        """What `localize` recorded for each of the table's channels, if it had several."""
        if len(self.records) == 1:
            self.attrs = {**self.attrs, **next(iter(self.records.values()))}
        placed = np.isfinite(given.column("x")) & np.isfinite(given.column("y"))
        self.unplaced = len(table) - int(np.count_nonzero(placed))
        self.empty = not placed.any()

        self.drift: pd.DataFrame | None
        moved, self.drift = self._attempt("drift", lambda: undrift(table, threads=threads, warn=False)) or (table, None)
        if self.drift is not None and self.drift.attrs["status"] == "undetermined":
            self.skipped["drift"], self.drift = self.drift.attrs["note"].partition(": ")[2], None
        self.corrected_before = self.attrs.get("undrift", {}).get("status") == "corrected"
        self.corrected = bool(subtract) and self.drift is not None and not self.corrected_before
        self.table: pd.DataFrame = moved if self.corrected else table

        self.points = points = Points(self.table)
        self.quantities: dict[str, Quantity] = quantities_of(points)
        frames = self.attrs["settings"]["frames"] if self.own and not self.attrs.get("selection") else None
        self.course = self._attempt("course", lambda: Course.of(points, self.quantities, frames))
        self.frc = self._attempt("frc", lambda: frc(self.table, threads=threads))
        self.nena = self._attempt("nena", lambda: nena(self.table))
        self.error_bars = self._attempt("error_bars", lambda: check_error_bars(self.table))
        self.sigma = self.nena.precision if self.nena and not points.errors else None
        """The width at which a table without errors is drawn."""
        self._sharpness = stated.median if (stated := self.quantities.get("precision")) else self.sigma or _UNKNOWN
        self.strays = 0
        self.picture = self._attempt("picture", self._draw)
        # The movie drifted too, so its mean is held against the positions as they were given.
        compared = self._attempt("artifacts", lambda: compare_with_mean(movie, given, placed, threads))
        self.artifacts = compared[0] if compared else None
        self.corner = compared[1] if compared else (0.0, 0.0)
        self.has_movie = movie is not None and len(given.channels[1]) < 2

    @property
    def drift_sizes(self) -> dict[str, float]:
        """From end to end, for each axis along which there is any."""
        return {} if self.drift is None else {axis: size for axis in "xyz" if (size := np.ptp(self.drift[axis]))}

    @property
    def untested(self) -> dict[str, str]:
        """The tests whose absence is no fault of the data's, each with its reason."""
        tests = {"frc": "resolution", "error_bars": "error bars"} | ({} if self.has_movie else {"artifacts": "picture"})
        return {} if self.empty else {what: self.skipped[name] for name, what in tests.items() if name in self.skipped}

    def overview(self, side: int) -> Picture | None:
        """The picture's field in about `side` pixels, with a contrast that suits that scale."""
        if self.picture is None or (factor := max(self.picture.grid.size) / side) < 1.5:
            return None
        grid = self.picture.grid
        pixel = grid.step[0] * factor
        sigma = max(0.9 * pixel, self._sharpness)  # thinner lines would fade when it is shrunk
        return picture(self.table, pixel, grid.extent, sigma=sigma, threads=self._threads, **self._colours())

    def _attempt(self, name: str, step: Callable[[], T]) -> T | None:
        if self.empty:
            self.skipped[name] = "the table has no localizations"
            return None
        try:
            result = step()
        except (ValueError, TypeError) as error:
            self.skipped[name] = "the table has no frame numbers" if "no column 'frame'" in str(error) else str(error)
            return None
        if note := getattr(result, "note", ""):
            self.skipped[name] = note
            return None
        return result

    def _draw(self) -> Picture:
        """The rows' own bounds, less any strays that would shrink the sample to a dot."""
        region = Region.asked(self.points, None, "xy", None, None)
        (left, right), (top, bottom) = (region.bulk(axis) or (0, 0) for axis in "xy")
        x, y = self.points.positions[:2]
        inside = (x >= left) & (x <= right) & (y >= top) & (y <= bottom)
        self.strays = len(x) - int(np.count_nonzero(inside)) - self.unplaced
        longest = max(right - left, bottom - top)
        margin = max(longest / 50, 100)
        side: float = _MOST_COLOURED_SIDE if self._colours() else _MOST_SIDE
        side = min(side, 2 * side / max(len(self.points.channels[1]), 1) ** 0.5)
        pixel = math.ceil(max((longest + 2 * margin) / side, self._sharpness / 3))
        extent = left - margin, right + margin, top - margin, bottom + margin
        return picture(self.table, pixel, extent, sigma=self.sigma, threads=self._threads, **self._colours())

    def _colours(self) -> dict[str, Any]:
        if len(self.points.channels[1]) > 1:
            return {"colour": "channel"}
        return {"colour": "z"} if "z" in self.points.axes else {}
