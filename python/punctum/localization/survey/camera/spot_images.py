"""Images of fitted spots, true enough that only noise is left when they are taken from the frames."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from punctum import _core
from punctum.localization.detections import Detections
from punctum.localization.search import Search
from punctum.localization.survey.camera.photon_transfer import Images
from punctum.localization.survey.width import widths_of
from punctum.simulation.movies import add_images
from punctum.support.types import Floats

_FEWEST_SPOTS, _MOST_SPOTS = 60, 1500  # from which the PSF's departure from a Gaussian is learnt


class SpotImages:
    """Gaussians, plus what the sample's spots have in common beyond that: rings, and the shape of a real core.

    A fit absorbs some of the noise, and the narrower the spot the more. So whatever is estimated here is moved by a
    random draw from its own covariance, which puts just as much back.
    """

    def __init__(self, frames: NDArray[np.generic], spots: Detections, search: Search, learn: bool) -> None:
        self._search, self._rng = search, np.random.default_rng(0)
        self._reach = math.ceil(5 * max(widths_of(search))) + 4 * learn
        self._degree, self._departure = 0, np.zeros((1, (2 * self._reach + 1) ** 2))
        if learn:
            self._learn(frames, spots)

    def draw(self, spots: Detections, first: int, shape: tuple[int, ...]) -> Images:
        """In photons, without background, on frames that begin with number `first`."""
        theta, box = _parameters(spots), (2 * self._search.reach + 1,) * 2
        fisher = _core.fisher(
            spots.model.core, theta, *box, self._search.law.core_camera(box), _core.Precision.float32, 1
        )
        diagonal = np.einsum("nii->ni", fisher)
        diagonal += 1e-3 * diagonal + 1e-12
        theta += np.linalg.solve(np.linalg.cholesky(fisher).mT, self._rng.standard_normal((*theta.shape, 1)))[..., 0]
        images = self._gaussians(spots, theta)
        if self._degree:
            # A few fixed sites do not cover the pixel, and between them the departure would be a guess.
            basis = self._basis(spots)
            seen = np.linalg.norm(basis - basis @ self._covered, axis=1) < 0.1 * np.linalg.norm(basis, axis=1)
            images += ((seen * spots.value("photons"))[:, None] * basis @ self._departure).reshape(images.shape)
        return add_images(shape, images, spots.frame - first, spots.y.astype(int), spots.x.astype(int)).astype(
            np.float32
        )

    def _gaussians(self, spots: Detections, theta: Floats) -> Floats:
        """Each on a square around its own pixel."""
        names, side = spots.model.names, 2 * self._reach + 1
        theta[:, names.index("x")] += spots.left - spots.x.astype(int) + self._reach
        theta[:, names.index("y")] += spots.top - spots.y.astype(int) + self._reach
        theta[:, names.index("background")] = 0
        for name in spots.model.own:
            theta[:, names.index(name)] = np.maximum(theta[:, names.index(name)], spots.value(name) / 2)
        return _core.means(spots.model.core, theta, side, side, _core.Precision.float32, 1)

    def _basis(self, spots: Detections) -> Floats:
        """Polynomials in the place within the pixel."""
        u, v = (np.polynomial.legendre.legvander(2 * (place % 1) - 1, self._degree) for place in (spots.x, spots.y))
        powers = [(i, j) for i in range(self._degree + 1) for j in range(self._degree + 1 - i)]
        return np.stack([u[:, i] * v[:, j] for i, j in powers], axis=1)

    def _learn(self, frames: NDArray[np.generic], spots: Detections) -> None:
        reach, (rows, columns), total = self._reach, frames.shape[1:], len(spots.frame)
        occupied = np.zeros(frames.shape, bool)
        occupied[spots.frame, spots.y.astype(int), spots.x.astype(int)] = True
        inside = (np.minimum(spots.x, columns - spots.x) > reach + 1) & (
            np.minimum(spots.y, rows - spots.y) > reach + 1
        )
        spots = spots.where(inside & (np.cumsum(inside) <= _MOST_SPOTS))
        if len(spots.frame) < _FEWEST_SPOTS:
            return

        def around(images: NDArray[np.generic], spots: Detections) -> NDArray[Any]:
            windows = sliding_window_view(images, (2 * reach + 1,) * 2, axis=(1, 2))
            return np.asarray(windows[spots.frame, spots.y.astype(int) - reach, spots.x.astype(int) - reach])

        spots = spots.where(np.count_nonzero(around(occupied, spots), axis=(1, 2)) == 1)
        counts, steps = around(frames, spots), np.arange(-reach, reach + 1)
        rest = self._search.camera.to_photons(counts) - self._gaussians(spots, _parameters(spots))
        rim = np.abs(steps[:, None]).clip(np.abs(steps)) == reach
        root = np.sqrt(spots.value("photons"))[:, None]
        rest = (rest - np.median(rest[:, rim], axis=1)[:, None, None]).reshape(len(rest), rim.size) / root
        usable = np.isfinite(rest).all(axis=1) & (counts.max(axis=(1, 2)) < (self._search.camera.saturation or np.inf))
        if np.count_nonzero(usable) < _FEWEST_SPOTS:
            return
        size = np.abs(rest - np.median(rest[np.flatnonzero(usable)[:200]], axis=0)).sum(
            axis=1
        )  # a hidden neighbour makes it large
        alone = usable & (size < 1.5 * np.quantile(size[usable], 0.3))
        self._degree = min(max(int(math.sqrt(np.count_nonzero(alone) / 10)) - 1, 2), 5)
        basis, rest = (root * self._basis(spots))[alone], rest[alone]
        solver = np.linalg.pinv(basis, 0.03)
        self._covered = solver @ basis
        rank = round(np.trace(self._covered))
        left = rest - basis @ (solver @ rest)
        explained = np.sum((rest - left) ** 2, axis=0) / rank
        if np.mean(explained / (np.sum(left**2, axis=0) / (len(rest) - rank) + 1e-12)) < 1.3:
            self._degree = 0  # no more than noise would give: the PSF is Gaussian
            return
        put_back = math.sqrt(max(2 * len(rest) / total - 1, 0))  # the other spots gain as much noise as these lose
        self._departure = solver @ (rest + put_back * left * self._rng.choice([-1, 1], (len(left), 1)))


def _parameters(spots: Detections) -> Floats:
    return np.stack([spots.value(name) for name in spots.model.names], axis=-1).astype(np.float64)
