"""ThunderSTORM's CSV, and the programs that borrow its header."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from punctum.io.tables.csv_file import check_names
from punctum.io.tables.csv_text import protect
from punctum.io.tables.programs.export import Export
from punctum.io.tables.programs.source import IN_COUNTS, LENGTHS, Source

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


def adjust(source: Source, preamble: str) -> None:
    """Tell ThunderSTORM's own files from those that only look like them."""
    columns = source.columns
    if "x_error [nm]" in columns and "y_error [nm]" in columns:
        columns.pop("uncertainty_xy [nm]", None)
    if "loglikelihood" in columns and "uncertainty [nm]" in columns:  # B-Store
        source.first_frame = 0
    elif _is_picassos(columns):
        del columns["bkgstd [photon]"]
        source.format, source.first_frame, source.first_centre = "Picasso CSV", 0, (0, 0)


def _is_picassos(columns: dict[str, Any]) -> bool:
    """Picasso writes no background noise, counts `id` from 0 and rounds photons. Quotes do not survive a resave."""
    needed = ("id", "bkgstd [photon]", "intensity [photon]", "uncertainty_xy [nm]")
    if not all(name in columns and len(columns[name]) for name in needed) or np.any(columns["bkgstd [photon]"]):
        return False
    return bool(np.any(columns["id"] == 0) or not np.any(columns["intensity [photon]"] % 1))


def write(export: Export, paths: list[Path]) -> None:
    # Picasso's importer insists on all of these.
    widths = ("sigma_x", "sigma_y") if "z" in export.columns else ("sigma",)
    export.require("frame", "photons", "background", "x_error", "y_error", *widths)
    columns = export.renamed(_WRITTEN)
    columns["frame"] = columns["frame"] + np.int64(1)
    x_error, y_error = export.columns["x_error"], export.columns["y_error"]
    del columns["y_error [nm]"]
    if not np.array_equal(x_error, y_error, equal_nan=True):
        columns |= {"uncertainty_xy [nm]": (x_error + y_error) / 2, "x_error [nm]": x_error, "y_error [nm]": y_error}
    check_names(columns)
    with paths[0].open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(
            protect(pa.array(list(columns))).to_pylist()
        )
    with paths[0].open("ab") as file:
        cells = pa.table({name: _plain_decimals(values) for name, values in columns.items()})
        pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
    paths[1].write_text(export.note(columns.keys() - {"uncertainty_xy [nm]"}), encoding="utf-8")


def _plain_decimals(values: NDArray[Any]) -> pa.Array:
    """Arrow gives very small and very large numbers an exponent, and does not spell NaN and infinity as Java does."""
    size = np.abs(values)
    odd = (size != 0) & ~((size > 1e-5) & (size < 1e9))
    if values.dtype.kind != "f" or not odd.any():
        return pa.array(values)
    unique, which = np.unique(values[odd], return_inverse=True)
    words = [np.format_float_positional(v, trim="-").replace("nan", "NaN").replace("inf", "Infinity") for v in unique]
    text = pa.array(values).cast(pa.large_string())
    return pc.replace_with_mask(text, pa.array(odd), pa.array(words, pa.large_string()).take(which))
