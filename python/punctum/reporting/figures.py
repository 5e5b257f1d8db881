"""The page's plots and pictures, as data URLs."""

import base64
import io
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from punctum.drift import plot_drift
from punctum.rendering import picture
from punctum.reporting.analysis import Analysis
from punctum.reporting.course import Course, Quantity
from punctum.reporting.words import figure

_STYLE = {
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": "cycler(color=['#1f66b5', '#d9730d', '#1a8a5a', '#a04db5', '#777777'])",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.edgecolor": "#667085",
    "font.size": 9,
    "lines.markersize": 4,
    "svg.hashsalt": "punctum",
    "text.parse_math": False,
}
_PLOT, _WIDE, _MAP = (3.9, 2.6), (5.9, 2.8), (3.9, 3.7)  # inches
_MARGINS = (0.72, 0.48, 0.2, 0.2)  # left, bottom, right, top: fixed, since a layout engine doubles the time


def plots_of(seen: Analysis) -> dict[str, str]:
    """Those that the data allow, by name."""
    wanted: dict[str, tuple[Callable[[Axes], object], tuple[float, float]]] = {}
    if course := seen.course:
        wanted["rate"] = partial(_rate, course), _PLOT
        for key in course.quartiles:
            wanted[f"{key}_course"] = partial(_over_time, course, key, seen.quantities[key].label), _PLOT
    third = next((key for key in ("z", "background", "width") if key in seen.quantities), "")
    for name, key in {"signal": "signal", "precision": "precision", "third": third}.items():
        if key in seen.quantities:
            wanted[name] = partial(_histogram, seen.quantities[key], key != "z"), _PLOT
    if seen.drift is not None:
        wanted["drift"] = partial(plot_drift, seen.drift), _WIDE
        if np.isfinite(seen.drift["x_error"]).any():
            wanted["drift_error"] = partial(_drift_error, seen.drift), _WIDE
    for name, result in {"frc": seen.frc, "nena": seen.nena, "error_bars": seen.error_bars}.items():
        if result:
            wanted[name] = result.plot, _WIDE
    if found := seen.artifacts:
        maps: dict[str, Callable[[Axes], object]] = {
            "mean": found.draw,
            "blurred": partial(found.draw, under="superres"),
            "overlay": found.draw_overlay,
        }
        wanted |= {name: (partial(_shifted, draw, seen.corner), _MAP) for name, draw in maps.items()}
    with style.context(["default", _STYLE]):
        return {name: _plot(*plan) for name, plan in wanted.items()}


def image_url(rgb: NDArray[np.uint8]) -> str:
    """Without loss, the largest pictures would take seconds to pack, and five times the room."""
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, "JPEG", quality=93, subsampling=0)
    return _url("jpeg", buffer)


def colour_bar() -> str:
    """The renderer's own colours, from low to high."""
    ramp = pd.DataFrame({"x": np.arange(128) + 0.5, "y": 0.5})
    return image_url(picture(ramp, 1, (0, 128, 0, 1), colour="x", colour_range=(0, 128), threads=1).rgb())


def _url(kind: str, buffer: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getbuffer()).decode()}"


def _plot(draw: Callable[[Axes], object], size: tuple[float, float]) -> str:
    canvas, buffer = Figure(size, 150), io.BytesIO()
    left, bottom, right, top = np.divide(_MARGINS, size * 2).tolist()
    draw(canvas.add_axes((left, bottom, 1 - left - right, 1 - bottom - top)))
    canvas.savefig(buffer, format="svg", metadata={"Date": None})
    return _url("svg+xml", buffer)


def _against_frames(ax: Axes, course: Course, label: str, values: NDArray[np.float64]) -> None:
    known = values[np.isfinite(values)]
    ax.set(xlabel="Frame", ylabel=label, xlim=course.edges[[0, -1]])
    ax.set_ylim(known.min(initial=0), 1.15 * known.max(initial=0) or 1)
    ax.locator_params(nbins=4)


def _rate(course: Course, ax: Axes) -> None:
    ax.stairs(course.rate, course.edges, baseline=None, color="C0", linewidth=1.5)
    _against_frames(ax, course, "Localizations per frame", course.rate)


def _over_time(course: Course, key: str, label: str, ax: Axes) -> None:
    low, middle, high = np.repeat(course.quartiles[key], 2, axis=1)
    frames = np.repeat(course.edges, 2)[1:-1]
    ax.fill_between(frames, low, high, color="C0", alpha=0.2, linewidth=0)
    ax.plot(frames, middle, color="C0")
    _against_frames(ax, course, label, course.quartiles[key])


def _histogram(quantity: Quantity, from_zero: bool, ax: Axes) -> None:
    low = min(quantity.low, 0) if from_zero else quantity.low
    bins = int(np.clip(np.sqrt(len(quantity.values)), 10, 60))
    high = quantity.high + (0.15 * (quantity.high - low) or 1)
    counts, edges = np.histogram(quantity.values, bins, (low, high))
    ax.stairs(100 * counts / len(quantity.values), edges, fill=True, color="C0", alpha=0.45)
    ax.axvline(quantity.median, color="C0")
    ax.annotate(
        f"median {figure(quantity.median)}",
        (quantity.median, 1),
        (0, 2),
        ("data", "axes fraction"),
        "offset points",
        ha="center",
    )
    ax.set(xlabel=quantity.label, ylabel="Share of rows (%)", xlim=(low, high))
    ax.locator_params(nbins=4)


def _drift_error(drift: pd.DataFrame, ax: Axes) -> None:
    shown = drift.iloc[:: len(drift) // 1000 + 1]
    for axis in "xyz":
        if f"{axis}_error" in shown and np.isfinite(error := shown[f"{axis}_error"]).any():
            ax.plot(shown["frame"], error, linewidth=1, label=axis)
    ax.set(xlabel="Frame", ylabel="Standard error of the drift (nm)", ylim=(0, 1.2 * ax.get_ylim()[1]))
    ax.legend(frameon=False, loc="upper center", ncols=3)


def _shifted(draw: Callable[[Axes], object], corner: tuple[float, float], ax: Axes) -> None:
    """A map whose axes, in micrometres, count from the movie's corner and not from its own."""
    draw(ax)
    for axis, start in zip((ax.xaxis, ax.yaxis), corner, strict=True):
        low, high = np.sort(axis.get_view_interval()) + start / 1000
        ticks = [tick for tick in MaxNLocator(5, steps=[1, 2, 5]).tick_values(low, high) if low <= tick <= high]
        axis.set_ticks(np.subtract(ticks, start / 1000), [f"{tick:g}" for tick in ticks])
