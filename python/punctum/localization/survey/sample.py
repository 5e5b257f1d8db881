"""The frames on which the camera and the PSF are measured."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from punctum._core import filters
from punctum.localization.source import Source
from punctum.support.types import Pixels

_RUN = 8  # successive frames; their differences cancel fixed patterns
_WHOLE_PIXELS = 2**22  # a movie up to this size may be taken whole


@dataclass(frozen=True)
class Sample:
    """Runs of successive frames, spread evenly over the movie."""

    frames: Pixels
    run: int
    whole: bool
    """Whether it is the whole movie."""


def draw_sample(source: Source, pixels: float) -> Sample:
    """About `pixels` pixels, but never under two runs of three frames."""
    length = source.sampled
    wanted = max(math.ceil(pixels / math.prod(source.frame_shape)), 6)
    if length <= 1.5 * wanted and length * math.prod(source.frame_shape) <= _WHOLE_PIXELS:
        return Sample(source.read(0, length), length, True)
    run = min(max(wanted // 4, 3), _RUN, length)
    runs = min(max(wanted // run, 2), length // run)
    starts = ((np.arange(runs) + 0.5) * (length / runs) - run / 2).astype(int)
    frames = np.concatenate([source.read(start, start + run) for start in starts])
    return Sample(frames, run, length - len(frames) < run)


def find_saturation(frames: Pixels) -> float | None:
    """The level at which the camera clips, if the pixels pile up there."""
    top = np.fmax.reduce(frames, axis=None)
    if np.isposinf(top):
        frames = np.where(np.isinf(frames), np.nan, frames)
        top = np.fmax.reduce(frames, axis=None)
    if not np.isfinite(top) or top <= 0:
        return None
    near = frames[frames >= float(top) - min(20, 0.02 * float(top))]
    clipped = np.count_nonzero(near == top)
    piles_up = clipped >= 4 and clipped > len(near) / 2 and top > 30 + np.nanmean(frames[:, ::4, ::4])
    return float(top) if piles_up else None


def is_padded(frames: Pixels) -> bool:
    """Whether zeros stand apart from all real counts, as where a movie was registered, stitched or masked."""
    values = frames[:, ::3, ::3]
    real = values[values > 0]
    if len(real) < 100 or not np.any(frames == 0) or np.any(values < 0):
        return False
    real = real[:: len(real) // 50_000 + 1]
    lowest, low = np.quantile(real, [0.001, 0.05])
    return bool(lowest > low - lowest and len(np.unique(real[real <= 2 * lowest])) >= 5)


def readable(frames: Pixels, saturation: float | None) -> NDArray[np.float32]:
    """A float copy, with NaN for pixels that hold no measurement: clipped ones, and frames of one value."""
    counts = frames.astype(np.float32, order="C")
    ceiling = np.iinfo(frames.dtype).max if frames.dtype.kind in "iu" else 1e15
    flat = counts.reshape(len(counts), -1)
    highest, lowest = np.fmax.reduce(flat, axis=1), np.fmin.reduce(flat, axis=1)
    if not max(highest.max(), -lowest.min()) < min(ceiling, saturation or ceiling):
        counts[np.abs(counts) >= min(ceiling, saturation or ceiling)] = np.nan
    flat[highest == lowest] = np.nan
    return counts


def correlate(
    images: NDArray[np.float32], down: NDArray[np.float64], across: NDArray[np.float64] | None = None, step: int = 1
) -> NDArray[np.float32]:
    """Wherever the taps fit. By default, the same taps serve both axes."""
    if min(images.shape[1:]) < len(down):
        return np.empty((len(images), 0, 0), np.float32)
    across = down if across is None else across
    return filters.within(images, down.astype(np.float32), across.astype(np.float32), step)


def image_medians(images: NDArray[np.float32]) -> NDArray[np.float32]:
    """Of each image's known pixels, or 0."""
    ordered = np.sort(images.reshape(len(images), -1), axis=1)
    middle = np.count_nonzero(~np.isnan(ordered), axis=1) // 2
    return np.asarray(np.nan_to_num(ordered[np.arange(len(images)), middle]))
