"""Turning the groups of `punctum.options` into a command's options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, is_dataclass, replace
from functools import wraps
from inspect import Parameter, Signature, signature
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

from punctum.cli.parsing import Option
from punctum.errors import Argument, InputError
from punctum.options.declaration import DeclaredOption, Texts, options_in


class Only:
    """Marks a command that offers only some of a group: ``camera: Annotated[CameraOptions, Only("offset")]``."""

    def __init__(self, *names: str) -> None:
        self.names = names


class Help:
    """Marks a command in which an option of a group needs other words: ``Help(saturation="...")``."""

    def __init__(self, **texts: str) -> None:
        self.texts = texts


def option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offers the options of each group among the command's parameters, and passes it the group.

    A parameter that is a list of a group takes each option once, or once for each channel. The list is empty if none
    of them is given.
    """
    flat: list[Parameter] = []
    for parameter in signature(command).parameters.values():
        group = _group_in(parameter.annotation)
        flat += group.parameters() if group else [parameter.replace(kind=Parameter.KEYWORD_ONLY)]

    @wraps(command)
    def run(**values: Any) -> None:
        command(**grouped(command, values))

    run.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def grouped(command: Callable[..., None], values: Mapping[str, Any]) -> dict[str, Any]:
    """The command's own arguments for the values of its options."""
    others = dict(values)
    groups = {name: _group_in(parameter.annotation) for name, parameter in signature(command).parameters.items()}
    built = {name: group.take_from(others) for name, group in groups.items() if group}
    return others | built


@dataclass(frozen=True)
class _Group:
    kind: Any
    offered: list[DeclaredOption]
    is_per_channel: bool

    def parameters(self) -> list[Parameter]:
        return [self._parameter(declared) for declared in self.offered]

    def take_from(self, values: dict[str, Any]) -> Any:
        """Builds the group, or the list of them, and removes its options from `values`."""
        typed = {declared.name: values.pop(declared.name) for declared in self.offered}
        given = {name: value for name, value in typed.items() if value is not None}
        if not self.is_per_channel:
            return self._build(given)
        channels = max(map(len, given.values()), default=0)
        for name, repeats in given.items():
            if len(repeats) not in (1, channels):
                problem = f" is given {len(repeats)} times, and another option {channels} times"
                raise InputError(Argument(name), problem, "; give each once, or once for each channel")
        return [
            self._build({name: repeats[channel % len(repeats)] for name, repeats in given.items()})
            for channel in range(channels)
        ]

    def _build(self, given: dict[str, Any]) -> Any:
        values = dict(given)
        for declared in self.offered:
            if declared.name in given and declared.option.notation:
                values[declared.name] = declared.option.notation.read(declared.name, given[declared.name])
            if declared.name in given and declared.option.limits and declared.option.limits.choices:
                declared.option.limits.check(declared.name, given[declared.name])
        return self.kind(**values)

    def _parameter(self, declared: DeclaredOption) -> Parameter:
        option = declared.option
        kind = declared.type
        default = declared.default
        metavar = option.metavar
        if option.notation:
            kind = list[str] | None if isinstance(option.notation, Texts) else str | None
            default = None
            metavar = option.notation.pattern
        elif self.is_per_channel:
            (single,) = set(get_args(kind)) - {NoneType}
            kind = list[single] | None  # type: ignore[valid-type]
        flag = declared.flag.replace("_", "-")
        spelling = f"--{flag}/--no-{flag}" if kind is bool and default else f"--{flag}"
        text = f"{option.help} [default: {option.unset}]" if option.unset else option.help
        aliases = [f"--{alias.replace('_', '-')}" for alias in option.aliases]
        marks = Option(spelling, *aliases, metavar=metavar, help=text), option.limits, option.notation
        annotation = Annotated[kind, *marks]  # type: ignore[valid-type]
        return Parameter(declared.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _group_in(annotation: Any) -> _Group | None:
    """The group that a parameter's annotation names, if it names one."""
    marks: list[Any] = []
    if get_origin(annotation) is Annotated:
        annotation, *marks = get_args(annotation)
    is_per_channel = get_origin(annotation) is list
    kind = get_args(annotation)[0] if is_per_channel else annotation
    if not is_dataclass(kind):
        return None
    offered = {declared.name: declared for declared in options_in(kind)}
    for mark in marks:
        if isinstance(mark, Only):
            offered = {name: offered[name] for name in mark.names}
        elif isinstance(mark, Help):
            for name, text in mark.texts.items():
                offered[name] = replace(offered[name], option=replace(offered[name].option, help=text))
    return _Group(kind, list(offered.values()), is_per_channel)
