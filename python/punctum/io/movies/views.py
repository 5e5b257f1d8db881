"""Some frames and pixels of a movie, read only when they are asked for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from punctum.io.movies.movie import Movie
from punctum.io.movies.recording import TimeSeries
from punctum.support.types import Indices, Pixels

Window = tuple[int, int, int, int]
"""A rectangle of pixels, as x, y, width and height."""


@dataclass(frozen=True)
class _Part:
    """The frames ``first::every``, cut to `region` and then reversed along the axes in `mirror`."""

    first: int
    every: int
    region: Window
    mirror: str

    @property
    def frame_shape(self) -> tuple[int, int]:
        _, _, width, height = self.region
        return height, width

    def crop(self, frames: Pixels) -> Pixels:
        x, y, width, height = self.region
        down = -1 if "y" in self.mirror else 1
        across = -1 if "x" in self.mirror else 1
        return frames[..., y : y + height, x : x + width][..., ::down, ::across]


def view(movie: Any, *, first: int, every: int, region: Window, mirror: str) -> Any:
    """Returns a part of a movie. It is of the same kind as `movie`, if that is a Movie or an array."""
    part = _Part(first, every, region, mirror)
    if isinstance(movie, np.ndarray):
        return part.crop(movie[first::every])
    if isinstance(movie, Movie):
        return _MoviePart(movie, part)
    return _ArrayPart(movie, part)


def whole_of(movie: Any) -> Any:
    """The recording of which `movie` is a lazy part, or None. A part of a NumPy array does not know it."""
    return movie._whole if isinstance(movie, _MoviePart | _ArrayPart) else None


class _MoviePart(Movie):
    def __init__(self, whole: Movie, part: _Part) -> None:
        frames = whole._frames[part.first :: part.every]
        frame_time = None if whole.frame_time is None else whole.frame_time * part.every
        info = replace(whole.info, frame_time=frame_time, roi=None)
        super().__init__(whole.path, whole._images, TimeSeries(frames, len(frames), whole.files), info)
        self.shape = (len(frames), *part.frame_shape)
        self.loss = whole.loss
        self._whole = whole
        self._part = part

    def __reduce__(self) -> tuple[Any, ...]:
        return _MoviePart, (self._whole, self._part)

    def _read(self, frames: Indices, out: Pixels | None = None) -> Pixels:
        if out is None:
            out = np.empty((len(frames), *self.shape[1:]), self.dtype)
        for start, chunk in self._whole._chunks(frames):
            out[start : start + len(chunk)] = self._part.crop(chunk)
        return out


class _ArrayPart:
    """A part of an array in HDF5, Zarr or the like, which would be read if it were sliced."""

    ndim = 3

    def __init__(self, whole: Any, part: _Part) -> None:
        self._whole = whole
        self._part = part
        self._frames = range(part.first, whole.shape[0], part.every)
        self.shape = (len(self._frames), *part.frame_shape)
        self.dtype = whole.dtype

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, key: int | slice) -> Pixels:
        frames = self._frames[key]
        index = frames if isinstance(frames, int) else slice(frames.start, frames.stop, frames.step)
        return self._part.crop(np.asarray(self._whole[index]))
