"""DETECTOR, reconstructed from the text of Gao et al., Biomedical Optics Express 12, 5751 (2021)."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from punctum._core import artifacts as _kernels
from punctum.artifacts.beads import BeadWidth, measure_fwhm
from punctum.artifacts.comparison import Comparison, common_fields
from punctum.artifacts.inputs import Superres, Widefield
from punctum.artifacts.registration import Pair, register
from punctum.errors import Argument, InputError
from punctum.support import checks
from punctum.support.filters import Image, correlate

_WHITE = 255
_STABILIZER = (0.03 * _WHITE) ** 2  # the usual constant of the structural similarity
# The first two scales of the a trous wavelet transform.
_SPLINE = np.array([1, 4, 6, 4, 1]) / 16
_SPLINE_WITH_HOLES = np.array([1, 0, 4, 0, 6, 0, 4, 0, 1]) / 16


@dataclass(frozen=True, eq=False)
class DetectorResult(Comparison):
    """`error_map` is ``mask * (1 - ssim)``, and `score`, or `mask_ssim`, is 1 minus its mean.

    Attributes
    ----------
    edges, saliency : ndarray
        The wavelet detail of the wide-field image, and its mean-shift filtered copy, on a scale of 0 to 255.
    mask : ndarray
        Their sum, from 0 to 1.
    ssim : ndarray
        The contrast and structure terms of the structural similarity, from 0 to 1.
    settings : dict
    beads : BeadWidth or None
        The FWHM and its spread, if it was measured; in pixels if the pixel size is unknown.
    """

    edges: Image = field(repr=False)
    saliency: Image = field(repr=False)
    mask: Image = field(repr=False)
    ssim: Image = field(repr=False)
    settings: dict[str, Any]
    beads: BeadWidth | None = field(default=None, repr=False)

    map_label = "DETECTOR error"

    @property
    def mask_ssim(self) -> float:
        return self.score


@dataclass(frozen=True)
class DetectorSettings:
    """The arguments of `detector` by the same names."""

    spatial_radius: float = 5
    range_radius: float = 5
    window: int = 3
    mask: bool = True

    def __post_init__(self) -> None:
        for name, most in (("spatial_radius", _kernels.MAX_RADIUS), ("range_radius", _WHITE)):
            value = checks.number(name, getattr(self, name), above=0)
            if value > most:
                raise InputError(Argument(name, value), f" must be at most {most}")
        if checks.whole("window", self.window, 3, 99) % 2 == 0:
            raise InputError(Argument("window", self.window), " must be odd")


def detector(
    widefield: Widefield,
    superres: Superres,
    fwhm: float | None = None,
    pixel_size: float | None = None,
    *,
    beads: Widefield | None = None,
    spatial_radius: float = DetectorSettings.spatial_radius,
    range_radius: float = DetectorSettings.range_radius,
    window: int = DetectorSettings.window,
    mask: bool = DetectorSettings.mask,
    threads: int | None = None,
) -> DetectorResult:
    """Structural similarity, weighted towards the structure in the wide-field image.

    Parameters
    ----------
    widefield, superres, pixel_size, threads
        As for `find`.
    fwhm : float, optional
        Of the microscope's PSF, in nm.
    beads : array_like or path, optional
        In place of `fwhm`, an image or z-stack for `measure_fwhm`, with the pixels of `widefield`. With neither, the
        blur is fitted to the pair, and so hides any blur of the reconstruction.
    spatial_radius, range_radius : float
        Of the mean shift, in pixels and in grey levels of 255. Larger ones flatten more of the background.
    window : int
        The side of the square in which the images are compared.
    mask : bool
        The mask comes from the wide-field image alone, so it hides invented structure. False weighs all pixels alike.
    """
    settings = DetectorSettings(spatial_radius=spatial_radius, range_radius=range_radius, window=window, mask=mask)
    pair = register(widefield, superres, pixel_size, threads)
    sigma, width = psf_sigma(pair, fwhm, beads)
    return replace(masked_ssim(pair, sigma or pair.sigma, settings), beads=width)


def psf_sigma(pair: Pair, fwhm: float | None, beads: Widefield | None) -> tuple[float | None, BeadWidth | None]:
    """The PSF's width in pixels, from whichever is given, and what the beads showed."""
    if beads is not None and fwhm is not None:
        raise InputError("give ", Argument("fwhm", fwhm), " or ", Argument("beads"), ", not both")
    if fwhm is not None:
        return pair.sigma_of(fwhm), None
    if beads is None:
        return None, None
    width = measure_fwhm(beads, pair.pixel_size or 1, threads=pair.threads)
    return width.sigma, width


def masked_ssim(pair: Pair, sigma: float, settings: DetectorSettings) -> DetectorResult:
    """Runs `detector` on a pair that is registered, with a blur of `sigma` pixels."""

    def smooth(image: Image, taps: Any) -> Image:
        return correlate(image, taps, taps, pair.threads)

    wide = _WHITE * _to_unit_range(pair.wide)
    degraded = _WHITE * _to_unit_range(pair.projection(sigma)(pair.fine))
    first_scale = smooth(wide, _SPLINE)
    edges = first_scale - smooth(first_scale, _SPLINE_WITH_HOLES)
    saliency = _kernels.mean_shift(wide, settings.spatial_radius, settings.range_radius, pair.threads)
    mask = _to_unit_range(_to_unit_range(edges) + _to_unit_range(saliency)) if settings.mask else np.ones_like(wide)

    def variance(image: Image) -> Image:
        box = np.full(settings.window, 1 / settings.window)
        return smooth(image * image, box) - smooth(image, box) ** 2

    # 1 - (2 cov + C) / (var + var + C), written so that equal images give exactly 0.
    dissimilarity = np.clip(variance(wide - degraded) / (variance(wide) + variance(degraded) + _STABILIZER), 0, 1)
    error = mask * dissimilarity
    steps = {"edges": edges, "saliency": saliency, "mask": mask, "ssim": 1 - dissimilarity}
    return DetectorResult(
        score=1 - float(error.mean(dtype=np.float64)),
        settings={name: np.asarray(value).item() for name, value in vars(settings).items()},
        **{name: pair.whole_field(image) for name, image in steps.items()},
        **common_fields(pair, sigma, error, pair.wide.min() + degraded * (np.ptp(pair.wide) / _WHITE)),
    )


def _to_unit_range(image: Image) -> Image:
    return np.asarray((image - image.min()) / (np.ptp(image) or np.float32(1)))
