from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

HIGHEST_PHASE: float
LONGEST_REACH: float
MAX_IMAGE_SIDE: int
MAX_ITERATIONS: int
MAX_PLANES: int
MAX_REACH: int
TOLERANCE: float

def active_simd() -> str: ...
def cap_simd(name: str) -> None: ...

class FixedGaussian:
    def __init__(self, sigma_x: float, sigma_y: float) -> None: ...

class RoundGaussian:
    def __init__(self, sigma_x: float, sigma_y: float) -> None: ...

class EllipticalGaussian:
    def __init__(self, sigma_x: float, sigma_y: float) -> None: ...

class Depth:
    def __init__(self, lowest: float, highest: float, planes: int, sigma: float) -> None: ...

class DefocusCurve:
    def __init__(self, focus: float, depth: float, variance: NDArray[np.float64]) -> None: ...

class Astigmatic:
    def __init__(self, x: DefocusCurve, y: DefocusCurve, depth: Depth) -> None: ...

class TurnedAstigmatic:
    def __init__(self, x: DefocusCurve, y: DefocusCurve, depth: Depth, angle: float) -> None: ...

class SplineTable:
    def __init__(self, coefficients: NDArray[np.float32]) -> None: ...

class Spline:
    def __init__(
        self, table: SplineTable, centre_x: float, centre_y: float, first_z: float, z_step: float, depth: Depth
    ) -> None: ...

class SeriesTable:
    def __init__(self, reach: float, highest_phase: float, accuracy: float) -> None: ...

class _Diffraction:
    def __init__(self, series: SeriesTable, alpha: float, highest_alpha: float, phase_per_z: float) -> None: ...

class FixedAiry(_Diffraction): ...
class ScaledAiry(_Diffraction): ...
class FixedBornWolf(_Diffraction): ...
class ScaledBornWolf(_Diffraction): ...

Emitter: TypeAlias = (
    FixedGaussian | RoundGaussian | EllipticalGaussian | Astigmatic | TurnedAstigmatic | Spline | _Diffraction
)

class Pair:
    def __init__(self, emitter: Emitter, has_z: bool) -> None: ...

Psf: TypeAlias = Emitter | Pair

class Map:
    def __init__(self, typical: float, pixels: NDArray[Any] | None = None) -> None: ...

class Camera:
    def __init__(
        self, offset: Map, photons_per_count: Map, read_variance: Map, excess: float, saturation: float
    ) -> None: ...

class Precision(Enum):
    float64 = 0
    float32 = 1

class Status(Enum):
    ok = 0
    no_data = 1
    no_spot = 2
    outside = 3
    at_limit = 4
    not_converged = 5
    singular = 6
    spike = 7
    duplicate = 8

class Estimator(Enum):
    shifted_poisson = 0
    least_squares = 1
    exact = 2
    automatic = 3

class FitSettings:
    def __init__(
        self, estimator: Estimator, free: int, tolerance: float, max_iterations: int, lowest_background: float = 0
    ) -> None: ...

class Detection:
    def __init__(self, reach: int, false_rate: float, narrowest: float, has_z: bool) -> None: ...

class Overlap:
    def __init__(self, modelled: bool, typical_photons: float, photon_spread: float, split_odds: float) -> None: ...

def means(
    psf: Psf, parameters: NDArray[np.float64], rows: int, columns: int, precision: Precision, threads: int
) -> NDArray[np.float64]: ...
def gradients(
    psf: Psf, parameters: NDArray[np.float64], rows: int, columns: int, precision: Precision, threads: int
) -> NDArray[np.float64]: ...
def fisher(
    psf: Psf,
    parameters: NDArray[np.float64],
    rows: int,
    columns: int,
    camera: Camera,
    precision: Precision,
    threads: int,
    exact: bool = False,
) -> NDArray[np.float64]: ...
def exact_log_likelihood(
    photons: ArrayLike, mean: ArrayLike, read_variance: ArrayLike, excess: ArrayLike
) -> NDArray[np.float64]: ...
def shifted_poisson_log_likelihood(
    photons: ArrayLike, mean: ArrayLike, shift: ArrayLike, excess: ArrayLike
) -> NDArray[np.float64]: ...
def fit(
    psf: Psf,
    spots: NDArray[Any],
    camera: Camera,
    settings: FitSettings,
    initial: list[NDArray[np.float32] | None],
    threads: int,
    only: NDArray[np.bool_] | None,
    detailed: bool,
) -> tuple[
    NDArray[np.float32],
    NDArray[np.int32],
    NDArray[np.int8],
    NDArray[np.bool_],
    NDArray[np.float32],
    NDArray[np.float32],
]: ...
def localize(
    psf: Psf,
    frames: NDArray[Any],
    camera: Camera,
    detection: Detection,
    bad_pixels: NDArray[np.int32],
    settings: FitSettings,
    overlap: Overlap,
    threads: int,
) -> tuple[
    NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.float32], NDArray[np.int32], NDArray[np.int8]
]: ...
