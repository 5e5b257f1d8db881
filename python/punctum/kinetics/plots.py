"""Dwell times with their fit, and traces with their states, drawn into the caller's axes."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from punctum.errors import InputError
from punctum.kinetics.exponentials import DwellFit
from punctum.kinetics.traces import join
from punctum.support import checks
from punctum.support.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DATA, _FIT, _BAND = "#4878a8", "#d1495b", "#dde5ee"
_LOGS = ("", "x", "y", "xy")


def plot_histogram(
    fit: DwellFit,
    ax: "Axes",
    residuals: "Axes | None" = None,
    *,
    range: tuple[float, float] | None = None,
    log: str = "",
    bins: int = 30,
) -> None:
    """The density of the dwell times, with the fit.

    The bars come from the Kaplan-Meier estimate, so censored dwells count for as long as they were seen.

    Parameters
    ----------
    residuals : Axes, optional
        Gets each bar's distance from the fit, in standard deviations.
    range : (start, stop), optional
        In seconds. It chooses what is shown, and leaves the fit and the normalization alone.
    log : {"", "x", "y", "xy"}
        Which axes are logarithmic. On a logarithmic time axis the bins are too.
    bins : int
        At most. Each holds a whole number of frames.
    """
    half = (fit.frame_time or 0) / 2
    edges = _grid(fit, range, log, checks.whole("bins", bins, 1, 10**4))
    survival, at_risk, _ = _kaplan_meier(fit, edges)
    widths, measured, expected = np.diff(edges), -np.diff(survival), -np.diff(fit.survival(edges))
    ax.stairs(measured / widths, edges - half, fill=True, color=_DATA, alpha=0.55, label="dwells")
    middles = edges[:-1] + widths / 2 - half
    ax.plot(middles, expected / widths, color=_FIT, label=_label(fit))
    _finish(ax, residuals, edges - half, log, "density (1/s)", "residual (SD)")
    if residuals is not None:
        # Censoring thins out the dwells that could end in a bin: this many would give as much evidence without it.
        followed = np.divide(at_risk, survival, out=np.zeros(len(edges)), where=survival > 0)
        size = (followed[1:] + followed[:-1]) / 2
        residuals.axhspan(-2, 2, color=_BAND)
        # On the scale of square roots, small counts scatter evenly too.
        residuals.plot(
            middles, 2 * (np.sqrt(size * measured + 0.25) - np.sqrt(size * expected + 0.25)), ".", color=_DATA
        )


def plot_survival(
    fit: DwellFit,
    ax: "Axes",
    residuals: "Axes | None" = None,
    *,
    range: tuple[float, float] | None = None,
    log: str = "y",
) -> None:
    """The share of the dwells that last at least each time (Kaplan-Meier), with the fit.

    The arguments are those of `plot_histogram`. The residuals are differences, on a band of two standard errors.
    """
    times = _grid(fit, range, log, 1000)
    survival, _, error = _kaplan_meier(fit, times)
    ax.step(times, np.where(survival > 0, survival, np.nan), where="mid", color=_DATA, label="dwells")
    ax.plot(times, np.where(survival > 0, fit.survival(times), np.nan), color=_FIT, linewidth=1, label=_label(fit))
    _finish(ax, residuals, times, log, "surviving share", "residual")
    if residuals is not None:
        residuals.fill_between(times, -2 * error, 2 * error, color=_BAND)
        residuals.plot(times, survival - fit.survival(times), color=_DATA, linewidth=1)


def plot_trace(
    trace: ArrayLike,
    ax: "Axes",
    states: ArrayLike | None = None,
    *,
    frame_time: float | None = None,
    levels: ArrayLike | None = None,
    range: tuple[float, float] | None = None,
) -> None:
    """One trace, and over it the level of each frame's state. Unusable frames are gaps.

    `levels` is by default each state's median. Without `frame_time`, the axis and `range` count frames.
    """
    joined = join("trace", trace)
    if len(joined.starts) > 2:
        raise InputError(f"trace holds {len(joined.starts) - 1} traces; pass one")
    values = joined.values
    times = np.arange(len(values)) * (1 if frame_time is None else checks.number("frame_time", frame_time, above=0))
    start, stop = (0, np.inf) if range is None else _span(range)
    shown = (times >= start) & (times <= stop)
    ax.plot(times[shown], values[shown], color=_DATA, linewidth=0.6)
    if states is not None:
        path, ideal = join("states", states).values, np.full(len(values), np.nan)
        if len(path) != len(values):
            raise InputError(f"states has {len(path)} frames, but trace has {len(values)}")
        known = np.isfinite(values) & (path >= 0)
        heights = None if levels is None else checks.numbers("levels", levels).ravel()
        if heights is not None and path[known].max(initial=0) >= len(heights):
            raise InputError(f"levels has {len(heights)} entries, but states goes up to {path[known].max():g}")
        for state in np.unique(path[known]):
            here = known & (path == state)
            ideal[here] = np.median(values[here]) if heights is None else heights[int(state)]
        ax.step(times[shown], ideal[shown], where="mid", color=_FIT, linewidth=1.2)
    ax.set(xlabel="frame" if frame_time is None else "time (s)", ylabel="signal")
    ax.margins(x=0)


def _span(given: tuple[float, float]) -> tuple[float, float]:
    ends = checks.numbers("range", given, least=0)
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise InputError(f"range={given!r:.60} must be (start, stop), rising")
    return float(ends[0]), float(ends[1])


def _grid(fit: DwellFit, given: tuple[float, float] | None, log: str, intervals: int) -> Floats:
    """Times that span the part of the range where dwells could be, on the frame grid if there is one."""
    seen = fit.observed
    start, stop = seen.lower, seen.lower + seen.excess.max() + (1 if seen.frames else 1e-9)
    if given is not None:
        first, last = np.divide(_span(given), seen.unit)
        if first >= stop or last <= start:
            raise InputError(f"range={given!r} holds no dwell: they last {start * seen.unit:g} to {stop * seen.unit:g}")
        start, stop = max(first, start), min(last, stop)
    if "x" in checks.choice("log", log, _LOGS):
        start = start or min(np.quantile(seen.excess[seen.excess > 0], 0.005), stop / 10)
        times = np.geomspace(start, stop, intervals + 1)
        whole = np.unique([np.floor(start + 1e-6), *np.rint(times), np.ceil(stop - 1e-6)])
        return np.asarray(seen.unit * (whole if seen.frames else times))
    if not seen.frames:
        return seen.unit * np.linspace(start, stop, intervals + 1)
    width = np.ceil((stop - start) / intervals)
    return np.asarray(seen.unit * np.arange(np.floor(start + 1e-6), stop + width - 1e-6, width))


def _kaplan_meier(fit: DwellFit, times: Floats) -> tuple[Floats, Floats, Floats]:
    """At each time: the share that lasts at least so long, how many are still followed, and the share's error."""
    seen = fit.observed
    ends, deaths = np.unique(seen.excess[~seen.censored], return_counts=True)
    complete, cut = np.sort(seen.excess[~seen.censored]), np.sort(seen.excess[seen.censored])

    def at_risk(excess: Floats) -> Floats:
        # A run that was cut off in its n-th frame had no chance to end there.
        return np.asarray(len(seen.excess) - np.searchsorted(complete, excess) - np.searchsorted(cut, excess, "right"))

    followed, excess = at_risk(ends), times / seen.unit - seen.lower
    excess = np.rint(excess) if seen.frames else excess - 1e-12
    passed = np.searchsorted(ends, excess)
    survival = np.append(1, np.cumprod(1 - deaths / followed))[passed]
    greenwood = np.append(0, np.cumsum(deaths / followed / np.maximum(followed - deaths, 1)))[passed]
    return survival, at_risk(excess), survival * np.sqrt(greenwood)


def _label(fit: DwellFit) -> str:
    return "lifetime" + "s" * (fit.components > 1) + " " + ", ".join(f"{time:.3g}" for time in fit.lifetimes)


def _finish(ax: "Axes", residuals: "Axes | None", times: Floats, log: str, label: str, residual_label: str) -> None:
    for each, name in ((ax, label), (residuals, residual_label)):
        if each is not None:
            each.set_xscale("log" if "x" in log else "linear")
            each.set(xlim=(times[0], times[-1]), ylabel=name)
    ax.set_yscale("log" if "y" in log else "linear")
    ax.legend(frameon=False, loc="upper right", fontsize="small")
    (residuals or ax).set_xlabel("dwell time (s)")
    if residuals is not None:
        residuals.axhline(0, color=_FIT, linewidth=0.8)
