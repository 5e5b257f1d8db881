"""The ratios of a sample as a mixture: a Gaussian for each dye, and an even floor of rows that are none's.

A dye's Gaussian is as wide as the row's own error and the dye's spread together. The floor holds what overlapping
molecules of two dyes, and dirt, give.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from punctum._core import colours as core
from punctum.support.types import Floats


class Rows(NamedTuple):
    ratios: NDArray[np.float32]
    variances: NDArray[np.float32]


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
    log_likelihood: float = np.nan
    doubt: float = np.nan
    """The entropy of which dye each row is. Both are those of the last fit."""

    def fitted(self, rows: Rows, *, shares_spread: bool) -> Self:
        """The nearest maximum of the likelihood. With `shares_spread`, all dyes vary by one factor in their odds."""
        dyes, log_likelihood, doubt = core.fit_mixture(*rows, self._dyes, self.floor_width, shares_spread)
        ratios, _, _, shares, spreads = dyes.T
        return replace(self, ratios=ratios, shares=shares, spreads=spreads, log_likelihood=log_likelihood, doubt=doubt)

    def gains(self, rows: Rows, places: Floats, shares: Floats) -> Floats:
        """What one more peak would add to the log likelihood before any fit: ``[place, share]``."""
        return core.gains_of_peaks(*rows, self._dyes, self.floor_width, places, shares)

    def judge(self, rows: Rows, confidence: float, farthest: float) -> tuple[NDArray[np.int8], Floats]:
        """Each row's dye, and how many rows of each dye are expected to have got each verdict: ``[dye, verdict]``.

        The last verdict is that of the rows for which no dye is likely enough, and within `farthest` errors.
        """
        return core.judge_rows(*rows, self._dyes, self.floor_width, confidence, farthest)

    @property
    def _dyes(self) -> Floats:
        return np.column_stack([self.ratios, self.lowest, self.highest, self.shares, self.spreads])
