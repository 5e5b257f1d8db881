"""Precision from the distances between a molecule's localizations in successive frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from punctum.resolution.beads import bead_rows, without_rows
from punctum.support.types import Floats
from punctum.tables.blinks import FURTHEST, link_by_distance
from punctum.tables.large import Table, pieces_of, side_by_side
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEWEST_PAIRS = 30
"""So many pairs measure a precision to about a tenth."""

# Bins are narrow at short distances, so that a bead's 0.5 nm is resolved as well as a dim molecule's 40.
_BINS = 512
_EDGES = FURTHEST * np.linspace(0, 1, _BINS + 1) ** 2

# Pairs of frames further apart show what neighbours look like without repeats. These limits are empirical.
_ALWAYS_LIT = 0.9  # if such a share of the rows is paired, they are beads, which repeat at any lag
_ONLY_BEADS = 0.8  # of the rows; the few others in such a recording are noise, unless they repeat too
_LAGS_PER_RECORDING = 20  # the lag is such a part of the recording, up to the next
_LONGEST_LAG = 200
_NEAR = 3  # precisions, within which 90% of the repeats lie
_EXCESS_SIGMAS = 4  # by which near pairs must be more common in successive frames...
_EXCESS_PARTS = 10  # ...and by one part in so many beyond that...
_MOSTLY_REPEATS = 0.3  # ...unless such a share of the rows are repeats

_COARSEST = FURTHEST / 4.5  # beyond this precision, too many repeats lie outside the search
_FINEST = 0.01  # nm; no microscope is so precise

# The parameters of the fit: the log of the precision, the log of how many times further the neighbours are, the share
# of repeats, and the share of neighbours among the rest.
_BOUNDS = ((np.log(1e-3), np.log(FURTHEST)), (np.log(2), np.log(30)), (0.02, 1 - 1e-6), (0, 1 - 1e-6))
_OTHER_STARTS = (1.2, 0.7, 0.5)
_START_QUANTILES = np.array([0.05, 0.4])  # of the distances; one start for few repeats, and one for many
_START_DISTANCES = np.array([0.7, 1.5])  # about so many precisions
_DIFFERENCE_STEP = 1e-7


@dataclass(frozen=True)
class Nena:
    """The result of `nena`.

    Attributes
    ----------
    precision, precision_error : float
        The standard deviation of one localization along one axis, in nm. NaN if `note` gives a reason.
    pairs : int
        How many of the pairs are repeats of one molecule.
    edges, counts, fitted : ndarray
        The histogram of the distances, and the model's.
    channels : dict
        The result for each channel, if there are several.
    beads : int
        How many rows were left out as those of beads.
    """

    precision: float
    precision_error: float
    pairs: int
    edges: Floats = field(repr=False)
    counts: Floats = field(repr=False)
    fitted: Floats = field(repr=False)
    note: str = ""
    channels: dict[Any, "Nena"] = field(default_factory=dict)
    beads: int = 0

    def __str__(self) -> str:
        if self.note:
            return f"NeNA precision: not measured, because {self.note}"
        beads = f", without {self.beads:,} rows of beads" if self.beads else ""
        return f"NeNA precision: {self.precision:.2f} ± {self.precision_error:.2f} nm, from {self.pairs:,} pairs{beads}"

    def plot(self, ax: "Axes") -> None:
        shown = _BINS
        if not self.note:
            shown = int(np.searchsorted(self.edges, min(10 * self.precision, FURTHEST)))
        widths = np.diff(self.edges)[:shown]
        counts = self.counts[:shown]
        bars = int(np.clip(np.sqrt(counts.sum()), 10, 60))
        first_bins = np.arange(0, shown, max(shown // bars, 1))
        density = np.add.reduceat(counts, first_bins) / np.add.reduceat(widths, first_bins)
        ax.stairs(density, self.edges[[*first_bins, shown]], fill=True, color="0.8", label="pairs")
        if not self.note:
            centres = self.edges[:shown] + widths / 2
            ax.plot(centres, self.fitted[:shown] / widths, label=f"precision {self.precision:.2f} nm")
        ax.set(xlabel="Distance to the next frame's nearest (nm)", ylabel="Pairs per nm", xlim=(0, self.edges[shown]))
        ax.legend(frameon=False)


@dataclass(frozen=True)
class Pairs:
    """Rows that are each other's nearest in two frames `lag` apart, in an order that does not depend on the table's."""

    points: Points
    earlier: NDArray[np.integer[Any]]
    later: NDArray[np.integer[Any]]

    @classmethod
    def of(cls, points: Points, lag: int = 1) -> "Pairs":
        links = link_by_distance(points, FURTHEST, max_gap=0, skip=lag - 1)
        row, previous = links.row, links.previous
        del links
        is_linked = previous >= 0
        kind = np.int32 if points.is_large else np.intp  # the one is smaller, and the other indexes quicker
        return cls(points, row[previous[is_linked]].astype(kind, copy=False), row[is_linked].astype(kind, copy=False))

    def __len__(self) -> int:
        return len(self.later)

    def parts(self) -> Iterator["Pairs"]:
        """All pairs in their order, each part with a part of the table whose columns can be kept."""
        if not self.points.is_large:
            yield self
            return
        for piece in pieces_of(len(self)):
            count = piece.stop - piece.start
            both = self.points.part(np.concatenate([self.earlier[piece], self.later[piece]]))
            yield Pairs(both, np.arange(count), np.arange(count, 2 * count))

    def gather(self, values_of: Callable[["Pairs"], NDArray[Any]]) -> NDArray[Any]:
        """The values that a function gives for the pairs of each part, joined along their last axis."""
        return side_by_side(map(values_of, self.parts()), len(self))

    def step(self, axis: int) -> Floats:
        position = self.points.positions[axis]
        return np.asarray(position[self.later] - position[self.earlier])

    def histograms(self) -> Floats:
        """The counts of the lateral distances, ``[channel, bin]``."""
        counts = np.zeros((max(len(self.points.channel_names), 1), _BINS))
        for part in self.parts():
            root = np.sqrt(np.sqrt(part.step(0) ** 2 + part.step(1) ** 2) / FURTHEST)
            index = np.minimum(root * _BINS, _BINS - 1).astype(np.intp) + part.points.channel_codes[part.later] * _BINS
            counts += np.bincount(index, minlength=counts.size).reshape(counts.shape)
        return counts


def nena(table: Table) -> Nena:
    """The precision that a table really has, by nearest-neighbour analysis (Endesfelder et al., 2014).

    It needs only frame, x and y, before merging. Pairs never join two channels, and beads are left out unless the
    table has little else. Where no molecule is seen in successive frames, the precision is NaN and ``note`` says why.
    """
    return Repeats(Points(table)).nena


@dataclass(frozen=True)
class Repeats:
    """A table's repeated localizations, which are sought once for all that is measured on them."""

    points: Points

    @cached_property
    def measured(self) -> tuple[Pairs, Nena]:
        """The pairs, and the result of `nena` that rests on them."""
        is_bead = bead_rows(self.points)
        pairs = Pairs.of(without_rows(self.points, is_bead))
        result = replace(_nena_of(pairs), beads=int(is_bead.sum()))
        if result.note and result.beads > _ONLY_BEADS * len(is_bead):
            pairs = Pairs.of(self.points)
            return pairs, _nena_of(pairs)
        return pairs, result

    @property
    def nena(self) -> Nena:
        return self.measured[1]


def _nena_of(pairs: Pairs) -> Nena:
    points = pairs.points
    counts = pairs.histograms()
    names = points.channel_names
    rows = points.total(lambda part: np.bincount(part.channel_codes, minlength=len(counts)))
    is_merged = "detections" in points.table and points.column("detections").max(initial=0) > 1

    # Neighbours on a structure are near each other at any lag, and repeats only at the shortest. Beads are both.
    is_blinking = counts.sum(axis=1) < _ALWAYS_LIT * rows
    lagged = np.zeros_like(counts)
    if is_blinking.any():
        lag = int(np.clip(max(points.frame_span - 1, 0) // _LAGS_PER_RECORDING, 2, _LONGEST_LAG))
        lagged[is_blinking] = Pairs.of(points, lag).histograms()[is_blinking]

    def measure(channels: slice) -> Nena:
        histogram = counts[channels].sum(axis=0)
        if is_merged:
            return _unmeasured(histogram, "the table is merged, so its repeated localizations are gone")
        return _measure(histogram, lagged[channels].sum(axis=0), rows[channels].sum())

    overall = measure(slice(None))
    if len(names) < 2:
        return overall
    return replace(overall, channels={name: measure(slice(code, code + 1)) for code, name in enumerate(names)})


def _unmeasured(counts: Floats, note: str = "too few molecules are seen in successive frames") -> Nena:
    return Nena(
        precision=np.nan,
        precision_error=np.nan,
        pairs=0,
        edges=_EDGES,
        counts=counts,
        fitted=np.zeros_like(counts),
        note=note,
    )


def _measure(counts: Floats, lagged: Floats, rows: int) -> Nena:
    """Fits the histogram of successive frames, and refuses a result that frames further apart would give as well."""
    if counts.sum() < FEWEST_PAIRS:
        return _unmeasured(counts)
    result = _fit(counts, lagged)
    is_near = _EDGES[1:] <= _NEAR * result.precision
    near = counts[is_near].sum()
    near_lagged = lagged[is_near].sum()
    least_excess = _EXCESS_SIGMAS * np.sqrt(near + near_lagged) + near_lagged / _EXCESS_PARTS
    is_chance = near - near_lagged < least_excess and result.pairs < _MOSTLY_REPEATS * rows
    if result.pairs < FEWEST_PAIRS or result.precision > _COARSEST or is_chance:
        return _unmeasured(counts)
    if result.precision < _FINEST:
        return _unmeasured(counts, "successive frames repeat the same positions exactly")
    return result


def _rayleigh(sigma: float) -> Floats:
    """The share in each bin of the distances between two points that each scatter by `sigma`."""
    mass = -np.diff(np.exp(-(_EDGES**2) / (4 * sigma**2)))
    return np.asarray(mass / mass.sum())


def _model(parameters: Floats) -> Floats:
    """The share of the pairs in each bin. It is never zero, so that it has a logarithm."""
    log_precision, log_ratio, repeats, neighbours = parameters
    precision = np.exp(log_precision)
    strangers = (1 - neighbours) * np.diff(_EDGES**2) / FURTHEST**2
    others = neighbours * _rayleigh(precision * np.exp(log_ratio)) + strangers
    return np.asarray(repeats * _rayleigh(precision) + (1 - repeats) * others + 1e-15)


def _fit(counts: Floats, lagged: Floats) -> Nena:
    """Maximum likelihood for three kinds of pair: repeats, neighbours at least twice as far, and strangers."""
    from scipy.optimize import minimize

    total = counts.sum()

    def cost(parameters: Floats) -> float:
        return -float(counts @ np.log(_model(parameters)) / total)

    guesses = _EDGES[1:][np.searchsorted(np.cumsum(counts), _START_QUANTILES * total)] / _START_DISTANCES
    fits = [minimize(cost, [np.log(guess), *_OTHER_STARTS], bounds=_BOUNDS, tol=1e-11) for guess in guesses]
    best = min(fits, key=lambda fit: fit.fun).x

    identity = np.eye(len(best))
    differences = [_model(best + step) - _model(best - step) for step in _DIFFERENCE_STEP * identity]
    slopes = np.array(differences) / (2 * _DIFFERENCE_STEP)
    least_share = 0.01 / total / _BINS  # all the emptiest bins together expect a hundredth of a pair
    information = total * (slopes / np.maximum(_model(best), least_share)) @ slopes.T
    # The unit matrix is a loose prior, for the shape of a kind of pair that does not occur.
    covariance = np.linalg.inv(information + identity)
    narrow = best[2] * total
    wide = _wide_repeats(best, counts, lagged)
    terms = np.array([1, wide > narrow, 0, 0])  # of the log of the precision that most repeats have
    precision = float(np.exp(terms @ best))
    return Nena(
        precision=precision,
        precision_error=precision * float(np.sqrt(terms @ covariance @ terms)),
        pairs=round(max(narrow, wide)),
        edges=_EDGES,
        counts=counts,
        fitted=total * _model(best),
    )


def _wide_repeats(parameters: Floats, counts: Floats, lagged: Floats) -> float:
    """How many of the fitted neighbours are repeats too, since frames further apart lack them.

    A few molecules that are far brighter than the rest would otherwise pass for the only repeats.
    """
    log_precision, log_ratio, repeats, neighbours = parameters
    shares = (1 - repeats) * neighbours * _rayleigh(np.exp(log_precision + log_ratio))
    is_theirs = shares > _model(parameters) / 2
    chance = lagged[is_theirs].sum() / max(counts[is_theirs].sum(), 1)
    return float(counts.sum() * shares.sum() * max(1 - chance, 0))
