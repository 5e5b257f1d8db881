"""The formats that tables are written in, chosen by name or extension."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from punctum.errors import InputError
from punctum.io.tables import csv_file, parquet
from punctum.io.tables.description import Description
from punctum.io.tables.programs import picasso, shareloc, thunderstorm
from punctum.io.tables.programs.export import Export

# Opens the files and yields a function that takes rows. The description is final only when the block ends.
Sink = Callable[[list[Path], pa.Schema, Description], AbstractContextManager[Callable[[pa.Table], None]]]


@dataclass(frozen=True)
class Format:
    extension: str
    sink: Sink
    files: Callable[[Path], list[Path]] = lambda path: [path]
    keeps_rows: bool = False
    """Whether the sink holds on to the rows that it is given."""


def _at_the_end(write: Callable[[Export, list[Path]], None]) -> Sink:
    """Which columns another program is given depends on all the rows, so they wait in memory."""

    @contextmanager
    def sink(paths: list[Path], schema: pa.Schema, description: Description) -> Iterator[Callable[[pa.Table], None]]:
        groups: list[pa.Table] = []
        yield groups.append
        write(Export(description.restore(pa.concat_tables(groups or [schema.empty_table()])), description), paths)

    return sink


FORMATS = {
    "parquet": Format(".parquet", parquet.sink),
    "csv": Format(".csv", csv_file.sink, csv_file.files),
    "thunderstorm": Format(".csv", _at_the_end(thunderstorm.write), csv_file.files, keeps_rows=True),
    "picasso": Format(".hdf5", _at_the_end(picasso.write), picasso.files, keeps_rows=True),
    "shareloc": Format(".smlm", _at_the_end(shareloc.write), keeps_rows=True),
}


def choose_format(path: Path, name: str | None) -> Format:
    for key, candidate in FORMATS.items():
        if (candidate.extension == path.suffix.lower()) if name is None else (key == str(name).lower()):
            return candidate
    problem = f"the extension {path.suffix!r} names no format" if name is None else f"format={name!r} is not known"
    known = ", ".join(f"{key} ({candidate.extension})" for key, candidate in FORMATS.items())
    raise InputError(f"{path}: {problem}; the formats are {known}")
