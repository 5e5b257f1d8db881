"""A table under study: steps that can be undone, each with the command that repeats it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum import clustering, drift, merging, picks
from punctum.errors import InputError
from punctum.selection import select
from punctum.tables.points import Points, finite_range

_BINS, _SAMPLE = 80, 200_000


@dataclass(frozen=True)
class Step:
    """What one of this module's functions did to a table.

    Attributes
    ----------
    table : DataFrame
        The result.
    label, outcome : str
        A few words on what was done, and a sentence on what came of it.
    command, options
        ``punctum COMMAND`` with these options gives the same table.
    curve : DataFrame or None
        The drift, if the step measured it.
    """

    table: pd.DataFrame
    label: str
    outcome: str
    command: str
    options: dict[str, Any] = field(default_factory=dict)
    curve: pd.DataFrame | None = None


@dataclass(frozen=True)
class History:
    """The steps from `origin`, of which the first `done` are in force. Each method returns another history."""

    origin: pd.DataFrame
    steps: tuple[Step, ...] = ()
    done: int = 0

    @property
    def taken(self) -> tuple[Step, ...]:
        return self.steps[: self.done]

    @property
    def table(self) -> pd.DataFrame:
        return self.steps[self.done - 1].table if self.done else self.origin

    @property
    def curve(self) -> pd.DataFrame | None:
        """The drift that was last taken out."""
        return next((step.curve for step in reversed(self.taken) if step.curve is not None), None)

    def then(self, step: Step) -> "History":
        """The steps that were undone can no longer be redone."""
        return History(self.origin, (*self.taken, step), self.done + 1)

    def undo(self) -> "History":
        return replace(self, done=max(self.done - 1, 0))

    def redo(self) -> "History":
        return replace(self, done=min(self.done + 1, len(self.steps)))


def between(column: str, low: float | None, high: float | None) -> str:
    """The condition for `where` that keeps a range with its ends. None leaves an end open."""
    if low is None and high is None:
        raise InputError(f"give the lowest or the highest value of {column} to keep")
    first, last = (repr(float(end or 0)).removesuffix(".0") for end in (low, high))
    return (
        f"{column}<={last}" if low is None else f"{column}>={first}" if high is None else f"{first}<={column}<={last}"
    )


def where(table: pd.DataFrame, condition: str) -> Step:
    return _kept(select(table, condition), table, condition, "convert", {"where": [condition]})


def crop(table: pd.DataFrame, regions: Sequence[picks.Region], *, outside: bool = False) -> Step:
    label = f"{'outside' if outside else 'inside'} {len(regions)} pick{'s' * (len(regions) != 1)}"
    options = {"outside" if outside else "crop": True} | region_options(regions)
    return _kept(picks.crop(table, regions, outside=outside), table, label, "pick", options)


def undrift(table: pd.DataFrame, fiducials: bool | Sequence[picks.Region] = False, max_jump: float = 500) -> Step:
    """`fiducials` follows all beads, or those at the centres of some regions. An undetermined drift is an error."""
    boxes = () if isinstance(fiducials, bool) else [region.extent for region in fiducials]
    beads = [(round(float(x0 + x1) / 2, 1), round(float(y0 + y1) / 2, 1)) for x0, x1, y0, y1 in boxes]
    corrected, curve = drift.undrift(table, fiducials=beads or fiducials is True, max_jump=max_jump, warn=False)
    if curve.attrs["status"] == "undetermined":
        raise InputError(curve.attrs["note"])
    sizes = [f"{size:.1f} nm in {axis}" for axis in "xyz" if (size := curve[axis].max() - curve[axis].min())]
    outcome = f"Took out a drift of {', '.join(sizes)}" if sizes else "Found no drift"
    options = {"fiducials": fiducials is True, "bead": beads, "max_jump": None if max_jump == 500 else max_jump}
    outcome = "; ".join(filter(None, [outcome, curve.attrs["note"]])) + "."
    return Step(corrected, "drift corrected" if sizes else "no drift", outcome, "undrift", options, curve)


def merge(table: pd.DataFrame, max_gap: int = 1, radius: float | None = None) -> Step:
    merged = merging.merge(table, max_gap, radius=radius)
    outcome = f"Merged {len(table) - merged.attrs['merge']['dropped']:,} localizations into {len(merged):,} blinks."
    return Step(merged, "merged", outcome, "merge", {"max_gap": max_gap, "radius": radius})


def cluster(table: pd.DataFrame, radius: float | None = None, min_points: int | None = None) -> Step:
    labelled = clustering.cluster(table, radius, min_points)
    channels = labelled.attrs["cluster"]["channels"]
    used = "; ".join(f"{each['min_points']} points within {each['radius']:.3g} nm" for each in channels[:4])
    count, inside = sum(each["clusters"] for each in channels), (labelled["cluster"] >= 0).sum()
    outcome = f"{count:,} clusters ({used}) hold {inside:,} of {len(table):,} rows."
    return Step(labelled, "clustered", outcome, "cluster", {"radius": radius, "min_points": min_points})


def by_kind(regions: Sequence[picks.Region]) -> list[picks.Region]:
    """In the order that the commands number them in."""
    return [each for kind in (picks.Circle, picks.Rectangle, picks.Polygon) for each in regions if type(each) is kind]


def region_options(regions: Sequence[picks.Region]) -> dict[str, Any]:
    """The numbers of each ``--circle``, ``--rectangle`` and ``--polygon``."""
    options: dict[str, list[tuple[float, ...]]] = {}
    for region in by_kind(regions):
        if isinstance(region, picks.Polygon):
            if len(region.outlines) > 1:
                raise InputError("a polygon with holes or islands cannot be given on the command line")
            values = region.outlines[0].ravel().tolist()
        else:
            values = [value for value in vars(region).values() if value is not None]
        options.setdefault(type(region).__name__.lower(), []).append(tuple(values))
    return options


def histogram(table: pd.DataFrame, column: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Counts and edges over the bulk of a column, without the far tails that would squeeze it into one bin.

    Whole numbers get bins that each hold equally many of them.
    """
    values = Points(table).column(column)
    low, high = finite_range(values)
    if low > high:
        raise InputError(f"the column {column!r} has no values")
    sample = values[:: len(values) // _SAMPLE + 1]
    if len(sample := sample[np.isfinite(sample)]):
        first, last = np.quantile(sample, [0.005, 0.995], method="nearest").tolist()
        if first < last:
            low, high = max(low, first - (last - first) / 4), min(high, last + (last - first) / 4)
    bins = _BINS
    if table.dtypes[column].kind in "biu":
        low, high = np.floor(low) - 0.5, np.ceil(high) + 0.5
        width = np.ceil((high - low) / _BINS)
        bins = int(np.ceil((high - low) / width))
        high = low + bins * width
    elif high - low <= 1e-9 * abs(low):
        low, high = low - max(abs(low), 1) / 10, high + max(abs(low), 1) / 10
    return np.histogram(values, bins, (low, high))


def _kept(rows: pd.DataFrame, table: pd.DataFrame, label: str, command: str, options: dict[str, Any]) -> Step:
    if rows.empty:
        raise InputError(f"no row would be left ({label}), so the table stays as it is")
    return Step(rows, label, f"Kept {len(rows):,} of {len(table):,} rows.", command, options)
