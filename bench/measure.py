"""Timing, and the rows and tables that benchmarks report."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """One program on one task. The table compares each row's time with that of the task's first row."""

    task: str
    program: str
    seconds: float
    items: int = 0
    """What the task handles (spots, frames, rows), if a rate is wanted."""
    accuracy: str = ""
    megabytes: float | None = None
    """How far a call raises the resident memory, or a command's whole peak."""
    unit: str = ""
    """Of the items. Only tasks that have one enter the summary."""
    route: str = "Python"
    """Or "C++" or "command"."""


@dataclass(frozen=True)
class Table:
    """Results that do not fit in a `Row`. They are printed after the rows, as Markdown."""

    title: str
    lines: list[dict[str, str]]
    """Each line's cells, by the heads of the columns."""


@contextmanager
def one_core() -> Iterator[None]:
    """Pins this thread, and the threads and processes that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def best_time(
    call: Callable[[], T], repeats: int = 5, budget: float = 3, clock: Callable[[], float] = time.process_time
) -> tuple[float, T]:
    """The shortest of up to `repeats` runs, and the last result. No run starts after `budget` seconds."""
    times: list[float] = []
    while not times or (len(times) < repeats and sum(times) < budget):
        result = None  # its memory can serve the next run
        start = clock()
        result = call()
        times.append(clock() - start)
    return min(times), result
