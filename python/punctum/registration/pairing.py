"""Which bead is which, with no starting guess.

Triangles of neighbours keep their shape under any shift, turn, mirror and magnification. Each pair of like triangles
proposes a map, and so does the commonest shift, which still shows where few beads are shared. The best proposals are
grown over the field, and one must pair more beads than chance could.
"""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import bdtrc

from punctum.errors import InputError
from punctum.registration.models import FEWEST_PAIRS, fit_map
from punctum.support.types import Floats

Indices = NDArray[np.intp]

FEWEST = FEWEST_PAIRS["shift"]
_NEIGHBOURS, _WITNESSES = 7, 12
_MOST_TRIANGLES, _PROPOSALS = 6000, 16
_MOST_SHIFTS = 200_000
_REACH, _LEAST_REACH = 0.2, 150.0  # of the usual distance between beads, and in nm
_OUTLIER = 8  # median misses
_CHANCE = 1e-4  # that unrelated beads get a map


def pair_beads(moving: Floats, reference: Floats) -> tuple[Indices, Indices]:
    """The rows of the two that are the same beads."""
    if min(len(moving), len(reference)) < FEWEST:
        raise InputError(
            f"too few beads: moving has {len(moving)} and reference has {len(reference)}, and a map needs "
            f"{FEWEST} that show in both; record more fields of beads"
        )
    tree = KDTree(reference)
    reach = max(_REACH * float(np.median(tree.query(reference, [2])[0])), _LEAST_REACH)
    seeds, tried = _proposals(moving, reference, tree, reach)
    found: list[tuple[Indices, Indices]] = []
    partners = np.full((1, len(moving)), -1)
    for ours, theirs in [*seeds, *_common_shifts(moving, reference, reach)]:
        if (partners[:, ours] == theirs).sum(axis=1).max() >= 2:
            continue
        pairs = _grow(moving, tree, ours, theirs, reach)
        if len(pairs[0]) >= FEWEST and max(tried, 100) * _chance(moving, tree, *pairs) < _CHANCE:
            found.append(pairs)
            partners = np.vstack([partners, np.full(len(moving), -1)])
            partners[-1, pairs[0]] = pairs[1]
    if not found:
        raise InputError(
            f"the {len(moving):,} beads of moving and the {len(reference):,} of reference match no better than by "
            "chance; both must show the same beads, and enough of them"
        )
    ours, theirs = max(found, key=lambda pairs: len(pairs[0]))
    sizes, shared = (partners >= 0).sum(axis=1), (partners[:, ours] == theirs).sum(axis=1)
    if np.any((sizes > 0.7 * len(ours)) & (shared < sizes / 2)):
        raise InputError("the beads match in several ways, as on a regular grid; use beads that lie at random")
    along, across = np.linalg.svd(moving[ours] - moving[ours].mean(axis=0), compute_uv=False)
    if across < along / 50:
        raise InputError("the paired beads lie along one line; a map needs beads all over the field")
    return ours, theirs


def _triangles(points: Floats) -> tuple[Indices, Floats]:
    """Corners in order of the opposite side's length, and a description in which size counts only a little."""
    near = KDTree(points).query(points, min(_NEIGHBOURS + 1, len(points)))[1]
    picks = [(0, *others) for others in combinations(range(1, near.shape[1]), 2)]
    corners = np.unique(np.sort(near[:, picks].reshape(-1, 3)), axis=0)
    sides = np.linalg.norm(points[np.roll(corners, 1, axis=1)] - points[np.roll(corners, 2, axis=1)], axis=2)
    order = np.argsort(sides)
    corners, (short, middle, long) = np.take_along_axis(corners, order, 1), np.take_along_axis(sides, order, 1).T
    open_enough = short + middle > 1.02 * long  # three in a line do not show a mirror
    return corners[open_enough], np.column_stack([short / long, middle / long, 0.05 * np.log(long)])[open_enough]


def _proposals(moving: Floats, reference: Floats, tree: KDTree, reach: float) -> tuple[list[Indices], int]:
    """The pairs of triangles that the most beads around them bear out, and the number that were tried."""
    (ours, our_shapes), (theirs, their_shapes) = _triangles(moving), _triangles(reference)
    if not len(ours) or len(theirs) < 2:
        return [], 0
    step = len(ours) // _MOST_TRIANGLES + 1
    ours, theirs = (
        np.repeat(ours[::step], 2, axis=0),
        theirs[KDTree(their_shapes).query(our_shapes[::step], 2)[1].ravel()],
    )
    here, there = moving[ours] @ [1, 1j], reference[theirs] @ [1, 1j]
    origin, target = here.mean(axis=1, keepdims=True), there.mean(axis=1, keepdims=True)
    near = KDTree(moving).query(moving[ours].mean(axis=1), min(_WITNESSES, len(moving)))[1]
    here, there, witnesses = here - origin, there - target, moving[near] @ [1, 1j] - origin
    mirrored = (here[:, :1] * here[:, 1:2].conj()).imag * (there[:, :1] * there[:, 1:2].conj()).imag < 0
    here, witnesses = (np.where(mirrored, values.conj(), values) for values in (here, witnesses))
    factor = (there * here.conj()).sum(axis=1, keepdims=True) / (abs(here) ** 2).sum(axis=1, keepdims=True)
    landed = witnesses * factor + target
    misses = tree.query(np.stack([landed.real, landed.imag], axis=-1), distance_upper_bound=reach)[0]
    votes = np.maximum(1 - misses / (reach * np.minimum(abs(factor), 1)), 0).sum(axis=1)
    return [np.stack([ours[i], theirs[i]]) for i in np.argsort(-votes, kind="stable")[:_PROPOSALS]], len(ours)


def _common_shifts(moving: Floats, reference: Floats, reach: float) -> Iterator[Indices]:
    """For the channel as it is and each mirror image of it, the pairs that agree on the commonest shift."""
    step = len(moving) * len(reference) // _MOST_SHIFTS + 1
    for signs in ((1, 1), (-1, 1), (1, -1), (-1, -1)):
        shifts = (reference - moving[::step, None] * signs) @ [1, 1j]
        _, cell, counts = np.unique(np.round(shifts.ravel() / (2 * reach)), return_inverse=True, return_counts=True)
        near = cell.reshape(shifts.shape) == counts.argmax()
        for _ in range(4):
            near = abs(shifts - shifts[near].mean()) < 1.5 * reach
        if np.count_nonzero(near) >= FEWEST:
            ours, theirs = np.nonzero(near)
            yield np.stack([ours * step, theirs])


def _grow(moving: Floats, tree: KDTree, ours: Indices, theirs: Indices, reach: float) -> tuple[Indices, Indices]:
    """Pairs ever more of the beads around the first pairs, refitting the map as it goes."""
    order = np.argsort(np.hypot(*(moving - moving[ours].mean(axis=0)).T), kind="stable")
    doublings = max(math.ceil(math.log2(len(moving) / _WITNESSES)), 0)
    for count in _WITNESSES * 2 ** np.arange(0 if len(ours) == 3 else doublings, doublings + 3):
        model = "quadratic" if len(ours) >= 2 * FEWEST_PAIRS["quadratic"] else "affine"
        model = "cubic" if count > 2 * len(moving) and len(ours) >= 2 * FEWEST_PAIRS["cubic"] else model
        landed = fit_map(moving[ours], tree.data[theirs], model)(moving[order[:count]])
        misses, nearest = tree.query(landed, distance_upper_bound=reach)
        close = np.argsort(misses, kind="stable")[: np.count_nonzero(np.isfinite(misses))]
        close = close[np.unique(nearest[close], return_index=True)[1]]  # a bead has one partner
        if len(close) > 2 * FEWEST:
            close = close[misses[close] <= _OUTLIER * np.median(misses[close]) + 1]
        ours, theirs = order[close], nearest[close]
        if len(ours) < 4:
            break
    return ours, theirs


def _chance(moving: Floats, tree: KDTree, ours: Indices, theirs: Indices) -> float:
    """That unrelated beads, as crowded as these, give so many close pairs beyond the three that any map can make."""
    landed = fit_map(moving[ours], tree.data[theirs], "affine")(moving)
    misses = np.sort(np.hypot(*(landed[ours] - tree.data[theirs]).T))[3:] + 1e-3
    density = np.mean(4 / (np.pi * tree.query(tree.data[theirs], [6])[0] ** 2))
    hit = -np.expm1(-density * np.pi * misses**2)
    return float(len(misses) * bdtrc(np.arange(len(misses)), len(moving) - 3, hit).min())
