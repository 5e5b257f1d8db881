# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

__all__: list[str] = ["JumpTally", "Linker", "jump_likelihood", "local_shares"]

class JumpTally:
    @property
    def axial_information(self) -> float: ...
    @property
    def axial_score(self) -> float: ...
    @property
    def evidence(self) -> float: ...
    @property
    def lateral_information(self) -> float: ...
    @property
    def lateral_score(self) -> float: ...
    @property
    def links(self) -> float: ...
    @property
    def squares(self) -> float: ...

class Linker:
    def __init__(
        self,
        positions: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
        errors: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
        frames: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
        density: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        kinds: collections.abc.Sequence[
            tuple[
                typing.SupportsInt | typing.SupportsIndex,
                typing.SupportsFloat | typing.SupportsIndex,
                typing.SupportsFloat | typing.SupportsIndex,
                typing.SupportsFloat | typing.SupportsIndex,
            ]
        ],
        reaches: collections.abc.Sequence[typing.SupportsFloat | typing.SupportsIndex],
        most_strangers: typing.SupportsFloat | typing.SupportsIndex,
        least_odds: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...
    def drawn(self, seed: typing.SupportsInt | typing.SupportsIndex) -> numpy.typing.NDArray[numpy.int32]: ...
    def likeliest(
        self,
    ) -> tuple[
        numpy.typing.NDArray[numpy.int32], numpy.typing.NDArray[numpy.int32], numpy.typing.NDArray[numpy.float64]
    ]: ...
    def log_total_odds(self) -> float: ...
    def propagate(self, sweeps: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def reweigh(
        self,
        kinds: collections.abc.Sequence[
            tuple[
                typing.SupportsInt | typing.SupportsIndex,
                typing.SupportsFloat | typing.SupportsIndex,
                typing.SupportsFloat | typing.SupportsIndex,
                typing.SupportsFloat | typing.SupportsIndex,
            ]
        ],
    ) -> None: ...
    def tally(self, is_counted: typing.Annotated[numpy.typing.ArrayLike, numpy.bool]) -> list[JumpTally]: ...

def jump_likelihood(
    positions: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    errors: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float64]],
    frames: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    firsts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    lasts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    spreads: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    blur: typing.SupportsFloat | typing.SupportsIndex,
    coherence: typing.SupportsFloat | typing.SupportsIndex,
    lateral_factor: typing.SupportsFloat | typing.SupportsIndex,
    axial_factor: typing.SupportsFloat | typing.SupportsIndex,
) -> tuple[
    numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64]
]: ...
def local_shares(
    columns: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    rows: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    pooled: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float64]: ...
