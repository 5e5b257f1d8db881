"""The data as photons, their Poisson loss, and their division into a part to fit and a part to judge by."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum._core import deconvolution as _core
from punctum.deconvolution.operators import Array
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.support import checks

HELD_OUT = 0.1
_SAMPLE = 1 << 18  # pixels from which the noise is measured
_CHUNK = 1 << 15
_BRIGHTEST = 1e18  # its square is within float32


@dataclass(frozen=True)
class Counts:
    """Packed float32 data whose mean is the model's signal plus `background`, one number or one for each pixel."""

    data: Array
    background: Array
    noise: tuple[float, float] | None = (1, 0)
    """Gain and base, such that the variance is gain (mean - base). None if it has to be measured."""
    saturated: Array = field(default_factory=lambda: np.empty(0, np.intp))
    """Flat indices of the pixels that had at least their counts."""

    @classmethod
    def of(cls, name: str, image: ArrayLike, camera: Camera | None, background: ArrayLike) -> "Counts":
        """Read noise is added to both the data and the background, which makes their sum nearly Poisson."""
        checks.held(name, getattr(image, "shape", ()))  # before a movie is loaded
        raw = checks.pixels(name, image)
        if raw.size == 0 or raw.ndim == 0:
            raise InputError(f"{name} has shape {raw.shape}, and so no pixels")
        lowest, highest = float(raw.min()), float(raw.max())
        if not -_BRIGHTEST < lowest <= highest < _BRIGHTEST:
            where = tuple(np.argwhere(~(np.abs(raw) < _BRIGHTEST))[0].tolist())
            raise InputError(f"{name} holds {raw[where]:g} at {where}, but must be finite and below {_BRIGHTEST:g}")
        level = checks.numbers("background", background, least=0)
        if level.shape != raw.shape[raw.ndim - level.ndim :]:
            raise InputError(f"background has shape {level.shape}, but {name} has {raw.shape}")
        data, shift, counts = raw, np.zeros(()), cls(raw, level, None)
        if camera is not None:
            checks.instance("camera", camera, Camera, "Camera(100, offset=100, electrons_per_count=0.5)")
            camera.check_maps(raw.shape)
            data = np.subtract(raw, camera.dark_counts, dtype=np.float32)
            data *= camera.photons_per_count.astype(np.float32)
            shift, lowest = camera.read_variance / camera.excess, float(data.min())
            if camera.offset is not None and camera.electrons_per_count is not None:
                counts = replace(counts, noise=(camera.excess, 0))
            ceiling = np.iinfo(raw.dtype).max if raw.dtype.kind in "iu" else np.inf
            if highest >= (ceiling := min(ceiling, camera.saturation or np.inf)):
                counts = replace(counts, saturated=np.flatnonzero(raw >= ceiling))
        if lowest < 0 and not shift.any():  # read noise that nobody stated: clipping it would brighten the dark
            shift = np.maximum(-np.quantile(data.flat[:: data.size // _SAMPLE | 1], 0.01), 0)
        if lowest < 0 or shift.any():
            data = np.add(data, shift, dtype=np.float32)
            np.maximum(data, 0, out=data)
        level = level + shift
        level = np.broadcast_to(level, raw.shape) if level.ndim else level
        return replace(counts, data=packed(data), background=packed(level))

    @cached_property
    def mean(self) -> float:
        return max(float(self.data.mean()), 1e-20)

    @property
    def signal(self) -> float:
        """The mean above the background; never 0."""
        return max(self.mean - float(self.background.mean()), 1e-3 * self.mean)

    def loss(self, signal: Array, threads: int) -> float:
        return _core.loss(self.data, signal, self.background, 1e-6 * self.mean, threads)

    def residual(self, signal: Array, threads: int) -> Array:
        """data / mean - 1, in place of `signal` if it can."""
        signal = packed(signal)
        _core.to_residual(self.data, signal, self.background, 1e-6 * self.mean, threads)
        signal.flat[self.saturated] = np.maximum(signal.flat[self.saturated], 0)
        return signal

    def thinned(self, rng: np.random.Generator) -> "Counts":
        """Each photon is taken out with probability `HELD_OUT`, so what is left has noise of its own."""
        gain, base = self.noise or measure_noise(self.data)
        kept = self.data.copy()
        for part in np.array_split(kept.reshape(-1), kept.size // _CHUNK + 1):
            photons = np.rint(np.maximum(part - np.float64(base), 0) / gain)
            surplus = gain * (rng.binomial(photons.astype(np.int64), HELD_OUT) - HELD_OUT * photons)
            part[:] = np.maximum((1 - HELD_OUT) * part - surplus, 0)
        return Counts(kept, packed((1 - HELD_OUT) * self.background))

    def held_out_loss(self, whole: "Counts", signal: Array, threads: int) -> float:
        """Up to a constant, the loss of what thinning took from `whole`. The loss is linear in the counts."""
        signal = packed(signal)
        both = _core.loss(whole.data, signal, self.background, 1e-6 * self.mean, threads)
        return both - self.loss(signal, threads) + HELD_OUT / (1 - HELD_OUT) * float(signal.sum(dtype=np.float64))


def packed(array: Any) -> Array:
    return np.require(array, np.float32, ["C", "A"])


def measure_noise(images: Array) -> tuple[float, float]:
    """Gain and base from the finest detail, which the optics do not pass. Images too small to tell count as photons."""
    if images.ndim < 2 or min(images.shape[-2:]) < 8 or images.size < 1024:
        return 1, 0
    images = images.reshape(-1, *images.shape[-2:])
    images = images[:: images.size // _SAMPLE or 1]
    fine = (np.diff(np.diff(images, 4, axis=1), 4, axis=2).ravel() / 70) ** 2
    level = images
    for _ in range(4):
        level = level[:, 1:, 1:] + level[:, 1:, :-1] + level[:, :-1, 1:] + level[:, :-1, :-1]
    level = level.ravel() / 4**4
    step = level.size // _CHUNK // 2 | 1
    # Groups by the neighbours' level, since a pixel's own would select for its noise.
    groups = np.array_split(np.argsort(np.roll(level, 5)[::step]) * step, 8)
    levels, variances = (np.array([values[group].mean(dtype=float) for group in groups]) for values in (level, fine))
    least = max(1e-6 * levels.mean(), 1e-25)
    if levels[-1] > 1.02 * levels[0] + least and np.ptp(levels) > np.sqrt(variances[0]) / 2:
        gain, intercept = np.polyfit(levels, variances, 1, w=1 / (variances + 0.1 * variances.mean() + least**2))
        if gain > least:
            return float(gain), float(-intercept / gain)
    return max(float(variances.mean() / (levels.mean() + least)), least), 0
