"""How much the frames really scatter after the filter that detects spots.

Stripes that change from frame to frame, smoothing and a wrong gain all make that differ from what the camera predicts.
"""

import math

import numpy as np

from punctum.localization.survey.camera.noise_line import MEDIAN_SQUARE
from punctum.localization.survey.residuals import Images, Residuals
from punctum.localization.survey.sample import correlate

_MOST_PIXELS = 2**19  # the factor is then known to 0.5%
_STEP = 2  # pixels; neighbouring values of a filtered frame tell the same
_UNLIT = 0.1  # a box counts if the emitters' mean light in it is under this many standard deviations of a pixel
_OUTLIER = 5  # standard deviations, as of a cosmic ray
_FEWEST_VALUES = 500
_LEAST_ERRORS = 3
_LEAST_RATIO = 0.5  # as with the wrong kind of camera; frames that leave less have taught their noise to the background
_LEAST_CHANGE = 0.04  # of the variance; less changes the false rate by under a factor of 1.7


def measure_noise_factor(residuals: Residuals, width: float) -> float:
    """The true standard deviation over the predicted one. It is exactly 1 unless the frames plainly say otherwise."""
    reach = residuals.search.reach
    side = 2 * reach + 1
    rows, columns = residuals.search.frame_shape
    if min(rows, columns) < side:
        return 1
    chosen = np.s_[:: residuals.light.size // _MOST_PIXELS + 1]
    spot = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    spot /= spot.sum()
    flat = np.full(side, 1 / side)

    def filtered(images: Images, taps: np.ndarray) -> Images:
        return correlate(images[chosen], taps, step=_STEP)

    response = filtered(residuals.residual, spot) - filtered(residuals.residual, flat)
    variance = filtered(residuals.variance, flat)
    is_unlit = np.isfinite(response) & (filtered(residuals.light, flat) ** 2 < _UNLIT**2 * variance)
    norm_squared = np.dot(spot, spot) ** 2 - 1 / side**2
    scores = response[is_unlit] / np.sqrt(variance[is_unlit] * np.float32(norm_squared))
    if len(scores) < _FEWEST_VALUES:
        return 1
    typical_square = max(float(np.median(scores**2)) / MEDIAN_SQUARE, 1)
    scores = scores[scores**2 < _OUTLIER**2 * typical_square]
    squares = scores**2

    # Faint emitters that were not found add only to the positive side, so the negative one vouches for more noise. A
    # few photons have a short negative side, so only both together vouch for less.
    from_negative = 2 * float(np.mean(squares * (scores < 0)))
    from_both = float(np.mean(squares)) / max(1 - residuals.noise_share, _LEAST_RATIO) ** 2
    ratio = min(from_negative, from_both) if from_negative > 1 else min(max(from_negative, from_both), 1)
    redundancy = max(math.pi * width**2 / _STEP**2, 1)
    error = math.sqrt(5 * redundancy / len(scores))  # a one-sided square has the variance 5
    if abs(ratio - 1) <= max(_LEAST_ERRORS * error, _LEAST_CHANGE) or ratio == 0:
        return 1
    return math.sqrt(max(ratio, _LEAST_RATIO))
