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

from punctum.errors import Argument, InputError, MissingArgument
from punctum.io.movies.errors import reading
from punctum.io.rendered_tiff import check_rendered_version
from punctum.io.sizes import MOST_DESCRIPTION_BYTES, check_promise, read_description
from punctum.io.units import NANOMETRES, unit_named
from punctum.io.yaml_scalars import MOST_YAML_BYTES
from punctum.support.checks import number, numbers
from punctum.support.types import Floats
from punctum.tables.brush import Stroke, painted_areas
from punctum.tables.record import pixel_size_in, record_of
from punctum.tables.regions import Circle, Polygon, Rectangle, Region

_IMAGEJ_SUFFIXES = (".roi", ".zip")
_PICASSO_SUFFIXES = (".yaml", ".yml")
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
    path = Path(path)
    if path.suffix.lower() in _IMAGEJ_SUFFIXES:
        found = _read_imagej(path, *_imagej_scale(path, pixel_size, image))
    elif path.suffix.lower() in _PICASSO_SUFFIXES:
        if image is not None:
            raise InputError(Argument("image"), f" gives the scale of ImageJ's regions only, and {path} is Picasso's")
        found = _read_picasso(path, _picasso_pixel_size(path, pixel_size, table))
    else:
        raise InputError(f"{path}: picks must be ImageJ's .roi or .zip, or Picasso's .yaml")
    with reading(path):
        try:
            regions = list(found)
        except KeyError as error:
            raise InputError(f"it is no pick file of Picasso's: it has no {error}") from None
        except (ValueError, TypeError, zipfile.BadZipFile, yaml.YAMLError) as error:
            # As text, since a name in the message is the file's, and not that of something the user gave.
            raise InputError(f"it cannot be read as picks: {error}") from None
    if not regions:
        raise InputError(f"{path} holds no region")
    return regions


def _imagej_scale(path: Path, pixel_size: float | None, image: str | os.PathLike[str] | None) -> tuple[float, Floats]:
    """The pixel size of the image that was drawn on, and where its corner lies."""
    if image is not None and pixel_size is not None:
        raise InputError(Argument("image"), " gives the scale itself, and does not go with ", Argument("pixel_size"))
    if image is not None:
        return _scale_of_tiff(Path(image))
    if pixel_size is None:
        raise MissingArgument(
            f"{path} counts in pixels; give the TIFF that it was drawn on with ",
            Argument("image"),
            ", or that one's pixel size in nm with ",
            Argument("pixel_size"),
        )
    return number("pixel_size", pixel_size, above=0), np.zeros(2)


def _scale_of_tiff(image: Path) -> tuple[float, Floats]:
    with reading(image), tifffile.TiffFile(image) as file:
        metadata = file.imagej_metadata or {}
        check_rendered_version(metadata)
        across, down = file.pages.first.resolution  # pixels per unit
        zero_in_pixels = np.array([number(name, metadata.get(name, 0)) for name in ("xorigin", "yorigin")])
    unit = unit_named(str(metadata.get("unit")))
    if unit not in ("nm", "um") or not across > 0 or across != down:
        raise InputError(
            f"{image} does not record square pixels in nm or micrometres; in its place, give their size with ",
            Argument("pixel_size"),
        )
    pixel_size = NANOMETRES[unit] / across
    return pixel_size, -pixel_size * zero_in_pixels


def _read_imagej(path: Path, pixel_size: float, corner: Floats) -> Iterator[Region]:
    for content in _roi_files(path):
        yield _region_of(roifile.ImagejRoi.frombytes(content), pixel_size, corner)


def _roi_files(path: Path) -> list[bytes]:
    if path.suffix.lower() != ".zip":
        return [read_description(path)]
    with zipfile.ZipFile(path) as archive:
        # A Mac adds a hidden twin of each file.
        names = [name for name in archive.namelist() if name.lower().endswith(".roi") and "__MACOSX" not in name]
        size = sum(archive.getinfo(name).file_size for name in names)
        check_promise("its regions", size, most=MOST_DESCRIPTION_BYTES)
        return [archive.read(name) for name in names]


def _region_of(roi: roifile.ImagejRoi, pixel_size: float, corner: Floats) -> Region:
    """ImageJ counts areas from the corner of the first pixel, as we do."""

    def in_nm(pixels: Any) -> Floats:
        return np.asarray(corner + pixel_size * np.asarray(pixels, float))

    # An ellipse keeps its aspect ratio, and a turned rectangle its width, in the bytes of the corners' size.
    is_rounded = roi.roitype == roifile.ROI_TYPE.RECT and roi.rounded_rect_arc_size
    if roi.options & roifile.ROI_OPTIONS.SPLINE_FIT or is_rounded:
        raise InputError(f"{roi.name!r} is smoothed or rounded; in ImageJ, use Edit > Selection > Interpolate")
    if roi.composite or roi.roitype in _OUTLINED:
        return Polygon(*map(in_nm, roi.coordinates(multi=True)))
    if roi.roitype not in (roifile.ROI_TYPE.RECT, roifile.ROI_TYPE.OVAL) or roi.subtype:
        kind = (roi.subtype or roi.roitype).name.lower()
        raise InputError(f"{roi.name!r} is of the type {kind}, which encloses no area")
    if roi.subpixelrect:
        box = in_nm([[roi.xd, roi.yd], [roi.xd + roi.widthd, roi.yd + roi.heightd]])
    else:
        box = in_nm([[roi.left, roi.top], [roi.right, roi.bottom]])
    (x0, y0), (x1, y1) = box.tolist()
    if roi.roitype == roifile.ROI_TYPE.RECT:
        return Rectangle(x0, x1, y0, y1)
    return Circle((x0 + x1) / 2, (y0 + y1) / 2, (x1 - x0) / 2, (y1 - y0) / 2)


def _picasso_pixel_size(path: Path, pixel_size: float | None, table: pd.DataFrame | None) -> float:
    if pixel_size is None and table is not None:
        pixel_size = pixel_size_in(record_of(table))
    if pixel_size is None:
        raise MissingArgument(
            f"{path} counts in pixels; give the camera's pixel size in nm with ", Argument("pixel_size")
        )
    return number("pixel_size", pixel_size, above=0)


def _read_picasso(path: Path, pixel_size: float) -> Iterator[Region]:
    """Picasso counts from the centre of the first pixel. Sizes are nm if their name says so, and else pixels."""
    file = _first_document(read_description(path, MOST_YAML_BYTES))
    if not isinstance(file, dict):
        raise KeyError("Shape")

    def size(name: str) -> float:
        if name in file:
            return number(name, file[name], above=0) * pixel_size
        return number(name, file[f"{name} (nm)"], above=0)

    def places(name: str) -> Iterator[Floats]:
        return ((numbers(name, entry) + 0.5) * pixel_size for entry in file[name])

    match str(file.get("Shape", "Circle")).title():
        case "Circle":
            yield from (Circle(x, y, size("Diameter") / 2) for x, y in places("Centers"))
        case "Square":
            half = size("Side Length") / 2
            yield from (Rectangle(x - half, x + half, y - half, y + half) for x, y in places("Centers"))
        case "Box":
            yield from (Rectangle(*np.sort(corners, axis=0).T.ravel()) for corners in places("Corners"))
        case "Rectangle":
            yield from (_band(start, end, size("Width")) for start, end in places("Center-Axis-Points"))
        case "Polygon":  # one that was never closed picks nothing in Picasso either
            yield from (Polygon(line) for line in places("Vertices") if len(line) > 3 and (line[0] == line[-1]).all())
        case "Brush":
            paths = ((numbers("Path", stroke["Path"]) + 0.5) * pixel_size for stroke in file["Strokes"])
            widths = (stroke["Width (nm)"] for stroke in file["Strokes"])
            yield from painted_areas(list(map(Stroke, paths, widths)))
        case other:
            raise InputError(f"its shape {other!r:.40} is none of Circle, Square, Box, Rectangle, Polygon and Brush")


def _band(start: Any, end: Any, width: float) -> Polygon:
    """The rectangle of this width around the line from `start` to `end`."""
    angle = np.arctan2(end[1] - start[1], end[0] - start[0])
    aside = width / 2 * np.array([-np.sin(angle), np.cos(angle)])
    return Polygon([start + aside, end + aside, end - aside, start - aside])


class _Loader(yaml.SafeLoader):
    """Reads Python's tuples too, which Picasso writes."""


def _construct_tuple(loader: _Loader, node: Any) -> Any:
    return loader.construct_sequence(node)


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _construct_tuple)


def _first_document(text: bytes) -> Any:
    """The first document of a YAML file. Its values are counted before any is built."""

    @cache
    def count_values(node: Any) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1
        children = node if isinstance(node, tuple) else node.value  # a mapping's entries are tuples
        return 1 + sum(map(count_values, children))

    loader = _Loader(text)
    if not loader.check_node():
        return None
    document = loader.get_node()
    if count_values(document) > _MOST_VALUES_PER_BYTE * len(text):
        raise InputError(f"its aliases stand for over {_MOST_VALUES_PER_BYTE} values for each byte of the file")
    return loader.construct_document(document)
