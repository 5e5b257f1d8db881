"""Whatever goes wrong in a damaged file, the user gets one line that names it."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from punctum.errors import InputError, PunctumError
from punctum.io.failures import in_one_line, is_the_systems, one_line

_is_reading = ContextVar("is_reading", default=False)
for _library in ("tifffile", "czifile", "roifile"):
    logging.getLogger(_library).addFilter(lambda record: not _is_reading.get())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a reader's failure into an error that names `path`, and keeps the libraries' logs quiet meanwhile.

    A `PunctumError` keeps its class and its arguments. Any other failure becomes an `InputError`.
    """
    token = _is_reading.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:  # Parsers and codecs raise types of their own, with no common base.
        if is_the_systems(error):
            raise
        if isinstance(error, PunctumError):
            raise in_one_line(error).about(path) from error
        raise InputError(f"{path}: {_cause_of(error)}") from error
    finally:
        _is_reading.reset(token)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Joins items for a message, and cuts the list to a readable length."""
    words = [str(item) for item in items]
    shown = ", ".join(words[:most])
    if len(words) > most:
        return f"{shown} and {len(words) - most} more"
    return shown


def _cause_of(error: Exception) -> str:
    """Words another library's failure for the user. Only a plain ValueError is likely to explain itself."""
    if isinstance(error, MemoryError):
        return "the file is damaged, or is too large for this computer's memory"
    if type(error) is ValueError:
        return one_line(error)
    return f"the file is damaged or is not what its name says ({type(error).__name__}: {one_line(error)})"
