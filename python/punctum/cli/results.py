"""Tables and figures on their way to the terminal and to files."""

from pathlib import Path
from typing import TYPE_CHECKING

from punctum.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PICTURES = (".png", ".pdf", ".svg")


def check_outputs(table: Path, picture: Path | None, overwrite: bool) -> None:
    """Raises now what saving would raise after the work."""
    from punctum.io.tables import TableWriter

    TableWriter(table, overwrite=overwrite)
    if picture is not None:
        check_picture(picture, overwrite)


def check_picture(picture: Path, overwrite: bool) -> None:
    from punctum.io.output import check_output

    if picture.suffix.lower() not in _PICTURES:
        raise InputError(f"{picture}: the name of a picture must end in one of {', '.join(_PICTURES)}")
    check_output(picture, overwrite)


def save_figure(figure: "Figure", path: Path, overwrite: bool) -> None:
    from punctum.io.output import whole_file

    with whole_file(path, overwrite) as partial:
        figure.savefig(partial, dpi=110)


def show(table: "pd.DataFrame", index: bool = True) -> None:
    """Prints the `digits` of each number, and a dash for NaN."""
    print(table.to_string(float_format=digits, na_rep="-", index=index, index_names=False, col_space=9))


def digits(value: float) -> str:
    """Four of them."""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.4g}" if value else "0"
