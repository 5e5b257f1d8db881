"""TIFF files: which program's description applies, and those that describe a simple stack."""

import json
import math
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import tifffile

from punctum.errors import InputError
from punctum.io.movies import micromanager, ome
from punctum.io.movies.images import ContiguousImages, Images, JoinedImages
from punctum.io.movies.info import MovieInfo, nanometres, seconds, square_pixel
from punctum.io.movies.names import check_series, series_parts
from punctum.io.movies.recording import AXIS_NAMES, MOST_CHANNELS, Recording, grid
from punctum.io.movies.tiff_pages import LazyTiff, TiffPages, pages_of, scan_series
from punctum.support.types import Floats

_X_RESOLUTION = 282
_Y_RESOLUTION = 283
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}

_SAMPLED_IMAGES = 12  # three turns of the most channels
_SAMPLED_PIXELS = 1 << 16
_TAKES_TURNS = 0.8  # of the mean squared change between neighbours; on a few hundred pixels, noise moves it by a tenth


def read_tiff(path: Path, *, all_positions: bool) -> Recording:
    """Reads the recording that a TIFF file is part of."""
    with LazyTiff(path) as file:
        pages = pages_of(file, {})
        if pages is None:
            raise InputError("there is not one whole frame in it")
        tiff = file.opened
        is_tagged = tiff.pages.first.is_micromanager
        if micromanager.labels_its_pages(pages, is_tagged):
            return micromanager.read_series(pages, all_positions=all_positions)
        # What another program has rewritten has lost Micro-Manager's index, but keeps its names and may keep its tags.
        name = path.name.lower()
        is_series = "_mmstack" in name or (is_tagged and ".ome." in name)
        paths = series_parts(path) if is_series else [path]
        parts = scan_series(paths, pages)
        if is_series:
            _check_rewritten_series(parts)
        with nullcontext(tiff) if parts[0] is pages else tifffile.TiffFile(parts[0].path) as first:
            recording = _read_described(first, parts)
    recording.is_cut |= len(parts) < len(paths)
    if is_tagged:
        micromanager.add_settings(recording, parts)
    return recording


def _check_rewritten_series(parts: Sequence[TiffPages]) -> None:
    """Its pages have no numbers, so only its files can show a gap."""
    check_series([part.path for part in parts])
    for part in parts[:-1]:
        if part.is_cut:
            raise InputError(f"{part.path.name} is cut off; restore it, or move the later parts to another folder")


def _read_described(tiff: tifffile.TiffFile, parts: Sequence[TiffPages]) -> Recording:
    xml = tiff.ome_metadata
    recording = ome.read_ome(xml, parts) if xml else None
    if recording:
        return recording
    sizes = _axes(tiff)
    info = _settings(tiff)
    has_lost_description = not sizes and parts[0].is_cut
    if has_lost_description:
        sizes = _length_of_block(parts[0])
    stacks = [_stack(parts[0], tiff.pages.first, math.prod(sizes.values())), *parts[1:]]
    images = JoinedImages(stacks)
    recording = Recording(
        images,
        coordinates=grid(len(images), sizes),
        planned=sizes,
        describe=lambda frames: info,
        is_cut=any(isinstance(stack, TiffPages) and stack.is_cut for stack in stacks),
    )
    if has_lost_description and ".ome." in parts[0].path.name.lower():
        _check_one_series(images)
        recording.caveat = "its OME description is lost, and nothing in its first images shows several channels"
    return recording


def _check_one_series(images: Images) -> None:
    """In a time series, neighbours are the most alike. Where channels take turns, images further apart are."""
    count = min(len(images), _SAMPLED_IMAGES)
    sample = np.array([_some_pixels(images, index) for index in range(count)])
    changes = [np.mean((sample[lag:] - sample[:-lag]) ** 2) for lag in range(1, min(count // 2, MOST_CHANNELS) + 1)]
    if changes and min(changes) < _TAKES_TURNS * changes[0]:
        raise InputError(
            f"it is cut off and has lost its OME description, and its images take turns as {np.argmin(changes) + 1} "
            "channels would; to read them all as frames, take .ome out of its name"
        )


def _some_pixels(images: Images, index: int) -> Floats:
    layout = images.layout
    pixels = np.empty((1, layout.rows, layout.columns), layout.dtype.newbyteorder("="))
    images.read(np.array([index]), pixels)
    return pixels.ravel()[:: max(pixels.size // _SAMPLED_PIXELS, 1)].astype(float)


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
        has_sample_axis = shape[-1] == 1 and first.imagewidth != 1
        loops = max(len(shape) - (3 if has_sample_axis else 2), 0)
        letters = letters[:loops]
        shape = shape[:loops]
    elif first.is_stk or first.is_fluoview or first.is_scanimage:
        letters = tiff.series[0].axes[:-2]
        shape = list(tiff.series[0].shape[:-2])
    else:
        return {}
    axes = enumerate(zip(letters, shape, strict=True))
    return {AXIS_NAMES.get(letter, f"axis {i}"): int(length) for i, (letter, length) in axes}


def _length_of_block(pages: TiffPages) -> dict[str, int]:
    """With no description, a block of pixels shows in a second directory that lies a whole number of frames on."""
    second = int(pages.directories[1]) if len(pages) > 1 else pages.following
    frames, padding = divmod(second - int(pages.starts[0]), pages.layout.nbytes)
    if pages.starts[0] > pages.directories[0] and frames > 1 and padding <= 1:  # Directories start at even bytes.
        return {"time": frames}
    return {}


def _stack(pages: TiffPages, first: tifffile.TiffPage, promised: int) -> Images:
    """The file's images, with those that have no directory.

    ImageJ, tifffile and MetaMorph put all the pixels in one block. The directories of all but the first page follow it,
    so they are lost when the file is cut, and past 4 GB they are not written.
    """
    start = int(pages.starts[0])
    step = pages.layout.nbytes
    if len(pages) >= promised or start < 0:
        return pages
    others = [*pages.directories[:2].tolist(), pages.following, *(tag.valueoffset for tag in first.tags)]
    stop = min(start + promised * step, pages.path.stat().st_size, *(other for other in others if other > start))
    block = ContiguousImages(pages.path, pages.layout, start, stop)
    return block if len(block) > len(pages) else pages


def _settings(tiff: tifffile.TiffFile) -> MovieInfo:
    first = tiff.pages.first
    imagej = tiff.imagej_metadata or {}
    unit = str(imagej.get("unit", _RESOLUTION_UNITS.get(first.resolutionunit, "")))

    def side(code: int, unit: str) -> float | None:
        pixels, length = first.tags.valueof(code, (0, 0))[:2]
        return nanometres(length / pixels, unit) if pixels and pixels != length else None

    return MovieInfo(
        pixel_size=square_pixel(side(_X_RESOLUTION, unit), side(_Y_RESOLUTION, str(imagej.get("yunit", unit)))),
        frame_time=seconds(imagej.get("finterval"), str(imagej.get("tunit", "s"))),
    )
