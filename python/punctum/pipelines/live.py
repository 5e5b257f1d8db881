"""Localizing frames as a camera delivers them."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from punctum import _checks
from punctum.camera import Camera
from punctum.channels.layout import Channel, Split, open_channels
from punctum.channels.runs import ChannelRuns, start_run
from punctum.channels.views import view
from punctum.io.movies import MovieInfo
from punctum.localization import Run
from punctum.localization.localizer import join
from punctum.localization.source import Frames, Source
from punctum.pipelines.warm_up import WarmUp
from punctum.psf import Psf

_SETTINGS = "free", "region", "false_rate", "box", "overlap", "check_camera"
_BLANK_FRAMES = 1000  # they take no memory, and every channel has one of them


class Live:
    """Takes a camera's frames one by one, or several at a time, and returns their rows at once.

    The arguments are those of `localize` but for `frames`, `scheduler` and `progress`, and the rows are the same given
    the same `measure_on`. Without it, the first frames are held until they have shown whatever of the camera and the
    PSF is not given.

    Attributes
    ----------
    frames : int
        How many were fed.
    measure_on : int, movie or None
        As given or, once rows come, the number of frames that it took.
    """

    def __init__(
        self,
        camera: Camera | Sequence[Camera | None] | None = None,
        psf: Psf | Sequence[Psf | None] | None = None,
        threads: int | None = None,
        *,
        split: Split | None = None,
        measure_on: Any = None,
        **settings: Any,
    ) -> None:
        self.frames, self.measure_on = 0, measure_on
        self._camera, self._psf, self._split = camera, psf, split
        self._settings = settings | {"threads": threads}
        self._held: list[Frames] = []
        self._frame_shape: tuple[int, ...] | None = None
        self._job: Run | ChannelRuns | None = None
        if unknown := settings.keys() - set(_SETTINGS):
            raise TypeError(f"Live takes no {min(unknown)}=; its other settings are {', '.join(_SETTINGS)}")
        self._no_rows = pd.DataFrame()
        if isinstance(measure_on, Real):
            _checks.whole("measure_on", measure_on, 1)
        elif measure_on is not None:
            earlier, *others = open_channels(measure_on).values()
            if others:
                raise ValueError(
                    f"measure_on has {1 + len(others)} channels, and Live takes the frames of one; make a Live for "
                    "each, with measure_on=open_movie(path, channel=...)"
                )
            source = Source(earlier)
            self._frame_shape = source.frame_shape
            self._begin(self._start(source.stored))

    def feed(self, frames: Any) -> pd.DataFrame:
        """The rows of one frame, or of a stack of them. The camera's buffer may be reused afterwards.

        While the first frames are held, there are no rows; theirs come with those of the frame that ends the wait.
        """
        pixels = _checks.pixels("frames", frames)
        if (
            pixels.ndim not in (2, 3)
            or not pixels.size
            or pixels.shape[-2:] != (self._frame_shape or pixels.shape[-2:])
        ):
            sides = ", ".join(map(str, self._frame_shape or ("rows", "columns")))
            raise ValueError(f"frames has shape {pixels.shape}, but must be ({sides}), or a stack of such frames")
        pixels = pixels.reshape(-1, *pixels.shape[-2:])
        if self._job is not None:
            rows = self._rows(self._job, pixels, self.frames)
        else:
            self._held.append(pixels.copy())
            try:
                job = self._settle(self.frames + len(pixels))
                rows = self._no_rows.copy() if job is None else self._release(job)
            except BaseException:  # as if these frames had not come
                self._held.pop()
                raise
        self.frames, self._frame_shape = self.frames + len(pixels), pixels.shape[1:]
        return rows

    def finish(self) -> pd.DataFrame:
        """The rows of the frames that are still held, if the recording ended before the measurement."""
        if not self._held:
            return self._no_rows.copy()
        self.measure_on = self.frames
        return self._release(self._start(self.frames))

    @property
    def attrs(self) -> dict[str, Any]:
        """What was used, measured, kept and dropped so far, as in a table's attrs. Empty while frames are held."""
        return {} if self._job is None else self._job.attrs

    def _start(self, measure_on: Any) -> Run | ChannelRuns:
        movie = np.concatenate(self._held) if self._held else measure_on
        job = start_run(movie, self._split, self._camera, self._psf, measure_on=measure_on, **self._settings)
        for run in job.runs:  # the record is of the frames that are fed, not of those that were measured
            run.source.name, run.source.info, run.source.length = None, MovieInfo(), 0
        return job

    def _settle(self, available: int) -> Run | ChannelRuns | None:
        if not self.frames:  # a run on blank frames checks the settings and tells the columns
            blank = np.broadcast_to(np.uint16(0), (_BLANK_FRAMES, *self._held[0].shape[1:]))
            trial = start_run(blank, self._split, self._camera, self._psf, measure_on=1, **self._settings)
            self._learn_columns(trial)
            self._warm_up = WarmUp(blank.shape[1:], _channels(trial), self._camera, self._psf, self.measure_on)
        if (job := self._warm_up.settle(available, self._start)) is not None:
            self.measure_on = self._warm_up.measure_on
        return job

    def _learn_columns(self, job: Run | ChannelRuns) -> None:
        self._no_rows = pd.DataFrame(job.runs[0].rows(job.runs[0].source.read(0, 0), 0))

    def _begin(self, job: Run | ChannelRuns) -> None:
        for run in job.runs:
            for doubt in run.doubts():
                warnings.warn(doubt, stacklevel=3)
        self._learn_columns(job)
        self._job, self._held = job, []

    def _release(self, job: Run | ChannelRuns) -> pd.DataFrame:
        rows = self._rows(job, np.concatenate(self._held), 0)
        self._begin(job)
        return rows

    def _rows(self, job: Run | ChannelRuns, frames: Frames, first: int) -> pd.DataFrame:
        blocks = []
        for channel, run in zip(_channels(job), job.runs, strict=True):
            before = channel.frames_among(first)
            own = frames[channel.first + before * channel.every - first :: channel.every]
            own = view(own, 0, 1, channel.region, "") if channel.region else own
            blocks.append(run.block_of(own, before))
        chunks = []
        for run, block in zip(job.runs, blocks, strict=True):
            chunks.append(run.record(block))
            run.source.length = run.position
        return pd.DataFrame(chunks[0] if len(chunks) == 1 else join(chunks), copy=False)


def _channels(job: Run | ChannelRuns) -> list[Channel]:
    return job.channels if isinstance(job, ChannelRuns) else [Channel(0)]
