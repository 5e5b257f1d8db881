"""The Gaussian stand-in for a spot in focus."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from punctum import _core
from punctum.errors import InputError
from punctum.psf.base import Model, Psf, Scope
from punctum.psf.footprint import Footprint
from punctum.support import checks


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
        widths = checks.numbers("sigma", self.sigma, above=0)
        if widths.shape not in ((), (2,)):
            raise InputError(f"sigma={self.sigma!r:.60} must be one width, or (sigma_x, sigma_y)")
        object.__setattr__(self, "sigma", tuple(widths.tolist()) if widths.ndim else float(widths))

    @property
    def sigma_x(self) -> float:
        return self.sigma[0] if isinstance(self.sigma, tuple) else self.sigma

    @property
    def sigma_y(self) -> float:
        return self.sigma[1] if isinstance(self.sigma, tuple) else self.sigma

    def model(self, pixel_size: float, names: Collection[str], scope: Scope | None = None) -> Model:
        widths = self.sigma_x / pixel_size, self.sigma_y / pixel_size
        if min(widths) < 0.05:
            raise InputError(f"sigma={self.sigma} is in nm, and far narrower than a pixel of {pixel_size:g} nm")
        if "sigma_x" in names or "sigma_y" in names:
            if "sigma" in names:
                raise InputError("use either 'sigma', or 'sigma_x' and 'sigma_y', not both")
            return Model(
                _core.EllipticalGaussian(*widths), pixel_size, {"sigma_x": self.sigma_x, "sigma_y": self.sigma_y}
            )
        if "sigma" in names:
            if self.sigma_x != self.sigma_y:
                raise InputError(f"a Gaussian with sigma={self.sigma} has two widths: use 'sigma_x' and 'sigma_y'")
            return Model(_core.RoundGaussian(*widths), pixel_size, {"sigma": self.sigma_x})
        return Model(_core.FixedGaussian(*widths), pixel_size, {})

    def footprint(self, pixel_size: float, free: Collection[str]) -> Footprint:
        widths = self.sigma_x / pixel_size, self.sigma_y / pixel_size
        return Footprint.of_gaussian(widths, are_fitted=any(name in free for name in self.own_names))

    def describe(self) -> dict[str, Any]:
        return {"type": "gaussian", "sigma": list(self.sigma) if isinstance(self.sigma, tuple) else self.sigma}
