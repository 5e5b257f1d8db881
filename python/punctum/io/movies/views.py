"""Some frames and pixels of a movie, read only when they are asked for."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from punctum.io.movies.images import Indices, Pixels
from punctum.io.movies.movie import Movie
from punctum.io.movies.recording import TimeSeries

Window = tuple[int, int, int, int]


def view(movie: Any, first: int, every: int, region: Window, mirror: str) -> Any:
    """Of the same kind as `movie` if that is a Movie or an array."""
    if isinstance(movie, np.ndarray):
        return _cut(movie[first::every], region, mirror)
    return (_MoviePart if isinstance(movie, Movie) else _ArrayPart)(movie, first, every, region, mirror)


def _cut(frames: NDArray[Any], region: Window, mirror: str) -> NDArray[Any]:
    x, y, width, height = region
    down, across = (-1 if axis in mirror else 1 for axis in "yx")
    return frames[..., y : y + height, x : x + width][..., ::down, ::across]


class _MoviePart(Movie):
    def __init__(self, whole: Movie, first: int, every: int, region: Window, mirror: str) -> None:
        frames = whole._frames[first::every]
        info = replace(whole.info, frame_time=whole.frame_time and whole.frame_time * every, roi=None)
        super().__init__(whole.path, whole._images, TimeSeries(frames, len(frames), whole.files), info)
        self.shape = (len(frames), region[3], region[2])
        self._whole, self._first, self._every, self._region, self._mirror = whole, first, every, region, mirror

    def __reduce__(self) -> tuple[Any, ...]:
        return _MoviePart, (self._whole, self._first, self._every, self._region, self._mirror)

    def _read(self, frames: Indices, out: Pixels | None = None) -> Pixels:
        if out is None:
            out = np.empty((len(frames), *self.shape[1:]), self.dtype)
        for start, chunk in self._whole._chunks(frames):
            out[start : start + len(chunk)] = _cut(chunk, self._region, self._mirror)
        return out


class _ArrayPart:
    """For HDF5, Zarr and the like, where slicing reads."""

    ndim = 3

    def __init__(self, whole: Any, first: int, every: int, region: Window, mirror: str) -> None:
        self._whole, self._region, self._mirror = whole, region, mirror
        self._frames = range(first, whole.shape[0], every)
        self.shape, self.dtype = (len(self._frames), region[3], region[2]), whole.dtype

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, key: int | slice) -> NDArray[Any]:
        frames = self._frames[key]
        index = frames if isinstance(frames, int) else slice(frames.start, frames.stop, frames.step)
        return _cut(np.asarray(self._whole[index]), self._region, self._mirror)
