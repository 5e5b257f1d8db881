from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def coincidences(
    positions: Sequence[NDArray[np.float64]],
    layer: NDArray[np.int64],
    layers: int,
    lags: Sequence[int],
    reach: float,
    bins: int,
    threads: int,
) -> NDArray[np.float32]: ...
def density_sums(
    positions: Sequence[NDArray[np.float64]],
    errors: Sequence[NDArray[np.float64]],
    layer: NDArray[np.int64],
    time: NDArray[np.float64],
    own_time: float,
    blur: Sequence[float],
    reach: float,
    bins: int,
    periods: int,
    folds: int,
    tile: float,
    threads: int,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def smooth(
    weights: NDArray[np.float64], tension: float, stiffness: float, readings: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def variance(weights: NDArray[np.float64], tension: float, stiffness: float) -> NDArray[np.float64]: ...
def evidence(
    weights: NDArray[np.float64],
    tension: NDArray[np.float64],
    stiffness: NDArray[np.float64],
    readings: NDArray[np.float64],
) -> NDArray[np.float64]: ...
