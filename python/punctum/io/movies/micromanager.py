"""Micro-Manager's stacks, OME-TIFF and NDTiff: an index gives each page's coordinates, and so does its JSON tag."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from punctum.errors import InputError
from punctum.io.beside import find
from punctum.io.movies.images import JoinedImages
from punctum.io.movies.info import MovieInfo, overlay
from punctum.io.movies.micromanager_settings import Json, planned_sizes, settings
from punctum.io.movies.names import check_series, contents, is_tiff, series_parts
from punctum.io.movies.recording import Recording
from punctum.io.movies.tiff_pages import TiffPages, scan_series
from punctum.io.sizes import ClippedFile
from punctum.support.types import Indices

NDTIFF_INDEX = "NDTiff.index"
_JSON_TAG = 51123
_INDEX_KEYS = {"channel": "ChannelIndex", "z": "SliceIndex", "time": "FrameIndex", "position": "PositionIndex"}
_IDENTITY = ("UUID", "StartTime", "DateAndTime", "Prefix")
_UNTIMED = -2  # A page whose time is only given by the order of the pages.
_FIRST_NDTIFF_VERSION = 2
_TIFF_HEADER_BYTES = 16

# A row of a stack's index has the axes of `_INDEX_KEYS`, and then the offset of the page's directory.
_OFFSET_COLUMN = len(_INDEX_KEYS)

Place = Mapping[str, int | str]


def labels_its_pages(pages: TiffPages, is_tagged: bool) -> bool:
    """Whether the file has Micro-Manager's header or, failing that, tags that tell channels or positions apart."""
    if "Summary" in _header(pages.path, "Summary"):
        return True
    if not is_tagged:
        return False
    samples = pages.tag_values(_JSON_TAG, np.unique([0, min(1, len(pages) - 1), len(pages) - 1]))
    return len({(tags.get("ChannelIndex"), tags.get("PositionIndex")) for tags in samples if tags}) > 1


def read_series(own: TiffPages, *, all_positions: bool) -> Recording:
    """Reads the series that `own` is part of."""
    header = _header(own.path, "Summary")
    summary = header.get("Summary", {})
    paths = _paths(own.path, all_positions and bool(summary))
    parts = scan_series(paths, own)
    check_series([part.path for part in parts])
    if header.get("MajorVersion", 0) >= _FIRST_NDTIFF_VERSION:
        recording = _ndtiff_recording(own.path, parts)
    else:
        recording = _stack_recording(summary, parts)
    recording.describe = lambda frames: _describe(summary, parts, frames)
    recording.is_cut = len(parts) < len(paths) or any(part.is_cut for part in parts)
    return recording


def add_settings(recording: Recording, parts: Sequence[TiffPages]) -> None:
    """Lets what the pages' JSON tags say take precedence over what `recording` says."""
    describe = recording.describe

    def merged(frames: Indices) -> MovieInfo:
        tagged_frames = frames[frames < sum(map(len, parts))]
        if not len(tagged_frames):
            return describe(frames)
        return overlay(describe(frames), _describe({}, parts, tagged_frames))

    recording.describe = merged


def _stack_recording(summary: Json, parts: Sequence[TiffPages]) -> Recording:
    planned = planned_sizes(summary)
    table = np.concatenate([_stack_places(part, planned) for part in parts])
    coordinates = dict(zip(_INDEX_KEYS, table.T, strict=True))
    if np.any(coordinates["time"] == _UNTIMED):
        coordinates["time"] = np.arange(len(table), dtype=np.int64)
    positions = summary.get("InitialPositionList") or summary.get("StagePositions") or ()
    names = {
        "channel": [str(name) for name in summary.get("ChNames") or ()],
        "position": [str(position.get("Label", "")) for position in positions],
    }
    return Recording(JoinedImages(parts), coordinates=coordinates, planned=planned, names=names)


def _ndtiff_recording(path: Path, parts: Sequence[TiffPages]) -> Recording:
    index = find(path.parent, NDTIFF_INDEX)
    entries = list(tifffile.read_ndtiff_index(index)) if index else []
    listed = {(name, start): place for place, name, start, *_ in entries}
    places = [place for part in parts for place in _ndtiff_places(part, listed)]
    sidecars = []
    promised = []
    if index and any(name == path.name for name, _ in listed):
        sidecars = [index]
        promised = list(listed.values())
    numbered, names = _number([*places, *promised])
    return Recording(
        JoinedImages(parts),
        coordinates={axis: values[: len(places)] for axis, values in numbered.items()},
        planned={axis: len(np.unique(values[values >= 0])) for axis, values in numbered.items()},
        names=names,
        sidecars=sidecars,
    )


def _header(path: Path, key: str) -> dict[str, Any]:
    if path.stat().st_size < _TIFF_HEADER_BYTES:
        return {}
    with ClippedFile(path) as file:
        return tifffile.read_micromanager_metadata(file, {key})


def _paths(path: Path, all_positions: bool) -> list[Path]:
    """The files that are named as the same series and were not written by another acquisition."""
    paths = series_parts(path)
    if all_positions and (prefix := re.match(r".*MMStack", path.name)):
        paths = [other for other in contents(path.parent) if other.name.startswith(prefix[0]) and is_tiff(other)]
    own = _identity(path)
    return [other for other in paths if _identity(other) == own]


def _identity(path: Path) -> list[object] | None:
    summary = _header(path, "Summary").get("Summary")
    return None if summary is None else [summary.get(key) for key in _IDENTITY]


def _stack_places(pages: TiffPages, planned: Mapping[str, int]) -> Indices:
    """Returns each page's channel, z, time and position. A stopped acquisition may leave pages out of the index."""
    header = _header(pages.path, "IndexMap")
    index = np.asarray(header.get("IndexMap", np.empty((0, _OFFSET_COLUMN + 1))), np.int64)
    index = index[index[:, _OFFSET_COLUMN] > 0]
    _, found, rows = np.intersect1d(pages.directories, index[:, _OFFSET_COLUMN], return_indices=True)
    table = np.full((len(pages), len(_INDEX_KEYS)), -1, np.int64)
    table[found] = index[rows, :_OFFSET_COLUMN]
    missing = np.flatnonzero(table[:, 0] < 0)
    if not len(missing):
        return table
    if planned["time"] > 1 and planned["channel"] == planned["z"] == planned["position"] == 1:
        table[missing] = 0, 0, _UNTIMED, 0
        return table
    for page, tags in zip(missing, pages.tag_values(_JSON_TAG, missing), strict=True):
        if tags and "ChannelIndex" in tags:
            table[page] = [int(tags.get(key, _UNTIMED if axis == "time" else 0)) for axis, key in _INDEX_KEYS.items()]
        elif page < len(pages) - 1:  # The tag follows the pixels, so the last page may have lost it.
            raise InputError(f"neither the index nor the tags of {pages.path.name} say which image page {page} is")
    return table


def _ndtiff_places(pages: TiffPages, listed: Mapping[tuple[str, int], Place]) -> list[Place | None]:
    places = [listed.get((pages.path.name, start)) for start in pages.starts.tolist()]
    missing = np.flatnonzero([place is None for place in places])
    for page, tags in zip(missing, pages.tag_values(_JSON_TAG, missing), strict=True):
        places[page] = (tags or {}).get("Axes")
    if all(place is None for place in places):
        raise InputError(f"{pages.path.name} is not listed in an {NDTIFF_INDEX} beside it, which its images need")
    return places


def _number(places: Sequence[Place | None]) -> tuple[dict[str, Indices], dict[str, list[str]]]:
    """Indices from 0 along each of NDTiff's axes, whose values may be names or negative, and the names."""
    coordinates = {}
    names = {}
    is_known = np.array([place is not None for place in places])
    for axis in dict.fromkeys(axis for place in places for axis in place or ()):
        values: list[Any] = [place.get(axis, 0) for place in places if place is not None]
        if any(isinstance(value, str) for value in values):
            numbers = {name: number for number, name in enumerate(dict.fromkeys(values))}
            names[axis] = [str(name) for name in numbers]
            values = [numbers[value] for value in values]
        coordinates[axis] = np.full(len(places), -1, np.int64)
        coordinates[axis][is_known] = np.subtract(values, min(0, min(values)))
    tiles = [coordinates.pop(axis) for axis in ("position", "row", "column") if axis in coordinates]
    if len(tiles) == 1:
        coordinates["position"] = tiles[0]
    elif tiles:
        coordinates["position"] = np.unique(tiles, axis=1, return_inverse=True)[1]
    return coordinates, names


def _describe(summary: Json, parts: Sequence[TiffPages], frames: Indices) -> MovieInfo:
    """Reads the tags of the first frame and of the last two, since the very last may have lost its own."""
    numbers = np.unique(np.clip([0, len(frames) - 2, len(frames) - 1], 0, None))
    samples = []
    for number, part, page in zip(numbers.tolist(), *JoinedImages(parts).locate(frames[numbers]), strict=True):
        samples += [(number, tags) for tags in parts[part].tag_values(_JSON_TAG, np.array([page])) if tags]
    return settings(summary, samples)
