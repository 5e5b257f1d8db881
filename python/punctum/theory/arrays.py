"""How the limits take numbers or arrays as parameters, and return the same."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum.imaging.parameters import check_size, common_shape
from punctum.psf.pair import PAIR_PARAMETERS
from punctum.psf.parameters import COMMON_PARAMETERS
from punctum.support import checks
from punctum.support.types import Floats

_DECLARED = COMMON_PARAMETERS | PAIR_PARAMETERS


def broadcast(**values: ArrayLike) -> tuple[Floats, ...]:
    """The checked parameters, in one shape."""
    arrays = {
        name: _DECLARED[name].checked(name, value) if name in _DECLARED else checks.numbers(name, value)
        for name, value in values.items()
    }
    check_size(common_shape(arrays))
    return np.broadcast_arrays(*arrays.values())


def plain(values: ArrayLike) -> Any:
    """A float for one value, else the array."""
    array = np.asarray(values, np.float64)
    return array if array.ndim else float(array)


def from_information(information: ArrayLike) -> Any:
    """The standard deviation of a parameter that is alone unknown: infinite without information."""
    with np.errstate(divide="ignore"):
        return plain(1 / np.sqrt(information))
