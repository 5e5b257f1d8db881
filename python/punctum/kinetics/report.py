"""Fits as text and as a figure."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from punctum.errors import Message
from punctum.kinetics.exponentials import DwellFit
from punctum.kinetics.hmm import HmmFit
from punctum.kinetics.plots import plot_histogram, plot_survival, plot_trace
from punctum.support.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CELL_WIDTH = 20  # characters
_AS_GOOD_AS_ZERO = 1e-3  # of its error; the digits of a smaller value are only where the fit stopped

_MOST_STATES_DRAWN = 6
_MOST_FRAMES_DRAWN = 1000  # more would blur into a band

# The layout of the figure, in inches.
_WIDTH = 9.5
_TRACE_ROW = 2.2
_STATE_ROW = 3.3
_TITLE = 0.3
_LEFT = 0.9
_RIGHT = 5.5
_PLOT_WIDTH = 3.7
_PLOT_HEIGHT = 1.7
_TRACE_WIDTH = 8.3
_TRACE_HEIGHT = 1.4
_RESIDUALS_TOP = 2.15
_RESIDUALS_HEIGHT = 0.65


def describe_dwells(state: Hashable, fit: DwellFit, unit: str) -> Message:
    """The dwells of one state and their fit, with times in `unit`."""
    seen = fit.observed
    if not seen.is_in_frames:
        clock = "continuous times"
    elif unit != "frame":
        clock = f"frames of {seen.unit:g} {unit}"
    else:
        clock = "whole frames"
    heading = f"{len(seen.excess):,} dwells, {seen.censored.sum():,} of them censored; "
    heading += f"{clock}, from {fit.min_time:g} up ({seen.dropped:,} left out)"
    if _title(state):
        heading = f"{_title(state)}: {heading}"

    lines = [heading, _row(f"rate (1/{unit})", "95% interval", f"lifetime ({unit})", "fraction", "95% interval")]
    for row in fit.table().itertuples():
        cells = [_value(row.rate, row.rate_error), _interval(row.rate_low, row.rate_high), f"{row.lifetime:.4g}"]
        if fit.components > 1:
            cells += [_value(row.fraction, row.fraction_error), _interval(row.fraction_low, row.fraction_high)]
        else:
            cells.append("1")
        lines.append(_row(*cells))
    bics = {count: tried.bic for count, tried in fit.fits.items()}
    return lines_of([*lines, *_footer("exponentials", bics, fit.doubts)])


def describe_hmm(fit: HmmFit, unit: str) -> Message:
    """The states and the rates between them, with times in `unit`."""
    heading = "hidden Markov model, which allows for visits too short to see"
    if fit.exposure < fit.frame_time:
        heading += f"; exposed for {fit.exposure / fit.frame_time:.0%} of each frame"
    lines = [heading, _row("state", "level", "noise", f"lifetime ({unit})")]
    for state, level in enumerate(fit.levels):
        lifetime = _value(fit.lifetimes[state], fit.lifetime_errors[state])
        lines.append(_row(str(state), f"{level:.4g}", f"{fit.noise[state]:.3g}", lifetime))
    if len(fit.levels) > 1:
        lines.append(_row("transition", f"rate (1/{unit})", "95% interval"))
    for start, end, _, _, rate, error, low, high in fit.table().itertuples(index=False):
        lines.append(_row(f"{start} -> {end}", _value(rate, error), _interval(low, high)))
    return lines_of([*lines, *_footer("states", fit.bics, fit.doubts)])


def lines_of(lines: Iterable[object]) -> Message:
    """Joins texts and messages into one message, with a line for each."""
    parts = [part for line in lines for part in ("\n", line)]
    return Message(*parts[1:])


def draw(
    fits: Mapping[Hashable, DwellFit],
    unit: str,
    *,
    traces: Sequence[Floats] = (),
    states: Sequence[Any] = (),
    hmm: HmmFit | None = None,
    frame_time: float | None = None,
    range: tuple[float, float] | None = None,
    log: str | None = None,
) -> "Figure":
    """The trace with the most switches, over a histogram and a survival curve for each state."""
    from matplotlib.figure import Figure

    shown = list(fits.items())[:_MOST_STATES_DRAWN]
    first_row = _TRACE_ROW if traces else 0
    figure = Figure(figsize=(_WIDTH, first_row + _STATE_ROW * len(shown)), dpi=100)
    if traces:
        _draw_busiest_trace(figure, traces, states, hmm, frame_time)
    for row, (state, fit) in enumerate(shown):
        title = _title(state)
        if hmm and isinstance(state, int):
            title += f": lifetime {hmm.lifetimes[state]:.3g}; below, its visible dwells"
        _draw_dwells(figure, fit, top=first_row + _STATE_ROW * row, title=title, unit=unit, range=range, log=log)
    return figure


def _draw_busiest_trace(
    figure: "Figure", traces: Sequence[Floats], states: Sequence[Any], hmm: HmmFit | None, frame_time: float | None
) -> None:
    from punctum.support.axes import panel

    def switches_and_frames(index: int) -> tuple[int, int]:
        drawn = states[index][:_MOST_FRAMES_DRAWN]
        usable = drawn[drawn >= 0]
        return int(np.count_nonzero(np.diff(usable))), len(usable)

    index = max(range(len(states)), key=switches_and_frames)
    stop = np.flatnonzero(states[index][:_MOST_FRAMES_DRAWN] >= 0).max(initial=1) + 1
    ax = panel(figure, _LEFT, _TITLE, _TRACE_WIDTH, _TRACE_HEIGHT)
    levels = hmm.levels if hmm else None
    plot_trace(traces[index][:stop], ax, states[index][:stop], frame_time=frame_time, levels=levels)
    ax.set_title(f"trace {index + 1} of {len(traces)}", loc="left", y=1, fontsize="medium")


def _draw_dwells(
    figure: "Figure",
    fit: DwellFit,
    *,
    top: float,
    title: str,
    unit: str,
    range: tuple[float, float] | None,
    log: str | None,
) -> None:
    """Draws one state's histogram and survival curve side by side, each over its residuals."""
    from punctum.support.axes import panel, plain_logs

    histogram = panel(figure, _LEFT, top + _TITLE, _PLOT_WIDTH, _PLOT_HEIGHT)
    survival = panel(figure, _RIGHT, top + _TITLE, _PLOT_WIDTH, _PLOT_HEIGHT)
    under_histogram = panel(figure, _LEFT, top + _RESIDUALS_TOP, _PLOT_WIDTH, _RESIDUALS_HEIGHT, sharex=histogram)
    under_survival = panel(figure, _RIGHT, top + _RESIDUALS_TOP, _PLOT_WIDTH, _RESIDUALS_HEIGHT, sharex=survival)
    usual_log = "xy" if fit.components > 1 else ""
    plot_histogram(fit, histogram, under_histogram, range=range, log=usual_log if log is None else log)
    plot_survival(fit, survival, under_survival, range=range, log="y" if log is None else log)
    histogram.set_title(title, loc="left", y=1, fontsize="medium", parse_math=False)
    histogram.set_ylabel(f"density (1/{unit})")
    for upper, lower in ((histogram, under_histogram), (survival, under_survival)):
        plain_logs(upper, lower)
        upper.tick_params(which="both", labelbottom=False)
        lower.set_xlabel(f"dwell time ({unit})")


def _title(state: Hashable) -> str:
    """The dwells of a file without states have the state "", and no title."""
    if state == "":
        return ""
    return f"state {''.join(filter(str.isprintable, str(state)))}"


def _row(*cells: str) -> str:
    return "  " + "".join(f"{cell:<{_CELL_WIDTH}} " for cell in cells).rstrip()


def _value(value: float, error: float) -> str:
    if math.isinf(value):
        return "never left"
    if not error:
        return "0"
    digits = "0" if value < _AS_GOOD_AS_ZERO * error < math.inf else f"{value:.4g}"
    return f"{digits} +- {error:.2g}"


def _interval(low: float, high: float) -> str:
    return f"{low:.4g} to {high:.4g}"


def _footer(things: str, bics: Mapping[int, float], doubts: list[Message]) -> list[Message]:
    lines = []
    if len(bics) > 1:
        above = ", ".join(f"{count}: {bic - min(bics.values()):.1f}" for count, bic in bics.items())
        lines.append(Message(f"  BIC above the best, by number of {things}: {above}"))
    return lines + [Message("  note: ", doubt) for doubt in doubts]
