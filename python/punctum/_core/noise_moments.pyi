# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "LEAK_CLASSES",
    "SUMS",
    "VARIANCE_CLASSES",
    "add",
    "add_dark_powers",
    "remove_trends",
    "sum_lit_residuals",
    "survey_frames",
]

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
def add_dark_powers(
    frames: numpy.ndarray,
    base: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    shifts: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    threads: typing.SupportsInt | typing.SupportsIndex,
    powers: numpy.typing.NDArray[numpy.float64],
    highest: numpy.typing.NDArray[numpy.float32],
) -> None: ...
def remove_trends(
    frames: numpy.ndarray,
    offset: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    trend: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
) -> tuple[numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.float32]]: ...
def sum_lit_residuals(
    residuals: numpy.typing.NDArray[numpy.float32],
    share: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    scale: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
) -> numpy.typing.NDArray[numpy.float32]: ...
def survey_frames(
    frames: numpy.ndarray, threads: typing.SupportsInt | typing.SupportsIndex
) -> tuple[numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.int64]]: ...

LEAK_CLASSES: int = 8
SUMS: int = 12
VARIANCE_CLASSES: int = 56
