"""Axes at fixed places. A layout engine draws a figure twice, and takes longer than most of the analyses shown."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT
from matplotlib.ticker import LogFormatter, NullLocator


def panel(figure: Figure, left: float, top: float, width: float, height: float, **settings: Any) -> Axes:
    """In inches, from the figure's upper left corner."""
    across, down = figure.get_size_inches()
    return figure.add_axes((left / across, 1 - (top + height) / down, width / across, height / down), **settings)


def plain_logs(*sharing: Axes) -> None:
    """Quickens the logarithmic scales of finished axes.

    Their labels read 0.01, since typesetting powers is slow, and ticks without labels become the markers of one line.
    """
    found = [(ax, axis, axis.get_minorticklocs()) for ax in sharing for axis in (ax.xaxis, ax.yaxis)]
    for ax, axis, places in found:
        if axis.get_scale() != "log":
            continue
        axis.set_major_formatter(_Plain())
        axis.set_minor_formatter(minor := _Plain())
        if not any(minor.format_ticks(list(places))):
            axis.set_minor_locator(NullLocator())
            low, high = axis.get_view_interval()
            shown = [place for place in places if low <= place <= high]
            edge = [0] * len(shown)
            if axis is ax.xaxis:
                ticks = Line2D(shown, edge, transform=ax.get_xaxis_transform())
            else:
                ticks = Line2D(edge, shown, transform=ax.get_yaxis_transform())
            ticks.set(marker=TICKDOWN if axis is ax.xaxis else TICKLEFT, clip_on=False)
            ticks.set(color="black", linestyle="", markersize=2, markeredgewidth=0.6)
            ax.add_artist(ticks)


class _Plain(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""
