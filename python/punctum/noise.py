"""Noise laws: what a camera reads, given the mean number of photons in a pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum import _checks, _core
from punctum.camera import Camera

LAWS = ("poisson", "shifted_poisson", "excess_noise")


@dataclass(frozen=True)
class Law:
    """A noise law on one camera. In photons, a pixel's variance is ``excess * mean + read_variance``."""

    name: str
    camera: Camera

    @property
    def excess(self) -> float:
        return 2.0 if self.name == "excess_noise" else 1.0

    @property
    def read_variance(self) -> NDArray[np.float64]:
        return np.zeros(()) if self.name == "poisson" else self.camera.read_variance

    def core_camera(self, shape: tuple[int, ...], dtype: np.dtype[Any] | None = None) -> _core.Camera:
        """For images of this shape and pixel type."""
        self.camera.check_maps(shape)
        saturation = np.inf if self.camera.saturation is None else self.camera.saturation
        if dtype is not None and dtype.kind in "iu":
            saturation = min(saturation, np.iinfo(dtype).max)
        offset, scale, variance = map(
            _map, (self.camera.dark_counts, self.camera.photons_per_count, self.read_variance)
        )
        return _core.Camera(offset, scale, variance, self.excess, saturation)


def _map(values: NDArray[np.float64]) -> _core.Map:
    if not values.ndim:
        return _core.Map(float(values))
    stack = values.reshape(-1, *values.shape[-2:]).astype(np.float32)
    shared = len(stack) == 1
    return _core.Map(float(np.median(stack)), np.broadcast_to(stack, (2, *stack.shape[1:])) if shared else stack)


def choose_law(noise: str | None, camera: Camera) -> Law:
    """The law named, or for None the one that suits the camera."""
    _checks.instance("camera", camera, Camera, "Camera(pixel_size=100)")
    if noise is None:
        noise = "excess_noise" if camera.excess > 1 else "shifted_poisson" if camera.read_variance.any() else "poisson"
    return Law(_checks.choice("noise", noise, LAWS), camera)


def draw_counts(expected: NDArray[np.float64], camera: Camera, rng: np.random.Generator) -> NDArray[np.float32]:
    """What the camera reads for these mean photons, before it rounds to whole counts."""
    photons = rng.poisson(expected).astype(np.float64)
    if camera.excess > 1:
        photons = rng.standard_gamma(photons)
    if camera.read_variance.any():
        photons += np.sqrt(camera.read_variance) * rng.standard_normal(expected.shape)
    counts = camera.dark_counts + photons / camera.photons_per_count
    return np.asarray(counts if camera.saturation is None else np.minimum(counts, camera.saturation), np.float32)


def log_likelihood(counts: ArrayLike, expected: ArrayLike, camera: Camera, noise: str | None = None) -> Any:
    """Natural logarithm of the likelihood of images, constants included.

    Parameters
    ----------
    counts : array_like, shape (..., rows, columns)
        As the camera recorded them.
    expected : array_like, shape (..., rows, columns)
        Mean photons per pixel, as from `expected_image`. It broadcasts against `counts`.
    noise : str, optional
        "poisson", "shifted_poisson" or "excess_noise". By default, the one that suits the camera.

    Returns
    -------
    float or ndarray
        Summed over the last two axes.
    """
    law = choose_law(noise, camera)
    counts, expected = _checks.numbers("counts", counts), _checks.numbers("expected", expected, least=0)
    if counts.ndim < 2 or counts.shape[-2:] != expected.shape[-2:]:
        raise ValueError(
            f"counts of shape {counts.shape} and expected of shape {expected.shape} must be images of one size"
        )
    shift = law.read_variance / law.excess
    return _core.shifted_poisson_log_likelihood(camera.to_photons(counts), expected, shift, law.excess).sum(
        axis=(-2, -1)
    )
