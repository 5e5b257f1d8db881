"""Which dyes a sample has: peaks are added to a mixture one by one, and the best of those mixtures is kept."""

from dataclasses import replace

import numpy as np

from punctum._core import colours as core
from punctum.colours.mixture import Mixture, Rows
from punctum.support.robust import median
from punctum.support.types import Floats

MOST_DYES = core.MOST_DYES

_SEARCHED_ROWS = 4000  # a dye with 1% of them still makes a plain peak
_FITTED_ROWS = 20_000  # they give a ratio to a small part of one row's error
_PLACES = 100  # at which a new peak is tried; they are quantiles, so each holds 1% of the rows
_TRIED_SHARES = np.array([0.02, 0.1, 0.4])
_PATIENCE = 2  # further peaks that are tried after the best mixture so far
_OUTLYING = 0.001  # of the rows at each end, which do not widen the floor
_FLOOR_SHARE = 0.02  # to start with

# A ratio from a data sheet or another day is seldom further off than this. It must also stay well on its own side.
_MOST_CORRECTION = 0.05
_MOST_CORRECTION_IN_GAPS = 1 / 3


def find_mixture(rows: Rows, given: Floats, count: int | None) -> Mixture:
    """The `given` dyes come first, in their order. `count` is the number of all dyes, if that is known."""
    sample = _sample(rows, _FITTED_ROWS)
    # Peaks show best in the more precise half of the rows.
    is_precise = sample.variances <= median(sample.variances)
    precise = _sample(Rows(sample.ratios[is_precise], sample.variances[is_precise]), _SEARCHED_ROWS)
    mixture = _of_given(given, precise)
    tried = [mixture.fitted(precise, shares_spread=True)] if len(given) else []
    while len(mixture.ratios) < (count or MOST_DYES):
        mixture = _with_another_peak(tried[-1] if tried else mixture, precise).fitted(precise, shares_spread=True)
        tried.append(mixture)
        if count is None and len(tried) - 1 - _best_of(tried, precise) >= _PATIENCE:
            break
    best = tried[-1 if count else _best_of(tried, precise)]
    best = replace(best, floor_width=_width_of(sample)).fitted(sample, shares_spread=True)
    return best.fitted(sample, shares_spread=False) if _are_all_seen(best, sample) else best


def _sample(rows: Rows, most: int) -> Rows:
    step = -(-len(rows.ratios) // most)
    return Rows(rows.ratios[::step].copy(), rows.variances[::step].copy())  # packed, since each round reads them


def _quantiles(rows: Rows, levels: Floats) -> Floats:
    """Of the ratios. A whole sort is quicker than `np.quantile`."""
    count = len(rows.ratios)
    return np.asarray(np.interp(levels * (count - 1), np.arange(count), np.sort(rows.ratios)))


def _width_of(rows: Rows) -> float:
    low, high = _quantiles(rows, np.array([_OUTLYING, 1 - _OUTLYING]))
    return float(high - low + 8 * np.sqrt(median(rows.variances)))


def _of_given(given: Floats, rows: Rows) -> Mixture:
    gaps = np.abs(given - given[:, None]) + np.diag(np.full(len(given), np.inf))
    leeway = np.minimum(_MOST_CORRECTION_IN_GAPS * gaps.min(axis=1, initial=np.inf), _MOST_CORRECTION)
    return Mixture(
        ratios=given,
        lowest=given - leeway,
        highest=given + leeway,
        shares=np.full(len(given), (1 - _FLOOR_SHARE) / max(len(given), 1)),
        spreads=leeway / 2,
        floor_width=_width_of(rows),
    )


def _with_another_peak(mixture: Mixture, rows: Rows) -> Mixture:
    """It lies where it gains the most before any fit."""
    places = _quantiles(rows, (np.arange(_PLACES) + 0.5) / _PLACES)
    gains = mixture.gains(rows, places, _TRIED_SHARES)
    place, share = np.unravel_index(np.argmax(gains), gains.shape)
    return replace(
        mixture,
        ratios=np.append(mixture.ratios, places[place]),
        lowest=np.append(mixture.lowest, -np.inf),
        highest=np.append(mixture.highest, np.inf),
        shares=np.append((1 - _TRIED_SHARES[share]) * mixture.shares, _TRIED_SHARES[share]),
        spreads=np.append(mixture.spreads, 0),
    )


def _best_of(mixtures: list[Mixture], rows: Rows) -> int:
    """By the integrated completed likelihood (Biernacki, Celeux and Govaert 2000).

    It is Schwarz's criterion less the doubt about which dye each row is, so a lopsided peak is not taken for two.
    """
    price = np.log(len(rows.ratios))
    return int(np.argmax([own.log_likelihood - own.doubt - price * len(own.ratios) for own in mixtures]))


def _are_all_seen(mixture: Mixture, rows: Rows) -> bool:
    """Whether each dye has more rows than the floor. One that is absent would take the floor for its spread."""
    return bool(mixture.shares.min() > max(1 - mixture.shares.sum(), _PLACES / len(rows.ratios)))
