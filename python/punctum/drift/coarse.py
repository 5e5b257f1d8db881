"""The drift to within a few tens of nm, from coincidences between windows of time."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from punctum._core.drift import coincidences
from punctum.support.types import Floats, Indices, Mask

# Windows that touch share molecules that blink again at once, and those show no drift. Lag 1 therefore counts little.
_LAGS = np.array([1, 2, 3, 5, 11])
_LAG_WEIGHTS = np.array([0.1, 1, 1, 1, 1])

_MOST_WINDOWS = 64
_FEWEST_WINDOWS = 3  # so that a shift can be checked against two others
_FEWEST_BLINKS = 25  # in a window
_LEAST_MATCHED = 0.3  # the share of windows below which a path is no use
_WELL_MATCHED = 0.9  # the share above which longer windows are not tried

_BINS = 41  # along each side of a histogram of displacements; odd, so that no shift has a bin of its own
_PEAK_BLUR = gaussian_filter1d(np.eye(_BINS, dtype=np.float32), 1.2, axis=0)  # gathers a peak that straddles bins
_SURROUND_BLUR = gaussian_filter1d(np.eye(_BINS, dtype=np.float32), 5, axis=0)  # gives the level that it stands on
_ONE_VOTE = _PEAK_BLUR[_BINS // 2, _BINS // 2] ** 2  # the height of a single coincidence
_LEAST_VOTES = 2.5  # with the next, trades false peaks against windows left unmatched
_LEAST_SIGMAS = 4.5
_SIGMA_PER_MEDIAN = 1.5  # of the absolute value of Gaussian noise

_TIE = 1e-4  # the weight, beside a shift's 1, by which an unmatched window follows its neighbours
_OUTLIER_SCALES = (8, 4, 2, 1, 1, 1)  # bins of misfit beyond which a shift is discounted, pass by pass
_AGREES = 1.5  # bins of misfit
_FEWEST_AGREEING = 3


def coarse_path(
    positions: Floats, time: Floats, channel: NDArray[np.int64], *, reach: float, threads: int
) -> tuple[Floats, Floats] | None:
    """The times of as many windows as can be matched, and their places ``[axis, window]``. None if none can."""
    sorted_time = np.sort(time)
    bin_width = 2 * reach / _BINS
    best = None
    most_matched = _LEAST_MATCHED
    windows = min(_MOST_WINDOWS, len(time) // _FEWEST_BLINKS)
    while windows >= _FEWEST_WINDOWS:
        window = _window_of_each(time, sorted_time, windows)
        window_times = np.bincount(window, time) / np.bincount(window)
        shifts, is_clear = _shifts(positions, window, channel, reach=reach, threads=threads)
        path, matched = _chain(shifts * bin_width, is_clear, window_times, bin_width)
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


def _shifts(
    positions: Floats, window: Indices, channel: NDArray[np.int64], *, reach: float, threads: int
) -> tuple[Floats, Mask]:
    """The shift ``[window, lag, axis]`` in bins from each window to later ones, and whether it is clear."""
    windows = int(window.max()) + 1
    channels = int(channel.max()) + 1
    layers_per_channel = windows + int(_LAGS[-1])  # no lag reaches into the next channel
    votes = coincidences(
        list(positions[:2]),
        layer=window + layers_per_channel * channel,
        layers=layers_per_channel * channels,
        lags=_LAGS.tolist(),
        reach=reach,
        bins=_BINS,
        threads=threads,
    )
    votes = votes.reshape(channels, layers_per_channel, len(_LAGS), _BINS, _BINS)[:, :windows]
    by_lag = [_peaks(votes[:, :, lag].sum(axis=0)) for lag in range(len(_LAGS))]  # each stays in the cache
    shifts, is_clear = zip(*by_lag, strict=True)
    return np.stack(shifts, axis=1), np.stack(is_clear, axis=1)


def _peaks(votes: NDArray[np.float32]) -> tuple[Floats, Mask]:
    """For each window's histogram, its peak's x and y in bins from the middle, and whether it stands out."""
    surround = _SURROUND_BLUR @ votes @ _SURROUND_BLUR.T
    excess = _PEAK_BLUR @ votes @ _PEAK_BLUR.T
    excess -= surround
    window = np.arange(len(excess))
    row, column = np.divmod(excess.reshape(len(window), -1).argmax(axis=1), _BINS)
    is_inside = (np.minimum(row, column) > 0) & (np.maximum(row, column) < _BINS - 1)
    row = np.clip(row, 1, _BINS - 2)
    column = np.clip(column, 1, _BINS - 2)
    height = excess[window, row, column]

    counting_noise = np.sqrt(surround[window, row, column] * _ONE_VOTE / 2)
    sizes = np.sort(abs(excess[:, ::2, ::2]).reshape(len(window), -1))  # far quicker than np.median
    structure_noise = _SIGMA_PER_MEDIAN * sizes[:, sizes.shape[1] // 2]
    threshold = _LEAST_VOTES * _ONE_VOTE + _LEAST_SIGMAS * np.maximum(counting_noise, structure_noise)

    x = column - _BINS // 2 + _vertex(excess[window, row, column - 1], height, excess[window, row, column + 1])
    y = row - _BINS // 2 + _vertex(excess[window, row - 1, column], height, excess[window, row + 1, column])
    return np.stack([x, y], axis=-1), is_inside & (height > threshold)


def _vertex(before: Floats, peak: Floats, after: Floats) -> Floats:
    """Where the parabola through three values peaks, in bins from the middle one."""
    return np.asarray((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9))


def _chain(shifts: Floats, is_clear: Mask, window_times: Floats, bin_width: float) -> tuple[Floats, float]:
    """The windows' positions that fit the most shifts, and the share of windows that several shifts agree on."""
    windows = len(window_times)
    start, lag = np.nonzero(is_clear)
    identity = np.eye(windows)
    links = identity[start + _LAGS[lag]] - identity[start]
    measured = shifts[start, lag]
    steps = np.diff(identity, axis=0)
    ties = _TIE * steps.T @ (steps / (windows * np.diff(window_times))[:, None])
    ties += 1e-9  # fixes the mean position, which no shift tells

    weights = _LAG_WEIGHTS[lag]
    for scale in _OUTLIER_SCALES:
        path = np.linalg.solve(links.T @ (weights[:, None] * links) + ties, links.T @ (weights[:, None] * measured))
        misfit = np.hypot(*(links @ path - measured).T) / bin_width
        weights = _LAG_WEIGHTS[lag] / (1 + (misfit / scale) ** 2) ** 2
    agreeing = abs(links[misfit < _AGREES]).sum(axis=0)
    return path, float(np.mean(agreeing >= min(_FEWEST_AGREEING, windows - 1)))
