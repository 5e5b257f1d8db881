"""The diffraction patterns of a circular pupil."""

import math
from collections.abc import Collection
from dataclasses import KW_ONLY, asdict, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from punctum import _core
from punctum.errors import InputError
from punctum.psf.base import Model, Psf, Scope
from punctum.support import checks

_HIGHEST_INDEX = 2.0  # of any immersion medium
_DEFAULT_PHASE = 7  # radians of defocus that a fit searches: just past the first dark centre, at 2 pi
_ALPHA_ROOM = 1.6  # how far a fitted alpha may exceed its start

AIRY_SIGMA = 1.323
"""Over alpha, the width of the Gaussian that by convention stands in for an Airy pattern."""

_series = lru_cache(maxsize=16)(_core.SeriesTable)


@dataclass(frozen=True)
class _Pupil(Psf):
    wavelength: float
    na: float
    _: KW_ONLY
    accuracy: float | None = None

    def __post_init__(self) -> None:
        for name in ("wavelength", "na"):
            object.__setattr__(self, name, checks.number(name, getattr(self, name), above=0))
        if self.wavelength < 50:
            raise InputError(f"wavelength={self.wavelength:g} is in nm; if you meant micrometres, multiply by 1000")
        if self.na > _HIGHEST_INDEX:
            raise InputError(f"na={self.na:g} is above the refractive index of any immersion medium")
        if self.accuracy is not None and not 1e-10 <= checks.number("accuracy", self.accuracy) <= 1e-2:
            raise InputError(f"accuracy={self.accuracy:g} must be from 1e-10 to 0.01")

    @property
    def alpha(self) -> float:
        """The inverse width, 2 pi na / wavelength, in 1/nm."""
        return 2 * math.pi * self.na / self.wavelength

    @property
    def gaussian_sigma(self) -> float:
        """The standard deviation, in nm, of the Gaussian that stands in for the pattern in focus."""
        return AIRY_SIGMA / self.alpha

    def _optics(self, pixel_size: float, scope: Scope, phase: float) -> tuple[_core.SeriesTable, float, float]:
        """The series that covers the scope, and the nominal and highest alpha per pixel."""
        highest = float(np.max(scope.values.get("alpha", self.alpha), initial=0))
        if highest * pixel_size > 100:
            raise InputError(f"alpha={highest:g} is in 1/nm, and far narrower than a pixel of {pixel_size:g} nm")
        if scope.fitted is not None:
            highest = max(highest, self.alpha) * (_ALPHA_ROOM if scope.frees("alpha") else 1)
        reach = min(math.ceil(highest * scope.reach), _core.LONGEST_REACH)
        # A finer series has larger terms, which cancel, and would be coarser in the float32 of a fit.
        accuracy = max(self.accuracy or 1e-9, 0 if scope.fitted is None else 1e-6)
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

    own_names = ("alpha",)

    def model(self, pixel_size: float, names: Collection[str], scope: Scope | None = None) -> Model:
        optics = self._optics(pixel_size, scope or Scope(25 * pixel_size, fitted=names), 0)
        if "alpha" in names:
            return Model(_core.ScaledAiry(*optics, 0), pixel_size, {"alpha": self.alpha})
        return Model(_core.FixedAiry(*optics, 0), pixel_size, {})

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
    own_names = ("z", "alpha")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "n", checks.number("n", self.n, least=1))
        if self.na > self.n:
            raise InputError(f"na={self.na:g} is above the refractive index n={self.n:g}, which no objective reaches")
        if self.max_z is not None:
            object.__setattr__(self, "max_z", checks.number("max_z", self.max_z, least=50))

    @property
    def phase_per_nm(self) -> float:
        """The defocus at the pupil's edge, in radians for each nm of z."""
        return math.pi * self.na**2 / (self.n * self.wavelength)

    def model(self, pixel_size: float, names: Collection[str], scope: Scope | None = None) -> Model:
        scope = scope or Scope(25 * pixel_size, fitted=["z", *names])
        rate = self.phase_per_nm
        farthest = float(np.max(np.abs(scope.values.get("z", 0)), initial=0))
        if scope.fitted is None:
            phase: float = math.ceil(farthest * rate + 1e-6)
        else:
            phase = max(self.max_z * rate if self.max_z else _DEFAULT_PHASE, math.ceil(farthest * rate))
        if phase > _core.HIGHEST_PHASE:
            z, limit = max(farthest, self.max_z or 0), _core.HIGHEST_PHASE / rate
            raise InputError(f"z={z:.0f} is too far from focus: the limit is {limit:.0f} nm")
        kind, own = (_core.ScaledBornWolf, {"alpha": self.alpha}) if "alpha" in names else (_core.FixedBornWolf, {})
        core = kind(*self._optics(pixel_size, scope, phase), rate * pixel_size)
        starts = tuple(np.arange(min(2, phase / 2), phase, 2) / rate)
        return Model(core, pixel_size, {"z": 0, **own}, (-phase / rate, phase / rate), starts, even_in_z=True)

    def describe(self) -> dict[str, Any]:
        return {"type": "born_wolf", **asdict(self)}
