"""Localizing each channel of a movie on its own, into one table."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from punctum import _checks
from punctum.camera import Camera
from punctum.channels.layout import Channel, Split, open_channels, parts_of
from punctum.localization.localizer import Columns
from punctum.localization.run import Progress, Run, Supply, chunks_of, known_camera
from punctum.localization.source import Source

Parts = list[tuple[Channel, Any]]


def start_run(
    movie: Any, split: Split | None, camera: Any, psf: Any, threads: int | None, measure_on: Any = None, **settings: Any
) -> "Run | ChannelRuns":
    """The arguments are those of `localize`."""
    parts = parts_of(open_channels(movie), split)
    cameras, psfs = _for_each("camera", camera, len(parts)), _for_each("psf", psf, len(parts))
    samples = _samples(measure_on, parts, split)
    if len(parts) == 1 and not split:
        return Run(parts[0][1], cameras[0], psfs[0], threads, measure_on=samples[0], **settings)
    return ChannelRuns(parts, cameras, psfs, samples, threads, settings)


def as_recorded(channel: Channel, movie: Any) -> Any:
    """Pixels are fitted as the sensor has them, and as a calibration knows them. Only the results are mirrored."""
    plain = replace(channel, mirror="")
    return movie if plain == Channel(channel.name) else plain.view(movie)


class ChannelRuns:
    """A `Run` for each channel, with the methods of one. The rows come channel by channel."""

    def __init__(
        self,
        parts: Parts,
        cameras: list[Any],
        psfs: list[Any],
        samples: list[Any],
        threads: int | None,
        settings: dict[str, Any],
    ) -> None:
        self.channels = [channel for channel, _ in parts]
        self.runs: list[Run] = []
        for (channel, movie), camera, psf, sample in zip(parts, cameras, psfs, samples, strict=True):
            view, label = as_recorded(channel, movie), f"channel {channel.name}: "
            try:
                if isinstance(camera, Camera) and camera.maps and view is not movie:
                    camera = known_camera(camera, Source(movie))[0]
                    camera = camera.crop(*channel.region) if channel.region else camera
                own = settings | {"region": _mirrored(settings.get("region"), channel, getattr(view, "shape", ()))}
                self.runs.append(Run(view, camera, psf, threads, measure_on=sample, label=label, **own))
            except ValueError as error:
                raise ValueError(f"{label}{error}") from None
        labels = [channel.name for channel in self.channels]
        dtype = None if all(isinstance(name, int) for name in labels) else pd.CategoricalDtype(list(map(str, labels)))
        names = tuple(dict.fromkeys(name for run in self.runs for name in run.rows(run.source.read(0, 0), 0)))
        for index, (channel, run) in enumerate(zip(self.channels, self.runs, strict=True)):
            sides = dict(zip("yx", run.source.frame_shape, strict=True))
            mirrors = {axis: sides[axis] * run.camera.pixel_size for axis in channel.mirror}
            code = int(channel.name) if dtype is None else index
            run.localizer = replace(run.localizer, finish=_AsChannel(names, mirrors, code, dtype))

    def chunks(self, progress: Progress | None = None, supply: Supply | None = None) -> Iterator[Columns]:
        return chunks_of(self.runs, progress, supply)

    @property
    def attrs(self) -> dict[str, Any]:
        """The first channel's record with the counts of all, and under "channels" each one's own."""
        records = [
            run.attrs | {"channel": asdict(channel)} for channel, run in zip(self.channels, self.runs, strict=True)
        ]
        for record, channel in zip(records, self.channels, strict=True):
            record["settings"]["region"] = list(
                _mirrored(record["settings"]["region"], channel, record["movie"]["shape"])
            )
            record["channel"]["region"] = channel.region and list(channel.region)
        summaries = [record["summary"] for record in records]
        dropped = sum((Counter(summary["dropped"]) for summary in summaries), Counter[str]())
        whole = {name: value for name, value in records[0].items() if name != "channel"}
        whole["summary"] = {"kept": sum(summary["kept"] for summary in summaries), "dropped": dict(dropped)}
        return whole | {"channels": records}


@dataclass(frozen=True)
class _AsChannel:
    """Gives a channel's rows the columns of all: one that it lacks, such as z, is NaN."""

    names: tuple[str, ...]
    mirrors: dict[str, float]
    """The length of each axis that is reversed."""
    code: int
    dtype: pd.CategoricalDtype | None

    def __call__(self, columns: Columns) -> Columns:
        columns |= {axis: side - columns[axis] for axis, side in self.mirrors.items()}
        codes, missing = np.full(len(columns["x"]), self.code, np.int32), np.full(len(columns["x"]), np.nan, np.float32)
        label = codes if self.dtype is None else pd.Categorical.from_codes(codes, dtype=self.dtype)
        return {name: columns.get(name, missing) for name in self.names} | {"channel": label}


def _samples(measure_on: Any, parts: Parts, split: Split | None) -> list[Any]:
    """Each channel's share of the frames to measure on."""
    if measure_on is None:
        return [None] * len(parts)
    if isinstance(measure_on, Real):
        count = _checks.whole("measure_on", measure_on, 1)
        return [max(channel.frames_among(count), 1) for channel, _ in parts]
    others = parts_of(open_channels(measure_on), split)
    if len(others) != len(parts):
        raise ValueError(f"measure_on has {len(others)} channels, and the movie has {len(parts)}")
    return [as_recorded(*other) for other in others]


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
