"""Watching a movie that is still being written."""

import bisect
import glob
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from punctum import _checks
from punctum.channels.layout import open_channels, parts_of
from punctum.channels.runs import ChannelRuns, as_recorded
from punctum.io.movies import Movie
from punctum.io.output import stamp
from punctum.localization import Run
from punctum.pipelines.warm_up import WarmUp

_POLL_SECONDS = 1.0
_BLANKS = 3  # frames of zeros in a row; fewer are frames that the camera dropped


def follow_runs(
    path: Any, choices: dict[str, Any], wait: float, start: "partial[Run | ChannelRuns]"
) -> Iterator[Run | ChannelRuns]:
    """Yields the run whenever it has more frames to do. `start` is `start_run` with all but the movie filled in."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"movie={path!r:.60} must be a path, to be followed")
    if start.keywords.get("frames") is not None:
        raise ValueError("a movie that is followed is localized whole; leave out frames (--frames)")
    job, warm_up, layout = None, None, None
    for channels, ready in watch(Path(path), choices, wait):
        shape = next(iter(channels.values())).shape[1:]
        parts = parts_of(channels, start.keywords["split"])
        if warm_up is None or layout != (list(channels), shape):  # some programs describe their channels only later
            job, layout = None, (list(channels), shape)
            given = (start.keywords.get(name) for name in ("camera", "psf", "measure_on"))
            warm_up = WarmUp(shape, [channel for channel, _ in parts], *given)
        if job is None and (job := warm_up.settle(ready, partial(start, channels))) is None:
            continue
        for run, (channel, movie) in zip(job.runs, parts, strict=True):
            run.source.extend(as_recorded(channel, movie), channel.frames_among(ready))
        yield job


def watch(path: Path, choices: dict[str, Any], wait: float) -> Iterator[tuple[dict[str | int, Movie], int]]:
    """Yields the channels and how many of their frames are surely written, whenever the movie changes.

    It ends when nothing has changed for `wait` seconds. Until then, the movie may be absent or unreadable.
    """
    wait = _checks.number("follow (--wait)", wait, above=0)
    path, seen, changed = path.expanduser(), None, time.monotonic()
    while True:
        began, channels, files, written = time.monotonic(), {}, [], 0
        with suppress(ValueError, OSError):
            channels = open_channels(path, growing=True, **choices)
            files = [file for movie in channels.values() for file in movie.files[-2:]]
            written = min(map(_written, channels.values()))
        state = written, _stamps(path, files)
        looked = time.monotonic() - began
        if state != seen:
            seen, changed = state, time.monotonic()
            if written:
                yield channels, written
        elif began - changed >= wait:
            return
        time.sleep(min(max(_POLL_SECONDS, 4 * looked), wait / 4))  # a long movie takes a while to index


def _written(movie: Movie) -> int:
    """Some programs make the whole file first and fill it later, so zeros are no frames and the last may be half."""
    filled = bisect.bisect_left(range(len(movie)), True, key=lambda frame: not movie[frame : frame + _BLANKS].any())
    return max(filled - 1, 0)


def _stamps(path: Path, files: list[Path]) -> list[list[int]]:
    """Also of what may be a further part, since one that is still being written may not be readable yet."""
    stem, dot, ending = map(glob.escape, path.name.partition("."))
    with suppress(OSError):
        parts = path.iterdir() if path.is_dir() else path.parent.glob(f"{stem}_*{dot}{ending}")
        return list(map(stamp, [path, *files, *sorted(parts)]))
    return []
