"""The Fisher matrix and the Cramér-Rao bound of a pixelated, finite and noisy detector."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum import _core
from punctum.imaging.camera import Camera
from punctum.imaging.noise import choose_law
from punctum.imaging.parameters import Scenes, build_scenes, free_names
from punctum.psf import Psf
from punctum.psf.pair import PAIR_PARAMETERS
from punctum.support import checks
from punctum.support.types import Floats

ANGLES = tuple(name for name, parameter in PAIR_PARAMETERS.items() if parameter.unit == "radians")
UNTURNED = 1e-12
"""An image that changes by less than this part of itself per radian does so only by the rounding of sin and cos."""

# These hold for a Fisher matrix that is scaled to a unit diagonal.
_SAFE_DETERMINANT = 1e-9  # no eigenvalue is below a third of the determinant, so none is near the next limit
_NULL_EIGENVALUE = 1e-12  # a smaller one is rounding
_NULL_SHARE = 1e-10  # the square of a parameter's part in the null space, beyond what rounding gives it


def fisher_information(
    psf: Psf,
    camera: Camera,
    shape: tuple[int, int],
    free: Iterable[str] | None = None,
    noise: str | None = None,
    **parameters: ArrayLike,
) -> Floats:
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
    names = free_names(free, psf, pair="distance" in parameters)
    scenes = build_scenes(psf, camera, shape, parameters, names)
    scenes.check_size(len(scenes.model.names) ** 2)
    law = choose_law(noise, camera, exact=True)
    core_camera = law.core_camera((*scenes.leading, *scenes.shape))
    threads = checks.thread_count(None)
    full = _core.fisher(
        scenes.model.core, scenes.rows, *scenes.shape, core_camera, _core.Precision.float64, threads, law.is_exact
    )
    _clear_rounding_of_angles(full, scenes, names)
    index, units = scenes.locate(names)
    information = np.asarray(full[:, index[:, None], index] / np.outer(units, units))
    return information.reshape(*scenes.leading, len(names), len(names))


def _clear_rounding_of_angles(fisher: Floats, scenes: Scenes, names: tuple[str, ...]) -> None:
    """Sets to zero, in place, the information on each angle that does not change the image."""
    photons = scenes.model.names.index("photons")
    for name in names:
        if name in ANGLES:
            angle = scenes.model.names.index(name)
            rounding = (UNTURNED * scenes.rows[:, photons]) ** 2 * fisher[:, photons, photons]
            is_rounding = fisher[:, angle, angle] < rounding
            fisher[is_rounding, angle, :] = 0
            fisher[is_rounding, :, angle] = 0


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
    names = free_names(free, psf, pair="distance" in parameters)
    limits = standard_deviations(fisher_information(psf, camera, shape, names, noise, **parameters))
    return {name: limits[..., i] if limits.ndim > 1 else float(limits[i]) for i, name in enumerate(names)}


def standard_deviations(fisher: Floats) -> Floats:
    """Square roots of the diagonal of the inverse; infinite for parameters with a part in the null space."""
    scale = np.sqrt(np.diagonal(fisher, axis1=-2, axis2=-1))
    scale = np.where(scale > 0, scale, 1)
    scaled = fisher / scale[..., :, None] / scale[..., None, :]
    if np.isfinite(scaled).all() and np.all(np.linalg.det(scaled) > _SAFE_DETERMINANT):
        inverse = np.linalg.inv(scaled)  # far quicker than the eigenvectors
        return np.asarray(np.sqrt(np.diagonal(inverse, axis1=-2, axis2=-1)) / scale)
    values, vectors = np.linalg.eigh(scaled)
    is_null = values[..., None, :] < _NULL_EIGENVALUE
    variances = np.sum(vectors**2 / np.where(is_null, np.inf, values[..., None, :]), axis=-1)
    is_undetermined = np.sum(vectors**2 * is_null, axis=-1) > _NULL_SHARE
    return np.where(is_undetermined, np.inf, np.sqrt(variances) / scale)
