"""Showing results: a table as text, and plots side by side in a file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_COLUMN_WIDTH = 9  # characters, which hold four digits with an exponent

# The size of a row of plots, in inches.
_MARGINS = 3
_PLOT_WIDTH = 3.5
_PLOT_HEIGHT = 3.6
_PLOT_DPI = 130


def print_table(table: "pd.DataFrame", *, index: bool = True) -> None:
    """Prints four digits of each number, and a dash for NaN."""
    from punctum.support.numbers import digits

    print(table.to_string(float_format=digits, na_rep="-", index=index, index_names=False, col_space=_COLUMN_WIDTH))


def save_plots(plots: Sequence[Callable[["Axes"], object]], path: Path, *, overwrite: bool) -> None:
    """Gives each function axes of its own to draw into, in one row, and saves that figure."""
    from matplotlib.figure import Figure

    from punctum.io.figures import save_figure

    size = (_MARGINS + _PLOT_WIDTH * len(plots), _PLOT_HEIGHT)
    figure = Figure(figsize=size, dpi=_PLOT_DPI, layout="constrained")
    for ax, draw in zip(figure.subplots(1, len(plots), squeeze=False)[0], plots, strict=True):
        draw(ax)
    save_figure(figure, path, overwrite=overwrite, dpi=_PLOT_DPI)
