"""Finds which bead is which, with no starting guess.

Triangles of neighbours keep their shape under any shift, turn, mirror and magnification. Each pair of like triangles
proposes a map, and so does the commonest shift, which still shows where few beads are shared. The best proposals are
grown over the field, and one must pair more beads than chance could.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from punctum.errors import InputError
from punctum.registration.models import FEWEST_PAIRS, fit_map
from punctum.support.types import Floats, Indices

FEWEST = FEWEST_PAIRS["shift"]

# These are empirical. Higher numbers find a map where fewer beads are shared, and take longer.
_NEIGHBOURS = 7  # with which a bead forms triangles
_WITNESSES = 12  # beads around a triangle that vote on its map, and that are paired first
_MOST_TRIANGLES = 6000
_PROPOSALS = 16  # that are grown
_MOST_SHIFTS = 200_000
_RECENTRINGS = 4  # of the commonest shift

_FLATTEST = 1.02  # a triangle's two shorter sides over its longest; three in a line do not show a mirror
_SIZE_WEIGHT = 0.05  # of the log of a triangle's size beside its shape: like sizes win, but magnification is allowed

# A bead is paired if the map takes it within reach of another.
_REACH = 0.2  # of the usual distance between beads, so that few pairs form by chance
_LEAST_REACH = 150.0  # nm, for what a first map misses among crowded beads
_SHIFT_REACH = 1.5  # reaches, which takes in the corners of a cell that is two wide
_OUTLIER = 8  # median misses

_CHANCE = 1e-4  # that unrelated beads get a map
_USUAL_STRETCH = 0.1  # the two channels of one microscope differ in magnification by a few percent
_CHANCE_IF_STRETCHED = _CHANCE**2  # a map that stretches more is seldom true, and most of those by chance are such
_FEWEST_TRIALS = 100  # are allowed for, since the shifts and the growing are trials too
_DENSITY_NEIGHBOUR = 6  # the bead, counting itself, whose distance tells how crowded a place is
_RIVAL = 0.7  # of the best pairing's size: another that is so large makes the match ambiguous
_THINNEST = 50  # the length over the width of a field of beads that still fixes a map


class BeadPairs(NamedTuple):
    """The rows of the two channels that are taken for the same beads."""

    moving: Indices
    reference: Indices


def pair_beads(moving: Floats, reference: Floats) -> BeadPairs:
    """Pairs the beads of two channels, each given as rows of x and y."""
    if min(len(moving), len(reference)) < FEWEST:
        raise InputError(
            f"too few beads: moving has {len(moving)} and reference has {len(reference)}, and a map needs "
            f"{FEWEST} that show in both; record more fields of beads"
        )
    found, partners = _pairings(moving, reference)
    if not found:
        raise InputError(
            f"the {len(moving):,} beads of moving and the {len(reference):,} of reference match no better than by "
            "chance; both must show the same beads, and enough of them"
        )
    best = max(found, key=lambda pairs: len(pairs.moving))
    sizes = (partners >= 0).sum(axis=1)
    is_rival = (sizes > _RIVAL * len(best.moving)) & (_shared(partners, best) < sizes / 2)
    if is_rival.any():
        raise InputError("the beads match in several ways, as on a regular grid; use beads that lie at random")
    paired = moving[best.moving]
    along, across = np.linalg.svd(paired - paired.mean(axis=0), compute_uv=False)
    if across < along / _THINNEST:
        raise InputError("the paired beads lie along one line; a map needs beads all over the field")
    return best


def _pairings(moving: Floats, reference: Floats) -> tuple[list[BeadPairs], Indices]:
    """The pairings that beat chance, and the same as a table: a row each, with every moving bead's partner or -1."""
    tree = KDTree(reference)
    spacing = float(np.median(tree.query(reference, [2])[0]))
    reach = max(_REACH * spacing, _LEAST_REACH)
    proposals, trials = _like_triangles(moving, reference, tree, reach)
    found: list[BeadPairs] = []
    partners = np.empty((0, len(moving)), np.intp)
    for seed in [*proposals, *_common_shifts(moving, reference, reach)]:
        if np.any(_shared(partners, seed) >= 2):  # it would grow into one that has been found
            continue
        pairs = _grow(moving, tree, seed, reach)
        if len(pairs.moving) >= FEWEST and _beats_chance(moving, tree, pairs, max(trials, _FEWEST_TRIALS)):
            found.append(pairs)
            partners = np.vstack([partners, np.full(len(moving), -1)])
            partners[-1, pairs.moving] = pairs.reference
    return found, partners


def _shared(partners: Indices, pairs: BeadPairs) -> Indices:
    """How many of these pairs each earlier pairing has too."""
    return np.asarray((partners[:, pairs.moving] == pairs.reference).sum(axis=1))


def _triangles(points: Floats) -> tuple[Indices, Floats]:
    """Corners in order of the opposite side's length, and a description in which size counts only a little."""
    near = KDTree(points).query(points, min(_NEIGHBOURS + 1, len(points)))[1]
    with_two_neighbours = [(0, *others) for others in combinations(range(1, near.shape[1]), 2)]
    corners = np.unique(np.sort(near[:, with_two_neighbours].reshape(-1, 3)), axis=0)
    sides = np.linalg.norm(points[np.roll(corners, 1, axis=1)] - points[np.roll(corners, 2, axis=1)], axis=2)
    order = np.argsort(sides)
    corners = np.take_along_axis(corners, order, axis=1)
    short, middle, long = np.take_along_axis(sides, order, axis=1).T
    shapes = np.column_stack([short / long, middle / long, _SIZE_WEIGHT * np.log(long)])
    is_open = short + middle > _FLATTEST * long
    return corners[is_open], shapes[is_open]


def _like_triangles(moving: Floats, reference: Floats, tree: KDTree, reach: float) -> tuple[list[BeadPairs], int]:
    """The pairs of triangles that the most beads around them bear out, and the number that were tried."""
    moving_corners, moving_shapes = _triangles(moving)
    reference_corners, reference_shapes = _triangles(reference)
    if not len(moving_corners) or len(reference_corners) < 2:
        return [], 0
    # Each triangle is tried on the two that are most like it.
    step = len(moving_corners) // _MOST_TRIANGLES + 1
    most_alike = KDTree(reference_shapes).query(moving_shapes[::step], 2)[1]
    moving_corners = np.repeat(moving_corners[::step], 2, axis=0)
    reference_corners = reference_corners[most_alike.ravel()]
    votes = _votes(moving, moving[moving_corners], reference[reference_corners], tree, reach)
    best = np.argsort(-votes, kind="stable")[:_PROPOSALS]
    return [BeadPairs(moving_corners[index], reference_corners[index]) for index in best], len(votes)


def _votes(moving: Floats, triangles: Floats, images: Floats, tree: KDTree, reach: float) -> Floats:
    """For the map from each triangle to its image, how closely it takes the beads around to those of the reference."""
    near = KDTree(moving).query(triangles.mean(axis=1), min(_WITNESSES, len(moving)))[1]
    # With places as x + iy, a turn with a magnification is a factor, and a mirror is the conjugate.
    here = triangles @ [1, 1j]
    there = images @ [1, 1j]
    origin = here.mean(axis=1, keepdims=True)
    target = there.mean(axis=1, keepdims=True)
    here = here - origin
    there = there - target
    witnesses = moving[near] @ [1, 1j] - origin

    is_mirrored = (here[:, :1] * here[:, 1:2].conj()).imag * (there[:, :1] * there[:, 1:2].conj()).imag < 0
    here = np.where(is_mirrored, here.conj(), here)
    witnesses = np.where(is_mirrored, witnesses.conj(), witnesses)
    factor = (there * here.conj()).sum(axis=1, keepdims=True) / (abs(here) ** 2).sum(axis=1, keepdims=True)

    landed = witnesses * factor + target
    misses = tree.query(np.stack([landed.real, landed.imag], axis=-1), distance_upper_bound=reach)[0]
    # A map that shrinks the field would otherwise win, by taking all its witnesses close to one bead.
    allowed = reach * np.minimum(abs(factor), 1)
    return np.asarray(np.maximum(1 - misses / allowed, 0).sum(axis=1))


def _common_shifts(moving: Floats, reference: Floats, reach: float) -> Iterator[BeadPairs]:
    """For the channel as it is and each mirror image of it, the pairs that agree on the commonest shift."""
    step = len(moving) * len(reference) // _MOST_SHIFTS + 1
    for signs in ((1, 1), (-1, 1), (1, -1), (-1, -1)):
        shifts = (reference - moving[::step, None] * signs) @ [1, 1j]
        _, cell, counts = np.unique(np.round(shifts.ravel() / (2 * reach)), return_inverse=True, return_counts=True)
        agrees = cell.reshape(shifts.shape) == counts.argmax()
        for _ in range(_RECENTRINGS):
            agrees = abs(shifts - shifts[agrees].mean()) < _SHIFT_REACH * reach
        if np.count_nonzero(agrees) >= FEWEST:
            moving_rows, reference_rows = np.nonzero(agrees)
            yield BeadPairs(moving_rows * step, reference_rows)


def _grow(moving: Floats, tree: KDTree, pairs: BeadPairs, reach: float) -> BeadPairs:
    """Pairs ever more of the beads around the first pairs, refitting the map as it goes.

    The number of beads doubles in each round until it takes in all, and two more rounds let the map settle.
    """
    outwards = np.argsort(np.hypot(*(moving - moving[pairs.moving].mean(axis=0)).T), kind="stable")
    doublings = max(math.ceil(math.log2(len(moving) / _WITNESSES)), 0)
    first_round = 0 if len(pairs.moving) == 3 else doublings  # only a triangle is local; a shift holds everywhere
    for count in _WITNESSES * 2 ** np.arange(first_round, doublings + 3):
        model = _model_for(len(pairs.moving), is_settling=int(count) > 2 * len(moving))
        landed = fit_map(moving[pairs.moving], tree.data[pairs.reference], model)(moving[outwards[:count]])
        misses, nearest = tree.query(landed, distance_upper_bound=reach)
        close = np.argsort(misses, kind="stable")[: np.count_nonzero(np.isfinite(misses))]
        close = close[np.unique(nearest[close], return_index=True)[1]]  # a bead has one partner
        if len(close) > 2 * FEWEST:  # enough for a median; the added nm spares exact pairs
            close = close[misses[close] <= _OUTLIER * np.median(misses[close]) + 1]
        pairs = BeadPairs(outwards[close], nearest[close])
        if len(close) <= 3:  # no more than any map can make
            break
    return pairs


def _model_for(pair_count: int, *, is_settling: bool) -> str:
    """The richest model that has twice the pairs it needs. A cubic extrapolates badly, so it waits for the end."""
    if is_settling and pair_count >= 2 * FEWEST_PAIRS["cubic"]:
        return "cubic"
    return "quadratic" if pair_count >= 2 * FEWEST_PAIRS["quadratic"] else "affine"


def _beats_chance(moving: Floats, tree: KDTree, pairs: BeadPairs, trials: int) -> bool:
    """Among few beads, some distortion may pair several by chance, so an unusual one needs stronger evidence."""
    affine = fit_map(moving[pairs.moving], tree.data[pairs.reference], "affine")
    is_usual = np.abs(np.linalg.svd(affine.linear, compute_uv=False) - 1).max() < _USUAL_STRETCH
    return trials * _chance(affine(moving), tree, pairs) < (_CHANCE if is_usual else _CHANCE_IF_STRETCHED)


def _chance(landed: Floats, tree: KDTree, pairs: BeadPairs) -> float:
    """The chance that unrelated beads, as crowded as these, give so many close pairs beyond any map's three."""
    partners = tree.data[pairs.reference]
    misses = np.sort(np.hypot(*(landed[pairs.moving] - partners).T))[3:] + 1e-3  # in nm, and never 0
    # With the k-th other bead at the distance r, (k - 1) / (pi r^2) estimates the density without bias.
    distances = tree.query(partners, [_DENSITY_NEIGHBOUR])[0]
    density = np.mean((_DENSITY_NEIGHBOUR - 2) / (np.pi * distances**2))
    hit_chances = -np.expm1(-density * np.pi * misses**2)
    # Each miss is a threshold at which to count hits. The best is taken, and so multiplied by their number.
    return float(len(misses) * bdtrc(np.arange(len(misses)), len(landed) - 3, hit_chances).min())
