"""Each pixel's mean and noise in the dark."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from punctum._core import noise_moments as core
from punctum.errors import InputError
from punctum.localization.source import Source
from punctum.sensors.reader import Reader
from punctum.support.robust import median
from punctum.support.types import Floats, Pixels

FEWEST_FRAMES = 10

_FIRST_LOOK = 5  # frames, spread over the movie
_ODD_LEVEL = 2  # times the noise; a frame whose mean is further from the others' is blank, or has seen light
_MOST_ODD_FRAMES = 0.1
_MOST_CLIPPED = 0.02  # of the readings, at zero; so many lower the noise by 2%
_MOST_CORRELATION = 0.15  # of diagonal neighbours; spots give more, and the stripes of a readout give none
_WINDOW = 256  # pixels along each side, on which that is measured
_CORRELATED_FRAMES = 32  # about so many, spread over the movie
_CHANCE = 1e-8  # of a reading that is taken for a cosmic ray, under Gaussian noise


@dataclass(frozen=True, kw_only=True)
class Dark:
    """The moments of each pixel's readings, in counts, without the changes that all pixels share."""

    mean: Floats
    variance: Floats
    third_moment: Floats
    frames: int
    """How many were used."""
    left_out: int

    @cached_property
    def typical_variance(self) -> float:
        return median(self.variance)


def measure_dark(source: Source, reader: Reader) -> Dark:
    count = len(source.stored)
    if count < FEWEST_FRAMES:
        raise InputError(f"{count} dark frame(s) are too few; record at least {FEWEST_FRAMES}, and better 1,000")
    spread = np.linspace(0, count - 1, _FIRST_LOOK).astype(int)
    first = np.nan_to_num(np.concatenate([source.read(frame, frame + 1) for frame in spread]).astype(np.float32))
    sums = _Sums(np.median(first, axis=0))
    usual_level = np.median(first.mean(axis=(1, 2), dtype=np.float64))
    noise = np.median(np.diff(first, axis=0).std(axis=(1, 2))) / np.sqrt(2)

    correlations = []
    clipped = 0
    for block in reader.blocks(source):
        levels, zeros = core.survey_frames(block, reader.threads)
        shifts = levels - usual_level
        is_usual = np.abs(shifts) <= _ODD_LEVEL * noise
        if is_usual.any():
            usual = block if is_usual.all() else block[is_usual]
            sums.add(usual, shifts[is_usual], reader.threads)
            correlations += _diagonal_correlations(usual[:: count // _CORRELATED_FRAMES + 1], sums.base)
            clipped += int(zeros[is_usual].sum()) if usual.dtype.kind == "u" else 0

    if sums.frames < (1 - _MOST_ODD_FRAMES) * count:
        raise InputError("the brightness changes from frame to frame, so these are no dark frames; cover the camera")
    if np.median(correlations) > _MOST_CORRELATION:
        raise InputError("neighbouring pixels change together, so these frames hold light, or were smoothed")
    dark = sums.moments(left_out=count - sums.frames)
    if not dark.typical_variance > 0:
        raise InputError("the frames have no noise; give the camera's raw frames, in its own bit depth")
    if clipped > _MOST_CLIPPED * sums.frames * dark.mean.size:
        raise InputError("the noise is cut off at zero; raise the camera's offset, or turn off its subtraction")
    return dark


class _Sums:
    """The powers of each pixel's readings less `base`, which keeps them small. Its highest is kept apart."""

    def __init__(self, base: Pixels) -> None:
        self.base = base
        self.frames = 0
        self._shift = 0.0
        self._powers = np.zeros((3, *base.shape))
        self._highest = np.full(base.shape, -np.inf, np.float32)

    def add(self, block: Pixels, shifts: Floats, threads: int) -> None:
        self.frames += len(shifts)
        self._shift += float(shifts.sum())
        core.add_dark_powers(block, self.base, shifts.astype(np.float32), threads, self._powers, self._highest)

    def moments(self, left_out: int) -> Dark:
        """A pixel's highest reading is left out if it is a cosmic ray's."""
        whole = _central(self._powers + np.cumprod([self._highest] * 3, axis=0, dtype=np.float64), self.frames)
        rest = _central(self._powers, self.frames - 1)
        mean, variance, _ = rest
        noise = np.sqrt(np.maximum(variance, median(whole[1])))
        is_hit = self._highest - mean > -special.stdtrit(self.frames - 2, _CHANCE) * noise
        mean, variance, third = np.where(is_hit, rest, whole)
        mean += self.base + self._shift / self.frames
        return Dark(mean=mean, variance=variance, third_moment=third, frames=self.frames, left_out=left_out)


def _central(powers: Floats, count: int) -> Floats:
    """The mean, and the second and third moments about it, without bias."""
    mean = powers[0] / count
    second = np.maximum(powers[1] - count * mean**2, 0) / (count - 1)
    third = (powers[2] - mean * (3 * powers[1] - 2 * count * mean**2)) * count / ((count - 1) * (count - 2))
    return np.stack([mean, second, third])


def _diagonal_correlations(block: Pixels, base: Pixels) -> list[float]:
    """One for each frame, in the middle of the field."""
    window = tuple(slice(max(side - _WINDOW, 0) // 2, (side + _WINDOW) // 2) for side in base.shape)
    values = np.subtract(block[:, *window], base[window], dtype=np.float32)
    values -= values.mean(axis=(1, 2), keepdims=True)
    shared = np.einsum("fyx,fyx->f", values[:, 1:, 1:], values[:, :-1, :-1])
    return list(shared / np.maximum(np.einsum("fyx,fyx->f", values, values), np.finfo(np.float32).tiny))
