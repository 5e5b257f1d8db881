"""What every PSF offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum.psf.footprint import WIDEST_REACH, Footprint

_FOOTPRINT_PLANES = 11  # the images from which a footprint is taken, evenly spaced over the range of z


@dataclass(frozen=True)
class Scope:
    """What a model must cover, for the PSFs that are tabulated."""

    reach: float
    """The farthest that an image's edge lies from an emitter along one axis, in nm."""
    values: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """The parameters that the caller gave."""
    fitted: Collection[str] | None = None
    """The free parameters of a fit; None for images and bounds."""

    def frees(self, name: str) -> bool:
        return self.fitted is not None and name in self.fitted


@dataclass(frozen=True)
class Model:
    """A PSF on a pixel grid, as the core sees it."""

    core: "_core.Psf"
    pixel_size: float
    own: dict[str, float]
    """The PSF's own parameters with their nominal values, in the core's order. A name with a leading underscore only
    holds a place."""
    z_range: tuple[float, float] = (0, 0)
    z_starts: tuple[float, ...] = ()
    """From one of these, a fit finds any z in the range. The first is where it starts by default."""
    even_in_z: bool = False
    searches_z: bool = False
    """The core chooses each spot's start in z, from a coarse search."""
    mirrors: bool = False
    """Distant planes look so alike that only fits from several starts can tell them apart."""

    @property
    def names(self) -> tuple[str, ...]:
        return ("x", "y", "photons", *self.own, "background")

    def unit(self, name: str) -> float:
        """The core's unit of a parameter, in ours."""
        if name == "alpha":
            return 1 / self.pixel_size
        return self.pixel_size if name in ("x", "y", "z", "distance") or name.startswith("sigma") else 1.0


class Psf(ABC):
    """The image of one emitter, integrated over each pixel."""

    own_names: ClassVar[tuple[str, ...]]
    """Parameters beyond x, y, photons and background that can be fitted or given."""

    @abstractmethod
    def model(self, pixel_size: float, names: Collection[str], scope: Scope | None = None) -> Model:
        """The cheapest model that has all of `names` as parameters; by default, for fits of up to 25 pixels a side."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Plain values for a table's attrs."""

    def footprint(self, pixel_size: float, free: Collection[str]) -> Footprint:
        """The box that a fit of these parameters needs, and the sharpest peak that an emitter can give."""
        z = np.linspace(*self.model(pixel_size, free).z_range, _FOOTPRINT_PLANES)
        side = 2 * WIDEST_REACH + 1
        centre = side / 2 * pixel_size
        model = self.model(pixel_size, (), Scope(centre, {"z": z}))
        values: dict[str, Any] = {**model.own, "x": centre, "y": centre, "z": z, "photons": 1, "background": 0}
        rows = np.column_stack([np.broadcast_to(values[name], z.shape) / model.unit(name) for name in model.names])
        return Footprint.of_images(_core.means(model.core, rows, side, side, _core.Precision.float64, 1))
