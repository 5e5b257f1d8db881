"""Dwell times with their fit, and traces with their states, drawn into the caller's axes."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError
from punctum.kinetics.exponentials import DwellFit
from punctum.kinetics.observed import FRAME_ROUNDING
from punctum.kinetics.traces import join
from punctum.support import checks
from punctum.support.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DATA = "#4878a8"
_FIT = "#d1495b"
_BAND = "#dde5ee"
_BAND_WIDTH = 2  # standard deviations to each side
_MOST_BINS = 10**4
_CURVE_POINTS = 1000  # more than a plot has pixels
_HIDDEN_SHARE = 0.005  # of the shortest dwells, which would stretch a logarithmic axis over empty decades
_NUDGE = 1e-9  # in units of the mean dwell; it keeps the longest dwell within the last bin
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
    half_frame = (fit.frame_time or 0) / 2
    edges = _grid(fit, range, log, checks.whole("bins", bins, 1, _MOST_BINS))
    survival, at_risk, _ = _kaplan_meier(fit, edges)
    widths = np.diff(edges)
    measured = -np.diff(survival)
    expected = -np.diff(fit.survival(edges))
    ax.stairs(measured / widths, edges - half_frame, fill=True, color=_DATA, alpha=0.55, label="dwells")
    middles = edges[:-1] + widths / 2 - half_frame
    ax.plot(middles, expected / widths, color=_FIT, label=_label(fit))
    _finish(ax, residuals, edges - half_frame, log, "density (1/s)", "residual (SD)")
    if residuals is not None:
        # Censoring thins out the dwells that could end in a bin: this many would give as much evidence without it.
        followed = np.divide(at_risk, survival, out=np.zeros(len(edges)), where=survival > 0)
        size = (followed[1:] + followed[:-1]) / 2
        residuals.axhspan(-_BAND_WIDTH, _BAND_WIDTH, color=_BAND)
        # On the scale of square roots, small counts scatter evenly too.
        deviations = 2 * (np.sqrt(size * measured + 0.25) - np.sqrt(size * expected + 0.25))
        residuals.plot(middles, deviations, ".", color=_DATA)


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
    times = _grid(fit, range, log, _CURVE_POINTS)
    survival, _, error = _kaplan_meier(fit, times)
    ax.step(times, np.where(survival > 0, survival, np.nan), where="mid", color=_DATA, label="dwells")
    ax.plot(times, np.where(survival > 0, fit.survival(times), np.nan), color=_FIT, linewidth=1, label=_label(fit))
    _finish(ax, residuals, times, log, "surviving share", "residual")
    if residuals is not None:
        residuals.fill_between(times, -_BAND_WIDTH * error, _BAND_WIDTH * error, color=_BAND)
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
        raise InputError(Argument("trace"), f" holds {len(joined.starts) - 1} traces; pass one")
    values = joined.values
    times = np.arange(len(values)) * (1 if frame_time is None else checks.number("frame_time", frame_time, above=0))
    start, stop = (0, np.inf) if range is None else _span(range)
    is_shown = (times >= start) & (times <= stop)
    ax.plot(times[is_shown], values[is_shown], color=_DATA, linewidth=0.6)
    if states is not None:
        ideal = _idealized(values, join("states", states).values, levels)
        ax.step(times[is_shown], ideal[is_shown], where="mid", color=_FIT, linewidth=1.2)
    ax.set(xlabel="frame" if frame_time is None else "time (s)", ylabel="signal")
    ax.margins(x=0)


def _idealized(trace: Floats, states: Floats, levels: ArrayLike | None) -> Floats:
    """The level of each frame's state, or NaN for an unusable frame."""
    if len(states) != len(trace):
        raise InputError(
            Argument("states"), f" has {len(states)} frames, but ", Argument("trace"), f" has {len(trace)}"
        )
    is_usable = np.isfinite(trace) & (states >= 0)
    if levels is not None:
        levels = checks.numbers("levels", levels).ravel()
        highest = states[is_usable].max(initial=0)
        if highest >= len(levels):
            raise InputError(Argument("levels"), f" has {len(levels)} entries, but the states go up to {highest:g}")
    ideal = np.full(len(trace), np.nan)
    for state in np.unique(states[is_usable]):
        is_in_state = is_usable & (states == state)
        ideal[is_in_state] = np.median(trace[is_in_state]) if levels is None else levels[int(state)]
    return ideal


def _span(given: tuple[float, float]) -> tuple[float, float]:
    ends = checks.numbers("range", given, least=0)
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise InputError(Argument("range", given), " must be a start and a later stop")
    return float(ends[0]), float(ends[1])


def _grid(fit: DwellFit, given: tuple[float, float] | None, log: str, intervals: int) -> Floats:
    """Times that span the part of the range where dwells could be, on the frame grid if there is one."""
    seen = fit.observed
    start = seen.lower
    stop = seen.lower + seen.excess.max() + (1 if seen.is_in_frames else _NUDGE)
    if given is not None:
        first, last = np.divide(_span(given), seen.unit)
        if first >= stop or last <= start:
            problem = f" holds no dwell: they last {start * seen.unit:g} to {stop * seen.unit:g}"
            raise InputError(Argument("range", given), problem)
        start = max(first, start)
        stop = min(last, stop)

    if "x" in checks.choice("log", log, _LOGS):
        if not start:  # the axis then spans a decade at least
            start = min(np.quantile(seen.excess[seen.excess > 0], _HIDDEN_SHARE), stop / 10)
        times = np.geomspace(start, stop, intervals + 1)
        if seen.is_in_frames:
            times = np.unique([np.floor(start + FRAME_ROUNDING), *np.rint(times), np.ceil(stop - FRAME_ROUNDING)])
    elif seen.is_in_frames:
        width = np.ceil((stop - start) / intervals)
        times = np.arange(np.floor(start + FRAME_ROUNDING), stop + width - FRAME_ROUNDING, width)
    else:
        times = np.linspace(start, stop, intervals + 1)
    return np.asarray(seen.unit * times)


def _kaplan_meier(fit: DwellFit, times: Floats) -> tuple[Floats, Floats, Floats]:
    """At each time: the share that lasts at least so long, how many are still followed, and the share's error."""
    seen = fit.observed
    complete = np.sort(seen.excess[~seen.censored])
    censored = np.sort(seen.excess[seen.censored])

    def at_risk(excess: Floats) -> Floats:
        # A run that was cut off in its n-th frame had no chance to end there.
        gone = np.searchsorted(complete, excess) + np.searchsorted(censored, excess, "right")
        return np.asarray(len(seen.excess) - gone)

    ends, events = np.unique(complete, return_counts=True)
    followed = at_risk(ends)
    excess = times / seen.unit - seen.lower
    excess = np.rint(excess) if seen.is_in_frames else excess - 1e-12  # rounding must not carry a time past a dwell
    passed = np.searchsorted(ends, excess)
    survival = np.append(1, np.cumprod(1 - events / followed))[passed]
    greenwood = np.append(0, np.cumsum(events / followed / np.maximum(followed - events, 1)))[passed]
    return survival, at_risk(excess), survival * np.sqrt(greenwood)


def _label(fit: DwellFit) -> str:
    noun = "lifetimes" if fit.components > 1 else "lifetime"
    return f"{noun} {', '.join(f'{time:.3g}' for time in fit.lifetimes)}"


def _finish(ax: "Axes", residuals: "Axes | None", times: Floats, log: str, label: str, residual_label: str) -> None:
    """Sets the scales, the limits and the labels of a plot and of its residuals."""
    for axes, name in ((ax, label), (residuals, residual_label)):
        if axes is not None:
            axes.set_xscale("log" if "x" in log else "linear")
            axes.set(xlim=(times[0], times[-1]), ylabel=name)
    ax.set_yscale("log" if "y" in log else "linear")
    ax.legend(frameon=False, loc="upper right", fontsize="small")
    (residuals or ax).set_xlabel("dwell time (s)")
    if residuals is not None:
        residuals.axhline(0, color=_FIT, linewidth=0.8)
