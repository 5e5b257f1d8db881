"""Axes at fixed places. A layout engine draws a figure twice, and takes longer than most of the analyses shown."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT
from matplotlib.ticker import LogFormatter, NullLocator


def panel(figure: Figure, left: float, top: float, width: float, height: float, **settings: Any) -> Axes:
    """Adds axes whose place and size are given in inches, from the figure's upper left corner."""
    figure_width, figure_height = figure.get_size_inches()
    bottom = 1 - (top + height) / figure_height
    return figure.add_axes((left / figure_width, bottom, width / figure_width, height / figure_height), **settings)


def plain_logs(*sharing: Axes) -> None:
    """Quickens the logarithmic scales of finished axes.

    Their labels read 0.01, since typesetting powers is slow, and ticks without labels become the markers of one line.
    """
    # Axes may share a scale, so all ticks are read before any is removed.
    minor_ticks = [(ax, axis, list(axis.get_minorticklocs())) for ax in sharing for axis in (ax.xaxis, ax.yaxis)]
    for ax, axis, places in minor_ticks:
        if axis.get_scale() != "log":
            continue
        minor_formatter = _PlainFormatter()
        axis.set_major_formatter(_PlainFormatter())
        axis.set_minor_formatter(minor_formatter)
        if not any(minor_formatter.format_ticks(places)):
            axis.set_minor_locator(NullLocator())
            _draw_ticks_as_markers(ax, axis, places)


def _draw_ticks_as_markers(ax: Axes, axis: Axis, places: list[float]) -> None:
    low, high = axis.get_view_interval()
    shown = [place for place in places if low <= place <= high]
    edge = [0] * len(shown)
    if axis is ax.xaxis:
        ticks = Line2D(shown, edge, transform=ax.get_xaxis_transform())
    else:
        ticks = Line2D(edge, shown, transform=ax.get_yaxis_transform())
    ticks.set(marker=TICKDOWN if axis is ax.xaxis else TICKLEFT, clip_on=False)
    ticks.set(color="black", linestyle="", markersize=2, markeredgewidth=0.6)  # as matplotlib's own
    ax.add_artist(ticks)


class _PlainFormatter(LogFormatter):
    """Labels the same ticks as `LogFormatter`, but without typesetting."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""
