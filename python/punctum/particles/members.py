"""The blinks of a table, and those of each pick."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import Argument, InputError, PunctumWarning
from punctum.merging import merge
from punctum.resolution.beads import bead_rows
from punctum.support.types import Floats, Indices, Mask
from punctum.tables.blinks import FURTHEST
from punctum.tables.labels import label_column
from punctum.tables.points import Points

MOST_PICKS = 1_000_000

_MAX_GAP = 1  # frames that a blink may miss, as in `merge`


def blinks_of(points: Points, is_used: Mask, pick_of_row: Indices | None = None, *, reach: float = FURTHEST) -> Points:
    """The position and errors of each blink among some rows, and its ``pick``, which no blink leaves.

    Rows without errors are linked within `reach`. In a table that is merged, or has no frames, each row is a blink.
    """
    columns: dict[str, Any] = {"pick": 0 if pick_of_row is None else pick_of_row[is_used]}
    for axis in points.axes:
        columns[axis] = points.column(axis)[is_used]
    for axis, error in zip(points.axes, points.errors, strict=False):
        columns[f"{axis}_error"] = error[is_used]
    if "frame" not in points.table or "detections" in points.table:
        return Points(pd.DataFrame(columns))
    columns["frame"] = points.frames[is_used] + columns["pick"] * (points.frame_span + _MAX_GAP + 1)
    columns["channel"] = points.channel_codes[is_used]
    return Points(merge(pd.DataFrame(columns), _MAX_GAP, radius=None if points.errors else reach))


def placed_rows(points: Points) -> Mask:
    """The rows that have a position, and a frame if the table has frames."""
    is_placed = np.all(np.isfinite(points.positions), axis=0)
    return np.asarray(is_placed & (points.frames >= 0) if "frame" in points.table else is_placed)


def rows_of_beads(points: Points) -> Mask:
    return bead_rows(points) if "frame" in points.table else np.zeros(len(points.table), bool)


def positions_in_space(points: Points, axes: str) -> Floats:
    """An array of shape (rows, 3), with a z of 0 if `axes` has none."""
    return np.column_stack([points.column(axis) if axis in axes else np.zeros(len(points.table)) for axis in "xyz"])


def starts_of(owner: Indices, count: int) -> NDArray[np.int64]:
    """Where each owner's items start in an array that is sorted by owner, and where the last one's end."""
    return np.searchsorted(owner, np.arange(count + 1)).astype(np.int64)


def means_by(owner: Indices, values: Floats, weights: Floats) -> Floats:
    """The weighted mean of each owner's rows of `values`."""
    sums = np.column_stack([np.bincount(owner, weights * column) for column in values.T])
    return np.asarray(sums / np.bincount(owner, weights)[:, None])


@dataclass(frozen=True)
class Members:
    """The blinks of those picks that can be used. These are the particles, which are numbered from 0."""

    points: Points
    axes: str
    by: str
    picks: "pd.Index[Any]"
    """The labels of all picks, in order."""
    is_used: Mask
    """For each pick, whether it is a particle."""
    particle_of_row: Indices
    """-1 for a row that belongs to none."""
    is_member: Mask
    """For each row, whether it has a position and is of the channel that is looked at."""
    owner: Indices
    """The particle of each blink. It rises."""
    positions: Floats
    """Of shape (blinks, 3)."""
    errors: Floats
    """Of shape (blinks, 2): in the plane and along z. They are 0 if the table has none."""

    @classmethod
    def of(
        cls,
        picked: pd.DataFrame,
        by: str | None,
        channel: Any,
        axes: str | None,
        *,
        fewest: int,
        mix_channels: bool = False,
    ) -> "Members":
        """Leaves out picks that hold a bead or have no blink in the channel, and refuses under `fewest` others."""
        points = Points(picked)
        axes = _chosen_axes(points, axes)
        by = label_column(picked, by)
        pick_of_row, picks = _pick_numbers(points, by)
        is_member = (pick_of_row >= 0) & placed_rows(points)
        if channel is not None or (len(points.channel_names) > 1 and not mix_channels):
            is_member &= points.channel_codes == points.channel_index(channel)
        has_bead = np.bincount(pick_of_row[is_member & rows_of_beads(points)], minlength=len(picks)) > 0
        is_used = (np.bincount(pick_of_row[is_member], minlength=len(picks)) > 0) & ~has_bead
        if is_used.sum() < fewest:
            beads = f", beside {has_bead.sum():,} that hold a bead" if has_bead.any() else ""
            raise InputError(f"the table has {is_used.sum()} picks with localizations{beads}; it takes {fewest}")
        if has_bead.any():
            message = f"{has_bead.sum():,} of {len(picks):,} picks hold a bead or a stuck dye, and are left out"
            warnings.warn(PunctumWarning(message), stacklevel=3)

        particle_of_pick = np.where(is_used, np.cumsum(is_used) - 1, -1)
        particle_of_row = np.append(particle_of_pick, -1)[pick_of_row]
        blinks = blinks_of(points, is_member & (particle_of_row >= 0), particle_of_row)
        owner = blinks.column("pick").astype(np.intp)
        order = np.argsort(owner, kind="stable")
        positions = positions_in_space(blinks, axes)[order]
        errors = errors_of(blinks)[order]
        return cls(points, axes, by, picks, is_used, particle_of_row, is_member, owner[order], positions, errors)

    @property
    def is_flat(self) -> bool:
        return self.axes == "xy"

    @property
    def count(self) -> int:
        return int(self.is_used.sum())

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return starts_of(self.owner, self.count)

    def only(self, is_kept: Mask) -> "Members":
        """With some of the particles."""
        numbers = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1)
        is_used = self.is_used.copy()
        is_used[self.is_used] = is_kept
        has_owner = is_kept[self.owner]
        return replace(
            self,
            is_used=is_used,
            particle_of_row=numbers[self.particle_of_row],
            owner=numbers[self.owner[has_owner]],
            positions=self.positions[has_owner],
            errors=self.errors[has_owner],
        )

    def table_of(self, columns: dict[str, Any]) -> pd.DataFrame:
        """A row for each pick, from values for each particle. They are missing for a pick that was not used."""
        columns = {"blinks": pd.array(np.diff(self.starts), "Int64"), **columns}
        table = pd.DataFrame(columns, index=np.flatnonzero(self.is_used)).reindex(range(len(self.picks)))
        table.insert(0, self.by, self.picks)
        return table


def _chosen_axes(points: Points, axes: str | None) -> str:
    if axes is not None and axes not in ("xy", points.axes):
        raise InputError(Argument("axes", axes), " must be 'xy', or 'xyz' for a table whose z varies")
    return axes or points.axes


def _pick_numbers(points: Points, by: str) -> tuple[Indices, "pd.Index[Any]"]:
    """Each row's pick as a number from 0, or -1, and the picks' labels."""
    table = points.table
    has_label = ~table[by].isin([-1]).to_numpy()
    numbers = np.full(len(table), -1, np.intp)
    numbers[has_label], picks = pd.factorize(table[by][has_label], sort=True)
    if len(picks) > MOST_PICKS:
        raise InputError(f"the column {by!r} has {len(picks):,} values; the limit is {MOST_PICKS:,}")
    return numbers, picks


def errors_of(points: Points) -> Floats:
    """In the plane and along z, where they are the same if the table states none there."""
    x, y, z = map(points.error, "xyz")
    if x is None or y is None:
        return np.zeros((len(points.table), 2))
    lateral = np.sqrt((x**2 + y**2) / 2)
    return np.column_stack([lateral, lateral if z is None else z])
