"""Converts between columns and the packed rows of a binary table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_BYTES = 1 << 18  # a block of rows stays in the cache while each column has its turn
_FEWEST_ROWS = 1024  # in a block, so that Python's loop costs little beside the copying


def to_columns(records: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Each field as a contiguous array, in this machine's byte order."""
    fields = {name: records[name] for name in records.dtype.names or ()}
    columns = {name: np.empty(field.shape, field.dtype.newbyteorder("=")) for name, field in fields.items()}
    _copy(fields, columns, records)
    return columns


def to_records(columns: Mapping[str, NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    records = np.empty(len(next(iter(columns.values()))), dtype)
    _copy(columns, {name: records[name] for name in columns}, records)
    return records


def _copy(source: Mapping[str, NDArray[Any]], target: Mapping[str, NDArray[Any]], records: NDArray[Any]) -> None:
    rows = max(_BLOCK_BYTES // records.itemsize, _FEWEST_ROWS)
    for start in range(0, len(records), rows):
        for name, values in source.items():
            target[name][start : start + rows] = values[start : start + rows]
