"""Limits on what a file may ask of the memory. Each is checked before anything is allocated."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from punctum.errors import InputError

MOST_BYTES = 2**38  # loaded at once
MOST_DESCRIPTION_BYTES = 2**28
MOST_PACKING = 10_000  # measured values pack a few times, and zeros a thousand times with deflate,
TRUSTED_BYTES = 2**28  # but up to this size a blank image or column may pack as well as it can


class ClippedFile(io.BufferedReader):
    """For a library that reads whatever length a header gives: a plain file would first set that much aside."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._size = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size and min(size, self._size))


def check_promise(what: str, promised: int, stored: int | None = None, most: int = MOST_BYTES) -> None:
    """Refuse `promised` bytes if they are too many, or cannot come out of the `stored` bytes of a file."""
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
    if datasets:
        stored = sum(
            min(dataset.id.get_storage_size(), dataset.file.id.get_filesize()) for dataset in datasets.values()
        )
        promised = sum((dataset.size or 0) * dataset.dtype.itemsize for dataset in datasets.values())
        check_promise(", ".join(datasets)[:100], promised, stored)
    return {name: dataset[()] for name, dataset in datasets.items()}


def read_dataset(dataset: Any) -> Any:
    return read_datasets({dataset.name: dataset})[dataset.name]
