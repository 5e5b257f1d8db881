"""ThunderSTORM's CSV, and the programs that borrow its header."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from punctum.io.tables.csv_file import check_names, write_header
from punctum.io.tables.programs.export import Export
from punctum.io.tables.programs.source import IN_COUNTS, LENGTHS, SourceTable

_LENGTHS = {
    **{name: name for name in LENGTHS},
    "sigma1": "sigma_x",
    "sigma2": "sigma_y",
    "uncertainty_xy": "x_error y_error",
    "uncertainty": "x_error y_error",
    "uncertainty_z": "z_error",
}
_SIGNALS = {"intensity": "photons", "offset": "background"}
_FIELDS = [
    *((name, ours, unit) for name, ours in _LENGTHS.items() for unit in ("nm", "um", "\u00b5m", "px")),
    *((name, ours, unit) for name, ours in _SIGNALS.items() for unit in ("photon", "ADU")),
    *((name, name, "ADU") for name in IN_COUNTS.values()),
]
NAMES = {"frame": "frame", **{f"{name} [{unit}]": ours for name, ours, unit in _FIELDS}}
UNITS = {f"{name} [{unit}]": unit for name, _, unit in _FIELDS}
OTHERS = ("id", "bkgstd [photon]", "chi2", "detections")

_WRITTEN = {
    "id": "id",
    "frame": "frame",
    **{name: f"{name} [nm]" for name in ("x", "y", "z", "sigma")},
    "sigma_x": "sigma1 [nm]",
    "sigma_y": "sigma2 [nm]",
    "photons": "intensity [photon]",
    "background": "offset [photon]",
    "x_error": "uncertainty_xy [nm]",
    "z_error": "uncertainty_z [nm]",
}
_WRITTEN |= {name: f"{name} [nm]" for name in LENGTHS if name not in _WRITTEN}
_WRITTEN |= {name: f"{name} [ADU]" for name in IN_COUNTS.values()}

# Between these sizes, Arrow writes a number without an exponent.
_SMALLEST_PLAIN = 1e-5
_LARGEST_PLAIN = 1e9


def adjust(source: SourceTable, preamble: str) -> None:
    """Tells ThunderSTORM's own files from those that only look like them."""
    columns = source.columns
    if "x_error [nm]" in columns and "y_error [nm]" in columns:
        columns.pop("uncertainty_xy [nm]", None)
    if "loglikelihood" in columns and "uncertainty [nm]" in columns:  # B-Store
        source.first_frame = 0
    elif _is_picassos(columns):
        del columns["bkgstd [photon]"]
        source.format = "Picasso CSV"
        source.first_frame = 0
        source.first_centre = (0, 0)


def _is_picassos(columns: dict[str, Any]) -> bool:
    """Picasso writes no background noise, counts `id` from 0 and rounds photons. Quotes do not survive a resave."""
    needed = ("id", "bkgstd [photon]", "intensity [photon]", "uncertainty_xy [nm]")
    if not all(name in columns and len(columns[name]) for name in needed) or np.any(columns["bkgstd [photon]"]):
        return False
    return bool(np.any(columns["id"] == 0) or not np.any(columns["intensity [photon]"] % 1))


def write(export: Export, paths: list[Path]) -> None:
    table_path, sidecar_path = paths
    # Picasso's importer insists on all of these.
    widths = ("sigma_x", "sigma_y") if "z" in export.columns else ("sigma",)
    export.require("frame", "photons", "background", "x_error", "y_error", *widths)
    columns = export.renamed(_WRITTEN)
    columns["frame"] = columns["frame"] + np.int64(1)
    # ThunderSTORM has one error for both axes. If ours differ, it gets their mean, and they follow as extras.
    x_error = export.columns["x_error"]
    y_error = export.columns["y_error"]
    del columns["y_error [nm]"]
    if not np.array_equal(x_error, y_error, equal_nan=True):
        columns |= {"uncertainty_xy [nm]": (x_error + y_error) / 2, "x_error [nm]": x_error, "y_error [nm]": y_error}
    check_names(columns)
    write_header(table_path, list(columns), quote_all=True)
    with table_path.open("ab") as file:
        cells = pa.table({name: _plain_decimals(values) for name, values in columns.items()})
        pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
    sidecar_path.write_text(export.note(columns.keys() - {"uncertainty_xy [nm]"}), encoding="utf-8")


def _plain_decimals(values: NDArray[Any]) -> pa.Array:
    """Arrow gives very small and very large numbers an exponent, and does not spell NaN and infinity as Java does."""
    size = np.abs(values)
    is_odd = (size != 0) & ~((size > _SMALLEST_PLAIN) & (size < _LARGEST_PLAIN))
    if values.dtype.kind != "f" or not is_odd.any():
        return pa.array(values)
    unique, which = np.unique(values[is_odd], return_inverse=True)
    words = list(map(_as_in_java, unique))
    text = pa.array(values).cast(pa.large_string())
    return pc.replace_with_mask(text, pa.array(is_odd), pa.array(words, pa.large_string()).take(which))


def _as_in_java(value: np.floating[Any]) -> str:
    return np.format_float_positional(value, trim="-").replace("nan", "NaN").replace("inf", "Infinity")
