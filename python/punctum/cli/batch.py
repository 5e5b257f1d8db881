"""Localizing several movies in one command."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from punctum.cli.messages import explained, text_of
from punctum.cli.progress import progress_bar
from punctum.cli.report_files import ReportFiles
from punctum.errors import DiskFull, InputError, Message, PunctumError, PunctumWarning
from punctum.imaging.camera import Camera
from punctum.io.movies import Movie
from punctum.io.movies.channels import open_channels
from punctum.io.tables import read
from punctum.localization import localize
from punctum.localization.scheduler import connect
from punctum.localization.summary import summarize
from punctum.localization.survey.camera.sharing import SharedCameras, sharing
from punctum.options.localizing import LocalizeSettings
from punctum.options.series import SeriesOptions
from punctum.pipelines import Target
from punctum.pipelines.batch_cameras import Sensor, Share, measure_sensors, sensors_in, share_out
from punctum.pipelines.resume_key import Request
from punctum.support.types import Progress
from punctum.tables.record import Record, record_of

_MOVIES_AT_ONCE = 4  # on a cluster, whose workers would else wait while a movie is measured or its table written


@dataclass(frozen=True, kw_only=True)
class Task:
    """One movie of a batch, and what is to be made of it."""

    channels: dict[str | int, Movie]
    camera: Camera | None
    psf: Any
    settings: LocalizeSettings
    series: SeriesOptions
    follow: float | None
    target: Target
    report_files: ReportFiles
    needs_report: bool
    finished: Record | None = None
    """The table's record, if an earlier run of the same command has made it."""
    shared: SharedCameras | None = None

    @property
    def movie(self) -> Movie:
        return next(iter(self.channels.values()))

    @property
    def request(self) -> Request:
        is_followed = self.follow is not None
        return Request.of(self.channels, self.camera, self.psf, self.settings, self.series, is_followed=is_followed)

    def sensors(self, threads: int | None) -> list[Sensor]:
        if self.finished:
            return sensors_in(self.finished, self.channels, self.settings)
        return measure_sensors(self.channels, self.camera, self.psf, self.settings, threads)

    def localize(self, threads: int | None, client: Any, progress: Progress | None = None) -> Record:
        if self.finished:
            return self.finished
        with sharing(self.shared):
            return self.target.localize(
                self.channels if self.follow is None else self.movie.path,
                self.camera,
                self.psf,
                self.settings,
                threads,
                series=self.series,
                follow=self.follow,
                scheduler=client,
                progress=progress,
            )

    def blinks(self, channels: dict[str | int, Movie], threads: int | None) -> pd.DataFrame:
        """For the report's picture. What there is to warn of was said for the table."""
        with (
            sharing(self.shared),
            progress_bar("Fitting blinks for the picture") as progress,
            warnings.catch_warnings(action="ignore", category=PunctumWarning),
        ):
            settings = vars(replace(self.settings, blinks=True))
            return localize(channels, self.camera, self.psf, threads, progress=progress, **settings)


def claim_files(tasks: list[Task], *, is_whole_batch: bool) -> list[Task]:
    """Checks that no task would cost a file that is not its own, and returns them without the work that is done.

    A command that has nothing left to do is taken for a new one: it is refused, or with leave to overwrite runs again.
    """
    remaining = list(map(_without_finished_work, tasks))
    if is_whole_batch and all(task.finished and not task.needs_report for task in remaining):
        remaining = tasks
    for task in remaining:
        if not task.finished:
            task.target.check(task.request)
        if task.needs_report:
            task.report_files.claim(is_continued=bool(task.finished) or task.target.continues(task.request))
        elif not task.finished:
            task.report_files.check_removal()
    return remaining


def _without_finished_work(task: Task) -> Task:
    record = task.target.finished_record(task.request) if task.follow is None else None
    if record is None:
        return task
    return replace(task, finished=record, needs_report=task.needs_report and not task.report_files.is_finished)


def share_cameras(tasks: list[Task], threads: int | None) -> list[Task]:
    """Gives the movies of one camera and setting one measurement, and names those that disagree."""
    if len(tasks) < 2:
        return tasks
    shares = shares_of([partial(task.sensors, threads) for task in tasks])
    for task, share in zip(tasks, shares, strict=True):
        for objection in () if task.finished else share.objections:
            warnings.warn(PunctumWarning(f"{task.movie.path.name}: {objection}"), stacklevel=1)
    return [replace(task, shared=share.cameras) for task, share in zip(tasks, shares, strict=True)]


def shares_of(movies: list[Callable[[], list[Sensor]]]) -> list[Share]:
    """Takes for each movie a function that finds its sensors."""
    sensors = []
    with progress_bar("Measuring the camera") as progress:
        for find in movies:
            sensors.append(find())
            progress(len(sensors), len(movies))
    return share_out(sensors)


@contextmanager
def quietly_connected(scheduler: str | None) -> Iterator[Any]:
    """Is like `connect`. Dask would log tracebacks of what it also raises."""
    with ExitStack() as stack:
        if scheduler:
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable(logging.ERROR)
        yield stack.enter_context(connect(scheduler))


def run_batch(tasks: list[Task], unopened: list[Message], *, scheduler: str | None, threads: int | None) -> None:
    """Runs all the tasks. A bad movie does not cost the others: its error is raised at the end, with the `unopened`."""
    failures = unopened.copy()
    try:
        with _started(tasks, scheduler, threads) as results:
            for task, result in zip(tasks, results, strict=True):
                try:
                    with task.movie:
                        _announce(task, result())
                    _finish_report(task, threads)
                except (PunctumError, OSError, MemoryError) as error:
                    is_alone = len(tasks) + len(unopened) == 1
                    if is_alone or isinstance(error, DiskFull | ConnectionError):  # the others would fail likewise
                        raise
                    failures.append(Message(task.movie.path.name, ": ", explained(error)))
    except KeyboardInterrupt:
        kept = [text_of(task.target.kept) for task in tasks if task.target.kept]
        print("; ".join(["stopped", *kept]), file=sys.stderr)
        raise
    if failures:
        lines = [part for failure in failures for part in ("\n", failure)]
        raise InputError(*lines[1:])


@contextmanager
def _started(tasks: list[Task], scheduler: str | None, threads: int | None) -> Iterator[list[Callable[[], Record]]]:
    """Yields a function for each task, which returns once its table is written."""
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(_MOVIES_AT_ONCE)
        stack.callback(pool.shutdown, cancel_futures=True)
        client = stack.enter_context(quietly_connected(scheduler))  # closing it ends the pool's work
        if client and len(tasks) > 1:
            yield [pool.submit(copy_context().run, task.localize, threads, client).result for task in tasks]
        else:
            yield [partial(_with_progress, task, threads, client) for task in tasks]


def _with_progress(task: Task, threads: int | None, client: Any) -> Record:
    with progress_bar(task.movie.path.name) as progress:
        return task.localize(threads, client, progress)


def _announce(task: Task, record: Record) -> None:
    print(text_of(summarize(record)))
    if task.target.resumed:
        print(f"  resumed  after {task.target.resumed:,} frames")
    verb = "had" if task.finished else "wrote"
    print(f"  {verb:9}{task.target.path}", flush=True)


def _is_crowd_of_frames(record: Record) -> bool:
    is_crowded = any(own["measured"].get("crowded") for own in record.get("channels", [record]))
    return is_crowded and not record["settings"].get("blinks")


def _finish_report(task: Task, threads: int | None) -> None:
    if not task.finished:
        task.report_files.remove_earlier()
    if task.needs_report:
        channels = open_channels(task.movie.path, growing=True, **task.series.choices)  # one that is followed changes
        first_channel = next(iter(channels.values()))
        table = read(task.target.path)
        blinks = task.blinks(channels, threads) if _is_crowd_of_frames(record_of(table)) else None
        task.report_files.write(table, first_channel, threads=threads, blinks=blinks)
    elif not task.finished:
        for line in task.report_files.describe_leftovers():
            print(line)
