"""A corrected table together with its drift."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from punctum.drift.curves import UndeterminedError
from punctum.errors import Message
from punctum.support.types import Floats
from punctum.tables.record import DriftRecord, inherit


@dataclass(frozen=True)
class Correction:
    """The two results of `undrift`, and its warning with the arguments that it names."""

    table: pd.DataFrame
    curve: pd.DataFrame
    note: Message | None
    """What the user should know. The record holds only its text."""
    obstacle: UndeterminedError | None
    """Why the drift cannot be determined, or None if it can."""

    @property
    def sizes(self) -> dict[str, float]:
        """The drift from end to end, for each axis along which there is any."""
        sizes = {axis: float(self.curve[axis].max() - self.curve[axis].min()) for axis in "xyz"}
        return {axis: size for axis, size in sizes.items() if size}


def moved_table(table: pd.DataFrame, positions: dict[str, Floats], record: DriftRecord) -> pd.DataFrame:
    """A copy of `table` with these positions, and with the correction in its record. Columns of float32 stay so."""
    columns = {
        axis: position.astype(np.float32) if table.dtypes[axis] == np.float32 else position
        for axis, position in positions.items()
    }
    result = table.assign(**columns)
    inherit(result, table, undrift=record)
    return result
