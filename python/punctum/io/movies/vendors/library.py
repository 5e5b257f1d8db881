"""What the readers that rest on an optional library share."""

import threading
import weakref
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from punctum.errors import InputError
from punctum.io.movies.images import Images, Layout
from punctum.support.types import Indices, Pixels

INCOMPLETE = "the file is incomplete: it was cut off, or its acquisition did not end properly"


def load(module: str, format_name: str) -> Any:
    """Imports a module, or raises an error that names the extra."""
    try:
        return import_module(module)
    except (ImportError, OSError) as error:
        raise InputError(
            f"{format_name} files need the formats extra: pip install 'punctum[formats]' ({error})"
        ) from error


class LibraryImages(Images):
    """Images that a library hands over one at a time, from a file that stays open until `release` is called."""

    keeps_open = True

    def __init__(
        self, path: Path, layout: Layout, count: int, fetch: Callable[[int], Pixels], release: Callable[[], object]
    ) -> None:
        self.path = path
        self.layout = layout
        self._count = count
        self._fetch = fetch
        self._release = weakref.finalize(self, release)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._count

    def read(self, indices: Indices, out: Pixels) -> None:
        with self._lock:
            for image, index in zip(out, indices.tolist(), strict=True):
                image[:] = self._fetch(index).reshape(image.shape)

    def close(self) -> None:
        with self._lock:
            self._release()
