"""What all readers say of a failure."""

import errno

_LONGEST = 700  # characters


def is_the_systems(error: Exception) -> bool:
    """Whether a file is missing or locked, and not damaged. A seek to an offset that is nonsense gives EINVAL."""
    return (
        isinstance(error, OSError) and error.errno != errno.EINVAL and (bool(error.errno) or type(error) is not OSError)
    )


def one_line(complaint: object) -> str:
    """Complaints quote the file, which may hold any length of anything, a terminal's control codes included."""
    text = " ".join(str(complaint).split())
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"  # the cure is at the end
    return "".join(letter if letter.isprintable() else "?" for letter in text)
