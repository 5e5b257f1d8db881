"""Spreading a run's frames over a Dask cluster."""

import math
import pickle
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice
from typing import Any

from punctum import __version__
from punctum.io.movies import Movie
from punctum.localization.localizer import Block, Localizer
from punctum.localization.run import Run, Supply
from punctum.localization.source import Source

_TASK_PIXELS = 2**22, 2**26  # at most about a tenth of a second of one core
_TASKS_PER_THREAD = 3  # under way at once; more would only pile up rows in memory
_CONNECT_SECONDS = 10


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A `distributed.Client` for an address. One that is given is left open, and None stays None."""
    if scheduler is None:
        yield None
        return
    try:
        import distributed
    except (ImportError, OSError) as error:
        raise ValueError(f"a scheduler needs the dask extra: pip install 'punctum[dask]' ({error})") from error
    try:
        if isinstance(scheduler, distributed.Client):
            yield scheduler
        elif isinstance(scheduler, str) and scheduler.strip():
            distributed.comm.get_address_host_port(scheduler)  # a client with a malformed address is slow to close
            with distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False) as client:  # type: ignore[no-untyped-call]
                yield client
        else:
            raise TypeError(f"scheduler={scheduler!r:.60} must be an address such as tcp://HOST:8786, or a Client")
    except (distributed.KilledWorker, distributed.CancelledError) as error:
        raise OSError(f"the cluster gave up: {' '.join(str(error).split())}") from error


@contextmanager
def supplier(scheduler: Any) -> Iterator[Supply]:
    """Blocks from the cluster or, without one, from this process."""
    with connect(scheduler) as client:
        yield Run.blocks if client is None else partial(_blocks, client)


def _blocks(client: Any, run: Run) -> Iterator[Block]:
    """Workers read their own frames, and Dask repeats the tasks of one that dies."""
    source, stop = run.source, run.stop
    if not isinstance(source.stored, Movie) or stop is None:
        raise ValueError("a cluster's workers read their own frames, so the movie must be a file, not an array")
    window = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
    fewest, most = (max(pixels // math.prod(source.frame_shape), 1) for pixels in _TASK_PIXELS)
    step = min(max((stop - run.position) // window, fewest), most)
    # A task, and not scattered data, so that it outlives the worker that holds it.
    job = client.submit(_Job, pickle.dumps((run.localizer, source)), __version__, pure=False)
    tasks = (
        client.submit(_localize, job, first, min(first + step, stop), pure=False)
        for first in range(run.position, stop, step)
    )
    pending = deque(islice(tasks, window))
    while pending:
        block: Block = pending.popleft().result()
        pending.extend(islice(tasks, 1))
        yield block


class _Job:
    """Travels as bytes, so that only the workers open the movie, each once, and a failure comes back as an error."""

    def __init__(self, packed: bytes, version: str) -> None:
        self._packed, self._version = packed, version

    def __reduce__(self) -> tuple[Any, ...]:
        return _Job, (self._packed, self._version)

    @cached_property
    def parts(self) -> tuple[Localizer, Source]:
        if self._version != __version__:
            raise ValueError(f"a worker has punctum {__version__}, and the client {self._version}; install one on all")
        localizer, source = pickle.loads(self._packed)
        return localizer, source


def _localize(job: _Job, start: int, stop: int) -> Block:
    """On one thread, since Dask runs a task on each of a worker's."""
    localizer, source = job.parts
    return Block.join([localizer(frames, first, 1) for first, frames in source.blocks(start, stop, 1)])
