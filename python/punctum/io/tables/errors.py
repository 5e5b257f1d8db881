"""One line for whatever is wrong with a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from punctum.errors import InputError
from punctum.io.failures import is_the_systems, one_line


@contextmanager
def about(subject: str | Path) -> Iterator[None]:
    """Turn a complaint about data, ours or Arrow's, into a one-line `ValueError` that starts with `subject`."""
    try:
        yield
    except (ValueError, OverflowError, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{subject}: {one_line(error)}") from error


@contextmanager
def undamaged(kind: str) -> Iterator[None]:
    """Turn the failure of a file's reader into a `ValueError`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:  # the libraries raise types of their own, with no common base
        if type(error) in (ValueError, InputError) or isinstance(error, MemoryError) or is_the_systems(error):
            raise
        raise InputError(f"the {kind} file is cut off or damaged ({type(error).__name__}: {error})") from error
