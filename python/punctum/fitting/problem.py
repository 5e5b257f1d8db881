"""A checked request for a fit, and its runs through the core."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum import __version__, _core
from punctum.errors import InputError
from punctum.fitting.table import to_columns
from punctum.imaging.camera import Camera
from punctum.imaging.noise import choose_law
from punctum.imaging.parameters import BASIC_PARAMETERS, check_optics, check_values, choose_model, free_names
from punctum.psf import Model, Psf, Scope
from punctum.support import checks

Values = Mapping[str, ArrayLike]

_ESTIMATORS = {"mle": _core.Estimator.shifted_poisson, "lsq": _core.Estimator.least_squares}
_DOUBTFUL = 0.03  # a p-value below which another start may do better


def core_settings(
    model: Model,
    free: Iterable[str],
    method: str | _core.Estimator,
    tolerance: float,
    max_iterations: int,
    lowest_background: float = 0,
) -> _core.FitSettings:
    """The method "mle" stands for the fast approximation of the camera's law."""
    return _core.FitSettings(
        method if isinstance(method, _core.Estimator) else _ESTIMATORS[checks.choice("method", method, _ESTIMATORS)],
        sum(1 << model.names.index(name) for name in free),
        checks.number("tolerance", tolerance, above=0),
        checks.whole("max_iterations", max_iterations, 1, 10**6),
        lowest_background,
    )


class Fits(NamedTuple):
    """The core's results, in its units, with the spots along the last axis."""

    values: NDArray[np.float32]
    iterations: NDArray[np.int32]
    status: NDArray[np.int8]
    exact: NDArray[np.bool_]
    deviance: NDArray[np.float32]
    covariance: NDArray[np.float32]

    def doubtful(self, p_value: float = _DOUBTFUL) -> NDArray[np.bool_]:
        return np.asarray((self.status != _core.Status.ok.value) | (self.values[-1] < p_value))

    def take(self, other: "Fits", spots: NDArray[np.intp]) -> None:
        for name in self._fields:
            getattr(self, name)[..., spots] = getattr(other, name)[..., spots]


class Problem:
    """The arguments are those of `fit`."""

    def __init__(
        self,
        spots: ArrayLike,
        psf: Psf,
        camera: Camera,
        free: Iterable[str] | None,
        method: str,
        noise: str | None,
        initial: Values | None,
        threads: int | None,
        tolerance: float,
        max_iterations: int,
        pair: bool = False,
    ) -> None:
        stack = checks.pixels("spots", spots)
        if stack.ndim not in (2, 3):
            raise InputError(f"spots has shape {stack.shape}, but must be (n, rows, columns)")
        self.stack, self.psf, self.camera = stack[None] if stack.ndim == 2 else stack, psf, camera
        check_optics(psf, camera)
        self.free = free_names(free, psf, pair)
        initial = {} if initial is None else initial
        checks.instance("initial", initial, Mapping, "{'background': 5}")
        self.given = check_values(psf, initial, self.free, pair)
        for name, value in self.given.items():
            if value.shape not in ((), (1,), (n := len(self.stack),)):
                raise InputError(
                    f"initial[{name!r}] has shape {value.shape}, but needs one value, or one for each of {n} spots"
                )
        for name in BASIC_PARAMETERS + ("distance", "angle") * pair:
            if name not in self.free and name not in self.given:
                raise InputError(
                    f"{name} is not free, so it needs a value: initial={{{name!r}: ...}} (--initial {name}=...)"
                )
        scope = Scope(max(self.stack.shape[1:]) * camera.pixel_size, self.given, self.free)
        self.model = choose_model(psf, camera, [*self.free, *self.given], scope, pair)

        self._law = choose_law(noise, camera)
        self._estimator = _ESTIMATORS[checks.choice("method", method, _ESTIMATORS)]
        if method == "mle" and self._law.is_exact:
            self._estimator = _core.Estimator.exact
        elif method == "mle" and noise is None and self._law.name != "poisson":
            self._estimator = _core.Estimator.automatic
        self._method, self._tolerance, self._max_iterations = method, tolerance, max_iterations
        self._core_camera = self._law.core_camera(self.stack.shape, self.stack.dtype)
        self._threads = checks.thread_count(threads)

    def run(self, start: Values, detailed: bool = False) -> Fits:
        """With the estimator that was asked for. What `start` leaves out is taken from the given values, or guessed."""
        return self._run({**self.given, **start}, self._estimator, None, detailed)

    def trial(self, start: Values, only: NDArray[np.bool_] | None = None) -> Fits:
        """With the fast likelihood, whose deviances can be compared. The given values come before `start`."""
        start = {name: value for name, value in start.items() if name in self.free}
        return self._run({**start, **self.given}, _core.Estimator.shifted_poisson, only, True)

    def improve(self, best: Fits, start: Values, only: NDArray[np.bool_]) -> None:
        """Tries another start on some spots, and keeps the fits that are better."""
        other = self.trial(start, only)
        better = np.flatnonzero(only)
        better = better[other.deviance[better] < best.deviance[better] - 0.05]
        best.take(other, better)

    def conclude(self, best: Fits, trials: NDArray[np.bool_]) -> Fits:
        """Takes the spots that hold a trial to the estimator that was asked for."""
        if self._estimator is not _core.Estimator.shifted_poisson and trials.any():
            best.take(
                self._run({**self.given, **self.found(best)}, self._estimator, trials, True), np.flatnonzero(trials)
            )
        return best

    def found(self, fits: Fits) -> dict[str, NDArray[np.float64]]:
        """The free parameters in our units, as a start."""
        rows = dict(zip(self.model.names, fits.values[:-1:2], strict=True))
        return {name: np.nan_to_num(rows[name]).astype(np.float64) * self.model.unit(name) for name in self.free}

    def columns(self, fits: Fits) -> dict[str, Any]:
        columns = to_columns(self.model, fits.values, fits.iterations, fits.status)
        if self._estimator is _core.Estimator.automatic:
            laws = [self._law.name, choose_law(None, self.camera, exact=True).name]
            columns["noise"] = pd.Categorical.from_codes(fits.exact.view(np.int8), laws, validate=False)
        return columns

    def table(self, columns: dict[str, Any]) -> pd.DataFrame:
        table = pd.DataFrame(columns, copy=False)
        chose_exact = "noise" in columns and columns["noise"].codes.any()
        settings = {
            "free": list(self.free),
            "method": self._method,
            "noise": columns["noise"].categories[1] if chose_exact else self._law.name,
            "tolerance": self._tolerance,
            "max_iterations": self._max_iterations,
        }
        if self.model.even_in_z and "z" in self.free:
            settings["z_sign"] = "unknown"
        table.attrs = {
            "camera": self.camera.describe(),
            "psf": self.psf.describe(),
            "settings": settings,
            "version": __version__,
        }
        return table

    def _run(self, start: Values, estimator: _core.Estimator, only: NDArray[np.bool_] | None, detailed: bool) -> Fits:
        model = self.model
        start = {name: value for name, value in model.own.items() if name not in self.free} | dict(start)
        initial = [
            np.array(np.divide(start[name], model.unit(name)), np.float32, ndmin=1) if name in start else None
            for name in model.names
        ]
        settings = core_settings(model, self.free, estimator, self._tolerance, self._max_iterations)
        return Fits(
            *_core.fit(model.core, self.stack, self._core_camera, settings, initial, self._threads, only, detailed)
        )
