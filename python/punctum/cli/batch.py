"""Localizing several movies in one command."""

import logging
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from punctum.cli.progress import progress_bar
from punctum.errors import InputError
from punctum.io.movies import Movie
from punctum.io.output import remove_partials
from punctum.io.tables import read, unfinished
from punctum.localization.scheduler import connect
from punctum.localization.summary import summarize
from punctum.pipelines import Target
from punctum.tables.record import Record

if TYPE_CHECKING:
    from punctum.cli.reports import Ending

_MOVIES_AT_ONCE = 4  # on a cluster, whose workers would else wait while a movie is measured or its table written


@dataclass(frozen=True)
class Task:
    movie: Movie
    target: Target
    work: Callable[..., Record]
    """`target.localize`, with all but the scheduler and the progress filled in."""
    reopen: Callable[[], dict[str | int, Movie]]
    """The movie's channels as they are now, since one that is followed changes."""


def run_batch(tasks: list[Task], scheduler: str | None, report: bool, threads: int | None, overwrite: bool) -> None:
    """One bad movie does not cost the others."""
    endings = [_ending(task.target, overwrite) if report else None for task in tasks]
    done, failures = [], []
    try:
        with ExitStack() as stack:
            if scheduler:  # Dask logs tracebacks of what it also raises
                stack.callback(logging.disable, logging.root.manager.disable)
                logging.disable(logging.ERROR)
            pool = ThreadPoolExecutor(_MOVIES_AT_ONCE)
            stack.callback(pool.shutdown, cancel_futures=True)
            client = stack.enter_context(connect(scheduler))  # closing it ends the pool's work
            results = [
                pool.submit(task.work, scheduler=client).result
                if client and len(tasks) > 1
                else partial(_with_progress, task, client)
                for task in tasks
            ]
            for task, result, ending in zip(tasks, results, endings, strict=True):
                try:
                    with task.movie:
                        _announce(task.target, result())
                    done.append(task.target)
                    if ending and ending.page not in ending.had:  # the page is written last
                        ending.write(read(task.target.path), next(iter(task.reopen().values())), threads)
                except InputError as error:
                    failures.append(error.about(task.movie.path.name) if len(tasks) > 1 else error)
    except KeyboardInterrupt:
        print("; ".join(["stopped", *filter(None, (task.target.kept for task in tasks))]), file=sys.stderr)
        raise
    if not any(unfinished.pieces_in(task.target.folder) for task in tasks):
        for target in done:
            target.tidy()
    if failures:
        lines = [part for failure in failures for part in ("\n", failure)]
        raise InputError(*lines[1:])


def _ending(target: Target, overwrite: bool) -> "Ending":
    from punctum.cli.reports import Ending

    ending = Ending(target.path, overwrite, resumed=target.is_finished)
    if target.is_finished:
        for path in ending.files:
            remove_partials(path)
    return ending


def _with_progress(task: Task, client: Any) -> Record:
    with progress_bar(task.movie.path.name) as progress:
        return task.work(scheduler=client, progress=progress)


def _announce(target: Target, record: Record) -> None:
    print(summarize(record))
    if target.resumed:
        print(f"  resumed  after {target.resumed:,} frames")
    print(f"  {'had' if target.was_finished else 'wrote':9}{target.path}", flush=True)
