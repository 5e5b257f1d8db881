from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def count_neighbours(
    positions: Sequence[NDArray[np.float64]], radius: float, most: int, threads: int
) -> NDArray[np.int32]: ...
def dbscan(
    positions: Sequence[NDArray[np.float64]], radius: float, min_points: int, threads: int
) -> NDArray[np.int32]: ...
