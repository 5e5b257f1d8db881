from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

GAUSSIAN_REACH: float
LONGEST_SIDE: int

def render(
    positions: Sequence[NDArray[np.float64]],
    widths: Sequence[NDArray[np.float64]],
    weights: NDArray[np.float64] | None,
    size: Sequence[int],
    origin: Sequence[float],
    step: Sequence[float],
    threads: int,
) -> NDArray[np.float32]: ...
def fold(
    positions: Sequence[NDArray[np.float64]],
    halves: NDArray[np.int64],
    weights: NDArray[np.float64],
    pixel: float,
    angle: float,
    bits: int,
) -> NDArray[np.float32]: ...
def rows_within(
    positions: Sequence[NDArray[np.float64]], bounds: Sequence[Sequence[float]], rows: NDArray[np.intp]
) -> int: ...
def tally(
    positions: Sequence[NDArray[np.float64]],
    slab: Sequence[float],
    codes: NDArray[np.uint16] | None,
    kinds: int,
    palette: NDArray[np.float32] | None,
    size: Sequence[int],
    origin: Sequence[float],
    step: Sequence[float],
) -> NDArray[np.float32]: ...
