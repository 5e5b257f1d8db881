"""The data as photons, their Poisson loss, and their division into a part to fit and a part to judge by."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum._core import deconvolution as _core
from punctum.deconvolution.operators import Array
from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.support import checks

HELD_OUT = 0.1
"""The share of the photons by which a fit of the others is judged."""

POISSON = (1, 0)
"""The gain and the base of data that are photons."""

_SAMPLE = 1 << 18  # pixels from which the noise is measured
_CHUNK = 1 << 15  # pixels whose intermediate results stay in the cache
_BRIGHTEST = 1e18  # its square is within float32
_DARKEST = 1e-20  # stands for the mean of an empty image
_LEAST_SIGNAL = 1e-3  # of the mean, if the background leaves none
_LEAST_MEAN = 1e-6  # of the data's mean; it keeps the loss finite where a model sends no light
_CLIPPED = 0.01  # the share of the pixels that may stay below zero, and are then set to it

# Measuring the noise.
_SMALLEST_SIDE = 8
_FEWEST_PIXELS = 1024
_ORDER = 4  # of the differences along each axis, which leave almost nothing of a blurred image
_NOISE_GAIN = 70  # the factor by which they multiply the deviation of white noise: (8 choose 4)
_GROUPS = 8
_LEAST_CONTRAST = 1.02  # between the brightest and the darkest group; with less, no slope can be fitted
_WEIGHT_FLOOR = 0.1  # of the mean variance; it keeps the darkest group from deciding the line alone
_LEAST_GAIN = 1e-6  # of the mean level; less is the rounding of an image without noise
_TINY = 1e-25


@dataclass(frozen=True)
class Counts:
    """Packed float32 data whose mean is the model's signal plus `background`, one number or one for each pixel."""

    data: Array
    background: Array
    noise: tuple[float, float] | None = POISSON
    """Gain and base, such that the variance is gain (mean - base). None if it has to be measured."""
    saturated: Array = field(default_factory=lambda: np.empty(0, np.intp))
    """Flat indices of the pixels that had at least their counts."""

    @classmethod
    def of(cls, name: str, image: ArrayLike, camera: Camera | None, background: ArrayLike) -> "Counts":
        """Read noise is added to both the data and the background, which makes their sum nearly Poisson."""
        raw = _checked_pixels(name, image)
        lowest = float(raw.min())
        highest = float(raw.max())
        if not -_BRIGHTEST < lowest <= highest < _BRIGHTEST:
            where = tuple(np.argwhere(~(np.abs(raw) < _BRIGHTEST))[0].tolist())
            fault = f" holds {raw[where]:g} at {where}, but must be finite and below {_BRIGHTEST:g}"
            raise InputError(Argument(name), fault)
        level = checks.numbers("background", background, least=0)
        if level.shape != raw.shape[raw.ndim - level.ndim :]:
            raise InputError(
                Argument("background"), f" has shape {level.shape}, but ", Argument(name), f" has {raw.shape}"
            )

        data = raw
        shift = np.zeros(())
        noise = None
        saturated = np.empty(0, np.intp)
        if camera is not None:
            data = _in_photons(raw, camera)
            lowest = float(data.min())
            shift = camera.read_variance / camera.excess
            if camera.offset is not None and camera.electrons_per_count is not None:
                noise = (camera.excess, 0)
            ceiling = _ceiling(raw, camera)
            if highest >= ceiling:
                saturated = np.flatnonzero(raw >= ceiling)
        if lowest < 0 and not shift.any():  # read noise that nobody stated: clipping it would brighten the dark
            stride = data.size // _SAMPLE | 1  # an odd one, so that it does not keep to a few columns
            shift = np.maximum(-np.quantile(data.flat[::stride], _CLIPPED), 0)
        if lowest < 0 or shift.any():
            data = np.add(data, shift, dtype=np.float32)
            np.maximum(data, 0, out=data)
        level = level + shift
        if level.ndim:
            level = np.broadcast_to(level, raw.shape)
        return cls(data=packed(data), background=packed(level), noise=noise, saturated=saturated)

    @cached_property
    def mean(self) -> float:
        return max(float(self.data.mean()), _DARKEST)

    @property
    def least_mean(self) -> float:
        """A model's mean counts as at least this in each pixel."""
        return _LEAST_MEAN * self.mean

    @property
    def signal(self) -> float:
        """The mean above the background; never 0."""
        return max(self.mean - float(self.background.mean()), _LEAST_SIGNAL * self.mean)

    def loss(self, signal: Array, threads: int) -> float:
        return _core.loss(self.data, signal, self.background, self.least_mean, threads)

    def residual(self, signal: Array, threads: int) -> Array:
        """Returns data / mean - 1, in place of `signal` if it can."""
        signal = packed(signal)
        _core.to_residual(self.data, signal, self.background, self.least_mean, threads)
        signal.flat[self.saturated] = np.maximum(signal.flat[self.saturated], 0)
        return signal

    def misfit(self, signal: Array) -> float:
        """The power of what `signal` leaves unexplained, over that of the noise."""
        gain, base = self._noise_line
        unexplained = np.square(self.data - signal - self.background).mean(dtype=np.float64)
        return float(unexplained / max(gain * (self.mean - base), _TINY))

    @cached_property
    def _noise_line(self) -> tuple[float, float]:
        return self.noise or measure_noise(self.data)

    def thinned(self, rng: np.random.Generator) -> "Counts":
        """Each photon is taken out with probability `HELD_OUT`, so what is left has noise of its own."""
        gain, base = self._noise_line
        kept = self.data.copy()
        for part in np.array_split(kept.reshape(-1), kept.size // _CHUNK + 1):
            photons = np.rint(np.maximum(part - np.float64(base), 0) / gain)
            surplus = gain * (rng.binomial(photons.astype(np.int64), HELD_OUT) - HELD_OUT * photons)
            part[:] = np.maximum((1 - HELD_OUT) * part - surplus, 0)
        return Counts(kept, packed((1 - HELD_OUT) * self.background))

    def held_out_loss(self, whole: "Counts", signal: Array, threads: int) -> float:
        """Up to a constant, the loss of what thinning took from `whole`. The loss is linear in the counts."""
        signal = packed(signal)
        both = _core.loss(whole.data, signal, self.background, self.least_mean, threads)
        return both - self.loss(signal, threads) + HELD_OUT / (1 - HELD_OUT) * float(signal.sum(dtype=np.float64))


def _checked_pixels(name: str, image: ArrayLike) -> Array:
    checks.held(name, getattr(image, "shape", ()))  # before a movie is loaded
    raw = checks.pixels(name, image)
    if raw.size == 0 or raw.ndim == 0:
        raise InputError(Argument(name), f" has shape {raw.shape}, and so no pixels")
    return raw


def _in_photons(raw: Array, camera: Camera) -> Array:
    """Like `Camera.to_photons`, in float32 throughout."""
    checks.instance("camera", camera, Camera, "Camera(100, offset=100, electrons_per_count=0.5)")
    camera.check_maps(raw.shape)
    photons: Array = np.subtract(raw, camera.dark_counts, dtype=np.float32)
    photons *= camera.photons_per_count.astype(np.float32)
    return photons


def _ceiling(raw: Array, camera: Camera) -> float:
    """The counts from which a pixel is saturated."""
    of_type = np.iinfo(raw.dtype).max if raw.dtype.kind in "iu" else np.inf
    return min(of_type, camera.saturation or np.inf)


def packed(array: Any) -> Array:
    """The array as the core reads it, without a copy if it already is so."""
    return np.require(array, np.float32, ["C", "A"])


def measure_noise(images: Array) -> tuple[float, float]:
    """Gain and base from the finest detail, which the optics do not pass. Images too small to tell count as photons."""
    if images.ndim < 2 or min(images.shape[-2:]) < _SMALLEST_SIDE or images.size < _FEWEST_PIXELS:
        return POISSON
    levels, variances = _variance_by_level(images)
    least = max(_LEAST_GAIN * levels.mean(), _TINY)
    has_contrast = levels[-1] > _LEAST_CONTRAST * levels[0] + least
    exceeds_noise = np.ptp(levels) > np.sqrt(variances[0]) / 2
    if has_contrast and exceeds_noise:
        weights = 1 / (variances + _WEIGHT_FLOOR * variances.mean() + least**2)
        gain, intercept = np.polyfit(levels, variances, 1, w=weights)
        if gain > least:
            return float(gain), float(-intercept / gain)
    return max(float(variances.mean() / (levels.mean() + least)), least), 0


def _variance_by_level(images: Array) -> tuple[Array, Array]:
    """The mean and the noise's variance in groups of pixels, from the darkest to the brightest."""
    images = images.reshape(-1, *images.shape[-2:])
    images = images[:: images.size // _SAMPLE or 1]
    variance = (np.diff(np.diff(images, _ORDER, axis=1), _ORDER, axis=2).ravel() / _NOISE_GAIN) ** 2
    level = images
    for _ in range(_ORDER):  # a binomial mean of the pixels that enter each difference
        level = level[:, 1:, 1:] + level[:, 1:, :-1] + level[:, :-1, 1:] + level[:, :-1, :-1]
    level = level.ravel() / 4**_ORDER
    stride = level.size // _CHUNK // 2 | 1
    # The groups go by the level of the nearest patch that shares no pixel, since its own would select for its noise.
    beside = np.roll(level, _ORDER + 1)
    groups = np.array_split(np.argsort(beside[::stride]) * stride, _GROUPS)
    levels = np.array([level[group].mean(dtype=float) for group in groups])
    variances = np.array([variance[group].mean(dtype=float) for group in groups])
    return levels, variances
