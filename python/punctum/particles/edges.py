"""What the edge of a pick takes from a ring's radius, by cutting off the rows that noise has moved outwards."""

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from punctum.particles.members import Members, errors_of, positions_in_space
from punctum.particles.ring_shape import Fitted
from punctum.support.types import Floats, Indices

_DIRECTIONS = 12  # in which a pick's extent is measured
_FULL_PICKS = 0.97  # this quantile of the picks' radii is the edge, since not every pick has rows up to it
_MOST_ROWS = 30_000  # over which the loss is averaged; they give it to a few percent
_STEPS = 3  # each shrinks the error of the correction to a tenth or so


def radius_lost_at_edges(members: Members, fitted: Fitted) -> float:
    """In nm. Picks are taken for circles of one size. Where they cut nothing off, hardly anything comes out."""
    is_used = members.is_member & (members.particle_of_row >= 0)
    owner = members.particle_of_row[is_used]
    rows = positions_in_space(members.points, members.axes)[is_used]
    variances = errors_of(members.points)[is_used, 0] ** 2 + fitted.model.radial_variance
    if not members.points.errors:  # the ring's width is then that of a blink, which is the mean of several rows
        variances *= len(rows) / len(members.owner)
    middles, edge = _circles(rows[:, :2], owner)

    some = slice(None, None, len(rows) // _MOST_ROWS + 1)
    rows, owner, variances = rows[some], owner[some], variances[some]
    centres, axes = fitted.poses[owner, :3], fitted.poses[owner, 3:]
    heights = np.sum((rows - centres) * axes, axis=1, keepdims=True)
    outward = rows - centres - heights * axes
    outward /= np.maximum(np.linalg.norm(outward, axis=1, keepdims=True), 1e-300)
    hubs = centres + np.sign(heights) * fitted.model.separation / 2 * axes - np.pad(middles[owner], ((0, 0), (0, 1)))
    lost = 0.0
    for _ in range(_STEPS):
        on_ring = np.hypot(*(hubs + (fitted.model.radius + lost) * outward).T[:2])
        room = np.maximum(edge - on_ring - variances / (2 * fitted.model.radius), 0) / np.sqrt(variances)
        shifts = np.sqrt(variances / (2 * np.pi)) * np.exp(-(room**2) / 2 - log_ndtr(room))  # of a Gaussian that is cut
        lost = float(np.average(shifts, weights=1 / variances))
    return lost


def _circles(places: Floats, owner: Indices) -> tuple[Floats, float]:
    """The middle of each pick, and their common radius."""
    angles = np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS
    directions = np.array([np.cos(angles), np.sin(angles)])
    groups = pd.DataFrame(places @ directions).groupby(owner)
    low, high = groups.min().to_numpy(), groups.max().to_numpy()
    return (low + high) @ directions.T / _DIRECTIONS, float(np.quantile((high - low).max(axis=1) / 2, _FULL_PICKS))
