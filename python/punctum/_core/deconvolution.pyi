# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = ["MOST_EXACT_STATES", "Series", "advance", "in_blocks", "loss", "project_falling", "to_residual"]

class Series:
    def __init__(
        self,
        counts: numpy.typing.NDArray[numpy.float32],
        background: numpy.typing.NDArray[numpy.float32],
        brightness: numpy.typing.NDArray[numpy.float64],
        survival: numpy.typing.NDArray[numpy.float64],
        footprints: numpy.typing.NDArray[numpy.float32],
        overhang: typing.Annotated[collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], "FixedSize(2)"],
    ) -> None: ...
    def exact(
        self,
        most: typing.SupportsInt | typing.SupportsIndex,
        log_prior: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        threads: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[
        numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.int32]
    ]: ...
    def sample(
        self,
        prior: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        moves: typing.SupportsInt | typing.SupportsIndex,
        samples: typing.SupportsInt | typing.SupportsIndex,
        seed: typing.SupportsInt | typing.SupportsIndex,
        progress: collections.abc.Callable[[int], None],
    ) -> tuple[numpy.typing.NDArray[numpy.uint16], numpy.typing.NDArray[numpy.float32]]: ...

def advance(
    estimate: numpy.typing.NDArray[numpy.float32],
    ahead: numpy.typing.NDArray[numpy.float32],
    gradient: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    gain: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    power: typing.SupportsFloat | typing.SupportsIndex,
    floor: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...
def in_blocks(
    work: collections.abc.Callable[[int, int], None],
    size: typing.SupportsInt | typing.SupportsIndex,
    block: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...
def loss(
    counts: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    signal: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    background: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    floor: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> float: ...
def project_falling(
    series: numpy.typing.NDArray[numpy.float64], threads: typing.SupportsInt | typing.SupportsIndex
) -> None: ...
def to_residual(
    counts: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    signal: numpy.typing.NDArray[numpy.float32],
    background: typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
    floor: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> None: ...

MOST_EXACT_STATES: int = 16777216
