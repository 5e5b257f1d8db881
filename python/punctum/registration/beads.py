"""Reduces localizations to one position for each bead."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from punctum.errors import Argument, InputError
from punctum.support.types import Floats, Indices
from punctum.tables.points import Points

_LINK = 100.0  # nm: closer localizations are of one bead, since two so close would show as one spot
_CELL = 40.0  # nm: the grid on which they are linked, so that a long recording does not cost a link for each pair
_WIDEST = 200.0  # nm rms: anything wider is a structure
_RAREST = 0.2  # of a typical bead's localizations: anything rarer is noise
_ENOUGH = 5  # but this many make a bead, since pooled recordings differ in length
_MOST_BEADS = 100_000  # more are a sample's molecules, and would take very long to pair


def find_beads(table: pd.DataFrame, name: str) -> Floats:
    """A row of x, y and perhaps z for each clump of localizations. Time plays no part, so fields may be pooled."""
    points = Points(table)
    places = np.column_stack(points.positions)
    weights = 1 / (points.errors[0] ** 2 + points.errors[1] ** 2) if points.errors else np.ones(len(table))
    is_placed = np.isfinite(places).all(axis=1)
    places = places[is_placed]
    weights = weights[is_placed]
    if not len(places):
        return places

    clump = _clumps(places[:, :2])
    counts = np.bincount(clump)
    total_weights = np.bincount(clump, weights)
    centres = np.column_stack([np.bincount(clump, weights * axis) / total_weights for axis in places.T])
    squared_distances = ((places - centres[clump])[:, :2] ** 2).sum(axis=1)
    variances = np.bincount(clump, weights * squared_distances) / total_weights

    # The median is over localizations and not clumps, so that many stray ones do not pull it down.
    fewest = min(_RAREST * np.median(counts[clump]), _ENOUGH)
    beads = centres[(counts >= fewest) & (variances < _WIDEST**2)]
    if len(beads) > _MOST_BEADS:
        raise InputError(
            Argument(name), f" has {len(beads):,} spots, and the limit is {_MOST_BEADS:,}; is it of beads?"
        )
    return np.asarray(beads)


def _clumps(places: Floats) -> Indices:
    """For each place, the number of the group of linked cells that it lies in."""
    # As x + iy, a cell is a single number, which sorts faster than a row of two.
    cells, cell = np.unique(np.floor(places / _CELL) @ [1, 1j], return_inverse=True)
    links = KDTree(np.column_stack([cells.real, cells.imag])).query_pairs(_LINK / _CELL, output_type="ndarray")
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(len(cells), len(cells)))
    _, clump_of_cell = connected_components(graph, directed=False)
    return np.asarray(clump_of_cell[cell])
