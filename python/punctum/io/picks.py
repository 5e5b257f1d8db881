"""Regions from ImageJ's ROI files and Picasso's pick files."""

import os
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import roifile
import tifffile
import yaml

from punctum.errors import InputError
from punctum.io.movies.errors import reading
from punctum.io.sizes import MOST_DESCRIPTION_BYTES, check_promise, read_description
from punctum.io.tables.programs.source import recorded_pixel_size
from punctum.io.versions import check_format_version
from punctum.io.yaml_scalars import MOST_YAML_BYTES
from punctum.support.checks import number, numbers
from punctum.support.types import Floats
from punctum.tables.regions import Circle, Polygon, Rectangle, Region

_NM_PER_UNIT = {"nm": 1, "um": 1e3, "µm": 1e3, "\\u00B5m": 1e3, "micron": 1e3, "microns": 1e3}
_OUTLINED = (roifile.ROI_TYPE.POLYGON, roifile.ROI_TYPE.FREEHAND, roifile.ROI_TYPE.TRACED)
_MOST_VALUES_PER_BYTE = 10  # of YAML, in which an alias repeats any amount


def read_picks(
    path: str | os.PathLike[str],
    table: pd.DataFrame | None = None,
    *,
    pixel_size: float | None = None,
    image: str | os.PathLike[str] | None = None,
) -> list[Region]:
    """The regions of a file in nm, in the file's order. Both programs store pixels, and not how large these are.

    Parameters
    ----------
    path : path
        ImageJ's .roi or .zip, or Picasso's .yaml.
    table : DataFrame, optional
        For Picasso, whose pixels are the camera's: a table that records their size.
    pixel_size : float, optional
        In nm. For ImageJ, that of the image that was drawn on, which must begin at the camera's corner.
    image : path, optional
        For ImageJ, in place of `pixel_size`: the TIFF that was drawn on. One from `punctum render` records both its
        scale and its corner.
    """
    path, origin = Path(path), np.zeros(2)
    if path.suffix.lower() not in (".roi", ".zip", ".yaml", ".yml"):
        raise InputError(f"{path}: picks must be ImageJ's .roi or .zip, or Picasso's .yaml")
    from_imagej = path.suffix.lower() in (".roi", ".zip")
    if image is not None:
        if pixel_size is not None or not from_imagej:
            raise InputError(f"the image {image} gives the scale of ImageJ's regions only, and not beside a pixel size")
        pixel_size, origin = _scale_of(image)
    elif pixel_size is None and not from_imagej and table is not None:
        pixel_size = recorded_pixel_size(table.attrs)
    if pixel_size is None:
        cure = "the TIFF that it was drawn on (image=, --drawn-on) or that one's" if from_imagej else "the camera's"
        raise InputError(f"{path} counts in pixels; give {cure} pixel size in nm (pixel_size=, --pick-pixel-size)")
    pixel = number("pixel_size", pixel_size, above=0)
    with reading(path):
        try:
            regions = list(_imagej(path, pixel, origin) if from_imagej else _picasso(path, pixel))
        except KeyError as error:
            raise InputError(f"it is no pick file of Picasso's: it has no {error}") from None
        except (ValueError, TypeError, zipfile.BadZipFile, yaml.YAMLError) as error:
            raise InputError(f"it cannot be read as picks: {error}") from None
    if not regions:
        raise InputError(f"{path} holds no region")
    return regions


def _scale_of(image: str | os.PathLike[str]) -> tuple[float, Floats]:
    """The pixel size, and where the image's corner lies."""
    with reading(Path(image)), tifffile.TiffFile(image) as file:
        metadata, (across, down) = file.imagej_metadata or {}, file.pages.first.resolution
        check_format_version(metadata.get("punctum_format", 1), 1)
        corner = np.array([number(name, metadata.get(name, 0)) for name in ("xorigin", "yorigin")])
    if metadata.get("unit") not in _NM_PER_UNIT or not across > 0 or across != down:
        raise InputError(f"{image} does not record square pixels in nm or micrometres; give their size in its place")
    pixel = _NM_PER_UNIT[metadata["unit"]] / across
    return pixel, -pixel * corner


def _imagej(path: Path, pixel: float, origin: Floats) -> Iterator[Region]:
    """ImageJ counts areas from the corner of the first pixel, as we do."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:  # a Mac adds a hidden twin of each file
            names = [name for name in archive.namelist() if name.lower().endswith(".roi") and "__MACOSX" not in name]
            size = sum(archive.getinfo(name).file_size for name in names)
            check_promise("its regions", size, most=MOST_DESCRIPTION_BYTES)
            files = [archive.read(name) for name in names]
    else:
        files = [read_description(path)]
    for roi in map(roifile.ImagejRoi.frombytes, files):
        if roi.options & roifile.ROI_OPTIONS.SPLINE_FIT or roi.rounded_rect_arc_size:
            raise InputError(f"{roi.name!r} is smoothed or rounded; in ImageJ, use Edit > Selection > Interpolate")
        if roi.composite or roi.roitype in _OUTLINED:
            yield Polygon(*(origin + pixel * np.asarray(outline, float) for outline in roi.coordinates(multi=True)))
            continue
        if roi.roitype not in (roifile.ROI_TYPE.RECT, roifile.ROI_TYPE.OVAL) or roi.subtype:
            kind = (roi.subtype or roi.roitype).name.lower()
            raise InputError(f"{roi.name!r} is of the type {kind}, which encloses no area")
        box = [[roi.left, roi.top], [roi.right, roi.bottom]]
        exact = [[roi.xd, roi.yd], [roi.xd + roi.widthd, roi.yd + roi.heightd]]
        (x0, y0), (x1, y1) = (origin + pixel * np.array(exact if roi.subpixelrect else box, float)).tolist()
        if roi.roitype == roifile.ROI_TYPE.RECT:
            yield Rectangle(x0, x1, y0, y1)
        else:
            yield Circle((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2)


class _Loader(yaml.SafeLoader):
    """Reads Python's tuples too, which Picasso writes."""


def _sequence(loader: _Loader, node: Any) -> Any:
    return loader.construct_sequence(node)


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _sequence)


def _first_document(text: bytes) -> Any:
    @cache
    def count(node: Any) -> int:
        inner = node if isinstance(node, tuple) else () if isinstance(node, yaml.ScalarNode) else node.value
        return 1 + sum(map(count, inner))

    loader = _Loader(text)
    if not loader.check_node():
        return None
    if count(document := loader.get_node()) > _MOST_VALUES_PER_BYTE * len(text):
        raise InputError(f"its aliases stand for over {_MOST_VALUES_PER_BYTE} values for each byte of the file")
    return loader.construct_document(document)


def _picasso(path: Path, pixel: float) -> Iterator[Region]:
    """Picasso counts from the centre of the first pixel. Sizes are nm if their name says so, and else pixels."""
    file = _first_document(read_description(path, MOST_YAML_BYTES))
    if not isinstance(file, dict):
        raise KeyError("Shape")

    def size(name: str) -> float:
        return number(name, file[name if name in file else f"{name} (nm)"], above=0) * (pixel if name in file else 1)

    def places(name: str) -> Iterator[Floats]:
        return ((numbers(name, entry) + 0.5) * pixel for entry in file[name])

    match file.get("Shape", "Circle"):
        case "Circle":
            yield from (Circle(x, y, size("Diameter") / 2) for x, y in places("Centers"))
        case "Square":
            half = size("Side Length") / 2
            yield from (Rectangle(x - half, x + half, y - half, y + half) for x, y in places("Centers"))
        case "Box":
            yield from (Rectangle(*np.sort(corners, axis=0).T.ravel()) for corners in places("Corners"))
        case "Rectangle":
            yield from (_along(start, end, size("Width")) for start, end in places("Center-Axis-Points"))
        case "Polygon":  # one that was never closed picks nothing in Picasso either
            yield from (Polygon(line) for line in places("Vertices") if len(line) > 3 and (line[0] == line[-1]).all())
        case other:
            raise InputError(f"its shape {other!r:.40} is none of Circle, Square, Box, Rectangle and Polygon")


def _along(start: Any, end: Any, width: float) -> Polygon:
    angle = np.arctan2(end[1] - start[1], end[0] - start[0])
    aside = width / 2 * np.array([-np.sin(angle), np.cos(angle)])
    return Polygon([start + aside, end + aside, end - aside, start - aside])
