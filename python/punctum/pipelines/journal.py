"""Keeping a run's finished frames on disk, and taking them up again."""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np

from punctum.channels.runs import ChannelRuns
from punctum.io.output import stamp
from punctum.io.tables import TableWriter, parquet, unfinished
from punctum.io.tables.unfinished import RECORD, Piece
from punctum.localization import Run
from punctum.localization.localizer import Block
from punctum.localization.run import Progress, Supply, show_progress

_SECONDS = 0.5, 10.0  # between pieces: a twentieth of the run so far, within these
_MOST_ROWS = 1 << 17


class Journal:
    """Pieces are taken up only by a run with the same movie, settings, measurements and release.

    With `growing`, the movie's files may have changed since, as long as the frames that are done have not. Each
    of them is then checked, and otherwise only a piece's last.
    """

    def __init__(self, folder: Path, job: Run | ChannelRuns, growing: bool) -> None:
        self.key = _key(job, growing)
        self._folder, self.job, self._began = folder, job, time.monotonic()
        self._growing = growing
        self._pieces: list[list[Piece]] = [[] for _ in job.runs]
        found = unfinished.pieces_in(folder)
        for index in range(len(job.runs)):
            for piece in unfinished.chain(found, self.key, index):
                if not self._take_up(piece):
                    break
        kept = {piece for pieces in self._pieces for piece in pieces}
        for piece in found:
            if piece.key == self.key and piece not in kept:
                piece.path.unlink(missing_ok=True)

    @property
    def frames(self) -> int:
        """How many are safe on disk."""
        return sum(piece.stop - piece.start for pieces in self._pieces for piece in pieces)

    def keep(self, supply: Supply, progress: Progress | None) -> None:
        """Localizes the frames that are not done. Whatever stops it, those that were finished are saved if possible."""
        for channel, run in enumerate(self.job.runs):
            self._keep(channel, supply(run), progress)

    def copy_to(self, writer: TableWriter) -> None:
        for pieces in self._pieces:
            for piece in pieces:
                writer.append(parquet.read(piece.path))

    def _keep(self, channel: int, blocks: Iterable[Block], progress: Progress | None) -> None:
        run, waiting, rows, last = self.job.runs[channel], list[Block](), 0, time.monotonic()
        # Taken first, so that a frame that is filled in while it is localized does not pass as done.
        before = (
            dict(enumerate(run.source.checksums(run.position, run.stop or 0), run.position)) if self._growing else {}
        )
        save = partial(self._save, channel, waiting, before)
        try:
            for block in blocks:
                waiting.append(block)
                rows, now = rows + len(run.record(block)["x"]), time.monotonic()
                if rows >= _MOST_ROWS or now - last > np.clip((now - self._began) / 20, *_SECONDS):
                    save()
                    rows, last = 0, now
                show_progress(self.job.runs, progress)
        except BaseException:
            with suppress(OSError, ValueError):
                save()
            raise
        save()

    def _save(self, channel: int, waiting: list[Block], before: dict[int, int]) -> None:
        """Empties `waiting` first: frames are better done again than saved twice."""
        run, pieces, blocks = self.job.runs[channel], self._pieces[channel], waiting.copy()
        waiting.clear()
        if not blocks:
            return
        block = Block.join(blocks)
        piece = Piece(self._folder, self.key, channel, pieces[-1].stop if pieces else run.start, block.stop)
        checksums = [before[frame] for frame in range(piece.start, piece.stop)] if before else self._checksums(piece)
        self._folder.mkdir(exist_ok=True)
        with TableWriter(piece.path, overwrite=True) as writer:
            record = {"counts": block.counts, "pixels": _digest(checksums)}
            writer.attrs = self.job.attrs | {RECORD: record}
            writer.append(block.columns)
        pieces.append(piece)

    def _take_up(self, piece: Piece) -> bool:
        run = self.job.runs[piece.channel]
        try:
            table = parquet.read(piece.path)
        except (OSError, ValueError):  # a power cut can leave a file empty
            return False
        record = table.attrs[RECORD]
        if piece.start != run.position or piece.stop > (run.stop or 0):
            return False
        if record["pixels"] != _digest(self._checksums(piece)):
            return False
        run.record(Block(piece.stop, {}, np.array(record["counts"])))
        self._pieces[piece.channel].append(piece)
        return True

    def _checksums(self, piece: Piece) -> list[int]:
        source = self.job.runs[piece.channel].source
        return source.checksums(piece.start if self._growing else piece.stop - 1, piece.stop)


def _digest(checksums: list[int]) -> str:
    return hashlib.sha256(np.array(checksums, "<u4").data).hexdigest()[:16]


def _key(job: Run | ChannelRuns, growing: bool) -> str:
    digest = hashlib.sha256(repr(getattr(job, "channels", None)).encode())
    for run in job.runs:
        attrs, search, movie = run.attrs, run.localizer.search, run.source.stored
        settings = attrs["settings"] | {"frames": run.start}
        files = [] if growing else [[path.name, *stamp(path)] for path in movie.files]
        facts = [attrs[name] for name in ("camera", "psf", "sources", "measured", "version")]
        singles = search.overlap and astuple(search.overlap)
        digest.update(json.dumps([settings, files, facts, singles, run.source.checksums(0, 1)], default=float).encode())
        for values in (search.bad_pixels, *run.camera.maps.values()):  # the record only outlines these
            digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()[:16]
