"""Fits as text and as a figure."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from punctum.kinetics.exponentials import DwellFit
from punctum.kinetics.hmm import HmmFit
from punctum.kinetics.plots import plot_histogram, plot_survival, plot_trace
from punctum.support.axes import panel, plain_logs
from punctum.support.types import Floats

_PANELS = 6


def describe_dwells(state: Hashable, fit: DwellFit, unit: str) -> str:
    seen = fit.observed
    clock = "continuous times" if not seen.frames else "whole frames" if unit != "s" else f"frames of {seen.unit:g} s"
    lines = [
        f"{_title(state)}{': ' * bool(_title(state))}{len(seen.excess):,} dwells, {seen.censored.sum():,} of them "
        f"censored; {clock}, from {fit.min_time:g} up ({seen.dropped:,} left out)",
        _row(f"rate (1/{unit})", "95% interval", f"lifetime ({unit})", "fraction", "95% interval"),
    ]
    for row in fit.table().itertuples():
        fraction = _value(row.fraction, row.fraction_error), _interval(row.fraction_low, row.fraction_high)
        rate = _value(row.rate, row.rate_error), _interval(row.rate_low, row.rate_high)
        lines.append(_row(*rate, f"{row.lifetime:.4g}", *(fraction if fit.components > 1 else ("1", ""))))
    return "\n".join(
        [*lines, *_footer("exponentials", {count: each.bic for count, each in fit.fits.items()}, fit.notes)]
    )


def describe_hmm(fit: HmmFit, unit: str) -> str:
    lines = [
        "hidden Markov model, which allows for visits too short to see"
        + f"; exposed for {fit.exposure / fit.frame_time:.0%} of each frame" * (fit.exposure < fit.frame_time),
        _row("state", "level", "noise", f"lifetime ({unit})"),
    ]
    for state, level in enumerate(fit.levels):
        lifetime = _value(fit.lifetimes[state], fit.lifetime_errors[state])
        lines.append(_row(str(state), f"{level:.4g}", f"{fit.noise[state]:.3g}", lifetime))
    if len(fit.levels) > 1:
        lines.append(_row("transition", f"rate (1/{unit})", "95% interval"))
    for start, end, _, _, rate, error, low, high in fit.table().itertuples(index=False):
        lines.append(_row(f"{start} -> {end}", _value(rate, error), _interval(low, high)))
    return "\n".join([*lines, *_footer("states", fit.bics, fit.notes)])


def draw(
    fits: Mapping[Hashable, DwellFit],
    unit: str,
    traces: Sequence[Floats] = (),
    states: Sequence[Any] = (),
    hmm: HmmFit | None = None,
    frame_time: float | None = None,
    **axes: Any,
) -> Figure:
    """The trace with the most switches, over a histogram and a survival curve for each state."""
    shown = list(fits.items())[:_PANELS]
    first = 2.2 * bool(traces)
    figure = Figure((9.5, first + 3.3 * len(shown)), 100)
    if traces:
        usable = [path[:1000][path[:1000] >= 0] for path in states]
        index = max(range(len(usable)), key=lambda i: (np.count_nonzero(np.diff(usable[i])), len(usable[i])))
        ax, end = panel(figure, 0.9, 0.3, 8.3, 1.4), np.flatnonzero(states[index][:1000] >= 0).max(initial=1) + 1
        levels = hmm.levels if hmm else None
        plot_trace(traces[index][:end], ax, states[index][:end], frame_time=frame_time, levels=levels)
        ax.set_title(f"trace {index + 1} of {len(traces)}", loc="left", y=1, fontsize="medium")
    for place, (state, fit) in enumerate(shown):
        top = first + 3.3 * place
        left, right = (panel(figure, x, top + 0.3, 3.7, 1.7) for x in (0.9, 5.5))
        below = [panel(figure, x, top + 2.15, 3.7, 0.65, sharex=ax) for x, ax in ((0.9, left), (5.5, right))]
        usual: dict[str, Any] = {"log": "xy" if fit.components > 1 else ""}
        plot_histogram(fit, left, below[0], **usual | axes)
        plot_survival(fit, right, below[1], **axes)
        title = _title(state)
        if hmm and isinstance(state, int):
            title += f": lifetime {hmm.lifetimes[state]:.3g}; below, its visible dwells"
        left.set_title(title, loc="left", y=1, fontsize="medium", parse_math=False)
        left.set_ylabel(f"density (1/{unit})")
        for upper, ax in zip((left, right), below, strict=True):
            plain_logs(upper, ax)
            upper.tick_params(which="both", labelbottom=False)
            ax.set_xlabel(f"dwell time ({unit})")
    return figure


def _title(state: Hashable) -> str:
    return "" if state == "" else f"state {''.join(filter(str.isprintable, str(state)))}"


def _row(*cells: str) -> str:
    return "  " + "".join(f"{cell:<20} " for cell in cells).rstrip()


def _value(value: float, error: float) -> str:
    return "never left" if math.isinf(value) else f"{_digits(value, error)} +- {error:.2g}" if error else "0"


def _digits(value: float, error: float) -> str:
    return "0" if value < 1e-3 * error < math.inf else f"{value:.4g}"


def _interval(low: float, high: float) -> str:
    return f"{low:.4g} to {high:.4g}"


def _footer(things: str, bics: Mapping[int, float], notes: list[str]) -> list[str]:
    above = ", ".join(f"{count}: {bic - min(bics.values()):.1f}" for count, bic in bics.items())
    return [f"  BIC above the best, by number of {things}: {above}"] * (len(bics) > 1) + [f"  note: {n}" for n in notes]
