"""The lazy array that `open_movie` returns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from punctum.errors import Argument, InputError
from punctum.io.movies.errors import reading
from punctum.io.movies.images import Images
from punctum.io.movies.info import MovieInfo
from punctum.io.movies.recording import TimeSeries
from punctum.io.sizes import check_promise
from punctum.support.types import Indices, Pixels

_CHUNK_BYTES = 1 << 22  # of a read that is not kept whole: few calls, but little memory


class Movie:
    """A movie on disk that is indexed like an array of shape (frames, rows, columns), and reads only what is asked for.

    Threads and forked processes may share it, and it may be pickled.

    Attributes
    ----------
    shape : (frames, rows, columns)
    dtype : numpy.dtype
        Type of the pixels, in native byte order whatever the file's.
    path : Path
        The file or folder that was opened.
    files : tuple of Path
        The files that hold its pixels, in order, and then those that describe them.
    info : MovieInfo
        The settings that the files record.
    """

    ndim = 3
    loss: str | None = None
    """What its files lack, if they were cut off."""

    def __init__(self, path: Path, images: Images, series: TimeSeries, info: MovieInfo) -> None:
        self.path = path
        self.files = series.files
        self.info = info
        self.shape = (len(series.frames), images.layout.rows, images.layout.columns)
        self.dtype = np.dtype(images.layout.dtype.name)
        self._images = images
        self._frames = series.frames
        self._is_closed = False

    @property
    def pixel_size(self) -> float | None:
        """Side of a pixel in the sample, in nm, if the file says."""
        return self.info.pixel_size

    @property
    def frame_time(self) -> float | None:
        """Seconds from one frame to the next, if the file says."""
        return self.info.frame_time

    @property
    def em_gain(self) -> float | None:
        """Gain of the electron-multiplying register, if the file says."""
        return self.info.em_gain

    def read(self, start: int, stop: int, out: Pixels | None = None) -> Pixels:
        """Frames ``start:stop`` as a C-contiguous array in native byte order. Any thread may call this.

        Parameters
        ----------
        start, stop : int
            As in a slice: a `stop` past the end means the end.
        out : ndarray, optional
            A C-contiguous buffer of the movie's type, with room for at least that many frames. Its first frames are
            filled and returned.
        """
        frames = self._frames[start:stop]
        if out is not None:
            has_room = out.shape[1:] == self.shape[1:] and len(out) >= len(frames)
            if not (has_room and out.dtype == self.dtype and out.flags.c_contiguous and out.flags.writeable):
                raise InputError(
                    Argument("out"),
                    f" must be a writable C-contiguous {self.dtype} array of shape "
                    f"{(len(frames), *self.shape[1:])}, not {out.dtype} of shape {out.shape} and strides {out.strides}",
                )
            if len(out) > len(frames):
                out = out[: len(frames)]
        return self._read(frames, out)

    def close(self) -> None:
        """Release the movie's files. Leaving a movie open does no harm."""
        self._is_closed = True
        self._images.close()

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Pixels]:
        for _, chunk in self._chunks(self._frames):
            yield from (frame.copy() for frame in chunk)

    def __getitem__(self, key: Any) -> Any:
        key = key if isinstance(key, tuple) else (key,)
        if not key or key[0] is Ellipsis:
            key = key[1:] if len(key) > self.ndim else (slice(None), *key)
        if key[0] is None:
            return self[key[1:]][None]
        frames = self._frames[key[0]]
        within = key[1:]
        if not isinstance(key[0], slice):
            unique, order = np.unique(frames, return_inverse=True)
            return self._read(unique)[order if order.ndim else 0, *within]
        if not within:
            return self._read(frames)
        # A region of a long movie takes the memory of the region, not of the whole frames.
        out = np.empty((len(frames), *self._read(frames[:0])[:, *within].shape[1:]), self.dtype)
        for start, chunk in self._chunks(frames):
            out[start : start + len(chunk)] = chunk[:, *within]
        return out

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Pixels:
        if copy is False:
            raise InputError("a movie on disk cannot become an array without a copy")
        return np.asarray(self._read(self._frames), dtype)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        known = "".join(f", {name}={value!r}" for name, value in vars(self.info).items() if value is not None)
        frames = "1 frame" if len(self) == 1 else f"{len(self)} frames"
        return f"<Movie {self.path.name!r}: {frames} of {self._images.layout}{known}>"

    def _chunks(self, frames: Indices) -> Iterator[tuple[int, Pixels]]:
        step = max(_CHUNK_BYTES // self._images.layout.nbytes, 1)
        for start in range(0, len(frames), step):
            yield start, self._read(frames[start : start + step])

    def _read(self, frames: Indices, out: Pixels | None = None) -> Pixels:
        if self._is_closed:
            raise InputError(f"{self.path}: the movie is closed")
        if out is None:
            check_promise(f"{self.path}: {len(frames):,} frames", len(frames) * self._images.layout.nbytes)
            out = np.empty((len(frames), *self.shape[1:]), self.dtype)
        if len(frames):
            with reading(self.path):
                self._images.read(frames, out)
        return out
