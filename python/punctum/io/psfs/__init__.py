"""PSF files: our own, and the 3D calibrations of Picasso, ThunderSTORM and SMAP."""

from punctum.io.psfs.loading import load_psf
from punctum.io.psfs.native import save_psf

__all__ = ["load_psf", "save_psf"]
