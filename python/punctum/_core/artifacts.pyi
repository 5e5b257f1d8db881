from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Image: TypeAlias = NDArray[np.float32]

MAX_RADIUS: int

def mean_shift(image: _Image, radius: float, range: float, threads: int) -> _Image: ...
def deposit(x: NDArray[np.float64], y: NDArray[np.float64], scale: float, image: _Image) -> int: ...
def reweight(
    fine: _Image,
    curvature: _Image,
    stiffness: _Image,
    limit: float,
    momentum: float,
    factor: _Image,
    previous: _Image,
    gradient: _Image,
    threads: int,
) -> None: ...
