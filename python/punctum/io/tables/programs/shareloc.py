"""ShareLoc's .smlm: a ZIP of packed records with a manifest."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.io.sizes import MOST_DESCRIPTION_BYTES, check_promise
from punctum.io.tables.description import Description
from punctum.io.tables.programs import thunderstorm
from punctum.io.tables.programs.export import Export
from punctum.io.tables.programs.records import to_records
from punctum.io.tables.programs.source import IN_COUNTS, LENGTHS, SourceTable
from punctum.io.units import unit_named
from punctum.tables.record import movie_in

MANIFEST = "manifest.json"

_VERSION = "0.2"  # of ShareLoc's format
_LAYOUT_NAME = "smlm-table(binary)"
_TABLE_NAME = "table-0.bin"
_STANDARD = {
    **{name: name for name in ("frame", "x", "y", "z")},
    **{f"{axis}_precision": f"{axis}_error" for axis in "xyz"},
    "intensity": "photons",
    "background": "background",
}
_NAMES = {
    **_STANDARD,
    **{name: name for name in LENGTHS},
    # locan's names, and ThunderSTORM's with and without their units
    **{f"position_{axis}": axis for axis in "xyz"},
    **{f"uncertainty_{axis}": f"{axis}_error" for axis in "xyz"},
    **{f"psf_{name}": name for name in ("sigma", "sigma_x", "sigma_y")},
    "local_background": "background",
    **thunderstorm.NAMES,
    **{name.partition(" [")[0]: ours for name, ours in thunderstorm.NAMES.items()},
}
_UNITS = {
    "frame": "frame",
    **dict.fromkeys((*LENGTHS, "x_precision", "y_precision", "z_precision"), "nm"),
    **dict.fromkeys(("intensity", *IN_COUNTS), "photon"),
    **dict.fromkeys(IN_COUNTS.values(), "ADU"),
}
_NO_UNIT = (None, "", "1", 1)  # the format then prescribes nm


def read(archive: zipfile.ZipFile, size: int) -> SourceTable:
    """Several tables become one, with their `channel`. `size` is the file's."""
    check_promise(MANIFEST, archive.getinfo(MANIFEST).file_size, most=MOST_DESCRIPTION_BYTES)
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format_version"] != _VERSION:
        raise InputError(f"version {manifest['format_version']} of ShareLoc's format is not read, only {_VERSION}")
    entries = [entry for entry in manifest["files"] if entry["type"] == "table"]
    if not entries:
        raise InputError("this ShareLoc file holds no table")
    check_promise("its tables", sum(_member(archive, entry).file_size for entry in entries), size)
    tables = []
    units: dict[str, str] = {}
    for entry in entries:
        layout = manifest["formats"][entry["format"]]
        tables.append(_read_table(archive, entry, layout))
        if len(entries) > 1 and "channel" not in tables[-1]:
            tables[-1]["channel"] = entry.get("channel") or entry["name"]
        for name, stated in zip(layout["headers"], layout.get("units") or [], strict=False):
            unit = "nm" if stated in _NO_UNIT else unit_named(str(stated))
            if units.setdefault(name, unit) != unit:
                raise InputError(f"its tables give {name!r} in both {units[name]} and {unit}")
    note = Description.from_json(json.dumps(manifest["punctum"]).encode()) if "punctum" in manifest else None
    columns = dict(pd.concat(tables, ignore_index=True).items())
    return SourceTable("ShareLoc", columns=columns, names=_NAMES, units=units | thunderstorm.UNITS, note=note)


def _member(archive: zipfile.ZipFile, entry: dict[str, Any]) -> zipfile.ZipInfo:
    return archive.getinfo(entry["name"].removeprefix("./"))


def _read_table(archive: zipfile.ZipFile, entry: dict[str, Any], layout: dict[str, Any]) -> pd.DataFrame:
    if layout["mode"] != "binary":
        raise InputError(f"{entry['name']} in it is text; unzip the file and open that")
    fields = []
    for name, kind, shape in zip(layout["headers"], layout["dtype"], layout["shape"], strict=True):
        values_per_row = np.asarray(shape, int).prod()
        fields.append((name, np.dtype(kind).newbyteorder("<"), (values_per_row,)))
    record = np.dtype(fields)
    member = _member(archive, entry)
    rows = int(entry["rows"])
    if member.file_size != rows * record.itemsize:
        raise InputError(f"{entry['name']} in it has {member.file_size} bytes, not {rows} rows of {record.itemsize}")
    records = np.frombuffer(archive.read(member), record)
    columns = {}
    for name in layout["headers"]:
        offset = float((entry.get("offset") or {}).get(name, 0))
        values = records[name] + np.float64(offset) if offset else records[name]
        columns[name] = values[:, 0] if values.shape[1] == 1 else list(values)
    return pd.DataFrame(columns)


def write(export: Export, paths: list[Path]) -> None:
    columns = export.renamed({ours: theirs for theirs, ours in _STANDARD.items()})
    types = [_storable(values) for values in columns.values()]
    layout = {
        "name": _LAYOUT_NAME,
        "type": "table",
        "mode": "binary",
        "extension": ".bin",
        "columns": len(columns),
        "headers": list(columns),
        "dtype": types,
        "shape": [1] * len(columns),
        "units": [_UNITS.get(name, "1") for name in columns],
    }
    entry = {
        "name": _TABLE_NAME,
        "type": "table",
        "format": _LAYOUT_NAME,
        "channel": "default",
        "rows": export.rows,
        "offset": {},
    }
    manifest = {
        "format_version": _VERSION,
        "name": movie_in(export.record)["name"] or "localizations",
        "formats": {_LAYOUT_NAME: layout},
        "files": [entry],
        "punctum": json.loads(export.note(columns), parse_constant=lambda word: None),  # a browser refuses NaN
    }
    record = np.dtype(list(zip(columns, types, strict=True))).newbyteorder("<")
    # Measured values are noise in their low bits: a higher level takes longer and saves next to nothing.
    with zipfile.ZipFile(paths[0], "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, indent=2))
        archive.writestr(_TABLE_NAME, to_records(columns, record).tobytes())


def _storable(values: NDArray[Any]) -> str:
    """The type in which to store these values, of the four that ShareLoc's own reader knows."""
    if values.dtype.name in ("uint8", "float32"):
        return values.dtype.name
    fits = values.dtype.kind in "iu" and values.min(initial=0) >= 0 and int(values.max(initial=0)) < 2**32
    return "uint32" if fits else "float64"
