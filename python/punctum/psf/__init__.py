"""Point spread functions. Each kind has a file, and `base.Psf` lists what they all answer."""

from punctum.psf.astigmatic import Astigmatic, WidthCurves
from punctum.psf.base import Model, Psf, Scope
from punctum.psf.depth import DepthPsf
from punctum.psf.diffraction import Airy, BornWolf
from punctum.psf.gaussian import Gaussian
from punctum.psf.spline import Spline

__all__ = ["Airy", "Astigmatic", "BornWolf", "DepthPsf", "Gaussian", "Model", "Psf", "Scope", "Spline", "WidthCurves"]
