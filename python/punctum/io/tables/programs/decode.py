"""DECODE's HDF5 and CSV, in which x follows rows."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np

from punctum.errors import InputError
from punctum.io.sizes import read_datasets
from punctum.io.tables.programs.source import SourceTable, pixel_sides

if TYPE_CHECKING:
    import h5py

NAMES = {
    "frame_ix": "frame",
    "y": "x",
    "x": "y",
    "z": "z",
    "y_sig": "x_error",
    "x_sig": "y_error",
    "z_sig": "z_error",
    "y_cr": "x_cr",
    "x_cr": "y_cr",
    "phot": "photons",
    "phot_sig": "photons_error",
    "bg": "background",
    "bg_sig": "background_error",
}


def read(file: "h5py.File") -> SourceTable:
    columns: dict[str, Any] = {}
    datasets = {name: dataset for name, dataset in file["data"].items() if dataset.shape is not None}
    for name, stored in read_datasets(datasets).items():
        if name.startswith("xyz"):
            columns |= {axis + name.removeprefix("xyz"): values for axis, values in zip("xyz", stored.T, strict=False)}
        else:
            columns[name] = stored
    source = SourceTable("DECODE", columns=columns, names=NAMES, first_frame=0, first_centre=(0, 0))
    meta = file["meta"].attrs
    _set_units(source, meta.get("xy_unit"), meta.get("px_size"))
    return source


def adjust(source: SourceTable, preamble: str) -> None:
    """The lines above a CSV's header hold JSON, which a spreadsheet will have cut into cells."""
    stated_unit = re.search(r"xy_unit\W+(\w+)", preamble, re.IGNORECASE)
    stated_sides = re.search(r"px_size\W+(\d+(?:[.,]\d+)?)\W+(\d+(?:[.,]\d+)?)", preamble, re.IGNORECASE)
    unit = stated_unit[1].lower() if stated_unit else None
    sides = [side.replace(",", ".") for side in stated_sides.groups()] if stated_sides else None
    _set_units(source, unit, sides)


def _set_units(source: SourceTable, unit: Any, sides: Any) -> None:
    if unit not in ("px", "nm"):
        raise InputError("this DECODE table does not say if it is in px or nm: xy_unit is missing from its metadata")
    source.units = dict.fromkeys(("x", "y", "x_sig", "y_sig"), unit)
    source.pixel_size = pixel_sides(np.ravel(sides)[::-1]) if np.ndim(sides) else None
