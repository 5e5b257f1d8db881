"""The jumps in a table of tracks, from any program, and their likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum._core import tracking as core
from punctum.errors import Argument, InputError, MissingArgument
from punctum.support.types import Floats, Indices, Mask
from punctum.tables.points import Points
from punctum.tracking.inputs import is_placed, stated_errors

TRACK_COLUMNS = ("track", "particle", "trajectory")
"""What we, trackpy, and saspt and quot call the column that names each row's track."""

_LEAST_ERROR = 1e-3  # nm; keeps every variance above zero


class Runs(NamedTuple):
    """Stretches of tracks, each from its first spot to its last."""

    first: Indices
    last: Indices


class Likelihood(NamedTuple):
    """For each run, with the parameters in the order spread, lateral factor, axial factor."""

    value: Floats
    score: Floats
    information: Floats


def track_column(table: pd.DataFrame, by: str | None) -> str:
    """The name of the column that holds the tracks."""
    names = ", ".join(map(str, table.columns))
    if by is not None:
        if not isinstance(by, str) or by not in table:
            raise InputError(Argument("by", by), f" names no column; the table has {names}")
        return by
    for name in TRACK_COLUMNS:
        if name in table:
            return name
    raise MissingArgument(
        "the table has no tracks: link its rows first, or name their column with ", Argument("by"), f"; it has {names}"
    )


def order_by_track(points: Points, by: str, axes: str) -> tuple[Indices, Indices]:
    """The rows that are in a track, by track and frame, and each one's track as a number that rises with its name.

    A row is in no track if its name is missing or a negative number, or if it lacks a frame or a position.
    """
    names = points.table[by]
    codes, _ = pd.factorize(names, sort=True)
    is_tracked = (codes >= 0) & is_placed(points, axes)
    if names.dtype.kind in "if":
        is_tracked &= points.column(by) >= 0
    rows = np.flatnonzero(is_tracked)
    rows = rows[np.lexsort((points.frames[rows], codes[rows]))]
    is_repeat = (np.diff(codes[rows]) == 0) & (np.diff(points.frames[rows]) == 0)
    if is_repeat.any():
        row = rows[np.argmax(is_repeat)]
        raise InputError(
            f"{by} {names.iloc[row]} has two rows in frame {points.frames[row] + points.first_frame}; "
            "tracks must not branch, and those of several movies need names of their own"
        )
    return rows, codes[rows]


def runs_where(is_joined: Mask) -> Runs:
    """The longest runs in which each spot `is_joined` to the next. A spot that is joined to none is in no run."""
    edges = np.diff(is_joined.astype(np.int8), prepend=0, append=0)
    return Runs(np.flatnonzero(edges > 0), np.flatnonzero(edges < 0))


@dataclass(frozen=True)
class Jumps:
    """The arrays have an entry for each spot, by track and frame. A jump is numbered as the spot that it leaves."""

    rows: Indices
    tracks: Indices
    frames: NDArray[np.int64]
    positions: list[Floats]
    errors: list[Floats]
    """They are 1 nm along an axis for which the table states none, so that a factor on them is a variance."""
    is_stated: tuple[bool, ...]
    """Whether the table states the lateral errors, and in 3D the axial ones."""
    blur: float
    """The exposure over six frame times."""
    wrong_share: float = 0
    """Of the links. The blur does not tie a wrong jump to its neighbours."""

    @classmethod
    def of(cls, points: Points, by: str, axes: str, blur: float) -> Self:
        rows, tracks = order_by_track(points, by, axes)
        positions = [points.column(axis)[rows] for axis in axes]
        stated = [stated_errors(points, axis) for axis in axes]
        errors = [np.ones(len(rows)) if own is None else np.maximum(own[rows], _LEAST_ERROR) for own in stated]
        is_stated = tuple(own is not None for own in stated[1:])
        return cls(rows, tracks, points.frames[rows], positions, errors, is_stated, blur)

    def relinked(self, names: Floats) -> Self:
        """The same spots in other tracks, given a name for each."""
        order = np.lexsort((self.frames, names))
        return replace(
            self,
            rows=self.rows[order],
            tracks=pd.factorize(names[order])[0],
            frames=self.frames[order],
            positions=[position[order] for position in self.positions],
            errors=[error[order] for error in self.errors],
        )

    @cached_property
    def is_linked(self) -> Mask:
        """Whether the next spot is in the same track."""
        return np.asarray(np.diff(self.tracks) == 0)

    @cached_property
    def lag(self) -> int:
        """The commonest number of frames in a jump. It is 1 unless the table holds, say, every other frame."""
        lags, counts = np.unique(np.diff(self.frames)[self.is_linked], return_counts=True)
        return int(lags[counts.argmax()])

    @cached_property
    def is_direct(self) -> Mask:
        """Whether the next spot is in the same track, with no gap."""
        return np.asarray(self.is_linked & (np.diff(self.frames) == self.lag))

    @property
    def seen_time(self) -> float:
        """The variance that motion adds to a jump with no gap, in spreads. The blur hides some of it."""
        return self.lag - 2 * self.blur

    def noise(self, axis: int) -> Floats:
        """The variance that the errors add to each jump, before any factor."""
        variance = self.errors[axis] ** 2
        return variance[:-1] + variance[1:]

    def variances(self, axis: int, spread: float, factors: Floats) -> Floats:
        """The variance of each jump along an axis."""
        return np.asarray(spread * (np.diff(self.frames) - 2 * self.blur) + factors[axis // 2] * self.noise(axis))

    def likelihood(self, runs: Runs, spreads: ArrayLike, factors: Floats) -> Likelihood:
        """`spreads` are 2 D t in nm², one for all runs or one for each. `factors` multiply the errors' variances."""
        spreads = np.full(len(runs.first), spreads, np.float64)
        spots = self.positions, self.errors, self.frames
        coherence = (1 - self.wrong_share) ** 2
        return Likelihood(*core.jump_likelihood(*spots, *runs, spreads, self.blur, coherence, factors[0], factors[1]))
