"""What the commands that end with a report write and print."""

import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from punctum.cli.tables import beside
from punctum.io.output import check_output
from punctum.io.tables import write
from punctum.io.tables.formats import choose_format
from punctum.reporting import Report, report
from punctum.reporting.words import by_axis, figure


class Ending:
    """The corrected table, the picture and the page that go beside a raw table. Their names are checked at once.

    With `resumed`, those that a stopped command had written are passed over.
    """

    def __init__(self, raw: Path, overwrite: bool, resumed: bool = False) -> None:
        self.table, self.picture, self.page = (
            beside(raw, ending) for ending in (f"_undrifted{raw.suffix}", "_render.png", "_report.html")
        )
        self._table_files, self._overwrite = choose_format(self.table, None).files(self.table), overwrite
        self.files = (*self._table_files, self.picture, self.page)
        self.had = [path for path in self.files if resumed and not overwrite and path.exists()]
        for path in self.files:
            check_output(path, overwrite or path in self.had)

    def write(self, table: pd.DataFrame, movie: Any, threads: int | None, title: str | None = None) -> Report:
        """A file that cannot be made is left out, so that none is named for a correction that it lacks."""
        result = report(table, movie=movie, title=title, threads=threads)
        print(describe(result))
        if result.corrected and self.table not in self.had:
            write(result.table, self.table, overwrite=self._overwrite)
            print(f"  wrote    {self.table}")
        elif self._overwrite:  # an earlier run's file would pass for this one's
            for path in self._table_files:
                path.unlink(missing_ok=True)
        if result.picture and self.picture not in self.had:
            result.picture.save(self.picture, overwrite=self._overwrite)
            print(f"  wrote    {self.picture}")
        elif self._overwrite:
            self.picture.unlink(missing_ok=True)
        result.save(self.page, overwrite=self._overwrite)
        print(f"  wrote    {self.page}", flush=True)
        return result


def describe(result: Report) -> str:
    """The main figures and the findings."""
    lines = []
    if result.drift is not None:
        lines.append(("drift", by_axis(result.drift_sizes) if result.drift_sizes else "none found"))
    if result.frc:
        lines.append(("FRC", f"resolution {figure(result.frc.resolution)} nm"))
    if result.nena:
        lines.append(("NeNA", f"precision {figure(result.nena.precision)} nm"))
    lines += [("untested", f"{what}: {why}") for what, why in result.untested.items()]
    lines += [("check", finding.text) for finding in result.findings] or [("checks", "nothing looks wrong")]
    return "\n".join(
        textwrap.fill(text, 120, initial_indent=f"  {label:9}", subsequent_indent=" " * 11, break_on_hyphens=False)
        for label, text in lines
    )
