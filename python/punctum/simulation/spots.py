"""Images of known emitters, with and without noise."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum import _core
from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.imaging.noise import draw_counts
from punctum.imaging.parameters import Scenes, build_scenes, check_size, free_names
from punctum.psf import Psf
from punctum.support import checks
from punctum.support.types import Floats

_PIXELS_AT_ONCE = 2**20


def expected_image(psf: Psf, camera: Camera, shape: tuple[int, int], **parameters: ArrayLike) -> Floats:
    """Mean photons in each pixel, background included.

    Parameters
    ----------
    shape : (int, int)
        Rows and columns.
    **parameters : float or array_like
        ``photons`` on an infinite detector; ``x`` and ``y`` in nm from the corner of the first pixel
        (default: the centre); ``background`` in photons per pixel (default 0); and any of the PSF's own,
        such as ``sigma`` or ``z``. A ``distance`` makes two emitters, with ``angle``, ``tilt`` and ``imbalance``
        as in `fit_pair`. Arrays broadcast against each other.

    Returns
    -------
    ndarray, shape (..., rows, columns)
    """
    scenes = build_scenes(psf, camera, shape, parameters)
    scenes.check_size(math.prod(scenes.shape))
    return _means(scenes, scenes.rows).reshape(*scenes.leading, *scenes.shape)


def image_gradients(
    psf: Psf, camera: Camera, shape: tuple[int, int], free: Iterable[str] | None = None, **parameters: ArrayLike
) -> Floats:
    """Derivatives of `expected_image` by the free parameters, with shape (..., rows, columns, k)."""
    names = free_names(free, psf, pair="distance" in parameters)
    scenes = build_scenes(psf, camera, shape, parameters, names)
    scenes.check_size(math.prod(scenes.shape) * len(scenes.model.names))
    full = _core.gradients(
        scenes.model.core, scenes.rows, *scenes.shape, _core.Precision.float64, checks.thread_count(None)
    )
    index, units = scenes.locate(names)
    return np.asarray(full[..., index] / units).reshape(*scenes.leading, *scenes.shape, len(names))


def simulate_spots(
    psf: Psf, camera: Camera, shape: tuple[int, int], n: int, seed: Any = None, **parameters: ArrayLike
) -> NDArray[np.float32]:
    """Noisy images of one emitter or pair each: shot noise, electron multiplication and read noise.

    Parameters
    ----------
    n : int
        Number of images.
    seed : int or numpy.random.Generator, optional
    **parameters : float or array_like of shape (n,)
        As for `expected_image`.

    Returns
    -------
    ndarray, shape (n, rows, columns)
        Camera counts, not rounded to whole numbers. They are clipped at the camera's `saturation`.
    """
    scenes = build_scenes(psf, camera, shape, parameters)
    size = (checks.whole("n", n, 0), *scenes.shape)
    if scenes.leading not in ((), (1,), (n,)):
        raise InputError(
            f"the parameters have shape {scenes.leading}, but ",
            Argument("n", n),
            f" needs one value, or {n} values, of each",
        )
    check_size(size)
    camera.check_maps(size)
    rng = np.random.default_rng(seed)
    counts = np.empty(size, np.float32)
    has_map_per_spot = any(value.ndim > 2 for value in camera.maps.values())
    at_once = n if has_map_per_spot else _PIXELS_AT_ONCE // math.prod(scenes.shape)
    step = max(at_once, 1)
    for start in range(0, n, step):
        part = counts[start : start + step]
        rows = scenes.rows if len(scenes.rows) == 1 else scenes.rows[start : start + step]
        part[:] = draw_counts(np.broadcast_to(_means(scenes, rows), part.shape), camera, rng)
    return counts


def _means(scenes: Scenes, rows: Floats) -> Floats:
    return _core.means(scenes.model.core, rows, *scenes.shape, _core.Precision.float64, checks.thread_count(None))
