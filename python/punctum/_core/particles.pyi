# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
from __future__ import annotations

import typing

import numpy
import numpy.typing

__all__: list[str] = [
    "ROW",
    "align",
    "filtered_peaks",
    "find_discs",
    "fit_ring_poses",
    "gather_blobs",
    "sample_corners",
    "sum_zones",
]

def align(
    reference: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    blobs: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    turns: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    poses: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    is_flat: bool,
    radius: typing.SupportsFloat | typing.SupportsIndex,
    blur: typing.SupportsFloat | typing.SupportsIndex,
    coarse_blur: typing.SupportsFloat | typing.SupportsIndex,
    floor: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64]]: ...
def filtered_peaks(
    keys: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    values: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    kernel: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    least: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[numpy.typing.NDArray[numpy.int64], numpy.typing.NDArray[numpy.float64]]: ...
def find_discs(
    centres: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    radius: typing.SupportsFloat | typing.SupportsIndex,
    places: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
) -> numpy.typing.NDArray[numpy.int32]: ...
def fit_ring_poses(
    blinks: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    poses: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    steps: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
    is_flat: bool,
    radius: typing.SupportsFloat | typing.SupportsIndex,
    separation: typing.SupportsFloat | typing.SupportsIndex,
    radial_variance: typing.SupportsFloat | typing.SupportsIndex,
    axial_variance: typing.SupportsFloat | typing.SupportsIndex,
    tilt_variance: typing.SupportsFloat | typing.SupportsIndex,
    ring_blinks: typing.SupportsFloat | typing.SupportsIndex,
    strays: typing.SupportsFloat | typing.SupportsIndex,
    stray_variance: typing.SupportsFloat | typing.SupportsIndex,
) -> tuple[
    numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64], numpy.typing.NDArray[numpy.float64]
]: ...
def gather_blobs(
    points: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.int32]: ...
def sample_corners(
    blinks: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    starts: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    corners: typing.SupportsInt | typing.SupportsIndex,
    lobe: typing.SupportsFloat | typing.SupportsIndex,
    phases: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    gains: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    uniform: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    labels: numpy.typing.NDArray[numpy.int32],
) -> None: ...
def sum_zones(
    keys: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    values: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    centres: typing.Annotated[numpy.typing.ArrayLike, numpy.int64],
    zones: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
    count: typing.SupportsInt | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float64]: ...

ROW: int = 2147483648
