"""A cell's own glow: an uneven background that fades."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from punctum.support.types import Floats

_BROAD_GRAINS = 4  # the width of the broad patches, over that of the fine ones
_FADING_SHARE = 0.5  # the rest does not bleach
_LIFETIMES = 3  # of the share that fades, in the length of the movie


@dataclass(frozen=True)
class Haze:
    pattern: Floats
    """An image whose mean is 1."""
    levels: Floats
    """The mean photons a pixel, in each frame."""

    def photons(self, frames: slice = slice(None)) -> NDArray[np.float32]:
        return (self.levels[frames, None, None] * self.pattern).astype(np.float32)


def simulate_haze(
    rng: np.random.Generator, shape: tuple[int, int, int], *, level: float, contrast: float, grain: float
) -> Haze:
    """Patches whose sigma is `grain` pixels, on broader ones, with `level` photons a pixel in the first frame.

    `contrast` is the standard deviation of the pattern's logarithm.
    """
    from scipy.ndimage import gaussian_filter

    def patches(sigma: float) -> Floats:
        field = gaussian_filter(rng.normal(size=shape[1:]), sigma, mode="wrap")
        return np.asarray(field / field.std())

    field = patches(grain) + patches(_BROAD_GRAINS * grain)
    pattern = np.exp(contrast * field / field.std())
    bleached = 1 - np.exp(-_LIFETIMES * np.arange(shape[0]) / shape[0])
    return Haze(pattern=pattern / pattern.mean(), levels=level * (1 - _FADING_SHARE * bleached))
