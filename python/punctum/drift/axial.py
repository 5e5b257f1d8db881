"""A first estimate of a drift in z that is too long for the likelihood to find from a standing start."""

import numpy as np
import pandas as pd
import scipy

from punctum.drift.curves import middles
from punctum.drift.scores import PERIODS, WIDEST_BLUR
from punctum.drift.timed_blinks import TimedBlinks
from punctum.support.types import Floats

_SQUARE = 100.0  # nm; wider than the error of the rough path in the plane
_SIGNIFICANT = 3  # times its standard error, which a path must exceed
_TIE = 1e-3  # the weight, beside a blink's 1, by which a period follows its neighbours


def rough_axial_drift(blinks: TimedBlinks, bins: int) -> Floats:
    """The blinks have been corrected in the plane. It is 0 throughout if the drift is short, or does not show.

    Each blink's z is fitted as the height of its square of the plane plus the height of its period of time.
    """
    has_z = blinks.errors[2] < WIDEST_BLUR[2]
    x, y, z = blinks.positions[:, has_z]
    if len(z) < PERIODS:
        return np.zeros(bins)
    square = pd.DataFrame({"x": x // _SQUARE, "y": y // _SQUARE, "channel": blinks.channel[has_z]})
    square = square.groupby(["x", "y", "channel"], sort=False).ngroup().to_numpy()
    period = (blinks.time[has_z] * PERIODS).astype(np.intp)
    sizes = np.bincount(square)
    in_square = z - (np.bincount(square, z) / sizes)[square]

    # The normal equations of the periods, from which the squares have been eliminated.
    visits = scipy.sparse.coo_array((1 / np.sqrt(sizes[square]), (square, period)), shape=(len(sizes), PERIODS)).tocsr()
    steps = np.diff(np.eye(PERIODS), axis=0)
    normal = np.diag(np.bincount(period, minlength=PERIODS)) - (visits.T @ visits).toarray() + _TIE * steps.T @ steps
    inverse = np.linalg.pinv(normal, rcond=1e-10, hermitian=True)
    sums = np.bincount(period, in_square, minlength=PERIODS)
    path = inverse @ sums

    scatter = max(in_square @ in_square - path @ sums, 0) / max(len(z) - len(sizes) - PERIODS, 1)
    is_clear = np.var(path) > _SIGNIFICANT**2 * scatter * np.median(np.diag(inverse))
    if not (is_clear and np.ptp(path) > WIDEST_BLUR[2]):
        return np.zeros(bins)
    return np.asarray(np.interp(middles(bins), middles(PERIODS), path))
