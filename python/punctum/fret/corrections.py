"""Leakage, direct excitation and gamma, measured on the molecules whose dyes are absent or bleach."""

from dataclasses import dataclass, replace

import numpy as np

from punctum.fret.bleaching import Dye, find_dyes
from punctum.fret.signals import Corrections, Signals
from punctum.support.types import Floats, Mask

_ROUNDS = 3  # the factors and the times of bleaching each need the other; they no longer change after so many
_FEWEST_FRAMES = 5  # for a mean
_FEWEST_MOLECULES = 3  # for a median
_LEAST_RISE = 0.15  # of the donor's signal when the acceptor bleaches; gamma is a ratio to this rise
_MOST_LEAKAGE = 0.2  # the usual dyes and filters give under 0.15
_LEAKAGE_SCATTER = 0.06  # between molecules that have only a donor
_LAST_FRAMES = 20  # of a donor's life, in which its acceptor is likeliest to have bleached
_ERROR_PER_DEVIATION = 1.858  # of a median of n values: this times their median absolute deviation, over the root of n


@dataclass(frozen=True)
class Measured:
    value: float
    error: float
    molecules: int


def measure_corrections(signals: Signals, given: dict[str, float]) -> tuple[Corrections, dict[str, Measured]]:
    """The factors, of which those that are `given` stay, and what the molecules showed of each."""
    corrections = Corrections(**given)
    found: dict[str, Measured | None] = {}
    for _ in range(_ROUNDS):
        donor, acceptor = find_dyes(signals, corrections)
        if signals.acceptor_direct is None:
            found["leakage"] = _lowest_ratio(signals, donor)
        else:
            found["leakage"] = _ratio(signals.acceptor, signals.donor, donor.is_lit & acceptor.is_dark)
            found["direct"] = _ratio(signals.acceptor, signals.acceptor_direct, acceptor.is_lit & donor.is_dark)
        corrections = replace(corrections, **_values(found) | given)
        found["gamma"] = _gamma(signals, corrections, donor, acceptor)
        corrections = replace(corrections, **_values(found) | given)
    return corrections, {name: own for name, own in found.items() if own}


def mean_where(traces: Floats, where: Mask, fewest: int = 1) -> Floats:
    """Of each trace's known values in the chosen frames, or NaN if there are too few."""
    where = where & np.isfinite(traces)
    counts = where.sum(axis=1)
    return np.asarray(traces.sum(axis=1, where=where) / np.where(counts >= fewest, counts, np.nan))


def _values(found: dict[str, Measured | None]) -> dict[str, float]:
    return {name: own.value for name, own in found.items() if own}


def _ratio(part: Floats, whole: Floats, where: Mask) -> Measured | None:
    means = mean_where(whole, where, _FEWEST_FRAMES)
    means[means <= 0] = np.nan
    return _median(mean_where(part, where) / means, means * np.sqrt(where.sum(axis=1)))


def _lowest_ratio(signals: Signals, donor: Dye) -> Measured | None:
    """Without the acceptor's laser, the leakage is the lowest ratio at which traces end."""
    is_last = donor.is_lit & (np.arange(signals.donor.shape[1]) >= donor.end[:, None] - _LAST_FRAMES)
    own, other = (mean_where(traces, is_last, _FEWEST_FRAMES) for traces in (signals.donor, signals.acceptor))
    is_low = (own > 0) & (other < _MOST_LEAKAGE * own)
    if not is_low.any():
        return None
    ratios = other[is_low] / own[is_low]
    ratios = ratios[ratios < np.quantile(ratios, 0.25) + _LEAKAGE_SCATTER]
    return _median(ratios, np.ones(len(ratios)))


def _gamma(signals: Signals, corrections: Corrections, donor: Dye, acceptor: Dye) -> Measured | None:
    """The fall of the transferred photons over the rise of the donor's, when the acceptor bleaches."""
    before = donor.is_lit & acceptor.is_lit
    after = donor.is_lit & acceptor.is_dark
    transferred = signals.transferred(corrections)
    fall = mean_where(transferred, before, _FEWEST_FRAMES) - mean_where(transferred, after, _FEWEST_FRAMES)
    alone = mean_where(signals.donor, after)
    rise = alone - mean_where(signals.donor, before)
    rise[~((rise > _LEAST_RISE * np.abs(alone)) & (fall > 0))] = np.nan
    frames = 1 / (1 / before.sum(axis=1).clip(1) + 1 / after.sum(axis=1).clip(1))
    return _median(fall / rise, rise / donor.noise.clip(np.finfo(float).eps) * np.sqrt(frames))


def _median(values: Floats, precisions: Floats) -> Measured | None:
    """Each known value counts by its precision, up to the median one, so that no few bright clumps decide."""
    is_known = np.isfinite(values) & (precisions > 0)
    if is_known.sum() < _FEWEST_MOLECULES:
        return None
    values = values[is_known]
    weights = np.minimum(precisions[is_known], np.median(precisions[is_known]))
    median = np.quantile(values, 0.5, weights=weights, method="inverted_cdf")
    error = _ERROR_PER_DEVIATION * np.median(np.abs(values - median)) / np.sqrt(len(values))
    return Measured(float(median), float(error), len(values))
