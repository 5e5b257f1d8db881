"""The shift that lays one set of localizations over another: two rounds, or the rows on both sides of a jump."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from punctum.support.types import Floats

# Positions wrap around the correlated image, so any field fits, and shifts up to half of its side are found.
_BIN = 10.0  # nm
_BINS = 2048
_FINE = 20.0  # nm; the correlation keeps the detail between this and the next
_BROAD = 150.0
_CLEAR = 1.5  # times any other peak
_PEAK_REACH = 30  # bins; twice the broadest detail, beyond which a peak is another one
_CELL = 50.0  # nm; the side of the squares in which the two sets are seen to meet


class Match(NamedTuple):
    shift: Floats
    """How far the later set lies from the first, along each axis."""
    later: Floats
    first: Floats
    """The rows that each has in the squares where they meet."""

    @property
    def squares(self) -> float:
        """Over how many squares the match is spread, if each counts by its pairs of rows."""
        pairs = self.later * self.first
        return float(pairs.sum() ** 2 / max((pairs**2).sum(), 1))


def best_match(later: Floats, first: Floats) -> Match | None:
    """None if no shift stands out. Both sets are ``[axis, row]``."""
    later = later[:, np.isfinite(later[:2]).all(axis=0)]
    first = first[:, np.isfinite(first[:2]).all(axis=0)]
    shift = _correlation_peak(later, first)
    if shift is None:
        return None
    later_cells, first_cells = _cells(later, shift).align(_cells(first, np.zeros(2)), join="inner")
    pairs = later_cells["count"] * first_cells["count"].astype(float)
    if not pairs.sum():
        return None
    if len(first) == 3:
        shift = np.append(shift, ((later_cells["mean"] - first_cells["mean"]) * pairs).sum() / pairs.sum())
    return Match(shift, later_cells["count"].to_numpy(float), first_cells["count"].to_numpy(float))


def _cells(places: Floats, origin: Floats) -> pd.DataFrame:
    """For each square of the plane that has rows, their "count", and their "mean" along the last axis."""
    cell = np.floor((places[:2] - origin[:, None]) / _CELL)
    return pd.Series(places[-1]).groupby(list(cell)).agg(["mean", "count"])


def _correlation_peak(later: Floats, first: Floats) -> Floats | None:
    """The x and y at which two sets correlate best, if that stands out. Beads outweigh all else."""
    squared_frequency = np.fft.fftfreq(_BINS, _BIN)[:, None] ** 2 + np.fft.rfftfreq(_BINS, _BIN) ** 2
    decay = 2 * np.pi**2 * squared_frequency.astype(np.float32)
    band_pass = np.exp(-decay * _FINE**2) - np.exp(-decay * _BROAD**2)
    correlation = np.fft.irfft2(_spectrum(later) * _spectrum(first).conj() * band_pass)
    peak = np.array(np.unravel_index(correlation.argmax(), correlation.shape))

    rolled = np.roll(correlation, _PEAK_REACH - peak, (0, 1))
    middle = slice(_PEAK_REACH - 1, _PEAK_REACH + 2)
    top = rolled[middle, middle].astype(np.float64)
    rolled[: 2 * _PEAK_REACH, : 2 * _PEAK_REACH] = 0
    if not top[1, 1] > _CLEAR * rolled.max():
        return None
    whole_bins = (peak + _BINS // 2) % _BINS - _BINS // 2
    fraction = [(after - before) / (2 * (2 * height - before - after)) for before, height, after in (top[:, 1], top[1])]
    return np.asarray((whole_bins + fraction) * _BIN)


def _spectrum(places: Floats) -> Any:
    x, y = (np.floor(places[:2] / _BIN) % _BINS).astype(np.intp)
    image = np.bincount(x * _BINS + y, minlength=_BINS**2).reshape(_BINS, _BINS)
    return np.fft.rfft2(image.astype(np.float32))
