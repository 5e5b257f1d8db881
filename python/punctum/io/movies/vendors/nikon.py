"""Nikon's ND2, through nd2."""

import io
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from punctum.errors import InputError
from punctum.io.movies.images import Layout
from punctum.io.movies.info import MovieInfo, nanometres, seconds, square_pixel
from punctum.io.movies.recording import Recording, check_count, grid
from punctum.io.movies.vendors.library import INCOMPLETE, LibraryImages, load
from punctum.io.sizes import ClippedFile, check_promise
from punctum.support.types import Indices, Pixels

_AXES = {"T": "time", "Z": "z", "P": "position"}


class _Unmapped(ClippedFile):
    """nd2 maps a file if it can, and resident memory would then grow with the movie."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


def read_nd2(path: Path) -> Recording:
    """Reads an ND2 file, in which each stored frame holds all the channels."""
    nd2 = load("nd2", "Nikon ND2")
    with ExitStack() as stack:
        handle = stack.enter_context(_Unmapped(path))
        if not nd2.is_supported_file(path):
            raise InputError("it is not an ND2 file")
        try:
            file = stack.enter_context(nd2.ND2File(handle))
            sizes = dict(file.sizes)
        except ValueError as error:  # the index and the settings are at the end
            raise InputError(INCOMPLETE) from error
        if file.is_rgb:
            raise InputError("its images are RGB, not camera counts")
        layout = Layout(sizes.pop("Y", 1), sizes.pop("X", 1), file.dtype)
        channels = sizes.pop("C", 1)
        check_promise("a frame", layout.nbytes * channels, path.stat().st_size)
        planned = {_AXES.get(axis, axis): size for axis, size in sizes.items()} | {"channel": channels}
        # nd2 fills a frame that was never stored with zeros, and only its index tells which those are.
        if file.is_legacy:
            stored = list(range(check_count(file.attributes.sequenceCount)))
        else:
            stored = list(file._rdr._frame_offsets)
        count = (max(stored, default=-1) + 1) * channels
        coordinates = grid(count, planned)
        coordinates["channel"][~np.isin(np.arange(count) // channels, stored)] = -1

        def fetch(index: int) -> Pixels:
            frame, channel = divmod(index, channels)
            return np.asarray(np.reshape(file.read_frame(frame), (channels, -1))[channel])

        names = {"channel": [entry.channel.name for entry in file.metadata.channels or ()]}
        images = LibraryImages(path, layout, count, fetch=fetch, release=stack.pop_all().close)
    return Recording(
        images,
        coordinates=coordinates,
        planned=planned,
        names=names,
        describe=lambda frames: _settings(file, frames // channels),
    )


def _settings(file: Any, frames: Indices) -> MovieInfo:
    width, height, _ = file.voxel_size()
    text = file.text_info.get("description", "")
    exposures = set(re.findall(r"^\s*Exposure: *([\d.]+) *(\w+)", text, re.MULTILINE))
    camera = re.search(r"Camera Name: *([^\r\n]+)", text)
    frame_time = None
    if len(frames) > 1 and not file.is_legacy:
        first, last = (file.frame_metadata(int(index)).channels[0].time.relativeTimeMs for index in frames[[0, -1]])
        frame_time = seconds((last - first) / (len(frames) - 1), "ms")
    return MovieInfo(
        pixel_size=square_pixel(nanometres(width, "um"), nanometres(height, "um")),
        frame_time=frame_time,
        exposure=seconds(*exposures.pop()) if len(exposures) == 1 else None,
        bit_depth=file.attributes.bitsPerComponentSignificant,
        camera=camera[1].strip() if camera else None,
    )
