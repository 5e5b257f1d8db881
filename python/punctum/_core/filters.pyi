from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Band: TypeAlias = tuple[NDArray[np.int32], NDArray[np.float32]]

MAX_SIDE: int

def correlate(images: NDArray[Any], down: ArrayLike, across: ArrayLike, threads: int) -> NDArray[np.float32]: ...
def resample(images: NDArray[Any], down: _Band, across: _Band, threads: int) -> NDArray[np.float32]: ...
def within(images: NDArray[Any], down: ArrayLike, across: ArrayLike, step: int) -> NDArray[np.float32]: ...
