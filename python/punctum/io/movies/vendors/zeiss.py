"""Zeiss's CZI, through czifile. Python 3.11 gets its 2019 release, which spells a few things differently."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from punctum.errors import InputError
from punctum.io.movies.images import Layout
from punctum.io.movies.info import MovieInfo, nanometres, positive, square_pixel
from punctum.io.movies.recording import Recording
from punctum.io.movies.vendors.library import INCOMPLETE, LibraryImages, load
from punctum.io.sizes import ClippedFile, check_promise
from punctum.support.types import Indices

_AXES = {"T": "time", "C": "channel", "Z": "z"}
_IMAGE = "Metadata/Information/Image/"
_FIRST_ZSTD = 5  # of the codes for compression
_BLOCK_HEAD = 288  # bytes of a block that come before its metadata and pixels


def read_czi(path: Path) -> Recording:
    """Reads a CZI file. Each scene, and each tile of a mosaic, is a position."""
    czifile = load("czifile", "Zeiss CZI")
    # czifile warns of an index that it has to rebuild. catch_warnings would swap the filters of every thread.
    warnings.filterwarnings("ignore", category=UserWarning, module="czifile")
    with ExitStack() as stack:
        file = stack.enter_context(czifile.CziFile(stack.enter_context(ClippedFile(path))))
        try:
            entries = [entry for entry in file.subblock_directory if _is_full_size_and_here(entry)]
            xml = ElementTree.fromstring(file.metadata() or "<ImageDocument/>")
        except Exception as error:
            raise InputError(INCOMPLETE) from error
        is_2019 = not hasattr(czifile.CziFile, "scenes")

        def segment(entry: Any) -> Any:
            return entry.data_segment() if is_2019 else entry.read_segment_data(file)

        listed = len(entries)
        size = path.stat().st_size

        def is_cut(block: Any) -> bool:
            return bool(block.data_offset + block.data_size > size)

        entries = [entry for entry in entries if entry.file_position + _BLOCK_HEAD <= size]
        entries.sort(key=lambda entry: entry.file_position)
        if entries and is_cut(segment(entries[-1])):
            entries.pop()
        if not entries:
            raise InputError(INCOMPLETE)
        if is_2019 and any(entry.compression >= _FIRST_ZSTD for entry in entries):
            raise InputError("its compression needs a newer czifile than Python 3.11 gets; use Python 3.12 or later")
        axes = (entries[0].axes if is_2019 else entries[0].dims)[:-1]  # the last is the samples of a pixel
        layout = _layout(entries, axes)
        check_promise("a frame", layout.nbytes, size)
        coordinates = _coordinates(entries, axes)

        def fetch(index: int) -> Any:
            block = segment(entries[index])
            if is_cut(block):
                raise InputError(INCOMPLETE)
            return block.data()

        images = LibraryImages(path, layout, len(entries), fetch=fetch, release=stack.pop_all().close)
    channels = xml.findall(_IMAGE + "Dimensions/Channels/Channel")

    def describe(frames: Indices) -> MovieInfo:
        index = coordinates["channel"][frames[0]] if "channel" in coordinates else 0
        return _settings(xml, channels[index] if index < len(channels) else None)

    return Recording(
        images,
        coordinates=coordinates,
        planned={"time": int(xml.findtext(_IMAGE + "SizeT") or 1)},
        names={"channel": [channel.get("Name", "") for channel in channels]},
        describe=describe,
        is_cut=len(entries) < listed,
    )


def _is_full_size_and_here(entry: Any) -> bool:
    """Whether a block is neither a reduced copy nor stored in another file."""
    return entry.stored_shape == entry.shape and not entry.file_part


def _settings(xml: ElementTree.Element, channel: ElementTree.Element | None) -> MovieInfo:
    def side(axis: str) -> float | None:
        return nanometres(xml.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), "m")

    exposure_ns = None if channel is None else channel.findtext("ExposureTime")
    return MovieInfo(
        pixel_size=square_pixel(side("X"), side("Y")),
        frame_time=positive(xml.findtext(_IMAGE + "Dimensions/T/Positions/Interval/Increment")),
        exposure=positive(exposure_ns, 1e-9),
        bit_depth=int(xml.findtext(_IMAGE + "ComponentBitCount") or 0) or None,
    )


def _layout(entries: list[Any], axes: Any) -> Layout:
    shape = entries[0].shape
    if shape[-1] > 1:
        raise InputError("its images are RGB, not camera counts")
    layout = Layout(shape[axes.index("Y")], shape[axes.index("X")], np.dtype(entries[0].dtype))
    if np.prod(shape) != layout.rows * layout.columns or len({(entry.shape, entry.dtype) for entry in entries}) > 1:
        raise InputError("its blocks are not single images of one size and type; export one time series as OME-TIFF")
    return layout


def _coordinates(entries: list[Any], axes: Any) -> dict[str, Indices]:
    starts: dict[str, Any] = dict(zip(axes, np.array([entry.start for entry in entries], np.int64).T, strict=False))
    scenes = starts.pop("S", [getattr(entry, "scene_index", 0) for entry in entries])
    tiles = [entry.mosaic_index or 0 for entry in entries]
    positions = np.unique(np.column_stack([scenes, tiles]), axis=0, return_inverse=True)[1].ravel()
    others = {_AXES.get(axis, axis): values - values.min() for axis, values in starts.items() if axis not in "XY"}
    return others | {"position": positions}
