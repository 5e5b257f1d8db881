"""What single emitters are like in this movie, by which close pairs are told from misshapen ones."""

import math

import numpy as np

from punctum import _core
from punctum.localization.detections import Detections
from punctum.localization.search import Singles
from punctum.localization.survey.stray_light import Elongations
from punctum.support.types import Floats

_FEWEST_SPOTS = 30
_POOR_FIT = 1e-3  # p-value
# The PSF matches the spots if joint fits leave under this share of the poor fits of spots alone, and a few more.
_LEFT_POOR = 0.35
_ALWAYS_POOR = 0.02
_SPLIT_ODDS = 4  # twice a log-likelihood, for splitting if the PSF matches, and against it if not
_LEAST_SPREAD = 0.1  # of the logarithm of the photons
_ONE_SIGMA = 0.16, 0.5, 0.84

# The shapes vary if this share of the spots is as elongated as noise makes one in a hundred.
_ELONGATED_SHARE = 0.1
_ELONGATED_CHANCE = 0.01
_CLOSE = 4  # widths
# Close pairs hold 1.1 times a spot's photons if they are halves of a moving molecule, and 2.1 times if they are two.
_PAIR_OF_HALVES = 1.5
_FEWEST_PAIRS = 10


def describe_singles(alone: Detections, together: Detections, elongations: Elongations, width: float) -> Singles:
    """Compares the fits of spots taken `alone` with joint fits in which splitting had an even chance."""
    alone = alone.only(_core.Status.ok)
    together = together.only(_core.Status.ok)
    if min(len(alone.frame), len(together.frame)) < _FEWEST_SPOTS:
        return Singles()
    poor_alone, poor_together = (np.mean(found.p_value < _POOR_FIT) for found in (alone, together))
    matches_psf = poor_together < _ALWAYS_POOR + _LEFT_POOR * poor_alone
    low, typical, high = np.quantile(np.log((together if matches_psf else alone).value("photons")), _ONE_SIGMA)

    pairs = _photons_of_close_pairs(together, _CLOSE * width)
    are_pairs_real = len(pairs) >= _FEWEST_PAIRS and np.median(pairs) > _PAIR_OF_HALVES * math.exp(typical)
    are_blurred = elongations.share_beyond(_ELONGATED_CHANCE) > _ELONGATED_SHARE and not are_pairs_real
    return Singles(
        typical_photons=math.exp(typical),
        photon_spread=max(float(high - low) / 2, _LEAST_SPREAD),
        split_odds=_SPLIT_ODDS if matches_psf and not are_blurred else -_SPLIT_ODDS,
        are_blurred=bool(are_blurred),
    )


def _photons_of_close_pairs(spots: Detections, distance: float) -> Floats:
    """Each frame's spots are put in the order of y, so that close ones are only a few places apart."""
    order = np.lexsort((spots.y, spots.frame))
    frame, x, y, photons = (values[order] for values in (spots.frame, spots.x, spots.y, spots.value("photons")))
    sums = [np.empty(0)]
    for places in range(1, len(order)):
        is_near_in_y = (frame[places:] == frame[:-places]) & (y[places:] - y[:-places] < distance)
        if not is_near_in_y.any():
            break
        is_close = is_near_in_y & (np.hypot(x[places:] - x[:-places], y[places:] - y[:-places]) < distance)
        sums.append((photons[places:] + photons[:-places])[is_close])
    return np.concatenate(sums)
