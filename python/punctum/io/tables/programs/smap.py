"""SMAP's _sml.mat, in MATLAB's version 7 or 7.3."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from punctum.errors import InputError
from punctum.io.matlab import read_variables
from punctum.io.sizes import read_dataset, read_datasets
from punctum.io.tables.programs.source import SourceTable, pixel_sides
from punctum.io.units import NANOMETRES

if TYPE_CHECKING:
    import h5py

_NAMES = {
    "frame": "frame",
    **{f"{axis}nm": axis for axis in "xyz"},
    "xnmerr": "x_error",
    "ynmerr": "y_error",
    "locprecnm": "x_error y_error",
    "locprecznm": "z_error",
    "phot": "photons",
    "photerr": "photons_error",
    "bg": "background",
    "PSFxnm": "sigma_x",
    "PSFynm": "sigma_y",
}
_INFO = ("cam_pixelsize_um", "roi", "Width", "Height", "numberOfFrames", "EMon", "EMmirror")


def read_version_7(path: Path) -> SourceTable:
    saved = read_variables(path, "saveloc").get("saveloc")
    if saved is None:
        raise InputError("this MATLAB file has no variable saveloc, so it is not a table of SMAP's")
    movie = np.ravel(saved.get("file", saved))[0]
    return _source(saved["loc"], movie.get("info", saved.get("info", {})))


def read_version_7_3(file: "h5py.File") -> SourceTable:
    import h5py

    saved = file["saveloc"]
    info = saved.get("file/info", saved.get("info", {}))
    if isinstance(info, h5py.Dataset):  # a reference for each of several movies, which share one frame of reference
        info = file[read_dataset(info).flat[0]]

    def arrays(group: Any, names: Any) -> dict[str, Any]:
        found = {name: group[name] for name in names if isinstance(group.get(name), h5py.Dataset)}
        return read_datasets(found) | {name: [] for name, item in found.items() if item.attrs.get("MATLAB_empty")}

    return _source(arrays(saved["loc"], names=saved["loc"].keys()), arrays(info, names=_INFO))


def _source(fields: Mapping[str, Any], info: Mapping[str, Any]) -> SourceTable:
    """`fields` are the columns, among other things, and `info` describes the movie."""
    columns = {name: np.ravel(values) for name, values in fields.items()}
    rows = len(columns["xnm"])
    columns = {name: values for name, values in columns.items() if len(values) == rows and values.dtype.kind in "biuf"}
    stated = {name: np.ravel(info[name]).astype(float) for name in _INFO if np.size(info.get(name, []))}

    def first(name: str, default: float) -> Any:
        return stated.get(name, [default])[0]

    left, top, width, height = stated.get("roi", (0, 0, 0, 0))
    frames = max(first("numberOfFrames", 0), columns.get("frame", np.zeros(1)).max(initial=0))
    shape = (int(frames), int(first("Height", height)), int(first("Width", width)))
    return SourceTable(
        "SMAP",
        columns=columns,
        names=_NAMES,
        first_frame=1,
        first_centre=(1 + left, 1 + top),  # SMAP counts from 1, and over the whole sensor
        pixel_size=pixel_sides(stated.get("cam_pixelsize_um", []), scale=NANOMETRES["um"]),
        shape=shape if all(shape) else None,
        is_mirrored=bool(first("EMmirror", 0) and first("EMon", 1)),
    )
