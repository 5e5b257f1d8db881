"""Making the rows of several channels fit into one table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from punctum.io.movies.channels import Channel
from punctum.localization.blocks import Columns


@dataclass(frozen=True, kw_only=True)
class ChannelLabel:
    """Mirrors a channel's rows, names their channel, and gives them the columns of all channels."""

    channel: Channel
    all_names: tuple[str | int, ...]
    """The names of the table's channels. If all are numbers, so is the column; otherwise it is categorical."""
    columns: tuple[str, ...]
    """A column that this channel lacks, such as z, is NaN."""
    size: dict[str, float]
    """The channel's length along x and y, in nm."""

    def __call__(self, columns: Columns) -> Columns:
        rows = len(columns["x"])
        for axis in self.channel.mirror:
            columns[axis] = self.size[axis] - columns[axis]
        missing = np.full(rows, np.nan, np.float32)
        labelled = {name: columns.get(name, missing) for name in self.columns}
        if all(isinstance(name, int) for name in self.all_names):
            labelled["channel"] = np.full(rows, self.channel.name, np.int32)
        else:
            codes = np.full(rows, self.all_names.index(self.channel.name), np.int32)
            labelled["channel"] = pd.Categorical.from_codes(codes, list(map(str, self.all_names)))
        return labelled
