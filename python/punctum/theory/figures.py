"""The picture of a sweep of limits."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from punctum.theory.planning import LENGTHS, TITLES

_LABELS = {
    "background": "background (photons per pixel)",
    "read_noise": "read noise (electrons)",
    "em_gain": "EM gain",
    "box": "box (pixels)",
    "x": "x from the centre (nm)",
    "y": "y from the centre (nm)",
    "exposure": "exposure (s)",
    "na": "NA",
    "sigma_x": "sigma x (nm)",
    "sigma_y": "sigma y (nm)",
    "n": "immersion index",
    "width_ratio": "fitted width / true width",
    "fit_sigma": "fitted sigma (nm)",
    "pitch": "pixel pitch (µm)",
    "photon_rate": "photons per second",
    "background_rate": "background (photons per pixel and second)",
    **{name: f"{name} (radians)" for name in ("angle", "tilt")},
    **{f"{name}_degrees": f"{name} (degrees)" for name in ("angle", "tilt")},
    **{name: f"{name.replace('_', ' ')} (nm)" for name in ("z", "distance", "pixel_size", "sigma", "wavelength")},
}
STYLES: dict[str, dict[str, Any]] = {
    "flam": {"color": "0.5", "linestyle": ":"},
    "plam": {"color": "black"},
    "least_squares": {"color": "C1"},
    "thompson": {"color": "C3", "linestyle": "-."},
    "mortensen_mle": {"color": "C0", "linestyle": "--"},
    "mortensen_lsq": {"color": "C4", "linestyle": "--"},
}
STYLES |= {"frem": STYLES["flam"], "prem": STYLES["plam"]}


def draw_limits(table: pd.DataFrame, figure: Figure | None = None) -> Figure:
    """The result of `sweep_limits`, with a panel for each length. y is left out where its limits are those of x."""
    swept = table.columns[0]
    curves: dict[str, dict[str, Any]] = {}
    for limit, column in product(TITLES, table.columns):
        if column.startswith(f"{limit}_"):
            curves.setdefault(column.removeprefix(f"{limit}_"), {})[limit] = table[column]
    shown = ("distance",) if swept.startswith(("distance", "angle", "tilt")) else LENGTHS
    curves = {name: curves[name] for name in shown if name in curves} or curves
    if {"x", "y"} <= set(curves) and np.allclose(curves["x"]["plam"], curves["y"]["plam"], rtol=1e-4):
        del curves["y"]
    figure = figure or Figure((5.6 * len(curves), 4.6), layout="constrained")
    for axes, (length, lines) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        order = np.argsort(table[swept].to_numpy())
        for limit, values in lines.items():
            marker = "o" if np.isfinite(values).sum() < 8 else None
            axes.plot(
                table[swept].iloc[order], values.iloc[order], marker=marker, ms=3, label=TITLES[limit], **STYLES[limit]
            )
        scale_axis(axes, "y", np.concatenate(list(lines.values())), 5)
        label_sweep(axes, swept, table[swept])
        axes.set_ylabel(f"standard deviation of {length}{' (nm)' if length in LENGTHS else ''}")
        axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)
    return figure


def label_sweep(axes: Axes, name: str, values: ArrayLike) -> None:
    scale_axis(axes, "x", values, 30)
    axes.set_xlabel(_LABELS.get(name, name.replace("_", " ")))


def scale_axis(axes: Axes, which: str, values: ArrayLike, span: float) -> None:
    """Logarithmic, with plain numbers, if the values span more than this factor."""
    axes.grid(alpha=0.25)
    finite = np.asarray(values)[np.isfinite(values)]
    if finite.size and 0 < span * finite.min() < finite.max():
        axes.set(**{f"{which}scale": "log"})
        axis = getattr(axes, f"{which}axis")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if finite.max() < 1000 * finite.min() else (1,)))
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
