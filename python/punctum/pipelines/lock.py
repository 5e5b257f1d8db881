"""Keeping a second run out of a folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from punctum.errors import OutputExists


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Makes the folder, and removes it if it is left empty. The system frees the lock of a process that is killed."""
    folder.mkdir(exist_ok=True)
    path = folder / ".lock"
    try:
        held = filelock.FileLock(path).acquire(blocking=False)
    except filelock.Timeout:
        raise OutputExists(f"another run is at work in {folder}; let it end, or stop it") from None
    try:
        with held:
            yield
    finally:
        with suppress(OSError):  # the folder holds finished frames
            path.unlink(missing_ok=True)
            folder.rmdir()
