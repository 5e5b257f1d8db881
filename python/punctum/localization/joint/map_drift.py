"""How the map between two channels has moved since the beads were recorded. Lengths are in pixels.

A splitter's mirrors creep, and a dye has another colour than the beads. Even 20 nm would show in the errors, so the
movie's own molecules correct the map's affine part.
"""

from dataclasses import replace

import numpy as np

from punctum import _core
from punctum.localization.detections import Detections
from punctum.localization.joint.views import ChannelView
from punctum.localization.survey.fitted_sample import FittedSample
from punctum.localization.survey.residuals import Residuals, boxes_around
from punctum.support.offsets import commonest_offset, is_first_at_its_place
from punctum.support.polynomial import LINEAR_TERMS, Polynomial
from punctum.support.robust import robust_scatter
from punctum.support.types import Floats, Mask

FARTHEST = 20
"""The greatest shift that is looked for."""
SAME_PLACE = 1
"""Two fits of a molecule agree to this, even at a wrong z."""

_FEWEST_PAIRS = 10
_FALSE_RATE = 0.001  # at which a map that is right gets a correction
_WILD = 3  # standard deviations, at which a pair has half of its weight
_ROBUST_ROUNDS = 5


def find_shift(beads_map: Polynomial, first: FittedSample, second: FittedSample) -> Floats | None:
    """The x and y by which most of the second channel's own spots lie off the first's, or None if they are no pairs."""
    ours, theirs = (own.found.only(_core.Status.ok) for own in (first, second))
    landed = beads_map(np.column_stack([ours.x, ours.y]))
    seen = np.column_stack([theirs.x, theirs.y])
    # Each frame is laid below the last, out of its reach. A molecule that stays lit has one vote.
    below = np.array([0, 4 * _core.MAX_IMAGE_SIDE])
    is_new = is_first_at_its_place(landed, SAME_PLACE)
    landed += ours.frame[:, None] * below
    return commonest_offset(seen + theirs.frame[:, None] * below, landed[is_new], FARTHEST, SAME_PLACE)


def moved(beads_map: Polynomial, change: Floats) -> Polynomial:
    """`change` has a row for the constant term, and may have two more for the linear ones."""
    coefficients = beads_map.coefficients.copy()
    coefficients[: len(change)] += change
    return replace(beads_map, coefficients=coefficients)


def find_change(views: list[ChannelView], residuals: list[Residuals]) -> Floats | None:
    """One step towards the map that suits the joint fits best, for `moved`. It is None if noise explains it."""
    from scipy.special import chdtri

    current = views[0].joint_search.psf.map
    is_usable = np.logical_and.reduce([_is_usable(view.emitters, view.search.frame_shape) for view in views])
    if is_usable.sum() < _FEWEST_PAIRS:
        return None
    spots = [view.emitters.where(is_usable) for view in views]
    (ours, our_variances), (theirs, their_variances) = (
        _steps_alone(own, replace(seen, frame=seen.frame // views[0].step))
        for own, seen in zip(residuals, spots, strict=True)
    )
    misses = theirs - ours @ current.linear
    weights = 1 / (our_variances + their_variances)
    terms = np.column_stack(current.terms(np.column_stack([spots[0].x, spots[0].y]))[:LINEAR_TERMS])
    for count, tested in ((LINEAR_TERMS, slice(1, None)), (1, slice(None))):
        change, covariance = _robust_fit(terms[:, :count], misses, weights)
        evidence = np.sum(change[tested] * (np.linalg.pinv(covariance[tested, tested]) @ change[tested]))
        if evidence > chdtri(change[tested].size, _FALSE_RATE):
            return change
    return None


def _is_usable(spots: Detections, frame_shape: tuple[int, int]) -> Mask:
    places = np.column_stack([spots.y, spots.x])
    is_inside = ((places >= spots.reach) & (places < np.subtract(frame_shape, spots.reach))).all(axis=1)
    return np.asarray(is_inside & spots.has(_core.Status.ok) & (spots.value("photons") >= 1))


def _steps_alone(residuals: Residuals, spots: Detections) -> tuple[Floats, Floats]:
    """The x and y by which each spot would move if this channel alone placed it at its z, and their mean variance."""
    side = 2 * spots.reach + 1
    parameters = spots.values[:-1:2].T.astype(np.float64, order="C")
    gradients = _core.gradients(spots.model.core, parameters, side, side, _core.Precision.float32, 1)
    gradients = np.delete(gradients, spots.model.names.index("z"), axis=-1).reshape(len(parameters), side**2, -1)
    residual, variance = (
        boxes_around(images, spots, spots.reach).reshape(-1, side**2, 1)
        for images in (residuals.residual, residuals.variance)
    )
    weighted = np.where(np.isfinite(residual), gradients / variance, 0).astype(np.float64).mT
    covariances = np.linalg.pinv(weighted @ gradients, hermitian=True)
    variances = (covariances[:, 0, 0] + covariances[:, 1, 1]) / 2
    steps = (covariances @ weighted @ np.nan_to_num(residual))[:, :2, 0]
    return steps, np.where(variances > 0, variances, np.inf)  # a box with no pixels tells nothing


def _robust_fit(terms: Floats, misses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The coefficients, ``[term, axis]``, and their covariance along either axis."""
    trusted = weights
    for _ in range(_ROBUST_ROUNDS):
        inverse = np.linalg.pinv(terms.T * trusted @ terms)
        coefficients = inverse @ (terms.T * trusted) @ misses
        pulls = (misses - terms @ coefficients) * np.sqrt(weights)[:, None]
        scatter = max(robust_scatter(pulls), 1)
        trusted = weights / (1 + np.mean(pulls**2, axis=1) / (_WILD * scatter) ** 2)
    return coefficients, scatter**2 * inverse
