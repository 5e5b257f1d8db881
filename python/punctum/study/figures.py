"""The picture of a comparison: scatter above, bias below."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from punctum.errors import InputError
from punctum.support import checks
from punctum.theory.figures import STYLES, label_sweep, scale_axis
from punctum.theory.planning import LENGTHS

_MARKERS = "osD^v"
_CURVES = {"limit": ("plam", "PLAM"), "thompson": ("thompson", "Thompson"), "flam": ("flam", "FLAM")}


def draw_comparison(table: pd.DataFrame, parameter: str | None = None, figure: Figure | None = None) -> Figure:
    """The result of `compare` with a sweep, or of `paper_figure`.

    Points are the fits, with one standard error; dashed lines are their prediction for many photons.

    Parameters
    ----------
    parameter : str, optional
        The one to show. By default, each of the paper's panels shows the first, and a comparison each length.
    figure : Figure, optional
        An empty one to draw in.
    """
    if table.columns[0] == "estimator":
        raise InputError("the comparison has no sweep to draw")
    present = list(table.parameter.unique())
    shown = [checks.choice("parameter", parameter, present)] if parameter else present[:1]
    if "panel" in table:
        rows = table[table.parameter == shown[0]]
        panels = [(str(title), part.swept.iloc[0], part) for title, part in rows.groupby("panel", sort=False)]
    else:
        swept = table.columns[0]
        shown = shown if parameter else [name for name in present if name in LENGTHS] or shown
        panels = [("", swept, table[table.parameter == name].rename(columns={swept: "value"})) for name in shown]
    figure = figure or Figure((max(4.4 * len(panels), 6), 5.2), layout="constrained")
    grid = figure.subplots(2, len(panels), squeeze=False, sharex="col", height_ratios=(3, 1.2))
    for (upper, lower), (title, swept, rows) in zip(grid.T, panels, strict=True):
        _draw_panel(upper, lower, rows.sort_values("value", kind="stable"))
        label_sweep(lower, swept, rows.value)
        dropped = rows.dropped.sum()
        note = f"{dropped} of {dropped + rows.fits.sum()} fits dropped" if dropped else ""
        upper.set_title("\n".join(filter(None, [title, note])), fontsize="medium")
    if "title" in table.attrs:
        figure.suptitle(table.attrs["title"], parse_math=False)
    return figure


def _draw_panel(upper: Axes, lower: Axes, rows: pd.DataFrame) -> None:
    handles: list[Any] = []
    labels = []
    for i, (label, part) in enumerate(rows.groupby("estimator", sort=False)):
        colour = "C1" if str(label).startswith("LSQ") and i == rows.estimator.nunique() - 1 else f"C{2 * i}"
        for axes, name in ((lower, "bias"), (upper, "scatter")):
            axes.plot(part.value, part[f"predicted_{name}"], "--", color=colour, linewidth=1)
            look: dict[str, Any] = {"fmt": _MARKERS[i % len(_MARKERS)], "color": colour, "ms": 5, "mfc": "none"}
            points = axes.errorbar(part.value, part[name], part[f"{name}_error"], **look)
        handles.append(points)
        labels.append(str(label))
        biased = part[part.rmse > 1.2 * part.scatter]  # where the scatter alone would flatter the fit
        if len(biased):
            handles += upper.plot(biased.value, biased.rmse, "x", color=colour)
            labels.append(f"{label}, rms error")
    handles += upper.plot([], [], "--", color="0.4", linewidth=1)
    labels.append("predicted")
    lowest = rows.groupby("value")[[name for name in _CURVES if name in rows]].min()
    for name, values in lowest.items():
        style, label = _CURVES[name]
        handles += upper.plot(values.index, values, linewidth=1.2, zorder=1, **STYLES[style])
        labels.append(label)
    for text in upper.legend(handles, labels, fontsize="small").get_texts():
        text.set_parse_math(False)
    scale_axis(upper, "y", np.concatenate([rows.scatter, rows.rmse, rows.limit]), 4)
    lower.axhline(0, color="black", linewidth=0.6)
    lower.grid(alpha=0.25)
    name = rows.parameter.iloc[0]
    unit = " (nm)" if name in LENGTHS or "sigma" in name else ""
    upper.set_ylabel(f"scatter of {name}{unit}")
    lower.set_ylabel(f"bias{unit}")
