"""Reading a table, in whichever format its content shows."""

import os
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from punctum.errors import Argument, InputError, InputTypeError
from punctum.io.delimited import Head
from punctum.io.naming import ColumnNames
from punctum.io.pixel_sizes import record_conflict, warn_of_conflict
from punctum.io.sizes import check_promise
from punctum.io.tables import csv_file, parquet, unfinished
from punctum.io.tables.errors import about, undamaged
from punctum.io.tables.programs import hdf5, insight3, leica_gsd, minflux, shareloc, smap, text
from punctum.io.tables.programs.meanings import Interpreter
from punctum.io.tables.programs.source import SourceTable, set_pixel_size, standardize
from punctum.selection import select_where
from punctum.support import checks
from punctum.tables.large import Table, is_few, loaded
from punctum.tables.record import record_of

_PICKLE = "this is a pickle, which could run code and is never opened; from DECODE, save .h5 or .csv"


def read(
    path: str | os.PathLike[str],
    *,
    pixel_size: float | None = None,
    first_frame: int | None = None,
    unit: str | None = None,
    columns: ColumnNames | None = None,
    only: str | Iterable[str] | None = None,
    where: str | Iterable[str] | None = None,
) -> pd.DataFrame:
    """Open a table of localizations: lengths in nm from the movie's corner, frames from 0.

    Parameters
    ----------
    path : path
        Our own Parquet or CSV, or a table from ThunderSTORM, Picasso, SMAP, DECODE, rapidSTORM, the SMLM challenge,
        N-STORM, Elyra, the Nanoimager, ShareLoc, PYME, storm-analysis, Insight3, smappy, Leica GSD or Abberior MINFLUX.
        They are told apart by content, and text may have been saved again by a spreadsheet. Columns that have no name
        of ours keep theirs.
    pixel_size : float, optional
        The camera's, in nm, for a file that does not record it.
    first_frame : int, optional
        The number that another program gave to the movie's first frame, if it is not the usual one.
    unit : {"nm", "um", "px"}, optional
        Of the lengths whose names state none, in a text or Parquet file that is not ours. With "px", z is in nm.
    columns : dict, list or str, optional
        New names for the columns of such a file, with their units: ``{"X": "x [um]", "Y": "y [um]", 5: "photons"}``,
        where a number counts from 1, or a name for each column in order. A column named "-" is left out.
    only : str or iterable of str, optional
        The columns to load, in this order. Of our own Parquet, the others stay on disk.
    where : str or iterable of str, optional
        Conditions as for `select`, such as ``"photons>500"``, on any column. Of our own Parquet, the rows that fail
        them stay on disk.

    Returns
    -------
    DataFrame
        For another program's table, ``attrs["source"]`` records the format, the origin and the first frame.

    Raises
    ------
    InputError
        If the file is damaged, ambiguous, of an unknown layout or of a newer format version.
    """
    names = None if only is None else _as_names(only)
    wants_all = names is None and where is None
    table = _read(path, pixel_size, first_frame, unit, columns, loads=lambda rows: wants_all)
    for name in names or ():
        if name not in table:
            known = ", ".join(map(str, table.columns))
            raise InputError(Argument("only"), f" names {name!r}, but the columns are {known}").about(Path(path))
    table = select_where(table, where)
    return loaded(table if names is None else table[names])


def open_table(
    path: str | os.PathLike[str],
    *,
    pixel_size: float | None = None,
    first_frame: int | None = None,
    unit: str | None = None,
    columns: ColumnNames | None = None,
) -> Table:
    """As `read`, but a large table stays on disk if its format allows."""
    return _read(path, pixel_size, first_frame, unit, columns, loads=is_few)


def _as_names(only: str | Iterable[str]) -> list[str]:
    names = [only] if isinstance(only, str) or not isinstance(only, Iterable) else list(only)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputTypeError(Argument("only", only), " must be the names of columns, such as ['x', 'y']")
    return list(dict.fromkeys(names))


def _read(
    path: str | os.PathLike[str],
    pixel_size: float | None,
    first_frame: int | None,
    unit: str | None,
    columns: ColumnNames | None,
    loads: Callable[[int], bool],
) -> Table:
    """`loads` tells whether a table of so many rows is loaded even if it could stay on disk."""
    path = Path(path).expanduser()
    if pixel_size is not None:
        pixel_size = checks.number("pixel_size", pixel_size, above=0)
    if first_frame is not None:
        first_frame = checks.whole("first_frame", first_frame, 0)
    interpreter = Interpreter(columns, unit)
    with about(path), undamaged("table"):
        found = _open(path, interpreter, loads)
        interpreter.check_all_used()
        if isinstance(found, SourceTable):
            table = standardize(found, pixel_size=pixel_size, first_frame=first_frame)
        elif first_frame is not None:
            raise InputError(Argument("first_frame", first_frame), " is for other programs' tables; ours count from 0")
        else:
            table = found
        if pixel_size:
            set_pixel_size(table, pixel_size)
    if pixel_size and isinstance(found, SourceTable) and found.pixel_size:  # a table in pixels takes any size
        warn_of_conflict(path, pixel_size, found.pixel_size[0])
        record_conflict(record_of(table), found.pixel_size[0])
    return table


def _open(path: Path, interpreter: Interpreter, loads: Callable[[int], bool]) -> Table | SourceTable:
    """One of our tables as it is, or another program's in that program's conventions."""
    if path.suffix == unfinished.ENDING and path.is_dir():
        return unfinished.read(path)
    with path.open("rb") as file:
        start = file.read(16)
    if not start:
        raise InputError("the file is empty")
    size = path.stat().st_size
    check_promise("the table", size)
    if start.startswith(parquet.MAGIC):
        with undamaged("Parquet"), pa.OSFile(str(path)) as source:
            footer = pq.read_metadata(source)
            check_promise("its columns", _unpacked_bytes(footer), size)
        on_disk = None if loads(footer.num_rows) else parquet.leave_on_disk(path)
        return on_disk or _open_parquet(path, interpreter)
    if start.startswith((b"\x89HDF", b"MATLAB 7.3")):
        with undamaged("HDF5"):
            return hdf5.read(path)
    if start.startswith(b"MATLAB 5"):
        with undamaged("MATLAB"):
            return minflux.read_matlab(path) or smap.read_version_7(path)
    if source := insight3.read(path, start) or leica_gsd.read_binary(path) or minflux.read(path, start):
        return source
    if start.startswith(b"PK\x03\x04"):
        with undamaged("ZIP"), zipfile.ZipFile(path) as archive:
            return _open_zip(archive, size)
    if start.startswith(b"\x80"):  # how every pickle since protocol 2 starts
        raise InputError(_PICKLE)
    return _open_text(path, interpreter)


def _unpacked_bytes(footer: pq.FileMetaData) -> int:
    """The size that the file states, but at least 8 bytes a cell, since a run of one value is stated as tiny."""
    groups = map(footer.row_group, range(footer.num_row_groups))
    return sum(max(group.total_byte_size, 8 * group.num_rows * group.num_columns, 0) for group in groups)


def _open_zip(archive: zipfile.ZipFile, size: int) -> SourceTable:
    names = archive.namelist()
    if shareloc.MANIFEST in names:
        return shareloc.read(archive, size)
    if any(name.endswith(".pkl") for name in names):
        raise InputError(_PICKLE)
    raise InputError("this ZIP file is not ShareLoc's; unpack it or, if it is a spreadsheet, save it as CSV UTF-8")


def _open_text(path: Path, interpreter: Interpreter) -> pd.DataFrame | SourceTable:
    head = Head(path)
    saved = csv_file.read_sidecar(path)
    if header := csv_file.described_header(head, saved):
        return csv_file.read(path, header, saved)
    if source := text.read(path, head, saved.export.get("written", ()), interpreter):
        source.note = saved
        return source
    if not interpreter.is_told and (header := csv_file.recognized_header(head, saved)):
        table = csv_file.read(path, header, saved)
        if saved.columns or csv_file.is_surely_in_nm(table):
            return table
    return text.read_plain(path, head, interpreter)


def _open_parquet(path: Path, interpreter: Interpreter) -> pd.DataFrame | SourceTable:
    table, is_ours = parquet.read_any(path)
    if is_ours:
        return table
    if not interpreter.is_told and csv_file.has_our_names(table.columns) and csv_file.is_surely_in_nm(table):
        return table
    found = interpreter.interpret(list(map(str, table.columns)), {}, {})
    columns = found.wanted(dict(zip(found.header, (values for _, values in table.items()), strict=True)))
    return SourceTable("plain Parquet", columns=columns, names=found.names, units=found.units)
