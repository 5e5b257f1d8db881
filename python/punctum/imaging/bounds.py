"""The Fisher matrix and the Cramér-Rao bound of a pixelated, finite and noisy detector."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum import _core
from punctum.imaging.camera import Camera
from punctum.imaging.noise import choose_law
from punctum.imaging.parameters import build_scenes, free_names
from punctum.psf import Psf
from punctum.support import checks

ANGLES = ("angle", "tilt")
UNTURNED = 1e-12
"""An image that changes by less than this part of itself per radian does so only by the rounding of sin and cos."""


def fisher_information(
    psf: Psf,
    camera: Camera,
    shape: tuple[int, int],
    free: Iterable[str] | None = None,
    noise: str | None = None,
    **parameters: ArrayLike,
) -> NDArray[np.float64]:
    """The information that one image holds on the free parameters.

    Parameters
    ----------
    shape : (int, int)
        Rows and columns.
    free : sequence of str, optional
        The unknown parameters, in the order of the result's rows. By default x, y, z for a 3D PSF, a pair's
        distance, angle and (in 3D) tilt, photons and background.
    noise : str, optional
        As for `log_likelihood`.
    **parameters : float or array_like
        The true values, as for `expected_image`.

    Returns
    -------
    ndarray, shape (..., k, k)
        In the inverse units of the parameters: 1/nm^2 for x.
    """
    names = free_names(free, psf, "distance" in parameters)
    scenes = build_scenes(psf, camera, shape, parameters, names)
    scenes.check_size(len(scenes.model.names) ** 2)
    law = choose_law(noise, camera, exact=True)
    core_camera, threads = law.core_camera((*scenes.leading, *scenes.shape)), checks.thread_count(None)
    full = _core.fisher(
        scenes.model.core, scenes.rows, *scenes.shape, core_camera, _core.Precision.float64, threads, law.is_exact
    )
    photons = scenes.model.names.index("photons")
    for turn in (scenes.model.names.index(name) for name in names if name in ANGLES):
        rounding = full[:, turn, turn] < (UNTURNED * scenes.rows[:, photons]) ** 2 * full[:, photons, photons]
        full[rounding, turn, :] = full[rounding, :, turn] = 0
    index, units = scenes.locate(names)
    return np.asarray(full[:, index[:, None], index] / np.outer(units, units)).reshape(
        *scenes.leading, len(names), len(names)
    )


def crlb(
    psf: Psf,
    camera: Camera,
    shape: tuple[int, int],
    free: Iterable[str] | None = None,
    noise: str | None = None,
    **parameters: ArrayLike,
) -> dict[str, Any]:
    """The best precision that an unbiased fit can reach. The arguments are those of `fisher_information`.

    Returns
    -------
    dict
        For each free parameter its standard deviation (not variance): a float, or an array if the parameters
        are arrays. It is infinite where the image does not determine the parameter.
    """
    names = free_names(free, psf, "distance" in parameters)
    limits = standard_deviations(fisher_information(psf, camera, shape, names, noise, **parameters))
    return {name: limits[..., i] if limits.ndim > 1 else float(limits[i]) for i, name in enumerate(names)}


def standard_deviations(fisher: NDArray[np.float64]) -> NDArray[np.float64]:
    """Square roots of the diagonal of the inverse; infinite for parameters with a part in the null space."""
    scale = np.sqrt(np.diagonal(fisher, axis1=-2, axis2=-1))
    scale = np.where(scale > 0, scale, 1)
    scaled = fisher / scale[..., :, None] / scale[..., None, :]
    # With a unit diagonal, no eigenvalue is below a third of the determinant. The plain inverse is far quicker.
    if np.isfinite(scaled).all() and np.all(np.linalg.det(scaled) > 1e-9):
        return np.asarray(np.sqrt(np.diagonal(np.linalg.inv(scaled), axis1=-2, axis2=-1)) / scale)
    values, vectors = np.linalg.eigh(scaled)
    null = values[..., None, :] < 1e-12  # the scaled matrix has a unit diagonal, so this is rounding
    variances = np.sum(vectors**2 / np.where(null, np.inf, values[..., None, :]), axis=-1)
    return np.where(np.sum(vectors**2 * null, axis=-1) > 1e-10, np.inf, np.sqrt(variances) / scale)
