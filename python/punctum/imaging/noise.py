"""Noise laws: what a camera reads, given the mean number of photons in a pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum import _core
from punctum.errors import Argument, InputError, Message, MissingArgument
from punctum.imaging.camera import Camera
from punctum.support import checks
from punctum.support.types import Floats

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
    def read_variance(self) -> Floats:
        return np.zeros(()) if self.name == "poisson" else self.camera.read_variance

    def core_camera(self, shape: tuple[int, ...], dtype: np.dtype[Any] | None = None) -> _core.Camera:
        """The core's camera for images of this shape and pixel type."""
        self.camera.check_maps(shape)
        saturation = np.inf if self.camera.saturation is None else self.camera.saturation
        if dtype is not None and dtype.kind in "iu":
            saturation = min(saturation, np.iinfo(dtype).max)
        offset = _core_map(self.camera.dark_counts)
        scale = _core_map(self.camera.photons_per_count)
        variance = _core_map(self.read_variance)
        return _core.Camera(offset, scale, variance, self.excess, saturation)


def _core_map(values: Floats) -> _core.Map:
    if not values.ndim:
        return _core.Map(float(values))
    stack = values.reshape(-1, *values.shape[-2:]).astype(np.float32)
    median = float(np.median(stack))
    if len(stack) == 1:  # a stride of zero tells the core that all images share the map
        stack = np.broadcast_to(stack, (2, *stack.shape[1:]))
    return _core.Map(median, stack)


def choose_law(noise: str | None, camera: Camera, exact: bool = False) -> Law:
    """The law named, or for None the camera's own: the exact one, or its fast approximation."""
    checks.instance("camera", camera, Camera, "Camera(pixel_size=100)")
    if noise is None:
        return Law(_own_law(camera, exact), camera)
    checks.choice("noise", noise, LAWS)
    if noise == "emccd" and camera.excess == 1:
        need = Message(Argument("noise", noise), " needs a camera with ", Argument("em_gain"), " above 1")
        if camera.em_gain is None:
            raise MissingArgument(need)
        raise InputError(need, ", not ", Argument("em_gain", camera.em_gain))
    return Law(noise, camera)


def _own_law(camera: Camera, exact: bool) -> str:
    if camera.excess > 1:
        return "emccd" if exact else "excess_noise"
    if camera.read_variance.any():
        return "poisson_gaussian" if exact else "shifted_poisson"
    return "poisson"


def draw_counts(expected: Floats, camera: Camera, rng: np.random.Generator, dtype: Any = np.float32) -> NDArray[Any]:
    """What the camera reads for these mean photons, before it rounds to whole counts."""
    photons = rng.poisson(expected).astype(np.float64)
    if camera.excess > 1:
        photons = rng.standard_gamma(photons)
    if camera.read_variance.any():
        photons += np.sqrt(camera.read_variance) * rng.standard_normal(expected.shape)
    counts = camera.dark_counts + photons / camera.photons_per_count
    if camera.saturation is not None:
        counts = np.minimum(counts, camera.saturation)
    return np.asarray(counts, dtype)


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
    counts = checks.numbers("counts", counts)
    expected = checks.numbers("expected", expected, least=0)
    if counts.ndim < 2 or counts.shape[-2:] != expected.shape[-2:]:
        raise InputError(
            Argument("counts"),
            f" of shape {counts.shape} and ",
            Argument("expected"),
            f" of shape {expected.shape} must be images of one size",
        )
    photons = camera.to_photons(counts)
    variance = law.read_variance
    if law.is_exact:
        # Without read noise, an empty pixel has a probability and no density, so the gain does not rescale it.
        is_density = (variance > 0) | (photons != 0)
        log_gain = np.where(is_density, np.log(camera.em_gain or 1), 0)
        per_pixel = _core.exact_log_likelihood(photons, expected, variance, law.excess) - log_gain
    else:
        per_pixel = _core.shifted_poisson_log_likelihood(photons, expected, variance / law.excess, law.excess)
    return per_pixel.sum(axis=(-2, -1))
