"""The command line that repeats what a panel did."""

import os
import re
import shlex
from collections.abc import Sequence
from typing import Any


def command(name: str, *arguments: Any, **options: Any) -> list[str]:
    """The words of ``punctum NAME ARGUMENTS --OPTIONS``.

    ``pixel_size=100.0`` gives ``--pixel-size 100``. None and False leave an option out, True gives the bare flag (so
    ``no_overlap=True`` is ``--no-overlap``), a list repeats the option, and a tuple is joined by commas. Numbers keep
    all their digits.
    """
    words = ["punctum", name, *map(_word, arguments)]
    for option, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None and value is not False:
                words += [f"--{option.replace('_', '-')}", *([] if value is True else [_word(value)])]
    return words


def quoted(words: Sequence[str], windows: bool = os.name == "nt") -> str:
    """One line for a POSIX shell, or on Windows for PowerShell, in which no word can act as anything but text."""
    if not windows:
        return shlex.join(words)
    # PowerShell takes typographic single quotes for plain ones, and doubling escapes any of them.
    return " ".join(
        word
        if re.fullmatch(r"(--)?[a-z][a-z-]*", word)
        else "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
        for word in words
    )


def _word(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_word, value))
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)
