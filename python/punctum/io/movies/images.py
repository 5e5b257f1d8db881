"""Numbered images of one size and type, and the ways to get their pixels.

A file is opened for each read and nothing is mapped. So reads may come from any thread, resident memory does not grow
with the movie, and a folder of a million frames needs one file handle.
"""

import io
import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from punctum.errors import InputError
from punctum.support.types import Indices, Pixels

_MOST_PIXELS = 1 << 30  # of one frame; far beyond any sensor, so only a damaged header asks for more
_BLOCK_BYTES = 1 << 18  # Bytes are swapped while they are still in the cache.
_LONGEST_READ = 1 << 30  # bytes; Windows and macOS refuse reads of 2 GiB


@dataclass(frozen=True)
class Layout:
    """The size and type of an image; the type has the file's byte order."""

    rows: int
    columns: int
    dtype: np.dtype[Any]

    def __post_init__(self) -> None:
        if self.rows < 1 or self.columns < 1:
            raise InputError(f"frames of {self.rows} x {self.columns} pixels are empty")
        if self.rows * self.columns > _MOST_PIXELS:
            raise InputError(f"frames of {self.rows} x {self.columns} are past the limit of {_MOST_PIXELS:,} pixels")
        if self.dtype.kind not in "uif":
            raise InputError(f"pixels of type {self.dtype} are not camera counts; save them as integers or floats")

    @cached_property
    def nbytes(self) -> int:
        return self.rows * self.columns * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{self.rows} x {self.columns} {self.dtype.name}"


class Images(ABC):
    """The whole images that are really there, numbered as they are stored."""

    path: Path
    layout: Layout
    keeps_open = False
    """Whether a file stays open between reads, so that these images need `PerProcessImages`."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, indices: Indices, out: Pixels) -> None:
        """Fills `out`, which is C-contiguous and in native byte order, with these images."""

    def files(self, indices: Indices) -> list[Path]:
        """The files that hold these images."""
        return [self.path]

    def close(self) -> None:  # noqa: B027
        """Releases whatever is kept from one read to the next."""


@dataclass
class ContiguousImages(Images):
    """Uncompressed images that follow one another from byte `start` of a file to, at most, byte `stop`."""

    path: Path
    layout: Layout
    start: int
    stop: int
    gap: int = 0  # bytes after each image

    def __len__(self) -> int:
        return max(self.stop - self.start + self.gap, 0) // (self.layout.nbytes + self.gap)

    def read(self, indices: Indices, out: Pixels) -> None:
        with self.path.open("rb", buffering=0) as file:
            read_at(file, self.start + indices * (self.layout.nbytes + self.gap), self.layout, out)


class JoinedImages(Images):
    """The images of several files, one file after another."""

    def __init__(self, parts: Sequence[Images]) -> None:
        self._parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])
        self.path = parts[0].path
        self.layout = parts[0].layout
        for part in parts[1:]:
            if str(part.layout) != str(self.layout):
                raise InputError(
                    f"{self.path.name} holds {self.layout} images and {part.path.name} holds {part.layout}, "
                    "so they are not one movie"
                )

    def __len__(self) -> int:
        return int(self._starts[-1])

    def locate(self, indices: Indices) -> tuple[Indices, Indices]:
        """The part that holds each image, and the image's number in that part."""
        parts = np.searchsorted(self._starts, indices, side="right") - 1
        return parts, indices - self._starts[parts]

    def read(self, indices: Indices, out: Pixels) -> None:
        parts, local = self.locate(indices)
        for run in runs(parts, step=0):
            self._parts[parts[run.start]].read(local[run], out[run])

    def files(self, indices: Indices) -> list[Path]:
        return [self._parts[part].path for part in np.unique(self.locate(indices)[0])]


class PerProcessImages(Images):
    """Images from a file that stays open. Each process opens it anew, since a fork would share its position."""

    def __init__(self, images: Images, reopen: Callable[[], Images]) -> None:
        self.path = images.path
        self.layout = images.layout
        self._count = len(images)
        self._reopen = reopen
        self._opened = {os.getpid(): images}

    def __len__(self) -> int:
        return self._count

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": {}}

    def read(self, indices: Indices, out: Pixels) -> None:
        process = os.getpid()
        if process not in self._opened:
            self._opened.setdefault(process, self._reopen())
        self._opened[process].read(indices, out)

    def close(self) -> None:
        process = os.getpid()
        if process in self._opened:
            self._opened[process].close()


def read_at(file: io.RawIOBase | io.BufferedIOBase, offsets: Indices, layout: Layout, out: Pixels) -> None:
    """Reads uncompressed images straight into `out`, with one call for those that lie next to each other."""
    size = layout.nbytes
    target = out.reshape(-1).view(np.uint8).data
    is_direct = layout.dtype.isnative and isinstance(file, io.RawIOBase)
    block = np.empty(0 if is_direct else _BLOCK_BYTES, np.uint8)
    for run in runs(offsets, step=size):
        file.seek(offsets.item(run.start))
        if is_direct:
            _fill(file, target[run.start * size : run.stop * size])
            continue
        for start in range(run.start * size, run.stop * size, _BLOCK_BYTES):
            stored = block[: run.stop * size - start]
            _fill(file, stored.data)
            np.frombuffer(target[start : start + len(stored)], out.dtype)[:] = stored.view(layout.dtype)


def _fill(file: io.RawIOBase | io.BufferedIOBase, target: memoryview) -> None:
    while (count := file.readinto(target[:_LONGEST_READ])) != len(target):
        if not count:
            raise InputError("the file ends in the middle of a frame; it has changed since it was opened")
        target = target[count:]


def runs(values: Indices, step: int) -> Iterator[slice]:
    """The stretches of `values`, which must not be empty, that rise by `step`."""
    breaks = np.flatnonzero(values[1:] - values[:-1] != step) + 1
    return itertools.starmap(slice, itertools.pairwise([0, *breaks.tolist(), len(values)]))
