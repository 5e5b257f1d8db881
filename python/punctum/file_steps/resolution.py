"""From a table's file to its resolution, its precision and the test of its error bars."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from punctum.file_steps.filters import open_where
from punctum.io.tables import write
from punctum.resolution import ErrorBarCheck, Frc, Nena, frc
from punctum.resolution.error_bars import error_bars_of
from punctum.resolution.precision import Repeats
from punctum.tables.points import Points


@dataclass(frozen=True)
class Resolved:
    frc: Frc
    nena: Nena
    error_bars: ErrorBarCheck

    @classmethod
    def of(cls, rows: Any, seed: int = 0, threads: int | None = None) -> "Resolved":
        repeats = Repeats(Points(rows))
        return cls(frc=frc(rows, seed=seed, threads=threads), nena=repeats.nena, error_bars=error_bars_of(repeats))

    @property
    def plots(self) -> list[Any]:
        return [self.frc.plot, self.nena.plot, self.error_bars.plot]

    def __str__(self) -> str:
        lines = []
        for result in (self.frc, self.nena):
            lines += [f"Channel {name}: {part}" for name, part in result.channels.items()] or [str(result)]
        return "\n".join([*lines, str(self.error_bars)])


def resolution_file(
    path: Path,
    scaled: Path | None = None,
    *,
    where: list[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
) -> Resolved:
    """The table is saved as `scaled`, with its errors scaled to the scatter."""
    rows = open_where(path, where)
    result = Resolved.of(rows, seed, threads)
    if scaled:
        write(result.error_bars.scale(rows), scaled, overwrite=overwrite)
    return result
