"""Opening what the user has (images, movies, tables or their files), and making the wide-field reference from it."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from punctum.artifacts import robust
from punctum.errors import Argument, InputError, InputTypeError
from punctum.imaging.camera import Camera
from punctum.io.movies import open_movie
from punctum.io.movies.channels import open_channels
from punctum.io.rendered_tiff import refuse_newer
from punctum.support import checks
from punctum.support.filters import Image, blur
from punctum.support.types import Floats
from punctum.tables.record import pixel_size_in, record_of

SIDES = range(16, 8193)
MOST_SLICES = 200  # A longer stack is a raw movie that was given in the place of the reconstructions.
_IMAGE_SUFFIXES = {".tif", ".tiff", ".btf", ".tf8", ".stk", ".npy", ".npz", ".raw", ".dax"}
_PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif"}
_CHUNK_PIXELS = 1 << 22  # of a movie that are in memory at a time

# Only pixels that stand this far above their blurred image are looked at, which saves time.
_HOT_OVER_NOISE = 10
_HOT_OF_RANGE = 0.02
_HOT_OVER_NEIGHBOURS = 8  # No lens makes a pixel rise so many times as far as any of its neighbours does.


@dataclass(frozen=True)
class Reference:
    """The wide-field image as ``offset + unit * image``. Its range is 1, so that no unit strains float32."""

    image: Image
    offset: float
    unit: float
    pixel_size: float | None


Widefield: TypeAlias = ArrayLike | str | os.PathLike[str] | Reference
Superres: TypeAlias = ArrayLike | pd.DataFrame | str | os.PathLike[str]


def open_images(source: Any) -> Any:
    """Opens a path as a lazy movie, and returns anything else as it is."""
    if not isinstance(source, str | os.PathLike):
        return source
    refuse_newer(Path(source))
    return open_movie(source)


def open_superres(source: Superres) -> Any:
    """Opens a path as a table or a lazy stack of images, and returns anything else as it is."""
    if isinstance(source, str | os.PathLike) and _is_table(Path(source)):
        from punctum.io.tables import read

        return read(source)
    return open_images(source)


def named(paths: Iterable[Path]) -> dict[str, Any]:
    """The reconstructions in these files, under names that differ. Each slice of a stack is one."""
    return numbered(
        (path.resolve().stem.removesuffix(".ome"), [open_superres(path)] if _is_table(path) else _slices(path))
        for path in paths
    )


def numbered(groups: Iterable[tuple[str, Sequence[Any]]]) -> dict[str, Any]:
    """Each part of each group, under the group's name and, if it has several, a number from 1."""
    found: dict[str, Any] = {}
    for stem, parts in groups:
        for index, part in enumerate(parts, 1):
            name = stem if len(parts) == 1 else f"{stem}_{index}"
            while name.casefold() in map(str.casefold, found):
                name += f"_{len(found) + 1}"
            found[name] = part
    return found


def each_image(name: object, *stacks: Any) -> list[Any]:
    """The slices of stacks of reconstructions."""
    count = sum(map(len, stacks))
    if count > MOST_SLICES:
        raise InputError(f"{name} holds {count} images, too many to be reconstructions; the raw movie comes first")
    return [image for stack in stacks for image in stack]


def _is_table(path: Path) -> bool:
    if path.suffix.lower() in _PICTURE_SUFFIXES:
        raise InputError(f"{path} is a picture for the screen; save the reconstruction as a greyscale TIFF")
    return path.suffix.lower() not in _IMAGE_SUFFIXES and not path.is_dir()


def _slices(path: Path) -> list[Any]:
    """Every image of a file. ImageJ saves a stack of reconstructions as slices or as channels."""
    refuse_newer(path)
    return each_image(path, *open_channels(path).values())


def as_stack(name: str, source: Any) -> Any:
    """An image or a movie with three axes. A lazy one stays lazy."""
    if isinstance(source, pd.DataFrame):
        raise InputTypeError(Argument(name), " is a table, but must be an image or a stack of them")
    is_lazy = getattr(source, "ndim", 0) == 3 and not isinstance(source, np.ndarray)
    stack: Any = source if is_lazy else checks.pixels(name, source)
    if stack.ndim == 2:
        stack = stack[None]
    if stack.ndim != 3 or not len(stack) or not all(side in SIDES for side in stack.shape[1:]):
        raise InputError(
            Argument(name),
            f" has shape {np.shape(source)}, but must be a greyscale image or stack "
            f"with sides of {SIDES[0]} to {SIDES[-1]} pixels",
        )
    return stack


def reference(widefield: Widefield, progress: Callable[[int, int], object] = lambda done, total: None) -> Reference:
    """Reads the wide-field image, or averages a movie."""
    if isinstance(widefield, Reference):
        return widefield
    source = open_images(widefield)
    stack = as_stack("widefield", source)
    mean = np.zeros(stack.shape[1:])
    step = max(_CHUNK_PIXELS // mean.size, 1)
    with np.errstate(invalid="ignore"):
        for start in range(0, len(stack), step):
            progress(start, len(stack))
            mean += checks.pixels("widefield", stack[start : start + step]).sum(axis=0, dtype=np.float64)
    mean /= len(stack)
    value_range("widefield", mean)
    _mend_hot_pixels(mean)
    low, high = value_range("widefield", mean)
    image = ((mean - low) / (high - low)).astype(np.float32)
    return Reference(image, offset=low, unit=high - low, pixel_size=getattr(source, "pixel_size", None))


def _mend_hot_pixels(image: Floats) -> None:
    """Replaces each pixel that is too sharp for any lens by the mean of its four neighbours."""
    level = (image - image.min()) / np.ptp(image)
    sharp = level - blur(level, 1)
    noise = robust.spread(robust.sample(sharp))
    rows, columns = np.nonzero(sharp > max(_HOT_OVER_NOISE * noise, _HOT_OF_RANGE))
    windows = sliding_window_view(np.pad(image, 2, "reflect"), (5, 5))[rows, columns]
    surroundings = np.median(windows.reshape(-1, 25), axis=1)
    neighbours = windows[:, [1, 2, 2, 3], [2, 1, 3, 2]]
    is_hot = windows[:, 2, 2] - surroundings > _HOT_OVER_NEIGHBOURS * (neighbours.max(axis=1) - surroundings)
    image[rows[is_hot], columns[is_hot]] = neighbours[is_hot].mean(axis=1)


def pixel_size_of(given: float | None, wide: Reference, superres: Any) -> float | None:
    """The caller's word comes first, then the camera that the table was made with, then the wide-field file."""
    if given is None and isinstance(superres, pd.DataFrame):
        given = pixel_size_in(record_of(superres))
    return wide.pixel_size if given is None else Camera(given).pixel_size


def value_range(name: str, image: NDArray[Any]) -> tuple[float, float]:
    """Returns the lowest and the highest value. It refuses an image that is blank or not finite."""
    low = float(image.min())
    high = float(image.max())
    if not math.isfinite(high - low):
        is_bad = ~np.isfinite(image)
        row, column = np.unravel_index(np.argmax(is_bad), is_bad.shape)
        raise InputError(
            Argument(name),
            f" has {np.count_nonzero(is_bad)} NaN or infinite pixels, the first at row {row}, column {column}",
        )
    if low == high:
        raise InputError(Argument(name), f" is blank: every pixel is {low:g}")
    return low, high
