"""Turning the core's results into named columns."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum import _core
from punctum.psf import Model

STATUSES = pd.CategoricalDtype(list(_core.Status.__members__))


def to_columns(
    model: Model, values: NDArray[np.float32], iterations: NDArray[np.int32], status: NDArray[np.int8]
) -> dict[str, Any]:
    """Names the core's results and brings them to our units, in place."""
    # Each parameter has a row for its values and then one for its errors. The last row holds the p-values.
    row = {name: 2 * index for index, name in enumerate(model.names)}
    for name, index in row.items():
        if model.unit(name) != 1:
            values[index : index + 2] *= model.unit(name)
    position = [name for name in "xyz" if name in row]
    others = [name for name in model.own if name != "z" and not name.startswith("_")]
    columns: dict[str, Any] = {}
    for group in (position, ["photons"], ["background"], others):
        columns |= {name: values[row[name]] for name in group}
        columns |= {f"{name}_error": values[row[name] + 1] for name in group}
    return columns | {
        "p_value": values[-1],
        "iterations": iterations,
        "status": pd.Categorical.from_codes(status, dtype=STATUSES, validate=False),
    }
