"""What all readers do with a failure: tell the system's faults from the file's, and make the message fit one line."""

import errno
import re
from copy import copy

from punctum.errors import PunctumError

_LONGEST = 700  # characters; about a third of a small terminal


def is_the_systems(error: Exception) -> bool:
    """Whether a file is missing or locked, and not damaged."""
    if not isinstance(error, OSError):
        return False
    if error.errno == errno.EINVAL:  # a seek to an offset that is nonsense
        return False
    # Libraries report damage as a bare OSError without a number.
    return bool(error.errno) or type(error) is not OSError


def one_line(complaint: object) -> str:
    """Complaints quote the file, which may hold any length of anything, a terminal's control codes included."""
    return _tidy(str(complaint).strip())


def in_one_line(error: PunctumError) -> PunctumError:
    """Like `one_line`, but the error keeps its class and its arguments."""
    tidied = copy(error)
    tidied.parts = [_tidy(part) if isinstance(part, str) else part for part in error.parts]
    tidied.args = (str(tidied),)
    return tidied


def _tidy(text: str) -> str:
    text = re.sub(r"\s+", " ", text)
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"  # the cure is at the end
    return "".join(letter if letter.isprintable() else "?" for letter in text)
