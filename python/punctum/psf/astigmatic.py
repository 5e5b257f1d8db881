"""The Gaussian behind a cylindrical lens."""

from collections.abc import Collection
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum import _checks, _core
from punctum.psf.base import Model, Psf, Scope

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Astigmatic(Psf):
    """A Gaussian whose two widths tell z: ``sigma = sigma0 * sqrt(1 + u**2 + a * u**3 + b * u**4)``.

    ``u`` is ``(z - gamma) / depth`` along x, and ``(z + gamma) / depth`` along y.

    Parameters
    ----------
    sigma0_x, sigma0_y : float
        The narrowest widths, in nm.
    gamma : float
        The z of the focus along x, in nm; the focus along y lies at its negative.
    depth : float
        The depth of focus, in nm.
    ax, ay, bx, by : float
        Corrections of third and fourth order.
    z_range : (float, float), optional
        Where the curves hold; a fit that runs into either end has the status "at_limit". By default,
        1.5 depths beyond each focus, or as far as both widths keep growing.
    """

    sigma0_x: float
    sigma0_y: float
    gamma: float
    depth: float
    ax: float = 0
    ay: float = 0
    bx: float = 0
    by: float = 0
    _: KW_ONLY
    z_range: tuple[float, float] | None = None
    own_names = ("z",)

    def __post_init__(self) -> None:
        for name in ("sigma0_x", "sigma0_y", "gamma", "depth", "ax", "ay", "bx", "by"):
            above = 0 if name in ("sigma0_x", "sigma0_y", "depth") else None
            object.__setattr__(self, name, _checks.number(name, getattr(self, name), above=above))
        if self.depth < 10:
            raise ValueError(f"depth={self.depth:g} is in nm; if you meant micrometres, multiply by 1000")
        if self.z_range is not None:
            ends = _checks.numbers("z_range", self.z_range)
            if ends.shape != (2,) or ends[0] >= ends[1]:
                raise ValueError(f"z_range={self.z_range!r:.60} must be (lowest, highest)")
            object.__setattr__(self, "z_range", tuple(ends.tolist()))
        self.widths(np.linspace(*self._fitted_range(), 201))

    def widths(self, z: ArrayLike) -> tuple[Floats, Floats, Floats, Floats]:
        """sigma_x and sigma_y at z, and then their derivatives by z."""
        z = _checks.numbers("z", z)
        squares, slopes = self._squares(z)
        if np.any(bad := np.min(squares, axis=0) <= 0):
            raise ValueError(f"at z={z[bad].flat[0]:g}, the curves of {self} give no positive width")
        sigma = np.sqrt(squares)
        return sigma[0], sigma[1], slopes[0] / (2 * sigma[0]), slopes[1] / (2 * sigma[1])

    def model(self, pixel_size: float, names: Collection[str], scope: Scope | None = None) -> Model:
        if (narrowest := min(self.sigma0_x, self.sigma0_y)) < 0.05 * pixel_size:
            raise ValueError(f"sigma0={narrowest:g} is in nm, and far narrower than a pixel of {pixel_size:g} nm")
        if scope and "z" in scope.values:
            self.widths(scope.values["z"])
        low, high = self._fitted_range()
        middle = (low + high) / 2
        x, y = (
            _core.DefocusCurve(sigma0 / pixel_size, focus / pixel_size, self.depth / pixel_size, a, b)
            for sigma0, focus, a, b in self._axes()
        )
        typical = float(np.mean(self.widths(middle)[:2]))
        core = _core.Astigmatic(x, y, low / pixel_size, high / pixel_size, typical / pixel_size)
        return Model(core, pixel_size, {"z": 0}, (low, high), (middle, (middle + low) / 2, (middle + high) / 2))

    def describe(self) -> dict[str, Any]:
        return {"type": "astigmatic", **asdict(self), "z_range": list(self._fitted_range())}

    def _axes(self) -> list[tuple[float, float, float, float]]:
        return [(self.sigma0_x, self.gamma, self.ax, self.bx), (self.sigma0_y, -self.gamma, self.ay, self.by)]

    def _squares(self, z: Floats) -> tuple[Floats, Floats]:
        """The squared widths and their slopes, with the axis first."""
        sigma0, focus, a, b = np.transpose(self._axes()).reshape(4, 2, *(1,) * z.ndim)
        u = (z - focus) / self.depth
        return sigma0**2 * (1 + u**2 * (1 + u * (a + u * b))), sigma0**2 * u * (
            2 + u * (3 * a + 4 * u * b)
        ) / self.depth

    def _fitted_range(self) -> tuple[float, float]:
        if self.z_range is not None:
            return self.z_range
        ends = []
        for side in (-1, 1):
            z = side * (abs(self.gamma) + np.linspace(0.05, 1.5, 30) * self.depth)
            growing = np.logical_and.accumulate(np.all(side * self._squares(z)[1] > 0, axis=0))
            ends.append(float(z[max(growing.sum() - 1, 0)]))
        return ends[0], ends[1]
