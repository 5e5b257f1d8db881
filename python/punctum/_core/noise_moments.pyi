# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = ["LEAK_CLASSES", "SUMS", "VARIANCE_CLASSES", "add", "dark_powers"]

def add(
    curvature: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    corner: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    laplacian: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    mean: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    corner_mean: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    centre: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    variance: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    leak: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    level: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    part: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
    sums: numpy.typing.NDArray[numpy.float64],
) -> None: ...
def dark_powers(
    readings: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    shifts: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    highest: numpy.typing.NDArray[numpy.float32],
) -> numpy.typing.NDArray[numpy.float64]: ...

LEAK_CLASSES: int = 8
SUMS: int = 12
VARIANCE_CLASSES: int = 56
