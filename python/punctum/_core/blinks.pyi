# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = ["Blinks", "link"]

class Blinks:
    def add_up(
        self,
        values: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        errors: typing.Annotated[numpy.typing.ArrayLike, numpy.float64] | None = None,
    ) -> tuple[numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64]]: ...
    @property
    def blink(self) -> numpy.typing.NDArray[numpy.int32]: ...
    @property
    def detections(self) -> numpy.typing.NDArray[numpy.int32]: ...
    @property
    def first_row(self) -> numpy.typing.NDArray[numpy.int32]: ...
    @property
    def last_row(self) -> numpy.typing.NDArray[numpy.int32]: ...
    @property
    def previous(self) -> numpy.typing.NDArray[numpy.int32]: ...
    @property
    def row(self) -> numpy.typing.NDArray[numpy.int32]: ...

def link(
    positions: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    errors: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    frames: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    reach: typing.SupportsFloat | typing.SupportsIndex,
    chi_square: typing.SupportsFloat | typing.SupportsIndex,
    least_lag: typing.SupportsInt | typing.SupportsIndex,
    most_lag: typing.SupportsInt | typing.SupportsIndex,
    longest: typing.SupportsInt | typing.SupportsIndex,
) -> Blinks: ...
