"""Turns whatever is wrong with a table into an error of one line that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from punctum.errors import InputError
from punctum.io.failures import in_one_line, is_the_systems, one_line


@contextmanager
def about(subject: str | Path) -> Iterator[None]:
    """Turns a complaint about data, ours or a library's, into a one-line `InputError` that starts with `subject`."""
    try:
        yield
    except InputError as error:
        raise in_one_line(error).about(subject) from error
    except (ValueError, OverflowError, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{subject}: {one_line(error)}") from error


@contextmanager
def undamaged(kind: str) -> Iterator[None]:
    """Reports the failure of a file's reader as damage, unless it has a message for users. Use it inside `about`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:  # the libraries raise types of their own, with no common base
        if isinstance(error, InputError | MemoryError) or type(error) is ValueError or is_the_systems(error):
            raise
        raise InputError(f"the {kind} file is cut off or damaged ({type(error).__name__}: {error})") from error
