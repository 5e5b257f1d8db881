"""From another program's names, units, origin and frame numbers to ours."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from punctum.errors import InputError
from punctum.io.tables.description import Description

NANOMETRES = {"nm": 1.0, "um": 1e3, "\u00b5m": 1e3, "\u03bcm": 1e3, "mm": 1e6, "m": 1e9, "angstrom": 0.1}
LENGTHS = tuple(name + end for end in ("", "_error") for name in ("x", "y", "z", "sigma", "sigma_x", "sigma_y"))
IN_COUNTS = {
    "photons": "counts",
    "photons_error": "counts_error",
    "background": "background_counts",
    "background_error": "background_counts_error",
}
GIVE_PIXEL_SIZE = "give the camera's pixel size in nm (pixel_size= in Python, --pixel-size to punctum convert)"
CORNER, CENTRE = "corner of the first pixel", "centre of the first pixel"

_FIRST = ("frame", "x", "y", "z", "x_error", "y_error", "z_error", "photons", "background")


@dataclass
class Source:
    """A table as its file has it."""

    format: str
    columns: dict[str, Any]
    names: Mapping[str, str]
    """Their name to ours, or to several of ours with spaces between. The first to claim one of ours has it."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By their name: "px", "ADU" or one of `NANOMETRES`. The default is nm, or photons."""
    first_frame: int | None = None
    """None, here and in `first_centre`, if the program does not say: the values are then taken as they are."""
    first_centre: tuple[float, float] | None = None
    """x and y of the centre of the movie's first pixel, in pixels."""
    pixel_size: tuple[float, float] | None = None
    shape: tuple[int, int, int] | None = None
    """The movie's frames, rows and columns."""
    mirrored: bool = False
    """Whether x runs from the movie's right edge."""
    note: Description | None = None
    """What `Export` saved, if punctum wrote the file."""


def standardize(source: Source, pixel_size: float | None, first_frame: int | None) -> pd.DataFrame:
    """The table in our conventions. The arguments are the user's, and come before what the file says."""
    in_pixels = any(source.units.get(name) == "px" for name in source.names if name in source.columns)
    sides = (pixel_size, pixel_size) if pixel_size and (in_pixels or not source.pixel_size) else source.pixel_size
    if sides is None and in_pixels:
        raise InputError(f"this {source.format} table is in pixels, and does not say how large; {GIVE_PIXEL_SIZE}")
    columns = _renamed(source, sides)
    if not {"x", "y"} <= columns.keys():
        raise InputError(f"this {source.format} table has no x and y, only {', '.join(source.columns)[:200]}")
    record: dict[str, Any] = {"format": source.format, "origin": _move_origin(columns, source, sides)}
    if "frame" in columns:
        record["first_frame"] = _count_frames_from_0(columns, source.first_frame, first_frame)
    if source.note and set(source.note.export.get("written", [None])) <= source.columns.keys():
        return _as_exported(columns, source.note, sides if in_pixels else None)
    _drop_placeholders(columns)
    for name, values in columns.items():  # the table takes them over, and must be free to change them
        columns[name] = np.require(values, requirements=["C", "W"]) if isinstance(values, np.ndarray) else values
    table = pd.DataFrame({name: columns[name] for name in (*_FIRST, *columns) if name in columns}, copy=False)
    table.attrs = {"source": record}
    if sides and math.isclose(*sides, rel_tol=1e-6):
        table.attrs["camera"] = {"pixel_size": sides[0]}
    elif sides:
        record["pixel_size"] = list(sides)
    if source.shape:
        table.attrs["movie"] = {"name": None, "shape": list(source.shape), "frame_time": None}
    return table


def set_pixel_size(table: pd.DataFrame, pixel_size: float) -> None:
    """Tell a table its pixel size, and move its origin to the corner if that was waiting for it."""
    known = recorded_pixel_size(table.attrs)
    if known and not math.isclose(known, pixel_size, rel_tol=1e-3):
        raise InputError(f"pixel_size={pixel_size:g} contradicts the table, which was made with {known:g} nm pixels")
    attrs = {**table.attrs, "camera": {**(table.attrs.get("camera") or {}), "pixel_size": known or pixel_size}}
    if attrs.get("source", {}).get("origin") == CENTRE:
        table["x"], table["y"] = table["x"] + pixel_size / 2, table["y"] + pixel_size / 2
        attrs["source"] = {**attrs["source"], "origin": CORNER}
    table.attrs = attrs


def recorded_pixel_size(attrs: Mapping[str, Any]) -> float | None:
    return (attrs.get("camera") or {}).get("pixel_size")


def pixel_sides(values: Any, scale: float = 1.0) -> tuple[float, float] | None:
    """One or two lengths from a file's metadata as a pair in nm, or None unless they are positive."""
    sides = [float(f"{side * scale:.7g}") for side in np.ravel(np.asarray(values, float))[:2]]
    return (sides[0], sides[-1]) if sides and all(0 < side < math.inf for side in sides) else None


def _renamed(source: Source, sides: tuple[float, float] | None) -> dict[str, Any]:
    columns, rest = {}, dict(source.columns)
    for theirs, ours in source.names.items():
        unit = source.units.get(theirs) or "nm"
        for name in ours.split() if theirs in source.columns else ():
            name = IN_COUNTS.get(name, name) if unit == "ADU" else name
            if name in columns:
                continue
            values = rest.pop(theirs) if theirs in rest else source.columns[theirs].copy()  # two columns share nothing
            if name in LENGTHS:
                values = np.asarray(values, float if name in ("x", "y", "z") else None)
                scale = sides["y" in name] if unit == "px" and sides else NANOMETRES.get(unit)
                if scale is None:
                    raise InputError(f"the column {theirs!r} is in {unit!r}, which is not a known unit of length")
                values = values if scale == 1 else values * scale
            columns[name] = values
    return columns | {f"{name}_original" if name in columns else name: values for name, values in rest.items()}


def _move_origin(columns: dict[str, Any], source: Source, sides: tuple[float, float] | None) -> str:
    if source.first_centre is None:
        return "as in the file"
    if source.first_centre != (0.5, 0.5):
        if sides is None:
            return CENTRE if source.first_centre == (0, 0) else "as in the file"
        for name, centre, side in zip("xy", source.first_centre, sides, strict=True):
            columns[name] = columns[name] + (0.5 - centre) * side
    if source.mirrored and source.shape and sides:
        columns["x"] = source.shape[2] * sides[0] - columns["x"]
    return CORNER


def _count_frames_from_0(columns: dict[str, Any], usual: int | None, given: int | None) -> int:
    frames = np.asarray(columns["frame"])
    if not np.isfinite(frames).all():
        raise InputError(f"there is no frame number in data row {np.argmin(np.isfinite(frames)) + 1}")
    if (beyond := np.abs(frames) > 2**53).any():  # where floats stop counting
        raise InputError(f"data row {beyond.argmax() + 1} has {frames[beyond][0]:g}, which is not a frame number")
    if (frames == np.rint(frames)).all():  # a cluster's mean frame is not whole
        frames = frames.astype(np.int64)
    lowest = frames.min() if len(frames) else math.inf
    if given is not None and lowest < given:
        raise InputError(f"first_frame={given}, but the table has a frame {lowest}")
    # Programs that borrow a layout do not always borrow its numbering.
    first = given if given is not None else usual if usual and lowest >= usual else 0
    columns["frame"] = frames - first
    return first


def _drop_placeholders(columns: dict[str, Any]) -> None:
    """Programs fill a column that they must write, but have not measured, with zeros."""
    zero = [name for name in (*LENGTHS[2:], "photons", "background") if name in columns and len(columns[name])]
    zero = [name for name in zero if not np.any(columns[name])]
    for name in zero:
        if name != "background" or "photons" in zero:
            del columns[name]


def _as_exported(columns: dict[str, Any], note: Description, sides: tuple[float, float] | None) -> pd.DataFrame:
    """Undo what `Export` did."""
    for name, constant in note.export["added"].items():
        if name in columns and (constant is None or np.allclose(columns[name], constant)):
            del columns[name]
    restored, nothing = {}, np.full(len(columns["x"]), np.nan)
    for name, column in note.columns.items():
        if name not in columns and name not in note.export["empty"]:
            continue
        values = pd.Series(columns.pop(name) if name in columns else nothing)
        if name in note.export["labels"]:
            values = pd.Series(pd.Categorical.from_codes(values.fillna(-1).astype(int), note.export["labels"][name]))
        if column.categories is not None:
            categories = column.including(values.dropna().unique().tolist()).categories
            values = values.astype(pd.CategoricalDtype(categories, column.ordered))
        elif values.dtype.kind == "f" and pd.api.types.is_integer_dtype(column.dtype):
            values = values.round()  # a whole number of nm is not whole any more after a trip through pixels
        restored[name] = values.astype(column.dtype)
    table = pd.DataFrame(restored | columns)
    table.attrs = note.attrs
    if sides:
        table.attrs["camera"] = {**table.attrs["camera"], "pixel_size": sides[0]}
    return table
