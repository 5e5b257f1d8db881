"""From the rows of any program's table to blinks whose errors can be believed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from punctum.errors import Argument, MissingArgument
from punctum.resolution import check_error_bars, nena
from punctum.resolution.precision import FEWEST_PAIRS, Pairs
from punctum.sites.beads import number_beads
from punctum.support.types import Floats, Indices, Mask
from punctum.tables.blinks import has_time, link_by_errors
from punctum.tables.points import Points
from punctum.tables.record import record_of

_TOLERATED = 0.1  # the relative fault of the errors that is left to the wobble
_SIGNIFICANT = 3  # standard errors by which that scatter must differ from the stated one
_MEDIAN_DEVIATION = 0.6745  # of a Gaussian, in its standard deviations
_USUAL_DEPTH_RATIO = 2.5  # of the errors along z and in the plane, with an astigmatic lens


@dataclass(frozen=True)
class Blinks:
    """The arrays have an entry a blink, and positions and errors the shape (axes, blinks)."""

    positions: Floats
    errors: Floats
    first: NDArray[np.int64]
    last: NDArray[np.int64]
    is_blend: Mask
    """Whether it seems to be the joint spot of two molecules that were lit at once."""

    def __len__(self) -> int:
        return len(self.is_blend)

    def __getitem__(self, chosen: Mask | Indices) -> Self:
        return type(self)(
            self.positions[:, chosen],
            self.errors[:, chosen],
            self.first[chosen],
            self.last[chosen],
            self.is_blend[chosen],
        )


def find_blinks(points: Points, precision: float | None, max_gap: int) -> tuple[Blinks, Indices]:
    """The blinks, and each row's blink. Every row must have a position, and a frame if the table has frames."""
    if not _has_row_a_frame(points):
        errors = _believable_errors(points, None, precision)
        return _rows_as_blinks(points, errors), np.arange(len(points.table))

    bead = number_beads(points)
    pairs = Pairs.of(points)
    errors = _believable_errors(points, _without_beads(pairs, bead >= 0), precision)
    links = link_by_errors(points, errors, max_gap)
    blink_of_row = np.empty(len(points.table), np.intp)
    blink_of_row[links.row] = links.blink
    if bead.max() >= 0:
        _, blink_of_row = np.unique(np.where(bead < 0, blink_of_row, len(bead) + bead), return_inverse=True)

    positions, mean_errors = weighted_means(np.array(points.positions), np.array(errors), blink_of_row)
    first = np.full(positions.shape[1], points.frame_span)
    last = np.zeros_like(first)
    np.minimum.at(first, blink_of_row, points.frames)
    np.maximum.at(last, blink_of_row, points.frames)
    return Blinks(positions, mean_errors, first, last, _find_blends(pairs, blink_of_row, errors[0])), blink_of_row


def weighted_means(positions: Floats, errors: Floats, group: Indices) -> tuple[Floats, Floats]:
    """Each group's mean, weighted by 1 / error^2, and its error. The arrays have a row for each axis."""
    weights = errors**-2.0
    totals = np.array([np.bincount(group, along_axis) for along_axis in weights])
    sums = np.array([np.bincount(group, along_axis) for along_axis in weights * positions])
    return sums / totals, totals**-0.5


def _without_beads(pairs: Pairs, is_bead: Mask) -> Pairs:
    is_kept = ~is_bead[pairs.later]
    return Pairs(pairs.points, pairs.earlier[is_kept], pairs.later[is_kept])


def _has_row_a_frame(points: Points) -> bool:
    return has_time(points) and "detections" not in points.table


def _rows_as_blinks(points: Points, errors: list[Floats]) -> Blinks:
    """For a table that is merged already. In one without frames, the rows count as blinks far apart in time."""
    table = points.table
    if has_time(points):
        first = last = points.frames
        if "last_frame" in table:
            last = np.fmax(points.column("last_frame") - points.first_frame, first).astype(np.int64)
    else:
        first = last = np.arange(len(table)) * len(table)
    return Blinks(np.array(points.positions), np.array(errors), first, last, is_blend=np.zeros(len(table), bool))


def _find_blends(pairs: Pairs, blink_of_row: Indices, error: Floats) -> Mask:
    """Blinks that follow or precede another in the same spot with no pause, and are the brighter of the two.

    When a second molecule lights up within a spot, the spot brightens and jumps to a place between the two.
    """
    is_jump = blink_of_row[pairs.earlier] != blink_of_row[pairs.later]
    earlier = pairs.earlier[is_jump]
    later = pairs.later[is_jump]
    count = int(blink_of_row.max()) + 1

    def has(rows: Indices) -> Mask:
        return np.bincount(blink_of_row[rows], minlength=count) > 0

    is_brighter = has(earlier[error[earlier] < error[later]]) | has(later[error[later] < error[earlier]])
    return is_brighter | (has(earlier) & has(later))


def _believable_errors(points: Points, pairs: Pairs | None, precision: float | None) -> list[Floats]:
    """The rows' errors along each axis, scaled to the scatter that a molecule shows from frame to frame."""
    rows = len(points.table)
    if precision is not None:
        errors = [np.full(rows, precision)] * 2
    elif points.errors:
        factors = _widening_of_merge(points) if pairs is None else _understatement(pairs)
        errors = [factors.get(axis, 1) * error for axis, error in zip(points.axes, points.errors, strict=False)]
    else:
        errors = [np.full(rows, _measure_precision(pairs))] * 2
    if len(errors) < len(points.axes):
        lateral = np.sqrt((errors[0] ** 2 + errors[1] ** 2) / 2)
        ratio = _USUAL_DEPTH_RATIO if pairs is None else _depth_ratio(pairs, lateral)
        errors.append(ratio * lateral)
    return errors


def _widening_of_merge(points: Points) -> dict[str, float]:
    merged = record_of(points.table).get("merge")
    return dict.fromkeys(points.axes, merged["widening"]) if merged else {}


def _understatement(pairs: Pairs) -> dict[str, float]:
    """How many times the stated errors the scatter is, along the axes where the two clearly differ."""
    if len(pairs.later) < FEWEST_PAIRS:
        return {}
    glances = [_scatter_over_error(pairs, axis, error) for axis, error in enumerate(pairs.points.errors)]
    if np.allclose(glances, 1, atol=_TOLERATED):
        return {}
    check = check_error_bars(pairs.points.table)
    return {
        axis: spread
        for axis, spread in check.spread.items()
        if spread > 0 and abs(spread - 1) > _SIGNIFICANT * check.spread_error[axis]
    }


def _scatter_over_error(pairs: Pairs, axis: int, error: Floats) -> float:
    """From the median step between frames, which the few pairs of different molecules raise a little."""
    steps = np.abs(pairs.step(axis)) / np.hypot(error[pairs.earlier], error[pairs.later])
    return float(np.median(steps)) / _MEDIAN_DEVIATION


def _measure_precision(pairs: Pairs | None) -> float:
    measured = None if pairs is None else nena(pairs.points.table)
    if measured is None or np.isnan(measured.precision):
        cause = "no successive frames to measure them by" if measured is None else measured.note
        problem = f"the table has no x_error and y_error, and {cause}; give "
        raise MissingArgument(problem, Argument("precision"), " in nm")
    return float(measured.precision)


def _depth_ratio(pairs: Pairs, lateral: Floats) -> float:
    """The error along z over that in the plane, from the pairs that agree in the plane."""
    reach = _SIGNIFICANT * np.hypot(lateral[pairs.earlier], lateral[pairs.later])
    agrees = np.hypot(pairs.step(0), pairs.step(1)) < reach
    if agrees.sum() < FEWEST_PAIRS:
        return _USUAL_DEPTH_RATIO
    repeats = Pairs(pairs.points, pairs.earlier[agrees], pairs.later[agrees])
    return _scatter_over_error(repeats, 2, lateral) or _USUAL_DEPTH_RATIO
