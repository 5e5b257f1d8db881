"""How errors and warnings reach the terminal."""

import sys
import traceback
from collections.abc import Iterable
from typing import Any

from punctum.errors import Argument, PunctumError, Speller, in_python, spelled

BAD_INPUT = 2
"""The exit status when the fault lies in what the user gave, or in the computer."""
BUG = 1

_OTHER_NAMES = {"n": "index"}  # arguments of the library whose option has another name


def speller_for(parameters: Iterable[Any]) -> Speller:
    """Writes an argument as the option of a command with these parameters, or as in Python if it has no such option."""
    flags: dict[str, str] = {}
    for parameter in parameters:
        for flag in parameter.opts:
            if flag.startswith("--"):
                flags[parameter.name] = flags[flag.removeprefix("--").replace("-", "_")] = flag

    def spell(argument: Argument) -> str:
        flag = flags.get(argument.name) or flags.get(_OTHER_NAMES.get(argument.name, ""))
        if flag is None:
            return in_python(argument)
        if argument.value is False:
            return flag.replace("--", "--no-", 1)
        if not argument.has_value or argument.value is True:
            return flag
        return f"{flag} {argument.value_text}"

    return spell


def show_warning(warning: object, speller: Speller) -> None:
    print(f"warning: {spelled(warning, speller)}", file=sys.stderr)


def show_error(error: Exception, speller: Speller, *, with_traceback: bool) -> int:
    """Prints one line, and returns the exit status."""
    if with_traceback:
        traceback.print_exception(error)
    if isinstance(error, PunctumError | OSError | MemoryError):
        print(f"error: {spelled(error, speller)}", file=sys.stderr)
        return BAD_INPUT
    advice = "" if with_traceback else "; for a report, run the command again as: punctum --traceback ..."
    print(f"internal error: this is a bug in punctum ({type(error).__name__}: {error}){advice}", file=sys.stderr)
    return BUG
