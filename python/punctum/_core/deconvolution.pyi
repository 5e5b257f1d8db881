from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

MOST_EXACT_STATES: int

def to_residual(counts: _Array, signal: _Array, background: _Array, floor: float, threads: int) -> None: ...
def loss(counts: _Array, signal: _Array, background: _Array, floor: float, threads: int, /) -> float: ...
def advance(
    estimate: _Array, ahead: _Array, gradient: _Array, gain: _Array, power: float, floor: float, threads: int
) -> None: ...
def in_blocks(work: Callable[[int, int], None], size: int, block: int, threads: int, /) -> None: ...
def project_falling(series: NDArray[np.float64], threads: int) -> None: ...

class Series:
    def __init__(
        self,
        counts: NDArray[np.float32],
        background: NDArray[np.float32],
        brightness: NDArray[np.float64],
        survival: NDArray[np.float64],
        footprints: NDArray[np.float32],
        overhang: tuple[int, ...],
    ) -> None: ...
    def sample(
        self, prior: _Array, moves: int, samples: int, seed: int, progress: Callable[[int], None], /
    ) -> tuple[NDArray[np.uint16], NDArray[np.float32]]: ...
    def exact(self, most: int, log_prior: _Array, threads: int, /) -> tuple[_Array, _Array, _Array]: ...
