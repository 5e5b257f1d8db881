"""From what the user has (images, movies, tables or their files) to two images on known grids."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

import punctum
from punctum._core import artifacts as _kernels
from punctum.artifacts import robust
from punctum.errors import InputError, InputTypeError
from punctum.imaging.camera import Camera
from punctum.support import checks
from punctum.support.filters import Band, Image, band, blur, resample
from punctum.tables.points import Points

FINE = 2  # the reconstruction is kept on a grid this much finer than the wide-field image
SIDES = range(16, 8193)
MOST_SLICES = 200
_IMAGE_SUFFIXES = {".tif", ".tiff", ".btf", ".tf8", ".stk", ".npy", ".npz", ".raw", ".dax"}
_PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif"}
_CHUNK_PIXELS = 1 << 22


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
    """A path as a lazy movie; anything else as it is."""
    return punctum.open_movie(source) if isinstance(source, str | os.PathLike) else source


def open_superres(source: Superres) -> Any:
    """A path as a table or a lazy stack of images; anything else as it is."""
    if isinstance(source, str | os.PathLike) and _is_table(Path(source)):
        return punctum.read(source)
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
    if (count := sum(map(len, stacks))) > MOST_SLICES:
        raise InputError(f"{name} holds {count} images, too many to be reconstructions; the raw movie comes first")
    return [image for stack in stacks for image in stack]


def _is_table(path: Path) -> bool:
    if path.suffix.lower() in _PICTURE_SUFFIXES:
        raise InputError(f"{path} is a picture for the screen; save the reconstruction as a greyscale TIFF")
    return path.suffix.lower() not in _IMAGE_SUFFIXES and not path.is_dir()


def _slices(path: Path) -> list[Any]:
    """Every image of a file. ImageJ saves a stack of reconstructions as slices or as channels."""
    try:
        movies = [punctum.open_movie(path)]
    except ValueError:
        movies = []
        with suppress(ValueError):
            for channel in itertools.count():
                movies.append(punctum.open_movie(path, channel=channel))
        if not movies:
            raise
    return each_image(path, *movies)


def as_stack(name: str, source: Any) -> Any:
    """An image or a movie with three axes. A lazy one stays lazy."""
    if isinstance(source, pd.DataFrame):
        raise InputTypeError(f"{name} is a table, but must be an image or a stack of them")
    lazy = getattr(source, "ndim", 0) == 3 and not isinstance(source, np.ndarray)
    stack: Any = source if lazy else checks.pixels(name, source)
    stack = stack[None] if stack.ndim == 2 else stack
    if stack.ndim != 3 or not len(stack) or not all(side in SIDES for side in stack.shape[1:]):
        raise InputError(
            f"{name} has shape {np.shape(source)}, but must be a greyscale image or stack "
            f"with sides of {SIDES[0]} to {SIDES[-1]} pixels"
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
    return Reference(image, low, high - low, getattr(source, "pixel_size", None))


def _mend_hot_pixels(image: NDArray[np.float64]) -> None:
    """No lens makes a pixel rise eight times as far above its surroundings as any of its neighbours does."""
    level = (image - image.min()) / np.ptp(image)
    sharp = level - blur(level, 1)
    rows, columns = np.nonzero(sharp > max(10 * robust.spread(robust.sample(sharp)), 0.02))
    windows = sliding_window_view(np.pad(image, 2, "reflect"), (5, 5))[rows, columns].reshape(-1, 25)
    neighbours, around = windows[:, [7, 11, 13, 17]], np.median(windows, axis=1)
    hot = windows[:, 12] - around > 8 * (neighbours.max(axis=1) - around)
    image[rows[hot], columns[hot]] = neighbours[hot].mean(axis=1)


def pixel_size_of(given: float | None, wide: Reference, superres: Any) -> float | None:
    """The caller's word comes first, then the camera that the table was made with, then the wide-field file."""
    if given is None and isinstance(superres, pd.DataFrame):
        given = (superres.attrs.get("camera") or {}).get("pixel_size")
    return wide.pixel_size if given is None else Camera(given).pixel_size


def fine_image(superres: Any, shape: tuple[int, ...], pixel_size: float | None, threads: int) -> Image:
    """The reconstruction on the fine grid, with a range of 1. Linear weights keep its mass and its centroids."""
    if isinstance(superres, pd.DataFrame):
        fine = _from_table(superres, shape, pixel_size)
    else:
        image = _one_image(superres)
        _check_sizes(shape, image.shape)
        fine = resample(image, _tent(image.shape[0], shape[0]), _tent(image.shape[1], shape[1]), threads)
        # A blank image ripples on the fine grid, so it is judged on its own; its first rows usually settle that.
        if not np.isfinite(fine).all() or image[: len(image) // 8].min() == image[: len(image) // 8].max():
            value_range("superres", image)
    value_range("superres", fine)
    fine /= np.abs(fine).max()
    return fine


def positions(table: pd.DataFrame, *more: str) -> list[NDArray[np.float64]]:
    """The columns x, y and `more`."""
    names = ("x", "y", *more)
    if missing := [name for name in names if name not in table]:
        raise InputError(f"superres is a table without the column {missing[0]!r}")
    if table.empty:
        raise InputError("superres is blank: the table has no rows")
    Points(table).need_one_channel("a comparison with a wide-field image")
    return [checks.numbers(f"superres[{name!r}]", table[name].to_numpy()) for name in names]


def deposit(x: NDArray[np.float64], y: NDArray[np.float64], pixel_size: float | None, fine: Image) -> int:
    """Adds localizations to the fine grid, and returns how many fell on it."""
    if pixel_size is None:
        raise InputError(
            "the table does not record its camera: give pixel_size (--pixel-size), a wide-field pixel in nm"
        )
    return _kernels.deposit(x, y, FINE / pixel_size, fine)


def _from_table(table: pd.DataFrame, shape: tuple[int, ...], pixel_size: float | None) -> Image:
    x, y = positions(table)
    fine = np.zeros((FINE * shape[0], FINE * shape[1]), np.float32)
    inside = deposit(x, y, pixel_size, fine)
    if pixel_size and (inside < len(x) / 3 or max(np.ptp(x), np.ptp(y)) < pixel_size * min(shape) / 20):
        raise InputError(
            f"the sizes do not match: the table spans x = {x.min():.6g} to {x.max():.6g} and y = {y.min():.6g} to "
            f"{y.max():.6g} nm, but widefield spans {shape[1] * pixel_size:.6g} by {shape[0] * pixel_size:.6g} nm at "
            f"pixel_size={pixel_size:g}"
        )
    return fine


def _one_image(superres: Any) -> NDArray[Any]:
    shape = np.shape(superres)
    if len(shape) == 3 and shape[0] == 1:
        superres, shape = superres[0], shape[1:]
    if len(shape) != 2:
        raise InputError(f"superres has shape {shape}, but must be one greyscale image or a table; rank takes several")
    image = np.asanyarray(superres)
    return checks.pixels("superres", image.view(np.uint8) if image.dtype == bool else image)


def _check_sizes(wide: tuple[int, ...], fine: tuple[int, ...]) -> None:
    def same_field(rows: int, columns: int) -> bool:  # up to the rounding of each side
        return abs(rows * wide[1] - columns * wide[0]) < max(wide)

    if fine[0] < wide[0] and fine[1] < wide[1]:
        advice = "the reconstruction must be the finer one; are the two swapped?"
    elif same_field(*fine):
        return
    elif same_field(*fine[::-1]):
        advice = "one seems to be transposed, or turned by 90 degrees"
    else:
        advice = "crop them to the same field"
    raise InputError(
        f"the sizes do not match: widefield is {wide[0]} x {wide[1]} pixels and superres is {fine[0]} x {fine[1]}; "
        f"{advice}"
    )


def _tent(length: int, wide_length: int) -> Band:
    """Shares each pixel between the two nearest centres of the fine grid, or more if it is the larger."""
    results = FINE * wide_length
    scale = results / length
    # A pixel that is not much finer than the grid counts as several points, or an even image would ripple.
    parts = 1 if (1 / scale).is_integer() else math.ceil(4 * scale)

    def weight(result: Any, pixel: Any) -> NDArray[Any]:
        centres = np.clip((pixel[..., None] + (np.arange(parts) + 0.5) / parts) * scale - 0.5, 0, results - 1)
        return np.asarray(np.maximum(1 - np.abs(centres - result[..., None]), 0).mean(axis=-1))

    return band(np.floor((np.arange(results) - 0.5) / scale), math.ceil(2 / scale) + 1, length, weight)


def value_range(name: str, image: NDArray[Any]) -> tuple[float, float]:
    low, high = float(image.min()), float(image.max())
    if not math.isfinite(high - low):
        bad = ~np.isfinite(image)
        row, column = np.unravel_index(np.argmax(bad), bad.shape)
        raise InputError(
            f"{name} has {np.count_nonzero(bad)} NaN or infinite pixels, the first at row {row}, column {column}"
        )
    if low == high:
        raise InputError(f"{name} is blank: every pixel is {low:g}")
    return low, high
