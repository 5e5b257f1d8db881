"""Point spread functions."""

from punctum.psf.astigmatic import Astigmatic
from punctum.psf.base import Model, Psf, Scope
from punctum.psf.diffraction import Airy, BornWolf
from punctum.psf.gaussian import Gaussian

__all__ = ["Airy", "Astigmatic", "BornWolf", "Gaussian", "Model", "Psf", "Scope"]
