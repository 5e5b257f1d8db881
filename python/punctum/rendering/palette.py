"""A colour for each channel, which colour-blind readers can tell apart, and a scale of hues for a column."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

HUES = 256

_GREEN_AND_MAGENTA = [(0, 255, 0), (255, 0, 255)]  # white where they overlap
# Okabe and Ito, "Color Universal Design" (2002), without black.
_UNIVERSAL = [
    (86, 180, 233),
    (213, 94, 0),
    (240, 228, 66),
    (0, 158, 115),
    (204, 121, 167),
    (0, 114, 178),
    (230, 159, 0),
]


def channel_colours(count: int) -> NDArray[np.uint8]:
    """Returns RGB as ``[channel, 3]``. Past seven, they are steps along a scale that rises in lightness."""
    if count <= len(_UNIVERSAL):
        colours = _GREEN_AND_MAGENTA if count <= len(_GREEN_AND_MAGENTA) else _UNIVERSAL
        return np.array(colours[:count], np.uint8)
    from matplotlib import colormaps

    return np.asarray(colormaps["viridis"](np.linspace(0.25, 1, count), bytes=True)[:, :3])


def glow(count: int) -> NDArray[np.uint8]:
    """Returns ``[count, 3]``: the colours of a density, from black through red to pale yellow."""
    from matplotlib import colormaps

    return np.asarray(colormaps["inferno"](np.linspace(0, 1, count), bytes=True)[:, :3])


@cache
def hues() -> NDArray[np.float64]:
    """Returns ``[HUES + 1, 3]``: blue through green to red, and then grey for NaN.

    All are bright, since darkness means emptiness.
    """
    from matplotlib import colormaps

    palette = colormaps["turbo"](np.linspace(0.1, 0.9, HUES))[:, :3]
    return np.vstack([palette / palette.max(axis=1, keepdims=True), [0.6] * 3])
