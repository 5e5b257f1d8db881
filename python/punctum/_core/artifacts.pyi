# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = ["MAX_RADIUS", "deposit", "mean_shift", "reweight"]

def deposit(
    x: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    y: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    scale: typing.SupportsFloat | typing.SupportsIndex,
    image: numpy.typing.NDArray[numpy.float32],
) -> int: ...
def mean_shift(
    image: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    radius: typing.SupportsFloat | typing.SupportsIndex,
    range: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float32]: ...
def reweight(
    fine: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    curvature: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    stiffness: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    limit: typing.SupportsFloat | typing.SupportsIndex,
    momentum: typing.SupportsFloat | typing.SupportsIndex,
    factor: numpy.typing.NDArray[numpy.float32],
    previous: numpy.typing.NDArray[numpy.float32],
    gradient: numpy.typing.NDArray[numpy.float32],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...

MAX_RADIUS: int = 64
