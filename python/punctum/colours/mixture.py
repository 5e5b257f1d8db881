"""The ratios of a sample as a mixture: a Gaussian for each dye, and an even floor of rows that are none's.

A dye's Gaussian is as wide as the row's own error and the dye's spread together. The floor holds what overlapping
molecules of two dyes, and dirt, give.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from punctum.support.types import Floats

_Reals = NDArray[np.floating[Any]]  # in single or double precision

_MOST_ROUNDS = 200
_SETTLED = 0.02  # a gain of log-likelihood in a round, far below the 0.5 of one standard error
_LEAST_SHARE = 1e-6  # keeps a logarithm finite, and lets a part that is empty come back
_NEAREST_END = 0.01  # a dye that is dark in one channel varies as one with this ratio does
_LEAST_EXPONENT = -50  # ten standard deviations; far beyond it the exponential underflows, which is slow
_TINY = 1e-300


class Rows(NamedTuple):
    ratios: Floats
    variances: Floats


@dataclass(frozen=True, kw_only=True)
class Mixture:
    """Each array has an entry for each dye."""

    ratios: Floats
    lowest: Floats
    highest: Floats
    """With `lowest`, how far a fit may move the ratios."""
    shares: Floats
    """Of the rows. The floor has the rest."""
    spreads: Floats
    floor_width: float
    """The range of ratios over which the floor is spread."""

    def variances(self, rows: Rows) -> Floats:
        """``[dye, row]``."""
        return np.asarray(rows.variances + self.spreads[:, None] ** 2)

    def densities(self, rows: Rows) -> Floats:
        """``[part, row]``, times each part's share. The last part is the floor."""
        densities = np.empty((len(self.ratios) + 1, len(rows.ratios)))
        misses = np.subtract(rows.ratios, self.ratios[:, None], out=densities[:-1])
        normal_density(misses, self.variances(rows), self.shares[:, None])
        densities[-1] = max(1 - self.shares.sum(), _LEAST_SHARE) / self.floor_width
        return densities

    def probabilities(self, rows: Rows) -> Floats:
        """That each row belongs to each part, in the order of `densities`."""
        densities = self.densities(rows)
        return np.asarray(densities / densities.sum(axis=0))

    def fitted(self, rows: Rows, *, shares_spread: bool) -> Self:
        """The nearest maximum of the likelihood. With `shares_spread`, all dyes vary by one factor in their odds."""
        mixture = self
        likelihood = -np.inf
        for _ in range(_MOST_ROUNDS):
            densities = mixture.densities(rows)
            totals = densities.sum(axis=0)
            before, likelihood = likelihood, np.log(totals).sum()
            if abs(likelihood - before) < _SETTLED:
                break
            mixture = mixture._improved(rows, densities[:-1] / totals, shares_spread)
        return mixture

    def _improved(self, rows: Rows, memberships: Floats, shares_spread: bool) -> Self:
        """A step of expectation and maximization. The spreads take one of Fisher scoring, which can reach zero."""
        precisions = 1 / self.variances(rows)
        weights = memberships * precisions + _TINY
        ratios = np.clip(weights @ rows.ratios / weights.sum(axis=1), self.lowest, self.highest)

        weights *= precisions
        excess = np.sum(weights * ((rows.ratios - ratios[:, None]) ** 2 - rows.variances), axis=1)
        if shares_spread:
            inner = np.clip(ratios, _NEAREST_END, 1 - _NEAREST_END)
            scales = (inner * (1 - inner)) ** 2
            variances = scales * (scales @ excess) / (scales**2 @ weights.sum(axis=1))
        else:
            variances = excess / weights.sum(axis=1)
        shares = np.maximum(memberships.mean(axis=1), _LEAST_SHARE)
        return replace(self, ratios=ratios, shares=shares, spreads=np.sqrt(np.maximum(variances, 0)))


def normal_density(misses: _Reals, variances: _Reals, factors: _Reals) -> _Reals:
    """The densities times `factors`. They take the place of `misses`."""
    exponents = np.square(misses, out=misses)
    exponents *= -0.5 / variances
    densities = np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)
    densities *= factors / np.sqrt(2 * np.pi * variances)
    return densities
