# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "SHIFT_BINS",
    "density_sums",
    "likeliest",
    "running_median",
    "smooth",
    "variance",
    "visited",
    "window_shifts",
]

def density_sums(
    positions: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    errors: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    layer: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    time: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    own_time: typing.SupportsFloat | typing.SupportsIndex,
    blur: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(3)"],
    reach: typing.SupportsFloat | typing.SupportsIndex,
    bins: typing.SupportsInt | typing.SupportsIndex,
    periods: typing.SupportsInt | typing.SupportsIndex,
    folds: typing.SupportsInt | typing.SupportsIndex,
    tile: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> typing.Annotated[list[numpy.typing.NDArray[numpy.float64]], "FixedSize(3)"]: ...
def likeliest(
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    readings: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
) -> tuple[float, float, bool]: ...
def running_median(
    values: typing.Annotated[numpy.typing.ArrayLike, numpy.float64], reach: typing.SupportsInt | typing.SupportsIndex
) -> numpy.typing.NDArray[numpy.float64]: ...
def smooth(
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    tension: typing.SupportsFloat | typing.SupportsIndex,
    stiffness: typing.SupportsFloat | typing.SupportsIndex,
    readings: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
) -> numpy.typing.NDArray[numpy.float64]: ...
def variance(
    weights: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    tension: typing.SupportsFloat | typing.SupportsIndex,
    stiffness: typing.SupportsFloat | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float64]: ...
def visited(
    positions: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    layer: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    time: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    least_age: typing.SupportsFloat | typing.SupportsIndex,
    most_age: typing.SupportsFloat | typing.SupportsIndex,
    square: typing.SupportsFloat | typing.SupportsIndex,
    shift: typing.Annotated[collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex], "FixedSize(2)"],
) -> numpy.typing.NDArray[numpy.bool]: ...
def window_shifts(
    positions: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    layer: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    windows: typing.SupportsInt | typing.SupportsIndex,
    lags: collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex],
    reach: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float64]: ...

SHIFT_BINS: int = 41
