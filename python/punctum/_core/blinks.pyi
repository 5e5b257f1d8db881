from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

class Blinks:
    row: NDArray[np.int32]
    previous: NDArray[np.int32]
    blink: NDArray[np.int32]
    first_row: NDArray[np.int32]
    last_row: NDArray[np.int32]
    detections: NDArray[np.int32]
    def add_up(
        self, values: NDArray[np.float64], errors: NDArray[np.float64] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...

def link(
    positions: Sequence[NDArray[np.float64]],
    errors: Sequence[NDArray[np.float64]],
    frames: NDArray[np.int64],
    reach: float,
    chi_square: float,
    least_lag: int,
    most_lag: int,
    longest: int,
) -> Blinks: ...
