"""Finding the commands, and a command as a recipe sees it: the way from an entry to a call, and back."""

import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any, get_args

import click

from punctum.cli.groups import option_groups
from punctum.cli.messages import OTHER_NAMES
from punctum.cli.parsing import parser_for
from punctum.cli.steps import Values, role_of
from punctum.errors import Argument, InputError, in_python
from punctum.options.declaration import CountOrPath, Limits

OF_THE_RUN = ("threads", "overwrite", "scheduler", "follow", "wait")
"""Options that say how a command runs, and not what it makes."""

_COMMANDS = "punctum.cli.commands"
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(import_module(_COMMANDS).__path__)]


def command_named(name: str) -> Callable[..., None]:
    command: Callable[..., None] = getattr(import_module(f"{_COMMANDS}.{name}"), name)
    return command


@dataclass(frozen=True, eq=False)
class Key:
    """An option, or an argument, of a command."""

    parameter: Any
    """The parser's."""
    annotation: Any
    is_output: bool

    @property
    def name(self) -> str:
        """That of the command's parameter."""
        return str(self.parameter.name)

    @property
    def is_argument(self) -> bool:
        return bool(self.parameter.param_type_name == "argument")

    @property
    def limits(self) -> list[Limits]:
        return [mark for mark in _parts_of(self.annotation) if isinstance(mark, Limits)]

    def names_a_file(self, value: object) -> bool:
        parts = list(_parts_of(self.annotation))
        may_be_path = any(isinstance(part, CountOrPath) for part in parts)
        return Path in parts or (may_be_path and not str(value).isdecimal())

    def words(self, key: str, value: Any) -> list[str]:
        """How an entry's value is typed. The parts of one value, such as a region's numbers, may be a list."""
        parameter = self.parameter
        flag = parameter.opts[0]
        if self.is_argument:
            return [self._joined(key, value)]
        if parameter.is_flag:
            if switch(value) is None:
                raise InputError(Argument(key, value), " must be true or false")
            return [flag] if switch(value) else parameter.secondary_opts[:1]
        if parameter.nargs > 1:
            parts = value if isinstance(value, list) else re.split(r"[\s,]+", value.strip())
            if len(parts) != parameter.nargs:
                raise InputError(Argument(key), f" takes [{', '.join(parameter.metavar.split())}]")
            return [flag, *map(str, parts)]
        is_repeated = parameter.multiple and isinstance(value, list)
        if is_repeated and self._separator and all(isinstance(part, str) and "," not in part for part in value):
            is_repeated = not value  # the numbers of a single region
        return [word for one in (value if is_repeated else [value]) for word in (flag, self._joined(key, one))]

    @property
    def _separator(self) -> str:
        """What stands between the parts of a value, if it has any."""
        metavar = self.parameter.metavar or ""
        return "," if metavar == "NAMES" else next((sign for sign in ",:" if sign in metavar), "")

    def _joined(self, key: str, value: Any) -> str:
        if not isinstance(value, list):
            return str(value)
        if not self._separator or not all(isinstance(part, str) for part in value):
            raise InputError(Argument(key), " takes one value, not a list")
        return self._separator.join(value)


def switch(value: object) -> bool | None:
    """None if the value is no word for yes or no."""
    return _SWITCH.get(str(value).lower())


def _parts_of(annotation: Any) -> Iterator[Any]:
    yield annotation
    for part in get_args(annotation):
        yield from _parts_of(part)


class Step:
    """A command that has a `Role`.

    Attributes
    ----------
    input, output : Key
        For what it takes, and for its main output.
    keys : dict
        By each name that a recipe may use, the usual one first.
    """

    def __init__(self, command: Callable[..., None]) -> None:
        role = role_of(command)
        assert role is not None
        self.name = command.__name__
        self.command = command
        self.role = role

        @wraps(option_groups(command))
        def give_back(**values: Any) -> Any:
            return values

        self._parser: Any = parser_for(give_back)
        annotations = signature(give_back).parameters
        outputs = ("--output", "--summary", "--plot", *(f"--{name}" for name in role.writes))
        all_keys = {
            own.name: Key(own, annotations[own.name].annotation, any(flag in outputs for flag in own.opts))
            for own in self._parser.params
        }
        self.input = all_keys[role.input or self._parser.params[0].name]
        self.output = next(key for key in all_keys.values() if "--output" in key.parameter.opts)
        self.keys = {name: all_keys[parameter] for name, parameter in role.keys.items()}
        for key in all_keys.values():
            if key is not self.input and key.name not in OF_THE_RUN:
                flags = [flag for flag in key.parameter.opts if flag.startswith("--")]
                self.keys |= {flag.removeprefix("--").replace("-", "_"): key for flag in flags}

    def parse(self, words: Mapping[Key, list[str]]) -> dict[str, Any]:
        """The values of all the command's parameters, if these words were typed."""
        in_order = sorted(words, key=lambda key: self._parser.params.index(key.parameter))
        options = [word for key in in_order if not key.is_argument for word in words[key]]
        arguments = [word for key in in_order if key.is_argument for word in words[key]]
        try:
            with self._parser.make_context(self.name, [*options, "--", *arguments]) as context:
                return dict(self._parser.invoke(context))
        except click.BadParameter as error:
            key = next((key for key in words if key.parameter is error.param), None)
            typed = " ".join(words[key][not key.is_argument :]) if key else None
            argument = Argument(key.name, typed) if key else Argument(self.name)
            raise InputError(argument, f" is refused: {error.message.removesuffix('.')}") from None

    def key_for(self, name: str) -> str | None:
        """The recipe's word for a parameter of the command, or for an argument of the library."""
        name = name if name in self.keys else OTHER_NAMES.get(name, name)
        return name if name in self.keys else next((word for word, key in self.keys.items() if key.name == name), None)

    def spell(self, argument: Argument) -> str:
        """The `Speller` of this step's entry."""
        key = self.key_for(argument.name)
        if key is None:
            return f"--{argument.name}" if argument.name in OF_THE_RUN else in_python(argument)
        if isinstance(argument.value, bool | Path):
            return f"{key}: {str(argument.value).lower() if isinstance(argument.value, bool) else argument.value}"
        return f"{key}: {argument.value_text}" if argument.has_value else key

    def options_in(self, values: Values) -> dict[str, Any]:
        """The entry of a call: the values that are not the defaults, but for the names of its outputs."""
        options = {}
        for key in self.keys.values():
            value = values[key.name]
            is_default = value in (None, [], ()) or value == key.parameter.default
            if not is_default and not key.is_output:
                word = next(word for word, own in self.keys.items() if own is key)
                if key.parameter.multiple and len(value) == 1:
                    (value,) = value
                options[word] = Path(value) if isinstance(value, str) and key.names_a_file(value) else value
        return options

    def inputs_in(self, values: Values) -> list[Path]:
        given = values[self.input.name] or []
        return [Path(path) for path in (given if isinstance(given, list | tuple) else [given])]
