"""Reading a table, in whichever format its content shows."""

import os
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from punctum.errors import Argument, InputError
from punctum.io.delimited import Head
from punctum.io.sizes import check_promise
from punctum.io.tables import csv_file, parquet, unfinished
from punctum.io.tables.errors import about, undamaged
from punctum.io.tables.programs import decode, picasso, shareloc, smap, text
from punctum.io.tables.programs.source import LENGTHS, SourceTable, set_pixel_size, standardize
from punctum.support import checks

_PICKLE = "this is a pickle, which could run code and is never opened; from DECODE, save .h5 or .csv"
_PLAIN = "plain CSV"


def read(
    path: str | os.PathLike[str],
    *,
    pixel_size: float | None = None,
    first_frame: int | None = None,
    unit: str | None = None,
) -> pd.DataFrame:
    """Open a table of localizations: lengths in nm from the movie's corner, frames from 0.

    Parameters
    ----------
    path : path
        Our own Parquet or CSV, or a table from ThunderSTORM, Picasso, SMAP, DECODE, rapidSTORM, the SMLM challenge,
        N-STORM, Elyra, the Nanoimager or ShareLoc. They are told apart by content, and text may have been saved again
        by a spreadsheet. Columns that have no name of ours keep theirs.
    pixel_size : float, optional
        The camera's, in nm, for a file that does not record it.
    first_frame : int, optional
        The number that another program gave to the movie's first frame, if it is not the usual one.
    unit : {"nm", "um", "px"}, optional
        Of the lengths in a CSV of no known program, which needs the columns ``x`` and ``y``.

    Returns
    -------
    DataFrame
        For another program's table, ``attrs["source"]`` records the format, the origin and the first frame.

    Raises
    ------
    InputError
        If the file is damaged, ambiguous, of an unknown layout or of a newer format version.
    """
    path = Path(path).expanduser()
    if pixel_size is not None:
        pixel_size = checks.number("pixel_size", pixel_size, above=0)
    if first_frame is not None:
        first_frame = checks.whole("first_frame", first_frame, 0)
    if unit is not None:
        checks.choice("unit", unit, ("nm", "um", "px"))
    with about(path), undamaged("table"):
        found = _open(path, unit)
        if unit and not (isinstance(found, SourceTable) and found.format == _PLAIN):
            raise InputError(
                Argument("unit", unit), " is for a CSV of no known program, and this file has units of its own"
            )
        if isinstance(found, SourceTable):
            table = standardize(found, pixel_size=pixel_size, first_frame=first_frame)
        elif first_frame is not None:
            raise InputError(Argument("first_frame", first_frame), " is for other programs' tables; ours count from 0")
        else:
            table = found
        if pixel_size:
            set_pixel_size(table, pixel_size)
    return table


def _open(path: Path, unit: str | None) -> pd.DataFrame | SourceTable:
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
        with undamaged("Parquet"), path.open("rb") as file:
            check_promise("its columns", _unpacked_bytes(pq.read_metadata(file)), size)
        return parquet.read(path)
    if start.startswith((b"\x89HDF", b"MATLAB 7.3")):
        with undamaged("HDF5"):
            return _open_hdf5(path)
    if start.startswith(b"MATLAB 5"):
        with undamaged("MATLAB"):
            return smap.read_version_7(path)
    if start.startswith(b"PK\x03\x04"):
        with undamaged("ZIP"), zipfile.ZipFile(path) as archive:
            return _open_zip(archive, size)
    if start.startswith(b"\x80"):  # how every pickle since protocol 2 starts
        raise InputError(_PICKLE)
    return _open_text(path, unit)


def _unpacked_bytes(footer: pq.FileMetaData) -> int:
    """The size that the file states, but at least 8 bytes a cell, since a run of one value is stated as tiny."""
    groups = map(footer.row_group, range(footer.num_row_groups))
    return sum(max(group.total_byte_size, 8 * group.num_rows * group.num_columns, 0) for group in groups)


def _open_hdf5(path: Path) -> SourceTable:
    import h5py

    with h5py.File(path, "r") as file:
        if isinstance(file.get("locs"), h5py.Dataset):
            return picasso.read(path, file)
        if "data/xyz" in file:
            return decode.read(file)
        if "saveloc/loc" in file:
            return smap.read_version_7_3(file)
        names = list(file)[:12]
    raise InputError(f"unknown layout: this HDF5 file holds {names}, not a table of Picasso, DECODE or SMAP")


def _open_zip(archive: zipfile.ZipFile, size: int) -> SourceTable:
    names = archive.namelist()
    if shareloc.MANIFEST in names:
        return shareloc.read(archive, size)
    if any(name.endswith(".pkl") for name in names):
        raise InputError(_PICKLE)
    raise InputError("this ZIP file is not ShareLoc's; unpack it or, if it is a spreadsheet, save it as CSV UTF-8")


def _open_text(path: Path, unit: str | None) -> pd.DataFrame | SourceTable:
    head = Head(path)
    saved = csv_file.read_sidecar(path)
    # A table of ours may have any columns, so a sidecar that lists the file's settles it.
    if saved.columns and not saved.export and saved.columns.keys() <= set(head.find_header(saved.columns).names):
        return csv_file.read(path, head, saved, is_unit_given=unit is not None)
    if source := text.read(path, head, saved.export.get("written", ())):
        source.note = saved
        return source
    if any("\0" in line for line in head.lines):
        raise InputError("neither a known kind of table nor UTF-8 text; from a spreadsheet, save it as CSV UTF-8")
    table = csv_file.read(path, head, saved, is_unit_given=unit is not None)
    if unit is None:
        return table
    names = {name: name for name in ("frame", *LENGTHS)}
    return SourceTable(_PLAIN, columns=dict(table.items()), names=names, units=dict.fromkeys(LENGTHS, unit))
