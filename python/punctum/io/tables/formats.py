"""The formats that tables are written in, chosen by name or extension."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from punctum.errors import Argument, InputError
from punctum.io.tables import csv_file, parquet
from punctum.io.tables.description import Description
from punctum.io.tables.programs import picasso, shareloc, thunderstorm
from punctum.io.tables.programs.export import Export

Sink = Callable[[list[Path], pa.Schema, Description], AbstractContextManager[Callable[[pa.Table], None]]]
"""Opens the files and yields a function that takes rows. The description is final only when the block ends."""


@dataclass(frozen=True)
class TableFormat:
    extension: str
    sink: Sink
    files: Callable[[Path], list[Path]] = lambda path: [path]
    """Gives all the files that a table of this name is written as."""
    keeps_rows: bool = False
    """Whether the sink holds on to the rows that it is given."""


def _at_the_end(write: Callable[[Export, list[Path]], None]) -> Sink:
    """Which columns another program is given depends on all the rows, so they wait in memory."""

    @contextmanager
    def sink(paths: list[Path], schema: pa.Schema, description: Description) -> Iterator[Callable[[pa.Table], None]]:
        groups: list[pa.Table] = []
        yield groups.append
        table = description.restore(pa.concat_tables(groups or [schema.empty_table()]))
        write(Export(table, description), paths)

    return sink


FORMATS = {
    "parquet": TableFormat(".parquet", parquet.sink),
    "csv": TableFormat(".csv", csv_file.sink, files=csv_file.files),
    "thunderstorm": TableFormat(".csv", _at_the_end(thunderstorm.write), files=csv_file.files, keeps_rows=True),
    "picasso": TableFormat(".hdf5", _at_the_end(picasso.write), files=picasso.files, keeps_rows=True),
    "shareloc": TableFormat(".smlm", _at_the_end(shareloc.write), keeps_rows=True),
}


def choose_format(path: Path, name: str | None) -> TableFormat:
    """The format with this name, or without one the first that has the path's extension."""
    known = ", ".join(f"{key} ({candidate.extension})" for key, candidate in FORMATS.items())
    if name is not None:
        if str(name).lower() not in FORMATS:
            raise InputError(f"{path}: ", Argument("format", name), f" is not known; the formats are {known}")
        return FORMATS[str(name).lower()]
    for candidate in FORMATS.values():
        if candidate.extension == path.suffix.lower():
            return candidate
    raise InputError(f"{path}: the extension {path.suffix!r} names no format; the formats are {known}")
