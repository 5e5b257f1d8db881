"""Our table as the plain numbers that other programs hold, with a note on how to get it back."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError, PunctumWarning
from punctum.io.tables.description import Description, ExportNote
from punctum.tables.record import Record, as_record

_NUMBERS = ("frame", "x", "y", "z", "x_error", "y_error", "z_error", "photons", "background")


class Export:
    """Text becomes the index of its label, and columns without a single value are left out."""

    def __init__(self, table: pd.DataFrame, description: Description) -> None:
        if not {"x", "y"} <= set(table.columns):
            raise InputError(f"this format needs the columns x and y, and the table has {list(table.columns)}")
        self.rows = len(table)
        self.record = as_record(description.attrs)
        self.columns: dict[str, NDArray[Any]] = {}
        self._description = description
        self._channel = table.get("channel")
        self._changes = ExportNote(added={}, empty=[], labels={})
        for name, values in pd.DataFrame(table, copy=False).items():
            self._take(name, values)
        if "frame" in self.columns:
            lacking = self.rows - np.count_nonzero(np.isfinite(self.columns["frame"]))
            if lacking:
                raise InputError(f"{lacking} row(s) have no frame, which this format needs; keep those with 'frame>=0'")

    def require(self, *names: str) -> None:
        """Adds those that the table lacks: widths from other widths or from the PSF, and zeros for the rest."""
        for name in names:
            if name in self.columns:
                continue
            values = self._derived_width(name) if name.startswith("sigma") else None
            constant = None
            if values is None:
                constant = _constant_for(name, self.record)
                values = np.full(self.rows, constant, np.int64 if name == "frame" else np.float32)
            self.columns[name] = values
            self._changes["added"][name] = constant

    def leave_out(self, names: Collection[str], reason: str) -> None:
        for name in names:
            self.columns.pop(name, None)
        if names:
            warnings.warn(PunctumWarning(f"not written, because {reason}: {', '.join(names)}"), stacklevel=2)

    def renamed(self, names: Mapping[str, str]) -> dict[str, NDArray[Any]]:
        """The columns under the other program's `names`, in their order, and then the rest under their own."""
        displaced = {theirs: f"{theirs}_original" for theirs in names.values() if theirs not in names}
        names = {**names, **displaced}
        return {names.get(name, name): self.columns[name] for name in (*names, *self.columns) if name in self.columns}

    def note(self, written: Collection[str]) -> str:
        """JSON that brings back the types, labels and `attrs`, for as long as the file has the `written` columns."""
        return replace(self._description, export={**self._changes, "written": sorted(written)}).to_json()

    def _derived_width(self, name: str) -> NDArray[Any] | None:
        """A width that differs from row to row, from the other widths or from each channel's PSF."""
        if name == "sigma" and {"sigma_x", "sigma_y"} <= self.columns.keys():
            return np.asarray(np.sqrt(np.abs(self.columns["sigma_x"] * self.columns["sigma_y"])))
        if "sigma" in self.columns:
            return self.columns["sigma"]
        if self._channel is not None and "channels" in self.record:
            widths = {str(own["channel"]["name"]): _constant_for(name, own) for own in self.record["channels"]}
            return np.asarray(self._channel.astype(str).map(widths).fillna(0).to_numpy(np.float32))
        return None

    def _take(self, name: str, values: pd.Series) -> None:
        is_numbered = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind in "biuf"
        if values.dtype == object or is_numbered:
            values = values.astype(object).infer_objects()
        # The first row settles most columns without a pass over the rest.
        if self.rows and name not in ("x", "y") and pd.isna(values.iloc[0]) and values.isna().all():
            self._changes["empty"].append(name)
        elif values.dtype.kind in "biuf":
            plain = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.to_numpy(float, na_value=np.nan)
            self.columns[name] = plain.astype(np.uint8) if plain.dtype == bool else plain
        elif name in _NUMBERS and self.rows:
            raise InputError(f"the column {name!r} must hold numbers, not {values.dtype}")
        elif values.dtype == "category" or pd.api.types.infer_dtype(values) in ("string", "empty"):
            labels = values.astype("category").cat
            self._changes["labels"][name] = labels.categories.tolist()
            self.columns[name] = labels.codes.to_numpy(np.int32)
        else:
            self.leave_out([name], "this format holds only numbers and labels")


def _constant_for(name: str, record: Record) -> float:
    """A width of the recorded PSF, and 0 for any other column."""
    widths = np.resize((record.get("psf") or {}).get("sigma", 0), 2)
    return float({"sigma": np.sqrt(widths.prod()), "sigma_x": widths[0], "sigma_y": widths[1]}.get(name, 0))
