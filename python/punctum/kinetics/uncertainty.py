"""Standard errors and intervals, as the fits of dwells and of traces both report them."""

import numpy as np

from punctum.support.types import Floats

Z95 = 1.959964
"""A normal distribution holds 95% within this many standard deviations."""

_FLAT_CURVATURE = 1e-6  # along an axis with less, the standard error would be over a thousand
_ROUNDING_SHARE = 1e-4  # so small a share of a gradient's square may lie along a flat axis by rounding alone


def standard_errors(information: Floats, gradients: Floats) -> Floats:
    """The errors of quantities with these gradients, one a row.

    A quantity that changes along a direction in which the likelihood is flat has an infinite error.
    """
    curvatures, axes = np.linalg.eigh(information)
    along = (gradients @ axes) ** 2
    is_flat = curvatures < _FLAT_CURVATURE
    errors = np.sqrt(along[:, ~is_flat] @ (1 / curvatures[~is_flat]))
    return np.where(along[:, is_flat].sum(axis=1) > _ROUNDING_SHARE * along.sum(axis=1), np.inf, errors)


def with_spread(name: str, values: Floats, errors: Floats, intervals: Floats) -> dict[str, Floats]:
    """The four columns in which a table gives a quantity."""
    return {name: values, f"{name}_error": errors, f"{name}_low": intervals[:, 0], f"{name}_high": intervals[:, 1]}
