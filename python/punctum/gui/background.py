"""Work on another thread, and the warnings that work raises. This module loads no Qt."""

import atexit
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from punctum.errors import PunctumWarning
from punctum.support.types import Progress

_PATIENCE_AT_EXIT = 30  # seconds for each task; longer would look like a hang

Listener = Callable[[Warning | str], object]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_running: set["BackgroundTask"] = set()


class Cancelled(Exception):
    """Raised by a task's `progress` once the user has cancelled. Work that catches it may return what it has."""


class BackgroundTask:
    """Runs ``work(progress)`` on a thread of its own. Its attributes may be read from any thread."""

    def __init__(self, work: Callable[[Progress], Any]) -> None:
        self.count: tuple[int, int | None] = (0, None)
        self.warnings: list[Warning | str] = []
        self.result: Any = None
        self.error: Exception | None = None
        self.is_cancelled = False
        self._has_seen_cancel = False
        self.thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        _running.add(self)
        self.thread.start()

    @property
    def is_wanted(self) -> bool:
        """Whether the result counts: the task was not cancelled, or knew that it was and returned all the same."""
        if not self.is_cancelled:
            return True
        return self._has_seen_cancel and not isinstance(self.error, Cancelled)

    def outcome(self) -> Any:
        """Waits for the result, which is None after an error."""
        self.thread.join()
        return self.result

    def _progress(self, done: int, total: int | None = None) -> None:
        self.count = done, total
        if self.is_cancelled:
            self._has_seen_cancel = True
            raise Cancelled

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            with warnings_to(self.warnings.append):
                self.result = work(self._progress)
        except Exception as error:
            self.error = error
        finally:
            _running.discard(self)


@atexit.register
def _finish() -> None:
    """Gives a file that is being written the time to become whole, and the core the time to leave its loops."""
    for task in list(_running):
        task.is_cancelled = True
        task.thread.join(_PATIENCE_AT_EXIT)


class _Router:
    """Stands in for `warnings.showwarning`. `catch_warnings` would not do: it is one state for all threads."""

    def __init__(self) -> None:
        self._otherwise = warnings.showwarning

    def __call__(self, message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        listener = _listener.get()
        is_for_users = category is UserWarning or issubclass(category, PunctumWarning)
        if listener is not None and is_for_users:
            listener(message)
        else:
            self._otherwise(message, category, *place, **more)


@contextmanager
def warnings_to(listener: Listener) -> Iterator[None]:
    """Passes to `listener` the warnings that the library raises on this thread."""
    if not isinstance(warnings.showwarning, _Router):
        warnings.showwarning = _Router()
    warnings.filterwarnings("always", category=UserWarning, module=r"punctum\b")
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
