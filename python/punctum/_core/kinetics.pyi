# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "MAX_COMPONENTS",
    "MAX_DYES",
    "MAX_STATES",
    "FramePaths",
    "Mixture",
    "Sample",
    "chain_likelihood",
    "decode",
    "decode_dyes",
]

class Mixture:
    @property
    def converged(self) -> bool: ...
    @property
    def log_likelihood(self) -> float: ...
    @property
    def parameters(self) -> numpy.typing.NDArray[numpy.float64]: ...

class Sample:
    def __init__(
        self,
        excess: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        count: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        complete: typing.Annotated[numpy.typing.ArrayLike, numpy.bool],
        frames: bool,
        lower: typing.SupportsFloat | typing.SupportsIndex,
        range: typing.SupportsFloat | typing.SupportsIndex,
        slowest: typing.SupportsFloat | typing.SupportsIndex,
        fastest: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...
    def climb(
        self,
        start: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        quantity: typing.SupportsInt | typing.SupportsIndex = 0,
        target: typing.SupportsFloat | typing.SupportsIndex = 0,
        stiffness: typing.SupportsFloat | typing.SupportsIndex = 0,
    ) -> Mixture: ...
    def em_step(
        self, at: typing.Annotated[numpy.typing.ArrayLike, numpy.float64]
    ) -> numpy.typing.NDArray[numpy.float64]: ...
    def fit(self, components: typing.SupportsInt | typing.SupportsIndex) -> list[Mixture]: ...
    def log_likelihood(
        self, at: typing.Annotated[numpy.typing.ArrayLike, numpy.float64]
    ) -> tuple[float, numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64]]: ...
    def quantity(
        self,
        at: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        index: typing.SupportsInt | typing.SupportsIndex,
    ) -> tuple[float, numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64]]: ...

class FramePaths:
    def __init__(
        self,
        edges: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
        nodes: typing.SupportsInt | typing.SupportsIndex,
        ends: typing.SupportsInt | typing.SupportsIndex,
        generator: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"],
        step: typing.SupportsFloat | typing.SupportsIndex,
        unlit: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...
    def back(
        self, gradient: typing.Annotated[numpy.typing.ArrayLike, numpy.float64, "[m, n]"]
    ) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...
    def chances(self) -> typing.Annotated[numpy.typing.NDArray[numpy.float64], "[m, n]"]: ...

def chain_likelihood(
    initial: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    table: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    symbols: numpy.typing.NDArray[numpy.uint16],
    starts: numpy.typing.NDArray[numpy.int64],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[float, numpy.typing.NDArray[numpy.float64]]: ...
def decode(
    initial: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    table: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    symbols: numpy.typing.NDArray[numpy.uint16],
    starts: numpy.typing.NDArray[numpy.int64],
    parts: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.int8]: ...
def decode_dyes(
    values: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    starts: numpy.typing.NDArray[numpy.int64],
    units: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    peaks: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    dark_variance: typing.SupportsFloat | typing.SupportsIndex,
    variance_per_signal: typing.SupportsFloat | typing.SupportsIndex,
    spread: typing.SupportsFloat | typing.SupportsIndex,
    darkening: typing.SupportsFloat | typing.SupportsIndex,
    relighting: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[numpy.int8], numpy.typing.NDArray[numpy.float64]]: ...

MAX_COMPONENTS: int = 4
MAX_DYES: int = 100
MAX_STATES: int = 6
