"""Output files that are whole or absent, and never replace another unasked."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from punctum.errors import Argument, OutputExists

PARTIAL = ".partial-"
"""How the name of a file starts while it is being written."""

_KEPT_LETTERS = 50  # of the final name in the temporary one, which must stay within the file system's limit


def check_output(path: str | os.PathLike[str], overwrite: bool) -> None:
    """Raises the `OSError` that writing `path` would end in. Call it before a long job."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; give the name of a file")
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not an ordinary file; give another name")
    if path.exists() and not overwrite:
        raise OutputExists(f"{path} exists; to replace it, pass ", Argument("overwrite", True))
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"{path} cannot be written: there is no folder {folder}")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{path} cannot be written: no permission to write in {folder}")


@contextmanager
def whole_file(path: str | os.PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Yields a temporary path beside `path`, and moves that file into place if the block succeeds.

    The temporary name ends as `path` does, for libraries that choose a format by extension.
    Close the file before the block ends.
    """
    check_output(path, overwrite)
    target = Path(path).resolve()  # a symbolic link is written through, not replaced
    partial = target.with_name(f"{PARTIAL}{os.urandom(6).hex()}-{Path(path).name[-_KEPT_LETTERS:]}")
    try:
        yield partial
        check_output(path, overwrite)  # another job may have taken the name meanwhile
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Removes what `whole_file` left of `path` in a killed process. A long name cannot be told from others."""
    if len(path.name) >= _KEPT_LETTERS:
        return
    for file in list(path.resolve().parent.glob(f"{PARTIAL}*")):
        if file.name.split("-", 2)[-1] == path.name:
            file.unlink(missing_ok=True)


def stamp(path: Path) -> list[int]:
    """A file's size and the time of its last change, by which to see that it has changed."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
