"""Pixels that no map describes. A merely noisy one is not among them, since its read noise gives it a low weight."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from punctum.sensors.dark import Dark
from punctum.sensors.lit import Level, least_light
from punctum.support.robust import median
from punctum.support.types import Mask

_OUTLYING = 9  # median deviations of the offsets, or six standard deviations
_HARMFUL = 3  # times the read noise; a dark current below it does no harm even at another exposure
_STUCK = 0.01  # of the typical variance
_DEAD = 0.5  # of its neighbours' signal
_DIM_NEIGHBOUR = 3  # the rank among nine that is compared, so that a dead column is found, and a shadow is not


def hot_in_the_dark(dark: Dark) -> Mask:
    """Those whose dark current stands out, which changes with exposure and temperature, and those that are stuck."""
    offsets = dark.mean - np.median(dark.mean, axis=0)
    excess = np.abs(offsets - ndimage.median_filter(offsets, 3, mode="mirror"))
    limit = max(_OUTLYING * median(excess), _HARMFUL * dark.typical_variance**0.5)
    return np.asarray((excess > limit) | (dark.variance < _STUCK * dark.typical_variance))


def dead_in_the_light(levels: Sequence[Level], dark: Dark) -> Mask:
    """Those that stay dark among lit neighbours. No optics casts a shadow of one pixel."""
    image = np.average([level.image for level in levels], axis=0, weights=[level.frames for level in levels])
    around = ndimage.rank_filter(image, _DIM_NEIGHBOUR, 3, mode="nearest")
    return np.asarray((image < _DEAD * around) & (around > least_light(dark)))
