"""The files of the report beside a raw table, which must not outlive that table."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from punctum.errors import Argument, OutputExists
from punctum.io.tables.formats import choose_format


class SavedReport:
    """The corrected table, the picture and the page that go beside a raw table.

    The page ends with the raw table's suffix, and the checksums of that table and the other files. By these a later run
    knows which files are this report's, for the user may have made others of the same names with other commands.
    """

    def __init__(self, raw_table: Path, *, overwrite: bool) -> None:
        self.raw_table = raw_table
        self.table = raw_table.with_name(f"{raw_table.stem}_undrifted{raw_table.suffix}")
        self.picture = raw_table.with_name(f"{raw_table.stem}_render.png")
        self.page = raw_table.with_name(f"{raw_table.stem}_report.html")
        self._table_files = choose_format(self.table, None).files(self.table)
        self.files = [*self._table_files, self.picture, self.page]
        self.removed: list[Path] = []
        self._overwrite = overwrite
        self._note_start = f"<!-- written with {raw_table.suffix.lower()}: "

    @property
    def is_finished(self) -> bool:
        """Whether the page is there, and is that of the raw table as it is now."""
        return self.raw_table.exists() and _checksum(self.raw_table) in self._listed_checksums()

    def note_on(self, contents: Iterable[Path]) -> str:
        """The last line of a page that is written with these files."""
        return f"{self._note_start}{' '.join(map(_checksum, contents))} -->\n"

    def check_removal(self) -> None:
        """For a run that writes the raw table alone, beside which the report of an earlier one must not stay."""
        if self._listed_checksums() and not self._overwrite:
            problem = f"{self.page} is the report of an earlier {self.raw_table.name}; to remove it, pass "
            raise OutputExists(problem, Argument("overwrite", True))

    def remove_earlier(self) -> None:
        """Call it once the raw table is replaced, or its new report is whole."""
        for path in self.earlier_files():
            path.unlink(missing_ok=True)
            self.removed.append(path)

    def earlier_files(self) -> list[Path]:
        """The page, and those of the other files that are still as they were written with it."""
        listed = self._listed_checksums()
        if not listed:
            return []
        unchanged = [path for path in self.files if path.is_file() and _checksum(path) in listed]
        if self.table.exists() and self.table not in unchanged:  # its sidecar may be the same, and stays with it
            unchanged = [path for path in unchanged if path not in self._table_files]
        return [*unchanged, self.page]

    def _listed_checksums(self) -> list[str]:
        note = rf"{re.escape(self._note_start)}([0-9a-f ]*) -->\s*\Z".encode()
        listed = self.page.is_file() and re.search(note, self.page.read_bytes())
        return listed[1].decode().split() if listed else []


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
