"""The plots of a FRET analysis."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from punctum.fret.corrections import mean_where
from punctum.fret.result import FretAnalysis
from punctum.support.types import Floats

DONOR, ACCEPTOR, DIRECT, EFFICIENCY, REJECTED = "#009e73", "#d55e00", "#cc79a7", "#1f66b5", "#999999"

_SPAN = (-0.2, 1.2)  # of efficiencies, which noise takes beyond 0 and 1
_BINS = 70
_DENSITY_BINS = 42
_NM_PER_UM = 1000
_PANEL_INCHES = (4.2, 3.4)
_LEGEND = {"frameon": False, "fontsize": "small", "handlelength": 1, "columnspacing": 1, "borderpad": 0}
_ABOVE = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3, "borderaxespad": 0.1}


def plot_histogram(result: FretAnalysis, ax: Axes) -> None:
    """Of all the frames of the selected molecules, and of their means."""
    frames = result.efficiency[result.selected]
    means = result.molecules["efficiency"][result.selected].dropna()
    for values, bins, style in (
        (frames[np.isfinite(frames)], _BINS, {"label": "frames", "color": EFFICIENCY, "fill": True, "alpha": 0.6}),
        (means, _BINS // 2, {"label": "molecules' means", "color": "0.15"}),
    ):
        counts, edges = np.histogram(values, bins, _SPAN)
        ax.stairs(counts / max(len(values), 1) / np.diff(edges), edges, **style)
    ax.set(xlabel="Efficiency", ylabel="Density", xlim=_SPAN)
    ax.legend(**_LEGEND | _ABOVE)


def plot_stoichiometry(result: FretAnalysis, ax: Axes) -> None:
    """A point a molecule. One that lacks its acceptor has the efficiency of its donor's frames."""
    molecules = result.molecules
    is_lit = np.arange(result.efficiency.shape[1]) < molecules["donor_end"].to_numpy()[:, None]
    is_lit[~is_lit.any(axis=1)] = True
    with np.errstate(divide="ignore", invalid="ignore"):
        transferred = mean_where(result.signals.transferred(result.corrections), is_lit)
        apparent = transferred / mean_where(result.signals.total(result.corrections), is_lit)
    efficiency = np.where(molecules["efficiency"].isna(), apparent.clip(*_SPAN), molecules["efficiency"])
    _points(result, ax, efficiency, molecules["stoichiometry"].to_numpy())
    ax.set(xlabel="Efficiency", ylabel="Stoichiometry", xlim=np.add(_SPAN, (-0.02, 0.02)), ylim=(-0.1, 1.1))


def plot_brightness(result: FretAnalysis, ax: Axes) -> None:
    _points(result, ax, *result.molecules[["efficiency", "photons"]].to_numpy().T)
    ax.set(xlabel="Efficiency", ylabel="Photons a frame", xlim=_SPAN, ylim=(0, None))


def plot_field(result: FretAnalysis, ax: Axes) -> None:
    _points(result, ax, *result.molecules[["x", "y"]].to_numpy().T / _NM_PER_UM)
    ax.set(xlabel="x (µm)", ylabel="y (µm)")
    ax.set_aspect("equal", "datalim")
    ax.invert_yaxis()


def plot_transitions(transitions: Floats, ax: Axes) -> None:
    counts = np.histogramdd(transitions, _DENSITY_BINS, (_SPAN, _SPAN))[0]
    ax.imshow(counts.T, "Blues", origin="lower", extent=(*_SPAN, *_SPAN), aspect="auto", interpolation="nearest")
    ax.plot(_SPAN, _SPAN, color="0.8", linewidth=0.8)
    ax.set(xlabel="Efficiency before", ylabel="Efficiency after")


def plot_drift(result: FretAnalysis, ax: Axes) -> None:
    for axis, shifts in zip("xy", result.drift.T, strict=True):
        ax.plot(_times(result, ax), shifts, label=axis)
    ax.set(ylabel="Drift (nm)")
    ax.legend(**_LEGEND | _ABOVE)


def plot_survival(result: FretAnalysis, ax: Axes) -> None:
    frames = np.arange(result.efficiency.shape[1])
    for dye, colour in (("donor", DONOR), ("acceptor", ACCEPTOR)):
        ends = np.sort(result.molecules[f"{dye}_end"][result.selected])
        ax.plot(_times(result, ax), len(ends) - np.searchsorted(ends, frames, "right"), colour, label=dye)
    ax.set(ylabel="Not seen to bleach", ylim=(0, None))
    ax.legend(**_LEGEND | _ABOVE)


def plot_photons(result: FretAnalysis, molecule: int, ax: Axes) -> None:
    signals = result.signals
    for label, traces, colour in (
        ("own laser", signals.acceptor_direct, DIRECT),
        ("donor", signals.donor, DONOR),
        ("acceptor", signals.acceptor, ACCEPTOR),
    ):
        if traces is not None:
            ax.plot(_times(result, ax), traces[molecule], colour, linewidth=0.8, label=label)
    ax.set(ylabel="Photons")
    ax.legend(**_LEGEND | _ABOVE)


def trace_figure(result: FretAnalysis, molecule: int, frame: int | None = None) -> Figure:
    """One molecule's photons and efficiency, with a line at the `frame`."""
    figure = Figure(_PANEL_INCHES)
    margins = {"left": 0.16, "right": 0.97, "bottom": 0.14, "top": 0.92, "hspace": 0.1}
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(3, 2), gridspec_kw=margins)
    plot_photons(result, molecule, upper)
    times = _times(result, lower)
    lower.plot(times, result.efficiency[molecule], EFFICIENCY, linewidth=0.8)
    lower.set(ylabel="Efficiency", ylim=_SPAN)
    upper.set_xlabel("")
    if frame is not None:
        for ax in (upper, lower):
            ax.axvline(times[frame], color="0.4", linewidth=0.8)
    return figure


def _times(result: FretAnalysis, ax: Axes) -> Floats:
    """The frames' times, with which it labels the axis."""
    ax.set_xlabel("Time (s)" if result.frame_time else "Frame")
    return np.asarray(np.arange(result.efficiency.shape[1]) * float(result.frame_time or 1))


def _points(result: FretAnalysis, ax: Axes, x: Floats, y: Floats) -> None:
    for label, is_shown, colour in (
        ("rejected", ~result.selected, REJECTED),
        ("selected", result.selected, EFFICIENCY),
    ):
        ax.plot(x[is_shown], y[is_shown], ".", color=colour, label=label, rasterized=True)
    ax.legend(**_LEGEND | _ABOVE)
