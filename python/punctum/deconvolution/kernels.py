"""PSFs as arrays: sampled from a model, or cleaned from the image of a bead."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum.deconvolution.operators import Array, Shape
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.psf import Airy, BornWolf, Gaussian, Psf, Spline
from punctum.simulation import expected_image
from punctum.support import checks

_RINGS = 40  # alpha times the radius that holds all but 1.6% of an Airy pattern
_MOST_DEFOCUS = 24  # radians; so far from focus the pattern is broad and flat, and acts as background
_MOST_REACH = 128  # pixels


def normalized(psf: ArrayLike, shape: Shape) -> Array:
    """The PSF for images of `shape`, without negative values and with a sum of 1."""
    array = np.maximum(checks.numbers("psf", psf), 0)
    if array.ndim != len(shape):
        raise InputError(
            f"the PSF has shape {array.shape} and the image {shape}, but they need the same number of axes"
        )
    if not array.any():
        raise InputError("the PSF has no value above 0")
    return np.asarray(array / array.sum())


def origin_of(psf: Array) -> Shape:
    """The brightest pixel, or if that is off to one side, the centroid of all above half of it. Of two, the first."""
    core = np.nonzero(psf > psf.max() / 2)
    centroid = np.average(core, 1, psf[core])
    peak = np.argwhere(psf >= (1 - 1e-6) * psf.max())[0]
    return tuple(np.where(np.abs(peak - centroid) < 0.75, peak, np.ceil(centroid - 0.501)).astype(int).tolist())


def kernel_for(psf: Any, shape: Shape, camera: Camera | None, z_step: float | None = None) -> Array:
    """An array or a model, as an array for images of `shape`."""
    if not isinstance(psf, Psf):
        array = _unwrapped(checks.numbers("psf", psf))
        return normalized(bead_psf(array) if _is_measured(array) else array, shape)
    if camera is None:
        raise InputError(f"a {type(psf).__name__} PSF is in nm, so it needs camera=Camera(pixel_size)")
    if len(shape) == 3 and z_step is None and "z" in psf.own_names:
        raise InputError(f"an image of shape {shape} needs z_step, the distance between its slices in nm")
    return normalized(sample_psf(psf, camera.pixel_size, z_step if len(shape) == 3 else None, shape), shape)


def sample_psf(psf: Psf, pixel_size: float, z_step: float | None = None, shape: Shape | None = None) -> Array:
    """A model on a pixel grid, centred, with odd sides and a sum of 1.

    Parameters
    ----------
    pixel_size : float
        In nm.
    z_step : float, optional
        The distance between slices, in nm, for a result with three axes. Otherwise the PSF is taken in focus.
    shape : tuple of int, optional
        Of the image. The result reaches no farther than across it.
    """
    checks.instance("psf", psf, Psf, "Gaussian(130)")
    camera, depth = Camera(pixel_size), dict[str, Any]()
    reach = 12 * pixel_size
    if isinstance(psf, Gaussian):
        reach = 4 * max(psf.sigma_x, psf.sigma_y)
    elif isinstance(psf, Airy | BornWolf):
        reach = _RINGS / psf.alpha
    elif isinstance(psf, Spline):
        reach = max(psf.samples.shape[1:]) / 2 * pixel_size
    if z_step is not None:
        if "z" not in psf.own_names:
            raise InputError(
                f"the {type(psf).__name__} model has two axes, but a stack needs a PSF with three, such as BornWolf"
            )
        if checks.number("z_step", z_step, above=0) < 5:
            raise InputError(f"z_step={z_step:g} is in nm; if you meant micrometres, multiply by 1000")
        if isinstance(psf, BornWolf):
            farthest, reach = _MOST_DEFOCUS / psf.phase_per_nm, 2.5 * _MOST_DEFOCUS / psf.alpha
        else:
            farthest = min(map(abs, psf.model(pixel_size, ["z"]).z_range))
        slices = min(int(farthest / z_step), shape[0] - 1 if shape else _MOST_REACH)
        depth["z"] = z_step * np.arange(-slices, slices + 1)
    side = 2 * min(math.ceil(reach / pixel_size), max(shape[-2:]) - 1 if shape else _MOST_REACH, _MOST_REACH) + 1
    image = np.maximum(expected_image(psf, camera, (side, side), photons=1, **depth), 0)
    return np.asarray(image / image.sum())


def bead_psf(image: ArrayLike) -> Array:
    """The image or stack of a bead, without the flat level under it and the noise around it.

    An image whose rim is not flat, such as a computed PSF, is returned as it is.
    """
    bead = checks.numbers("psf", image)
    if bead.ndim < 2 or min(bead.shape[-2:]) < 9:
        return bead
    low, level, high = np.quantile(_rim(bead), [0.16, 0.5, 0.84])
    measured = _is_measured(bead)
    if not (measured or (level / 2 < low and level < 0.9 * bead.max())):
        return bead
    noise = max(level - low, high - level) if measured else level - low
    return np.where(bead - level > 3 * noise, bead - level, 0)


def _rim(image: Array) -> Array:
    """The outermost pixels of each plane, side after side."""
    return np.concatenate([image[..., 0, :], image[..., 1:, -1], image[..., -1, -2::-1], image[..., -2:0:-1, 0]], -1)


def _is_measured(psf: Array) -> bool:
    """Whether a peak stands over a rim of white noise. A computed rim is smooth or symmetric."""
    if psf.ndim < 2 or min(psf.shape[-2:]) < 9 or not psf.size:
        return False
    rim = _rim(psf)
    others = np.roll(rim, 1, -1), _rim(psf[..., ::-1, :]), _rim(psf[..., ::-1]), _rim(psf[..., ::-1, ::-1])
    unrelated = all(np.mean((rim - other) ** 2) > rim.var() for other in others)
    return unrelated and bool(psf.max() - rim.mean() > 10 * rim.std() > 1e-5 * psf.max())


def _unwrapped(psf: Array) -> Array:
    """A PSF that was stored for an FFT has its peak in the corners."""
    for axis in range(psf.ndim if psf.size else 0):
        line = np.moveaxis(psf, axis, 0).reshape(psf.shape[axis], -1).max(1)
        if len(line) > 4 and line.argmax() in (0, len(line) - 1):
            ends = line[[0, -1]] - line.min()
            if ends.min() > max(ends.max() / 20, 4 * (line[len(line) // 2] - line.min())):
                psf = np.fft.fftshift(psf, axis)
    return psf
