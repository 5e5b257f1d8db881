"""TIFF files: which program's description applies, and those that describe a simple stack."""

import json
import math
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import tifffile

from punctum.errors import InputError
from punctum.io.movies import micromanager, ome
from punctum.io.movies.images import Block, Images, Joined
from punctum.io.movies.info import MovieInfo, nanometres, seconds, square_pixel
from punctum.io.movies.names import series_parts
from punctum.io.movies.recording import AXIS_NAMES, Recording, grid
from punctum.io.movies.tiff_pages import TiffPages, scan

_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


def read_tiff(path: Path, *, all_positions: bool) -> Recording:
    """The recording that a TIFF file is part of."""
    pages = scan(path)
    if pages is None:
        raise InputError("there is not one whole frame in it")
    with tifffile.TiffFile(path) as tiff:
        tagged = tiff.pages.first.is_micromanager
        if micromanager.labels_its_pages(pages, tagged):
            return micromanager.read_series(pages, all_positions=all_positions)
        # What another program has rewritten has lost Micro-Manager's index, but keeps its names and may keep its tags.
        name = path.name.lower()
        paths = series_parts(path) if "_mmstack" in name or (tagged and ".ome." in name) else [path]
        parts = [part for other in paths if (part := pages if other == path else scan(other))]
        with nullcontext(tiff) if parts[0] is pages else tifffile.TiffFile(parts[0].path) as first:
            recording = _read_described(first, parts)
    recording.cut |= len(parts) < len(paths)
    if tagged:
        micromanager.add_settings(recording, parts)
    return recording


def _read_described(tiff: tifffile.TiffFile, parts: Sequence[TiffPages]) -> Recording:
    if (xml := tiff.ome_metadata) and (recording := ome.read_ome(xml, parts)):
        return recording
    sizes, info = _axes(tiff), _settings(tiff)
    lost = not sizes and parts[0].cut
    sizes = _length_of_block(parts[0]) if lost else sizes
    stacks = [_stack(parts[0], tiff.pages.first, math.prod(sizes.values())), *parts[1:]]
    images = Joined(stacks)
    cut = any(isinstance(stack, TiffPages) and stack.cut for stack in stacks)
    recording = Recording(images, grid(len(images), sizes), sizes, describe=lambda frames: info, cut=cut)
    if lost and ".ome." in parts[0].path.name.lower():
        recording.caveat = "its OME description is lost, so if it had several channels or slices they count as frames"
    return recording


def _axes(tiff: tifffile.TiffFile) -> dict[str, int]:
    """The loops over the pages that the description declares, outermost first."""
    first = tiff.pages.first
    if imagej := tiff.imagej_metadata:
        lengths = {"T": imagej.get("frames", 1), "Z": imagej.get("slices", 1), "C": imagej.get("channels", 1)}
        if math.prod(map(int, lengths.values())) == 1:
            lengths["T"] = imagej.get("images", 1)
        order = str(imagej.get("order", "czt")).upper()
        letters = order[::-1] if sorted(order) == sorted(lengths) else "TZC"
        shape = [lengths[letter] for letter in letters]
    elif first.shaped_description and first.shaped_description.startswith("{"):
        described = json.loads(first.shaped_description)
        shape = described["shape"]
        letters = described.get("axes", "Q" * len(shape)).upper()
        stop = len(shape) - (3 if shape[-1] == 1 != first.imagewidth else 2)
        letters, shape = letters[: max(stop, 0)], shape[: max(stop, 0)]
    elif first.is_stk or first.is_fluoview or first.is_scanimage:
        letters, shape = tiff.series[0].axes[:-2], list(tiff.series[0].shape[:-2])
    else:
        return {}
    axes = enumerate(zip(letters, shape, strict=True))
    return {AXIS_NAMES.get(letter, f"axis {i}"): int(length) for i, (letter, length) in axes}


def _length_of_block(pages: TiffPages) -> dict[str, int]:
    """With no description, a block of pixels shows in a second directory that lies a whole number of frames on."""
    second = int(pages.directories[1]) if len(pages) > 1 else pages.following
    frames, padding = divmod(second - int(pages.starts[0]), pages.layout.nbytes)
    return {"time": frames} if pages.starts[0] > pages.directories[0] and frames > 1 and padding <= 1 else {}


def _stack(pages: TiffPages, first: tifffile.TiffPage, promised: int) -> Images:
    """The file's images, with those that have no directory.

    ImageJ, tifffile and MetaMorph put all the pixels in one block. The directories of all but the first page follow it,
    so they are lost when the file is cut, and past 4 GB they are not written.
    """
    start, step = int(pages.starts[0]), pages.layout.nbytes
    if len(pages) >= promised or start < 0:
        return pages
    others = [*pages.directories[:2].tolist(), pages.following, *(tag.valueoffset for tag in first.tags)]
    stop = min(start + promised * step, pages.path.stat().st_size, *(other for other in others if other > start))
    block = Block(pages.path, pages.layout, start, stop)
    return block if len(block) > len(pages) else pages


def _settings(tiff: tifffile.TiffFile) -> MovieInfo:
    first, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    unit = str(imagej.get("unit", _RESOLUTION_UNITS.get(first.resolutionunit, "")))

    def side(code: int, unit: str) -> float | None:
        pixels, length = first.tags.valueof(code, (0, 0))[:2]
        return nanometres(length / pixels, unit) if pixels and pixels != length else None

    return MovieInfo(
        pixel_size=square_pixel(side(282, unit), side(283, str(imagej.get("yunit", unit)))),
        frame_time=seconds(imagej.get("finterval"), str(imagej.get("tunit", "s"))),
    )
