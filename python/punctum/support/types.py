"""Names for the types that many signatures share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

Pixels = NDArray[Any]
"""Images as a camera recorded them, in any of the types that the core reads."""

Progress = Callable[[int, int | None], None]
"""Is told now and then how many steps of a job are done, and their total if it is known."""
