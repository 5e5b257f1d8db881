"""Between columns and the rows of a binary table, in blocks that stay in the cache while each column has its turn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK_BYTES = 1 << 18


def to_columns(records: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Packed, and in this machine's byte order."""
    fields = {name: records[name] for name in records.dtype.names or ()}
    columns = {name: np.empty(field.shape, field.dtype.newbyteorder("=")) for name, field in fields.items()}
    _copy(fields, columns, records)
    return columns


def to_records(columns: Mapping[str, NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    records = np.empty(len(next(iter(columns.values()))), dtype)
    _copy(columns, {name: records[name] for name in columns}, records)
    return records


def _copy(source: Mapping[str, NDArray[Any]], target: Mapping[str, NDArray[Any]], records: NDArray[Any]) -> None:
    rows = max(_BLOCK_BYTES // records.itemsize, 1024)
    for start in range(0, len(records), rows):
        for name, values in source.items():
            target[name][start : start + rows] = values[start : start + rows]
