"""Fitting one emitter to each image."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum import _core
from punctum.fitting.moments import moments
from punctum.fitting.problem import Fits, Problem
from punctum.imaging.camera import Camera
from punctum.psf import Psf

_MISFIT = 1e-3  # a p-value at which the coarse search may have been misled
_NEAREST_START = 10  # a given start lies at least one part in this many of the usual one from the focus


def fit(
    spots: ArrayLike,
    psf: Psf,
    camera: Camera,
    free: Iterable[str] | None = None,
    method: str = "mle",
    noise: str | None = None,
    initial: Mapping[str, ArrayLike] | None = None,
    threads: int | None = None,
    *,
    tolerance: float = _core.TOLERANCE,
    max_iterations: int = _core.MAX_ITERATIONS,
) -> pd.DataFrame:
    """Fit one emitter to each image of a stack.

    NaN and saturated pixels are left out, so that the errors grow. A spot's row does not depend on the
    other spots, on their order or on the number of threads.

    Parameters
    ----------
    spots : array_like, shape (n, rows, columns) or (rows, columns)
        Camera counts, integer or float, in any memory order.
    camera : Camera
        Its maps may have the shape of one spot, or of the stack.
    free : sequence of str, optional
        The parameters to fit: by default x, y, photons and background, and z for a 3D PSF. The width is
        "sigma", or "sigma_x" and "sigma_y", for a Gaussian, and "alpha" for a diffraction pattern.
    method : {"mle", "lsq"}
        Maximum likelihood, or unweighted least squares with sandwich errors.
    noise : str, optional
        A law, as for `log_likelihood`. By default each spot gets the camera's exact law if that gains over 2% in
        precision, and else its fast approximation; the column ``noise`` says which.
    initial : mapping, optional
        By name, the start of a free parameter or the value of a fixed one: one number, or one a spot.
    threads : int, optional
        By default, the cores that this process may use.
    tolerance : float
        A fit ends once it has taken a step shorter than this many standard errors. What is left is
        typically a tenth of that.
    max_iterations : int
        A fit that needs more has the status "not_converged".

    Returns
    -------
    DataFrame
        A row a spot: each parameter ``p`` (x and y in nm from the corner of the box) and its standard error
        ``p_error``, which is 0 if it was fixed; ``p_value``, the chance that the model's own noise would fit
        this badly; ``iterations``; and ``status``. Believe only rows whose status is "ok".
    """
    problem = Problem(
        spots,
        psf,
        camera,
        free=free,
        method=method,
        noise=noise,
        initial=initial,
        threads=threads,
        tolerance=tolerance,
        max_iterations=max_iterations,
        pair=False,
    )
    if "z" not in problem.free:
        fits = problem.run({})
    elif "z" in problem.given:
        fits = _from_given_z(problem)
    elif problem.model.has_coarse_search:
        fits = _from_coarse_search(problem)
    else:
        fits = _from_several_starts(problem)
    return problem.table(problem.columns(fits))


def _from_given_z(problem: Problem) -> Fits:
    if not problem.model.is_even_in_z:
        return problem.run({})
    nearest = problem.model.z_starts[0] / _NEAREST_START  # the image has no slope in focus
    return problem.run({"z": np.maximum(abs(problem.given["z"]), nearest)})


def _from_coarse_search(problem: Problem) -> Fits:
    """Spots that fit badly from the core's own start, or may be on the wrong side of focus, are tried from other z."""
    best = problem.run({}, detailed=True)
    first_deviance = best.deviance.copy()
    is_doubtful = best.doubtful(_MISFIT) | problem.model.is_ambiguous_in_z
    if is_doubtful.any():
        for z in problem.model.z_starts:
            problem.improve(best, {"z": z}, is_doubtful)
    return problem.conclude(best, is_trial=best.deviance < first_deviance)


def _from_several_starts(problem: Problem) -> Fits:
    """Spots that fit badly from the first start in z are tried from the others."""
    best = problem.trial({})
    is_doubtful = best.doubtful()
    if is_doubtful.any():
        guess = moments(problem, is_doubtful)
        for z in problem.model.z_starts[1:]:
            problem.improve(best, {**guess, "z": z}, is_doubtful)
    return problem.conclude(best, is_trial=np.ones_like(is_doubtful))
