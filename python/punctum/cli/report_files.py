"""What the commands that end with a report write and print."""

import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from punctum.cli.messages import spell_in_report
from punctum.cli.outputs import Outputs, beside
from punctum.errors import spelled
from punctum.io.output import remove_partials
from punctum.io.tables import write
from punctum.io.tables.formats import choose_format
from punctum.reporting import Report, report
from punctum.reporting.words import by_axis, figure

_LINE_WIDTH = 120


class ReportFiles:
    """The corrected table, the picture and the page that go beside a raw table. Their names are claimed at once.

    If the command `is_resumed`, those that it had written before it was stopped are passed over.
    """

    def __init__(self, raw_table: Path, outputs: Outputs, *, is_resumed: bool = False) -> None:
        self.table = beside(raw_table, f"_undrifted{raw_table.suffix}")
        self.picture = beside(raw_table, "_render.png")
        self.page = beside(raw_table, "_report.html")
        self._overwrite = outputs.overwrite
        self._table_files = choose_format(self.table, None).files(self.table)
        self._finished: list[Path] = []
        for path in (*self._table_files, self.picture, self.page):
            outputs.claim_file(path, may_exist=is_resumed)
            if is_resumed:
                remove_partials(path)
                if path.exists() and not self._overwrite:
                    self._finished.append(path)

    @property
    def is_finished(self) -> bool:
        """Whether the stopped command had written all the files. The page is the last."""
        return self.page in self._finished

    def write(self, table: pd.DataFrame, movie: Any, *, threads: int | None, title: str | None = None) -> Report:
        """A file that cannot be made is left out, so that none is named for a correction that it lacks."""
        result = report(table, movie=movie, title=title, threads=threads)
        print(describe_report(result))
        if result.corrected and self.table not in self._finished:
            write(result.table, self.table, overwrite=self._overwrite)
            print(f"  wrote    {self.table}")
        elif self._overwrite:  # an earlier run's file would pass for this one's
            for path in self._table_files:
                path.unlink(missing_ok=True)
        if result.picture and self.picture not in self._finished:
            result.picture.save(self.picture, overwrite=self._overwrite)
            print(f"  wrote    {self.picture}")
        elif self._overwrite:
            self.picture.unlink(missing_ok=True)
        result.save(self.page, overwrite=self._overwrite, speller=spell_in_report)
        print(f"  wrote    {self.page}", flush=True)
        return result


def describe_report(result: Report) -> str:
    """The main figures and the findings, each after a label."""
    lines = []
    if result.drift is not None:
        lines.append(_labelled("drift", by_axis(result.drift_sizes) if result.drift_sizes else "none found"))
    if result.frc:
        lines.append(_labelled("FRC", f"resolution {figure(result.frc.resolution)} nm"))
    if result.nena:
        lines.append(_labelled("NeNA", f"precision {figure(result.nena.precision)} nm"))
    for what, why in result.untested.items():
        lines.append(_labelled("untested", f"{what}: {spelled(why, spell_in_report)}"))
    for finding in result.findings:
        lines.append(_labelled("check", spelled(finding.message, spell_in_report)))
    if not result.findings:
        lines.append(_labelled("checks", "nothing looks wrong"))
    return "\n".join(lines)


def _labelled(label: str, text: str) -> str:
    start = f"  {label:9}"
    indent = " " * len(start)
    return textwrap.fill(text, _LINE_WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False)
