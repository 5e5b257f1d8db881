"""The picture of the numbers of dyes in spots."""

from typing import TYPE_CHECKING

import numpy as np

from punctum.kinetics.steps import StepFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EXAMPLES = 4


def step_figure(fit: StepFit) -> "Figure":
    """The histogram of the counts, beside traces from the lowest count to the highest with their steps."""
    from matplotlib.figure import Figure

    figure = Figure((11, 6), layout="constrained")
    panels = figure.subplot_mosaic([["counts", f"{row}", f"{row}"] for row in range(_EXAMPLES)])
    counts = np.bincount(fit.table["steps"])
    panels["counts"].bar_label(panels["counts"].bar(range(len(counts)), counts, color="0.4"))
    panels["counts"].set(xlabel="Dyes in a spot", ylabel="Spots")
    panels["counts"].locator_params(integer=True)
    traces, dyes = (each if isinstance(each, list) else np.atleast_2d(each) for each in (fit.traces, fit.dyes))
    ordered = fit.table.sort_values("steps", kind="stable")
    middles = (np.arange(_EXAMPLES) + 0.5) * len(ordered) / _EXAMPLES
    for row, trace in enumerate(ordered.index[middles.astype(int)]):
        steps, unit, baseline = fit.table.loc[trace, ["steps", "unit", "baseline"]]
        model = np.where(dyes[trace] >= 0, baseline + np.nan_to_num(unit) * dyes[trace], np.nan)
        ax = panels[str(row)]
        ax.plot(traces[trace], color="0.6", linewidth=0.7)
        ax.plot(model, color="C3", drawstyle="steps-mid")
        ax.set_title(f"Trace {trace}: a count of {steps:.0f}", loc="left", fontsize="medium")
        ax.set_ylabel("Intensity")
    ax.set_xlabel("Frame")
    return figure
