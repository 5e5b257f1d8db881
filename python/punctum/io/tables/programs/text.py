"""Tables of text that are known by their header."""

import mmap
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from punctum.errors import InputError
from punctum.io.tables.columns import Column
from punctum.io.tables.csv_file import read_columns
from punctum.io.tables.csv_layout import Head, Header
from punctum.io.tables.programs import decode, thunderstorm
from punctum.io.tables.programs.source import Source, pixel_sides


@dataclass(frozen=True)
class _Layout:
    """`names`, `units`, `first_frame` and `first_centre` are those of a `Source`."""

    format: str
    proof: tuple[str, ...]  # the columns, besides x and y, without which it could be some other program's table
    names: Mapping[str, str]
    first_frame: int | None = None
    first_centre: tuple[float, float] | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    others: tuple[str, ...] = ()  # keep their names, in this spelling
    adjust: Callable[[Source, str], None] = lambda source, preamble: None


def _adjust_nstorm(source: Source, preamble: str) -> None:
    if "Width" in source.columns:
        source.columns["Width"] = source.columns["Width"] / 2


_LAYOUTS = (
    _Layout(
        "ThunderSTORM",
        (),
        thunderstorm.NAMES,
        first_frame=1,
        first_centre=(0.5, 0.5),
        units=thunderstorm.UNITS,
        others=thunderstorm.OTHERS,
        adjust=thunderstorm.adjust,
    ),
    _Layout("DECODE", ("phot", "frame_ix"), decode.NAMES, first_frame=0, first_centre=(0, 0), adjust=decode.adjust),
    _Layout(
        "SMLM challenge",
        (),
        {"frame": "frame", "xnano": "x", "ynano": "y", "znano": "z", "intensity": "photons"},
        first_frame=1,
        first_centre=(0.5, 0.5),
        others=("Ground-truth",),
    ),
    _Layout(
        "N-STORM",
        ("Channel Name",),
        {
            # The most corrected position is the one that Nikon draws: c for drift, w for the warp between colours.
            **{axis.upper() + stage: axis for stage in ("wc", "c") for axis in "xyz"},
            **{axis.upper(): f"{axis}_raw" for axis in "xyz"},
            "Frame": "frame",
            "Lateral Localization Accuracy": "x_error y_error",
            "Photons": "photons",
            "Width": "sigma",
            "Length": "detections",
            "Channel Name": "channel",
        },
        others=("Height", "Area", "Phi", "Ax", "BG", "I", "Link", "Valid", "Xw", "Yw", "Zw"),
        adjust=_adjust_nstorm,
    ),
    _Layout(
        "Elyra",
        (),
        {
            "First Frame": "frame",
            **{f"Position {axis.upper()} [nm]": axis for axis in "xyz"},
            "Precision [nm]": "x_error y_error",
            "Number Photons": "photons",
            "Channel": "channel",
        },
        first_frame=1,
        others=("Index", "Number Frames", "Frames Missing", "Background variance", "Chi square", "Z Slice"),
    ),
    _Layout(
        "Nanoimager",
        (),
        {
            **{name: name.lower() for name in ("Frame", "Photons", "Background", "Channel")},
            **{f"{axis.upper()} (nm)": axis for axis in "xyz"},
            **{f"{axis.upper()} precision (nm)": f"{axis}_error" for axis in "xyz"},
        },
    ),
    _Layout(
        "B-Store",
        ("uncertainty", "loglikelihood"),
        {
            **{name: name for name in ("frame", "x", "y", "z", "sigma")},
            "uncertainty": "x_error y_error",
            "intensity": "photons",
            "offset": "background",
        },
        first_frame=0,
        others=("loglikelihood",),
    ),
    _Layout("B-Store drift", ("frame",), {"frame": "frame", "xS": "x", "yS": "y"}, first_frame=0),
    _Layout(
        "quot",
        ("I0", "x_err", "y_err"),
        {"frame": "frame", "x": "x", "y": "y", "x_err": "x_error", "y_err": "y_error"},
        first_frame=0,
        first_centre=(0, 0),
        units=dict.fromkeys(("x", "y", "x_err", "y_err"), "px"),
        others=("I0",),
    ),
)

_RAPIDSTORM = {
    "ImageNumber-0-0": "frame",
    **{f"Position-{index}-0": axis for index, axis in enumerate("xyz")},
    **{f"Position-{index}-0-uncertainty": f"{axis}_error" for index, axis in enumerate("xyz")},
    "Amplitude-0-0": "photons",
    "LocalBackground-0-0": "background",
    "PSFWidth-0-0": "sigma_x",
    "PSFWidth-1-0": "sigma_y",
}
_RAPIDSTORM_UNITS = {"nanometer": "nm", "micrometer": "um", "meter": "m", "pixel": "px", "a": "ADU"}  # "A/D count"
_FWHM = 2.3548200450309493  # in standard deviations


def read(path: Path, head: Head, written: Collection[str]) -> Source | None:
    """None if the header is not that of a known program. `written` has the names that punctum gave it, if any."""
    if source := _read_rapidstorm(path, head):
        return source
    for layout in _LAYOUTS:
        header = head.find_header({*layout.names, *layout.others, *written})
        found = {layout.names.get(name) for name in header.names}
        if {"x", "y"} <= found and set(layout.proof) <= set(header.names):
            stop, pixel_size = _elyra_footer(path, header) if layout.format == "Elyra" else (None, None)
            columns = _read_rows(path, header, layout.names, stop)
            conventions = layout.names, layout.units, layout.first_frame, layout.first_centre
            source = Source(layout.format, columns, *conventions, pixel_size)
            layout.adjust(source, "\n".join(head.lines[: header.line - 1]))
            return source
    return None


def _read_rows(path: Path, header: Header, names: Mapping[str, str], stop: int | None = None) -> dict[str, Any]:
    """The columns that have any value."""
    types = {name: "int64" if ours == "detections" else "float64" for name, ours in names.items() if ours != "channel"}
    table = read_columns(path, header, {name: Column(dtype) for name, dtype in types.items()}, stop)
    if len(table) and re.fullmatch(r"(?i)(grand )?total|sum|mean|average", label := str(table.iloc[-1, 0]).strip()):
        raise InputError(f"its last row is a spreadsheet's {label!r}, not a localization; delete that row")
    return {name: v for name, v in table.items() if not len(v) or pd.notna(v.array[0]) or v.notna().any()}


def _elyra_footer(path: Path, header: Header) -> tuple[int | None, tuple[float, float] | None]:
    """Where the rows end, and the pixel size. A NUL starts the footer, but may not have survived a resave."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        marks = [at for mark in (b"\0", b"VoxelSizeX") if (at := data.find(mark, header.end)) >= 0]
        if not marks:
            return None, None
        stop = max(data.rfind(end, 0, min(marks)) for end in (b"\n", b"\r"))
        sides = re.findall(rb"VoxelSize[XY]\W+(\d+[.,]\d+)", data[stop : stop + 10_000])
    return stop, pixel_sides([float(side.replace(b",", b".")) for side in sides], 1e3)


def _read_rapidstorm(path: Path, head: Head) -> Source | None:
    """Its header is one line of XML. That is searched, not parsed, because a spreadsheet cuts and quotes it."""
    index = next((i for i, line in enumerate(head.lines) if re.match(r"(?i)\W*<localizations\b", line)), None)
    if index is None:
        return None
    fields = re.findall(r"(?i)\bidentifier=\W*([\w-]+)(?:[^>]*?\bunit=\W*(\w+))?", head.lines[index])
    spelling = {name.lower(): name for name in _RAPIDSTORM}
    fields = [(spelling.get(name.lower(), name), unit) for name, unit in fields]
    row = next((line for line in head.lines[index + 1 :] if re.search(r"\d", line)), "")
    separator = next((mark for mark in "\t; " if mark in row.strip()), ",")
    padding = [""] * (row.count(separator) + 1 - len(fields)) if row.endswith(separator) else []
    header = Header([name for name, _ in fields] + padding, separator, index + 1, head.ends[index], wrapped=False)
    columns = _read_rows(path, header, _RAPIDSTORM)
    for name in columns.keys() & {"PSFWidth-0-0", "PSFWidth-1-0"}:
        columns[name] = columns[name] / _FWHM
    units = {name: _RAPIDSTORM_UNITS.get(unit.lower(), unit) for name, unit in fields}
    return Source("rapidSTORM", columns, _RAPIDSTORM, units, first_frame=0, first_centre=(0, 0))
