"""How an option is declared.

A group of options is a frozen dataclass. Each field is annotated with an `Option`, which says how users meet it::

    box: Annotated[int | None, Option("Side of the fitted square.", metavar="PIXELS", label="Box (pixels)")] = None
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, get_args, get_origin

from punctum.errors import Argument, InputError


@dataclass(frozen=True)
class WholeNumbers:
    """A tuple of whole numbers, such as a region. If it `may_be_open`, any may be left out, and is then None."""

    names: tuple[str, ...]
    separator: str
    may_be_open: bool = False

    @property
    def pattern(self) -> str:
        return self.separator.join(self.names).upper()

    def read(self, name: str, text: str) -> tuple[int | None, ...]:
        parts = [part.strip() for part in text.split(self.separator)]
        are_numbers = all(part.isdecimal() or (self.may_be_open and not part) for part in parts)
        if len(parts) != len(self.names) or not are_numbers:
            raise InputError(Argument(name, text), f" must be {self.pattern}, in whole numbers from 0")
        return tuple(int(part) if part else None for part in parts)

    def write(self, value: tuple[int | None, ...]) -> str:
        return self.separator.join("" if part is None else str(part) for part in value)


@dataclass(frozen=True)
class Keyword:
    """One of the words that `Keywords` takes, the value that it stands for, and how the window offers it."""

    word: str
    value: Any
    label: str


@dataclass(frozen=True)
class Keywords:
    """A value that is chosen by one of a few words. The first is the default."""

    keywords: tuple[Keyword, ...]

    @property
    def pattern(self) -> str:
        return "|".join(keyword.word for keyword in self.keywords)

    def read(self, name: str, text: str) -> Any:
        for keyword in self.keywords:
            if keyword.word == text:
                return keyword.value
        raise InputError(Argument(name, text), f" must be one of {self.pattern.replace('|', ', ')}")

    def write(self, value: Any) -> str:
        return next(keyword.word for keyword in self.keywords if keyword.value == value)


@dataclass(frozen=True)
class CountOrPath:
    """A whole number, or else the path of a file."""

    pattern: str

    def read(self, name: str, text: str) -> int | str:
        return int(text) if text.isdecimal() else text

    def write(self, value: Any) -> str:
        return str(value)


@dataclass(frozen=True)
class Texts:
    """One text or several, which the library reads itself. The window offers the `usual` ones, by their labels."""

    pattern: str
    usual: Mapping[str, str | None]

    def read(self, name: str, texts: list[str]) -> list[str]:
        return texts

    def write(self, value: str | list[str]) -> str | list[str]:
        return value


Notation = WholeNumbers | Keywords | CountOrPath | Texts
"""How a value that is not a plain number, text, path or switch is typed."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a value must be on any data. By these a recipe is checked before its work starts."""

    above: float | None = None
    least: float | None = None
    choices: tuple[str, ...] = ()

    def check(self, name: str, value: Any) -> None:
        from punctum.support import checks

        if self.choices:
            checks.choice(name, value, self.choices)
        else:
            checks.numbers(name, value, above=self.above, least=self.least)


POSITIVE = Limits(above=0)
FROM_ZERO = Limits(least=0)
COUNT = Limits(least=1)
AXES = Limits(choices=("xy", "xyz"))


@dataclass(frozen=True)
class Option:
    """How users meet one field of a group.

    Attributes
    ----------
    help : str
        A sentence or two, for ``--help``, the window's tooltip and the docstring.
    details : str
        What the docstring adds for those who call from Python.
    metavar : str, optional
        What stands for the value in ``--help``.
    flag : str, optional
        The name on the command line, with underscores, if it is not the field's.
    aliases : tuple of str
        Other spellings of that name.
    label : str, optional
        The name in the window. An option without one is not offered there.
    unset : str
        What is used if the option is left out, where the default value does not say it.
    notation : Notation, optional
    limits : Limits, optional
    offers : mapping, optional
        The values from which the window lets users choose, by their labels. The first is the default.
    """

    help: str
    details: str = ""
    metavar: str | None = None
    flag: str | None = None
    aliases: tuple[str, ...] = ()
    label: str | None = None
    unset: str = ""
    notation: Notation | None = None
    limits: Limits | None = None
    offers: Mapping[str, Any] | None = field(default=None, hash=False)


@dataclass(frozen=True)
class DeclaredOption:
    """A field of a group, with its declaration."""

    name: str
    type: Any
    default: Any
    option: Option

    @property
    def flag(self) -> str:
        return self.option.flag or self.name


def options_in(group: Any) -> list[DeclaredOption]:
    """The options of a group, in their order. It takes the class or an instance."""
    declared = []
    for own in fields(group):
        if get_origin(own.type) is Annotated:
            kind, option = get_args(own.type)
            declared.append(DeclaredOption(own.name, kind, own.default, option))
    return declared


def labels_in(*groups: Any) -> dict[str, str]:
    """The names in the window of these groups' options."""
    return {own.name: own.option.label for group in groups for own in options_in(group) if own.option.label}


def as_typed(group: Any) -> dict[str, Any]:
    """The values that are not the defaults, by their flags. A switch that is turned off gives ``no_NAME: True``."""
    typed: dict[str, Any] = {}
    for declared in options_in(group):
        value = getattr(group, declared.name)
        if value == declared.default:
            continue
        if value is False:
            typed[f"no_{declared.flag}"] = True
        elif declared.option.notation:
            typed[declared.flag] = declared.option.notation.write(value)
        else:
            typed[declared.flag] = value
    return typed
