"""Click's parser for a command, from the annotations of its function.

Typer does the same, but loading it takes a sixth of a short command's time.
"""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from inspect import Parameter, getdoc, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import click


class Positional:
    """Marks a parameter that is typed without a name."""

    def __init__(self, *, help: str, metavar: str | None = None) -> None:
        self.help = help
        self.metavar = metavar


class Option:
    """Marks a parameter that is typed after one of its `flags`. By default, that is the parameter's name."""

    def __init__(
        self, *flags: str, help: str, metavar: str | None = None, min: int | None = None, max: int | None = None
    ) -> None:
        self.flags = flags
        self.help = help
        self.metavar = metavar
        self.min = min
        self.max = max


def parser_for(command: Callable[..., Any]) -> click.Command:
    """Each of the command's parameters is `Annotated` with a `Positional` or an `Option`."""
    parameters = [_parameter(own) for own in signature(command).parameters.values()]
    return click.Command(command.__name__, callback=command, params=parameters, help=getdoc(command))


def _parameter(parameter: Parameter) -> click.Parameter:
    annotation, mark, *_ = get_args(parameter.annotation)
    kind = _without_none(annotation)
    is_repeated = get_origin(kind) is list
    is_required = parameter.default is Parameter.empty
    settings: dict[str, Any] = {"metavar": mark.metavar, "help": mark.help, "required": is_required}
    if is_repeated:
        (kind,) = get_args(kind)
        settings["callback"] = _as_list
    if not is_required:
        settings["default"] = parameter.default
    if isinstance(mark, Positional):
        return click.Argument([parameter.name], type=_converter(kind), nargs=-1 if is_repeated else 1, **settings)

    flag = parameter.name.replace("_", "-")
    if kind is bool:
        flags = mark.flags or [f"--{flag}/--no-{flag}"]
        return click.Option([*flags, parameter.name], is_flag=True, show_default=True, **settings)
    flags = mark.flags or [f"--{flag}"]
    converter = _converter(kind) if mark.min is None else _WholeNumberInRange(mark.min, mark.max)
    return click.Option([*flags, parameter.name], type=converter, multiple=is_repeated, show_default=True, **settings)


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) not in (Union, UnionType):
        return annotation
    (kind,) = set(get_args(annotation)) - {NoneType}
    return kind


def _converter(kind: Any) -> Any:
    if kind is Path:
        return click.Path(path_type=Path, readable=False)  # the reader of each kind of file says what is wrong
    if get_origin(kind) is tuple:
        return tuple(map(_converter, get_args(kind)))
    if kind is int:
        return _WholeNumber()
    if kind is float:
        return _Number()
    return click.Choice(kind) if issubclass(kind, Enum) else kind


class _Number(click.types.FloatParamType):
    name = "number"


class _WholeNumber(click.types.IntParamType):
    """It may be typed as 2.0 or 1e3, as scripts and spreadsheets write it."""

    name = "whole number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with suppress(ValueError):
            if not str(value).isdecimal() and float(value).is_integer():  # a long seed would lose digits as a float
                value = float(value)
        return super().convert(value, param, ctx)


class _WholeNumberInRange(click.IntRange, _WholeNumber):
    name = _WholeNumber.name


def _as_list(_: click.Context, __: click.Parameter, values: tuple[Any, ...]) -> list[Any] | None:
    return list(values) or None
