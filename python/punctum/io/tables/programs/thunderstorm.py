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

_NOISE = "bkgstd [photon]"
_ERRORS = ("uncertainty_xy [nm]", "uncertainty [nm]")  # Picasso and later builds know the first, version 1.3 the second
_WRITTEN = {
    "id": "id",
    "frame": "frame",
    **{name: f"{name} [nm]" for name in ("x", "y", "z", "sigma")},
    "sigma_x": "sigma1 [nm]",
    "sigma_y": "sigma2 [nm]",
    "photons": "intensity [photon]",
    "background": "offset [photon]",
    **{name: name for name in (_NOISE, *_ERRORS)},
    "z_error": "uncertainty_z [nm]",
}
_WRITTEN |= {name: f"{name} [nm]" for name in LENGTHS if name not in _WRITTEN}
_WRITTEN |= {name: f"{name} [ADU]" for name in IN_COUNTS.values()}
_WRITTEN_IN_COUNTS = {"counts": "intensity [ADU]", "background_counts": "offset [ADU]"}

# Between these sizes, Arrow writes a number without an exponent.
_SMALLEST_PLAIN = 1e-5
_LARGEST_PLAIN = 1e9


def adjust(source: SourceTable, preamble: str) -> None:
    """Tells ThunderSTORM's own files from those that only look like them."""
    columns = source.columns
    newer, older = _ERRORS
    if newer in columns and older in columns and np.array_equal(columns[newer], columns[older], equal_nan=True):
        del columns[older]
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
    export.fill_in("frame", 0, np.int64)
    export.add_widths(*(("sigma_x", "sigma_y") if "z" in export.columns else ("sigma",)))
    _add_background_noise(export)
    _add_one_error(export)
    names = _WRITTEN if "photons" in export.columns else _WRITTEN | _WRITTEN_IN_COUNTS
    columns = export.renamed(names)
    columns["frame"] = columns["frame"] + np.int64(1)
    if _has_equal_errors(export):
        del columns["x_error [nm]"], columns["y_error [nm]"]
    check_names(columns)
    write_header(table_path, list(columns), quote_all=True)
    with table_path.open("ab") as file:
        cells = pa.table({name: _plain_decimals(values) for name, values in columns.items()})
        pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
    sidecar_path.write_text(export.note(columns.keys() - set(_ERRORS)), encoding="utf-8")


def _add_one_error(export: Export) -> None:
    """ThunderSTORM has one error for both axes. It gets the mean of ours, under the names of all its versions."""
    errors = [export.columns[name] for name in ("x_error", "y_error") if name in export.columns]
    if errors:
        for name in _ERRORS:
            export.add(name, (errors[0] + errors[-1]) / 2)


def _has_equal_errors(export: Export) -> bool:
    columns = export.columns
    if not {"x_error", "y_error"} <= columns.keys():
        return False
    return np.array_equal(columns["x_error"], columns["y_error"], equal_nan=True)


def _add_background_noise(export: Export) -> None:
    """ThunderSTORM cannot merge blinks without it. It is the noise that the background and the camera should give."""
    if _NOISE in export.columns or not {"photons", "background"} <= export.columns.keys():
        return
    camera = export.record.get("camera") or {}
    gain = camera.get("em_gain") or 1
    shot_variance = (2 if gain > 1 else 1) * np.maximum(export.columns["background"], 0)
    export.add(_NOISE, np.sqrt(shot_variance + ((camera.get("read_noise") or 0) / gain) ** 2).astype(np.float32))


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
