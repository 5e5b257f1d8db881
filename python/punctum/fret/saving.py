"""The files of an analysis: a page, and three tables beside it."""

import os
from pathlib import Path

import pandas as pd

from punctum.errors import Speller, in_python
from punctum.fret.result import FretAnalysis
from punctum.fret.switching import Switching
from punctum.io.output import check_output, whole_file


def save(
    result: FretAnalysis,
    page: str | os.PathLike[str],
    *,
    states: int | None = None,
    title: str = "FRET",
    overwrite: bool = False,
    speller: Speller = in_python,
) -> Switching | None:
    """Write the page, whose name ends in .html, and the `tables_beside` it. It returns the `switching` shown."""
    from punctum.fret.page import page_of
    from punctum.io.tables import write
    from punctum.reporting import check_page

    files = tables_beside(Path(page))
    check_page(page, overwrite)
    for path in files.values():
        check_output(path, overwrite)
    switching = result.switching(states)
    html = page_of(result, switching, title, speller)
    rates = switching.fit.table() if switching else pd.DataFrame(columns=["from", "to", "rate"], dtype=float)
    tables = {"molecules": result.molecules.reset_index(), "traces": result.traces(), "rates": rates}
    for name, path in files.items():
        write(tables[name], path, overwrite=overwrite)
    with whole_file(page, overwrite) as partial:
        partial.write_text(html, "utf-8")
    return switching


def tables_beside(page: Path) -> dict[str, Path]:
    return {name: page.with_name(f"{page.stem}_{name}.csv") for name in ("molecules", "traces", "rates")}
