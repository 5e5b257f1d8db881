"""Where on a calibrated sensor a movie lies.

Each pixel's offset is a little different from its neighbours', and that pattern is in every frame. It confirms the
region that a file records, finds one that it does not record, and shows when the calibration is another camera's.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from punctum.errors import InputError, PunctumWarning
from punctum.imaging.camera import Camera
from punctum.imaging.sensor import Sensor
from punctum.localization.source import Source
from punctum.support.types import Floats

_SIDE = 256  # of the part of the frames that is compared; it shows a pattern of a twentieth of the noise
_PIXELS = 2**22  # that are read, within the next two limits
_FEWEST_FRAMES = 8
_MOST_FRAMES = 512
_CLIP = 6  # median deviations; beyond lie spots and hot pixels
_NOISE_GAIN = 35 / 18  # of a sum of products of two patterns, whose neighbouring values share their noise
_SURE = 7  # standard errors; chance gives under 6 at the best of ten million places
_LEAST_SHARE = 0.5  # if a movie has less of the pattern than this, subtracting all of it does more harm than good


@dataclass(frozen=True)
class _Match:
    """How much of the maps' pattern a movie has at one place, in standard errors."""

    x: int
    y: int
    seen: float
    expected: float

    @property
    def is_refuted(self) -> bool:
        return self.seen + _SURE < _LEAST_SHARE * self.expected


def cut_to_movie(camera: Camera, sensor: Sensor, source: Source) -> Camera:
    """The camera with the movie's part of each map. It has no maps if the movie shows too little to place them."""
    rows, columns = source.frame_shape
    spare_rows, spare_columns = sensor.offset.shape[0] - rows, sensor.offset.shape[1] - columns
    movie = source.name or "the movie"
    if min(spare_rows, spare_columns) < 0:
        raise InputError(
            f"{sensor.name} covers {sensor.offset.shape[1]} x {sensor.offset.shape[0]} pixels, "
            f"but {movie} has {columns} x {rows}; calibrate the whole sensor, with the movie's binning"
        )
    window = _central(rows), _central(columns)
    pattern = _fine_pattern(_mean_image(source, window))

    def best_match(x: int, y: int, more_columns: int, more_rows: int) -> _Match:
        down, across = window
        part = sensor.offset[
            y + down.start : y + down.stop + more_rows, x + across.start : x + across.stop + more_columns
        ]
        return _best_match(pattern, _fine_pattern(part), x, y)

    x, y = _stated_place(sensor, source)
    if 0 <= x <= spare_columns and 0 <= y <= spare_rows and not best_match(x, y, 0, 0).is_refuted:
        return camera.crop(x, y, columns, rows)
    found = best_match(0, 0, spare_columns, spare_rows)
    if found.is_refuted:
        raise InputError(
            f"{movie} lacks the pattern of offsets that is in {sensor.name}. It comes from another camera, region, "
            "binning, readout mode or exposure, or was flipped or processed; calibrate with the movie's settings"
        )
    if found.seen > _SURE:
        return camera.crop(found.x, found.y, columns, rows)
    unplaced = f"the place of {movie} within {sensor.name} is neither recorded nor to be seen in its pixels"
    warnings.warn(PunctumWarning(f"{unplaced}, so every pixel gets the camera's typical numbers"), stacklevel=2)
    return camera.typical()


def _stated_place(sensor: Sensor, source: Source) -> tuple[int, int]:
    """The movie's first column and row in the maps, by what the files say. It lies outside them if they do not say."""
    roi = source.info.roi
    if sensor.offset.shape == source.frame_shape and not (roi and sensor.corner):
        return 0, 0
    if roi is None:
        return -1, -1
    left, top = sensor.corner or (0, 0)
    return roi[0] - left, roi[1] - top


def _central(length: int) -> slice:
    start = max(length - _SIDE, 0) // 2
    return slice(start, min(start + _SIDE, length))


def _mean_image(source: Source, window: tuple[slice, slice]) -> Floats:
    wanted = np.clip(_PIXELS // math.prod(source.frame_shape), _FEWEST_FRAMES, _MOST_FRAMES)
    frames = source.read(0, min(int(wanted), source.sampled))[:, *window]
    return np.asarray(np.where(np.isfinite(frames), frames, np.nan).mean(axis=0, dtype=np.float64))


def _fine_pattern(image: Floats) -> Floats:
    """Second differences along both axes cancel the light, and whole rows and columns, which fit at many places."""
    fine = np.nan_to_num(np.diff(np.diff(image, 2, axis=0), 2, axis=1))
    limit = _CLIP * np.median(np.abs(fine)) if fine.size else 0
    return np.asarray(np.clip(fine, -limit, limit))


def _best_match(pattern: Floats, maps: Floats, x: int, y: int) -> _Match:
    """Tries the movie's pattern at each place within that of the maps, whose first place is at `x` and `y`."""
    from scipy import fft

    if not (pattern.any() and maps.any()):
        return _Match(x, y, 0, 0)
    shape = [fft.next_fast_len(side, real=True) for side in maps.shape]
    products = fft.irfft2(fft.rfft2(maps, shape) * fft.rfft2(pattern, shape).conj(), shape)
    rows, columns = pattern.shape
    products = products[: maps.shape[0] - rows + 1, : maps.shape[1] - columns + 1]
    down, across = map(int, np.unravel_index(products.argmax(), products.shape))
    own = float(np.square(maps[down : down + rows, across : across + columns]).sum())
    if not own:
        return _Match(x, y, 0, 0)
    error = _NOISE_GAIN * math.sqrt(own * np.square(pattern).mean())
    return _Match(x + across, y + down, products[down, across] / error, own / error)
