"""The names that a user gives to the columns of a file, in place of those in its header."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral

from punctum.errors import Argument, InputError, InputTypeError
from punctum.io.units import UNITS, split_unit

ColumnNames = str | Sequence[str] | Mapping[str, str] | Mapping[int, str] | Mapping[str | int, str]
"""A name for each column in order, or new names by the old ones or by numbers from 1. As text, the first is
``"frame,x [um],y [um]"`` and the second ``"X=x [um],Y=y [um]"``."""

UNUSED = "-"
"""The name of a column that is not to be read."""

_LONGEST_LISTING = 200  # characters


class Naming:
    """The user's `ColumnNames`, which may be none."""

    def __init__(self, columns: ColumnNames | None) -> None:
        self._argument = Argument("columns", columns)
        given = _parsed(columns) if isinstance(columns, str) else columns
        self._names_all = isinstance(given, Sequence)
        if isinstance(given, Sequence):
            given = dict(enumerate(given, start=1))
        if not isinstance(given, Mapping | None) or not all(map(_is_pair, (given or {}).items())):
            raise InputTypeError(self._argument, " must be a list of names, or a dict from old names to new ones")
        self._new_names = {str(old).strip(): new.strip() or UNUSED for old, new in (given or {}).items()}

    def __bool__(self) -> bool:
        return bool(self._new_names)

    def mentions(self, name: str) -> bool:
        """Whether the user has called one of the file's columns by this name, and not by its number."""
        return any(_is_same(old, name) for old in self._new_names if not old.isdigit())

    def applied_to(self, names: Sequence[str]) -> list[str]:
        """The names after the user's changes. A new name without a unit keeps that of the old one."""
        count = len(self._new_names)
        if self._names_all and count != len(names):
            advice = f"name each, and with {UNUSED!r} any that is not wanted"
            raise InputError(self._argument, f" has {count} names for {len(names)} columns; {advice}")
        renamed = list(names)
        for old, new in self._new_names.items():
            index = self._index_of(old, names)
            old_unit = split_unit(names[index], UNITS)[1]
            keeps_unit = old_unit and new != UNUSED and split_unit(new, UNITS)[1] is None
            renamed[index] = f"{new} [{old_unit}]" if keeps_unit else new
        return renamed

    def _index_of(self, old: str, names: Sequence[str]) -> int:
        if self._names_all:
            return int(old) - 1
        index = find_column(old, names)
        if index is None:
            raise InputError(Argument("columns"), f" names {old!r}, which is not in the file ({listing(names)})")
        return index


def find_column(wanted: str, names: Sequence[str]) -> int | None:
    """The index of the column with this name, in any letter case and with any unit, or else with this number from 1."""
    found = [index for index, name in enumerate(names) if name == wanted]
    found += [index for index, name in enumerate(names) if _is_same(name, wanted)]
    found += [index for index, name in enumerate(names) if _is_same(split_unit(name, UNITS)[0], wanted)]
    found += [index for index in range(len(names)) if str(index + 1) == wanted.strip()]
    return found[0] if found else None


def listing(names: Sequence[str]) -> str:
    """The columns for a message. One that has no name is given by its number."""
    return "its columns: " + ", ".join(name or str(index + 1) for index, name in enumerate(names))[:_LONGEST_LISTING]


def _parsed(text: str) -> list[str] | dict[str, str]:
    entries = re.split("[,;]", text)
    if "=" not in text:
        return entries
    pairs = [entry.rpartition("=") for entry in entries if entry.strip()]
    if not all(old.strip() for old, _, _ in pairs):
        raise InputError(Argument("columns", text), " must list all the names in order, or only pairs such as X=x")
    return {old: new for old, _, new in pairs}


def _is_pair(entry: tuple[object, object]) -> bool:
    old, new = entry
    return isinstance(old, str | Integral) and isinstance(new, str)


def _is_same(name: str, other: str) -> bool:
    return name.strip().casefold() == other.strip().casefold()
