"""Keeping a second run out of a folder."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Makes the folder, and removes it if it is left empty. The system frees the lock of a process that is killed."""
    folder.mkdir(exist_ok=True)
    path, taken = folder / ".lock", False
    try:
        with path.open("ab") as file:
            try:
                _lock(file.fileno())
            except OSError as error:  # any other kind means that the file system has no locks
                if taken := isinstance(error, BlockingIOError | PermissionError):
                    raise FileExistsError(f"another run is at work in {folder}; let it end, or stop it") from None
            yield
    finally:
        if not taken:
            with suppress(OSError):
                path.unlink(missing_ok=True)
                folder.rmdir()
