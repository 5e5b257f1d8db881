"""Dwell-time fits beside Papylio and pylake, and the hidden Markov model beside hmmlearn, on the same data."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

import punctum as pt
from bench import peers
from bench.measure import Row
from bench.race import Task, workspace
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


def pylake_rates(data: SimpleNamespace) -> Any:
    from lumicks.pylake import DwelltimeModel

    limits = {"min_observation_time": 2 * STEP, "max_observation_time": data.limits, "discretization_timestep": STEP}
    return 1 / DwelltimeModel(data.complete, n_components=3, **limits).lifetimes


def dwell_times(n: int) -> Iterator[Row]:
    """We choose among 1 to 4 components, and the peers are told that there are 3."""
    data, task = dwells(n, 0), Task("Dwell times", n, "dwells")
    programs = {
        "punctum": lambda: kinetics.fit_dwell_times(data.times, None, STEP, data.censored).rates,
        "Papylio": partial(peers.dwell_rates, data.complete, STEP),
    }
    if n < 10_000:  # it is ten times slower than Papylio on many
        programs["pylake"] = partial(pylake_rates, data)
    yield from task.calls(programs, lambda rates: f"slowest lifetime {1 / np.nanmin(rates) / LIFETIMES[-1] - 1:+.1%}")
    table = pd.DataFrame({"dwell": data.times.round(6), "censored": data.censored.astype(int)})
    pt.write(table, "dwells.csv", overwrite=True)
    ours = f"dwell dwells.csv --frame-time {STEP}"
    yield from task.commands({"punctum": ours, "Papylio": f"papylio dwells.csv {STEP}"})


def hidden_states(count: int) -> Iterator[Row]:
    traces = kinetics.simulate_traces([[0, 2], [0.5, 0]], [0, 1], 0.2, (count, 500), STEP, seed=0)

    def judge(lifetimes: Any) -> str:
        return "lifetimes " + ", ".join(f"{lifetime:.3f}" for lifetime in lifetimes) + " for 0.5, 2"

    for name, states, tried in (("HMM, two states", 2, (2,)), ("HMM, states by BIC", None, (1, 2, 3, 4))):
        programs = {
            "punctum": lambda states=states: kinetics.fit_hmm(traces, STEP, states).lifetimes,
            "hmmlearn": partial(peers.hmm_lifetimes, traces, STEP, tried),
        }
        task = Task(name, traces.size, "frames")
        yield from task.calls(programs, judge)
    pd.DataFrame(traces.T).add_prefix("molecule ").to_csv("traces.csv", index=False, float_format="%.4f")
    ours = f"dwell traces.csv --kind traces --frame-time {STEP}"
    yield from task.commands({"punctum": ours, "hmmlearn": f"hmmlearn traces.csv {STEP}"})


def run() -> Iterator[Row]:
    with workspace():
        for n in (1000, 300_000):
            yield from dwell_times(n)
        for count in (20, 400):
            yield from hidden_states(count)
