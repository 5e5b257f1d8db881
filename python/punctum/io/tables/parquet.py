"""Parquet, the native format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from punctum.errors import InputError
from punctum.io.tables.description import Description

MAGIC = b"PAR1"
_KEY = b"punctum"  # of the description in the file's metadata
_SLOWLY_CHANGING = ("frame", "iterations")


def read(path: Path) -> pd.DataFrame:
    """A file that punctum wrote."""
    return read_any(path)[0]


def read_any(path: Path) -> tuple[pd.DataFrame, bool]:
    """The table as the file has it, and whether punctum wrote it."""
    with pa.OSFile(str(path)) as source:
        try:
            file = pq.ParquetFile(source, pre_buffer=False)
            recorded = (file.metadata.metadata or {}).get(_KEY)
            description = None if recorded is None else Description.from_json(recorded)
            data = file.read()
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"the Parquet file is cut off or damaged ({error})") from error
    if description is not None:
        return description.restore(data), True
    return data.to_pandas().copy(), False


@contextmanager
def sink(paths: list[Path], schema: pa.Schema, description: Description) -> Iterator[Callable[[pa.Table], None]]:
    labels = [field.name for field in schema if pa.types.is_dictionary(field.type) or field.type == "string"]
    counters = [field.name for field in schema if field.name in _SLOWLY_CHANGING and pa.types.is_integer(field.type)]
    # Measured values are noise in their low bits. Compression saves a tenth of the file for over twice the time,
    # dictionaries and statistics cost time and save nothing; whole numbers shrink for free as differences.
    with pq.ParquetWriter(
        paths[0],
        schema,
        compression="none",
        use_dictionary=labels,
        column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
        write_statistics=["frame"],
    ) as writer:
        yield writer.write_table
        writer.add_key_value_metadata({_KEY: description.to_json()})
