"""Whether the stated errors match the scatter of a molecule that is localized in successive frames."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.resolution.precision import FEWEST_PAIRS, Pairs, nena_of
from punctum.support.types import Floats
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GATE = 3.5  # standard deviations within which a pair counts as a repeat
_MOST_GROUPS, _GROUP_PAIRS = 6, 200


@dataclass(frozen=True)
class ErrorBarCheck:
    """The result of `check_error_bars`.

    Attributes
    ----------
    spread, spread_error : dict
        For x, y and z: the real scatter over the stated error, which should be 1. Empty if `note` gives a reason.
    pairs : int
    by_brightness : DataFrame
        The same for groups of pairs. The first column is the median signal in the dimmer frame of a pair.
    """

    spread: dict[str, float] = field(default_factory=dict)
    spread_error: dict[str, float] = field(default_factory=dict)
    pairs: int = 0
    by_brightness: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    note: str = ""

    def __str__(self) -> str:
        if self.note:
            return f"Error bars: not tested, because {self.note}"
        figures = ", ".join(
            f"{axis} {value:.3f} ± {self.spread_error[axis]:.3f}" for axis, value in self.spread.items()
        )
        return f"Scatter over stated error (should be 1): {figures}, from {self.pairs:,} pairs"

    def scale(self, table: pd.DataFrame) -> pd.DataFrame:
        """A copy of `table` whose position errors are multiplied by the spread."""
        if self.note:
            raise InputError(f"the errors cannot be scaled, because {self.note}")
        points = Points(table)
        scaled = table.assign(
            **{f"{axis}_error": points.column(f"{axis}_error") * by for axis, by in self.spread.items()}
        )
        before = table.attrs.get("error_scale", {})
        scaled.attrs = deepcopy(table.attrs) | {
            "error_scale": {axis: by * before.get(axis, 1) for axis, by in self.spread.items()}
        }
        return scaled

    def plot(self, ax: "Axes") -> None:
        groups = self.by_brightness
        ax.axhline(1, color="0.6", linewidth=1)
        for place, (axis, spread) in enumerate(self.spread.items()):
            if len(groups):
                ax.errorbar(groups.iloc[:, 0], groups[axis], groups[f"{axis}_error"], marker="o", label=axis)
            else:
                ax.errorbar(place, spread, self.spread_error[axis], marker="o", label=axis)
        ax.set(ylabel="Scatter over stated error", ylim=(0, max(2, ax.get_ylim()[1])))
        if len(groups):
            ax.set(xlabel=f"{groups.columns[0].capitalize()} in the dimmer frame")
            ax.legend(frameon=False)
        else:
            ax.set_xticks(range(len(self.spread)), list(self.spread))


def check_error_bars(table: pd.DataFrame) -> ErrorBarCheck:
    """Divide the steps of molecules between successive frames by their stated errors, and measure the spread.

    A spread above 1 points to a wrong gain, a wrong PSF or vibration. Use the table before merging.
    """
    points = Points(table)
    if not points.errors:
        return ErrorBarCheck(note="the table has no x_error and y_error")
    pairs = Pairs.of(points)
    measured = nena_of(pairs)
    if measured.note:
        return ErrorBarCheck(note=measured.note)
    stated = [error for axis in points.axes if (error := points.stated_error(axis)) is not None]
    widths = np.array([np.sqrt(error[pairs.earlier] ** 2 + error[pairs.later] ** 2) for error in stated])
    steps = np.array([pairs.step(axis) for axis in range(len(stated))])
    known = np.isfinite(widths[0] + widths[1])
    near = known & (steps[0] ** 2 + steps[1] ** 2 < (4 * measured.precision) ** 2)
    squares = (steps / widths) ** 2
    if near.sum() < FEWEST_PAIRS:
        return ErrorBarCheck(note="too few repeated localizations have errors")
    start = np.sqrt(np.median(squares[0, near] + squares[1, near]) / (2 * np.log(2)))  # the median of chi-square
    count, overall = _spread(squares, np.array([start, start]))

    groups = []
    signal = next((name for name in ("photons", "counts") if name in table and table[name].notna().any()), None)
    if signal:
        brightness = points.column(signal)
        dimmer = np.minimum(brightness[pairs.earlier], brightness[pairs.later])
        usable = dimmer[near & np.isfinite(dimmer)]
        edges = (
            np.quantile(usable, np.linspace(0, 1, np.clip(count // _GROUP_PAIRS, 1, _MOST_GROUPS) + 1))
            if len(usable)
            else []
        )
        for low, high in zip(edges[:-1], [*edges[1:-1], np.inf], strict=False):
            members = (dimmer >= low) & (dimmer < high)
            if np.count_nonzero(members & near) >= FEWEST_PAIRS:
                size, figures = _spread(squares[:, members], np.array([overall["x"], overall["y"]]))
                groups.append({signal: np.median(dimmer[members & near]), "pairs": size, **figures})
    axes = points.axes[: len(stated)]
    return ErrorBarCheck(
        {axis: overall[axis] for axis in axes},
        {axis: overall[f"{axis}_error"] for axis in axes},
        count,
        pd.DataFrame(groups),
    )


def _spread(squares: Floats, spread: Floats) -> tuple[int, dict[str, float]]:
    """The number of repeats and their spread along each axis, from the squared steps ``[axis, pair]`` in errors.

    Pairs count within an ellipse of `_GATE` spreads. Strangers fill it evenly, so the ring of equal area around it
    tells how many to take off.
    """
    half = _GATE**2 / 2
    tail = np.exp(-half)
    kept = (1 - (1 + half) * tail - half * tail * (1 - tail) / 2) / (
        1 - tail
    ) ** 2  # what a Gaussian's variance reads as
    for _ in range(20):
        radius = squares[0] / spread[0] ** 2 + squares[1] / spread[1] ** 2
        inside = radius < _GATE**2
        total = int(np.count_nonzero(inside))
        strangers = min(int(np.count_nonzero(radius < 2 * _GATE**2)) - total, total // 4)
        count = max(total - strangers, 1)
        variance = (squares[:2].sum(axis=1, where=inside) - strangers * spread**2 * half / 2) / count / kept
        before, spread = spread, np.sqrt(np.maximum(variance, spread**2 / 4))
        if np.allclose(spread, before, rtol=1e-3):
            break
    spreads = list(spread)
    for along in squares[2:, inside]:  # z: strangers have no known density here, and the median is deaf to a few
        along = along[np.isfinite(along)]
        spreads.append(np.sqrt(np.median(along) / 0.45494) if len(along) else np.nan)
    # Successive pairs share a localization, which adds up to half to the variance of a variance.
    relative = np.array([1, 1, 1.5]) * np.sqrt(0.75 * (1 + 10 * strangers / count) / count)
    figures: dict[str, float] = {}
    for axis, value, error in zip("xyz", spreads, relative, strict=False):
        figures |= {axis: float(value), f"{axis}_error": float(value * error)}
    return count, figures
