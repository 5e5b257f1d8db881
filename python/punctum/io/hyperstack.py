"""A TIFF with all its axes, and a processed copy of it with the same axes and calibration."""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.io.movies import open_movie
from punctum.io.movies.errors import reading
from punctum.io.movies.folders import read_folder
from punctum.io.movies.formats import is_movie, read_file
from punctum.io.movies.info import nanometres
from punctum.io.movies.names import is_tiff
from punctum.io.movies.recording import MOST_CHANNELS, check_count
from punctum.io.movies.tiff_pages import check_size
from punctum.io.output import whole_file
from punctum.io.sizes import check_promise

_IMAGEJ = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval", "fps", "mode", "LUTs")
_OME = ("PhysicalSize", "TimeIncrement")


@dataclass(frozen=True)
class Hyperstack:
    pixels: NDArray[Any]
    """Mapped from disk where possible."""
    axes: str
    """In tifffile's letters: T, Z, C, Y, X, S for colour, and I or Q where the file does not say."""
    pixel_size: float | None = None
    z_step: float | None = None
    """Both in nm."""
    tags: dict[str, Any] = field(default_factory=lambda: {"ome": False})
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def meanings(self) -> str:
        """The axes, with 1 for those of that length. Many channels alone are Q: so tifffile labels a plain stack."""
        axes = "".join(a if n > 1 or a in "YX" else "1" for a, n in zip(self.axes, self.pixels.shape, strict=True))
        plain = axes.replace("1", "") == "CYX" and self.pixels.shape[axes.index("C")] > MOST_CHANNELS
        return axes.replace("C", "Q") if plain else axes


def read_hyperstack(path: Path, position: int | None = None) -> Hyperstack:
    """A TIFF, or any other movie that `open_movie` reads."""
    if not (path.is_file() and is_tiff(path)):
        return _read_other(path, position)
    with reading(path), tifffile.TiffFile(path) as tiff:
        check_size(tiff.pages.first)
        recording = None if tiff.pages.first.samplesperpixel > 1 else read_file(path, all_positions=False)
        # tifffile makes a list of all the planes that are promised.
        check_count(math.prod(recording.planned.values()) if recording else 0)
        described = ElementTree.fromstring(tiff.ome_metadata or "<OME/>").findall("{*}Image/{*}Pixels")
        check_count(sum(abs(math.prod(int(each.get(f"Size{axis}", 1)) for axis in "TZC")) for each in described))
        count = len(tiff.series) if tiff.is_ome or tiff.is_micromanager else 1
        if (position is None and count > 1) or not 0 <= (position or 0) < count:
            raise InputError(f"it has {count} position{'s' * (count > 1)}; choose one with --position, from 0")
        if (
            recording
            and count == 1
            and (recording.cut or len(recording.images) < math.prod(recording.planned.values()))
        ):
            raise InputError(f"it is cut off after {len(recording.images)} planes")
        series, first = tiff.series[position or 0], tiff.pages.first
        files = recording.images.files(np.arange(len(recording.images))) if recording else [path]
        check_promise("its planes", series.nbytes, sum(file.stat().st_size for file in files))
        if len(tiff.series) > count:  # written page by page
            pixels, axes = tiff.asarray(key=slice(None), out="memmap"), "I" + first.axes
        else:
            pixels, axes = series.asarray(out="memmap"), series.axes
        if "Y" not in axes or "X" not in axes:
            raise InputError(f"its axes are {axes}, without rows and columns")
        tags: dict[str, Any] = {"resolution": first.resolution, "resolutionunit": first.resolutionunit}
        metadata: dict[str, Any] = {}
        z_step = None
        if tiff.is_ome:
            element = described[position or 0]
            metadata = {key: value for key, value in element.items() if key.startswith(_OME)}
            names = [channel.get("Name") for channel in element.iterfind("{*}Channel")]
            if "C" in axes and all(names) and len(names) == pixels.shape[axes.index("C")]:
                metadata["Channel"] = {"Name": names}
            z_step = nanometres(metadata.get("PhysicalSizeZ"), metadata.get("PhysicalSizeZUnit", "um"))
        elif imagej := tiff.imagej_metadata:
            metadata = {key: imagej[key] for key in _IMAGEJ if key in imagej}
            metadata |= {
                key: str(metadata[key]).replace("\u00b5", "u").replace("\u03bc", "u")
                for key in metadata
                if key.endswith("unit")
            }
            z_step = nanometres(imagej.get("spacing"), str(imagej.get("zunit", imagej.get("unit"))))
        tags |= {"ome": tiff.is_ome, "imagej": tiff.is_imagej and not tiff.is_ome and set(axes) <= set("TZCYX")}
        pixel_size = recording.describe(np.arange(1)).pixel_size if recording else None
    return Hyperstack(pixels, axes, pixel_size, z_step, tags, metadata)


def _read_other(path: Path, position: int | None) -> Hyperstack:
    """As TZCYX for ImageJ if the file labels its axes, less those of length 1."""
    with reading(path):
        recording = (
            read_file(path, all_positions=False) if is_movie(path) else read_folder(path) if path.is_dir() else None
        )
    sizes = {axis: int(values.max()) + 1 for axis, values in recording.coordinates.items()} if recording else {}
    slices = sizes.get("z", 1) if sizes.get("time", 1) > 1 else 1  # a lone z is what `open_movie` takes for frames
    channels = sizes.get("channel", 1)
    if channels > MOST_CHANNELS and math.prod(sizes.values()) == channels * sizes.get("position", 1):
        sizes, channels = {}, 1  # and so are these
    parts = []
    for z, channel in np.ndindex(slices, channels):
        with open_movie(path, position=position, z=z, channel=channel) as movie:
            parts.append(movie[:])
    pixels = np.stack(parts, 1).reshape(-1, slices, channels, *movie.shape[1:])
    first = "Q" if sizes.keys() <= {"time"} else "T" if sizes.get("time", 1) > 1 else "Z"
    kept = [axis for axis, length in enumerate(pixels.shape) if length > 1 or axis > 2]
    axes = "".join(f"{first}ZCYX"[axis] for axis in kept)
    tags: dict[str, Any] = {"ome": False, "imagej": "Q" not in axes}
    metadata = {"unit": "um"} if movie.pixel_size else {}
    if movie.pixel_size:  # ImageJ has its own unit, and other programs read the tag's
        tags["resolution"] = ((1e3 if tags["imagej"] else 1e7) / movie.pixel_size,) * 2
        tags["resolutionunit"] = "NONE" if tags["imagej"] else "CENTIMETER"
    return Hyperstack(
        pixels.reshape([pixels.shape[axis] for axis in kept]), axes, movie.pixel_size, None, tags, metadata
    )


@contextmanager
def write_hyperstack(
    path: str | os.PathLike[str], like: Hyperstack, without: int | None, overwrite: bool
) -> Iterator[NDArray[np.float32]]:
    """Yields the pixels of a float32 copy, to be filled. The axis `without` has length 1, and the file lacks it."""
    kept = [axis for axis in range(len(like.axes)) if axis != without]
    axes = "".join(like.axes[axis] for axis in kept)
    shape = tuple(like.pixels.shape[axis] for axis in kept)
    with whole_file(path, overwrite) as partial:
        if (size := 4 * math.prod(shape)) > shutil.disk_usage(partial.parent).free:  # a mapped file would crash later
            raise OSError(f"{path} needs {size / 1e9:.2f} GB, which its disk does not have free")
        pixels = tifffile.memmap(
            partial,
            shape=shape,
            dtype=np.float32,
            photometric="rgb" if "S" in axes and like.pixels.shape[like.axes.index("S")] > 2 else "minisblack",
            planarconfig=("contig" if axes.endswith("S") else "separate") if "S" in axes else None,
            metadata=like.metadata | {"axes": axes},
            **like.tags,
        )
        yield pixels if without is None else np.expand_dims(pixels, without)
        pixels.flush()
