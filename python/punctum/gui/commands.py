"""The command line that repeats what a panel did."""

import os
import re
import shlex
from collections.abc import Sequence
from typing import Any

_PLAIN_WORD = re.compile(r"(--)?[a-z][a-z-]*")
_POWERSHELL_QUOTE = re.compile("['\u2018-\u201b]")  # it takes typographic single quotes for plain ones


def command(name: str, *arguments: Any, **options: Any) -> list[str]:
    """The words of ``punctum NAME ARGUMENTS --OPTIONS``.

    ``pixel_size=100.0`` gives ``--pixel-size 100``. None and False leave an option out, True gives the bare flag (so
    ``no_overlap=True`` is ``--no-overlap``), a list repeats the option, and a tuple is joined by commas. Numbers keep
    all their digits.
    """
    words = ["punctum", name, *map(_word, arguments)]
    for option, given in options.items():
        flag = f"--{option.replace('_', '-')}"
        repeats = given if isinstance(given, list) else [given]
        for value in repeats:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                words += [flag, _word(value)]
    return words


def spaced_command(name: str, *arguments: Any, **options: Any) -> list[str]:
    """Is like `command`, for options that take the numbers of a tuple as separate words."""
    words = command(name, *arguments)
    for option, value in options.items():
        given = command(name, **{option: value})[2:]
        if isinstance(value, tuple):
            flag, numbers = given
            given = [flag, *numbers.split(",")]
        words += given
    return words


def quoted(words: Sequence[str], windows: bool = os.name == "nt") -> str:
    """One line for a POSIX shell, or on Windows for PowerShell, in which no word can act as anything but text."""
    return " ".join(map(_for_powershell, words)) if windows else shlex.join(words)


def _for_powershell(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    escaped = _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", word)  # doubling escapes a quote
    return f"'{escaped}'"


def _word(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_word, value))
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)
