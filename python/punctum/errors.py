"""The errors and warnings that are meant for users.

A message is written once, in the library, as a sequence of parts: plain text, and an `Argument` wherever it names
something that the user gives::

    raise InputError(Argument("box", box), " must be odd")

Python shows that as "box=4 must be odd". A front end passes its own `Speller` to `spelled`, and so the command line
shows "--box 4 must be odd". Code tells errors apart by their class and attributes, and never by their words. Any
exception that is not a `PunctumError`, an `OSError` or a `MemoryError` is a bug.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

_LONGEST_VALUE = 60  # characters; a whole array or table would bury the message


@dataclass(frozen=True)
class Argument:
    """Something that the user gives, by its name in Python. The value `...` means that only the name is shown."""

    name: str
    value: Any = ...

    @property
    def has_value(self) -> bool:
        return self.value is not ...

    @property
    def value_text(self) -> str:
        """The value as Python would write it, but with six digits at most, and cut to a readable length."""
        if isinstance(self.value, bool) or not isinstance(self.value, Real):
            return repr(self.value)[:_LONGEST_VALUE]
        if isinstance(self.value, Integral):
            return str(self.value)[:_LONGEST_VALUE]
        return f"{float(self.value):g}"


Speller = Callable[[Argument], str]
"""Writes an argument as the users of one front end know it."""


def in_python(argument: Argument) -> str:
    """The `Speller` of the library itself."""
    if argument.has_value:
        return f"{argument.name}={argument.value_text}"
    return argument.name


class Message:
    """A sentence whose arguments each front end spells in its own way. A part may be another message, or an error."""

    def __init__(self, *parts: object) -> None:
        self.parts: list[str | Argument] = []
        for part in parts:
            if isinstance(part, Message):
                self.parts += part.parts
            elif isinstance(part, Argument):
                self.parts.append(part)
            else:
                self.parts.append(str(part))

    @property
    def argument(self) -> Argument | None:
        """The first argument that is named, which is the one at fault."""
        return next((part for part in self.parts if isinstance(part, Argument)), None)

    def spelled(self, speller: Speller) -> str:
        return "".join(speller(part) if isinstance(part, Argument) else part for part in self.parts)

    def __str__(self) -> str:
        return self.spelled(in_python)


def spelled(message: object, speller: Speller) -> str:
    """The text of any message, error or warning, whether it is ours or another library's."""
    return message.spelled(speller) if isinstance(message, Message) else str(message)


class PunctumError(Message, Exception):
    """A fault in what the user gave, and not in punctum."""

    def __init__(self, *parts: object) -> None:
        Message.__init__(self, *parts)
        self.args = (str(self),)

    def __copy__(self) -> Self:
        """By default an exception is copied as it is pickled, which Dask changes so that both share their parts."""
        error = type(self).__new__(type(self))
        vars(error).update(vars(self))
        error.args = self.args
        return error

    def renamed(self, **names: str) -> Self:
        """The same error for a caller whose own arguments have other names."""
        error = copy(self)
        error.parts = [
            replace(part, name=names.get(part.name, part.name)) if isinstance(part, Argument) else part
            for part in self.parts
        ]
        error.args = (str(error),)
        return error

    def about(self, subject: object) -> Self:
        """The same error, with the file or the channel that it concerns put in front."""
        error = copy(self)
        error.parts = Message(subject, ": ", self).parts
        error.args = (str(error),)
        return error


class InputError(PunctumError, ValueError):
    """A value, a table or a file cannot be used."""


class InputTypeError(PunctumError, TypeError):
    """An argument is of the wrong type, or does not go with the others."""


class MissingArgument(InputError):
    """The work can go on once the user gives `argument`, which the data do not state."""


class ChoiceNeeded(MissingArgument):
    """The data hold several channels, positions or slices, and `argument` must be one of `choices`."""

    def __init__(self, *parts: object, choices: Sequence[Any] = ()) -> None:
        super().__init__(*parts)
        self.choices = tuple(choices)


class OutputExists(PunctumError, FileExistsError):
    """Writing would replace a file, or disturb the work of another run."""


class DiskFull(PunctumError, OSError):
    """There is no room for a file: the disk is full, or a quota or the largest size of a file is reached."""


class PunctumWarning(Message, UserWarning):
    """Something that the user should know about a result."""

    def __init__(self, *parts: object) -> None:
        Message.__init__(self, *parts)
        self.args = (str(self),)
