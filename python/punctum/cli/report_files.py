"""What the commands that end with a report write and print."""

import hashlib
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from punctum.cli.messages import spell_in_report
from punctum.cli.outputs import Outputs, beside
from punctum.errors import Argument, OutputExists, spelled
from punctum.io.output import whole_file
from punctum.io.tables import write
from punctum.io.tables.formats import choose_format

if TYPE_CHECKING:
    from punctum.reporting import Report

_LINE_WIDTH = 120


class ReportFiles:
    """The corrected table, the picture and the page that go beside a raw table.

    The page ends with the checksums of the other files and of the raw table. By these a later run knows which files
    are this report's, for the user may have made others of the same names with other commands.
    """

    def __init__(self, raw_table: Path, outputs: Outputs) -> None:
        self.table = beside(raw_table, f"_undrifted{raw_table.suffix}")
        self.picture = beside(raw_table, "_render.png")
        self.page = beside(raw_table, "_report.html")
        self._raw_table = raw_table
        self._outputs = outputs
        self._files = [*choose_format(self.table, None).files(self.table), self.picture, self.page]
        self._earlier: list[Path] = []

    @property
    def is_finished(self) -> bool:
        """Whether the page is there, and is that of the raw table as it is now."""
        return self._raw_table.exists() and _checksum(self._raw_table) in self._listed_checksums()

    def claim(self, *, is_continued: bool = False) -> None:
        """For a run that writes them. If the raw table `is_continued`, its earlier report is the run's own."""
        self._earlier = self._earlier_files()
        for path in self._files:
            self._outputs.claim_file(path, is_own=is_continued and path in self._earlier)

    def retire(self, *, is_continued: bool) -> None:
        """For a run that writes the raw table alone, beside which the report of an earlier one must not stay."""
        self._earlier = self._earlier_files()
        if self._earlier and not (is_continued or self._outputs.overwrite):
            problem = f"{self.page} is the report of an earlier {self._raw_table.name}; to remove it, pass "
            raise OutputExists(problem, Argument("overwrite", True))

    def remove_earlier(self) -> None:
        """Call it once the raw table is replaced."""
        for path in self._earlier:
            path.unlink(missing_ok=True)

    def describe_leftovers(self) -> Iterator[str]:
        """Lines on the files that went with the earlier table. Those that other commands made of it have stayed."""
        for path in (self.table, self.picture, self.page):
            if path in self._earlier:
                yield _labelled("removed", f"{path}, of the earlier table")
            elif path.exists():
                yield _labelled("older", f"{path} is not of this table")

    def write(self, table: pd.DataFrame, movie: Any, *, threads: int | None, title: str | None = None) -> "Report":
        """A file that cannot be made is left out, so that none is named for a correction that it lacks."""
        from punctum.reporting import report

        result = report(table, movie=movie, title=title, threads=threads)
        print(describe_report(result))
        written = []
        # The claims have settled that these names may be taken.
        if result.corrected:
            write(result.table, self.table, overwrite=True)
            written.append(self.table)
        if result.picture:
            result.picture.save(self.picture, overwrite=True)
            written.append(self.picture)
        contents = map(self._outputs.content_of, [self._raw_table, *self._files])
        checksums = " ".join(_checksum(content) for content in contents if content)
        with whole_file(self.page, overwrite=True) as partial:
            page = f"{result.html(spell_in_report)}\n<!-- written with: {checksums} -->\n"
            partial.write_text(page, "utf-8", errors="replace")  # a file's name need not be valid text
        self._outputs.deliver(self._files)
        for path in (*written, self.page):
            print(f"  wrote    {path}", flush=True)
        return result

    def _listed_checksums(self) -> list[str]:
        listed = self.page.is_file() and re.search(rb"<!-- written with: ([0-9a-f ]*) -->\s*\Z", self.page.read_bytes())
        return listed[1].decode().split() if listed else []

    def _earlier_files(self) -> list[Path]:
        """The page, and those of the other files that are still as they were written with it."""
        listed = self._listed_checksums()
        if not listed:
            return []
        return [path for path in self._files if path == self.page or (path.is_file() and _checksum(path) in listed)]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_report(result: "Report") -> str:
    """The main figures and the findings, each after a label."""
    from punctum.reporting.words import by_axis, figure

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
