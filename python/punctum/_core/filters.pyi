# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = ["MAX_SIDE", "correlate", "resample", "within"]

def correlate(
    images: numpy.ndarray,
    down: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    across: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float32]: ...
def resample(
    images: numpy.ndarray,
    down: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int32], typing.Annotated[numpy.typing.ArrayLike, numpy.float32]
    ],
    across: tuple[
        typing.Annotated[numpy.typing.ArrayLike, numpy.int32], typing.Annotated[numpy.typing.ArrayLike, numpy.float32]
    ],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float32]: ...
def within(
    images: numpy.ndarray,
    down: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    across: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    step: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float32]: ...

MAX_SIDE: int = 131072
