"""How much the light that no model holds adds to the errors.

Such light comes from the wings of neighbours, from emitters too faint or too far out of focus to be found, and from
aberrations that change with depth. It pulls on a fit's position, where it cannot be seen. But it pulls on the spot's
elongation too, which is not fitted, and so shows in the residual.
"""

import math
from dataclasses import dataclass

import numpy as np

from punctum import _core
from punctum.localization.survey.residuals import Residuals, boxes_around
from punctum.support.types import Floats

_MOST_PIXELS = 150_000  # in all the boxes; that is 3,000 spots of 7 x 7, and the factor is then known to 2%
_FEWEST_SPOTS = 30
# For stray light that is as smooth as the PSF, each order of derivative halves the variance that it adds.
_POSITION_OVER_ELONGATION = 2
_CLIP = 2  # standard deviations; wild rows are few, and must not set the error of all
_LEAST_ERRORS = 3
_CLIP_ROUNDS = 8


@dataclass(frozen=True)
class Elongations:
    """Each spot's residual along the two ways of being elongated, in standard deviations of the noise."""

    scores: Floats

    def error_factor(self) -> float:
        """By how much the errors of positions are too small. It is exactly 1 unless the scores plainly say more."""
        if len(self.scores) < _FEWEST_SPOTS:
            return 1
        excess = _clipped_variance(self.scores) - 1
        if excess < _LEAST_ERRORS * np.sqrt(2 / self.scores.size):
            return 1
        return float(np.sqrt(1 + _POSITION_OVER_ELONGATION * excess))

    def share_beyond(self, chance: float) -> float:
        """The share of spots that are more elongated than noise makes them with this chance."""
        if len(self.scores) < _FEWEST_SPOTS:
            return 0
        return float(np.mean(np.sum(self.scores**2, axis=1) > -2 * np.log(chance)))


def measure_elongations(residuals: Residuals) -> Elongations:
    search = residuals.search
    reach = search.reach
    side = 2 * reach + 1
    if min(search.frame_shape) < side:
        return Elongations(np.empty((0, 2)))
    spots = residuals.spots_inside(reach, _MOST_PIXELS // side**2)
    parameters = spots.values[:-1:2].T.astype(np.float64, order="C")
    parameters[:, 0] = spots.x % 1 + reach
    parameters[:, 1] = spots.y % 1 + reach
    gradients = _core.gradients(search.model.core, parameters, side, side, _core.Precision.float32, 1)
    by_x, by_y = gradients[..., 0], gradients[..., 1]
    along_axes = np.gradient(by_x, axis=2) - np.gradient(by_y, axis=1)
    along_diagonals = np.gradient(by_x, axis=1) + np.gradient(by_y, axis=2)
    residual = boxes_around(residuals.residual, spots, reach)
    columns = np.concatenate([gradients, np.stack([along_axes, along_diagonals, residual], axis=-1)], axis=-1)
    columns /= np.sqrt(boxes_around(residuals.variance, spots, reach))[..., None]
    columns = columns.reshape(len(columns), side**2, columns.shape[-1])

    # The triangular factor holds the residual's part along each column that the columns before it do not explain.
    factor = np.linalg.qr(columns[np.isfinite(columns).all(axis=(1, 2))], mode="r")
    strengths = np.diagonal(factor, axis1=1, axis2=2)[:, -3:-1]
    scores = factor[:, -3:-1, -1] * np.sign(strengths)
    if not len(scores):
        return Elongations(scores)
    # An elongation that all spots share is the PSF's own, and moves them all alike.
    strengths = np.maximum(np.abs(strengths), np.finfo(np.float32).tiny)
    return Elongations(scores - strengths * np.median(scores / strengths, axis=0))


def _clipped_variance(values: Floats) -> float:
    """Huber's estimate of a normal variance, for values whose mean is 0."""
    density = np.exp(-(_CLIP**2) / 2) / np.sqrt(2 * np.pi)
    of_normal = 1 - 2 * _CLIP * density + (_CLIP**2 - 1) * math.erfc(_CLIP / math.sqrt(2))
    squares = values**2
    variance = 1.0
    for _ in range(_CLIP_ROUNDS):
        variance = float(np.mean(np.minimum(squares, _CLIP**2 * variance)) / of_normal)
    return variance
