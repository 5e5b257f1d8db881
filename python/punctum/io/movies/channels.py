"""Where in a recording each channel is."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from punctum.errors import Argument, ChoiceNeeded, InputError, InputTypeError
from punctum.io.movies.opening import open_movie
from punctum.io.movies.views import Window, view
from punctum.support import checks
from punctum.tables.record import ChannelRecord

_FORMS = (
    "left-right, top-bottom, left-right-mirrored, top-bottom-mirrored or alternating, or a channel such as "
    "red:region=0,0,256,512:frames=1/2:mirror=x"
)


@dataclass(frozen=True)
class Channel:
    """A part of a movie. Its positions count from its own corner, after mirroring, and its frames from its first.

    Parameters
    ----------
    name : str or int
    region : (x, y, width, height), optional
        In pixels. By default the whole frame.
    first, every : int
        It has the movie's frames ``first::every``.
    mirror : {"", "x", "y", "xy"}
        The axes along which it is reversed.
    """

    name: str | int
    region: Window | None = None
    first: int = 0
    every: int = 1
    mirror: str = ""

    def __post_init__(self) -> None:
        checks.whole("first", self.first, 0)
        checks.whole("every", self.every, 1)
        checks.choice("mirror", self.mirror, ("", "x", "y", "xy"))
        if self.region is not None:
            if np.shape(self.region) != (4,):
                raise InputError(Argument("region", self.region), " must be (x, y, width, height) in pixels")
            object.__setattr__(self, "region", tuple(checks.whole("region", side, 0) for side in self.region))

    def frames_among(self, count: int) -> int:
        """How many of the movie's first `count` frames it has."""
        return len(range(self.first, count, self.every))

    def view(self, movie: Any) -> Any:
        """This channel as a movie of its own. Nothing is read or copied."""
        length, rows, columns = _shape(movie)
        region = self.region or (0, 0, columns, rows)
        x, y, width, height = region
        if not (0 < width <= columns - x and 0 < height <= rows - y):
            raise InputError(
                f"channel {self.name} has region={region}, which does not lie within a frame {columns} pixels wide "
                f"and {rows} high"
            )
        if self.first >= length:
            raise InputError(f"channel {self.name} starts at frame {self.first}, and the movie has {length}")
        if self == Channel(self.name):
            return movie
        return view(movie, first=self.first, every=self.every, region=region, mirror=self.mirror)

    def as_recorded(self, movie: Any) -> Any:
        """Returns its pixels without the mirroring: as the sensor has them, and as a calibration knows them."""
        unmirrored = replace(self, mirror="")
        return movie if unmirrored == Channel(self.name) else unmirrored.view(movie)

    def mirrored(self, region: Window, frame_shape: tuple[int, int]) -> Window:
        """Where a region of this channel lies in the pixels as recorded, or the other way round."""
        x, y, width, height = region
        if "x" in self.mirror:
            x = frame_shape[1] - x - width
        if "y" in self.mirror:
            y = frame_shape[0] - y - height
        return x, y, width, height

    @classmethod
    def from_record(cls, record: ChannelRecord) -> "Channel":
        fields: dict[str, Any] = dict(record)
        return cls(**fields)

    def describe(self) -> ChannelRecord:
        region = list(self.region) if self.region else None
        return {"name": self.name, "region": region, "first": self.first, "every": self.every, "mirror": self.mirror}


Split = str | Channel | Sequence[str | Channel]


def split_movie(movie: Any, split: Split | None = None) -> dict[str | int, Any]:
    """A lazy movie for each channel, by name. The arguments are those of `localize`."""
    return {channel.name: channel.view(whole) for channel, whole in parts_of(open_channels(movie), split)}


def open_channels(movie: Any, **choices: Any) -> dict[str | int, Any]:
    """A movie for each channel of a file, by its name or else its number. `choices` are those of `open_movie`."""
    if not isinstance(movie, str | os.PathLike):
        return movie if isinstance(movie, dict) else {0: movie}
    try:
        return {0: open_movie(movie, **choices)}
    except ChoiceNeeded as need:
        if need.argument != Argument("channel"):
            raise
        return {name: open_movie(movie, **choices | {"channel": name}) for name in need.choices}


def parts_of(movies: dict[str | int, Any], split: Split | None) -> list[tuple[Channel, Any]]:
    """Each channel, with the movie that it is a part of."""
    if not movies:
        raise InputError(Argument("movie"), " has no channels")
    if not split:
        return [(Channel(name), movie) for name, movie in movies.items()]
    if isinstance(split, str | Channel):
        items: Sequence[str | Channel] = [split]
    elif isinstance(split, Collection):
        items = split
    else:
        raise InputTypeError(Argument("split", split), f" must be {_FORMS}")
    parts = []
    for name, movie in movies.items():
        for item in items:
            channels = [item] if isinstance(item, Channel) else channels_of(item, _shape(movie))
            if len(movies) > 1:
                channels = [replace(channel, name=f"{name} {channel.name}") for channel in channels]
            parts += [(channel, movie) for channel in channels]

    given = Argument("split", split)
    if len(items) > 1 and len(parts) > len(items) * len(movies):
        raise InputError(given, " combines layouts; name each channel, as in red:region=0,0,256,512:frames=1/2")
    if len({str(channel.name) for channel, _ in parts}) < len(parts):
        raise InputError(given, " gives two channels one name")
    if len({channel.every for channel, _ in parts}) > 1:
        raise InputError(given, " must give all channels the same step in frames, so that they keep time")
    return parts


def _shape(movie: Any) -> tuple[int, int, int]:
    shape: tuple[int, ...] = getattr(movie, "shape", ())
    if len(shape) != 3:
        raise InputError("a movie that is split into channels must be a file, or an array of (frames, rows, columns)")
    return shape[0], shape[1], shape[2]


def channels_of(text: str, shape: tuple[int, int, int]) -> list[Channel]:
    """Returns the channels of a named layout, or the one channel that `text` spells out."""
    checks.instance("split", text, str, "'left-right'")
    _, rows, columns = shape
    layout = text.strip().lower()
    is_mirrored = layout.endswith("-mirrored")
    if layout.removesuffix("-mirrored") == "left-right":
        half = columns // 2
        return [
            Channel("left", (0, 0, half, rows)),
            Channel("right", (columns - half, 0, half, rows), mirror="x" if is_mirrored else ""),
        ]
    if layout.removesuffix("-mirrored") == "top-bottom":
        half = rows // 2
        return [
            Channel("top", (0, 0, columns, half)),
            Channel("bottom", (0, rows - half, columns, half), mirror="y" if is_mirrored else ""),
        ]
    if layout == "alternating":
        return [Channel(first, first=first, every=2) for first in (0, 1)]
    return [_parse_channel(text)]


def _parse_channel(text: str) -> Channel:
    name, *fields = text.split(":")
    settings: dict[str, Any] = {}
    for field in fields:
        field = field.replace(" ", "").lower()
        if found := re.fullmatch(r"region=(\d+),(\d+),(\d+),(\d+)", field):
            settings["region"] = tuple(map(int, found.groups()))
        elif found := re.fullmatch(r"frames=(\d+)/(\d+)", field):
            settings["first"], settings["every"] = map(int, found.groups())
        elif found := re.fullmatch(r"mirror=(x|y|xy)", field):
            settings["mirror"] = found[1]
        else:
            raise InputError(Argument("split", text), f" has the part {field!r}, but must be {_FORMS}")
    if not name.strip() or not settings:
        raise InputError(Argument("split", text), f" must be {_FORMS}")
    return Channel(name.strip(), **settings)
