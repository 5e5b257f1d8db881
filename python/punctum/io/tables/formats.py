"""The formats that tables are written in, chosen by name or extension."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from punctum.errors import Argument, InputError
from punctum.io.authorship import check_not_a_strangers, is_a_strangers
from punctum.io.output import check_output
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
    is_sidecar: Callable[[Path, Path], bool] = lambda table, file: False
    """Whether a file that punctum did not write still describes the table that is there, and so goes with it."""

    def check(self, path: Path, overwrite: bool) -> None:
        """Raises the error that writing a table would end in. A stranger's file is never taken for its sidecar."""
        table, *sidecars = self.files(path)
        for sidecar in sidecars:
            if is_a_strangers(sidecar) and not self.is_sidecar(table, sidecar):
                check_not_a_strangers(sidecar, goes_with=table)
        for file in (table, *sidecars):
            check_output(file, overwrite)


def _at_the_end(write: Callable[[Export, list[Path]], None]) -> Sink:
    """Which columns another program is given depends on all the rows, so they wait in memory."""

    @contextmanager
    def sink(paths: list[Path], schema: pa.Schema, description: Description) -> Iterator[Callable[[pa.Table], None]]:
        groups: list[pa.Table] = []
        yield groups.append
        columns = description.restore_columns(pa.concat_tables(groups or [schema.empty_table()]))
        write(Export(columns, description), paths)

    return sink


FORMATS = {
    "parquet": TableFormat(".parquet", parquet.sink),
    "csv": TableFormat(".csv", csv_file.sink, files=csv_file.files),
    "thunderstorm": TableFormat(".csv", _at_the_end(thunderstorm.write), files=csv_file.files, keeps_rows=True),
    "picasso": TableFormat(
        ".hdf5", _at_the_end(picasso.write), files=picasso.files, keeps_rows=True, is_sidecar=picasso.is_header_of
    ),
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
