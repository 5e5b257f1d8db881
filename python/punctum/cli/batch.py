"""Localizing several movies in one command."""

import logging
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from punctum.cli.messages import text_of
from punctum.cli.progress import progress_bar
from punctum.errors import InputError
from punctum.io.movies import Movie
from punctum.io.tables import read, unfinished
from punctum.localization.scheduler import connect
from punctum.localization.summary import summarize
from punctum.pipelines import Target
from punctum.tables.record import Record

if TYPE_CHECKING:
    from punctum.cli.report_files import ReportFiles

_MOVIES_AT_ONCE = 4  # on a cluster, whose workers would else wait while a movie is measured or its table written


@dataclass(frozen=True, kw_only=True)
class Task:
    """One movie of a batch, and what is to be made of it."""

    movie: Movie
    target: Target
    work: Callable[..., Record]
    """`target.localize`, with all but the scheduler and the progress filled in."""
    reopen: Callable[[], dict[str | int, Movie]]
    """Returns the movie's channels as they are now, since one that is followed changes."""
    report: "ReportFiles | None"


def run_batch(tasks: list[Task], *, scheduler: str | None, threads: int | None) -> None:
    """Runs all the tasks. A bad movie does not cost the others: its error is raised at the end."""
    done = []
    failures = []
    try:
        with _started(tasks, scheduler) as results:
            for task, result in zip(tasks, results, strict=True):
                try:
                    with task.movie:
                        _announce(task.target, result())
                    done.append(task.target)
                    _write_report(task, threads)
                except InputError as error:
                    failures.append(error.about(task.movie.path.name) if len(tasks) > 1 else error)
    except KeyboardInterrupt:
        kept = [text_of(task.target.kept) for task in tasks if task.target.kept]
        print("; ".join(["stopped", *kept]), file=sys.stderr)
        raise

    # While any movie is unfinished, the others must stay marked as finished, for the same command to resume.
    if not any(unfinished.pieces_in(task.target.folder) for task in tasks):
        for target in done:
            target.tidy()
    if failures:
        lines = [part for failure in failures for part in ("\n", failure)]
        raise InputError(*lines[1:])


@contextmanager
def _started(tasks: list[Task], scheduler: str | None) -> Iterator[list[Callable[[], Record]]]:
    """Yields a function for each task, which returns once its table is written."""
    with ExitStack() as stack:
        if scheduler:  # Dask logs tracebacks of what it also raises
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable(logging.ERROR)
        pool = ThreadPoolExecutor(_MOVIES_AT_ONCE)
        stack.callback(pool.shutdown, cancel_futures=True)
        client = stack.enter_context(connect(scheduler))  # closing it ends the pool's work
        if client and len(tasks) > 1:
            yield [pool.submit(task.work, scheduler=client).result for task in tasks]
        else:
            yield [partial(_with_progress, task, client) for task in tasks]


def _with_progress(task: Task, client: Any) -> Record:
    with progress_bar(task.movie.path.name) as progress:
        return task.work(scheduler=client, progress=progress)


def _announce(target: Target, record: Record) -> None:
    print(text_of(summarize(record)))
    if target.resumed:
        print(f"  resumed  after {target.resumed:,} frames")
    verb = "had" if target.was_finished else "wrote"
    print(f"  {verb:9}{target.path}", flush=True)


def _write_report(task: Task, threads: int | None) -> None:
    if task.report is None or task.report.is_finished:
        return
    table = read(task.target.path)
    first_channel = next(iter(task.reopen().values()))
    task.report.write(table, first_channel, threads=threads)
