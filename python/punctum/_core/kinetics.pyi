import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]

MAX_COMPONENTS: int
MAX_STATES: int

class Mixture:
    parameters: _Floats
    log_likelihood: float
    converged: bool

class Sample:
    def __init__(
        self,
        excess: _Floats,
        count: _Floats,
        complete: NDArray[np.bool_],
        frames: bool,
        lower: float,
        range: float,
        slowest: float,
        fastest: float,
    ) -> None: ...
    def fit(self, components: int) -> list[Mixture]: ...
    def log_likelihood(self, at: _Floats, /) -> tuple[float, _Floats, _Floats]: ...
    def quantity(self, at: _Floats, index: int, /) -> tuple[float, _Floats, _Floats]: ...
    def em_step(self, at: _Floats, /) -> _Floats: ...
    def climb(self, start: _Floats, quantity: int = 0, target: float = 0, stiffness: float = 0) -> Mixture: ...

class FramePaths:
    def __init__(
        self, edges: NDArray[np.int32], nodes: int, ends: int, generator: _Floats, step: float, unlit: float
    ) -> None: ...
    def chances(self) -> _Floats: ...
    def back(self, gradient: _Floats) -> _Floats: ...

def chain_likelihood(
    initial: _Floats, table: _Floats, symbols: NDArray[np.uint16], starts: NDArray[np.int64], threads: int
) -> tuple[float, _Floats]: ...
def decode(
    initial: _Floats,
    table: _Floats,
    symbols: NDArray[np.uint16],
    starts: NDArray[np.int64],
    parts: _Floats,
    threads: int,
) -> NDArray[np.int8]: ...
