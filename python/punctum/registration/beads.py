"""From localizations to one position a bead."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from punctum.errors import InputError
from punctum.support.types import Floats
from punctum.tables.points import Points

_CELL, _LINK = 40.0, 100.0  # nm
_WIDEST = 200.0  # nm rms: anything wider is a structure
_RAREST = 0.2  # of a typical bead's localizations: anything rarer is noise
_ENOUGH = 5  # but this many make a bead, since pooled recordings differ in length
_MOST_BEADS = 100_000


def find_beads(table: pd.DataFrame, name: str) -> Floats:
    """A row of x, y and perhaps z for each clump of localizations. Time plays no part, so fields may be pooled."""
    points = Points(table)
    places = np.column_stack(points.positions)
    weights = 1 / (points.errors[0] ** 2 + points.errors[1] ** 2) if points.errors else np.ones(len(table))
    placed = np.isfinite(places).all(axis=1)
    places, weights = places[placed], weights[placed]
    if not len(places):
        return places
    cells, cell = np.unique(np.floor(places[:, :2] / _CELL) @ [1, 1j], return_inverse=True)
    links = KDTree(np.column_stack([cells.real, cells.imag])).query_pairs(_LINK / _CELL, output_type="ndarray")
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(len(cells),) * 2)
    bead = connected_components(graph, directed=False)[1][cell]
    rows, total = np.bincount(bead), np.bincount(bead, weights)
    centres = np.column_stack([np.bincount(bead, weights * axis) / total for axis in places.T])
    spread = np.bincount(bead, weights * ((places - centres[bead])[:, :2] ** 2).sum(axis=1)) / total
    beads = centres[(rows >= min(_RAREST * np.median(rows[bead]), _ENOUGH)) & (spread < _WIDEST**2)]
    if len(beads) > _MOST_BEADS:
        raise InputError(f"{name} has {len(beads):,} spots, and the limit is {_MOST_BEADS:,}; is it of beads?")
    return np.asarray(beads)
