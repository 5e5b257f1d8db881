"""What the camera would see of the reconstruction: blur, shift and binning in one banded step."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from punctum.artifacts.fine_grid import FINE
from punctum.support.filters import Band, Image, band, resample
from punctum.support.types import Floats

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
NARROWEST = 0.3  # sigma, in wide-field pixels
_GRID_VARIANCE = 1 / (6 * FINE**2)  # the blur that the fine grid has added already
_REACH = 3.5  # in standard deviations; under 0.05% of a Gaussian lies beyond


class _Axis:
    """The weights of a pixel-integrated Gaussian, by the lag of a wide-field pixel behind a fine one."""

    def __init__(self, length: int, sigma: float, shift: float) -> None:
        self.length = length
        self.width = math.sqrt(max(sigma, NARROWEST) ** 2 - _GRID_VARIANCE)
        self.reach = math.ceil(FINE * (_REACH * self.width + abs(shift) + 1))
        lower = (np.arange(-self.reach, self.reach + 1) - 0.5) / FINE - shift
        self.edges = np.stack([lower, lower + 1]) / self.width

    def _weights(self, at_edges: Floats, wide: Any, fine: Any) -> NDArray[Any]:
        taps = np.zeros(at_edges.shape[1] + 2, np.float32)
        taps[1:-1] = at_edges[1] - at_edges[0]
        # The sample goes on past the edge of the field; its mirror image stands in for that.
        sources = fine, -1 - fine, 2 * FINE * self.length - 1 - fine
        return np.asarray(sum(taps.take(FINE * wide + self.reach + 1 - at, mode="clip") for at in sources))

    def _band(self, at_edges: Floats) -> Band:
        starts = FINE * np.arange(self.length) - self.reach
        width = 2 * self.reach + FINE
        return band(starts, width, FINE * self.length, lambda wide, fine: self._weights(at_edges, wide, fine))

    @cached_property
    def forward(self) -> Band:
        return self._band(ndtr(self.edges))

    @cached_property
    def backward(self) -> Band:
        starts = (np.arange(FINE * self.length) - self.reach) // FINE
        width = 2 * self.reach // FINE + 2
        return band(starts, width, self.length, lambda fine, wide: self._weights(ndtr(self.edges), wide, fine))

    def slopes(self) -> tuple[Band, Band]:
        """The derivatives by the shift and by the width."""
        slope = -np.exp(-0.5 * self.edges**2) / (math.sqrt(2 * math.pi) * self.width)
        return self._band(slope), self._band(slope * self.edges)


class Projection:
    """From the fine grid to a wide-field image of `shape`. `sigma` and `shift` (down, across) are in its pixels."""

    def __init__(self, shape: tuple[int, ...], sigma: float, shift: tuple[float, float], threads: int) -> None:
        self._down = _Axis(shape[0], sigma, shift[0])
        self._across = _Axis(shape[1], sigma, shift[1])
        self._threads = threads

    def __call__(self, fine: Image) -> Image:
        return resample(fine, self._down.forward, self._across.forward, self._threads)

    def transposed(self, wide: Image) -> Image:
        return resample(wide, self._down.backward, self._across.backward, self._threads)

    def slopes(self, fine: Image) -> list[Image]:
        """The derivatives of the projection by the shift down, the shift across and the width."""

        def project(down: Band, across: Band) -> Image:
            return resample(fine, down, across, self._threads)

        down = self._down.forward
        across = self._across.forward
        down_by_shift, down_by_width = self._down.slopes()
        across_by_shift, across_by_width = self._across.slopes()
        return [
            project(down_by_shift, across),
            project(down, across_by_shift),
            project(down_by_width, across) + project(down, across_by_width),
        ]
