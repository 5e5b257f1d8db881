"""Dwell-time fits beside Papylio and pylake, and the hidden Markov model beside hmmlearn, on the same data."""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.linalg import logm

from bench.measure import Row, best_time, one_core
from punctum import kinetics

STEP, LONGEST = 0.1, 400
LIFETIMES, FRACTIONS = np.array([0.2, 1.5, 12]), np.array([0.5, 0.3, 0.2])


def dwells(n: int, seed: int) -> SimpleNamespace:
    """As from `simulate_dwells`, but with the time left in each trace, which pylake needs."""
    rng = np.random.default_rng(seed)
    frames = np.floor(rng.exponential(rng.choice(LIFETIMES / STEP, 2 * n, p=FRACTIONS)) + rng.random(2 * n))
    window = rng.integers(1, LONGEST + 1, 2 * n)
    kept = np.flatnonzero(np.minimum(frames, window) >= 2)[:n]
    times, censored = np.minimum(frames, window)[kept] * STEP, (frames >= window)[kept]
    return SimpleNamespace(
        times=times, censored=censored, complete=times[~censored], limits=(window[kept][~censored] - 1) * STEP
    )


def dwell_fitters() -> dict[str, Callable[[SimpleNamespace], Any]]:
    """Each returns the rates. The peers are told the number of components, and take no censored dwells."""
    fitters: dict[str, Callable[[SimpleNamespace], Any]] = {
        "punctum, 1 to 4 components": lambda data: kinetics.fit_dwell_times(data.times, None, STEP, data.censored).rates
    }
    if (found := find_spec("papylio")) and find_spec("xarray"):
        # The package as a whole needs Python 3.9; this one file does not.
        spec = spec_from_file_location("peer", Path(found.origin).parent / "analysis" / "dwell_time_analysis.py")
        sys.modules["papylio"] = SimpleNamespace(__version__="")
        spec.loader.exec_module(papylio := module_from_spec(spec))
        settings = {"sampling_interval": STEP, "truncation": (1.5 * STEP, np.inf), "k_bounds": (1e-9, np.inf)}
        fitters["Papylio"] = lambda data: papylio.fit_dwell_times(
            data.complete, number_of_exponentials=[3], **settings
        ).k.values.ravel()
    if find_spec("lumicks"):
        from lumicks.pylake import DwelltimeModel

        model = partial(DwelltimeModel, n_components=3, min_observation_time=2 * STEP, discretization_timestep=STEP)
        fitters["pylake"] = lambda data: 1 / model(data.complete, max_observation_time=data.limits).lifetimes
    return fitters


def by_hmmlearn(traces: np.ndarray) -> np.ndarray:
    from hmmlearn.hmm import GaussianHMM

    flat, lengths = traces.reshape(-1, 1), [traces.shape[1]] * len(traces)
    model = GaussianHMM(2, covariance_type="tied", random_state=0).fit(flat, lengths)
    model.predict(flat, lengths)
    return -STEP / np.diag(logm(model.transmat_)).real[np.argsort(model.means_.ravel())]


def run() -> Iterator[Row]:
    with warnings.catch_warnings(action="ignore"), one_core():
        fitters = dwell_fitters()
        for n, sets in ((1000, 50), (10**6, 1)):
            data = [dwells(n, seed) for seed in range(sets)]
            for name, fitter in fitters.items():
                seconds, rates = zip(*(best_time(partial(fitter, each), 3, 2 / sets) for each in data), strict=True)
                error = np.median([1 / np.nanmin(each) for each in rates]) / LIFETIMES[-1] - 1
                yield Row(f"{n:,} dwells", name, float(np.median(seconds)), n, f"slowest lifetime {error:+.1%}")

        truth = np.array([0.5, 2])
        traces = kinetics.simulate_traces([[0, 2], [0.5, 0]], [0, 1], 0.2, (400, 500), STEP, seed=0)
        fitters = {"punctum, 2 states": lambda traces: kinetics.fit_hmm(traces, STEP, 2, threads=1).lifetimes}
        if find_spec("hmmlearn"):
            fitters["hmmlearn, 2 states"] = by_hmmlearn
        fitters["punctum, states by BIC"] = lambda traces: kinetics.fit_hmm(traces, STEP, threads=1).lifetimes
        for name, fitter in fitters.items():
            seconds, lifetimes = best_time(partial(fitter, traces))
            errors = ", ".join(f"{error:+.1%}" for error in lifetimes / truth - 1)
            yield Row("400 traces of 500 frames", name, seconds, traces.size, f"lifetimes {errors}")
