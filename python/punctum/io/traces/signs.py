"""What the numbers themselves show about columns that have no known name.

They tell a counter or a clock by its even steps, and a total by its size. Any other sign only ever leads
to a question to the user.
"""

import numpy as np
import scipy

from punctum.support.types import Floats

# A counter or a clock.
_STEP_JITTER = 0.2  # of the usual step, since a clock's times are rounded
_MOST_STEPS = 0.8  # are of the usual size; the rest are gaps, or the starts of other traces

# A trace, as against dwells, which are positive and independent of each other.
_NEGATIVE_SHARE = 0.1  # more than this is noise around a baseline, and not mistakes among dwells
_FEW_NEGATIVE = 5
_FOLLOWS = 4  # standard errors of the correlation between neighbours
_BULK = [0.02, 0.98]  # quantiles, to which outliers are clipped so that they do not make a correlation
_MOST_COUNTED = 2000  # values; with more, a faint correlation would be enough

_FEWEST_BINS = 4  # so many dwells come in rising order by chance once in 24 times
_MOST_SCATTER = 2  # variances of counting noise, around a histogram's outline; it leaves under 1
_FURTHEST_BIN = 5  # standard deviations from that outline, which one bin in a million reaches
_FEWEST_SUMMED = 10  # one dwell is as long as so many others together once in a thousand times
_SUM_ROUNDING = 0.01  # of the sum, since a spreadsheet saves the digits that it shows
_STATE_NUMBERS = range(-1, 6)  # an idealized trace holds only these


def rises_evenly(values: Floats) -> bool:
    """Whether a column goes up by even steps, nearly throughout."""
    steps = np.diff(values)
    if len(steps) <= 2:
        return False
    usual = np.median(steps)
    return bool(np.mean(np.abs(steps - usual) < _STEP_JITTER * usual) > _MOST_STEPS)


def counts_up(values: Floats) -> bool:
    """Whether the values are 0, 1, 2 or 1, 2, 3, and so on."""
    return len(values) > 1 and values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))


def may_be_histogram(bins: Floats, heights: Floats) -> bool:
    """Whether the first column is in order, as bins are. Sorted dwells are too, but their steps are erratic."""
    if len(bins) and bins[0] > bins[-1]:
        bins = bins[::-1]
    if rises_evenly(bins):
        return True
    widths = np.diff(bins)
    if len(bins) < _FEWEST_BINS or not np.all(widths > 0):
        return False
    return is_whole(heights) or bool(np.all(widths[1:] > (1 - _STEP_JITTER) * widths[:-1]))


def has_one_hump(heights: Floats) -> bool:
    """Whether these are counts that never rise again once they fall, but for noise. A trace that switches does."""
    heights = heights[np.isfinite(heights)][:-1]  # the last bin may hold all the longer dwells
    if len(heights) < _FEWEST_BINS - 1 or heights.min() < 0 or not is_whole(heights):
        return False
    roots = 2 * np.sqrt(heights + 3 / 8)  # Anscombe's transform, after which counting noise has a variance of 1
    peak = int(roots.argmax())
    rise = scipy.optimize.isotonic_regression(roots[: peak + 1]).x
    fall = scipy.optimize.isotonic_regression(roots[peak:], increasing=False).x
    misses = roots - np.concatenate([rise[:-1], fall])
    return bool(np.mean(misses**2) < _MOST_SCATTER and np.abs(misses).max() < _FURTHEST_BIN)


def ends_in_sum(dwells: Floats) -> bool:
    """Whether the last value is the sum of the others, as a spreadsheet's AutoSum leaves it."""
    return len(dwells) > _FEWEST_SUMMED and bool(np.isclose(dwells[-1], dwells[:-1].sum(), rtol=_SUM_ROUNDING, atol=0))


def is_whole(values: Floats) -> bool:
    return bool(np.all(values == np.rint(values)))


def numbers_traces(values: Floats) -> bool:
    """Whether a column is of whole numbers that mostly stay the same, and never fall."""
    steps = np.diff(values)
    return bool(is_whole(values) and len(steps) and np.all(steps >= 0) and np.mean(steps == 0) > _MOST_STEPS)


def may_be_trace(values: Floats) -> bool:
    """Whether a column could be a signal in time. Values that do not follow their neighbours show no switching."""
    if np.count_nonzero(values < 0) > max(_NEGATIVE_SHARE * len(values), _FEW_NEGATIVE):
        return True
    steps = np.diff(values)
    is_sorted = np.all(steps >= 0) or np.all(steps <= 0)
    return not is_sorted and _correlation(values[1:], values[:-1]) > _FOLLOWS


def are_states(traces: list[Floats]) -> bool:
    return bool(np.isin(np.nan_to_num(np.concatenate(traces)), _STATE_NUMBERS).all())


def _correlation(first: Floats, second: Floats) -> float:
    """The correlation coefficient, in units of what chance alone would give."""
    is_known = np.isfinite(first) & np.isfinite(second)
    count = int(np.count_nonzero(is_known))
    if count < 3:
        return 0
    first, second = (values[is_known].clip(*np.quantile(values[is_known], _BULK)) for values in (first, second))
    if not (np.ptp(first) and np.ptp(second)):
        return 0
    return float(np.corrcoef(first, second)[0, 1] * min(count, _MOST_COUNTED) ** 0.5)
