"""What the PSFs that tell z from their shape have in common."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from punctum import _core
from punctum.errors import InputError
from punctum.psf.base import Model, Psf
from punctum.support import checks
from punctum.support.types import Floats

if TYPE_CHECKING:
    from punctum.calibration import Calibration


_TURN = 0.3  # radians between the images of two planes of the coarse search
_ALIKE = 0.95  # the correlation from which two distant planes may be mistaken for each other
_PIXEL_TOLERANCE = 0.05


class DepthPsf(Psf):
    """A PSF whose shape tells z, and on which side of focus."""

    own_names = ("z",)
    z_scale: float
    """The factor for refractive-index mismatch that its z already includes: nm in the sample per nm of the stage."""
    calibration: "Calibration | None" = None
    """The beads from which `calibrate` made it."""

    def with_z_scale(self, z_scale: float) -> Self:
        """The PSF with this factor for refractive-index mismatch in place of its own.

        With an oil objective and a sample in water, a molecule moves about 0.8 nm for each nm of the stage.
        """
        return self._stretched(check_z_scale(z_scale) / self.z_scale, z_scale)

    @abstractmethod
    def _stretched(self, factor: float, z_scale: float) -> Self: ...


@dataclass(frozen=True)
class ZSearch:
    """How a fit finds its start in z."""

    z_range: tuple[float, float]
    planes: int
    ambiguous: bool

    @classmethod
    def plan(cls, z_range: tuple[float, float], correlation: Floats) -> Self:
        """From the correlations between the images at evenly spaced z."""
        turns = np.arccos(np.clip(np.diagonal(correlation, 2), -1, 1)) / 2
        planes = math.ceil(np.quantile(turns, 0.9) * len(correlation) / _TURN)
        onward = np.where(np.tri(len(correlation), dtype=bool), 1, correlation)
        rises_again = onward > np.minimum.accumulate(onward, axis=1) + 0.002
        return cls(z_range, min(max(planes, 5), _core.MAX_PLANES), bool(np.any(rises_again & (onward > _ALIKE))))

    def depth(self, pixel_size: float, sigma: float) -> _core.Depth:
        """`sigma` is the typical width in pixels."""
        return _core.Depth(self.z_range[0] / pixel_size, self.z_range[1] / pixel_size, self.planes, sigma)

    def model(self, core: "_core.Emitter", pixel_size: float) -> Model:
        starts = np.linspace(*self.z_range, max(self.planes // 5, 3) + 2)[1:-1]
        ordered = sorted(starts.tolist(), key=lambda z: abs(z - starts.mean()))
        return Model(core, pixel_size, {"z": 0}, self.z_range, tuple(ordered), searches_z=True, mirrors=self.ambiguous)


def check_z_scale(z_scale: Any) -> float:
    if not 0.1 <= (value := checks.number("z_scale", z_scale)) <= 10:
        raise InputError(f"z_scale={value:g} must be from 0.1 to 10; about 0.8 suits an oil objective and water")
    return value


def check_z_range(z_range: Any) -> tuple[float, float]:
    ends = checks.numbers("z_range", z_range)
    if ends.shape != (2,) or ends[0] >= ends[1]:
        raise InputError(f"z_range={z_range!r:.60} must be (lowest, highest)")
    return float(ends[0]), float(ends[1])


def check_pixel_size(calibrated: float | None, pixel_size: float) -> None:
    if calibrated is not None and abs(pixel_size / calibrated - 1) > _PIXEL_TOLERANCE:
        raise InputError(
            f"pixel_size={pixel_size:g}, but the PSF was measured with pixels of {calibrated:g} nm; "
            "calibrate with the movie's magnification and binning"
        )
