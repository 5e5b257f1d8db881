"""The rows of a stretch of frames, and how they are joined into a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.tables.record import Record, as_attrs

Columns = dict[str, Any]
"""Rows as arrays by their column's name. A DataFrame for each block would cost more than its fits."""


@dataclass(frozen=True)
class Block:
    """What successive frames gave."""

    stop: int
    """The number of the frame after them."""
    columns: Columns
    status_counts: NDArray[np.int64]
    """How many fits had each status, whether they were kept or not."""


def join_blocks(blocks: list[Block]) -> Block:
    """Joins blocks that follow one another, and uses them up."""
    status_counts = np.sum([block.status_counts for block in blocks], axis=0)
    return Block(blocks[-1].stop, join_columns([block.columns for block in blocks]), status_counts)


def join_columns(chunks: list[Columns]) -> Columns:
    """The chunks are emptied as they are copied, so that the rows are never held twice."""
    columns: Columns = {}
    for name in list(chunks[0]):
        parts = [chunk.pop(name) for chunk in chunks]
        if isinstance(parts[0], pd.Categorical):
            codes = np.concatenate([part.codes for part in parts])
            columns[name] = pd.Categorical.from_codes(codes, dtype=parts[0].dtype, validate=False)
        else:
            columns[name] = np.concatenate(parts)
    return columns


def to_table(chunks: list[Columns], record: Record) -> pd.DataFrame:
    """Joins what `Job.chunks` yields, and uses it up."""
    table = pd.DataFrame(join_columns(chunks), copy=False)
    table.attrs = as_attrs(record)
    return table
