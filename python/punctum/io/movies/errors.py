"""Whatever goes wrong in a damaged file, the user gets one line that names it."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from punctum.errors import ChoiceNeeded, InputError
from punctum.io.failures import is_the_systems, one_line

_reading = ContextVar("reading", default=False)
for _library in ("tifffile", "czifile", "roifile"):
    logging.getLogger(_library).addFilter(lambda record: not _reading.get())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a reader's failure into a ValueError that names `path`, and keep the libraries' logs quiet meanwhile."""
    token = _reading.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:  # Parsers and codecs raise types of their own, with no common base.
        if is_the_systems(error):
            raise
        if isinstance(error, ChoiceNeeded):
            raise error.about(path) from None
        cause = one_line(error)
        if isinstance(error, MemoryError):
            cause = "the file is damaged, or is too large for this computer's memory"
        elif type(error) not in (ValueError, InputError):
            cause = f"the file is damaged or is not what its name says ({type(error).__name__}: {cause})"
        raise InputError(f"{path}: {cause}") from error
    finally:
        _reading.reset(token)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items for a message, cut to a readable length."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
