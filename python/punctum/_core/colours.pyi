# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = ["MOST_DYES", "fit_mixture", "gains_of_peaks", "judge_rows"]

def fit_mixture(
    ratios: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    variances: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    dyes: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    floor_width: typing.SupportsFloat | typing.SupportsIndex,
    shares_spread: bool,
) -> tuple[numpy.typing.NDArray[numpy.float64], float, float]: ...
def gains_of_peaks(
    ratios: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    variances: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    dyes: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    floor_width: typing.SupportsFloat | typing.SupportsIndex,
    places: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    shares: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
) -> numpy.typing.NDArray[numpy.float64]: ...
def judge_rows(
    ratios: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    variances: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    dyes: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    floor_width: typing.SupportsFloat | typing.SupportsIndex,
    confidence: typing.SupportsFloat | typing.SupportsIndex,
    farthest: typing.SupportsFloat | typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[numpy.int8], numpy.typing.NDArray[numpy.float64]]: ...

MOST_DYES: int = 8
