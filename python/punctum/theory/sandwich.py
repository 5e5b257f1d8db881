"""The bias and scatter of a fit that is not the likelihood's own: least squares, an approximate law, a wrong PSF."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from punctum.fitting import fit
from punctum.imaging.bounds import ANGLES, UNTURNED, standard_deviations
from punctum.imaging.camera import Camera
from punctum.imaging.parameters import BASIC_PARAMETERS, free_names
from punctum.psf import Psf
from punctum.psf.pair import FLAT
from punctum.simulation import expected_image, image_gradients
from punctum.support import checks
from punctum.support.types import Floats, Mask
from punctum.theory.arrays import broadcast, plain

_NUDGE = 1e-5  # of a parameter's size, to differentiate the weights
_TINY = 1e-300  # keeps the weight of a pixel without light finite

# With a wrong model each step covers only part of the way, so the fit needs a far finer tolerance than usual.
_TOLERANCE = 1e-3
_MOST_ITERATIONS = 1000

# These hold for a curvature that is scaled to a unit diagonal.
_LEAST_CURVATURE = -1e-6  # a minimum may seem to curve down this much, since the weights are differenced
_NULL_CURVATURE = 1e-13  # less is rounding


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
    leading = truth.shape[:-2]
    truth = truth.reshape(-1, *shape)
    names = free_names(free, fitted or psf, pair="distance" in parameters and not fitted)
    equations = _Equations(psf=fitted or psf, camera=camera, shape=shape, free=names, method=method)
    given = dict(zip(parameters, map(np.ravel, broadcast(**parameters)), strict=True))
    if fitted:
        kept = (*BASIC_PARAMETERS, "z") if fitted.has_depth else BASIC_PARAMETERS
        given = {name: value for name, value in given.items() if name in kept}
    estimate = equations.completed(given, len(truth))
    is_found = np.ones(len(truth), bool)
    if fitted:
        estimate, is_found = equations.solve(truth, start=estimate)

    terms = equations.terms(estimate)
    variance = camera.excess * truth + camera.read_variance
    bread = np.einsum("nrcj,nrck->njk", terms.weights, terms.slope)
    meat = np.einsum("nrcj,nrck->njk", terms.weights * variance[..., None], terms.weights)
    if fitted:
        bread -= equations.misfit_curvature(truth, estimate, terms)
    covariance, is_minimum = _covariance(bread, meat)
    is_found &= is_minimum
    covariance[~is_found] = np.inf
    spread = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    return Sandwich(
        free=names,
        estimate={name: plain(np.where(is_found, estimate[name], np.nan).reshape(leading)) for name in names},
        std={name: plain(spread[:, k].reshape(leading)) for k, name in enumerate(names)},
        covariance=covariance.reshape(*leading, len(names), len(names)),
    )


class _Terms(NamedTuple):
    """The model's images, and along a last axis their gradient and their weights for each free parameter."""

    mean: Floats
    slope: Floats
    weights: Floats


@dataclass(frozen=True, kw_only=True)
class _Equations:
    """What a fit solves: for each free parameter, the sum over the pixels of weight * (data - mean) is 0."""

    psf: Psf
    camera: Camera
    shape: tuple[int, int]
    free: tuple[str, ...]
    method: str

    def completed(self, given: Mapping[str, Floats], count: int) -> dict[str, Floats]:
        """Adds the defaults of the basic and the free parameters, for `count` images."""
        rows, columns = self.shape
        pixel_size = self.camera.pixel_size
        defaults = {"x": columns / 2 * pixel_size, "y": rows / 2 * pixel_size, "background": 0.0}
        if "distance" in given:
            defaults |= {"angle": 0.0, "tilt": FLAT, "imbalance": 0.0}
        defaults |= self.psf.model(pixel_size, self.free).own
        needed = (*self.free, *BASIC_PARAMETERS)
        return {name: np.full(count, value) for name, value in defaults.items() if name in needed} | dict(given)

    def terms(self, values: dict[str, Floats]) -> _Terms:
        dark = values | {"background": np.zeros(())}  # least squares may fit a negative one
        mean = expected_image(self.psf, self.camera, self.shape, **dark) + values["background"][:, None, None]
        slope = image_gradients(self.psf, self.camera, self.shape, self.free, **dark)
        for k, name in enumerate(self.free):
            if name in ANGLES:
                is_rounding = np.abs(slope[..., k]).max(axis=(1, 2)) < UNTURNED * mean.max(axis=(1, 2))
                slope[is_rounding, ..., k] = 0
        if self.method == "lsq":
            return _Terms(mean, slope, weights=slope)
        shift = self.camera.read_variance / self.camera.excess
        return _Terms(mean, slope, weights=slope / np.maximum(mean + shift, _TINY)[..., None])

    def solve(self, truth: Floats, start: dict[str, Floats]) -> tuple[dict[str, Floats], Mask]:
        """Fits the images without noise, and marks those whose fit came to rest. The others keep their start."""
        in_photons = replace(self.camera, offset=None, electrons_per_count=self.camera.em_gain, saturation=None)
        table = fit(
            truth,
            self.psf,
            in_photons,
            free=self.free,
            method=self.method,
            noise="excess_noise" if self.camera.excess > 1 else "shifted_poisson",
            initial=start,
            tolerance=_TOLERANCE,
            max_iterations=_MOST_ITERATIONS,
        )
        is_found = table.status.isin(["ok", "no_spot", "singular"]).to_numpy(copy=True)
        return start | {name: np.where(is_found, table[name], start[name]) for name in self.free}, is_found

    def misfit_curvature(self, truth: Floats, values: dict[str, Floats], terms: _Terms) -> Floats:
        """The residuals of a wrong model times the derivatives of the weights, in the shape of a covariance."""
        columns = []
        for name in self.free:
            size = self.camera.pixel_size if name in ("x", "y", "z") else np.where(values[name] > 0, values[name], 1)
            step = _NUDGE * size
            change = self.terms(values | {name: values[name] + step}).weights - terms.weights
            columns.append(np.einsum("nrc,nrcj->nj", truth - terms.mean, change) / np.reshape(step, (-1, 1)))
        return np.stack(columns, axis=-1)


def _covariance(bread: Floats, meat: Floats) -> tuple[Floats, Mask]:
    """Returns A^-1 B A^-1, and whether A, the curvature of the cost, is that of a minimum."""
    size = np.sqrt(np.abs(np.diagonal(bread, axis1=1, axis2=2)))
    size = np.where(size > 0, size, 1)
    scale = size[:, :, None] * size[:, None, :]
    curvature = (bread + bread.swapaxes(1, 2)) / (2 * scale)
    is_minimum = np.linalg.eigvalsh(curvature)[:, 0] > _LEAST_CURVATURE
    curvature[~is_minimum] = 0
    inverse = np.linalg.pinv(curvature, rtol=_NULL_CURVATURE, hermitian=True)
    is_undetermined = np.isinf(standard_deviations(curvature))
    covariance = inverse @ (meat / scale) @ inverse / scale
    return np.where(is_undetermined[:, :, None] | is_undetermined[:, None, :], np.inf, covariance), is_minimum
