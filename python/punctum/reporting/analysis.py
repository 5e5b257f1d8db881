"""Every measurement behind a report. A step that the data do not allow leaves its reason in place of a result."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from punctum.drift.correction import correct_drift, less_drift
from punctum.drift.curves import TooLittleError
from punctum.drift.result import Correction
from punctum.drift.stray_frames import without_stray_frames
from punctum.errors import InputError, Message, PunctumError
from punctum.rendering import Picture, picture
from punctum.rendering.grid import Region
from punctum.reporting.background import BackgroundMaps, learn_maps, tabulate_maps
from punctum.reporting.course import Course, Quantity, quantities_of
from punctum.reporting.wide_field import Field, TinySampleError, as_movie, compare_with_mean
from punctum.resolution import ErrorBarCheck, Frc, Nena, frc
from punctum.resolution.error_bars import error_bars_of
from punctum.resolution.precision import Repeats
from punctum.support.types import Mask
from punctum.tables.large import Table
from punctum.tables.points import MissingColumn, Points
from punctum.tables.record import Record, channel_records, is_from_localize, record_of
from punctum.tracking.moving import moving_rows

T = TypeVar("T")

_MOST_MOVING = 0.3  # of the rows; beyond it, many of the others are fast molecules that were seen only once
_MOST_SIDE = 3600  # pixels; trades the picture's detail against the page's size and the time
_MOST_COLOURED_SIDE = 2700  # colours take four times the work
_FULL_SIZE_CHANNELS = 4  # more share the pixels of so many
_ASSUMED_PRECISION = 10.0  # nm; sets the pixel size when nothing tells it
_PIXELS_PER_PRECISION = 3  # finer ones would show nothing more
_MARGINS_PER_SIDE = 50  # the margin is such a part of the longer side...
_LEAST_MARGIN = 100  # ...or so many nm
_LEAST_SHRINKING = 1.5  # a browser shrinks a picture by less without harm
_LONG_RECORDING = 1000  # frames; in fewer, which last some tens of seconds, a sample seldom drifts by a precision
_OVERVIEW_SIGMA = 0.9  # pixels; thinner lines would fade when the overview is shrunk


class Analysis:
    """A table and what was measured on it.

    Attributes
    ----------
    table : DataFrame
        What is drawn and measured: without its drift if `corrected`, and else as it was given.
    drift : DataFrame or None
        The second result of `undrift`.
    blinks : DataFrame or None
        If they were given, these are drawn in the table's place, with the same drift taken out.
    picture : Picture or None
    frc, nena, error_bars, artifacts
        The results of `frc`, `nena`, `check_error_bars` and `artifacts.find`, or None.
    background : BackgroundMaps or None
        The background at the start and at the end.
    skipped : dict
        For each of those names that has no result, and for "course", the reason.
    reasons : dict
        The same as messages, whose arguments a front end can spell.
    """

    def __init__(
        self, table: Table, *, movie: Any, undrift: bool, title: str, threads: int, blinks: pd.DataFrame | None = None
    ) -> None:
        self.title = title
        self.reasons: dict[str, Message] = {}
        self._threads = threads
        given = Points(table)
        movie = as_movie(movie)
        self.has_movie = movie is not None and len(given.channel_names) < 2

        self.record: Record = record_of(table)
        self.is_from_localize = is_from_localize(self.record)
        self.channel_records = channel_records(self.record, given.channel_names) if self.is_from_localize else {}
        """What `localize` recorded for each of the table's channels, if the movie had several."""
        if len(self.channel_records) == 1:
            (own_record,) = self.channel_records.values()
            self.record = self.record | own_record

        has_position = np.isfinite(given.column("x")) & np.isfinite(given.column("y"))
        self.unplaced = len(table) - int(np.count_nonzero(has_position))
        """The number of rows without a position."""
        self.is_empty = not has_position.any()

        correction = self._attempt("drift", lambda: self._measure_drift(table))
        self.drift = correction.curve if correction else None
        self.drift_note = correction.note if correction else None
        self.drift_sizes = correction.sizes if correction else {}
        """The drift from end to end, for each axis along which there is any."""
        earlier_correction = self.record.get("undrift")
        self.was_corrected_before = bool(earlier_correction and earlier_correction.get("status") == "corrected")
        self.corrected = bool(undrift) and correction is not None and not self.was_corrected_before
        self.table = correction.table if correction and self.corrected else table
        self.blinks = (
            less_drift(blinks, correction.curve) if blinks is not None and correction and self.corrected else blinks
        )
        self._drawn = self.table if self.blinks is None else self.blinks

        self.points = Points(self.table)
        self.quantities: dict[str, Quantity] = quantities_of(self.points)
        self.course = self._attempt("course", self._measure_course)
        self.is_moving: Mask | None = None
        """Which rows are of molecules that move, if many are."""
        with suppress(PunctumError):  # the other steps tell what is wrong with the frames
            self.is_moving = moving_rows(self.points)
        self.frc = self._attempt("frc", lambda: frc(self._structure(), threads=threads))
        self.nena, self.error_bars = self._measure_repeats()

        self.sigma = self.nena.precision if self.nena and not self.points.error_axes else None
        """The width at which a table without errors is drawn."""
        self.strays = 0
        """The number of rows that lie too far from the others to be drawn."""
        self.picture = self._attempt("picture", self._draw)

        # The movie drifted too, so its mean is held against the positions as they were given.
        field = self._attempt("artifacts", lambda: Field.of(movie, given))
        self.background = self._attempt("background", lambda: self._map_background(field, given))
        self.glow = self.background.mean_counts if self.background else None
        """The counts of learnt background that the artifact map takes out of the movie's mean."""
        self.artifacts = None
        if field:
            self.artifacts = self._attempt(
                "artifacts", lambda: compare_with_mean(field, self.glow, given, has_position, threads)
            )
        self.corner = field.corner if field else (0.0, 0.0)
        """The x and y in nm at which the artifact map begins."""

    @property
    def skipped(self) -> dict[str, str]:
        return {name: str(reason) for name, reason in self.reasons.items()}

    @property
    def untested(self) -> dict[str, Message]:
        """The tests whose absence is no fault of the data's, each with its reason."""
        if self.is_empty:
            return {}
        subjects = {"frc": "resolution", "error_bars": "error bars"}
        if not self.lacks_drift:
            subjects = {"drift": "drift"} | subjects
        if not self.has_wrong_movie:
            subjects["artifacts"] = "picture"
        return {subject: self.reasons[name] for name, subject in subjects.items() if name in self.reasons}

    @cached_property
    def is_long(self) -> bool:
        """Whether the recording lasted so long that drift is to be expected."""
        return self.course is not None and bool(np.ptp(self.course.edges) >= _LONG_RECORDING)

    @property
    def lacks_drift(self) -> bool:
        """Whether the drift could not be measured, and the user should see to that."""
        if self.drift is not None or self.was_corrected_before or "frame" not in self.table:
            return False
        return self.is_long or not self.is_too_sparse_for_drift

    @property
    def is_too_sparse_for_drift(self) -> bool:
        return isinstance(self.reasons.get("drift"), TooLittleError)

    @property
    def has_wrong_movie(self) -> bool:
        """Whether a movie was given that the table cannot be held against."""
        is_excused = isinstance(self.reasons.get("artifacts"), TinySampleError)
        return self.has_movie and self.artifacts is None and not is_excused

    def overview(self, side: int) -> Picture | None:
        """The picture's field in about `side` pixels, with a contrast that suits that scale."""
        if self.picture is None:
            return None
        grid = self.picture.grid
        shrinking = max(grid.size) / side
        if shrinking < _LEAST_SHRINKING:
            return None
        pixel = grid.step[0] * shrinking
        sigma = max(_OVERVIEW_SIGMA * pixel, self._precision)
        return picture(self._drawn, pixel, grid.extent, sigma=sigma, threads=self._threads, **self._colouring)

    def _attempt(self, name: str, step: Callable[[], T]) -> T | None:
        """The step's result, or None with an entry in `reasons` if it is refused or has a ``note``."""
        if self.is_empty:
            self.reasons[name] = Message("the table has no localizations")
            return None
        try:
            result = step()
        except PunctumError as error:
            lacks_frames = isinstance(error, MissingColumn) and error.column == "frame"
            self.reasons[name] = (
                Message("the table has no frame numbers") if lacks_frames else error.with_traceback(None)
            )
            return None
        if isinstance(result, Frc | Nena | ErrorBarCheck) and result.note:
            self.reasons[name] = Message(result.note)
            return None
        return result

    def _measure_repeats(self) -> tuple[Nena | None, ErrorBarCheck | None]:
        repeats = cache(lambda: Repeats(Points(self._structure())))
        nena = self._attempt("nena", lambda: repeats().nena)
        return nena, self._attempt("error_bars", lambda: error_bars_of(repeats()))

    def _structure(self) -> Table:
        """The rows for the measures that take each molecule to stay where it is."""
        if self.is_moving is None:
            return self.table
        if self.is_moving.mean() > _MOST_MOVING:
            raise InputError("the molecules move")
        return self.table[~self.is_moving]

    def _measure_drift(self, table: Table) -> Correction:
        correction = correct_drift(table, threads=self._threads)
        if correction.obstacle:
            raise correction.obstacle
        return correction

    def _measure_course(self) -> Course:
        return Course.of(without_stray_frames(self.points), self.quantities, self._searched_frames())

    def _map_background(self, field: Field | None, given: Points) -> BackgroundMaps:
        learnt = learn_maps(field, self._threads) if field else None
        return learnt or tabulate_maps(given, self.quantities.get("background"))

    def _searched_frames(self) -> list[int] | None:
        """The start and stop of the frames that were localized, unless a selection may have removed some."""
        if self.is_from_localize and not self.record.get("selection"):
            return self.record["settings"].get("frames")
        return None

    def _draw(self) -> Picture:
        """Draws the rows within their own bounds, less any strays that would shrink the sample to a dot."""
        region = Region.asked(self.points, None, "xy", None, None)
        left, right = region.bulk("x") or (0, 0)
        top, bottom = region.bulk("y") or (0, 0)

        def count_inside(part: Points) -> int:
            x, y = part.positions[:2]
            return int(np.count_nonzero((x >= left) & (x <= right) & (y >= top) & (y <= bottom)))

        self.strays = len(self.table) - self.points.total(count_inside) - self.unplaced

        longest = max(right - left, bottom - top)
        margin = max(longest / _MARGINS_PER_SIDE, _LEAST_MARGIN)
        side: float = _MOST_COLOURED_SIDE if self._colouring else _MOST_SIDE
        channels = len(self.points.channel_names)
        if channels > _FULL_SIZE_CHANNELS:
            side = _FULL_SIZE_CHANNELS**0.5 * side / channels**0.5
        pixel = math.ceil(max((longest + 2 * margin) / side, self._precision / _PIXELS_PER_PRECISION))
        extent = left - margin, right + margin, top - margin, bottom + margin
        return picture(self._drawn, pixel, extent, sigma=self.sigma, threads=self._threads, **self._colouring)

    @property
    def _precision(self) -> float:
        """The typical precision in nm, as stated, measured or assumed."""
        if "precision" in self.quantities:
            return self.quantities["precision"].median
        return self.sigma or _ASSUMED_PRECISION

    @property
    def _colouring(self) -> dict[str, Any]:
        if len(self.points.channel_names) > 1:
            return {"colour": "channel"}
        return {"colour": "z"} if "z" in self.points.axes else {}
