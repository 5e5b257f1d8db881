"""What the names of a table's columns mean, where no program's conventions say it. No unit is assumed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from punctum.errors import Argument, InputError, MissingArgument
from punctum.io.delimited import fold
from punctum.io.naming import UNUSED, ColumnNames, Naming, listing
from punctum.io.tables.programs.source import IN_COUNTS, LENGTHS
from punctum.io.units import OF_LENGTH, OF_SIGNAL, SECONDS, split_unit, unit_named
from punctum.support import checks

_OURS = {fold(name): name for name in (*LENGTHS, *IN_COUNTS, "frame", "channel")}
# These could mean other things too, so they count only with a unit.
_WITH_A_UNIT = {
    **{name: axis for axis in "xyz" for word in ("pos", "position") for name in (axis + word, word + axis)},
    **{
        name: f"{axis}_error"
        for axis in "xyz"
        for word in ("err", "precision", "uncertainty")
        for name in (axis + word, word + axis)
    },
    **dict.fromkeys(("uncertainty", "uncertaintyxy", "precision", "localizationprecision"), "x_error y_error"),
    "sigma1": "sigma_x",
    "sigma2": "sigma_y",
    "intensity": "photons",
    "offset": "background",
    "bg": "background",
}
_AXIAL = ("z", "z_error")  # a camera's pixels do not measure them
_WHERE_TO_SAY = ", an argument of punctum convert and punctum.read"


class NamesNeeded(MissingArgument):
    """The table can be read once the user names its columns. `problem` says why, in a sentence without arguments."""

    def __init__(self, *parts: object, problem: str = "") -> None:
        super().__init__(*parts)
        self.problem = problem


class _Meaning(NamedTuple):
    ours: str
    """One name, or several with spaces between."""
    unit: str | None


@dataclass(frozen=True)
class Interpretation:
    """`names` and `units` are those of a `SourceTable` whose columns are called as in `header`."""

    header: list[str]
    names: dict[str, str]
    units: dict[str, str]

    def wanted(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        return {name: values for name, values in columns.items() if not name.startswith(f"{UNUSED} #")}


class Interpreter:
    """Reads a header with the help of the user's `columns` and `unit`."""

    def __init__(self, columns: ColumnNames | None, unit: str | None) -> None:
        self._naming = Naming(columns)
        self._unit = unit_named(unit) if isinstance(unit, str) else unit
        if self._unit is not None:
            checks.choice("unit", self._unit, OF_LENGTH)
        self._has_used_naming = False
        self._has_used_unit = False

    @property
    def is_told(self) -> bool:
        """Whether the user has said anything about the columns."""
        return bool(self._naming or self._unit)

    def is_known(self, name: str) -> bool:
        return self._naming.mentions(name) or _meaning_of(name) is not None

    def interpret(self, header: Sequence[str], names: Mapping[str, str], units: Mapping[str, str]) -> Interpretation:
        """`names` and `units` are what the file's program is known to write. The user's names come before them."""
        renamed = self._renamed(header)
        given = [new for old, new in zip(header, renamed, strict=True) if new != old]
        found = Interpretation(renamed, names={}, units=dict(units))
        for name in given:
            if name in names:
                found.names[name] = names[name]
        self._adopt([name for name in given if name not in names], found)
        found.names.update(names)
        self._adopt([name for name in renamed if name not in found.names], found)
        if not {"x", "y"} <= _claimed(found):
            raise _names_needed(f"unknown layout, without x and y ({listing(header)}).")
        self._settle_units(found, [name for name in renamed if name in found.names and name not in names])
        return found

    def check_all_used(self) -> None:
        """What the user has said must not be passed over in silence."""
        if self._naming and not self._has_used_naming:
            raise InputError(Argument("columns"), " has no use here, since this format has names of its own")
        if self._unit and not self._has_used_unit:
            raise InputError(Argument("unit", self._unit), " has no use here, since this file has units of its own")

    def _renamed(self, header: Sequence[str]) -> list[str]:
        self._has_used_naming = True
        renamed = self._naming.applied_to(header)
        return [f"{UNUSED} #{index + 1}" if name == UNUSED else name for index, name in enumerate(renamed)]

    def _adopt(self, candidates: list[str], found: Interpretation) -> None:
        """Gives each of our names to one column. One in nm or the like goes before one in pixels, or without a unit."""
        meanings = {name: meaning for name in candidates if (meaning := _meaning_of(name))}
        for name in sorted(meanings, key=lambda name: (meanings[name].unit is None, meanings[name].unit == "px")):
            ours, unit = meanings[name]
            if not set(ours.split()) <= _claimed(found):
                found.names[name] = ours
                found.units[name] = unit or ""

    def _settle_units(self, found: Interpretation, adopted: list[str]) -> None:
        lengths = [name for name in adopted if found.names[name].split()[0] in LENGTHS]
        for name in adopted:
            allowed = OF_LENGTH if name in lengths else OF_SIGNAL
            if found.units[name] and found.units[name] not in allowed:
                unit = found.units[name]
                raise _names_needed(f"the column {name!r} is in {unit!r}, which is none of {', '.join(allowed)}.")
        unstated = [name for name in lengths if not found.units[name]]
        if unstated and self._unit is None:
            raise MissingArgument(
                f"it does not state the unit of {', '.join(unstated)}. Say whether that is nm, um or px with ",
                Argument("unit"),
                _WHERE_TO_SAY,
            )
        for name in unstated:
            is_axial_beside_pixels = self._unit == "px" and found.names[name] in _AXIAL
            found.units[name] = "nm" if is_axial_beside_pixels else str(self._unit)
            self._has_used_unit = True


def _names_needed(problem: str) -> NamesNeeded:
    example = ", as in 'X=x [um],Y=y [um]' or '1=x [nm],2=y [nm]'"
    return NamesNeeded(problem, " Name the columns with ", Argument("columns"), _WHERE_TO_SAY, example, problem=problem)


def _meaning_of(name: str) -> _Meaning | None:
    quantity, unit = split_unit(name, (*OF_LENGTH, *OF_SIGNAL))
    if fold(quantity) == "frame" and unit in SECONDS:  # a time, and not a frame's number
        return None
    if ours := _OURS.get(fold(quantity)):
        return _Meaning(ours, unit if ours in (*LENGTHS, *IN_COUNTS) else None)
    ours = _WITH_A_UNIT.get(fold(quantity))
    if ours is None or unit is None or (ours in IN_COUNTS and unit not in OF_SIGNAL):
        return None
    return _Meaning(ours, unit)


def _claimed(found: Interpretation) -> set[str]:
    """Our names that some column already stands for."""
    return {ours for name in found.header for ours in found.names.get(name, "").split()}
