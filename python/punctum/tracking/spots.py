"""The rows of one channel as the linker sees them, each with the density of the others around it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from punctum._core import tracking as core
from punctum.support.types import Floats, Indices, Mask
from punctum.tables.points import Points
from punctum.tracking.inputs import is_placed, stated_errors

_POOLED = 128  # rows in a box at most, which gives its density to about a tenth
_CELL = 500.0  # nm; a density is not resolved more finely than a jump is long
_LEAST_RANGE = 50.0  # nm, a tenth of the depth of focus; an unknown z is uncertain by at least so much
_LEAST_ERROR = 0.1  # nm; it stands in where the table has none, and keeps every variance above zero
_STRETCHES = 20  # of frames in a sample, spread over the movie


@dataclass(frozen=True)
class Spots:
    """The arrays have an entry for each spot, in the order of the frames."""

    rows: Indices
    frames: NDArray[np.int64]
    """They count in strides."""
    stride: int
    """It is 1 unless the table holds, say, only every other frame."""
    positions: list[Floats]
    errors: list[Floats]
    density: Floats
    """Rows per nm² and frame."""

    @classmethod
    def of(cls, points: Points, axes: str, is_wanted: Mask) -> Self:
        rows = np.flatnonzero(is_wanted & is_placed(points, "xy"))
        rows = rows[np.argsort(points.frames[rows], kind="stable")]
        frames = points.frames[rows]
        positions = [points.column(axis)[rows] for axis in axes]
        errors = [_errors(points, axis, rows) for axis in axes]
        if "z" in axes:
            _fill_in_depths(positions[2], errors[2], is_known=is_placed(points, "z")[rows])
        per_area = _shares(np.floor(positions[0] / _CELL), np.floor(positions[1] / _CELL)) / _CELL**2
        stride = max(int(np.gcd.reduce(np.diff(frames))), 1)
        frames //= stride
        density = len(rows) * per_area * _shares(frames)
        return cls(rows, frames, stride, positions, errors, density)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_before_end(self) -> Mask:
        return np.asarray(self.frames < self.frames[-1])

    def sample(self, size: int, max_lag: int) -> tuple["Spots", Mask]:
        """Stretches of whole frames with about `size` spots in all, and which of them had a chance to go on.

        The others lie in the movie's last frame, or in the `max_lag` frames after a stretch, where its spots may go on.
        """
        if len(self) <= size:
            return self, self.is_before_end
        spots_per_frame = len(self) / (np.count_nonzero(np.diff(self.frames)) + 1)
        stretches = int(np.clip(size / spots_per_frame / max_lag, 1, _STRETCHES))
        length = size // stretches
        middles = (np.arange(stretches) + 0.5) * len(self) / stretches
        is_inside = np.zeros(len(self), bool)
        is_taken = np.zeros(len(self), bool)
        for first in (middles - length / 2).astype(int):
            last_frame = self.frames[first + length - 1]
            first_frame = min(self.frames[first], self.frames[-1] - max_lag)
            begin, end, beyond = np.searchsorted(self.frames, [first_frame, last_frame + 1, last_frame + 1 + max_lag])
            is_inside[begin:end] = True
            is_taken[begin:beyond] = True
        return self._take(np.flatnonzero(is_taken)), (is_inside & self.is_before_end)[is_taken]

    def _take(self, taken: Indices) -> "Spots":
        return Spots(
            self.rows[taken],
            self.frames[taken],
            self.stride,
            [position[taken] for position in self.positions],
            [error[taken] for error in self.errors],
            self.density[taken],
        )


def _errors(points: Points, axis: str, rows: Indices) -> Floats:
    stated = stated_errors(points, axis)
    if stated is None:
        return np.full(len(rows), _LEAST_ERROR)
    return np.maximum(stated[rows], _LEAST_ERROR)


def _fill_in_depths(z: Floats, error: Floats, is_known: Mask) -> None:
    """A row without z is somewhere among the others, and is linked by x and y."""
    known = z[is_known] if is_known.any() else np.zeros(1)
    z[~is_known] = np.median(known)
    error[~is_known] = max(known.std(), _LEAST_RANGE)


def _shares(columns: NDArray[np.number], rows: NDArray[np.number] | None = None) -> Floats:
    """The share of all spots in one cell near each, given its cell along one axis or two."""
    rows = np.zeros(len(columns)) if rows is None else rows
    return core.local_shares(columns.astype(np.int64), rows.astype(np.int64), _POOLED)
