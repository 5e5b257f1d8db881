# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = ["PRICE", "find"]

def find(
    positions: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    errors: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    is_fitted: typing.Annotated[numpy.typing.ArrayLike, numpy.bool],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    numpy.typing.NDArray[numpy.float64],
    numpy.typing.NDArray[numpy.float64],
    numpy.typing.NDArray[numpy.float64],
    numpy.typing.NDArray[numpy.int32],
    numpy.typing.NDArray[numpy.float64],
]: ...

PRICE: float = 6.0
