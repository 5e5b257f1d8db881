"""The Gaussian stand-in for a spot in focus."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from punctum import _core
from punctum.errors import Argument, InputError
from punctum.psf.base import NARROWEST_WIDTH, RADIUS_IN_WIDTHS, Model, Psf, Scope
from punctum.psf.density import Density, GaussianDensity
from punctum.psf.footprint import Footprint
from punctum.psf.parameters import WIDTH, Parameter
from punctum.support import checks
from punctum.support.types import Floats

_FAINTEST_CONTRAST = 0.03  # a Gaussian has no cut-off, so its finest period is the one that keeps this much


@dataclass(frozen=True)
class Gaussian(Psf):
    """A Gaussian spot. Its width can be fitted as "sigma", or as "sigma_x" and "sigma_y".

    Parameters
    ----------
    sigma : float or (float, float)
        Standard deviation in nm before pixelation: one for both axes, or (sigma_x, sigma_y).
    """

    sigma: float | tuple[float, float]

    own_parameters: ClassVar[Mapping[str, Parameter]] = {"sigma": WIDTH, "sigma_x": WIDTH, "sigma_y": WIDTH}
    has_density = True

    def __post_init__(self) -> None:
        widths = checks.numbers("sigma", self.sigma, above=0)
        if widths.shape not in ((), (2,)):
            raise InputError(Argument("sigma", self.sigma), " must be one width, or (sigma_x, sigma_y)")
        object.__setattr__(self, "sigma", tuple(widths.tolist()) if widths.ndim else float(widths))

    @property
    def sigma_x(self) -> float:
        return self.sigma[0] if isinstance(self.sigma, tuple) else self.sigma

    @property
    def sigma_y(self) -> float:
        return self.sigma[1] if isinstance(self.sigma, tuple) else self.sigma

    def model(self, pixel_size: float, names: Collection[str], scope: Scope | None = None) -> Model:
        widths = self.sigma_x / pixel_size, self.sigma_y / pixel_size
        sigma = Argument("sigma", self.sigma)
        if min(widths) < NARROWEST_WIDTH:
            raise InputError(sigma, f" is in nm, and far narrower than a pixel of {pixel_size:g} nm")
        core: _core.Psf
        if "sigma_x" in names or "sigma_y" in names:
            if "sigma" in names:
                raise InputError("use either 'sigma', or 'sigma_x' and 'sigma_y', not both")
            core = _core.EllipticalGaussian(*widths)
            own = {"sigma_x": self.sigma_x, "sigma_y": self.sigma_y}
        elif "sigma" in names:
            if self.sigma_x != self.sigma_y:
                raise InputError("a Gaussian with ", sigma, " has two widths: use 'sigma_x' and 'sigma_y'")
            core = _core.RoundGaussian(*widths)
            own = {"sigma": self.sigma_x}
        else:
            core = _core.FixedGaussian(*widths)
            own = {}
        return Model(core=core, pixel_size=pixel_size, own=own, declared=self.own_parameters)

    def footprint(self, pixel_size: float, free: Collection[str]) -> Footprint:
        widths = self.sigma_x / pixel_size, self.sigma_y / pixel_size
        return Footprint.of_gaussian(widths, are_fitted=any(name in free for name in self.own_names))

    def describe(self) -> dict[str, Any]:
        return {"type": "gaussian", "sigma": list(self.sigma) if isinstance(self.sigma, tuple) else self.sigma}

    def density(self, z: float) -> Density:
        return GaussianDensity(self.sigma_x, self.sigma_y)

    def gaussian_widths(self, z: ArrayLike = 0) -> tuple[Floats, Floats]:
        return np.asarray(self.sigma_x), np.asarray(self.sigma_y)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.own_names

    def varied(self, name: str, value: float) -> Self:
        sigma: dict[str, Any] = {"sigma": value, "sigma_x": (value, self.sigma_y), "sigma_y": (self.sigma_x, value)}
        return replace(self, sigma=sigma[name])

    def widened(self, ratio: float) -> Self:
        return replace(self, sigma=(self.sigma_x * ratio, self.sigma_y * ratio))

    def kernel_radius(self, pixel_size: float) -> float:
        return RADIUS_IN_WIDTHS * max(self.sigma_x, self.sigma_y)

    def finest_period(self) -> float:
        return math.pi * max(self.sigma_x, self.sigma_y) * math.sqrt(-2 / math.log(_FAINTEST_CONTRAST))

    def transfer_at(self, period: float) -> float:
        return math.pow(_FAINTEST_CONTRAST, (self.finest_period() / period) ** 2)
