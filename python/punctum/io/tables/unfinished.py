"""The folder in which a run keeps its finished frames: a Parquet table for each stretch of them."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from punctum.errors import InputError
from punctum.io.tables import parquet

ENDING = ".unfinished"
FORMAT_VERSION = 1
"""Stands in each piece's record. A piece that states none has version 1."""
RECORD = "piece"
"""The key of a piece's attrs that holds what resuming needs."""

_NAME = re.compile(r"([0-9a-f]{16})-(\d+)-(\d+)-(\d+)\.parquet")


@dataclass(frozen=True, order=True)
class Piece:
    """The rows of the frames `start:stop` of one channel."""

    folder: Path
    key: str
    """Stands for the movie and the settings."""
    channel: int
    start: int
    stop: int

    @property
    def path(self) -> Path:
        return self.folder / f"{self.key}-{self.channel}-{self.start:09}-{self.stop:09}.parquet"


def folder_of(table: Path) -> Path:
    return table.with_name(table.name + ENDING)


def pieces_in(folder: Path) -> list[Piece]:
    names = filter(None, (_NAME.fullmatch(path.name) for path in folder.glob("*.parquet")))
    return sorted(Piece(folder, name[1], *map(int, name.groups()[1:])) for name in names)


def chain(pieces: list[Piece], key: str, channel: int) -> list[Piece]:
    """Those of a run's channel that follow on from its first without a gap or an overlap."""
    chained: list[Piece] = []
    for piece in pieces:
        if (piece.key, piece.channel) == (key, channel) and (not chained or piece.start == chained[-1].stop):
            chained.append(piece)
    return chained


def read(folder: Path) -> pd.DataFrame:
    """The rows so far of the run that wrote last."""
    if not (pieces := pieces_in(folder)):
        raise InputError("no frames are finished yet")
    last = max(pieces, key=lambda piece: (piece.path.stat().st_mtime_ns, piece))
    channels = sorted({piece.channel for piece in pieces})
    tables = {piece: parquet.read(piece.path) for index in channels for piece in chain(pieces, last.key, index)}
    attrs = tables.get(last, next(reversed(tables.values()))).attrs
    for part in tables.values():
        part.attrs = {}
    table = pd.concat(tables.values(), ignore_index=True)
    table.attrs = {name: value for name, value in attrs.items() if name != RECORD}
    return table
