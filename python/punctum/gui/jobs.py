"""Work in the background, and the warnings that work raises. No Qt."""

import atexit
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from punctum.support.types import Progress

_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


class Cancelled(Exception):
    """Raised by a job's `progress` once the user has cancelled. Work that catches it may return what it has."""


class Job:
    """Runs ``work(progress)`` on a thread of its own. Its attributes may be read from any thread."""

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        self.count: tuple[int, int | None] = (0, None)
        self.notes: list[str] = []
        self.result: Any = None
        self.error: Exception | None = None
        self.cancelled = False
        self._told = False
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        _running.add(self)
        self.thread.start()

    @property
    def wanted(self) -> bool:
        """Whether the result counts: the job was not cancelled, or knew that it was and returned all the same."""
        return not self.cancelled or (self._told and not isinstance(self.error, Cancelled))

    def outcome(self) -> Any:
        """Waits for the result, which is None after an error."""
        self.thread.join()
        return self.result

    def _progress(self, done: int, total: int | None = None) -> None:
        self.count = done, total
        if self.cancelled:
            self._told = True
            raise Cancelled

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            with noting(self.notes):
                self.result = work(self._progress)
        except Exception as error:
            self.error = error
        finally:
            _running.discard(self)


_running: set[Job] = set()


@atexit.register
def _finish() -> None:
    """Gives a file that is being written the time to become whole, and the core the time to leave its loops."""
    for job in list(_running):
        job.cancelled = True
        job.thread.join(30)


class _Router:
    """Stands in for `warnings.showwarning`. `catch_warnings` would not do: it is one state for all threads."""

    def __init__(self) -> None:
        self._otherwise = warnings.showwarning

    def __call__(self, message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if (notes := _notes.get()) is None or category is not UserWarning:
            self._otherwise(message, category, *place, **more)
        elif str(message) not in notes:
            notes.append(str(message))


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """Adds to `notes` the warnings that the library raises on this thread."""
    if not isinstance(warnings.showwarning, _Router):
        warnings.showwarning = _Router()
    warnings.filterwarnings("always", category=UserWarning, module=r"punctum\b")
    token = _notes.set(notes)
    try:
        yield
    finally:
        _notes.reset(token)


def sentence(error: BaseException) -> str:
    """An error in one line. One that the library does not raise on purpose is named by its type."""
    text = " ".join(str(error).split())
    if isinstance(error, MemoryError):
        return f"There is not enough memory for this. {text}".strip()
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return text if isinstance(error, ValueError | TypeError | OSError) else f"Unexpected {type(error).__name__}: {text}"
