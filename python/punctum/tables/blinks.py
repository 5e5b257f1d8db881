"""Linking a molecule's localizations from frame to frame."""

import numpy as np

from punctum._core import blinks as core
from punctum.support.types import Floats
from punctum.tables.points import Points

Blinks = core.Blinks

FURTHEST = 300.0
"""nm. However large their errors, two localizations further apart are not taken for one molecule."""

_CHI_SQUARE = {2: 16.0, 3: 18.6}  # by the number of axes: both break one true link in 3,000
_UNCUT = 1 << 30


def link_by_errors(points: Points, errors: list[Floats], max_gap: int, longest: int = _UNCUT) -> Blinks:
    """Links localizations that agree within their errors. A blink is cut after `longest` of them."""
    limit = _CHI_SQUARE[len(errors)]
    reach = min(np.sqrt(2 * limit) * max(error.max(initial=1e-3) for error in errors[:2]), FURTHEST)
    return core.link(points.positions, errors, points.layers, reach, limit, 1, max_gap + 1, longest)


def link_by_distance(points: Points, radius: float, max_gap: int, *, skip: int = 0) -> Blinks:
    """Links the nearest within `radius` in the plane, from `skip` + 1 to `skip` + 1 + `max_gap` frames later."""
    return core.link(points.positions[:2], [], points.layers, radius, 0, skip + 1, skip + 1 + max_gap, _UNCUT)


def mean_of(blinks: Blinks, values: Floats, errors: Floats | None = None) -> tuple[Floats, Floats]:
    """Each blink's mean, weighted by 1 / error^2, and its standard error. Both are NaN where it has no value."""
    sums, weights = blinks.add_up(values, errors)
    weights[weights == 0] = np.nan
    sums /= weights
    return sums, np.reciprocal(np.sqrt(weights, out=weights), out=weights)
