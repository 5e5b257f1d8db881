"""Axes at fixed places. A layout engine draws a figure twice, and takes longer than most of the analyses shown."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter


def panel(figure: Figure, left: float, top: float, width: float, height: float, **settings: Any) -> Axes:
    """In inches, from the figure's upper left corner."""
    across, down = figure.get_size_inches()
    return figure.add_axes((left / across, 1 - (top + height) / down, width / across, height / down), **settings)


def plain_logs(ax: Axes) -> None:
    """Logarithmic axes get labels such as 0.01, since typesetting powers of ten is slow."""
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_formatter(_Plain())
            axis.set_minor_formatter(_Plain())


class _Plain(LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""
