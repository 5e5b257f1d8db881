"""A checked request for a fit, and its runs through the core."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum import __version__, _core
from punctum.errors import Argument, InputError
from punctum.fitting.table import to_columns
from punctum.imaging.camera import Camera
from punctum.imaging.noise import choose_law
from punctum.imaging.parameters import BASIC_PARAMETERS, check_optics, check_values, choose_model, free_names
from punctum.psf import Model, Psf, Scope
from punctum.support import checks
from punctum.support.types import Floats, Indices, Mask
from punctum.tables.record import Record, SettingsRecord, as_attrs

Values = Mapping[str, ArrayLike]

_ESTIMATORS = {"mle": _core.Estimator.shifted_poisson, "lsq": _core.Estimator.least_squares}
_DOUBTFUL = 0.03  # a p-value below which another start may do better
_LEAST_GAIN = 0.05  # in deviance; fits that differ by less have found the same minimum
_MOST_ITERATIONS = 10**6


def core_settings(
    model: Model,
    free: Iterable[str],
    method: str | _core.Estimator,
    tolerance: float,
    max_iterations: int,
    lowest_background: float = 0,
) -> _core.FitSettings:
    """The settings as the core takes them. The method "mle" stands for the fast approximation of the camera's law."""
    estimator = method if isinstance(method, _core.Estimator) else _estimator_named(method)
    free_bits = sum(1 << model.names.index(name) for name in free)
    return _core.FitSettings(
        estimator,
        free_bits,
        checks.number("tolerance", tolerance, above=0),
        checks.whole("max_iterations", max_iterations, 1, _MOST_ITERATIONS),
        lowest_background,
    )


def _estimator_named(method: str) -> _core.Estimator:
    return _ESTIMATORS[checks.choice("method", method, _ESTIMATORS)]


class _FitSettingsRecord(SettingsRecord, total=False):
    tolerance: float
    max_iterations: int


class Fits(NamedTuple):
    """The core's results, in its units, with the spots along the last axis."""

    values: NDArray[np.float32]
    iterations: NDArray[np.int32]
    status: NDArray[np.int8]
    is_exact: Mask
    deviance: NDArray[np.float32]
    covariance: NDArray[np.float32]

    def doubtful(self, p_value: float = _DOUBTFUL) -> Mask:
        """Marks the spots whose fit failed, or is unlikely."""
        return np.asarray((self.status != _core.Status.ok.value) | (self.values[-1] < p_value))

    def take(self, other: "Fits", spots: Indices) -> None:
        """Replaces the results of these spots by those of `other`."""
        for name in self._fields:
            getattr(self, name)[..., spots] = getattr(other, name)[..., spots]


class Problem:
    """The spots, model and estimator of one call. The arguments are those of `fit`."""

    def __init__(
        self,
        spots: ArrayLike,
        psf: Psf,
        camera: Camera,
        *,
        free: Iterable[str] | None,
        method: str,
        noise: str | None,
        initial: Values | None,
        threads: int | None,
        tolerance: float,
        max_iterations: int,
        pair: bool,
    ) -> None:
        stack = checks.pixels("spots", spots)
        if stack.ndim not in (2, 3):
            raise InputError(Argument("spots"), f" has shape {stack.shape}, but must be (n, rows, columns)")
        self.stack = stack[None] if stack.ndim == 2 else stack
        check_optics(psf, camera)
        self.psf = psf
        self.camera = camera
        self.free = free_names(free, psf, pair)
        self.given = self._checked_initial({} if initial is None else initial, pair)
        scope = Scope(reach=max(self.stack.shape[1:]) * camera.pixel_size, values=self.given, fitted=self.free)
        self.model = choose_model(psf, camera, [*self.free, *self.given], scope, pair)

        self._law = choose_law(noise, camera)
        self._estimator = _estimator_named(method)
        if method == "mle" and self._law.is_exact:
            self._estimator = _core.Estimator.exact
        elif method == "mle" and noise is None and self._law.name != "poisson":
            self._estimator = _core.Estimator.automatic
        self._method = method
        self._tolerance = tolerance
        self._max_iterations = max_iterations
        self._core_camera = self._law.core_camera(self.stack.shape, self.stack.dtype)
        self._threads = checks.thread_count(threads)

    def run(self, start: Values, detailed: bool = False) -> Fits:
        """Fits with the estimator that was asked for. What `start` leaves out is given, or else guessed."""
        return self._run({**self.given, **start}, self._estimator, only=None, detailed=detailed)

    def trial(self, start: Values, only: Mask | None = None) -> Fits:
        """Fits with the fast likelihood, whose deviances can be compared. The given values come before `start`."""
        start = {name: value for name, value in start.items() if name in self.free}
        return self._run({**start, **self.given}, _core.Estimator.shifted_poisson, only=only, detailed=True)

    def improve(self, best: Fits, start: Values, only: Mask) -> None:
        """Tries another start on some spots, and keeps the fits that are better."""
        other = self.trial(start, only)
        tried = np.flatnonzero(only)
        is_better = other.deviance[tried] < best.deviance[tried] - _LEAST_GAIN
        best.take(other, tried[is_better])

    def conclude(self, best: Fits, is_trial: Mask) -> Fits:
        """Takes the spots that hold a trial to the estimator that was asked for."""
        if self._estimator is not _core.Estimator.shifted_poisson and is_trial.any():
            final = self._run({**self.given, **self.found(best)}, self._estimator, only=is_trial, detailed=True)
            best.take(final, np.flatnonzero(is_trial))
        return best

    def found(self, fits: Fits) -> dict[str, Floats]:
        """The free parameters in our units, as a start."""
        rows = dict(zip(self.model.names, fits.values[:-1:2], strict=True))
        return {name: np.nan_to_num(rows[name]).astype(np.float64) * self.model.unit(name) for name in self.free}

    def columns(self, fits: Fits) -> dict[str, Any]:
        columns = to_columns(self.model, fits.values, fits.iterations, fits.status)
        if self._estimator is _core.Estimator.automatic:
            laws = [self._law.name, choose_law(None, self.camera, exact=True).name]
            columns["noise"] = pd.Categorical.from_codes(fits.is_exact.view(np.int8), laws, validate=False)
        return columns

    def table(self, columns: dict[str, Any]) -> pd.DataFrame:
        table = pd.DataFrame(columns, copy=False)
        law = self._law.name
        if "noise" in columns and columns["noise"].codes.any():  # some spot got the exact law
            law = columns["noise"].categories[1]
        settings = _FitSettingsRecord(
            free=list(self.free),
            method=self._method,
            noise=law,
            tolerance=self._tolerance,
            max_iterations=self._max_iterations,
        )
        if self.model.is_even_in_z and "z" in self.free:
            settings["z_sign"] = "unknown"
        record = Record(camera=self.camera.describe(), psf=self.psf.describe(), settings=settings, version=__version__)
        table.attrs = as_attrs(record)
        return table

    def _checked_initial(self, initial: Values, pair: bool) -> dict[str, Floats]:
        checks.instance("initial", initial, Mapping, "{'background': 5}")
        try:
            given = check_values(self.psf, initial, self.free, pair)
        except InputError as error:
            raise error.renamed(parameter="initial") from None
        count = len(self.stack)
        for name, value in given.items():
            if value.shape not in ((), (1,), (count,)):
                raise InputError(
                    Argument("initial"),
                    f"[{name!r}] has shape {value.shape}, but needs one value, or one for each of {count} spots",
                )
        without_default = (*BASIC_PARAMETERS, "distance", "angle") if pair else BASIC_PARAMETERS
        for name in without_default:
            if name not in self.free and name not in given:
                raise InputError(f"{name} is not free, so it needs a value in ", Argument("initial"))
        return given

    def _run(self, start: Values, estimator: _core.Estimator, *, only: Mask | None, detailed: bool) -> Fits:
        model = self.model
        fixed = {name: value for name, value in model.own.items() if name not in self.free}
        start = {**fixed, **start}
        initial = [
            np.array(np.divide(start[name], model.unit(name)), np.float32, ndmin=1) if name in start else None
            for name in model.names
        ]
        settings = core_settings(model, self.free, estimator, self._tolerance, self._max_iterations)
        return Fits(
            *_core.fit(model.core, self.stack, self._core_camera, settings, initial, self._threads, only, detailed)
        )
