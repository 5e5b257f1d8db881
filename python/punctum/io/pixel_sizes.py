"""A pixel size that the user gives for a file that states another."""

import math
import warnings

from punctum.errors import Argument, Message, PunctumWarning
from punctum.tables.record import Record, pixel_size_in

_ROUNDING = 0.005  # relative; the most by which a size that was typed with three digits can be off


def warn_of_conflict(subject: object, given: float, stated: float | None) -> None:
    """The user's size is used, since a file's calibration is often wrong. But so is a number typed from habit."""
    if stated and _differ(given, stated):
        conflict = f" overrules the {stated:g} nm that it records, so all lengths scale by {given / stated:.3g}"
        warnings.warn(PunctumWarning(f"{subject}: ", Argument("pixel_size", given), conflict), stacklevel=3)


def record_conflict(record: Record, stated: float | None) -> None:
    """Notes the file's own size, if the table was made with another."""
    given = pixel_size_in(record)
    if given and stated and _differ(given, stated):
        record["overruled_pixel_size"] = stated


def conflicts_in(record: Record) -> list[Message]:
    """The sentence for a report, if there is a conflict."""
    given = pixel_size_in(record)
    stated = record.get("overruled_pixel_size")
    if not (given and stated):
        return []
    conflict = f"The pixel size was given as {given:g} nm, but the file records {stated:g} nm. "
    consequence = f"If the file is right, all lengths are {given / stated:.3g} times their true size; leave out "
    return [Message(conflict, consequence, Argument("pixel_size"), ".")]


def _differ(given: float, stated: float) -> bool:
    return not math.isclose(given, stated, rel_tol=_ROUNDING)
