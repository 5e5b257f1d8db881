"""Precision from the distances between a molecule's localizations in successive frames."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.support.types import Floats
from punctum.tables.blinks import FURTHEST, link_by_distance
from punctum.tables.points import Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEWEST_PAIRS = 30

# Bins are narrow at short distances, so that a bead's 0.5 nm is resolved as well as a dim molecule's 40.
_BINS = 512
_EDGES = FURTHEST * np.linspace(0, 1, _BINS + 1) ** 2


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
    """

    precision: float
    precision_error: float
    pairs: int
    edges: Floats = field(repr=False)
    counts: Floats = field(repr=False)
    fitted: Floats = field(repr=False)
    note: str = ""
    channels: dict[Any, "Nena"] = field(default_factory=dict)

    def __str__(self) -> str:
        if self.note:
            return f"NeNA precision: not measured, because {self.note}"
        return f"NeNA precision: {self.precision:.2f} ± {self.precision_error:.2f} nm, from {self.pairs:,} pairs"

    def plot(self, ax: "Axes") -> None:
        last = _BINS if self.note else int(np.searchsorted(self.edges, min(10 * self.precision, FURTHEST)))
        width = np.diff(self.edges)
        join = np.arange(0, last, max(last // int(np.clip(np.sqrt(self.counts[:last].sum()), 10, 60)), 1))
        density = np.add.reduceat(self.counts[:last], join) / np.add.reduceat(width[:last], join)
        ax.stairs(density, self.edges[[*join, last]], fill=True, color="0.8", label="pairs")
        if not self.note:
            ax.plot(
                (self.edges[:-1] + width / 2)[:last],
                (self.fitted / width)[:last],
                label=f"precision {self.precision:.2f} nm",
            )
        ax.set(xlabel="Distance to the next frame's nearest (nm)", ylabel="Pairs per nm", xlim=(0, self.edges[last]))
        ax.legend(frameon=False)


@dataclass(frozen=True)
class Pairs:
    """Rows that are each other's nearest in two frames `lag` apart, in an order that does not depend on the table's."""

    points: Points
    earlier: NDArray[np.intp]
    later: NDArray[np.intp]

    @classmethod
    def of(cls, points: Points, lag: int = 1) -> "Pairs":
        links = link_by_distance(points, FURTHEST, 0, skip=lag - 1)
        linked = links.previous >= 0
        return cls(points, links.row[links.previous[linked]].astype(np.intp), links.row[linked].astype(np.intp))

    def step(self, axis: int) -> Floats:
        position = self.points.positions[axis]
        return position[self.later] - position[self.earlier]

    def histograms(self) -> Floats:
        """``[channel, bin]`` of the lateral distances."""
        codes, names = self.points.channels
        root = np.sqrt(np.sqrt(self.step(0) ** 2 + self.step(1) ** 2) / FURTHEST)
        index = np.minimum(root * _BINS, _BINS - 1).astype(np.intp) + codes[self.later] * _BINS
        return np.bincount(index, minlength=max(len(names), 1) * _BINS).reshape(-1, _BINS).astype(np.float64)


def nena(table: pd.DataFrame) -> Nena:
    """The precision that a table really has, by nearest-neighbour analysis (Endesfelder et al., 2014).

    It needs only frame, x and y, before merging. Pairs never join two channels. Where no molecule is seen in
    successive frames, the precision is NaN and ``note`` says why.
    """
    return nena_of(Pairs.of(Points(table)))


def nena_of(pairs: Pairs) -> Nena:
    points, counts = pairs.points, pairs.histograms()
    codes, names = points.channels
    rows = np.bincount(codes, minlength=len(counts))
    # Neighbours on a structure are near each other at any lag, and repeats only at the shortest. Beads are both.
    few = counts.sum(axis=1) < 0.9 * rows
    lag = int(np.clip(points.frames.max(initial=0) // 20, 2, 200))
    unrelated = Pairs.of(points, lag).histograms() * few[:, None] if few.any() else 0 * counts
    merged = "detections" in points.table and points.column("detections").max(initial=0) > 1

    def measure(channel: int | slice) -> Nena:
        seen, later = np.atleast_2d(counts[channel]).sum(axis=0), np.atleast_2d(unrelated[channel]).sum(axis=0)
        failed = Nena(np.nan, np.nan, 0, _EDGES, seen, 0 * seen, "too few molecules are seen in successive frames")
        if merged:
            return replace(failed, note="the table is merged, so its repeated localizations are gone")
        if seen.sum() < FEWEST_PAIRS:
            return failed
        result = _fit(seen)
        near = _EDGES[1:] <= 3 * result.precision
        excess = seen[near].sum() - later[near].sum()
        by_chance = excess < 4 * np.sqrt(seen[near].sum() + later[near].sum()) + later[near].sum() / 10
        if (
            result.pairs < FEWEST_PAIRS
            or result.precision > FURTHEST / 4.5
            or (by_chance and result.pairs < 0.3 * rows[channel].sum())
        ):
            return failed
        if result.precision < 0.01:
            return replace(failed, note="successive frames repeat the same positions exactly")
        return result

    return replace(measure(slice(None)), channels={name: measure(i) for i, name in enumerate(names) if len(names) > 1})


def _fit(counts: Floats) -> Nena:
    """Maximum likelihood for three kinds of pair: repeats, neighbours at least twice as far, and strangers."""
    from scipy.optimize import minimize

    def rayleigh(sigma: float) -> Floats:
        mass = -np.diff(np.exp(-(_EDGES**2) / (4 * sigma**2)))
        return np.asarray(mass / mass.sum())

    def model(p: Floats) -> Floats:
        sigma, (repeats, neighbours) = np.exp(p[0]), p[2:]
        others = neighbours * rayleigh(sigma * np.exp(p[1])) + (1 - neighbours) * np.diff(_EDGES**2) / FURTHEST**2
        return np.asarray(repeats * rayleigh(sigma) + (1 - repeats) * others + 1e-15)

    def cost(p: Floats) -> float:
        return -float(counts @ np.log(model(p)) / total)

    total = counts.sum()
    bounds = [(np.log(1e-3), np.log(FURTHEST)), (np.log(2), np.log(30)), (0.02, 1 - 1e-6), (0, 1 - 1e-6)]
    starts = _EDGES[1:][np.searchsorted(np.cumsum(counts), np.array([0.05, 0.4]) * total)] / [0.7, 1.5]
    best = min(
        (minimize(cost, [np.log(s), 1.2, 0.7, 0.5], bounds=bounds, tol=1e-11) for s in starts), key=lambda fit: fit.fun
    ).x
    slopes = np.array([(model(best + step) - model(best - step)) / 2e-7 for step in 1e-7 * np.eye(4)])
    # The unit matrix is a loose prior, for the shape of a kind of pair that does not occur.
    variance = np.linalg.inv(total * (slopes / np.maximum(model(best), 0.01 / total / _BINS)) @ slopes.T + np.eye(4))[
        0, 0
    ]
    sigma = float(np.exp(best[0]))
    return Nena(sigma, sigma * float(np.sqrt(variance)), round(best[2] * total), _EDGES, counts, total * model(best))
