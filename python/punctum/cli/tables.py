"""What the commands that work on one table share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from punctum.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Table = Annotated[Path, typer.Argument(metavar="TABLE", help="A table of localizations.", show_default=False)]


def beside(table: Path, ending: str) -> Path:
    """The default name of an output: the table's, with another ending."""
    return table.with_name(table.stem + ending)


def check_outputs(
    table: Path,
    overwrite: bool,
    *,
    tables: Sequence[Path | None] = (),
    image: Path | None = None,
    plot: Path | None = None,
) -> None:
    """Refuse, before any work, outputs that cannot be written or that would replace the input or each other."""
    from punctum.io.output import check_output
    from punctum.io.tables import TableWriter

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{plot}: a plot's name must end in .png, .svg or .pdf")
    taken = {table.resolve(): "the table that is read"}
    for path in filter(None, [*tables, image, plot]):
        if path.resolve() in taken:
            raise InputError(f"{path} is also {taken[path.resolve()]}; give another name")
        taken[path.resolve()] = "another output"
        if path in tables:
            TableWriter(path, overwrite=overwrite)
        else:
            check_output(path, overwrite)


def load(table: Path, where: list[str] | None) -> "pd.DataFrame":
    from punctum.io.tables import read
    from punctum.selection import select

    rows = select(read(table), where)
    if where and rows.empty:
        raise InputError(f"no row of {table} meets {' and '.join(map(repr, where))}")
    return rows


def plot_file(path: Path, panels: Sequence[Callable[["Axes"], None]], overwrite: bool) -> None:
    from matplotlib.figure import Figure

    from punctum.io.output import whole_file

    figure = Figure((3 + 3.5 * len(panels), 3.6), 130, layout="constrained")
    for ax, draw in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        draw(ax)
    with whole_file(path, overwrite) as partial:
        figure.savefig(partial)
