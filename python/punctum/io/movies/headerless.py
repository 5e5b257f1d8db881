"""Bare pixels with a text file beside them: Picasso's raw, a raw copy of a Micro-Manager stack, and dax."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from punctum.errors import InputError
from punctum.io.beside import find
from punctum.io.movies.images import ContiguousImages, Layout
from punctum.io.movies.info import MovieInfo, positive, seconds, square_pixel
from punctum.io.movies.micromanager_settings import planned_sizes, read_sidecar, settings
from punctum.io.movies.recording import Recording
from punctum.io.sizes import read_description
from punctum.io.yaml_scalars import yaml_scalars

_PICASSO_KEYS = "Byte Order, Data Type, Frames, Height and Width"
_MICRO_MANAGER_TYPES = {"GRAY8": "u1", "GRAY16": "u2"}

# The byte order of a file that does not state it is judged from a few samples of its pixels.
_SAMPLES = 8
_SAMPLE_PIXELS = 1 << 16
_FEWEST_PIXELS = 256  # Fewer could be smooth by chance.
_SMOOTHER = 8  # how many times smaller the steps must be in one order; a larger factor refuses more noisy movies


def read_raw(path: Path) -> Recording:
    """Reads a raw file, described by Picasso's YAML or else by Micro-Manager's metadata."""
    if sidecar := find(path.parent, f"{path.stem}.yaml", f"{path.stem}.yml"):
        return _read_picasso(path, sidecar)
    if sidecar := find(path.parent, re.sub(r"(?i)\.ome$", "", path.stem) + "_metadata.txt"):
        return _read_micro_manager(path, sidecar)
    raise InputError(f"a raw file has no header, and {path.stem}.yaml, with its {_PICASSO_KEYS}, is not beside it")


def read_dax(path: Path) -> Recording:
    """Reads a dax file, described by the lines of its inf file."""
    sidecar = find(path.parent, f"{path.stem}.inf")
    if sidecar is None:
        raise InputError(f"a dax file has no header, and {path.stem}.inf, which gives its size, is not beside it")
    text = read_description(sidecar).decode("utf-8-sig", errors="replace")
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())

    def line(name: str, pattern: str, example: str) -> re.Match[str]:
        match = re.search(f"^{name} ?= ?{pattern}$", text, re.IGNORECASE | re.MULTILINE)
        if match is None:
            raise InputError(f"{sidecar.name} has no line like '{name} = {example}' (it is read as UTF-8)")
        return match

    columns, rows = map(int, line("frame dimensions", r"(\d+) ?x ?(\d+)", "256 x 256").groups())
    frames = int(line("number of frames", r"(\d+)", "1000")[1])
    order = line("data type", r"16 bit.*\b(big|little).endian.*", "16 bit integers (binary, little endian)")[1]
    layout = Layout(rows, columns, np.dtype(">u2" if order.lower() == "big" else "<u2"))
    if frames > 1 and path.stat().st_size == (frames + 1) * layout.nbytes:  # too few bytes more to be larger frames
        frames += 1
    return _recording(path, sidecar, layout, frames, MovieInfo())


def _read_picasso(path: Path, sidecar: Path) -> Recording:
    header = next(yaml_scalars(sidecar), {})

    def field(key: str, convert: Callable[[str], Any]) -> Any:
        if key not in header:
            raise InputError(f"{sidecar.name} does not give the {key}; it must have {_PICASSO_KEYS}")
        try:
            return convert(header[key])
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{sidecar.name} has {key}: {header[key]!r}, which is not a valid value") from None

    order = field("Byte Order", {"<": "<", ">": ">", "|": "|", "=": "="}.__getitem__)
    layout = Layout(
        rows=field("Height", int), columns=field("Width", int), dtype=field("Data Type", np.dtype).newbyteorder(order)
    )
    frames = field("Frames", int)
    side = positive(header.get("Pixelsize", header.get("Camera.Pixelsize")))
    info = MovieInfo(pixel_size=square_pixel(side, side), exposure=seconds(header.get("Camera.Integration Time"), "ms"))
    return _recording(path, sidecar, layout, frames, info)


def _read_micro_manager(path: Path, sidecar: Path) -> Recording:
    metadata = read_sidecar(sidecar)
    frames = list(metadata.entries.items())
    tags = {**metadata.summary, **(frames[0][1] if frames else {})}
    sizes = planned_sizes(metadata.summary)
    advice = f"describe it in {path.stem}.yaml, with its {_PICASSO_KEYS}"
    if not (tags.get("Width") and tags.get("Height") and tags.get("PixelType") in _MICRO_MANAGER_TYPES):
        raise InputError(f"{sidecar.name} does not give the size of 8- or 16-bit greyscale frames; {advice}")
    if sizes["channel"] > 1 or min(sizes["time"], sizes["z"]) > 1:
        raise InputError(f"{sidecar.name} lists several channels or z slices; open the TIFF that this was copied from")
    dtype = np.dtype(_MICRO_MANAGER_TYPES[tags["PixelType"]])
    if dtype.itemsize > 1:
        order = _evident_byte_order(path)
        if order is None:
            raise InputError(f"neither {sidecar.name} nor the pixels show its byte order; {advice}")
        dtype = np.dtype(order + "u2")
    numbered = []
    for name, entry in frames:
        if key := re.match(r"FrameKey-(\d+)", name):
            numbered.append((int(key[1]), entry))
    layout = Layout(int(tags["Height"]), int(tags["Width"]), dtype)
    return _recording(path, sidecar, layout, sizes["time"] * sizes["z"], settings(metadata.summary, numbered))


def _evident_byte_order(path: Path) -> str | None:
    """The order in which 16-bit pixels are far smoother: swapping the bytes multiplies small steps by 256."""
    count = path.stat().st_size // 2
    starts = np.linspace(0, max(count - _SAMPLE_PIXELS, 0), _SAMPLES).astype(np.int64)
    sample = np.concatenate([np.fromfile(path, "<u2", min(count, _SAMPLE_PIXELS), offset=2 * at) for at in starts])
    # If one byte never changes, small counts in one order are as smooth as multiples of 256 in the other.
    if count < _FEWEST_PIXELS or not np.ptp(sample.view(np.uint8).reshape(-1, 2), axis=0).all():
        return None
    little, big = (np.abs(np.diff(sample.view(order + "u2").astype(np.int32))).mean() for order in "<>")
    if _SMOOTHER * little < big:
        return "<"
    if _SMOOTHER * big < little:
        return ">"
    return None


def _recording(path: Path, sidecar: Path, layout: Layout, planned: int, info: MovieInfo) -> Recording:
    size = path.stat().st_size
    whole, rest = divmod(size, layout.nbytes)
    # More bytes than promised may be more frames, but may as well be larger frames, wider pixels or a header.
    if whole >= planned > 0 and size != planned * layout.nbytes:
        raise InputError(
            f"it has {size} bytes, but the {planned} frames of {layout} that {sidecar.name} describes take "
            f"{planned * layout.nbytes}; correct {sidecar.name}"
        )
    images = ContiguousImages(path, layout, 0, size)
    return Recording(
        images, planned={"time": planned}, describe=lambda frames: info, sidecars=[sidecar], is_cut=rest > 0
    )
