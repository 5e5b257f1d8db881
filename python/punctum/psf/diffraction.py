"""The diffraction patterns of a circular pupil."""

import math
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, asdict, dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from punctum import _core
from punctum.errors import Argument, InputError
from punctum.psf.base import RADIUS_IN_WIDTHS, Model, Psf, Scope, StackExtent
from punctum.psf.density import Density, DiffractionDensity
from punctum.psf.parameters import POSITION, Parameter
from punctum.support import checks
from punctum.support.types import Floats

AIRY_SIGMA = 1.323
"""Over alpha, the width of the Gaussian that by convention stands in for an Airy pattern."""

_ALPHA = Parameter("1/nm", above=0)

_HIGHEST_INDEX = 2.0  # of any immersion medium
_SHORTEST_LENGTH = 50  # nm; a wavelength or a range of z below it was given in micrometres
_HIGHEST_ALPHA = 100  # per pixel; a higher one was given in the wrong unit
_ALPHA_ROOM = 1.6  # how far a fitted alpha may exceed its start
_DEFAULT_REACH = 25  # pixels

_FINEST_ACCURACY = 1e-10
_COARSEST_ACCURACY = 1e-2
_DEFAULT_ACCURACY = 1e-9
_FINEST_IN_FITS = 1e-6  # a finer series has larger terms, which cancel, and would be coarser in float32

# These are radians of defocus at the pupil's edge.
_DEFAULT_PHASE = 7  # what a fit searches: just past the first dark centre, at 2 pi
_PHASE_BETWEEN_STARTS = 2
_LEAST_PHASE = 1e-6  # so that a series for the focus itself still has a range
_KERNEL_PHASE = 24  # so far from focus the pattern is broad and flat, and acts as background

# These are radii times alpha.
_BLUR_PER_RADIAN = 2  # the geometric shadow of the pupil
_KERNEL_RADIUS_PER_RADIAN = 2.5  # that shadow with its soft edge
_KERNEL_RADIUS = 40  # it holds all but 1.6% of an Airy pattern

_series = lru_cache(maxsize=16)(_core.SeriesTable)


@dataclass(frozen=True)
class _Pupil(Psf):
    """What the pattern in focus and the one out of focus share."""

    wavelength: float
    na: float
    _: KW_ONLY
    accuracy: float | None = None

    has_density = True

    def __post_init__(self) -> None:
        for name in ("wavelength", "na"):
            object.__setattr__(self, name, checks.number(name, getattr(self, name), above=0))
        if self.wavelength < _SHORTEST_LENGTH:
            wavelength = Argument("wavelength", self.wavelength)
            raise InputError(wavelength, " is in nm; if you meant micrometres, multiply by 1000")
        if self.na > _HIGHEST_INDEX:
            raise InputError(Argument("na", self.na), " is above the refractive index of any immersion medium")
        if self.accuracy is not None:
            accuracy = checks.number("accuracy", self.accuracy)
            if not _FINEST_ACCURACY <= accuracy <= _COARSEST_ACCURACY:
                limits = f" must be from {_FINEST_ACCURACY:g} to {_COARSEST_ACCURACY:g}"
                raise InputError(Argument("accuracy", accuracy), limits)

    @property
    def alpha(self) -> float:
        """The inverse width, 2 pi na / wavelength, in 1/nm."""
        return 2 * math.pi * self.na / self.wavelength

    @property
    def gaussian_sigma(self) -> float:
        """The standard deviation, in nm, of the Gaussian that stands in for the pattern in focus."""
        return AIRY_SIGMA / self.alpha

    def gaussian_widths(self, z: ArrayLike = 0) -> tuple[Floats, Floats]:
        if np.any(z):
            farthest = Argument("z", np.max(np.abs(z)))
            raise InputError(farthest, ", but out of focus no Gaussian stands in for a Born-Wolf pattern")
        return np.asarray(self.gaussian_sigma), np.asarray(self.gaussian_sigma)

    def has_gaussian_widths(self, z: float) -> bool:
        return z == 0

    def widened(self, ratio: float) -> Self:
        return replace(self, wavelength=self.wavelength * ratio)

    def kernel_radius(self, pixel_size: float) -> float:
        return _KERNEL_RADIUS / self.alpha

    def finest_period(self) -> float:
        """Abbe's limit, in nm."""
        return math.pi / self.alpha

    def transfer_at(self, period: float) -> float:
        angle = math.acos(min(self.finest_period() / period, 1))
        return (2 * angle - math.sin(2 * angle)) / math.pi

    def _optics(self, pixel_size: float, scope: Scope, phase: float) -> tuple[_core.SeriesTable, float, float]:
        """The series that covers the scope, and the nominal and highest alpha per pixel."""
        highest = float(np.max(scope.values.get("alpha", self.alpha), initial=0))
        if highest * pixel_size > _HIGHEST_ALPHA:
            alpha = Argument("alpha", highest)
            raise InputError(alpha, f" is in 1/nm, and far narrower than a pixel of {pixel_size:g} nm")
        accuracy = self.accuracy or _DEFAULT_ACCURACY
        if scope.fitted is not None:
            highest = max(highest, self.alpha)
            accuracy = max(accuracy, _FINEST_IN_FITS)
        if scope.frees("alpha"):
            highest *= _ALPHA_ROOM
        reach = min(math.ceil(highest * scope.reach), _core.LONGEST_REACH)
        return _series(max(reach, 1), phase, accuracy), self.alpha * pixel_size, highest * pixel_size


@dataclass(frozen=True)
class Airy(_Pupil):
    """The image of a point in focus. Its width can be fitted as "alpha".

    Parameters
    ----------
    wavelength : float
        Of the emission, in nm.
    na : float
        The objective's numerical aperture.
    accuracy : float, optional
        Of the integration over pixels, relative to the peak. By default 1e-9; fits stop at 1e-6.
    """

    own_parameters: ClassVar[Mapping[str, Parameter]] = {"alpha": _ALPHA}

    def model(self, pixel_size: float, names: Collection[str], scope: Scope | None = None) -> Model:
        scope = scope or Scope(_DEFAULT_REACH * pixel_size, fitted=names)
        optics = self._optics(pixel_size, scope, phase=0)
        core: _core.Psf
        if "alpha" in names:
            core = _core.ScaledAiry(*optics, 0)
            own = {"alpha": self.alpha}
        else:
            core = _core.FixedAiry(*optics, 0)
            own = {}
        return Model(core=core, pixel_size=pixel_size, own=own, declared=self.own_parameters)

    def density(self, z: float) -> Density:
        return DiffractionDensity(self.alpha)

    def airy_pattern(self) -> Self:
        return self

    def describe(self) -> dict[str, Any]:
        return {"type": "airy", **asdict(self)}


@dataclass(frozen=True)
class BornWolf(_Pupil):
    """The image of a point at a distance z from focus. "z" and "alpha" can be fitted.

    The image is the same at z and -z, so a fitted z is the distance from focus and is never negative.

    Parameters
    ----------
    wavelength, na, accuracy
        As for `Airy`.
    n : float
        The refractive index of the immersion medium.
    max_z : float, optional
        How far from focus a fit searches, in nm. By default 7 radians of defocus, which is 1040 nm
        at a wavelength of 520 nm, NA 1.3 and n 1.515.
    """

    n: float
    _: KW_ONLY
    max_z: float | None = None

    own_parameters: ClassVar[Mapping[str, Parameter]] = {"z": POSITION, "alpha": _ALPHA}
    is_even_in_z = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "n", checks.number("n", self.n, least=1))
        if self.na > self.n:
            na, n = Argument("na", self.na), Argument("n", self.n)
            raise InputError(na, " is above the refractive index ", n, ", which no objective reaches")
        if self.max_z is not None:
            object.__setattr__(self, "max_z", checks.number("max_z", self.max_z, least=_SHORTEST_LENGTH))

    @property
    def phase_per_nm(self) -> float:
        """The defocus at the pupil's edge, in radians for each nm of z."""
        return math.pi * self.na**2 / (self.n * self.wavelength)

    def model(self, pixel_size: float, names: Collection[str], scope: Scope | None = None) -> Model:
        scope = scope or Scope(_DEFAULT_REACH * pixel_size, fitted=["z", *names])
        rate = self.phase_per_nm
        phase = self._phase_to_cover(scope)
        optics = self._optics(pixel_size, scope, phase)
        core: _core.Psf
        if "alpha" in names:
            core = _core.ScaledBornWolf(*optics, rate * pixel_size)
            own = {"z": 0, "alpha": self.alpha}
        else:
            core = _core.FixedBornWolf(*optics, rate * pixel_size)
            own = {"z": 0}
        start_phases = np.arange(min(_PHASE_BETWEEN_STARTS, phase / 2), phase, _PHASE_BETWEEN_STARTS)
        return Model(
            core=core,
            pixel_size=pixel_size,
            own=own,
            declared=self.own_parameters,
            z_range=(-phase / rate, phase / rate),
            z_starts=tuple(start_phases / rate),
            is_even_in_z=self.is_even_in_z,
        )

    def describe(self) -> dict[str, Any]:
        return {"type": "born_wolf", **asdict(self)}

    def density(self, z: float) -> Density:
        rate = self.phase_per_nm
        if abs(rate * z) > _core.HIGHEST_PHASE:
            limit = _core.HIGHEST_PHASE / rate
            raise InputError(Argument("z", z), f" is in nm, and must be within {limit:.0f} of the focus")
        return DiffractionDensity(self.alpha, phase=rate * z, phase_per_nm=rate)

    def spot_radius(self, z: float, pixel_size: float) -> float:
        return (RADIUS_IN_WIDTHS * AIRY_SIGMA + _BLUR_PER_RADIAN * abs(self.phase_per_nm * z)) / self.alpha

    def airy_pattern(self) -> Airy:
        return Airy(self.wavelength, self.na)

    def stack_extent(self, pixel_size: float) -> StackExtent:
        return StackExtent(
            lateral=_KERNEL_RADIUS_PER_RADIAN * _KERNEL_PHASE / self.alpha, axial=_KERNEL_PHASE / self.phase_per_nm
        )

    def _phase_to_cover(self, scope: Scope) -> float:
        """The most defocus, in radians, that the given z and a fit's search can reach."""
        rate = self.phase_per_nm
        farthest = float(np.max(np.abs(scope.values.get("z", 0)), initial=0))
        phase: float
        if scope.fitted is None:
            phase = math.ceil(farthest * rate + _LEAST_PHASE)
        else:
            searched = self.max_z * rate if self.max_z else _DEFAULT_PHASE
            phase = max(searched, math.ceil(farthest * rate))
        if phase > _core.HIGHEST_PHASE:
            z = Argument("z", round(max(farthest, self.max_z or 0)))
            raise InputError(z, f" is too far from focus: the limit is {_core.HIGHEST_PHASE / rate:.0f} nm")
        return phase
