"""Where the binders are, as seen from the targets: the offset between the channels, its drift, and their scatter."""

import math

import numpy as np
from scipy.spatial import KDTree

from punctum._core.particles import find_discs
from punctum.errors import Argument, InputError
from punctum.kinetics.still.spots import gather
from punctum.support.offsets import commonest_offset
from punctum.support.types import Floats, Indices

_FURTHEST = 2000.0  # nm by which the binders may be off their targets
_SAME_PLACE = 100.0  # nm, within which lie the localizations of one visit
_STRETCHES = 64, 16, 4  # of the movie; the drift is measured in as many as have enough visits
_MOST_LANDMARKS = 300  # targets; they give the offset to a few nm, and the search grows with their square
_REACH = 400.0  # nm; binders that scatter by more than a spot's width mean that the channels are not registered
_RADIUS_IN_SIGMAS = 3.5  # it holds 99.8% of a target's own binders
_EM_STEPS = 100


def offsets_from_targets(places: Floats, positions: Floats, frames: Indices) -> Floats | None:
    """The offset of the binders' channel at each localization, or None if too few visits show it."""
    places = places[:: math.ceil(len(places) / _MOST_LANDMARKS)]
    by_time = np.argsort(frames, kind="stable")
    is_in_reach = find_discs(places, _FURTHEST + _SAME_PLACE, positions)[:, 0] >= 0
    for count in _STRETCHES:
        stretches = np.array_split(by_time, min(count, len(by_time)))
        found = {frames[rows].mean(): _offset(places, positions[rows[is_in_reach[rows]]]) for rows in stretches}
        known = {time: offset for time, offset in found.items() if offset is not None}
        if 2 * len(known) > len(found):
            return np.column_stack(
                [np.interp(frames, list(known), along) for along in zip(*known.values(), strict=True)]
            )
    return None


def radius_of_targets(places: Floats, positions: Floats) -> float:
    """Fits the binders near the targets as a Gaussian on an even background, by expectation maximization."""
    binders = KDTree(positions, balanced_tree=False, compact_nodes=False)  # quick to build, for one search
    squares = KDTree(places).sparse_distance_matrix(binders, _REACH, output_type="ndarray")["v"] ** 2
    share, variance = 0.5, (_REACH / 8) ** 2
    for _ in range(_EM_STEPS):
        own = share * np.exp(-squares / (2 * variance)) / (2 * variance)
        weights = own / (own + (1 - share) / _REACH**2)
        share = (weights.sum() + 1) / (len(weights) + 2)
        variance = (weights @ squares + 1) / (2 * weights.sum() + 1)
    radius = _RADIUS_IN_SIGMAS * math.sqrt(variance)
    if not len(squares) or radius > _REACH:
        raise InputError(
            "the binders do not gather at the targets; register the channels, or give ", Argument("radius")
        )
    return radius


def refuse_repeated_targets(places: Floats) -> None:
    if np.median(KDTree(places).query(places, k=2)[0][:, 1]) < _SAME_PLACE / 2:
        problem = " has several rows at most places, but needs a row a target; find the sites of these localizations"
        raise InputError(Argument("targets"), problem)


def _offset(places: Floats, positions: Floats) -> Floats | None:
    """Each visited place votes once, however long it was lit."""
    visited = gather(positions, np.ones(len(positions)), _SAME_PLACE, _SAME_PLACE)[0]
    return commonest_offset(visited, places, _FURTHEST, _SAME_PLACE)
