"""One way to fit a spot."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from punctum.imaging.parameters import free_names
from punctum.psf import Airy, Gaussian, Psf
from punctum.psf.diffraction import AIRY_SIGMA
from punctum.support import checks
from punctum.theory.profiles import gaussian_widths

STAND_INS = ("gaussian", "airy")


@dataclass(frozen=True)
class Estimator:
    """A method, a noise law and a PSF with which a study fits its spots.

    Parameters
    ----------
    method, noise, free
        As for `fit`. What is not free is fixed at its true value.
    psf : Psf or {"gaussian", "airy"}, optional
        The fitted PSF, by default the true one. A name stands for that profile with the true width in focus,
        by sigma = 1.323 / alpha.
    width_ratio : float
        Makes the fitted PSF this many times as wide.
    label : str, optional
        Its name in tables and figures. By default it is made of the rest.
    """

    method: str = "mle"
    noise: str | None = None
    free: Iterable[str] | None = None
    psf: Psf | str | None = None
    width_ratio: float = 1
    label: str | None = None

    def __post_init__(self) -> None:
        checks.choice("method", self.method, ("mle", "lsq"))
        checks.number("width_ratio", self.width_ratio, above=0)
        if not isinstance(self.psf, Psf | None):
            checks.choice("psf", self.psf, STAND_INS)
        if self.free is not None:
            object.__setattr__(self, "free", free_names(self.free))

    @property
    def name(self) -> str:
        if self.label:
            return self.label
        parts = [self.method.upper()]
        if self.noise:
            parts.append(self.noise)
        if self.psf is not None:
            parts.append(self.psf.title() if isinstance(self.psf, str) else type(self.psf).__name__)
        if self.width_ratio != 1:
            parts.append(f"width x {self.width_ratio:g}")
        return ", ".join(parts)

    def fitted(self, truth: Psf) -> Psf:
        """The PSF that is fitted to the spots of this true one."""
        psf = stand_in(truth, self.psf) if isinstance(self.psf, str) else self.psf or truth
        return psf if self.width_ratio == 1 else psf.widened(self.width_ratio)


def stand_in(psf: Psf, kind: str) -> Psf:
    """The Gaussian or Airy pattern that is as wide as `psf` in focus."""
    sigma = float(np.sqrt(np.prod(gaussian_widths(psf))))
    if kind == "gaussian":
        return Gaussian(sigma)
    return psf.airy_pattern() or Airy(wavelength=2 * np.pi * sigma / AIRY_SIGMA, na=1)
