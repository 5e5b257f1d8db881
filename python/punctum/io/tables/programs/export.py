"""Our table as the plain numbers that other programs hold, with a note on how to get it back."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike, NDArray

from punctum.errors import InputError, PunctumWarning
from punctum.io.tables.description import Description, ExportNote
from punctum.tables.record import Record, as_record, pixel_size_in

_NUMBERS = ("frame", "x", "y", "z", "x_error", "y_error", "z_error", "photons", "background")


class Export:
    """Text becomes the index of its label, and columns without a single value are left out."""

    def __init__(self, table: Mapping[str, Any], description: Description) -> None:
        if not {"x", "y"} <= table.keys():
            raise InputError(f"this format needs the columns x and y, and the table has {list(table)}")
        self.rows = len(table["x"])
        self.record = as_record(description.attrs)
        self.columns: dict[str, NDArray[Any]] = {}
        self._description = description
        self._channel = table.get("channel")
        self._changes = ExportNote(added={}, empty=[], labels={})
        for name, values in table.items():
            if isinstance(values, np.ndarray):
                self._take_numbers(name, values)
            else:
                self._take(name, pd.Series(values, dtype=values.dtype, copy=False))
        if "frame" in self.columns:
            lacking = self.rows - np.count_nonzero(np.isfinite(self.columns["frame"]))
            if lacking:
                raise InputError(f"{lacking} row(s) have no frame, which this format needs; keep those with 'frame>=0'")

    def add(self, name: str, values: NDArray[Any]) -> None:
        """Adds a column that is made from others, and that reading takes away again."""
        self.columns[name] = values
        self._changes["added"][name] = None

    def fill_in(self, name: str, constant: float, dtype: DTypeLike) -> None:
        """Adds a column without which the other program opens no table, if this one lacks it."""
        if name not in self.columns:
            self.columns[name] = np.full(self.rows, constant, dtype)
            self._changes["added"][name] = constant

    def add_widths(self, *names: str) -> None:
        """Adds those of sigma, sigma_x and sigma_y that the table lacks, if its other widths or its PSF tell them."""
        lacking = [name for name in names if name not in self.columns]
        widths = self._widths() if lacking else None
        if widths is None:
            return
        along_x, along_y = widths
        known = {"sigma": np.sqrt(np.abs(along_x * along_y)), "sigma_x": along_x, "sigma_y": along_y}
        for name in lacking:
            self.add(name, known[name].astype(np.float32))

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

    def _widths(self) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """Each row's along x and y: the fitted ones, or else those of its channel's PSF at its z."""
        from punctum.psf.recorded_widths import recorded_widths

        if {"sigma_x", "sigma_y"} <= self.columns.keys():
            return self.columns["sigma_x"], self.columns["sigma_y"]
        if "sigma" in self.columns:
            return self.columns["sigma"], self.columns["sigma"]
        along_x, along_y = np.empty((2, self.rows), np.float32)  # the first record speaks of all rows
        for rows, record in self._channels():
            z = self.columns["z"][rows] if "z" in self.columns else None
            widths = recorded_widths(record.get("psf") or {}, z, pixel_size_in(record))
            if widths is None:
                return None
            along_x[rows], along_y[rows] = widths
        return along_x, along_y

    def _channels(self) -> list[tuple[Any, Record]]:
        """The rows that each channel's record speaks of. The table's own record serves for any that have none."""
        parts: list[tuple[Any, Record]] = [(slice(None), self.record)]
        if self._channel is not None:
            names = pd.Series(self._channel).astype(str).to_numpy()
            parts += [(names == str(own["channel"]["name"]), own) for own in self.record.get("channels", [])]
        return parts

    def _is_empty(self, name: str, values: Any) -> bool:
        # The first row settles most columns without a pass over the rest.
        return bool(self.rows and name not in ("x", "y") and pd.isna(values[:1]).all() and pd.isna(values).all())

    def _take_numbers(self, name: str, values: NDArray[Any]) -> None:
        if self._is_empty(name, values):
            self._changes["empty"].append(name)
        else:
            self.columns[name] = values.astype(np.uint8) if values.dtype == bool else values

    def _take(self, name: str, values: pd.Series) -> None:
        is_numbered = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind in "biuf"
        if values.dtype == object or is_numbered:
            values = values.astype(object).infer_objects()
        if values.dtype.kind in "biuf":
            is_plain = isinstance(values.dtype, np.dtype)
            self._take_numbers(name, values.to_numpy() if is_plain else values.to_numpy(float, na_value=np.nan))
        elif self._is_empty(name, values.array):
            self._changes["empty"].append(name)
        elif name in _NUMBERS and self.rows:
            raise InputError(f"the column {name!r} must hold numbers, not {values.dtype}")
        elif values.dtype == "category" or pd.api.types.infer_dtype(values) in ("string", "empty"):
            labels = values.astype("category").cat
            self._changes["labels"][name] = labels.categories.tolist()
            self.columns[name] = labels.codes.to_numpy(np.int32)
        else:
            self.leave_out([name], "this format holds only numbers and labels")
