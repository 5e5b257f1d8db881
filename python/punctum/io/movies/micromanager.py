"""Micro-Manager's stacks, OME-TIFF and NDTiff: an index gives each page's coordinates, and so does its JSON tag."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from punctum.errors import InputError
from punctum.io.movies.images import Indices, Joined
from punctum.io.movies.info import MovieInfo, overlay
from punctum.io.movies.micromanager_settings import Json, planned_sizes, settings
from punctum.io.movies.names import contents, find, is_tiff, series_parts
from punctum.io.movies.recording import Recording
from punctum.io.movies.tiff_pages import Kinds, TiffPages, scan
from punctum.io.sizes import ClippedFile

NDTIFF_INDEX = "NDTiff.index"
_JSON_TAG = 51123
_INDEX_KEYS = {"channel": "ChannelIndex", "z": "SliceIndex", "time": "FrameIndex", "position": "PositionIndex"}
_IDENTITY = ("UUID", "StartTime", "DateAndTime", "Prefix")
_UNTIMED = -2  # A page whose time is only given by the order of the pages.

Place = Mapping[str, int | str]


def labels_its_pages(pages: TiffPages, tagged: bool) -> bool:
    """Whether the file has Micro-Manager's header or, failing that, tags that tell channels or positions apart."""
    if "Summary" in _header(pages.path, "Summary"):
        return True
    if not tagged:
        return False
    samples = pages.tag_values(_JSON_TAG, np.unique([0, min(1, len(pages) - 1), len(pages) - 1]))
    return len({(tags.get("ChannelIndex"), tags.get("PositionIndex")) for tags in samples if tags}) > 1


def read_series(own: TiffPages, *, all_positions: bool) -> Recording:
    """The series that `own` is part of."""
    header = _header(own.path, "Summary")
    summary = header.get("Summary", {})
    kinds: Kinds = {}
    paths = _paths(own.path, all_positions and bool(summary))
    parts = [part for path in paths if (part := own if path == own.path else scan(path, kinds))]
    planned, sidecars = planned_sizes(summary), []
    names = {"channel": [str(name) for name in summary.get("ChNames") or ()]}
    if header.get("MajorVersion", 0) >= 2:
        index = find(own.path.parent, NDTIFF_INDEX)
        entries = list(tifffile.read_ndtiff_index(index)) if index else []
        listed = {(name, start): place for place, name, start, *_ in entries}
        places = [place for part in parts for place in _ndtiff_places(part, listed)]
        if index and any(name == own.path.name for name, _ in listed):
            sidecars.append(index)
        promised = list(listed.values()) if sidecars else []
        numbered, names = _number([*places, *promised])
        coordinates = {axis: values[: len(places)] for axis, values in numbered.items()}
        planned = {axis: len(np.unique(values[values >= 0])) for axis, values in numbered.items()}
    else:
        table = np.concatenate([_stack_places(part, planned) for part in parts])
        coordinates = dict(zip(_INDEX_KEYS, table.T, strict=True))
        if np.any(table[:, 2] == _UNTIMED):
            coordinates["time"] = np.arange(len(table), dtype=np.int64)
        positions = summary.get("InitialPositionList") or summary.get("StagePositions") or ()
        names["position"] = [str(position.get("Label", "")) for position in positions]
    images = Joined(parts)
    cut = len(parts) < len(paths) or any(part.cut for part in parts)
    return Recording(
        images, coordinates, planned, names, lambda frames: _describe(summary, parts, frames), sidecars, cut
    )


def add_settings(recording: Recording, parts: Sequence[TiffPages]) -> None:
    """Let what the pages' JSON tags say take precedence over what `recording` says."""
    describe = recording.describe

    def merged(frames: Indices) -> MovieInfo:
        tagged = frames[frames < sum(map(len, parts))]
        return overlay(describe(frames), _describe({}, parts, tagged)) if len(tagged) else describe(frames)

    recording.describe = merged


def _header(path: Path, key: str) -> dict[str, Any]:
    with ClippedFile(path) as file:
        return tifffile.read_micromanager_metadata(file, {key}) if path.stat().st_size >= 16 else {}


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
    """Channel, z, time and position of each page. A stopped acquisition may leave pages out of the index."""
    header = _header(pages.path, "IndexMap")
    index = np.asarray(header.get("IndexMap", np.empty((0, 5))), np.int64)
    index = index[index[:, 4] > 0]
    _, found, rows = np.intersect1d(pages.directories, index[:, 4], return_indices=True)
    table = np.full((len(pages), 4), -1, np.int64)
    table[found] = index[rows, :4]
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
    coordinates, names = {}, {}
    known = np.array([place is not None for place in places])
    for axis in dict.fromkeys(axis for place in places for axis in place or ()):
        values: list[Any] = [place.get(axis, 0) for place in places if place is not None]
        if any(isinstance(value, str) for value in values):
            numbers = {name: number for number, name in enumerate(dict.fromkeys(values))}
            names[axis] = [str(name) for name in numbers]
            values = [numbers[value] for value in values]
        coordinates[axis] = np.full(len(places), -1, np.int64)
        coordinates[axis][known] = np.subtract(values, min(0, min(values)))
    if tiles := [coordinates.pop(axis) for axis in ("position", "row", "column") if axis in coordinates]:
        coordinates["position"] = tiles[0] if len(tiles) == 1 else np.unique(tiles, axis=1, return_inverse=True)[1]
    return coordinates, names


def _describe(summary: Json, parts: Sequence[TiffPages], frames: Indices) -> MovieInfo:
    numbers = np.unique(np.clip([0, len(frames) - 2, len(frames) - 1], 0, None))
    samples = []
    for number, part, page in zip(numbers.tolist(), *Joined(parts).locate(frames[numbers]), strict=True):
        samples += [(number, tags) for tags in parts[part].tag_values(_JSON_TAG, np.array([page])) if tags]
    return settings(summary, samples)
