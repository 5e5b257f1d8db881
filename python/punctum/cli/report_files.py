"""What the commands that end with a report write and print."""

import hashlib
import re
import textwrap
from collections.abc import Collection, Iterator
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

    The page ends with the raw table's suffix, and the checksums of that table and the other files. By these a later run
    knows which files are this report's, for the user may have made others of the same names with other commands.
    """

    def __init__(self, raw_table: Path, outputs: Outputs) -> None:
        self.table = beside(raw_table, f"_undrifted{raw_table.suffix}")
        self.picture = beside(raw_table, "_render.png")
        self.page = beside(raw_table, "_report.html")
        self._raw_table = raw_table
        self._outputs = outputs
        self._table_files = choose_format(self.table, None).files(self.table)
        self._files = [*self._table_files, self.picture, self.page]
        self._note_start = f"<!-- written with {raw_table.suffix.lower()}: "
        self._removed: list[Path] = []

    @property
    def is_finished(self) -> bool:
        """Whether the page is there, and is that of the raw table as it is now."""
        return self._raw_table.exists() and _checksum(self._raw_table) in self._listed_checksums()

    def claim(self, *, is_continued: bool = False) -> None:
        """For a run that writes them. If the raw table `is_continued`, its earlier report is the run's own."""
        own = self._earlier_files() if is_continued else []
        for path in self._files:
            self._outputs.claim_file(path, is_own=path in own)

    def check_removal(self) -> None:
        """For a run that writes the raw table alone, beside which the report of an earlier one must not stay."""
        if self._listed_checksums() and not self._outputs.overwrite:
            problem = f"{self.page} is the report of an earlier {self._raw_table.name}; to remove it, pass "
            raise OutputExists(problem, Argument("overwrite", True))

    def remove_earlier(self) -> None:
        """Call it once the raw table is replaced, or its new report is whole."""
        for path in self._earlier_files():
            path.unlink(missing_ok=True)
            self._removed.append(path)

    def describe_leftovers(self, written: Collection[Path] = ()) -> Iterator[str]:
        """Lines on the files that went with the earlier table. Those that other commands made of it have stayed."""
        for path in (self.table, self.picture, self.page):
            if path in written:
                continue
            if path in self._removed:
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
            page = f"{result.html(spell_in_report)}\n{self._note_start}{checksums} -->\n"
            partial.write_text(page, "utf-8", errors="replace")  # a file's name need not be valid text
        written.append(self.page)
        self.remove_earlier()
        self._outputs.deliver(self._files)
        for path in written:
            print(f"  wrote    {path}", flush=True)
        for line in self.describe_leftovers(written):
            print(line)
        return result

    def _listed_checksums(self) -> list[str]:
        note = rf"{re.escape(self._note_start)}([0-9a-f ]*) -->\s*\Z".encode()
        listed = self.page.is_file() and re.search(note, self.page.read_bytes())
        return listed[1].decode().split() if listed else []

    def _earlier_files(self) -> list[Path]:
        """The page, and those of the other files that are still as they were written with it."""
        listed = self._listed_checksums()
        if not listed:
            return []
        unchanged = [path for path in self._files if path.is_file() and _checksum(path) in listed]
        if self.table.exists() and self.table not in unchanged:  # its sidecar may be the same, and stays with it
            unchanged = [path for path in unchanged if path not in self._table_files]
        return [*unchanged, self.page]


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
