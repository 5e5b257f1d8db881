"""The files that a command writes: their default names, and the one check that they may be written."""

import os
from collections.abc import Iterable
from pathlib import Path

from punctum.errors import InputError

# A file of these kinds is read together with a description, whose name ends in this in place of its own suffix.
_SIDECARS = {".csv": ".csv.json", ".hdf5": ".yaml", ".h5": ".yaml"}


def beside(path: Path, ending: str) -> Path:
    """The default name of an output: that of `path`, with another ending."""
    return path.with_name(path.stem + ending)


class Outputs:
    """The files that one command is going to write.

    The command claims each of them before it starts its work. A claim raises if the file cannot be written, or if it
    would replace an input or another output, even with `overwrite`. None, for a file that the user did not ask for, is
    passed over.
    """

    def __init__(self, *, inputs: Iterable[Path | None], overwrite: bool) -> None:
        self.overwrite = overwrite
        self._inputs = [path for path in inputs if path is not None]
        self._claimed: set[str] = set()

    def claim_table(self, path: Path | None, format: str | None = None, *, may_exist: bool = False) -> None:
        """Claims a table, with the sidecar that its format has."""
        from punctum.io.tables.formats import choose_format

        if path is not None:
            for file in choose_format(path, format).files(path):
                self.claim_file(file, may_exist=may_exist)

    def claim_figure(self, path: Path | None) -> None:
        from punctum.io.figures import check_figure_name

        if path is not None:
            check_figure_name(path)
            self.claim_file(path)

    def claim_file(self, path: Path | None, *, may_exist: bool = False) -> None:
        """Claims any other file. One that `may_exist` is left from a stopped run of the same command."""
        from punctum.io.output import check_output

        if path is None:
            return
        if path.exists() and self._is_input(path):
            raise InputError(f"{path} is one of the inputs; give another name")
        real_path = os.path.normcase(os.path.realpath(path))
        if real_path in self._claimed:
            raise InputError(f"{path} is also another output; give another name")
        self._claimed.add(real_path)
        check_output(path, self.overwrite or may_exist)

    def _is_input(self, path: Path) -> bool:
        """The files themselves are compared, since a link or another letter case may name the same one."""
        for source in self._inputs:
            files = [source]
            if source.suffix.lower() in _SIDECARS:
                files.append(beside(source, _SIDECARS[source.suffix.lower()]))
            if any(file.exists() and file.samefile(path) for file in files):
                return True
        return False
