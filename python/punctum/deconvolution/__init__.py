"""Deconvolution: Richardson-Lucy for linear and nonlinear models, bleaching series, and the best exposure."""

from punctum.deconvolution.bleaching import SeriesEstimate, deconvolve_series
from punctum.deconvolution.convolution import Convolution
from punctum.deconvolution.dose import estimate_dose
from punctum.deconvolution.exposure import Exposure, best_exposure, exposure_snr, fused_snr
from punctum.deconvolution.fret import Fret
from punctum.deconvolution.fusion import fuse
from punctum.deconvolution.kernels import bead_psf, sample_psf
from punctum.deconvolution.operators import Binning, ForwardModel, Linear, Mask, Matrix, Nonlinear, Operator, Views
from punctum.deconvolution.posterior import ExactPosterior, exact_posterior
from punctum.deconvolution.restoration import Restoration, deconvolve, richardson_lucy

__all__ = [
    "Binning",
    "Convolution",
    "ExactPosterior",
    "Exposure",
    "ForwardModel",
    "Fret",
    "Linear",
    "Mask",
    "Matrix",
    "Nonlinear",
    "Operator",
    "Restoration",
    "SeriesEstimate",
    "Views",
    "bead_psf",
    "best_exposure",
    "deconvolve",
    "deconvolve_series",
    "estimate_dose",
    "exact_posterior",
    "exposure_snr",
    "fuse",
    "fused_snr",
    "richardson_lucy",
    "sample_psf",
]
