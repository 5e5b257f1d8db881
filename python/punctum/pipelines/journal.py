"""Keeping a run's finished frames on disk, and taking them up again."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np

from punctum.io.tables import TableWriter, parquet, unfinished
from punctum.io.tables.receipts import saved_description
from punctum.io.tables.unfinished import RECORD, Piece
from punctum.localization.blocks import Block, join_blocks
from punctum.localization.job import Job, Supply
from punctum.pipelines.resume_key import Request, resume_key
from punctum.support.types import Progress

# A piece is saved after this share of the run's time so far, within these limits. A kill costs no more work than that.
_SHARE_AT_RISK = 1 / 20
_SHORTEST_PAUSE = 0.5  # seconds
_LONGEST_PAUSE = 10.0
_MOST_ROWS = 1 << 17  # that wait in memory, which is about 13 MB


class Journal:
    """Pieces are taken up only by a run with the same movie, settings, measurements and release.

    With `growing`, the movie's files may have changed since, as long as the frames that are done have not. Each
    of them is then checked, and otherwise only a piece's last.
    """

    def __init__(self, folder: Path, job: Job, request: Request, *, growing: bool) -> None:
        self.job = job
        self.key = resume_key(job, growing)
        self._folder = folder
        self._request = request
        self._growing = growing
        self._began = time.monotonic()
        self._pieces: list[list[Piece]] = [[] for _ in job.runs]

        found = unfinished.pieces_in(folder)
        for channel in range(len(job.runs)):
            for piece in unfinished.chain(found, self.key, channel):
                if not self._take_up(piece):
                    break
        kept = {piece for pieces in self._pieces for piece in pieces}
        for piece in found:
            if piece.key == self.key and piece not in kept:
                piece.path.unlink(missing_ok=True)

    @property
    def frames(self) -> int:
        """How many frames are safe on disk."""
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
        run = self.job.runs[channel]
        checksums_before: dict[int, int] = {}
        if self._growing:  # taken first, so that a frame that is filled in while it is localized does not pass as done
            checksums_before = dict(enumerate(run.source.checksums(run.position, run.stop or 0), run.position))
        waiting: list[Block] = []
        waiting_rows = 0
        last_saved = time.monotonic()
        try:
            for block in blocks:
                waiting.append(block)
                waiting_rows += len(run.accept(block)["x"])
                now = time.monotonic()
                pause = np.clip(_SHARE_AT_RISK * (now - self._began), _SHORTEST_PAUSE, _LONGEST_PAUSE)
                if waiting_rows >= _MOST_ROWS or now - last_saved > pause:
                    self._save(channel, waiting, checksums_before)
                    waiting_rows = 0
                    last_saved = now
                self.job.show_progress(progress)
        except BaseException:
            with suppress(OSError, ValueError):
                self._save(channel, waiting, checksums_before)
            raise
        self._save(channel, waiting, checksums_before)

    def _save(self, channel: int, waiting: list[Block], checksums_before: dict[int, int]) -> None:
        """Empties `waiting` first: frames are better done again than saved twice."""
        blocks = waiting.copy()
        waiting.clear()
        if not blocks:
            return
        block = join_blocks(blocks)
        pieces = self._pieces[channel]
        start = pieces[-1].stop if pieces else self.job.runs[channel].start
        piece = Piece(self._folder, self.key, channel, start, block.stop)
        if checksums_before:
            checksums = [checksums_before[frame] for frame in range(piece.start, piece.stop)]
        else:
            checksums = self._checksums(piece)
        own = {"format_version": unfinished.FORMAT_VERSION, "counts": block.status_counts, "pixels": _digest(checksums)}
        self._folder.mkdir(exist_ok=True)
        with TableWriter(piece.path, overwrite=True, receipt=self._request.as_receipt()) as writer:
            writer.attrs = {**self.job.record(), RECORD: own}
            writer.append(block.columns)
        pieces.append(piece)

    def _take_up(self, piece: Piece) -> bool:
        run = self.job.runs[piece.channel]
        try:
            own = parquet.read(piece.path).attrs[RECORD]
        except (OSError, ValueError):  # a power cut can leave a file empty
            return False
        if piece.start != run.position or piece.stop > (run.stop or 0):
            return False
        if own["pixels"] != _digest(self._checksums(piece)):
            return False
        run.accept(Block(piece.stop, {}, np.array(own["counts"])))
        self._pieces[piece.channel].append(piece)
        return True

    def _checksums(self, piece: Piece) -> list[int]:
        source = self.job.runs[piece.channel].source
        return source.checksums(piece.start if self._growing else piece.stop - 1, piece.stop)


def stopped_runs(folder: Path) -> Iterator[tuple[Request | None, int]]:
    """The request of each run that has frames in the folder, if it states one, and how many frames it has."""
    for _, own in groupby(unfinished.pieces_in(folder), lambda piece: piece.key):
        pieces = list(own)
        # A run may have taken up one that asked for fewer frames. A power cut can leave a piece empty.
        descriptions = (saved_description(piece.path) for piece in reversed(pieces))
        latest = next((description for description in descriptions if description.columns), None)
        if latest is not None:
            yield Request.from_receipt(latest.receipt), sum(piece.stop - piece.start for piece in pieces)


def _digest(checksums: list[int]) -> str:
    return hashlib.sha256(np.array(checksums, "<u4").data).hexdigest()[:16]
