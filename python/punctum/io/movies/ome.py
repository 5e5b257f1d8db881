"""OME-TIFF: an XML document says which page of which file is which plane. Each of its images is a position."""

import math
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from punctum.errors import InputError
from punctum.io.movies.images import JoinedImages
from punctum.io.movies.info import MovieInfo, nanometres, positive, seconds, square_pixel
from punctum.io.movies.recording import AXIS_NAMES, Recording, grid
from punctum.io.movies.tiff_pages import TiffPages, scan_series
from punctum.io.sizes import read_description
from punctum.support.types import Indices

_MOST_LISTINGS = 8  # of a page, on average; without a limit, a small description could take any amount of memory


def read_ome(xml: str, parts: Sequence[TiffPages]) -> Recording | None:
    """The recording that `xml`, from the first of `parts`, describes; None if it describes no images."""
    own = parts[0]
    root = ElementTree.fromstring(xml)
    uuid = root.get("UUID")
    pointer = root.find("{*}BinaryOnly")
    if pointer is not None:
        root = _read_companion(own.path.parent / PureWindowsPath(pointer.get("MetadataFile", "")).name)
    images = root.findall("{*}Image[{*}Pixels]")
    pixels = root.findall("{*}Image/{*}Pixels")
    if not pixels:
        return None
    files = _files(root, uuid, own.path)
    if len(files) > 1:
        parts = scan_series([path for path in dict.fromkeys(files.values()) if path.is_file()], own)
    joined = JoinedImages(parts)
    sizes = _sizes(pixels[0])
    coordinates = _place(pixels, files, parts)
    if len(pixels) == 1 and np.any(coordinates["time"] < 0):
        # Pages that the XML does not know of: they carry on its loops, if it lists the others in their order.
        in_order = grid(len(joined), sizes)
        is_listed = coordinates["time"] >= 0
        if all(np.array_equal(values[is_listed], coordinates[axis][is_listed]) for axis, values in in_order.items()):
            coordinates = {**in_order, "position": np.zeros(len(joined), np.int64)}

    def describe(frames: Indices) -> MovieInfo:
        position, channel, z = (int(coordinates[axis][frames[0]]) for axis in ("position", "channel", "z"))
        return _settings(root, pixels[position], channel, z)

    names = {
        "position": [image.get("Name", "") for image in images],
        "channel": [channel.get("Name", "") for channel in pixels[0].iterfind("{*}Channel")],
    }
    return Recording(
        joined,
        coordinates=coordinates,
        planned={axis: min(_sizes(element)[axis] for element in pixels) for axis in sizes},
        names=names,
        describe=describe,
        missing=[path.name for path in dict.fromkeys(files.values()) if not path.is_file()],
        is_cut=any(part.is_cut for part in parts),
    )


def _read_companion(path: Path) -> Element:
    if not path.is_file():
        raise InputError(f"its channels and frames are described in {path.name}, which is not beside it")
    if path.suffix.lower() in (".ome", ".xml"):
        return ElementTree.fromstring(read_description(path))
    with tifffile.TiffFile(path) as tiff:
        return ElementTree.fromstring(tiff.ome_metadata or "")


def _files(root: Element, uuid: str | None, own: Path) -> dict[str | None, Path]:
    """Where each file name in the XML leads. A file that was renamed stands alone."""
    uuids = {link.get("FileName"): link.text for link in root.iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")}
    files = {name: own.parent / PureWindowsPath(name).name if name else own for name in uuids}
    if own in files.values():
        return ({None: own} | files) if None in files else files
    former = [name for name in uuids if len(uuids) == 1 or uuids[name] == uuid]
    return {former[0] if former else None: own}


def _sizes(pixels: Element) -> dict[str, int]:
    """The length of each loop over the planes, outermost first."""
    letters = pixels.get("DimensionOrder", "XYCZT")[2:][::-1]
    return {AXIS_NAMES[letter]: int(pixels.get(f"Size{letter}", 1)) for letter in letters}


def _place(pixels: list[Element], files: dict[str | None, Path], parts: Sequence[TiffPages]) -> dict[str, Indices]:
    """The coordinates of every page, -1 for those that no TiffData element lists."""
    spans = {}
    total = 0
    for part in parts:
        spans[part.path] = range(total, total + len(part))
        total += len(part)
    pages_of = {None: spans[parts[0].path]} | {name: spans[path] for name, path in files.items() if path in spans}
    coordinates = {axis: np.full(total, -1, np.int64) for axis in ("position", "time", "channel", "z")}
    for position, element in enumerate(pixels):
        sizes = _sizes(element)
        namespace = element.tag.removesuffix("Pixels")
        pages: list[int] = []
        planes: list[int] = []
        for data in element.findall(namespace + "TiffData"):
            link = data.find(namespace + "UUID")
            span = pages_of.get(None if link is None else link.get("FileName"), range(0))
            plane, count = _first_plane_and_count(data, sizes)
            span = span[int(data.get("IFD", 0)) :][:count]
            pages += span
            if len(pages) > _MOST_LISTINGS * total:
                raise InputError("its OME description lists the same pages again and again")
            planes += range(plane, plane + len(span))
        coordinates["position"][pages] = position
        for axis, values in zip(sizes, np.unravel_index(np.array(planes, int), tuple(sizes.values())), strict=True):
            coordinates[axis][pages] = values
    return coordinates


def _first_plane_and_count(data: Element, sizes: dict[str, int]) -> tuple[int, int]:
    """The planes that a TiffData element lists. With neither a count nor a page, it lists all that remain."""
    plane = 0
    for axis, size in sizes.items():
        plane = plane * size + int(data.get("First" + axis[0].upper(), 0))
    count = int(data.get("PlaneCount", 1 if "IFD" in data.attrib else 0))
    return plane, count or math.prod(sizes.values()) - plane


def _settings(root: Element, pixels: Element, channel: int, z: int) -> MovieInfo:
    def duration(element: Element, name: str) -> float | None:
        return seconds(element.get(name), element.get(name + "Unit", "s"))

    def side(name: str) -> float | None:
        return nanometres(pixels.get(name), pixels.get(name + "Unit", "um"))

    wanted = (str(channel), str(z))
    planes = [plane for plane in pixels.iterfind("{*}Plane") if (plane.get("TheC"), plane.get("TheZ")) == wanted]
    frame_time = duration(pixels, "TimeIncrement")
    if frame_time is None and len(planes) > 1 and (end := duration(planes[-1], "DeltaT")):
        steps = int(planes[-1].get("TheT", 0)) - int(planes[0].get("TheT", 0))
        frame_time = positive((end - (duration(planes[0], "DeltaT") or 0.0)) / steps) if steps else None
    detectors = root.findall("{*}Instrument/{*}Detector")
    bits = positive(pixels.get("SignificantBits"))
    return MovieInfo(
        pixel_size=square_pixel(side("PhysicalSizeX"), side("PhysicalSizeY")),
        frame_time=frame_time,
        exposure=duration(planes[0], "ExposureTime") if planes else None,
        bit_depth=int(bits) if bits else None,
        camera=(detectors[0].get("Model") or None) if len(detectors) == 1 else None,
    )
