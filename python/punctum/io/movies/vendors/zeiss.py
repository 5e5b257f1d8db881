"""Zeiss's CZI, through czifile. Python 3.11 gets its 2019 release, which spells a few things differently."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from punctum.errors import InputError
from punctum.io.movies.images import Indices, Layout
from punctum.io.movies.info import MovieInfo, nanometres, positive, square_pixel
from punctum.io.movies.recording import Recording
from punctum.io.movies.vendors.library import INCOMPLETE, Fetched, load
from punctum.io.sizes import ClippedFile, check_promise

_AXES = {"T": "time", "C": "channel", "Z": "z"}
_IMAGE = "Metadata/Information/Image/"
_FIRST_ZSTD = 5
_BLOCK_HEAD = 288  # bytes


def read_czi(path: Path) -> Recording:
    """Each scene, and each tile of a mosaic, is a position."""
    czifile = load("czifile", "Zeiss CZI")
    # About an index that it has to rebuild. catch_warnings would swap the filters of every thread.
    warnings.filterwarnings("ignore", category=UserWarning, module="czifile")
    with ExitStack() as stack:
        file = stack.enter_context(czifile.CziFile(stack.enter_context(ClippedFile(path))))
        try:
            entries = [e for e in file.subblock_directory if e.stored_shape == e.shape and not e.file_part]
            xml = ElementTree.fromstring(file.metadata() or "<ImageDocument/>")
        except Exception as error:
            raise InputError(INCOMPLETE) from error
        is_2019 = not hasattr(czifile.CziFile, "scenes")

        def segment(entry: Any) -> Any:
            return entry.data_segment() if is_2019 else entry.read_segment_data(file)

        listed, size = len(entries), path.stat().st_size
        entries = sorted(
            (e for e in entries if e.file_position + _BLOCK_HEAD <= size), key=lambda entry: entry.file_position
        )
        if entries and (last := segment(entries[-1])).data_offset + last.data_size > size:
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
            if (block := segment(entries[index])).data_offset + block.data_size > size:
                raise InputError(INCOMPLETE)
            return block.data()

        images = Fetched(path, layout, len(entries), fetch, stack.pop_all().close)
    channels = xml.findall(_IMAGE + "Dimensions/Channels/Channel")

    def describe(frames: Indices) -> MovieInfo:
        index = coordinates["channel"][frames[0]] if "channel" in coordinates else 0
        sides = (nanometres(xml.findtext(f"Metadata/Scaling/Items/Distance[@Id='{a}']/Value"), "m") for a in "XY")
        return MovieInfo(
            pixel_size=square_pixel(*sides),
            frame_time=positive(xml.findtext(_IMAGE + "Dimensions/T/Positions/Interval/Increment")),
            exposure=positive(channels[index].findtext("ExposureTime"), 1e-9) if index < len(channels) else None,
            bit_depth=int(xml.findtext(_IMAGE + "ComponentBitCount") or 0) or None,
        )

    planned = {"time": int(xml.findtext(_IMAGE + "SizeT") or 1)}
    names = {"channel": [channel.get("Name", "") for channel in channels]}
    return Recording(images, coordinates, planned, names, describe, cut=len(entries) < listed)


def _layout(entries: list[Any], axes: Any) -> Layout:
    shape = entries[0].shape
    if shape[-1] > 1:
        raise InputError("its images are RGB, not camera counts")
    layout = Layout(shape[axes.index("Y")], shape[axes.index("X")], np.dtype(entries[0].dtype))
    if np.prod(shape) != layout.rows * layout.columns or len({(e.shape, e.dtype) for e in entries}) > 1:
        raise InputError("its blocks are not single images of one size and type; export one time series as OME-TIFF")
    return layout


def _coordinates(entries: list[Any], axes: Any) -> dict[str, Indices]:
    starts: dict[str, Any] = dict(zip(axes, np.array([entry.start for entry in entries], np.int64).T, strict=False))
    scenes = starts.pop("S", [getattr(entry, "scene_index", 0) for entry in entries])
    tiles = [entry.mosaic_index or 0 for entry in entries]
    positions = np.unique(np.column_stack([scenes, tiles]), axis=0, return_inverse=True)[1].ravel()
    others = {_AXES.get(axis, axis): values - values.min() for axis, values in starts.items() if axis not in "XY"}
    return others | {"position": positions}
