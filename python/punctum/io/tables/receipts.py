"""Reading the description of a table that punctum wrote, without its rows."""

import json
import zipfile
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq

from punctum.errors import InputError
from punctum.io.sizes import MOST_DESCRIPTION_BYTES, read_dataset
from punctum.io.tables import csv_file
from punctum.io.tables.description import Description
from punctum.io.tables.errors import undamaged
from punctum.io.tables.programs.shareloc import MANIFEST


def saved_description(table: Path) -> Description:
    """It is empty if the table is absent, damaged, a stranger's, or a CSV that has been edited since."""
    with suppress(OSError, InputError, ValueError), undamaged("table"):
        return _READERS[table.suffix.lower()](table)
    return Description()


def _of_parquet(table: Path) -> Description:
    with table.open("rb") as file:
        return Description.from_json(pq.read_metadata(file).metadata[b"punctum"])


def _of_csv(table: Path) -> Description:
    sidecar = csv_file.files(table)[1]
    is_edited = table.exists() and table.stat().st_mtime_ns > sidecar.stat().st_mtime_ns
    return Description() if is_edited else csv_file.read_sidecar(table)


def _of_picassos(table: Path) -> Description:
    import h5py

    with h5py.File(table, "r") as file:
        return Description.from_json(read_dataset(file["punctum"]))


def _of_sharelocs(table: Path) -> Description:
    with zipfile.ZipFile(table) as archive, archive.open(MANIFEST) as manifest:
        return Description.from_json(json.dumps(json.loads(manifest.read(MOST_DESCRIPTION_BYTES))["punctum"]).encode())


_READERS = {".parquet": _of_parquet, ".csv": _of_csv, ".hdf5": _of_picassos, ".smlm": _of_sharelocs}
