"""Localizing each channel of a movie on its own, into one table."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from punctum.camera import Camera
from punctum.channels.layout import Channel, Split, open_channels, parts_of
from punctum.localization.run import Progress, Run, known_camera
from punctum.localization.source import Source


def start_run(
    movie: Any, split: Split | None, camera: Any, psf: Any, threads: int | None, **settings: Any
) -> "Run | ChannelRuns":
    """The arguments are those of `localize`."""
    parts = parts_of(open_channels(movie), split)
    cameras, psfs = _for_each("camera", camera, len(parts)), _for_each("psf", psf, len(parts))
    if len(parts) == 1 and not split:
        return Run(parts[0][1], cameras[0], psfs[0], threads, **settings)
    return ChannelRuns(parts, cameras, psfs, threads, settings)


class ChannelRuns:
    """A `Run` for each channel, with the methods of one. The rows come channel by channel."""

    def __init__(
        self,
        parts: list[tuple[Channel, Any]],
        cameras: list[Any],
        psfs: list[Any],
        threads: int | None,
        settings: dict[str, Any],
    ) -> None:
        # Pixels are fitted as the sensor has them, and as a calibration knows them. Only the results are mirrored.
        views = [replace(channel, mirror="").view(movie) for channel, movie in parts]
        self._channels = [channel for channel, _ in parts]
        self._runs: list[Run] = []
        for (channel, movie), view, camera, psf in zip(parts, views, cameras, psfs, strict=True):
            with _about(channel):
                if isinstance(camera, Camera) and camera.maps and view is not movie:
                    camera = known_camera(camera, Source(movie))[0]
                    camera = camera.crop(*channel.region) if channel.region else camera
                own = settings | {"region": _mirrored(settings.get("region"), channel, getattr(view, "shape", ()))}
                self._runs.append(Run(view, camera, psf, threads, **own))
        names = [channel.name for channel in self._channels]
        self._dtype = (
            None if all(isinstance(name, int) for name in names) else pd.CategoricalDtype(list(map(str, names)))
        )

    def chunks(self, progress: Progress | None = None) -> Iterator[dict[str, Any]]:
        """All have the same columns: one that a channel lacks, such as z, is NaN there."""
        done = [0] * len(self._runs)

        def stream(index: int) -> Iterator[dict[str, Any]]:
            def advance(frames: int, total: int | None) -> None:
                done[index] = frames
                if progress:
                    progress(sum(done), total and max(total * len(done), sum(done)))

            return self._runs[index].chunks(advance)

        streams = [stream(index) for index in range(len(done))]
        firsts = [_next(chunks, channel) or {} for chunks, channel in zip(streams, self._channels, strict=True)]
        names = list(dict.fromkeys(name for chunk in firsts for name in chunk))
        for index, (channel, run) in enumerate(zip(self._channels, self._runs, strict=True)):
            attrs, chunk = run.attrs, firsts[index]
            sides = dict(
                zip("yx", np.multiply(attrs["movie"]["shape"][1:], attrs["camera"]["pixel_size"]), strict=True)
            )
            while chunk:
                rows = len(chunk["frame"])
                chunk |= {axis: float(sides[axis]) - chunk[axis] for axis in channel.mirror}
                label = (
                    np.full(rows, channel.name, np.int32)
                    if self._dtype is None
                    else pd.Categorical.from_codes(np.full(rows, index), dtype=self._dtype)
                )
                missing = np.full(rows, np.nan, chunk["x"].dtype)
                yield {name: chunk.get(name, missing) for name in names} | {"channel": label}
                chunk = _next(streams[index], channel) or {}

    @property
    def attrs(self) -> dict[str, Any]:
        """The first channel's record with the counts of all, and under "channels" each one's own."""
        records = [
            run.attrs | {"channel": asdict(channel)} for channel, run in zip(self._channels, self._runs, strict=True)
        ]
        for record, channel in zip(records, self._channels, strict=True):
            record["settings"]["region"] = list(
                _mirrored(record["settings"]["region"], channel, record["movie"]["shape"])
            )
            record["channel"]["region"] = channel.region and list(channel.region)
        summaries = [record["summary"] for record in records]
        dropped = sum((Counter(summary["dropped"]) for summary in summaries), Counter[str]())
        whole = {name: value for name, value in records[0].items() if name != "channel"}
        whole["summary"] = {"kept": sum(summary["kept"] for summary in summaries), "dropped": dict(dropped)}
        return whole | {"channels": records}


def _for_each(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, list | tuple) else [value]
    if len(values) not in (1, count):
        raise ValueError(
            f"{name} is given {len(values)} times, and the movie's channels number {count}; give one, or one for each"
        )
    return values * (count // len(values))


def _mirrored(region: Any, channel: Channel, shape: Any) -> Any:
    if not channel.mirror or np.shape(region) != (4,):
        return region
    x, y, width, height = region
    return (
        shape[2] - x - width if "x" in channel.mirror else x,
        shape[1] - y - height if "y" in channel.mirror else y,
        width,
        height,
    )


def _next(chunks: Iterator[dict[str, Any]], channel: Channel) -> dict[str, Any] | None:
    with _about(channel):
        return next(chunks, None)


@contextmanager
def _about(channel: Channel) -> Iterator[None]:
    """Names the channel in errors and warnings."""
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    except ValueError as error:
        raise ValueError(f"channel {channel.name}: {error}") from None
    for warning in caught or ():
        warnings.warn(f"channel {channel.name}: {warning.message}", warning.category, stacklevel=3)
