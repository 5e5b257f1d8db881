"""The image of an emitter before any pixel: a density q of unit mass on the plane. The fundamental limits use it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from punctum.support.types import Floats

_FAR_IN_WIDTHS = 16  # two Gaussians that lie this far apart no longer overlap in float64
_GAUSSIAN_RINGS = 16

# These lengths are in units of 1 / alpha. Each trades time for a smaller remainder of the pattern's slow tail.
_DARK_RINGS = 48  # the least that an integral covers
_FAR_IN_FOCUS = 100
_INTEGRATED_IN_FOCUS = 200
_SPREAD_PER_RADIAN = 4  # of defocus; twice the radius of the geometric blur
_RADIAL_NODES = 100_001
_KNOT_SPACING = 0.1  # of the spline through the amplitude, whose rings are pi apart

# The quadrature over the pupil needs more nodes as its integrand oscillates more.
_LEAST_PUPIL_NODES = 24
_PUPIL_NODES_PER_RADIUS = 0.35
_PUPIL_NODES_PER_RADIAN = 0.7


class Density(Protocol):
    @property
    def finest_detail(self) -> float:
        """Its size in nm."""

    @property
    def far(self) -> float:
        """The lateral distance in nm beyond which a neighbour meets only the tail."""

    def information(self) -> Floats:
        """The information that one photon holds on x, y and z."""

    def rings(self, distance: float) -> Floats:
        """Radii in nm, at the dark rings if there are any. Those of the outer half enclose only the tail."""

    def at(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """q at these offsets from the emitter, and along a last axis its gradient in the emitter's x, y and z."""


@dataclass(frozen=True)
class GaussianDensity:
    """An elliptical Gaussian, whose widths change with z at the given slopes."""

    sigma_x: float
    sigma_y: float
    slope_x: float = 0.0
    slope_y: float = 0.0
    angle: float = 0.0
    """The angle of its axes. `at` takes its offsets along them."""

    @property
    def finest_detail(self) -> float:
        return min(self.sigma_x, self.sigma_y)

    @property
    def far(self) -> float:
        return _FAR_IN_WIDTHS * max(self.sigma_x, self.sigma_y)

    def information(self) -> Floats:
        axial = 2 * ((self.slope_x / self.sigma_x) ** 2 + (self.slope_y / self.sigma_y) ** 2)
        # These are the variances of each of x and y while the other is unknown.
        along = np.cos(self.angle) ** 2
        across = np.sin(self.angle) ** 2
        variances = np.array([[along, across], [across, along]]) @ [self.sigma_x**2, self.sigma_y**2]
        return np.array([*1 / variances, axial])

    def rings(self, distance: float) -> Floats:
        return np.linspace(0, self.far + 2 * distance, _GAUSSIAN_RINGS + 1)

    def at(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        u, v = x / self.sigma_x, y / self.sigma_y
        q = np.exp(-(u * u + v * v) / 2) / (2 * np.pi * self.sigma_x * self.sigma_y)
        axial = (u * u - 1) * self.slope_x / self.sigma_x + (v * v - 1) * self.slope_y / self.sigma_y
        return q, q[..., None] * np.stack([u / self.sigma_x, v / self.sigma_y, axial], axis=-1)


@dataclass(frozen=True)
class DiffractionDensity:
    """q = alpha^2 |U|^2 / pi, with U(v, W) the pupil integral at v = alpha r and a defocus of W = `phase` radians."""

    alpha: float
    phase: float = 0.0
    phase_per_nm: float = 0.0

    @property
    def finest_detail(self) -> float:
        return 1 / self.alpha

    @property
    def far(self) -> float:
        return (_FAR_IN_FOCUS + self._spread) / self.alpha

    def information(self) -> Floats:
        if not self.phase:
            return np.array([self.alpha**2, self.alpha**2, 0])
        # Nodes crowd at the first dark rings, which are narrow near the focus and hold what is known of z there.
        v = (_INTEGRATED_IN_FOCUS + self._spread) * np.linspace(0, 1, _RADIAL_NODES) ** 3
        field, radial, axial = self._amplitude(v)
        weight = v / np.abs(field) ** 2
        # The amplitude's slope splits into the part that is seen and that of its phase, whose integral has no tail.
        lateral = self.alpha**2 * (1 - 4 * np.trapezoid((field.conj() * radial).imag ** 2 * weight, v))
        depth = 8 * self.phase_per_nm**2 * np.trapezoid((field.conj() * axial).real ** 2 * weight, v)
        return np.array([lateral, lateral, depth])

    def rings(self, distance: float) -> Floats:
        from scipy.special import jn_zeros

        count = 2 * int(_DARK_RINGS / 2 + (self._spread + self.alpha * distance) / np.pi)
        return np.append(0, jn_zeros(1, count) / self.alpha)

    def at(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        r = np.hypot(x, y)
        field, radial, axial = self._amplitude(self.alpha * r)
        peak = self.alpha**2 / np.pi
        inwards = -2 * peak * self.alpha * (field.conj() * radial).real / r
        along = 2 * peak * self.phase_per_nm * (field.conj() * axial).real
        return peak * np.abs(field) ** 2, np.stack([inwards * x, inwards * y, along], axis=-1)

    @property
    def _spread(self) -> float:
        return _SPREAD_PER_RADIAN * abs(self.phase)

    def _amplitude(self, v: Floats) -> NDArray[np.complex128]:
        """Returns U, dU/dv and dU/dW."""
        from scipy.interpolate import CubicSpline
        from scipy.special import j0, j1, roots_legendre

        knots = np.arange(0, v.max() + 2 * _KNOT_SPACING, _KNOT_SPACING)
        more_nodes = int(_PUPIL_NODES_PER_RADIUS * knots[-1] + _PUPIL_NODES_PER_RADIAN * abs(self.phase))
        nodes, weights = roots_legendre(_LEAST_PUPIL_NODES + more_nodes)
        rho = (nodes + 1) / 2
        pupil = np.exp(1j * self.phase * rho**2) * rho * weights / 2
        even = j0(np.outer(knots, rho))
        odd = j1(np.outer(knots, rho))
        table = np.stack([even @ pupil, -odd @ (rho * pupil), even @ (1j * rho**2 * pupil)])
        return np.asarray(CubicSpline(knots, table, axis=1)(v))
