"""How two sets of points lie to each other, when their pairs are not known."""

import numpy as np

from punctum.support.types import Floats, Mask

_CHANCE = 1e-4  # that unrelated spots agree on an offset


def commonest_offset(points: Floats, reference: Floats, furthest: float, reach: float) -> Floats | None:
    """The offset from the reference that most points share within `reach`, or None if chance could give as many."""
    from scipy.spatial import KDTree
    from scipy.special import pdtrc

    near = KDTree(points).sparse_distance_matrix(KDTree(reference), furthest, output_type="ndarray")
    offsets = points[near["i"]] - reference[near["j"]]
    if not len(offsets):
        return None
    tree = KDTree(offsets)
    votes = tree.query_ball_point(offsets, reach, return_length=True)
    expected = len(offsets) * (reach / furthest) ** 2
    if len(offsets) * pdtrc(votes.max() - 2, expected) > _CHANCE or votes.max() < 2:  # each offset votes for itself
        return None
    return np.asarray(np.median(offsets[tree.query_ball_point(offsets[votes.argmax()], reach)], axis=0))


def is_first_at_its_place(points: Floats, reach: float) -> Mask:
    """Whether no earlier point lies within `reach` of each."""
    from scipy.spatial import KDTree

    is_first = np.ones(len(points), bool)
    is_first[KDTree(points).query_pairs(reach, output_type="ndarray")[:, 1]] = False
    return is_first
