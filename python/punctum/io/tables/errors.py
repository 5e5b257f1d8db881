"""One line for whatever is wrong with a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa


@contextmanager
def about(subject: str | Path) -> Iterator[None]:
    """Turn a complaint about data, ours or Arrow's, into a one-line `ValueError` that starts with `subject`."""
    try:
        yield
    except (ValueError, OverflowError, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise ValueError(f"{subject}: {' '.join(str(error).splitlines())}") from error


@contextmanager
def undamaged(kind: str) -> Iterator[None]:
    """Turn the failure of a binary file's reader into a `ValueError`."""
    try:
        yield
    except Exception as error:  # the libraries raise types of their own, with no common base
        if type(error) is ValueError or isinstance(error, MemoryError | PermissionError):
            raise
        raise ValueError(f"the {kind} file is cut off or damaged ({type(error).__name__}: {error})") from error
