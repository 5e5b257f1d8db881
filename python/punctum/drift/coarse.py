"""The drift to within a few tens of nm, from coincidences between windows of time."""

import numpy as np
from numpy.typing import NDArray

from punctum._core.drift import SHIFT_BINS, window_shifts
from punctum.support.types import Floats, Indices

# Windows that touch share molecules that blink again at once, and those show no drift. Lag 1 therefore counts little.
_LAGS = np.array([1, 2, 3, 5, 11])
_LAG_WEIGHTS = np.array([0.1, 1, 1, 1, 1])

_MOST_WINDOWS = 64
_FEWEST_WINDOWS = 3  # so that a shift can be checked against two others
_FEWEST_BLINKS = 25  # in a window
_LEAST_MATCHED = 0.3  # the share of windows below which a path is no use
_WELL_MATCHED = 0.9  # the share above which longer windows are not tried

_TIE = 1e-4  # the weight, beside a shift's 1, by which an unmatched window follows its neighbours
_OUTLIER_SCALES = (8, 4, 2, 1, 1, 1)  # bins of misfit beyond which a shift is discounted, pass by pass
_AGREES = 1.5  # bins of misfit
_FEWEST_AGREEING = 3


def coarse_path(
    positions: Floats, time: Floats, channel: NDArray[np.int64], *, reach: float, threads: int
) -> tuple[Floats, Floats] | None:
    """The times of as many windows as can be matched, and their places ``[axis, window]``. None if none can."""
    sorted_time = np.sort(time)
    bin_width = 2 * reach / SHIFT_BINS
    best = None
    most_matched = _LEAST_MATCHED
    windows = min(_MOST_WINDOWS, len(time) // _FEWEST_BLINKS)
    while windows >= _FEWEST_WINDOWS:
        window = _window_of_each(time, sorted_time, windows)
        window_times = np.bincount(window, time) / np.bincount(window)
        layer = window + len(window_times) * channel
        shifts = window_shifts(list(positions[:2]), layer, len(window_times), _LAGS.tolist(), reach, threads)
        path, matched = _chain(shifts, window_times, bin_width)
        if matched > most_matched and len(window_times) >= _FEWEST_WINDOWS:
            best = window_times, path.T
            most_matched = matched
        if matched > _WELL_MATCHED:
            break
        windows //= 2
    return best


def _window_of_each(time: Floats, sorted_time: Floats, windows: int) -> Indices:
    """Deals the blinks into windows of equal count. A frame that fills several leaves some empty, and those go."""
    edges = sorted_time[np.arange(1, windows) * len(time) // windows]
    window = np.searchsorted(edges, time, side="right")
    renumbered = np.cumsum(np.bincount(window) > 0) - 1
    return np.asarray(renumbered[window])


def _chain(shifts: Floats, window_times: Floats, bin_width: float) -> tuple[Floats, float]:
    """The windows' positions that fit the most shifts, and the share of windows that several shifts agree on.

    The shifts are ``[window, lag, axis]``, and NaN where none is clear.
    """
    windows = len(window_times)
    start, lag = np.nonzero(~np.isnan(shifts[..., 0]))
    identity = np.eye(windows)
    links = identity[start + _LAGS[lag]] - identity[start]
    measured = shifts[start, lag]
    steps = np.diff(identity, axis=0)
    ties = _TIE * steps.T @ (steps / (windows * np.diff(window_times))[:, None])
    ties += 1e-9  # fixes the mean position, which no shift tells

    weights = _LAG_WEIGHTS[lag]
    for scale in _OUTLIER_SCALES:
        weighted = weights * links.T
        path = np.linalg.solve(weighted @ links + ties, weighted @ measured)
        misfit = np.hypot(*(links @ path - measured).T) / bin_width
        weights = _LAG_WEIGHTS[lag] / (1 + (misfit / scale) ** 2) ** 2
    agreeing = abs(links[misfit < _AGREES]).sum(axis=0)
    return path, float(np.mean(agreeing >= min(_FEWEST_AGREEING, windows - 1)))
