"""Simulate, fit, and set bias and scatter beside the limit."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum import __version__
from punctum.errors import Argument, InputError
from punctum.fitting import fit, fit_pair
from punctum.imaging.bounds import crlb
from punctum.psf import Gaussian, Psf
from punctum.simulation import simulate_spots
from punctum.study.estimator import Estimator
from punctum.study.record import ComparisonRecord, ComparisonSettings, EstimatorRecord
from punctum.support import checks
from punctum.tables.record import record_of
from punctum.theory import Setup, sandwich
from punctum.theory.setup import sweep_values

FIT_SWEEPS = ("width_ratio", "fit_sigma")

_MOST_IMAGES = 10**7
_PIXELS_AT_ONCE = 2**22
# With a wrong model each step covers only part of the way, so that a short one is no sign of having arrived.
_PATIENT: dict[str, Any] = {"tolerance": 0.005, "max_iterations": 500}
_DIGITS = 15  # rounding to these makes the cosine of a right angle 0


class _Step(NamedTuple):
    """One value of a sweep, with the truth and the estimators that it gives."""

    swept: dict[str, float]
    setup: Setup
    estimators: list[Estimator]


def compare(
    setup: Setup,
    estimators: Iterable[Estimator] = (Estimator("mle"), Estimator("lsq")),
    sweep: Mapping[str, ArrayLike] | None = None,
    n: int = 2000,
    seed: Any = None,
    *,
    start: float | None = None,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """Fit the same simulated images with each estimator.

    Parameters
    ----------
    setup : Setup
        The truth. A pair is fitted as one, with `fit_pair`.
    sweep : mapping, optional
        One name with its values: anything that `Setup.vary` takes, "width_ratio" for the fitted PSF's width over the
        true one, or "fit_sigma" to fit Gaussians of these widths.
    n : int
        Images for each value. The scatter is uncertain by 1 / sqrt(2 n) of itself.
    start : float, optional
        Start each fit at the truth, but this many nm off in x and y. By default, fits find their own start.
    progress : callable, optional
        Called with the values done and their number.

    Returns
    -------
    DataFrame
        A row for each value, ``estimator`` and free ``parameter``. Over the ``fits`` that converged inside the image:
        the ``mean``, ``bias`` and ``scatter`` with their standard errors, ``rmse``, and the rms ``reported_error``.
        The others are counted as ``dropped``. Beside them stand the ``truth``, the ``limit`` (the PLAM of the true
        model) and the ``predicted_bias`` and ``predicted_scatter`` for many photons.
    """
    checks.instance("setup", setup, Setup, "Setup(Gaussian(130), Camera(pixel_size=100))")
    n = checks.whole("n", n, 2, _MOST_IMAGES)
    estimators = list(estimators)
    for estimator in estimators:
        checks.instance("estimators", estimator, Estimator, "Estimator('lsq')")
    labels = [estimator.name for estimator in estimators]
    if not labels or len(set(labels)) < len(labels):
        raise InputError("the ", Argument("estimators"), f" {labels} must be at least one, and differ in their labels")
    steps = _steps(setup, estimators, sweep)
    if any(step.setup.diffusion is not None for step in steps):
        raise InputError("a study simulates emitters at rest, so leave out the ", Argument("diffusion"))
    rows = []
    streams = np.random.default_rng(seed).spawn(len(steps))
    for done, (step, rng) in enumerate(zip(steps, streams, strict=True), 1):
        truth = _as_reported(step.setup)
        tables = _simulate_and_fit(truth, step.estimators, n, rng, start=start, threads=threads)
        for label, parts, estimator in zip(labels, tables, step.estimators, strict=True):
            rows += [step.swept | {"estimator": label} | row for row in _summarize(parts, truth, estimator)]
        if progress:
            progress(done, len(steps))
    table = pd.DataFrame(rows)
    settings = ComparisonSettings(
        estimators={estimator.name: _describe(estimator, setup) for estimator in estimators},
        images=n,
        seed=seed if isinstance(seed, int) else None,
        start=start,
    )
    record = ComparisonRecord(**setup.describe(step.setup for step in steps), settings=settings, version=__version__)
    table.attrs = cast(dict[str, Any], record)
    return table


def _describe(estimator: Estimator, setup: Setup) -> EstimatorRecord:
    return EstimatorRecord(
        method=estimator.method,
        noise=estimator.noise,
        psf=estimator.fitted(setup.psf).describe(),
        free=list(_unknowns(setup, estimator)),
    )


def _steps(setup: Setup, estimators: list[Estimator], sweep: Mapping[str, ArrayLike] | None) -> list[_Step]:
    if sweep is None:
        return [_Step({}, setup, estimators)]
    if not isinstance(sweep, Mapping) or len(sweep) != 1:
        raise InputError(
            Argument("sweep", sweep), " must hold one name and its values, such as {'photons': [100, 1000]}"
        )
    [(name, given)] = sweep.items()
    values = sweep_values(name, given)
    if name not in FIT_SWEEPS:
        setups = setup.sweep(name, values)
        return [_Step({name: value}, varied, estimators) for value, varied in zip(values, setups, strict=True)]

    def varied_estimators(value: float) -> list[Estimator]:
        if name == "width_ratio":
            return [replace(estimator, width_ratio=value) for estimator in estimators]
        return [replace(estimator, psf=Gaussian(value)) for estimator in estimators]

    return [_Step({name: value}, setup, varied_estimators(value)) for value in values]


def _simulate_and_fit(
    setup: Setup,
    estimators: list[Estimator],
    n: int,
    rng: np.random.Generator,
    *,
    start: float | None,
    threads: int | None,
) -> list[list[pd.DataFrame]]:
    """For each estimator, its fits of the same `n` images, in parts that bound the memory."""
    tables: list[list[pd.DataFrame]] = [[] for _ in estimators]
    chunk = max(_PIXELS_AT_ONCE // math.prod(setup.shape), 1)
    for first in range(0, n, chunk):
        spots = simulate_spots(setup.psf, setup.camera, setup.shape, min(chunk, n - first), rng, **setup.parameters)
        for parts, estimator in zip(tables, estimators, strict=True):
            parts.append(_fit(spots, setup, estimator, start=start, threads=threads))
    return tables


def _as_reported(setup: Setup) -> Setup:
    """The same image, in the terms in which fits report it.

    A tilt lies between 0 and pi. A Born-Wolf emitter looks like its mirror image, and each counts as above the focus.
    """
    if not 0 <= setup.tilt <= math.pi:
        tilt = math.remainder(setup.tilt, 2 * math.pi)
        turn = math.pi if tilt < 0 else 0.0
        setup = replace(setup, tilt=abs(tilt), angle=setup.angle + turn)
    if not setup.psf.is_even_in_z:
        return setup
    distance = setup.distance or 0
    rise = distance * round(math.cos(setup.tilt), _DIGITS) / 2
    if abs(rise) <= abs(setup.z):
        return replace(setup, z=-setup.z, tilt=math.pi - setup.tilt) if setup.z < 0 else setup
    across = distance * math.sin(setup.tilt)
    up = abs(setup.z + rise) - abs(setup.z - rise)
    tilt = math.atan2(across, up)
    return replace(setup, box=setup.shape[0], z=abs(rise), distance=math.hypot(across, up), tilt=tilt)


def _in_true_order(fits: pd.DataFrame, setup: Setup, free: tuple[str, ...]) -> pd.DataFrame:
    """The angle cannot tell apart two emitters that lie above one another, so that fits name either one first."""
    if "tilt" not in free or "angle" not in free:
        return fits
    along = np.sin(fits.tilt) * math.sin(setup.tilt) * np.cos(fits.angle - setup.angle)
    is_swapped = along + np.cos(fits.tilt) * math.cos(setup.tilt) < 0
    others = {"tilt": np.pi - fits.tilt, "angle": fits.angle - np.copysign(np.pi, fits.angle - setup.angle)}
    if "imbalance" in free:
        others["imbalance"] = -fits.imbalance
    return fits.assign(**{name: fits[name].mask(is_swapped, other) for name, other in others.items()})


def _unknowns(setup: Setup, estimator: Estimator) -> tuple[str, ...]:
    return setup.unknowns(estimator.free, estimator.fitted(setup.psf))


def _truth(setup: Setup, names: Iterable[str]) -> dict[str, float]:
    """The true parameters, with those of the PSF's own that are among `names`."""
    own = setup.psf.model(setup.camera.pixel_size, [name for name in names if name in setup.psf.own_names]).own
    own = own | {"imbalance": 0}
    return {name: own[name] for name in names if name in own} | setup.parameters


def _fit(spots: ArrayLike, setup: Setup, estimator: Estimator, *, start: float | None, threads: int | None) -> Any:
    psf = estimator.fitted(setup.psf)
    free = _unknowns(setup, estimator)
    fit_function = fit if setup.distance is None else fit_pair
    patience = {} if psf == setup.psf and start is None else _PATIENT
    return fit_function(
        spots,
        psf,
        setup.camera,
        free=free,
        method=estimator.method,
        noise=estimator.noise,
        initial=_initial(setup, psf, free, start),
        threads=threads,
        **patience,
    )


def _initial(setup: Setup, psf: Psf, free: tuple[str, ...], start: float | None) -> dict[str, float]:
    """The true values that a fit with `psf` is told, as fixed values or as its start."""
    initial = {}
    for name, value in setup.parameters.items():
        if name in ("z", "tilt") and not psf.has_depth:
            continue
        if name not in free or name == "angle":  # the angle tells the two of a pair apart
            initial[name] = value
        elif start is not None:
            initial[name] = value + start if name in ("x", "y") else value
    return initial


def _summarize(parts: list[pd.DataFrame], setup: Setup, estimator: Estimator) -> Iterator[dict[str, Any]]:
    """Yields a row for each free parameter."""
    table = pd.concat(parts, ignore_index=True)
    free = _unknowns(setup, estimator)
    good = _in_true_order(table[table.status == "ok"], setup, free)
    truth = _truth(setup, free)
    shared = [name for name in free if name in truth]
    limit = crlb(setup.psf, setup.camera, setup.shape, shared, **setup.parameters) if shared else {}
    law = record_of(parts[0])["settings"]["noise"]
    centre, spread = _predict(setup, estimator.fitted(setup.psf), free, method=estimator.method, law=law)
    for name in free:
        true = truth.get(name, np.nan)
        fitted = good[name].astype(float)
        yield {
            "parameter": name,
            "truth": true,
            "mean": fitted.mean(),
            "bias": fitted.mean() - true,
            "bias_error": fitted.sem(),
            "scatter": fitted.std(),
            "scatter_error": ((fitted - fitted.mean()) ** 2).sem() / (2 * (fitted.std() or np.inf)),
            "rmse": np.sqrt(((fitted - true) ** 2).mean()),
            "reported_error": np.sqrt((good[f"{name}_error"].astype(float) ** 2).mean()),
            "limit": limit.get(name, np.nan),
            "predicted_bias": centre.get(name, np.nan) - true,
            "predicted_scatter": spread.get(name, np.nan),
            "fits": len(good),
            "dropped": len(table) - len(good),
        }


def _predict(
    setup: Setup, psf: Psf, free: tuple[str, ...], method: str, law: str
) -> tuple[dict[str, float], dict[str, float]]:
    """The mean and the scatter of the fits, for many photons."""
    scene = setup.psf, setup.camera, setup.shape
    is_wrong = psf != setup.psf
    if is_wrong and setup.distance is not None:
        return {}, {}
    if not is_wrong and method == "mle" and law in ("poisson_gaussian", "emccd"):
        return _truth(setup, free), crlb(*scene, free, law, **setup.parameters)
    result = sandwich(*scene, free, method, fitted=psf if is_wrong else None, **setup.parameters)
    return result.estimate, result.std
