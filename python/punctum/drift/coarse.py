"""The drift to within a few tens of nm, from coincidences between windows of time."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from punctum._core.drift import coincidences
from punctum.support.types import Floats

# Windows that touch share molecules that blink again at once, and those show no drift. Lag 1 therefore counts little.
_LAGS = np.array([1, 2, 3, 5, 11])
_LAG_WEIGHTS = np.array([0.1, 1, 1, 1, 1])
_BINS = 41
_NARROW, _WIDE = (gaussian_filter1d(np.eye(_BINS, dtype=np.float32), width, axis=0) for width in (1.2, 5))
_MOST_WINDOWS, _FEWEST_BLINKS = 64, 25


def coarse_path(
    positions: Floats, time: Floats, channel: NDArray[np.int64], reach: float, threads: int
) -> tuple[Floats, Floats] | None:
    """The times of as many windows as can be matched, and their places ``[axis, window]``. None if none can."""
    order = np.sort(time)
    windows, best, most = min(_MOST_WINDOWS, len(time) // _FEWEST_BLINKS), None, 0.3
    while windows >= 3:
        window = np.searchsorted(order[np.arange(1, windows) * len(time) // windows], time, side="right")
        window = (np.cumsum(np.bincount(window) > 0) - 1)[window]  # a frame that fills several leaves some empty
        count = int(window.max()) + 1
        spacing, channels = count + int(_LAGS[-1]), int(channel.max()) + 1
        votes = coincidences(
            list(positions[:2]), window + spacing * channel, spacing * channels, _LAGS.tolist(), reach, _BINS, threads
        )
        votes = votes.reshape(channels, spacing, len(_LAGS), _BINS, _BINS)[:, :count]
        by_lag = (_peaks(votes[:, :, lag].sum(axis=0)) for lag in range(len(_LAGS)))  # each stays in the cache
        shifts, clear = (np.stack(each, axis=1) for each in zip(*by_lag, strict=True))
        when = np.bincount(window, time) / np.bincount(window)
        path, matched = _chain(shifts * (2 * reach / _BINS), clear, when, 2 * reach / _BINS)
        if matched > most and count >= 3:
            best, most = (when, path.T), matched
        if matched > 0.9:
            break
        windows //= 2
    return best


def _peaks(votes: NDArray[np.float32]) -> tuple[Floats, NDArray[np.bool_]]:
    """For each window's histogram, its peak's x and y in bins from the middle, and whether it stands out."""
    excess, around = (blur @ votes @ blur.T for blur in (_NARROW, _WIDE))
    excess -= around
    each = np.arange(len(excess))
    row, column = np.divmod(excess.reshape(len(each), -1).argmax(axis=1), _BINS)
    inside = (np.minimum(row, column) > 0) & (np.maximum(row, column) < _BINS - 1)
    row, column = np.clip(row, 1, _BINS - 2), np.clip(column, 1, _BINS - 2)
    height = excess[each, row, column]
    one_vote = _NARROW[_BINS // 2, _BINS // 2] ** 2
    counting = np.sqrt(around[each, row, column] * one_vote / 2)
    sizes = np.sort(abs(excess[:, ::2, ::2]).reshape(len(each), -1))  # far quicker than np.median
    clumping = 1.5 * sizes[:, sizes.shape[1] // 2]
    clear = inside & (height > 2.5 * one_vote + 4.5 * np.maximum(counting, clumping))
    shifts = []
    for at, (down, across) in ((column, (0, 1)), (row, (1, 0))):
        before, after = excess[each, row - down, column - across], excess[each, row + down, column + across]
        shifts.append(at - _BINS // 2 + (after - before) / np.maximum(2 * (2 * height - before - after), 1e-9))
    return np.stack(shifts, axis=-1), clear


def _chain(shifts: Floats, clear: NDArray[np.bool_], when: Floats, tolerance: float) -> tuple[Floats, float]:
    """The windows' positions that fit the most shifts, and the share of windows that two or more shifts agree on."""
    count = len(when)
    start, lag = np.nonzero(clear)
    places = np.eye(count)
    links, measured = places[start + _LAGS[lag]] - places[start], shifts[start, lag]
    steps = np.diff(places, axis=0)
    ties = (
        1e-4 * steps.T @ (steps / (count * np.diff(when))[:, None]) + 1e-9
    )  # an unmatched window follows its neighbours
    weights = _LAG_WEIGHTS[lag]
    for scale in (8, 4, 2, 1, 1, 1):
        path = np.linalg.solve(links.T @ (weights[:, None] * links) + ties, links.T @ (weights[:, None] * measured))
        misfit = np.hypot(*(links @ path - measured).T) / tolerance
        weights = _LAG_WEIGHTS[lag] / (1 + (misfit / scale) ** 2) ** 2
    agreed = abs(links[misfit < 1.5]).sum(axis=0)
    return path, float(np.mean(agreed >= min(3, count - 1)))
