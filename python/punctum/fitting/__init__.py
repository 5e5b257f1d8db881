"""Fitting stacks of cropped spots."""

from punctum.fitting.pair import fit_pair
from punctum.fitting.problem import core_settings
from punctum.fitting.single import fit
from punctum.fitting.table import STATUSES, to_columns

__all__ = ["STATUSES", "core_settings", "fit", "fit_pair", "to_columns"]
