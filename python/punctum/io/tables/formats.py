"""The formats of tables: chosen by name or extension for writing, by content for reading."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from punctum.io.tables import csv_file, parquet
from punctum.io.tables.description import Description
from punctum.io.tables.errors import about


@dataclass(frozen=True)
class Format:
    extension: str
    # Opens the files and yields a function that takes rows. The description is final only when the block ends.
    sink: Callable[[list[Path], pa.Schema, Description], AbstractContextManager[Callable[[pa.Table], None]]]
    files: Callable[[Path], list[Path]] = lambda path: [path]


FORMATS = {
    "parquet": Format(".parquet", parquet.sink),
    "csv": Format(".csv", csv_file.sink, lambda path: [path, csv_file.sidecar(path)]),
}


def choose_format(path: Path, name: str | None) -> Format:
    for key, candidate in FORMATS.items():
        if (candidate.extension == path.suffix.lower()) if name is None else (key == str(name).lower()):
            return candidate
    problem = f"the extension {path.suffix!r} names no format" if name is None else f"format={name!r} is not known"
    known = ", ".join(f"{key} ({candidate.extension})" for key, candidate in FORMATS.items())
    raise ValueError(f"{path}: {problem}; the formats are {known}")


def read(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Open a table of localizations, with its column types and `attrs`.

    Parameters
    ----------
    path : path
        A Parquet or CSV file, told apart by content. A CSV may have been saved again by a spreadsheet.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous, of an unknown layout or of a newer format version.
    """
    path = Path(path)
    with path.open("rb") as file:
        start = file.read(len(parquet.MAGIC))
    with about(path):
        if not start:
            raise ValueError("the file is empty")
        return parquet.read(path) if start == parquet.MAGIC else csv_file.read(path)
