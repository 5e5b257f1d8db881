"""How errors, warnings and the library's other messages reach the terminal, with arguments spelled as options."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import PurePath
from typing import Any

from punctum.errors import Argument, Message, PunctumError, Speller, in_python, spelled
from punctum.options.camera import CameraOptions
from punctum.options.declaration import options_in

BAD_INPUT = 2
"""The exit status when the fault lies in what the user gave, or in the computer."""
BUG = 1
INTERRUPTED = 130  # as shells report a program that Ctrl-C has ended

# Arguments of the library whose option has another name.
OTHER_NAMES = {"n": "index", "channels": "channel", "thresholds": "threshold"}

_current_speller: ContextVar[Speller] = ContextVar("speller", default=in_python)


def speller_for(parameters: Iterable[Any]) -> Speller:
    """Writes an argument as the option of a command with these parameters, or as in Python if it has no such option."""
    flags: dict[str, str] = {}
    for parameter in parameters:
        spellings = [flag for flag in parameter.opts if flag.startswith("--")]
        for flag in spellings:
            flags.setdefault(parameter.name, spellings[0])
            flags[flag.removeprefix("--").replace("-", "_")] = spellings[0]

    def spell(argument: Argument) -> str:
        flag = flags.get(argument.name) or flags.get(OTHER_NAMES.get(argument.name, ""))
        if flag is None:
            return in_python(argument)
        if argument.value is False:
            return flag.replace("--", "--no-", 1)
        if not argument.has_value or argument.value is True:
            return flag
        if isinstance(argument.value, PurePath):
            return f"{flag} {argument.value}"
        return f"{flag} {argument.value_text}"

    return spell


@contextmanager
def spelling_for(parameters: Iterable[Any]) -> Iterator[Speller]:
    """Within the block, `text_of` spells arguments as the options of a command with these parameters."""
    with spelling(speller_for(parameters)) as speller:
        yield speller


@contextmanager
def spelling(speller: Speller) -> Iterator[Speller]:
    token = _current_speller.set(speller)
    try:
        yield speller
    finally:
        _current_speller.reset(token)


def text_of(message: object) -> str:
    """A message that is part of a result, as the running command's user should read it."""
    return spelled(message, _current_speller.get())


def spell_in_report(argument: Argument) -> str:
    """A report advises on how to localize, so it names the camera's options whichever command writes it."""
    if any(declared.name == argument.name for declared in options_in(CameraOptions)):
        flag = f"--{argument.name.replace('_', '-')}"
        return f"{flag} {argument.value_text}" if argument.has_value else flag
    return _current_speller.get()(argument)


def show_warning(warning: object, speller: Speller) -> None:
    print(f"warning: {spelled(warning, speller)}", file=sys.stderr)


def explained(error: BaseException) -> Message:
    """An error with its notes. A lack of memory is put into words, since libraries say nothing or "std::bad_alloc"."""
    cause: object = error
    if _is_for_lack_of_memory(error):
        asked = f" ({error})" if any(map(str.isdigit, str(error))) else ""
        cause = f"the computer has too little free memory for this{asked}; work on a part of the data, or free some"
    return Message(cause, *(f"; {note}" for note in getattr(error, "__notes__", ())))


def _is_for_lack_of_memory(error: BaseException) -> bool:
    """Under a cluster's limit on memory, the first thing to fail may also be loading a library or starting a thread."""
    if isinstance(error, ImportError | RuntimeError):
        return any(words in str(error) for words in ("failed to map segment", "can't start new thread"))
    return isinstance(error, MemoryError)


def is_users_fault(error: Exception) -> bool:
    """Or the computer's. Any other error is a bug."""
    return isinstance(error, PunctumError | OSError) or _is_for_lack_of_memory(error)


def show_error(error: Exception, speller: Speller, *, with_traceback: bool) -> int:
    """Prints one line, and returns the exit status."""
    if with_traceback:
        traceback.print_exception(error)
    if is_users_fault(error):
        print(f"error: {spelled(explained(error), speller)}", file=sys.stderr)
        return BAD_INPUT
    advice = "" if with_traceback else "; for a report, run the command again as: punctum --traceback ..."
    print(f"internal error: this is a bug in punctum ({type(error).__name__}: {error}){advice}", file=sys.stderr)
    return BUG
