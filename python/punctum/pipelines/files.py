"""From a movie on disk to a table on disk, in a run that can be stopped and resumed."""

import json
import os
import shutil
import warnings
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from punctum.errors import Argument, InputTypeError, OutputExists, PunctumWarning
from punctum.io.movies import Movie
from punctum.io.movies.channels import open_channels
from punctum.io.output import PARTIAL, check_output, remove_partials, stamp, whole_file
from punctum.io.tables import TableWriter, unfinished
from punctum.io.tables.formats import choose_format
from punctum.localization.job import Job, Supply
from punctum.localization.scheduler import supplier
from punctum.options.localizing import LocalizeSettings, takes_settings
from punctum.options.series import SeriesOptions
from punctum.pipelines.following import follow_job
from punctum.pipelines.journal import Journal
from punctum.pipelines.lock import alone_in
from punctum.support.types import Progress
from punctum.tables.record import Record, as_attrs, as_record


@takes_settings()
def localize_to_file(
    movie: Any,
    output: str | os.PathLike[str],
    camera: Any = None,
    psf: Any = None,
    threads: int | None = None,
    *,
    channel: Any = None,
    position: Any = None,
    z: int | None = None,
    follow: float | None = None,
    overwrite: bool = False,
    scheduler: Any = None,
    progress: Progress | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """`localize` and `write` in bounded memory. If it is stopped, the same call resumes it. Returns the table's attrs.

    Until the table is whole, the finished frames are in the folder ``OUTPUT.unfinished``, which `read` opens.

    Parameters
    ----------
    movie : path or Movie
    output : path
    camera, psf, threads, scheduler, progress
        As for `localize`.
    channel, position, z
        As for `open_movie`.
    follow : float, optional
        The movie is still being written. Its frames are localized as they come, until none has for this many seconds.
    overwrite : bool
        Whether an existing table may be replaced.
    **settings
    """
    target = Target(output, overwrite)
    record = target.localize(
        movie,
        camera,
        psf,
        LocalizeSettings.from_keywords(settings),
        threads,
        series=SeriesOptions(channel=channel, position=position, z=z),
        follow=follow,
        scheduler=scheduler,
        progress=progress,
    )
    target.tidy()
    return as_attrs(record)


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
        self.path = Path(path)
        self._overwrite = overwrite
        self._files = choose_format(self.path, None).files(self.path)
        self.folder = unfinished.folder_of(self.path)
        self.resumed = 0
        self.was_finished = False
        self._receipt = self.folder / "finished.json"
        self._journal: Journal | None = None
        self._check(self._written()[0])
        if self.folder.exists() and not self.folder.is_dir():
            raise OutputExists(f"{self.folder} is in the way of the folder for finished frames; rename it")

    @property
    def is_finished(self) -> bool:
        """Whether the table is there, from a command that did not end."""
        return self._written()[0] == self._files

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
        settings: LocalizeSettings,
        threads: int | None,
        *,
        series: SeriesOptions,
        follow: float | None = None,
        scheduler: Any = None,
        progress: Progress | None = None,
    ) -> Record:
        """The arguments are those of `localize_to_file`."""
        try:
            with alone_in(self.folder), supplier(scheduler) as supply:
                if follow is not None:
                    jobs = follow_job(movie, camera, psf, settings, threads, series=series, wait=follow)
                    self._follow(jobs, supply, progress)
                channels = open_channels(movie, **series.choices)
                if not all(isinstance(part, Movie) for part in channels.values()):
                    cure = " must be a file; for other frames, use localize or Live"
                    raise InputTypeError(Argument("movie", movie), cure)
                job = Job(channels, camera, psf, settings, threads)
                # Only a measurement that the user chose is the same before and after the movie has grown.
                growing = follow is not None and settings.measure_on is not None
                journal = self._journal = Journal(self.folder, job, growing=growing)
                self.resumed = 0 if growing else journal.frames
                return self._complete(journal, supply, progress)
        except OSError as error:
            if not self.kept:
                raise
            raise OSError(f"{error}; {self.kept}") from error

    def tidy(self) -> None:
        """Forgets that the table was finished. Frames of one that is not stay."""
        self._receipt.unlink(missing_ok=True)
        with suppress(OSError):  # it is absent, or holds something
            self.folder.rmdir()

    def _check(self, own: Container[Path] = ()) -> None:
        for file in self._files:
            check_output(file, self._overwrite or file in own)

    def _follow(self, jobs: Iterable[Job], supply: Supply, progress: Progress | None) -> None:
        for job in jobs:
            if self._journal is None or self._journal.job is not job:
                self._journal = Journal(self.folder, job, growing=True)
            try:
                self._journal.keep(supply, progress)
            except ValueError as error:  # the writer may be rearranging the file
                warnings.warn(PunctumWarning(error, "; trying again"), stacklevel=4)

    def _complete(self, journal: Journal, supply: Supply, progress: Progress | None) -> Record:
        job = journal.job
        task = [journal.key, *(run.stop for run in job.runs)]
        own, receipt = self._written()
        if receipt.get("task") != task:
            own = []
        self.was_finished = own == self._files
        if not self.was_finished:
            for file in own:  # half of a table in two files
                file.unlink()
            self._check()
            journal.keep(supply, progress)
            for run in job.runs:
                run.conclude()
            receipt = {"task": task, "attrs": job.record()}
            self._write(journal, receipt)
        self._journal = None
        for piece in unfinished.pieces_in(self.folder):
            piece.path.unlink(missing_ok=True)
        return as_record(receipt["attrs"])

    def _write(self, journal: Journal, receipt: dict[str, Any]) -> None:
        """The receipt comes before the table has its name, so that a resumed run always knows the table as its own."""
        drafts = [self.folder / file.name for file in self._files]
        for file in self._files:
            remove_partials(file)
        for path in (*drafts, *self.folder.glob(f"{PARTIAL}*")):  # of a run that was killed
            path.unlink(missing_ok=True)
        with TableWriter(self.folder / self.path.name) as writer:
            writer.attrs = receipt["attrs"]
            journal.copy_to(writer)
        with whole_file(self._receipt, overwrite=True) as path:
            path.write_text(json.dumps(receipt | {"stamps": list(map(stamp, drafts))}))
        self._check()
        for draft, file in zip(drafts, self._files, strict=True):
            with whole_file(file, self._overwrite) as path:
                shutil.move(draft, path)  # a symbolic link may lead to another disk

    def _written(self) -> tuple[list[Path], dict[str, Any]]:
        """Those of the table's files that are as an earlier run left them, and its receipt."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            receipt = dict(json.loads(self._receipt.read_bytes()))
            stamps = zip(self._files, receipt["stamps"], strict=True)
            return [file for file, recorded in stamps if file.exists() and stamp(file) == recorded], receipt
        return [], {}
