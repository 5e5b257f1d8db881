"""The plot of a drift curve."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_POINTS = 4000  # more than a plot has pixels


def plot_drift(drift: pd.DataFrame, ax: "Axes") -> None:
    """Draw the second result of `undrift`, with a band of two standard errors."""
    shown = drift.iloc[:: len(drift) // _MOST_POINTS + 1]
    frames = shown["frame"]
    for axis in "xyz":
        if f"{axis}_error" not in shown:
            continue
        curve = shown[axis]
        band = 2 * shown[f"{axis}_error"]
        is_known = np.isfinite(band)
        label = axis if is_known.any() else f"{axis}: undetermined"
        (line,) = ax.plot(frames, curve.where(is_known), linewidth=1, label=label)
        if is_known.any():
            ax.fill_between(frames, curve - band, curve + band, color=line.get_color(), alpha=0.25, linewidth=0)
    ax.set(xlabel="Frame", ylabel="Drift (nm)")
    ax.legend(frameon=False)
