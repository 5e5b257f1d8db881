"""From a movie on disk to a table on disk, in a run that can be stopped and resumed."""

import json
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from punctum import _checks
from punctum.channels.layout import Split, open_channels
from punctum.channels.runs import ChannelRuns, start_run
from punctum.io.movies import Movie
from punctum.io.output import PARTIAL, partials_of, stamp, whole_file
from punctum.io.tables import TableWriter, unfinished
from punctum.localization import Run
from punctum.localization.run import Progress
from punctum.localization.scheduler import supplier
from punctum.pipelines.following import follow_runs
from punctum.pipelines.journal import Journal


def localize_to_file(
    movie: Any,
    output: str | os.PathLike[str],
    camera: Any = None,
    psf: Any = None,
    threads: int | None = None,
    *,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """`localize` and `write` in bounded memory. If it is stopped, the same call resumes it. Returns the table's attrs.

    Until the table is whole, the finished frames are in the folder ``OUTPUT.unfinished``, which `read` opens.

    Parameters
    ----------
    movie : path or Movie
    output : path
    camera, psf, threads, **settings
        As for `localize`, with `channel`, `position` and `z` as for `open_movie`, and:
    follow : float, optional
        The movie is still being written. Its frames are localized as they come, until none has for this many seconds.
    overwrite : bool
        Whether an existing table may be replaced.
    """
    target = Target(output, overwrite)
    attrs = target.localize(movie, camera, psf, threads, **settings)
    target.tidy()
    return attrs


class Target:
    """A table that is to be made, and the folder that keeps the work on it. The name is checked at once.

    The folder remembers that the table is finished until `tidy`, so that a batch of movies can be resumed too.

    Attributes
    ----------
    resumed : int
        How many frames an earlier run had finished.
    was_finished : bool
        Whether it had written the table.
    """

    def __init__(self, path: str | os.PathLike[str], overwrite: bool) -> None:
        self.path, self._overwrite = Path(path), overwrite
        self.folder = unfinished.folder_of(self.path)
        self.resumed, self.was_finished = 0, False
        self._receipt = self.folder / "finished.json"
        self._journal: Journal | None = None
        TableWriter(self.path, overwrite=overwrite or self.is_finished)
        if self.folder.exists() and not self.folder.is_dir():
            raise FileExistsError(f"{self.folder} is in the way of the folder for finished frames; rename it")

    @property
    def is_finished(self) -> bool:
        """Whether the table is there, from a batch that did not end."""
        return self._finished() is not None

    @property
    def kept(self) -> str:
        """What a run that was stopped has left, in words."""
        frames = self._journal.frames if self._journal else 0
        return f"{frames:,} finished frames are kept in {self.folder}, and the same command resumes" if frames else ""

    def localize(
        self,
        movie: Any,
        camera: Any,
        psf: Any,
        threads: int | None,
        *,
        split: Split | None = None,
        follow: float | None = None,
        scheduler: Any = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> dict[str, Any]:
        """The arguments are those of `localize_to_file`."""
        choices = {axis: settings.pop(axis, None) for axis in ("channel", "position", "z")}
        start = partial(start_run, split=split, camera=camera, psf=psf, threads=threads, **settings)
        try:
            with supplier(scheduler) as supply:
                if follow is not None:
                    wait = _checks.number("follow", follow, above=0)
                    for job in follow_runs(movie, choices, wait, start):
                        if self._journal is None or self._journal.job is not job:
                            self._journal = Journal(self.folder, job, growing=True)
                        self._journal.keep(supply, progress)
                channels = open_channels(movie, **choices)
                if not all(isinstance(part, Movie) for part in channels.values()):
                    raise TypeError(f"movie={movie!r:.60} must be a file; for other frames, use localize or Live")
                job = start(movie=channels)
                self._journal = journal = Journal(self.folder, job, growing=follow is not None)
                self.resumed = 0 if follow else journal.frames
                if (finished := self._finished()) and finished["key"] == journal.key:
                    self.was_finished = True
                    return dict(finished["attrs"])
                writer = TableWriter(self.path, overwrite=self._overwrite)
                journal.keep(supply, progress)
            self._write(job, journal, writer)
        except OSError as error:
            if not self.kept:
                raise
            raise OSError(f"{error}; {self.kept}") from error
        return writer.attrs

    def tidy(self) -> None:
        """Forgets that the table was finished. Frames of one that is not stay."""
        self._receipt.unlink(missing_ok=True)
        with suppress(OSError):  # it is absent, or holds something
            self.folder.rmdir()

    def _write(self, job: Run | ChannelRuns, journal: Journal, writer: TableWriter) -> None:
        for run in job.runs:
            run.conclude()
        for path in (*partials_of(self.path), *self.folder.glob(f"{PARTIAL}*")):  # of a run that was killed
            path.unlink(missing_ok=True)
        with writer:
            writer.attrs = job.attrs
            journal.copy_to(writer)
        self._journal = None
        for piece in unfinished.pieces_in(self.folder):
            piece.path.unlink(missing_ok=True)
        with whole_file(self._receipt, overwrite=True) as receipt:
            receipt.write_text(json.dumps({"key": journal.key, "table": stamp(self.path), "attrs": writer.attrs}))

    def _finished(self) -> dict[str, Any] | None:
        """The receipt, if the table is still the one that it was written for."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            receipt = dict(json.loads(self._receipt.read_bytes()))
            return receipt if receipt["table"] == stamp(self.path) else None
        return None
