"""The bias and scatter of a fit that is not the likelihood's own: least squares, an approximate law, a wrong PSF."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum.fitting import fit
from punctum.imaging.bounds import ANGLES, UNTURNED, standard_deviations
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import BASIC_PARAMETERS, free_names
from punctum.psf import Psf
from punctum.simulation import expected_image, image_gradients
from punctum.support import checks
from punctum.support.types import Floats
from punctum.theory._arrays import broadcast, plain
from punctum.theory.profiles import has_depth

_NUDGE = 1e-5  # of a parameter's size, to differentiate the weights


@dataclass(frozen=True)
class Sandwich:
    """What a fit tends to with many photons. Each value is a float, or an array if the parameters are."""

    free: tuple[str, ...]
    estimate: dict[str, Any]
    """The fit of the image without noise, started at the truth; NaN if that is no minimum of the cost."""
    std: dict[str, Any]
    """Infinite where there is no minimum, or the image does not determine the parameter."""
    covariance: Floats
    """Shape (..., k, k), in the order of `free`."""


def sandwich(
    psf: Psf,
    camera: Camera,
    shape: tuple[int, int],
    free: Iterable[str] | None = None,
    method: str = "lsq",
    fitted: Psf | None = None,
    **parameters: ArrayLike,
) -> Sandwich:
    """The covariance of least squares, or of a fit with the wrong PSF (White 1982).

    It holds for many photons: least squares scatters 6% more at 100 photons, and 11% more at 50.

    Parameters
    ----------
    psf, camera, shape, **parameters
        The truth, as for `expected_image`. What is not `free` is fixed at its true value.
    method : {"lsq", "mle"}
        Unweighted least squares, or the fast likelihood: shifted Poisson, or excess noise for an EMCCD.
    fitted : Psf, optional
        The PSF that is fitted, as one emitter. By default it is the true model.
    """
    checks.choice("method", method, ("lsq", "mle"))
    truth = expected_image(psf, camera, shape, **parameters)
    camera.check_maps(truth.shape)
    model = fitted or psf
    names = free_names(free, model, "distance" in parameters and not fitted)
    leading = truth.shape[:-2]
    truth = truth.reshape(-1, *shape)
    given = dict(zip(parameters, map(np.ravel, broadcast(**parameters)), strict=True))
    if fitted:
        given = {name: given[name] for name in given if name in BASIC_PARAMETERS or (name == "z" and has_depth(model))}
    start = {"x": shape[1] / 2 * camera.pixel_size, "y": shape[0] / 2 * camera.pixel_size, "background": 0.0}
    start |= {"angle": 0.0, "tilt": np.pi / 2, "imbalance": 0.0} if "distance" in given else {}
    start |= model.model(camera.pixel_size, names).own
    at = {name: np.full(len(truth), value) for name, value in start.items() if name in (*names, *BASIC_PARAMETERS)}
    at |= given
    shift = camera.read_variance / camera.excess
    found = np.ones(len(truth), bool)
    if fitted:
        at, found = _fit_without_noise(truth, fitted, camera, names, method, at)

    def weights(values: dict[str, Floats]) -> tuple[Floats, Floats, Floats]:
        """The mean, its gradient j, and u in the equations that the fit solves: the sum of u (data - mean) is 0."""
        dark = values | {"background": np.zeros(())}  # least squares may fit a negative one
        mean = expected_image(model, camera, shape, **dark) + values["background"][:, None, None]
        slope = image_gradients(model, camera, shape, names, **dark)
        for k in (k for k, name in enumerate(names) if name in ANGLES):
            slope[np.abs(slope[..., k]).max(axis=(1, 2)) < UNTURNED * mean.max(axis=(1, 2)), ..., k] = 0
        return mean, slope, slope if method == "lsq" else slope / np.maximum(mean + shift, 1e-300)[..., None]

    mean, slope, u = weights(at)
    bread = np.einsum("nrcj,nrck->njk", u, slope)
    meat = np.einsum("nrcj,nrck->njk", u * (camera.excess * truth + camera.read_variance)[..., None], u)
    if fitted:
        for k, name in enumerate(names):
            step = _NUDGE * (camera.pixel_size if name in "xyz" else np.where(at[name] > 0, at[name], 1))
            change = weights(at | {name: at[name] + step})[2] - u
            bread[..., k] -= np.einsum("nrc,nrcj->nj", truth - mean, change) / np.reshape(step, (-1, 1))
    covariance, minimum = _covariance(bread, meat)
    found &= minimum
    covariance[~found] = np.inf
    spread = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    return Sandwich(
        names,
        {name: plain(np.where(found, at[name], np.nan).reshape(leading)) for name in names},
        {name: plain(spread[:, k].reshape(leading)) for k, name in enumerate(names)},
        covariance.reshape(*leading, len(names), len(names)),
    )


def _fit_without_noise(
    truth: Floats, psf: Psf, camera: Camera, names: tuple[str, ...], method: str, start: dict[str, Floats]
) -> tuple[dict[str, Floats], Any]:
    in_photons = replace(camera, offset=None, electrons_per_count=camera.em_gain, saturation=None)
    law = "excess_noise" if camera.excess > 1 else "shifted_poisson"
    table = fit(truth, psf, in_photons, names, method, law, start, tolerance=1e-3, max_iterations=1000)
    found = table.status.isin(["ok", "no_spot", "singular"]).to_numpy(copy=True)
    return start | {name: np.where(found, table[name], start[name]) for name in names}, found


def _covariance(bread: Floats, meat: Floats) -> tuple[Floats, Any]:
    """A^-1 B A^-1, and whether A, the curvature of the cost, is that of a minimum."""
    size = np.sqrt(np.abs(np.diagonal(bread, axis1=1, axis2=2)))
    size = np.where(size > 0, size, 1)
    scale = size[:, :, None] * size[:, None, :]
    curvature = (bread + bread.swapaxes(1, 2)) / (2 * scale)
    minimum = np.linalg.eigvalsh(curvature)[:, 0] > -1e-6
    curvature[~minimum] = 0
    inverse = np.linalg.pinv(curvature, rtol=1e-13, hermitian=True)
    unknown = np.isinf(standard_deviations(curvature))
    covariance = inverse @ (meat / scale) @ inverse / scale
    return np.where(unknown[:, :, None] | unknown[:, None, :], np.inf, covariance), minimum
