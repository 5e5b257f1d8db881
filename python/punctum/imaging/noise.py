"""Noise laws: what a camera reads, given the mean number of photons in a pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum import _core
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.support import checks

LAWS = ("poisson", "poisson_gaussian", "emccd", "shifted_poisson", "excess_noise")


@dataclass(frozen=True)
class Law:
    """A noise law on one camera. In photons, a pixel's variance is ``excess * mean + read_variance``."""

    name: str
    camera: Camera

    @property
    def excess(self) -> float:
        return 2.0 if self.name in ("emccd", "excess_noise") else 1.0

    @property
    def is_exact(self) -> bool:
        """Whether it takes more than a shifted and scaled Poisson law."""
        return self.name == "emccd" or (self.name == "poisson_gaussian" and bool(self.read_variance.any()))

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


def choose_law(noise: str | None, camera: Camera, exact: bool = False) -> Law:
    """The law named, or for None the camera's own: the exact one, or its fast approximation."""
    checks.instance("camera", camera, Camera, "Camera(pixel_size=100)")
    if noise is None and camera.excess > 1:
        noise = "emccd" if exact else "excess_noise"
    elif noise is None:
        noise = "poisson" if not camera.read_variance.any() else "poisson_gaussian" if exact else "shifted_poisson"
    if checks.choice("noise", noise, LAWS) == "emccd" and camera.excess == 1:
        raise InputError(f"noise='emccd' needs a camera with an em_gain above 1, not em_gain={camera.em_gain}")
    return Law(noise, camera)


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
        The exact "poisson", "poisson_gaussian" or "emccd", or the approximate "shifted_poisson" or
        "excess_noise". By default, the camera's exact law.

    Returns
    -------
    float or ndarray
        Summed over the last two axes. Densities are per electron at the output amplifier.
    """
    law = choose_law(noise, camera, exact=True)
    counts, expected = checks.numbers("counts", counts), checks.numbers("expected", expected, least=0)
    if counts.ndim < 2 or counts.shape[-2:] != expected.shape[-2:]:
        raise InputError(
            f"counts of shape {counts.shape} and expected of shape {expected.shape} must be images of one size"
        )
    photons, variance = camera.to_photons(counts), law.read_variance
    if law.is_exact:
        is_density = (variance > 0) | (photons != 0)
        each = _core.exact_log_likelihood(photons, expected, variance, law.excess) - is_density * np.log(
            camera.em_gain or 1
        )
    else:
        each = _core.shifted_poisson_log_likelihood(photons, expected, variance / law.excess, law.excess)
    return each.sum(axis=(-2, -1))
