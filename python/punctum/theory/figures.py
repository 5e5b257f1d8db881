"""The picture of a sweep of limits."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from punctum.simulation import expected_image, simulate_spots
from punctum.theory.planning import LENGTHS, TITLES
from punctum.theory.setup import Setup

_LABELS = {
    "background": "background (photons per pixel)",
    "read_noise": "read noise (electrons)",
    "em_gain": "EM gain",
    "box": "box (pixels)",
    "x": "x from the centre (nm)",
    "y": "y from the centre (nm)",
    "exposure": "exposure (s)",
    "diffusion": "diffusion coefficient (µm²/s)",
    "na": "NA",
    "sigma_x": "sigma x (nm)",
    "sigma_y": "sigma y (nm)",
    "sigma0_x": "sigma x at its focus (nm)",
    "sigma0_y": "sigma y at its focus (nm)",
    "gamma": "z of the focus in x (nm)",
    "depth": "depth of focus (nm)",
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

_SAME_LIMITS = 1e-4  # the relative difference under which two curves cannot be told apart
_POINTS_FOR_A_LINE = 8  # a curve of fewer also gets markers
# An axis is logarithmic if its values span more than these factors.
_LINEAR_LIMITS = 5
_LINEAR_SWEEP = 30
_DECADES_ONLY = 1000  # a wider span has no ticks at 2 and 5


def draw_limits(table: pd.DataFrame, figure: Figure | None = None) -> Figure:
    """Draws the result of `sweep_limits`, with a panel for each of its `shown_lengths`."""
    lengths = shown_lengths(table)
    figure = figure or Figure((5.6 * len(lengths), 4.6), layout="constrained")
    for axes, length in zip(figure.subplots(1, len(lengths), squeeze=False)[0], lengths, strict=True):
        _draw_length(axes, table, length)
        axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)
    return figure


def draw_beside_spot(table: pd.DataFrame, length: str, setup: Setup, seed: int = 0) -> Figure:
    """Draws one length of a sweep, small, beside the set-up's image without noise and with it."""
    figure = Figure((4.8, 2.8), layout="constrained")
    panels = figure.subplot_mosaic([["limits", "Mean"], ["limits", "Simulated"]], width_ratios=[3, 1])
    _draw_length(panels["limits"], table, length)
    panels["limits"].set_ylabel(panels["limits"].get_ylabel().replace("standard deviation", "s.d."))
    if panels["limits"].get_xscale() == "log":
        panels["limits"].xaxis.set_major_locator(LogLocator(subs=(1, 3), numticks=5))
    figure.legend(fontsize="small", loc="outside lower center", ncols=2, frameon=False, labelspacing=0.1, borderpad=0)
    scene = setup.spot, setup.camera, setup.shape
    noisy = setup.camera.to_photons(simulate_spots(*scene, n=1, seed=seed, **setup.parameters))[0]
    for title, image in (("Mean", expected_image(*scene, **setup.parameters)), ("Simulated", noisy)):
        panels[title].imshow(image, cmap="magma", vmin=noisy.min(), vmax=noisy.max())
        panels[title].set(xticks=[], yticks=[])
        panels[title].set_title(title, fontsize="medium")
    panels["Simulated"].set_xlabel(f"{setup.field:.0f} nm")
    return figure


def shown_lengths(table: pd.DataFrame) -> list[str]:
    """The lengths that a sweep is about. y is left out where its limits are those of x."""
    curves = _curves(table)
    wanted = ("distance",) if table.columns[0].startswith(("distance", "angle", "tilt")) else LENGTHS
    shown = [name for name in wanted if name in curves] or list(curves)
    if {"x", "y"} <= set(shown) and np.allclose(curves["x"]["plam"], curves["y"]["plam"], rtol=_SAME_LIMITS):
        shown.remove("y")
    return shown


def _curves(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """The table's columns by parameter, and then by limit."""
    curves: dict[str, dict[str, Any]] = {}
    for limit, column in product(TITLES, table.columns):
        if column.startswith(f"{limit}_"):
            curves.setdefault(column.removeprefix(f"{limit}_"), {})[limit] = table[column]
    return curves


def _draw_length(axes: Axes, table: pd.DataFrame, length: str) -> None:
    swept = table.columns[0]
    lines = _curves(table)[length]
    order = np.argsort(table[swept].to_numpy())
    for limit, values in lines.items():
        marker = "o" if np.isfinite(values).sum() < _POINTS_FOR_A_LINE else None
        axes.plot(
            table[swept].iloc[order], values.iloc[order], marker=marker, ms=3, label=TITLES[limit], **STYLES[limit]
        )
    scale_axis(axes, "y", np.concatenate(list(lines.values())), _LINEAR_LIMITS)
    label_sweep(axes, swept, table[swept])
    unit = " (nm)" if length in LENGTHS else ""
    axes.set_ylabel(f"standard deviation of {length}{unit}")


def label_sweep(axes: Axes, name: str, values: ArrayLike) -> None:
    scale_axis(axes, "x", values, _LINEAR_SWEEP)
    axes.set_xlabel(_LABELS.get(name, name.replace("_", " ")))


def scale_axis(axes: Axes, which: str, values: ArrayLike, span: float) -> None:
    """Makes the axis logarithmic, with plain numbers, if the values span more than this factor."""
    axes.grid(alpha=0.25)
    finite = np.asarray(values)[np.isfinite(values)]
    if finite.size and 0 < span * finite.min() < finite.max():
        axes.set(**{f"{which}scale": "log"})
        axis = getattr(axes, f"{which}axis")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if finite.max() < _DECADES_ONLY * finite.min() else (1,)))
        axis.set_major_formatter(FormatStrFormatter("%g"))
        axis.set_minor_formatter(NullFormatter())
