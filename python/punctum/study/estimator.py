"""One way to fit a spot."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from punctum.errors import InputTypeError
from punctum.imaging.parameters import free_names
from punctum.psf import Airy, Astigmatic, BornWolf, Gaussian, Psf
from punctum.psf.diffraction import AIRY_SIGMA
from punctum.support import checks
from punctum.theory.profiles import gaussian_widths

STAND_INS = ("gaussian", "airy")


@dataclass(frozen=True)
class Estimator:
    """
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
        model = type(self.psf).__name__ if isinstance(self.psf, Psf) else (self.psf or "").title()
        width = f"width x {self.width_ratio:g}" if self.width_ratio != 1 else ""
        return self.label or ", ".join(filter(None, [self.method.upper(), self.noise, model, width]))

    def fitted(self, truth: Psf) -> Psf:
        psf = self.psf if isinstance(self.psf, Psf) else stand_in(truth, self.psf) if self.psf else truth
        return psf if self.width_ratio == 1 else _widened(psf, self.width_ratio)


def stand_in(psf: Psf, kind: str) -> Psf:
    """The Gaussian or Airy pattern that is as wide as `psf` in focus."""
    sigma = float(np.sqrt(np.prod(gaussian_widths(psf))))
    if kind == "gaussian":
        return Gaussian(sigma)
    if isinstance(psf, Airy | BornWolf):
        return psf if isinstance(psf, Airy) else Airy(psf.wavelength, psf.na)
    return Airy(2 * np.pi * sigma / AIRY_SIGMA, 1)


def _widened(psf: Psf, ratio: float) -> Psf:
    if isinstance(psf, Airy | BornWolf):
        return replace(psf, wavelength=psf.wavelength * ratio)
    if isinstance(psf, Astigmatic):
        return replace(psf, sigma0_x=psf.sigma0_x * ratio, sigma0_y=psf.sigma0_y * ratio)
    if isinstance(psf, Gaussian):
        return Gaussian((psf.sigma_x * ratio, psf.sigma_y * ratio))
    raise InputTypeError(f"width_ratio={ratio:g}, but a {type(psf).__name__} has no width to scale")
