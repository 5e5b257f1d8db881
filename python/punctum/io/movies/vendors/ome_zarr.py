"""OME-Zarr, and a bare Zarr array, through zarr."""

import bisect
import math
from pathlib import Path
from typing import Any

import numpy as np

from punctum.errors import InputError
from punctum.io.movies.errors import listing
from punctum.io.movies.images import Images, Indices, Layout, Pixels
from punctum.io.movies.info import MovieInfo, nanometres, seconds, square_pixel
from punctum.io.movies.recording import Recording, check_count, grid
from punctum.io.movies.vendors.library import load
from punctum.io.sizes import TRUSTED_BYTES, check_promise

_AXES = {"t": "time", "c": "channel"}
_LONGEST_DARK = 16  # this many frames of nothing but the fill value are not part of a recording
_MOST_CHUNKS = 2**14  # in an image


def is_zarr(folder: Path) -> bool:
    """Whether the folder is named as a Zarr store or is a part of one."""
    markers = ("zarr.json", ".zgroup", ".zarray")
    return folder.suffix.lower() == ".zarr" or any((folder / name).is_file() for name in markers)


def read_zarr(path: Path) -> Recording:
    """The finest level of the image in a folder."""
    zarr = load("zarr", "Zarr")
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        if node.ndim not in (2, 3):
            raise InputError(f"its array has shape {node.shape} and no OME metadata; open the folder that has it")
        return _recording(path, node, ["time"][: node.ndim - 2], MovieInfo(), [])
    ome = node.attrs.get("ome", node.attrs)
    if "multiscales" not in ome:
        parts = sorted(name for name in node if name not in ("OME", "labels"))
        if len(parts) != 1:
            raise InputError(f"it is not one image; open one of its folders: {listing(parts) or 'there are none'}")
        return read_zarr(path / parts[0])
    image = ome["multiscales"][0]
    level = image["datasets"][0]
    array = node[level["path"]]
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in image.get("axes", "tczyx")]
    names = [axis["name"].lower() for axis in axes]
    if names[-2:] != ["y", "x"] or len(names) != array.ndim:
        raise InputError(f"its array of shape {array.shape} has the axes {listing(names)}; the last must be y and x")
    steps = [*level.get("coordinateTransformations", ()), *image.get("coordinateTransformations", ())]
    scale = np.prod([np.ones(array.ndim), *(step["scale"] for step in steps if "scale" in step)], axis=0)
    kinds = [
        axis["type"] if axis.get("type") in _AXES.values() else _AXES.get(n, n)
        for axis, n in zip(axes, names, strict=True)
    ]
    spacing = {kind: (step, axis.get("unit", "")) for kind, step, axis in zip(kinds, scale, axes, strict=True)}
    info = MovieInfo(
        pixel_size=square_pixel(nanometres(*spacing["x"]), nanometres(*spacing["y"])),
        frame_time=seconds(*spacing["time"]) if "time" in spacing else None,
    )
    channels = [channel.get("label", "") for channel in ome.get("omero", {}).get("channels", ())]
    return _recording(path, array, kinds[:-2], info, channels)


def _recording(path: Path, array: Any, axes: list[str], info: MovieInfo, channels: list[str]) -> Recording:
    planned = dict(zip(axes, array.shape, strict=False))
    images, folder = _Chunked(path, array), path / array.path
    if (chunks := math.prod(array.cdata_shape[-2:])) > _MOST_CHUNKS:
        raise InputError(f"each of its images has {chunks:,} chunks, and the limit is {_MOST_CHUNKS:,}")
    if images.layout.nbytes > TRUSTED_BYTES:
        check_promise("a frame", images.layout.nbytes, sum(file.stat().st_size for file in _chunk_files(folder)))
    if axes[:1] == ["time"]:
        images.count = _frames_written(array, folder) * math.prod(array.shape[1:-2])
    return Recording(images, grid(len(images), planned), planned, {"channel": channels}, lambda frames: info)


def _chunk_files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("[0-9c]*") if path.is_file()]


def _frames_written(array: Any, folder: Path) -> int:
    """A stopped acquisition keeps its planned shape, and Zarr reads the missing chunks as the fill value."""
    count, fill = int(array.shape[0]), array.fill_value or 0

    def is_blank(start: int, length: int = _LONGEST_DARK) -> bool:
        frames = range(start, min(start + length, count))
        images = (array[frame, *place] for frame in frames for place in np.ndindex(array.shape[1:-2]))
        return all(np.array_equal(np.unique(image), [fill], equal_nan=True) for image in images)

    files = math.prod(-(-side // step) for side, step in zip(array.shape, array.shards or array.chunks, strict=True))
    if not is_blank(max(count - 1, 0)) or len(_chunk_files(folder)) >= files:
        return count
    return bisect.bisect_left(range(count), True, key=is_blank)


class _Chunked(Images):
    """All the images of a read are asked for at once, so that a chunk is unpacked once."""

    def __init__(self, path: Path, array: Any) -> None:
        self.path, self.layout, self._array = path, Layout(array.shape[-2], array.shape[-1], array.dtype), array
        self.count = check_count(math.prod(array.shape[:-2]))

    def __len__(self) -> int:
        return self.count

    def read(self, indices: Indices, out: Pixels) -> None:
        places = np.unravel_index(indices, self._array.shape[:-2]) if self._array.ndim > 2 else ()
        wanted = [np.unique(place, return_inverse=True) for place in places]
        keys = [slice(at[0], at[-1] + 1) if at[-1] - at[0] < len(at) else at for at, _ in wanted]
        out[:] = self._array.oindex[*keys, :, :][tuple(order for _, order in wanted)]
