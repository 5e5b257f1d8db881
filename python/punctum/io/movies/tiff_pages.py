"""The pages that a TIFF really has, whatever its description promises.

tifffile interprets the first page of each kind and decodes whatever is compressed. Building its object for every page
would take several times as long as reading the pixels, so the chain of directories is followed here: a page whose
layout tags equal, byte for byte, those of a page already seen differs from it only in where its pixels lie.
"""

import math
import operator
import struct
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from punctum.errors import InputError
from punctum.io.movies.images import Images, Indices, Layout, Pixels, read_at
from punctum.io.sizes import check_promise

# Byte order, and the types of a directory's entry count and of an offset, for classic TIFF and BigTIFF.
_HEADERS = {
    b"II*\0": ("<", "H", "I"),
    b"MM\0*": (">", "H", "I"),
    b"II+\0": ("<", "Q", "Q"),
    b"MM\0+": (">", "Q", "Q"),
}
# Subfile types, size, bits, compression, photometry, fill order, samples, strip height, predictor, tiles, type, depth.
_LAYOUT_TAGS = frozenset({254, 255, 256, 257, 258, 259, 262, 266, 277, 278, 317, 322, 323, 339, 32997})
_STRIP_OFFSETS = 273
_INTEGER_TYPES = {3: "H", 4: "I", 16: "Q"}
_MOST_ENTRIES = 4096


@dataclass(frozen=True)
class _Kind:
    layout: Layout
    strips: int
    strip_bytes: int  # 0 unless the strips are plain pixels


Kinds = dict[object, _Kind | None]  # None marks thumbnails and masks.


@dataclass
class TiffPages(Images):
    """The whole, full-size pages of one file."""

    path: Path
    layout: Layout
    directories: Indices
    starts: Indices
    """Where each page's pixels begin; -1 if they are compressed, tiled or scattered."""
    cut: bool
    following: int
    """Where the chain of directories pointed when it ended."""

    def __len__(self) -> int:
        return len(self.directories)

    def read(self, indices: Indices, out: Pixels) -> None:
        starts = self.starts[indices]
        if starts.min() >= 0:
            with self.path.open("rb", buffering=0) as file:
                read_at(file, starts, self.layout, out)
            return
        with _pages(self.path) as page_at:
            for directory, frame in zip(self.directories[indices].tolist(), out, strict=True):
                page = page_at(directory)
                if not _is_whole(page, page.parent.filehandle.size, sparse=True):
                    raise InputError(f"a page of {self.path.name} has lost some of its pixels")
                frame[:] = page.asarray(maxworkers=1).reshape(frame.shape)

    def tag_values(self, code: int, indices: Indices) -> Iterator[Any]:
        """A tag's value on each of these pages, None where it is absent."""
        with _pages(self.path) as page_at:
            for directory in self.directories[indices].tolist():
                yield page_at(directory).tags.valueof(code)


def scan(path: Path, kinds: Kinds | None = None) -> TiffPages | None:
    """Find a file's pages; None if it ends before the first is whole. Files may share `kinds` to save time."""
    kinds = {} if kinds is None else kinds
    size = path.stat().st_size
    directories, starts = array("q"), array("q")
    first: _Kind | None = None
    with path.open("rb") as file:
        chain = _Chain(file, size, path)
        for directory, key, strips in chain:
            if key not in kinds:
                with _pages(path) as page_at:
                    kinds[key] = _kind(page_at(directory))
            if (kind := kinds[key]) is None:
                continue
            first = first or kind
            if kind is not first and kind.layout != first.layout:
                raise InputError(
                    f"page {len(starts)} of {path.name} is {kind.layout} and those before it are {first.layout}, "
                    "so they are not one movie"
                )
            start = chain.start_of_pixels(strips, kind)
            if start >= 0 and start + kind.layout.nbytes > size:
                chain.cut = True
                break
            directories.append(directory)
            starts.append(start)
    if starts and starts[-1] < 0:
        with _pages(path) as page_at:
            while starts and starts[-1] < 0 and not _is_whole(page_at(directories[-1]), size):
                chain.cut = True
                del directories[-1], starts[-1]
    if first is None or not starts:
        return None
    return TiffPages(path, first.layout, np.array(directories), np.array(starts), chain.cut, chain.following)


class _Chain:
    """A file's directories: the offset of each, its layout tags as bytes, and its entry for the strip offsets."""

    def __init__(self, file: BinaryIO, size: int, path: Path) -> None:
        self._file, self._size = file, size
        header = file.read(16)
        self.cut = len(header) < 16 or not any(header)
        if not self.cut and header[:4] not in _HEADERS:
            raise InputError(f"{path.name} is not a TIFF file, whatever its name says")
        self._order, count, self._word = _HEADERS.get(header[:4], ("<", "H", "I"))
        self._count = struct.Struct(self._order + count)
        self._offset = struct.Struct(self._order + self._word)
        self._entry = struct.Struct(f"{self._order}H{self._word}{self._offset.size}s")
        self.following: int = 0 if self.cut else self._offset.unpack_from(header, self._offset.size)[0]

    def __iter__(self) -> Iterator[tuple[int, object, bytes | None]]:
        seek, read = self._file.seek, self._file.read
        seen = set()
        while (directory := self.following) and directory + self._count.size <= self._size:
            seek(directory)
            (count,) = self._count.unpack(read(self._count.size))
            if not 0 < count <= _MOST_ENTRIES or directory in seen:
                break
            entries = _directory_struct(self._order, self._word, count)
            if len(stored := read(entries.size)) < entries.size:
                break
            fields = entries.unpack(stored)
            layout, strips = _plan(fields[:-1:2])
            if layout is None:
                break
            self.following = fields[-1]
            seen.add(directory)
            yield directory, (self._order, layout(fields)), fields[strips] if strips else None
        self.cut |= self.following != 0

    def start_of_pixels(self, strips: bytes | None, kind: _Kind) -> int:
        """Where a page's pixels begin, or -1 unless they are plain and in one piece."""
        if strips is None or not kind.strip_bytes:
            return -1
        integer, count, stored = self._entry.unpack(strips)
        if count != kind.strips or integer not in _INTEGER_TYPES:
            return -1
        form = _offsets_struct(self._order, integer, count)
        if (length := form.size) > len(stored):
            (table,) = self._offset.unpack(stored)
            if table + length > self._size:
                return -1
            self._file.seek(table)
            stored = self._file.read(length)
        offsets: tuple[int, ...] = form.unpack_from(stored)
        start, step = offsets[0], kind.strip_bytes
        return start if start and (count == 1 or offsets == tuple(range(start, start + count * step, step))) else -1


@lru_cache
def _directory_struct(order: str, word: str, count: int) -> struct.Struct:
    """Unpacks a directory into each entry's code and remaining bytes, and then the next directory's offset."""
    return struct.Struct(order + f"H{2 + 2 * struct.calcsize(order + word)}s" * count + word)


@lru_cache
def _offsets_struct(order: str, integer: int, count: int) -> struct.Struct:
    return struct.Struct(f"{order}{count}{_INTEGER_TYPES[integer]}")


@lru_cache
def _plan(codes: tuple[int, ...]) -> tuple[Callable[[tuple[Any, ...]], object] | None, int]:
    """How to pick the layout tags out of an unpacked directory, and where its strip offsets are."""
    if 256 not in codes or 257 not in codes:
        return None, 0
    places = [2 * i + half for i, code in enumerate(codes) if code in _LAYOUT_TAGS for half in (0, 1)]
    return operator.itemgetter(*places), 2 * codes.index(_STRIP_OFFSETS) + 1 if _STRIP_OFFSETS in codes else 0


@contextmanager
def _pages(path: Path) -> Iterator[Callable[[int], tifffile.TiffPage]]:
    with tifffile.TiffFile(path) as tiff:

        def page_at(directory: int) -> tifffile.TiffPage:
            if tiff.pages and directory == tiff.pages.first.offset:
                return tiff.pages.first
            tiff.filehandle.seek(directory)
            return tifffile.TiffPage(tiff, index=0)

        yield page_at


def check_size(page: tifffile.TiffPage) -> None:
    """A compressed page is unpacked into whole strips or tiles, however few bytes they have."""
    if page.compression != 1 or page.is_tiled:
        padded = math.prod(map(int, (*page.chunks, *page.chunked))) * np.dtype(page.dtype).itemsize
        check_promise("a page", padded, page.parent.filehandle.size)


def _kind(page: tifffile.TiffPage) -> _Kind | None:
    if page.is_reduced or page.is_mask:
        return None
    if page.samplesperpixel != 1:
        raise InputError(
            f"it is an RGB or other colour image, with {page.samplesperpixel} samples a pixel; save the camera's "
            "counts in greyscale (with tifffile, pass photometric='minisblack')"
        )
    if page.dtype is None or page.imagedepth != 1:
        raise InputError("its pages are volumes or have an unknown type of pixel; save it again from Fiji")
    layout = Layout(page.imagelength, page.imagewidth, page.dtype.newbyteorder(page.parent.byteorder))
    check_size(page)
    coded = page.is_tiled or page.compression != 1 or page.predictor != 1 or page.fillorder != 1
    if coded or page.bitspersample != 8 * layout.dtype.itemsize:
        return _Kind(layout, 0, 0)
    height = min(page.rowsperstrip or layout.rows, layout.rows)
    return _Kind(layout, -(-layout.rows // height), layout.nbytes // layout.rows * height)


def _is_whole(page: tifffile.TiffPage, size: int, sparse: bool = False) -> bool:
    starts, lengths = page.dataoffsets, page.databytecounts
    if not len(starts) == len(lengths) >= np.prod(page.chunked):
        return False
    pieces = zip(starts, lengths, strict=True)
    return all(((start and length) or sparse) and start + length <= size for start, length in pieces)
