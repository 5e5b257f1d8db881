# Generated from cpp/bindings by .ci/stubs.py. Do not edit.
"""
The compiled core of punctum. Private: lengths are in pixels, and arguments are not converted.
"""

from __future__ import annotations

import collections.abc
import typing

import numpy
import numpy.typing

from . import (
    artifacts,
    blinks,
    clusters,
    colours,
    deconvolution,
    drift,
    filters,
    joint,
    kinetics,
    noise_moments,
    particles,
    render,
    sites,
    tracking,
)

__all__: list[str] = [
    "BLINK_TILE_SIDE",
    "HIGHEST_PHASE",
    "LONGEST_REACH",
    "MAX_IMAGE_SIDE",
    "MAX_ITERATIONS",
    "MAX_PLANES",
    "MAX_REACH",
    "TOLERANCE",
    "Astigmatic",
    "Camera",
    "DefocusCurve",
    "Depth",
    "Detection",
    "EllipticalGaussian",
    "Emitter",
    "Estimator",
    "FitSettings",
    "FixedAiry",
    "FixedBornWolf",
    "FixedGaussian",
    "Map",
    "Molecules",
    "Overlap",
    "Pair",
    "Precision",
    "Psf",
    "RoundGaussian",
    "ScaledAiry",
    "ScaledBornWolf",
    "SeriesTable",
    "Spline",
    "SplineTable",
    "Status",
    "TurnedAstigmatic",
    "active_simd",
    "artifacts",
    "blinks",
    "cap_simd",
    "clusters",
    "colours",
    "deconvolution",
    "draw_emitters",
    "drift",
    "exact_log_likelihood",
    "filters",
    "fisher",
    "fit",
    "fit_blinks",
    "gradients",
    "joint",
    "kinetics",
    "learn_pattern",
    "localize",
    "means",
    "noise_moments",
    "particles",
    "pattern_scales",
    "render",
    "shifted_poisson_log_likelihood",
    "sites",
    "tracking",
    "width_of",
]

class Depth:
    def __init__(
        self,
        lowest: typing.SupportsFloat | typing.SupportsIndex,
        highest: typing.SupportsFloat | typing.SupportsIndex,
        planes: typing.SupportsInt | typing.SupportsIndex,
        sigma: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class DefocusCurve:
    def __init__(
        self,
        focus: typing.SupportsFloat | typing.SupportsIndex,
        depth: typing.SupportsFloat | typing.SupportsIndex,
        variance: numpy.typing.NDArray[numpy.float64],
    ) -> None: ...

class Astigmatic:
    def __init__(self, x: DefocusCurve, y: DefocusCurve, depth: Depth) -> None: ...

class TurnedAstigmatic:
    def __init__(
        self, x: DefocusCurve, y: DefocusCurve, depth: Depth, angle: typing.SupportsFloat | typing.SupportsIndex
    ) -> None: ...

class SplineTable:
    def __init__(self, coefficients: numpy.typing.NDArray[numpy.float32]) -> None: ...

class Spline:
    def __init__(
        self,
        table: SplineTable,
        centre_x: typing.SupportsFloat | typing.SupportsIndex,
        centre_y: typing.SupportsFloat | typing.SupportsIndex,
        first_z: typing.SupportsFloat | typing.SupportsIndex,
        z_step: typing.SupportsFloat | typing.SupportsIndex,
        depth: Depth,
    ) -> None: ...

class FixedGaussian:
    def __init__(
        self, sigma_x: typing.SupportsFloat | typing.SupportsIndex, sigma_y: typing.SupportsFloat | typing.SupportsIndex
    ) -> None: ...

class RoundGaussian:
    def __init__(
        self, sigma_x: typing.SupportsFloat | typing.SupportsIndex, sigma_y: typing.SupportsFloat | typing.SupportsIndex
    ) -> None: ...

class EllipticalGaussian:
    def __init__(
        self, sigma_x: typing.SupportsFloat | typing.SupportsIndex, sigma_y: typing.SupportsFloat | typing.SupportsIndex
    ) -> None: ...

class SeriesTable:
    def __init__(
        self,
        reach: typing.SupportsFloat | typing.SupportsIndex,
        highest_phase: typing.SupportsFloat | typing.SupportsIndex,
        accuracy: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class FixedAiry:
    def __init__(
        self,
        series: SeriesTable,
        alpha: typing.SupportsFloat | typing.SupportsIndex,
        highest_alpha: typing.SupportsFloat | typing.SupportsIndex,
        phase_per_z: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class ScaledAiry:
    def __init__(
        self,
        series: SeriesTable,
        alpha: typing.SupportsFloat | typing.SupportsIndex,
        highest_alpha: typing.SupportsFloat | typing.SupportsIndex,
        phase_per_z: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class FixedBornWolf:
    def __init__(
        self,
        series: SeriesTable,
        alpha: typing.SupportsFloat | typing.SupportsIndex,
        highest_alpha: typing.SupportsFloat | typing.SupportsIndex,
        phase_per_z: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class ScaledBornWolf:
    def __init__(
        self,
        series: SeriesTable,
        alpha: typing.SupportsFloat | typing.SupportsIndex,
        highest_alpha: typing.SupportsFloat | typing.SupportsIndex,
        phase_per_z: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Pair:
    def __init__(
        self,
        emitter: FixedGaussian
        | RoundGaussian
        | EllipticalGaussian
        | Astigmatic
        | TurnedAstigmatic
        | Spline
        | FixedAiry
        | ScaledAiry
        | FixedBornWolf
        | ScaledBornWolf,
        has_z: bool,
    ) -> None: ...

class Map:
    def __init__(
        self, typical: typing.SupportsFloat | typing.SupportsIndex, pixels: numpy.ndarray | None = None
    ) -> None: ...

class Camera:
    def __init__(
        self,
        offset: Map,
        photons_per_count: Map,
        read_variance: Map,
        excess: typing.SupportsFloat | typing.SupportsIndex,
        saturation: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Precision:
    """
    Members:

      float64

      float32
    """

    __members__: typing.ClassVar[dict[str, Precision]]
    float32: typing.ClassVar[Precision]
    float64: typing.ClassVar[Precision]
    @typing.overload
    def __eq__(self, other: Precision) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: Precision) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class Status:
    """
    Members:

      ok

      no_data

      no_spot

      outside

      at_limit

      not_converged

      singular

      spike

      duplicate
    """

    __members__: typing.ClassVar[dict[str, Status]]
    at_limit: typing.ClassVar[Status]
    duplicate: typing.ClassVar[Status]
    no_data: typing.ClassVar[Status]
    no_spot: typing.ClassVar[Status]
    not_converged: typing.ClassVar[Status]
    ok: typing.ClassVar[Status]
    outside: typing.ClassVar[Status]
    singular: typing.ClassVar[Status]
    spike: typing.ClassVar[Status]
    @typing.overload
    def __eq__(self, other: Status) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: Status) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class Estimator:
    """
    Members:

      shifted_poisson

      least_squares

      exact

      automatic
    """

    __members__: typing.ClassVar[dict[str, Estimator]]
    automatic: typing.ClassVar[Estimator]
    exact: typing.ClassVar[Estimator]
    least_squares: typing.ClassVar[Estimator]
    shifted_poisson: typing.ClassVar[Estimator]
    @typing.overload
    def __eq__(self, other: Estimator) -> bool: ...
    @typing.overload
    def __eq__(self, other: typing.Any) -> bool: ...
    def __getstate__(self) -> int: ...
    def __hash__(self) -> int: ...
    def __index__(self) -> int: ...
    def __init__(self, value: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __int__(self) -> int: ...
    @typing.overload
    def __ne__(self, other: Estimator) -> bool: ...
    @typing.overload
    def __ne__(self, other: typing.Any) -> bool: ...
    def __repr__(self) -> str: ...
    def __setstate__(self, state: typing.SupportsInt | typing.SupportsIndex) -> None: ...
    def __str__(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def value(self) -> int: ...

class FitSettings:
    def __init__(
        self,
        estimator: Estimator,
        free: typing.SupportsInt | typing.SupportsIndex,
        tolerance: typing.SupportsFloat | typing.SupportsIndex,
        max_iterations: typing.SupportsInt | typing.SupportsIndex,
        lowest_background: typing.SupportsFloat | typing.SupportsIndex = 0,
    ) -> None: ...

class Detection:
    def __init__(
        self,
        reach: typing.SupportsInt | typing.SupportsIndex,
        false_rate: typing.SupportsFloat | typing.SupportsIndex,
        narrowest: typing.SupportsFloat | typing.SupportsIndex,
        has_z: bool,
        noise_factor: typing.SupportsFloat | typing.SupportsIndex,
    ) -> None: ...

class Overlap:
    def __init__(
        self,
        modelled: bool,
        typical_photons: typing.SupportsFloat | typing.SupportsIndex,
        photon_spread: typing.SupportsFloat | typing.SupportsIndex,
        split_odds: typing.SupportsFloat | typing.SupportsIndex,
        fits_shapes: bool,
        are_blurred: bool,
    ) -> None: ...

class Molecules:
    def __init__(
        self,
        photons: typing.SupportsFloat | typing.SupportsIndex,
        photon_spread: typing.SupportsFloat | typing.SupportsIndex,
        are_crowded: bool,
    ) -> None: ...

def active_simd() -> str: ...
def cap_simd(name: str) -> None: ...
def draw_emitters(
    psf: FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf,
    frame: numpy.typing.NDArray[numpy.int32],
    parameters: numpy.typing.NDArray[numpy.float64],
    reach: typing.SupportsInt | typing.SupportsIndex,
    photons: numpy.typing.NDArray[numpy.float32],
) -> None: ...
def exact_log_likelihood(
    photons: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    mean: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    read_variance: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    excess: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
) -> typing.Any: ...
def fisher(
    psf: FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf
    | Pair,
    parameters: numpy.typing.NDArray[numpy.float64],
    rows: typing.SupportsInt | typing.SupportsIndex,
    columns: typing.SupportsInt | typing.SupportsIndex,
    camera: Camera,
    precision: Precision,
    threads: typing.SupportsInt | typing.SupportsIndex,
    exact: bool = False,
) -> numpy.typing.NDArray[numpy.float64]: ...
def fit(
    psf: FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf
    | Pair,
    spots: numpy.ndarray,
    camera: Camera,
    settings: FitSettings,
    initial: collections.abc.Sequence[typing.Annotated[numpy.typing.ArrayLike, numpy.float32] | None],
    threads: typing.SupportsInt | typing.SupportsIndex,
    only: typing.Annotated[numpy.typing.ArrayLike, numpy.bool] | None,
    detailed: bool,
) -> tuple[
    numpy.typing.NDArray[numpy.float32],
    numpy.typing.NDArray[numpy.int32],
    numpy.typing.NDArray[numpy.int8],
    numpy.typing.NDArray[numpy.bool],
    numpy.typing.NDArray[numpy.float32],
    numpy.typing.NDArray[numpy.float32],
]: ...
def fit_blinks(
    first: tuple[
        FixedGaussian
        | RoundGaussian
        | EllipticalGaussian
        | Astigmatic
        | TurnedAstigmatic
        | Spline
        | FixedAiry
        | ScaledAiry
        | FixedBornWolf
        | ScaledBornWolf,
        numpy.ndarray,
        Camera,
        Detection,
        typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
        collections.abc.Sequence[
            tuple[
                typing.SupportsInt | typing.SupportsIndex,
                numpy.ndarray,
                typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
                typing.SupportsFloat | typing.SupportsIndex,
            ]
        ],
    ],
    second: tuple[
        tuple[
            FixedGaussian
            | RoundGaussian
            | EllipticalGaussian
            | Astigmatic
            | TurnedAstigmatic
            | Spline
            | FixedAiry
            | ScaledAiry
            | FixedBornWolf
            | ScaledBornWolf,
            numpy.ndarray,
            Camera,
            Detection,
            typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
            collections.abc.Sequence[
                tuple[
                    typing.SupportsInt | typing.SupportsIndex,
                    numpy.ndarray,
                    typing.Annotated[numpy.typing.ArrayLike, numpy.float32],
                    typing.SupportsFloat | typing.SupportsIndex,
                ]
            ],
        ],
        typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
        typing.SupportsFloat | typing.SupportsIndex,
        typing.SupportsFloat | typing.SupportsIndex | None,
    ]
    | None,
    windows: collections.abc.Sequence[
        typing.Annotated[collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], "FixedSize(5)"]
    ],
    start_frames: typing.Annotated[numpy.typing.ArrayLike, numpy.int32],
    start_parameters: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    spikes: numpy.typing.NDArray[numpy.int32],
    molecules: Molecules,
    as_blinks: bool,
    region: typing.Annotated[collections.abc.Sequence[typing.SupportsInt | typing.SupportsIndex], "FixedSize(4)"],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    tuple[
        numpy.typing.NDArray[numpy.int32],
        numpy.typing.NDArray[numpy.int32],
        numpy.typing.NDArray[numpy.int32],
        numpy.typing.NDArray[numpy.float32],
        numpy.typing.NDArray[numpy.int32],
        numpy.typing.NDArray[numpy.int8],
    ],
    numpy.typing.NDArray[numpy.int32],
    numpy.typing.NDArray[numpy.int32],
]: ...
def gradients(
    psf: FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf
    | Pair,
    parameters: numpy.typing.NDArray[numpy.float64],
    rows: typing.SupportsInt | typing.SupportsIndex,
    columns: typing.SupportsInt | typing.SupportsIndex,
    precision: Precision,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float64]: ...
def learn_pattern(
    psf: FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf,
    frames: numpy.ndarray,
    camera: Camera,
    detection: Detection,
    bad_pixels: numpy.typing.NDArray[numpy.int32],
    settings: FitSettings,
    vouched: numpy.typing.NDArray[numpy.int32],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    numpy.typing.NDArray[numpy.float32], numpy.typing.NDArray[numpy.int32], float, numpy.typing.NDArray[numpy.int32]
]: ...
def localize(
    psf: FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf,
    frames: numpy.ndarray,
    camera: Camera,
    detection: Detection,
    bad_pixels: numpy.typing.NDArray[numpy.int32],
    settings: FitSettings,
    overlap: Overlap,
    pattern: numpy.ndarray | None,
    scales: numpy.typing.NDArray[numpy.float32] | None,
    noise_share: typing.SupportsFloat | typing.SupportsIndex,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> tuple[
    numpy.typing.NDArray[numpy.int32],
    numpy.typing.NDArray[numpy.int32],
    numpy.typing.NDArray[numpy.int32],
    numpy.typing.NDArray[numpy.float32],
    numpy.typing.NDArray[numpy.int32],
    numpy.typing.NDArray[numpy.int8],
]: ...
def means(
    psf: FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf
    | Pair,
    parameters: numpy.typing.NDArray[numpy.float64],
    rows: typing.SupportsInt | typing.SupportsIndex,
    columns: typing.SupportsInt | typing.SupportsIndex,
    precision: Precision,
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float64]: ...
def pattern_scales(
    frames: numpy.ndarray,
    camera: Camera,
    detection: Detection,
    bad_pixels: numpy.typing.NDArray[numpy.int32],
    pattern: numpy.typing.NDArray[numpy.float32],
    landmarks: numpy.typing.NDArray[numpy.int32],
    threads: typing.SupportsInt | typing.SupportsIndex,
) -> numpy.typing.NDArray[numpy.float32]: ...
def shifted_poisson_log_likelihood(
    photons: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    mean: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    shift: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
    excess: typing.Annotated[numpy.typing.ArrayLike, numpy.float64],
) -> typing.Any: ...
def width_of(
    psf: FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf,
) -> float: ...

BLINK_TILE_SIDE: int = 128
Emitter: typing.TypeAlias = (
    FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf
)
HIGHEST_PHASE: float = 100.0
LONGEST_REACH: float = 400.0
MAX_IMAGE_SIDE: int = 16384
MAX_ITERATIONS: int = 100
MAX_PLANES: int = 48
MAX_REACH: int = 64
Psf: typing.TypeAlias = (
    FixedGaussian
    | RoundGaussian
    | EllipticalGaussian
    | Astigmatic
    | TurnedAstigmatic
    | Spline
    | FixedAiry
    | ScaledAiry
    | FixedBornWolf
    | ScaledBornWolf
    | Pair
)
TOLERANCE: float = 0.10000000149011612
