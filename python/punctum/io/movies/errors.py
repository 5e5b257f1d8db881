"""Whatever goes wrong in a damaged file, the user gets one line that names it."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_reading = ContextVar("reading", default=False)
for _library in ("tifffile", "czifile"):
    logging.getLogger(_library).addFilter(lambda record: not _reading.get())


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a reader's failure into a ValueError that names `path`, and keep the libraries' logs quiet meanwhile."""
    token = _reading.set(True)
    try:
        yield
    except Exception as error:  # Parsers and codecs raise types of their own, with no common base.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):  # not a parser's complaint
            raise
        cause = " ".join(str(error).split())
        if type(error) is not ValueError:
            cause = f"the file is damaged or is not what its name says ({type(error).__name__}: {cause})"
        raise ValueError(f"{path}: {cause}") from error
    finally:
        _reading.reset(token)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Items for a message, cut to a readable length."""
    words = [str(item) for item in items]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")
