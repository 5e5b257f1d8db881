"""The picture of a comparison: scatter above, bias below."""

from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from punctum.errors import InputError
from punctum.study.record import PaperRecord
from punctum.support import checks
from punctum.theory.figures import STYLES, label_sweep, scale_axis
from punctum.theory.planning import LENGTHS

_MARKERS = "osD^v"
_CURVES = {"limit": ("plam", "PLAM"), "thompson": ("thompson", "Thompson"), "flam": ("flam", "FLAM")}
_BIASED = 1.2  # from this ratio of rms error to scatter, the scatter alone would flatter a fit
_LINEAR_SCATTER = 4  # the axis is logarithmic if its values span more than this factor


def draw_comparison(table: pd.DataFrame, parameter: str | None = None, figure: Figure | None = None) -> Figure:
    """Draws the result of `compare` with a sweep, or of `paper_figure`.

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
    panels = _panels(table, parameter)
    figure = figure or Figure((max(4.4 * len(panels), 6), 5.2), layout="constrained")
    grid = figure.subplots(2, len(panels), squeeze=False, sharex="col", height_ratios=(3, 1.2))
    for (upper, lower), (title, swept, rows) in zip(grid.T, panels, strict=True):
        _draw_panel(upper, lower, rows.sort_values("value", kind="stable"))
        label_sweep(lower, swept, rows.value)
        dropped = rows.dropped.sum()
        note = f"{dropped} of {dropped + rows.fits.sum()} fits dropped" if dropped else ""
        upper.set_title("\n".join(filter(None, [title, note])), fontsize="medium")
    if "title" in table.attrs:
        figure.suptitle(cast(PaperRecord, table.attrs)["title"], parse_math=False)
    return figure


def _panels(table: pd.DataFrame, parameter: str | None) -> list[tuple[str, str, pd.DataFrame]]:
    """Each panel's title, the name of what it sweeps, and its rows with that in the column ``value``."""
    present = list(table.parameter.unique())
    if parameter:
        checks.choice("parameter", parameter, present)
    if "panel" in table:
        rows = table[table.parameter == (parameter or present[0])]
        return [(str(title), part.swept.iloc[0], part) for title, part in rows.groupby("panel", sort=False)]
    lengths = [name for name in present if name in LENGTHS]
    shown = [parameter] if parameter else lengths or present[:1]
    swept = table.columns[0]
    return [("", swept, table[table.parameter == name].rename(columns={swept: "value"})) for name in shown]


def _draw_panel(upper: Axes, lower: Axes, rows: pd.DataFrame) -> None:
    handles: list[Any] = []
    labels = []
    for i, (label, part) in enumerate(rows.groupby("estimator", sort=False)):
        is_last = i == rows.estimator.nunique() - 1
        # Least squares keeps the colour that it has among the limits.
        colour = STYLES["least_squares"]["color"] if is_last and str(label).startswith("LSQ") else f"C{2 * i}"
        for axes, name in ((lower, "bias"), (upper, "scatter")):
            axes.plot(part.value, part[f"predicted_{name}"], "--", color=colour, linewidth=1)
            look: dict[str, Any] = {"fmt": _MARKERS[i % len(_MARKERS)], "color": colour, "ms": 5, "mfc": "none"}
            points = axes.errorbar(part.value, part[name], part[f"{name}_error"], **look)
        handles.append(points)
        labels.append(str(label))
        biased = part[part.rmse > _BIASED * part.scatter]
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
    scale_axis(upper, "y", np.concatenate([rows.scatter, rows.rmse, rows.limit]), _LINEAR_SCATTER)
    lower.axhline(0, color="black", linewidth=0.6)
    lower.grid(alpha=0.25)
    name = rows.parameter.iloc[0]
    unit = " (nm)" if name in LENGTHS or "sigma" in name else ""
    upper.set_ylabel(f"scatter of {name}{unit}")
    lower.set_ylabel(f"bias{unit}")
