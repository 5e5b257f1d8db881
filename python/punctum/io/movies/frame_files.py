"""Movies with one TIFF for each image, whose names give their order."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import tifffile

from punctum.errors import InputError
from punctum.io.beside import find
from punctum.io.movies.images import JoinedImages
from punctum.io.movies.info import MovieInfo, overlay
from punctum.io.movies.micromanager_settings import Json, planned_sizes, read_sidecar, settings, tags_in
from punctum.io.movies.recording import Recording
from punctum.io.movies.tiff import read_tiff
from punctum.io.movies.tiff_pages import PageFormats, TiffPages, scan
from punctum.support.types import Indices

_MICRO_MANAGER_1 = re.compile(r"img_(\d{9})_(.*)_(\d{3})")  # time, the channel's name, z
_LABELS = {
    **dict.fromkeys(["t", "time", "frame"], "time"),
    **dict.fromkeys(["c", "ch", "channel", "w"], "channel"),
    **dict.fromkeys(["pos", "position", "xy", "s"], "position"),
    "z": "z",
}
_CLOCKS = {4: "%H%M", 6: "%H%M%S", 9: "%H%M%S%f", 12: "%y%m%d%H%M%S", 14: "%Y%m%d%H%M%S", 17: "%Y%m%d%H%M%S%f"}
"""How a time of day is written with so many digits."""


def name_pattern(path: Path) -> str:
    """What the names of the frames of one movie have in common."""
    return "img_" if _MICRO_MANAGER_1.fullmatch(path.stem) else re.sub(r"\d+", "0", path.stem.lower())


def read_frames(paths: Sequence[Path]) -> Recording | None:
    """Reads files of one name pattern, in numeric order. Returns None if they are movies themselves."""
    if "_mmstack" in paths[0].name.lower():
        return None
    parts = _single_pages(paths)
    if parts is None:
        return None
    if not parts:
        raise InputError("there is not one whole frame in it")

    sidecar = find(paths[0].parent, "metadata.txt")
    summary = read_sidecar(sidecar).summary if sidecar else {}
    names = {"channel": [str(name) for name in summary.get("ChNames") or ()]}
    if _MICRO_MANAGER_1.fullmatch(paths[0].stem):
        coordinates, names["channel"] = _micro_manager_1_places(paths, names["channel"])
    else:
        coordinates = _numbered_places(paths)
    folders = list(dict.fromkeys(path.parent for path in paths))
    if len(folders) > 1:
        coordinates["position"] = np.array([folders.index(path.parent) for path in paths])
        names["position"] = [folder.name for folder in folders]

    planned = planned_sizes(summary)
    images = JoinedImages(list(parts.values()))
    return Recording(
        images,
        coordinates={axis: values[list(parts)] for axis, values in coordinates.items()},
        planned={axis: max(planned.get(axis, 1), int(values.max()) + 1) for axis, values in coordinates.items()},
        names=names,
        describe=lambda frames: _describe(images.files(frames)),
        sidecars=[sidecar] if sidecar and len(folders) == 1 else [],
    )


def _single_pages(paths: Sequence[Path]) -> dict[int, TiffPages] | None:
    """Returns the page of each file that is whole, by the file's number, or None if a file has several images."""
    formats: PageFormats = {}
    parts: dict[int, TiffPages] = {}
    for number, path in enumerate(paths):
        part = scan(path, formats)
        if not part:
            continue
        # A lone directory may stand for a whole stack, and the first file's description for a whole series.
        may_be_stack = not parts or path.stat().st_size > 2 * part.layout.nbytes
        if len(part) > 1 or (may_be_stack and len(_read_alone(path).images) > 1):
            return None
        parts[number] = part
    return parts


def _read_alone(path: Path) -> Recording:
    return read_tiff(path, all_positions=False)


def _micro_manager_1_places(paths: Sequence[Path], channels: list[str]) -> tuple[dict[str, Indices], list[str]]:
    times, names, slices = zip(*(_MICRO_MANAGER_1.findall(path.stem)[0] for path in paths), strict=True)
    channels = list(dict.fromkeys([*channels, *names]))
    places = {"time": map(int, times), "channel": map(channels.index, names), "z": map(int, slices)}
    return {axis: np.fromiter(values, np.int64) for axis, values in places.items()}, channels


def _numbered_places(paths: Sequence[Path]) -> dict[str, Indices]:
    """Coordinates from the numbers that change from name to name, and from the letters before them (c1, z004)."""
    labels = re.findall(r"([a-z]*)\d+", paths[0].stem.lower())
    numbers = map(_evenly_counted, zip(*(re.findall(r"\d+", path.stem) for path in paths), strict=True))
    changing = [(label, values) for label, values in zip(labels, numbers, strict=True) if len(set(values)) > 1]
    places = {_LABELS[label]: _from_zero(values) for label, values in changing if label in _LABELS}
    counters = [values for label, values in changing if label not in _LABELS]
    # A number that never repeats counts the files. Others beside it, such as a time of day, add nothing.
    running = [values for values in counters if len(set(values)) == len(paths)]
    if running:
        if "time" not in places:
            places["time"] = _count_within(places, running[-1]) if places else _from_zero(running[-1])
        return places
    if len(counters) == 1 and "time" not in places:
        return places | {"time": _from_zero(counters[0])}
    return places | {f"number {i + 1} in the names": _from_zero(values) for i, values in enumerate(counters)}


def _evenly_counted(digits: Sequence[str]) -> list[int]:
    """The numbers; or milliseconds, if all are times of day, among which 120100 follows 120059 without a gap."""
    numbers = [int(text) for text in digits]
    width = len(digits[0])
    starts_as_a_counter = min(numbers) <= 1
    if starts_as_a_counter or width not in _CLOCKS or any(len(text) != width for text in digits):
        return numbers
    try:
        times = {text: datetime.strptime(text, _CLOCKS[width]) for text in dict.fromkeys(digits)}
    except ValueError:
        return numbers
    if any(not time.strftime(_CLOCKS[width]).startswith(text) for text, time in times.items()):
        return numbers  # the parser also takes fields of one digit, and leap seconds
    milliseconds = [(times[text] - datetime.min) // timedelta(milliseconds=1) for text in digits]
    return min(milliseconds, numbers, key=_kinds_of_steps)  # a counter that goes by 50 only looks like a clock


def _kinds_of_steps(numbers: Sequence[int]) -> int:
    return len(np.unique(np.diff(np.unique(numbers))))


def _from_zero(numbers: Sequence[int]) -> Indices:
    """Ranks of the numbers; but where most go by one step, a gap is kept, because files are missing."""
    unique, ranks = np.unique(numbers, return_inverse=True)
    steps = np.diff(unique)
    step = steps.min()
    if np.mean(steps == step) >= 0.5 and not np.any(steps % step):
        return np.asarray((unique[ranks] - unique[0]) // step, np.int64)
    return np.asarray(ranks, np.int64)


def _count_within(places: dict[str, Indices], counter: Sequence[int]) -> Indices:
    """The rank of each file's `counter` among the files that share its other coordinates."""
    groups = np.unique(list(places.values()), axis=1, return_inverse=True)[1]
    order = np.lexsort((np.argsort(np.argsort(counter)), groups))
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _describe(paths: Sequence[Path]) -> MovieInfo:
    own = _read_alone(paths[0]).describe(np.zeros(1, np.int64))
    sidecar = find(paths[0].parent, "metadata.txt")
    if sidecar is None:
        ends = sorted({0, len(paths) - 1})
        return overlay(own, settings({}, [(number, _own_tags(paths[number])) for number in ends]))
    metadata = read_sidecar(sidecar)
    entries = {str(entry.get("FileName", key)).rpartition("/")[2]: entry for key, entry in metadata.entries.items()}
    frames = [(number, entries[path.name]) for number, path in enumerate(paths) if path.name in entries]
    return overlay(own, settings(metadata.summary, frames))


def _own_tags(path: Path) -> Json:
    """What Micro-Manager has put into the file of one frame."""
    with tifffile.TiffFile(path) as tiff:
        tags = tiff.pages.first.tags.valueof("MicroManagerMetadata")
        return tags or tags_in((tiff.imagej_metadata or {}).get("Info"))
