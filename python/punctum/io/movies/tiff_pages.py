"""The pages that a TIFF really has, whatever its description promises.

tifffile interprets the first page of each format and decodes whatever is compressed. Building its object for every page
would take several times as long as reading the pixels, so the chain of directories is followed here: a page whose
layout tags equal, byte for byte, those of a page already seen differs from it only in where its pixels lie.
"""

import math
import operator
import struct
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from punctum.errors import InputError
from punctum.io.movies.images import Images, Layout, read_at
from punctum.io.sizes import check_promise
from punctum.support.types import Indices, Pixels

# Byte order, and the types of a directory's entry count and of an offset, for classic TIFF and BigTIFF.
_HEADERS = {
    b"II*\0": ("<", "H", "I"),
    b"MM\0*": (">", "H", "I"),
    b"II+\0": ("<", "Q", "Q"),
    b"MM\0+": (">", "Q", "Q"),
}
# Subfile types, size, bits, compression, photometry, fill order, samples, strip height, predictor, tiles, type, depth.
_LAYOUT_TAGS = frozenset({254, 255, 256, 257, 258, 259, 262, 266, 277, 278, 317, 322, 323, 339, 32997})
_IMAGE_WIDTH = 256
_IMAGE_LENGTH = 257
_STRIP_OFFSETS = 273
_INTEGER_TYPES = {3: "H", 4: "I", 16: "Q"}  # from TIFF's codes to those of struct
_MOST_ENTRIES = 4096  # of a directory; a larger count is not a directory's
_DIRECTORY_BYTES = 512  # are read at a time; they hold most directories, and few of the pixels that follow
_HEADER_BYTES = 16  # of BigTIFF, which has the longer header


@dataclass(frozen=True)
class _PageFormat:
    """How the pages with one set of layout tags store their pixels."""

    layout: Layout
    strips: int
    strip_bytes: int  # 0 unless the strips are plain pixels


PageFormats = dict[object, _PageFormat | None]  # None marks thumbnails and masks.


class LazyTiff(ExitStack):
    """tifffile's view of a file, which is opened when it is first needed and closed with the ``with`` block."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    @cached_property
    def opened(self) -> tifffile.TiffFile:
        return self.enter_context(tifffile.TiffFile(self.path))

    def page_at(self, directory: int) -> tifffile.TiffPage:
        tiff = self.opened
        if tiff.pages and directory == tiff.pages.first.offset:
            return tiff.pages.first
        tiff.filehandle.seek(directory)
        return tifffile.TiffPage(tiff, index=0)


@dataclass
class TiffPages(Images):
    """The whole, full-size pages of one file."""

    path: Path
    layout: Layout
    directories: Indices
    starts: Indices
    """Where each page's pixels begin; -1 if they are compressed, tiled or scattered."""
    is_cut: bool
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
        with LazyTiff(self.path) as tiff:
            for directory, frame in zip(self.directories[indices].tolist(), out, strict=True):
                page = tiff.page_at(directory)
                if not _is_whole(page, page.parent.filehandle.size, sparse=True):
                    raise InputError(f"a page of {self.path.name} has lost some of its pixels")
                frame[:] = page.asarray(maxworkers=1).reshape(frame.shape)

    def tag_values(self, code: int, indices: Indices) -> Iterator[Any]:
        """A tag's value on each of these pages, None where it is absent."""
        with LazyTiff(self.path) as tiff:
            for directory in self.directories[indices].tolist():
                yield tiff.page_at(directory).tags.valueof(code)


def scan(path: Path, formats: PageFormats | None = None) -> TiffPages | None:
    """Finds a file's pages; None if it ends before the first is whole. Files may share `formats` to save time."""
    with LazyTiff(path) as tiff:
        return pages_of(tiff, {} if formats is None else formats)


def pages_of(tiff: LazyTiff, formats: PageFormats) -> TiffPages | None:
    """As `scan`, for a caller that goes on to use the same `tiff`."""
    path = tiff.path
    size = path.stat().st_size
    directories = array("q")
    starts = array("q")
    first: _PageFormat | None = None
    last_key = page_format = None
    with path.open("rb", buffering=_DIRECTORY_BYTES) as file:
        chain = _Chain(file, size, path)
        for directory, key, strips in chain:
            if key != last_key:
                last_key = key
                if key not in formats:
                    formats[key] = _format_of(tiff.page_at(directory))
                page_format = formats[key]
            if page_format is None:
                continue
            first = first or page_format
            if page_format is not first and page_format.layout != first.layout:
                raise InputError(
                    f"page {len(starts)} of {path.name} is {page_format.layout} and those before it are "
                    f"{first.layout}, so they are not one movie"
                )
            start = chain.start_of_pixels(strips, page_format)
            if start >= 0 and start + page_format.layout.nbytes > size:
                chain.is_cut = True
                break
            directories.append(directory)
            starts.append(start)
    while starts and starts[-1] < 0 and not _is_whole(tiff.page_at(directories[-1]), size):
        chain.is_cut = True
        del directories[-1], starts[-1]
    if first is None or not starts:
        return None
    return TiffPages(
        path=path,
        layout=first.layout,
        directories=np.array(directories),
        starts=np.array(starts),
        is_cut=chain.is_cut,
        following=chain.following,
    )


def scan_series(paths: Sequence[Path], own: TiffPages) -> list[TiffPages]:
    """Scans each of these files but that of `own`, which is known. Files without a whole page are left out."""
    formats: PageFormats = {}
    parts = (own if path == own.path else scan(path, formats) for path in paths)
    return [part for part in parts if part]


class _Chain:
    """A file's directories: the offset of each, its layout tags as bytes, and its entry for the strip offsets."""

    def __init__(self, file: BinaryIO, size: int, path: Path) -> None:
        self._file = file
        self._size = size
        header = file.read(_HEADER_BYTES)
        self.is_cut = len(header) < _HEADER_BYTES or not any(header)
        if not self.is_cut and header[:4] not in _HEADERS:
            raise InputError(f"{path.name} is not a TIFF file, whatever its name says")
        self._order, count, self._word = _HEADERS.get(header[:4], ("<", "H", "I"))
        self._count = struct.Struct(self._order + count)
        self._offset = struct.Struct(self._order + self._word)
        self._entry = struct.Struct(f"{self._order}H{self._word}{self._offset.size}s")
        self.following: int = 0 if self.is_cut else self._offset.unpack_from(header, self._offset.size)[0]

    def __iter__(self) -> Iterator[tuple[int, object, bytes | None]]:
        seek = self._file.seek
        read = self._file.read
        seen = set()
        while (directory := self.following) and directory + self._count.size <= self._size:
            seek(directory)
            (count,) = self._count.unpack(read(self._count.size))
            if not 0 < count <= _MOST_ENTRIES or directory in seen:
                break
            entries = _directory_struct(self._order, self._word, count)
            stored = read(entries.size)
            if len(stored) < entries.size:
                break
            fields = entries.unpack(stored)
            pick_layout, strips_field = _plan(fields[:-1:2])
            if pick_layout is None:
                break
            self.following = fields[-1]
            seen.add(directory)
            strips = fields[strips_field] if strips_field else None
            yield directory, (self._order, pick_layout(fields)), strips
        self.is_cut |= self.following != 0

    def start_of_pixels(self, strips: bytes | None, page_format: _PageFormat) -> int:
        """Where a page's pixels begin, or -1 unless they are plain and in one piece."""
        if strips is None or not page_format.strip_bytes:
            return -1
        integer, count, stored = self._entry.unpack(strips)
        if count != page_format.strips or integer not in _INTEGER_TYPES:
            return -1
        form = _offsets_struct(self._order, integer, count)
        length = form.size
        if length > len(stored):  # The entry then holds the place of the offsets, and not the offsets.
            (table,) = self._offset.unpack(stored)
            if table + length > self._size:
                return -1
            self._file.seek(table)
            stored = self._file.read(length)
        offsets: tuple[int, ...] = form.unpack_from(stored)
        start = offsets[0]
        step = page_format.strip_bytes
        is_in_one_piece = count == 1 or offsets == tuple(range(start, start + count * step, step))
        return start if start and is_in_one_piece else -1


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
    if _IMAGE_WIDTH not in codes or _IMAGE_LENGTH not in codes:
        return None, 0
    places = [2 * i + half for i, code in enumerate(codes) if code in _LAYOUT_TAGS for half in (0, 1)]
    strips_field = 2 * codes.index(_STRIP_OFFSETS) + 1 if _STRIP_OFFSETS in codes else 0
    return operator.itemgetter(*places), strips_field


def check_size(page: tifffile.TiffPage) -> None:
    """A compressed page is unpacked into whole strips or tiles, however few bytes they have."""
    if page.compression != 1 or page.is_tiled:
        padded = math.prod(map(int, (*page.chunks, *page.chunked))) * np.dtype(page.dtype).itemsize
        check_promise("a page", padded, page.parent.filehandle.size)


def _format_of(page: tifffile.TiffPage) -> _PageFormat | None:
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
    is_coded = page.is_tiled or page.compression != 1 or page.predictor != 1 or page.fillorder != 1
    if is_coded or page.bitspersample != 8 * layout.dtype.itemsize:
        return _PageFormat(layout, strips=0, strip_bytes=0)
    height = min(page.rowsperstrip or layout.rows, layout.rows)
    return _PageFormat(
        layout, strips=math.ceil(layout.rows / height), strip_bytes=layout.nbytes // layout.rows * height
    )


def _is_whole(page: tifffile.TiffPage, size: int, sparse: bool = False) -> bool:
    """Whether all of a page's strips or tiles lie within a file of this size. A sparse page may have empty ones."""
    starts = page.dataoffsets
    lengths = page.databytecounts
    if not len(starts) == len(lengths) >= np.prod(page.chunked):
        return False
    pieces = zip(starts, lengths, strict=True)
    return all(((start and length) or sparse) and start + length <= size for start, length in pieces)
