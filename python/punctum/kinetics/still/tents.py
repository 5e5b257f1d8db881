"""A smooth background: bilinear tents on a grid of knots. Sums over them are taken along one axis at a time."""

import numpy as np
from scipy import sparse

from punctum.support.types import Floats, Indices, Pixels


class Tents:
    """`shapes` holds their values, as (pixels, knots)."""

    def __init__(self, frame_shape: tuple[int, int], spacing: float) -> None:
        self._down, self._across = (_along(length, spacing) for length in frame_shape)
        self.shapes = sparse.kron(sparse.csr_array(self._down), sparse.csr_array(self._across), format="csr")

    def sums(self, frames: Pixels) -> Floats:
        """Of each frame under each tent, as (knots, frames)."""
        sums = self._down.T @ (frames @ self._across)
        return np.asarray(sums.reshape(len(frames), -1).T)

    def overlaps(self, weights: Floats) -> sparse.coo_array:
        """The sum of an image of weights under the product of each two tents, as (knots, knots)."""
        (top, bottom, down), (left, right, across) = _products(self._down), _products(self._across)
        width = self._across.shape[1]
        knots = np.add.outer(top * width, left).ravel(), np.add.outer(bottom * width, right).ravel()
        return sparse.coo_array(((down.T @ weights @ across).ravel(), knots))


def _along(length: int, spacing: float) -> Floats:
    """The tents of one axis, as (pixels, knots)."""
    knots = np.linspace(0, length, max(round(length / spacing), 1) + 1)
    return np.asarray(np.maximum(1 - np.abs(np.arange(length)[:, None] + 0.5 - knots) / knots[1], 0))


def _products(tents: Floats) -> tuple[Indices, Indices, Floats]:
    """The pairs of knots whose tents meet, and their products as (pixels, pairs)."""
    knots = np.arange(tents.shape[1])
    first, second = np.nonzero(np.abs(knots[:, None] - knots) <= 1)
    return first, second, tents[:, first] * tents[:, second]
