"""Fitting stacks of cropped spots."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum import __version__, _checks, _core, _parameters
from punctum.camera import Camera
from punctum.noise import choose_law
from punctum.psf import Model, Psf

STATUSES = pd.CategoricalDtype(list(_core.Status.__members__))

_ESTIMATORS = {"mle": _core.Estimator.shifted_poisson, "lsq": _core.Estimator.least_squares}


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
    free : sequence of str, default ("x", "y", "photons", "background")
        The parameters to fit. Add "sigma", or "sigma_x" and "sigma_y", to fit the width.
    method : {"mle", "lsq"}
        Maximum likelihood, or unweighted least squares with sandwich errors.
    noise : str, optional
        As for `log_likelihood`.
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
    stack = _checks.pixels("spots", spots)
    if stack.ndim not in (2, 3):
        raise ValueError(f"spots has shape {stack.shape}, but must be (n, rows, columns)")
    stack = stack[None] if stack.ndim == 2 else stack
    names = _parameters.free_names(free)
    initial = {} if initial is None else initial
    _checks.instance("initial", initial, Mapping, "{'background': 5}")
    given = _parameters.without_flat_z(psf, initial)
    model = _parameters.choose_model(psf, camera, [*names, *given])
    law = choose_law(noise, camera)
    values, iterations, status = _core.fit(
        model.core,
        stack,
        law.core_camera(stack.shape, stack.dtype),
        core_settings(model, names, method, tolerance, max_iterations),
        [_initial(model, name, given, name in names, len(stack)) for name in model.names],
        _checks.thread_count(threads),
    )
    table = pd.DataFrame(to_columns(model, values, iterations, status), copy=False)
    table.attrs = {
        "camera": camera.describe(),
        "psf": psf.describe(),
        "settings": {
            "free": list(names),
            "method": method,
            "noise": law.name,
            "tolerance": tolerance,
            "max_iterations": max_iterations,
        },
        "version": __version__,
    }
    return table


def core_settings(
    model: Model, free: Iterable[str], method: str, tolerance: float, max_iterations: int, lowest_background: float = 0
) -> _core.FitSettings:
    return _core.FitSettings(
        _ESTIMATORS[_checks.choice("method", method, _ESTIMATORS)],
        sum(1 << model.names.index(name) for name in free),
        _checks.number("tolerance", tolerance, above=0),
        _checks.whole("max_iterations", max_iterations, 1, 10**6),
        lowest_background,
    )


def to_columns(
    model: Model, values: NDArray[np.float32], iterations: NDArray[np.int32], status: NDArray[np.int8]
) -> dict[str, Any]:
    """Names the core's results and brings them to our units, in place."""
    row = {name: 2 * index for index, name in enumerate(model.names)}
    for name, index in row.items():
        if model.unit(name) != 1:
            values[index : index + 2] *= model.unit(name)
    columns: dict[str, Any] = {}
    for group in (("x", "y"), ("photons",), ("background",), model.own):
        columns |= {name: values[row[name]] for name in group} | {
            f"{name}_error": values[row[name] + 1] for name in group
        }
    return columns | {
        "p_value": values[-1],
        "iterations": iterations,
        "status": pd.Categorical.from_codes(status, dtype=STATUSES, validate=False),
    }


def _initial(model: Model, name: str, given: Mapping[str, ArrayLike], free: bool, n: int) -> NDArray[np.float32] | None:
    if name not in given:
        if not free and name not in model.own:
            raise ValueError(f"{name} is not free, so it needs a value: initial={{{name!r}: ...}}")
        return None
    values = _parameters.to_core(model, name, given[name])
    if values.shape not in ((), (1,), (n,)):
        raise ValueError(
            f"initial[{name!r}] has shape {values.shape}, but needs one value, or one for each of {n} spots"
        )
    return np.array(values, np.float32, ndmin=1)
