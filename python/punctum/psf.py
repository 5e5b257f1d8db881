"""Point spread functions."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

from punctum import _checks, _core


@dataclass(frozen=True)
class Model:
    """A PSF on a pixel grid, as the core sees it."""

    core: "_core.Psf"
    pixel_size: float
    own: dict[str, float]
    """The PSF's own parameters with their nominal values, in the core's order."""

    @property
    def names(self) -> tuple[str, ...]:
        return ("x", "y", "photons", *self.own, "background")

    def unit(self, name: str) -> float:
        """The core's unit of a parameter, in ours."""
        return 1.0 if name in ("photons", "background") else self.pixel_size


class Psf(ABC):
    """The image of one emitter, integrated over each pixel."""

    own_names: ClassVar[tuple[str, ...]]
    """Parameters beyond x, y, photons and background that can be fitted or given."""

    @abstractmethod
    def model(self, pixel_size: float, names: Collection[str]) -> Model:
        """The cheapest model that has all of `names` as parameters."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Plain values for a table's attrs."""


@dataclass(frozen=True)
class Gaussian(Psf):
    """A Gaussian spot. Its width can be fitted as "sigma", or as "sigma_x" and "sigma_y".

    Parameters
    ----------
    sigma : float or (float, float)
        Standard deviation in nm before pixelation: one for both axes, or (sigma_x, sigma_y).
    """

    sigma: float | tuple[float, float]
    own_names = ("sigma", "sigma_x", "sigma_y")

    def __post_init__(self) -> None:
        widths = _checks.numbers("sigma", self.sigma, above=0)
        if widths.shape not in ((), (2,)):
            raise ValueError(f"sigma={self.sigma!r:.60} must be one width, or (sigma_x, sigma_y)")
        object.__setattr__(self, "sigma", tuple(widths.tolist()) if widths.ndim else float(widths))

    @property
    def sigma_x(self) -> float:
        return self.sigma[0] if isinstance(self.sigma, tuple) else self.sigma

    @property
    def sigma_y(self) -> float:
        return self.sigma[1] if isinstance(self.sigma, tuple) else self.sigma

    def model(self, pixel_size: float, names: Collection[str]) -> Model:
        widths = self.sigma_x / pixel_size, self.sigma_y / pixel_size
        if min(widths) < 0.05:
            raise ValueError(f"sigma={self.sigma} is in nm, and far narrower than a pixel of {pixel_size:g} nm")
        if "sigma_x" in names or "sigma_y" in names:
            if "sigma" in names:
                raise ValueError("use either 'sigma', or 'sigma_x' and 'sigma_y', not both")
            return Model(
                _core.EllipticalGaussian(*widths), pixel_size, {"sigma_x": self.sigma_x, "sigma_y": self.sigma_y}
            )
        if "sigma" in names:
            if self.sigma_x != self.sigma_y:
                raise ValueError(f"a Gaussian with sigma={self.sigma} has two widths: use 'sigma_x' and 'sigma_y'")
            return Model(_core.RoundGaussian(*widths), pixel_size, {"sigma": self.sigma_x})
        return Model(_core.FixedGaussian(*widths), pixel_size, {})

    def describe(self) -> dict[str, Any]:
        return {"type": "gaussian", "sigma": list(self.sigma) if isinstance(self.sigma, tuple) else self.sigma}
