"""Limits on what a file may ask of the memory. Each is checked before anything is allocated."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from punctum.errors import InputError

MOST_BYTES = 2**38
"""The most that is loaded at once."""
MOST_DESCRIPTION_BYTES = 2**28
"""The largest file of settings or outlines."""
MOST_PACKING = 10_000
"""The most that a file may unpack to, over its size. Measured values pack a few times, and zeros a thousand times."""
TRUSTED_BYTES = 2**28
"""Up to this size, a blank image or column may pack as well as it can."""


class ClippedFile(io.BufferedReader):
    """A file for a library that reads whatever length a header gives. A plain one would first set that much aside."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._size = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        if size is not None:
            size = min(size, self._size)
        return super().read(size)


def check_promise(what: str, promised: int, stored: int | None = None, most: int = MOST_BYTES) -> None:
    """Refuses `promised` bytes if they are too many, or cannot come out of the `stored` bytes of a file."""
    if stored is not None and promised > max(TRUSTED_BYTES, MOST_PACKING * stored):
        raise InputError(f"{what} would take {promised:,} bytes, but only {stored:,} are stored; the file is damaged")
    if promised > most:
        raise InputError(f"{what} would take {promised:,} bytes, and the limit is {most:,}")


def read_description(path: Path, most: int = MOST_DESCRIPTION_BYTES) -> bytes:
    """The whole of a file that holds settings or outlines, and not a recording."""
    check_promise(path.name, path.stat().st_size, most=most)
    return path.read_bytes()


def read_datasets(datasets: Mapping[str, Any]) -> dict[str, Any]:
    """The values of HDF5 datasets of one file. They may have any shape without a byte of them being stored."""
    stored = 0
    promised = 0
    for dataset in datasets.values():
        stored += min(dataset.id.get_storage_size(), dataset.file.id.get_filesize())
        promised += (dataset.size or 0) * dataset.dtype.itemsize
    check_promise(", ".join(datasets)[:100], promised, stored)
    return {name: dataset[()] for name, dataset in datasets.items()}


def read_dataset(dataset: Any) -> Any:
    return read_datasets({dataset.name: dataset})[dataset.name]
