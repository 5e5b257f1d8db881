"""Arrays of parameters in, numbers or arrays out."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum.errors import InputError
from punctum.imaging.parameters import check_size
from punctum.support import checks
from punctum.support.types import Floats

_NOT_NEGATIVE = ("photons", "background", "distance")


def broadcast(**values: ArrayLike) -> tuple[Floats, ...]:
    """The checked parameters, in one shape."""
    arrays = {
        name: checks.numbers(name, value, least=0 if name in _NOT_NEGATIVE else None) for name, value in values.items()
    }
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise InputError(f"the parameters do not broadcast: {shapes}") from None
    check_size(shape)
    return np.broadcast_arrays(*arrays.values())


def plain(values: ArrayLike) -> Any:
    """A float for one value, else the array."""
    array = np.asarray(values, np.float64)
    return array if array.ndim else float(array)


def from_information(information: ArrayLike) -> Any:
    """The standard deviation of a parameter that is alone unknown: infinite without information."""
    with np.errstate(divide="ignore"):
        return plain(1 / np.sqrt(information))
