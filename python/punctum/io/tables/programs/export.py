"""Our table as the plain numbers that other programs hold, with a note on how to get it back."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.io.tables.description import Description

_NUMBERS = ("frame", "x", "y", "z", "x_error", "y_error", "z_error", "photons", "background")


class Export:
    """Text becomes the index of its label, and columns without a single value are left out."""

    def __init__(self, table: pd.DataFrame, description: Description) -> None:
        if not {"x", "y"} <= set(table.columns):
            raise InputError(f"this format needs the columns x and y, and the table has {list(table.columns)}")
        self.rows = len(table)
        self.attrs = description.attrs
        self.columns: dict[str, NDArray[Any]] = {}
        self._description = description
        self._channel = table.get("channel")
        self._record: dict[str, Any] = {"added": {}, "empty": [], "labels": {}}
        for name, values in pd.DataFrame(table, copy=False).items():
            self._take(name, values)
        if "frame" in self.columns and (lacking := self.rows - np.count_nonzero(np.isfinite(self.columns["frame"]))):
            raise InputError(f"{lacking} row(s) have no frame, which this format needs; keep those with 'frame>=0'")

    def require(self, *names: str) -> None:
        """Add those that the table lacks: widths from other widths or from the PSF, and zeros for the rest."""
        for name in (name for name in names if name not in self.columns):
            constant: float | None = None
            if name == "sigma" and {"sigma_x", "sigma_y"} <= self.columns.keys():
                values = np.sqrt(np.abs(self.columns["sigma_x"] * self.columns["sigma_y"]))
            elif name.startswith("sigma") and "sigma" in self.columns:
                values = self.columns["sigma"]
            elif name.startswith("sigma") and self._channel is not None and "channels" in self.attrs:
                widths = {str(own["channel"]["name"]): _fixed(own, name) for own in self.attrs["channels"]}
                values = self._channel.astype(str).map(widths).fillna(0).to_numpy(np.float32)
            else:
                constant = _fixed(self.attrs, name)
                values = np.full(self.rows, constant, np.int64 if name == "frame" else np.float32)
            self.columns[name] = values
            self._record["added"][name] = constant

    def leave_out(self, names: Collection[str], reason: str) -> None:
        for name in names:
            self.columns.pop(name, None)
        if names:
            warnings.warn(f"not written, because {reason}: {', '.join(names)}", stacklevel=2)

    def renamed(self, names: Mapping[str, str]) -> dict[str, NDArray[Any]]:
        """The columns under the other program's `names`, in their order, and then the rest under their own."""
        names = {**names, **{name: f"{name}_original" for name in names.values() if name not in names}}
        return {names.get(name, name): self.columns[name] for name in (*names, *self.columns) if name in self.columns}

    def note(self, written: Collection[str]) -> str:
        """JSON that brings back the types, labels and `attrs`, for as long as the file has the `written` columns."""
        return replace(self._description, export={**self._record, "written": sorted(written)}).to_json()

    def _take(self, name: str, values: pd.Series) -> None:
        if values.dtype == object or (
            isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind in "biuf"
        ):
            values = values.astype(object).infer_objects()
        if self.rows and name not in ("x", "y") and pd.isna(values.iloc[0]) and values.isna().all():
            self._record["empty"].append(name)
        elif values.dtype.kind in "biuf":
            plain = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.to_numpy(float, na_value=np.nan)
            self.columns[name] = plain.astype(np.uint8) if plain.dtype == bool else plain
        elif name in _NUMBERS and self.rows:
            raise InputError(f"the column {name!r} must hold numbers, not {values.dtype}")
        elif values.dtype == "category" or pd.api.types.infer_dtype(values) in ("string", "empty"):
            labels = values.astype("category").cat
            self._record["labels"][name] = labels.categories.tolist()
            self.columns[name] = labels.codes.to_numpy(np.int32)
        else:
            self.leave_out([name], "this format holds only numbers and labels")


def _fixed(attrs: Mapping[str, Any], name: str) -> float:
    """A width of the recorded PSF, and 0 for any other column."""
    widths = np.resize((attrs.get("psf") or {}).get("sigma", 0), 2)
    return float({"sigma": np.sqrt(widths.prod()), "sigma_x": widths[0], "sigma_y": widths[1]}.get(name, 0))
