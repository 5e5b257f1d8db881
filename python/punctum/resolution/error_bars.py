"""Whether the stated errors match the scatter of a molecule that is localized in successive frames."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.resolution.precision import FEWEST_PAIRS, Pairs, Repeats
from punctum.support.types import Floats, Mask
from punctum.tables.large import Table, in_pieces
from punctum.tables.points import Points
from punctum.tables.record import inherit, record_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GATE = 3.5  # standard deviations within which a pair counts as a repeat
_FIRST_GATE = 4  # precisions within which pairs give the first guess
_MEDIAN_CHI_SQUARE_1 = 0.45494  # for one degree of freedom
_MEDIAN_CHI_SQUARE_2 = 2 * np.log(2)  # for two
_MOST_ITERATIONS = 20
_SHARED_ROW_VARIANCE = 0.75  # 1/2 for independent pairs; successive ones share a localization, which adds up to half
_STRANGER_VARIANCE = 10  # empirical: a stranger that is taken off adds as much variance as so many repeats
_RELATIVE_ERRORS = np.array([1, 1, 1.5])  # along x, y and z, where a median is less efficient than a mean square
_MOST_GROUPS = 6
_PAIRS_PER_GROUP = 200  # which measure a spread to 6%


@dataclass(frozen=True)
class ErrorBarCheck:
    """The result of `check_error_bars`.

    Attributes
    ----------
    spread, spread_error : dict
        For x, y and z: the real scatter over the stated error, which should be 1. Empty if `note` gives a reason.
    pairs : int
        How many repeats of a molecule it was measured on.
    by_brightness : DataFrame
        The same for groups of pairs. The first column is the median signal in the dimmer frame of a pair.
    includes_lasting_errors : bool
        Whether the stated errors allow for what misplaces a molecule alike in each frame, such as stray light, as
        those of `localize` do. Repeats do not show that, so a spread below 1 is then no fault.
    """

    spread: dict[str, float] = field(default_factory=dict)
    spread_error: dict[str, float] = field(default_factory=dict)
    pairs: int = 0
    by_brightness: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    note: str = ""
    includes_lasting_errors: bool = False

    @property
    def ideal(self) -> str:
        """What the spread should be, in words."""
        return "1 or less" if self.includes_lasting_errors else "1"

    def __str__(self) -> str:
        if self.note:
            return f"Error bars: not tested, because {self.note}"
        figures = ", ".join(
            f"{axis} {value:.3f} ± {self.spread_error[axis]:.3f}" for axis, value in self.spread.items()
        )
        return f"Scatter over stated error (should be {self.ideal}): {figures}, from {self.pairs:,} pairs"

    def scale(self, table: Table) -> Table:
        """A copy of `table` whose position errors are multiplied by the spread. Lasting errors are never shrunk."""
        if self.note:
            raise InputError(f"the errors cannot be scaled, because {self.note}")
        points = Points(table)
        least = 1.0 if self.includes_lasting_errors else 0.0
        factors = {axis: max(spread, least) for axis, spread in self.spread.items()}

        def multiplied(axis: str, part: Points) -> Floats:
            return part.column(f"{axis}_error") * factors[axis]

        scaled = points.with_columns(**{f"{axis}_error": partial(multiplied, axis) for axis in factors})
        earlier = record_of(table).get("error_scale", {})
        inherit(scaled, table, error_scale={axis: factor * earlier.get(axis, 1) for axis, factor in factors.items()})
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


def check_error_bars(table: Table) -> ErrorBarCheck:
    """Divide the steps of molecules between successive frames by their stated errors, and measure the spread.

    A spread above 1 points to a wrong gain, a wrong PSF or vibration. Use the table before merging. Beads are left
    out, as in `nena`.
    """
    return error_bars_of(Repeats(Points(table)))


def error_bars_of(repeats: Repeats) -> ErrorBarCheck:
    points = repeats.points
    if not points.error_axes:
        return ErrorBarCheck(note="the table has no x_error and y_error")
    pairs, measured = repeats.measured
    if measured.note:
        return ErrorBarCheck(note=measured.note)
    axes = "".join(filter(pairs.points.has_error, points.axes))
    if len(axes) < 2:
        return ErrorBarCheck(note="only beads have errors")
    is_near = np.empty(len(pairs), bool)
    squares = np.empty((len(axes), len(pairs)))
    own = slice(0, 0)
    for part in pairs.parts():
        own = slice(own.stop, own.stop + len(part))
        is_near[own], squares[:, own] = _steps_in_errors(part, axes, gate=_FIRST_GATE * measured.precision)
    if is_near.sum() < FEWEST_PAIRS:
        return ErrorBarCheck(note="too few repeated localizations have errors")
    guess = np.sqrt(np.median((squares[0] + squares[1])[is_near], overwrite_input=True) / _MEDIAN_CHI_SQUARE_2)
    overall = _measure_spread(squares, np.array([guess, guess]))
    return replace(
        overall,
        by_brightness=_by_brightness(pairs, squares, is_near, overall),
        includes_lasting_errors="error_factor" in record_of(points.table).get("measured", {}),
    )


def _steps_in_errors(pairs: Pairs, axes: str, gate: float) -> tuple[Mask, Floats]:
    """Whether each pair has errors and lies within the gate, and its squared steps in errors, ``[axis, pair]``."""
    stated = [error for error in map(pairs.points.stated_error, axes) if error is not None]
    widths = np.array([np.sqrt(error[pairs.earlier] ** 2 + error[pairs.later] ** 2) for error in stated])
    steps = np.array([pairs.step(axis) for axis in range(len(stated))])
    is_near = np.isfinite(widths[0] + widths[1]) & (steps[0] ** 2 + steps[1] ** 2 < gate**2)
    return is_near, (steps / widths) ** 2


def _by_brightness(pairs: Pairs, squares: Floats, is_near: Mask, overall: ErrorBarCheck) -> pd.DataFrame:
    """The spread in groups of equally many pairs, by the signal of their dimmer frame."""
    table = pairs.points.table
    signal = next((name for name in ("photons", "counts") if name in table and table[name].notna().any()), None)
    if signal is None:
        return pd.DataFrame([])

    def dimmer_of(part: Pairs) -> Floats:
        brightness = part.points.column(signal)
        return np.asarray(np.minimum(brightness[part.earlier], brightness[part.later]))

    dimmer = pairs.gather(dimmer_of)
    known = dimmer[is_near & np.isfinite(dimmer)]
    if not len(known):
        return pd.DataFrame([])
    groups = np.clip(overall.pairs // _PAIRS_PER_GROUP, 1, _MOST_GROUPS)
    edges = np.quantile(known, np.linspace(0, 1, groups + 1), overwrite_input=True)
    del known
    edges[-1] = np.inf

    rows = []
    for low, high in pairwise(edges):
        is_member = (dimmer >= low) & (dimmer < high)
        if np.count_nonzero(is_member & is_near) < FEWEST_PAIRS:
            continue
        group = _measure_spread(squares[:, is_member], np.array([overall.spread["x"], overall.spread["y"]]))
        row = {signal: np.median(dimmer[is_member & is_near]), "pairs": group.pairs}
        for axis, spread in group.spread.items():
            row[axis] = spread
            row[f"{axis}_error"] = group.spread_error[axis]
        rows.append(row)
    return pd.DataFrame(rows)


def _within_gates(squares: Floats, spread: Floats, pairs: slice) -> Mask:
    """Whether these pairs lie within the gate, and whether within the ring around it."""
    chi_square = squares[0, pairs] / spread[0] ** 2 + squares[1, pairs] / spread[1] ** 2
    return np.asarray(chi_square < _GATE**2 * np.array([[1], [2]]))


def _measure_spread(squares: Floats, spread: Floats) -> ErrorBarCheck:
    """The spread along each axis, from the squared steps ``[axis, pair]`` in errors and a guess for x and y.

    Pairs count within an ellipse of `_GATE` spreads. Strangers fill it evenly, so the ring of equal area around it
    tells how many to take off, up to a quarter of the pairs.
    """
    half_gate = _GATE**2 / 2
    tail = np.exp(-half_gate)
    # A Gaussian's variance reads low by this factor, since its own tail is cut off, and taken for strangers.
    truncation = (1 - (1 + half_gate) * tail - half_gate * tail * (1 - tail) / 2) / (1 - tail) ** 2
    for _ in range(_MOST_ITERATIONS):
        is_inside, is_within_ring = in_pieces(squares.shape[1], partial(_within_gates, squares, spread))
        inside = int(np.count_nonzero(is_inside))
        in_ring = int(np.count_nonzero(is_within_ring)) - inside
        strangers = min(in_ring, inside // 4)
        repeats = max(inside - strangers, 1)
        strangers_squares = strangers * spread**2 * half_gate / 2
        variance = (squares[:2].sum(axis=1, where=is_inside) - strangers_squares) / repeats / truncation
        before = spread
        spread = np.sqrt(np.maximum(variance, before**2 / 4))  # it is at most halved at once
        if np.allclose(spread, before, rtol=1e-3):
            break

    spreads = list(spread)
    if len(squares) == 3:  # along z, strangers have no known density, and the median is deaf to a few
        along_z = squares[2, is_inside]
        along_z = along_z[np.isfinite(along_z)]
        spreads.append(
            np.sqrt(np.median(along_z, overwrite_input=True) / _MEDIAN_CHI_SQUARE_1) if len(along_z) else np.nan
        )
    relative_variance = _SHARED_ROW_VARIANCE * (1 + _STRANGER_VARIANCE * strangers / repeats) / repeats
    errors = spreads * (_RELATIVE_ERRORS[: len(spreads)] * np.sqrt(relative_variance))
    return ErrorBarCheck(
        spread=dict(zip("xyz", map(float, spreads), strict=False)),
        spread_error=dict(zip("xyz", map(float, errors), strict=False)),
        pairs=repeats,
    )
