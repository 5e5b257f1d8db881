"""Dwells and traces with known rates."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError, Message
from punctum.kinetics.dwells import DwellRecord, dwell_record
from punctum.kinetics.observed import MIN_FRAMES
from punctum.support import checks
from punctum.support.types import Floats, Indices

_MOST_JUMPS = 10**6  # in one trace; each takes a round of a Python loop
_MOST_LIFETIMES_PER_FRAME = 10  # dwells that are shorter still would almost never reach two frames
_LEAST_BATCH = 1000  # dwells that are drawn at once
_NEVER = 1e-30  # the rate out of a state that is never left, which keeps its dwell finite


def simulate_dwells(
    lifetimes: ArrayLike, fractions: ArrayLike, n: int, frame_time: float, longest: int = 400, seed: Any = None
) -> pd.DataFrame:
    """`n` dwells of at least two frames, with the columns ``duration`` and ``censored``.

    Each starts anywhere within a frame, and its trace ends between 1 and `longest` frames later.
    """
    frame_time = checks.number("frame_time", frame_time, above=0)
    shortest = frame_time / _MOST_LIFETIMES_PER_FRAME
    mean_frames = np.atleast_1d(checks.numbers("lifetimes", lifetimes, least=shortest)) / frame_time
    shares = np.atleast_1d(checks.numbers("fractions", fractions, above=0))
    if shares.shape != mean_frames.shape:
        problem = Message(f" has shape {shares.shape}, but ", Argument("lifetimes"), f" has {mean_frames.shape}")
        raise InputError(Argument("fractions"), problem)
    n = checks.whole("n", n, 1, checks.MOST_SIMULATED)
    longest = checks.whole("longest", longest, MIN_FRAMES)

    rng = np.random.default_rng(seed)
    size = max(n, _LEAST_BATCH)
    batches = []
    found = 0
    while found < n:
        lengths = rng.exponential(rng.choice(mean_frames, size, p=shares / shares.sum()))
        true_frames = np.floor(lengths + rng.random(size))
        frames_left = rng.integers(1, longest + 1, size)
        seen_frames = np.minimum(true_frames, frames_left)
        batch = np.stack([seen_frames, true_frames >= frames_left])[:, seen_frames >= MIN_FRAMES]
        batches.append(batch)
        found += batch.shape[1]
    frames, censored = np.concatenate(batches, axis=1)[:, :n]
    table = pd.DataFrame({"duration": frames * frame_time, "censored": censored > 0})
    dwell_record(table).update(DwellRecord(frame_time=frame_time, min_frames=MIN_FRAMES))
    return table


def simulate_traces(
    rates: ArrayLike,
    levels: ArrayLike,
    noise: float,
    shape: tuple[int, int],
    frame_time: float,
    *,
    exposure: float | None = None,
    initial: ArrayLike | None = None,
    seed: Any = None,
) -> Floats:
    """(traces, frames) of a Markov process in continuous time, averaged over each exposure, with Gaussian noise.

    `rates` is [from, to] in 1/s. `initial` holds each state's chance at the start; by default, at equilibrium.
    """
    frame_time = checks.number("frame_time", frame_time, above=0)
    levels = checks.numbers("levels", levels)
    per_frame = checks.numbers("rates", rates, least=0) * frame_time
    if levels.ndim != 1 or per_frame.shape != (len(levels), len(levels)):
        problem = f" has shape {per_frame.shape}, but needs a row and a column for each of the "
        raise InputError(Argument("rates"), problem, Argument("levels"))
    np.fill_diagonal(per_frame, 0)
    exposed = 1 if exposure is None else checks.number("exposure", exposure, above=0) / frame_time
    noise = checks.number("noise", noise, least=0)
    traces, frames = (checks.whole("shape", side, 1) for side in shape)
    jumps = frames * per_frame.sum(axis=1).max()
    if jumps > _MOST_JUMPS or traces * max(jumps, frames) > checks.MOST_SIMULATED:
        raise InputError(
            Message(Argument("shape", shape), " and ", Argument("frame_time", frame_time)),
            f" make up to {jumps:.3g} jumps a trace at these rates; ",
            f"the limits are {_MOST_JUMPS:,} a trace, and {checks.MOST_SIMULATED:,} jumps or frames in all",
        )
    chances = checks.numbers("initial", _equilibrium(per_frame) if initial is None else initial, least=0)
    if chances.shape != levels.shape or not chances.any():
        raise InputError(Argument("initial"), " must give each state a chance, and some state one above 0")

    rng = np.random.default_rng(seed)
    times, states = _jumps(per_frame, rng.choice(len(levels), traces, p=chances / chances.sum()), frames, rng)
    light_so_far = np.cumsum(np.diff(times, prepend=0) * np.roll(levels[states], 1, axis=1), axis=1)
    frame_starts = np.arange(frames)
    collected = [
        np.interp(frame_starts + exposed, time, light) - np.interp(frame_starts, time, light)
        for time, light in zip(times, light_so_far, strict=True)
    ]
    return rng.normal(np.array(collected) / exposed, noise, (traces, frames))


def _equilibrium(rates: Floats) -> Floats:
    """The chances at which the flows into each state and out of it balance, and which sum to 1."""
    flows = (rates - np.diag(rates.sum(axis=1))).T
    equations = np.vstack([flows, np.ones(len(rates))])
    return np.asarray(np.abs(np.linalg.lstsq(equations, np.eye(len(equations))[-1])[0]))


def _jumps(rates: Floats, first_states: Indices, frames: int, rng: np.random.Generator) -> tuple[Floats, Indices]:
    """The time of each jump in frames, and the state that it leads to, as [trace, jump]. The first is at time 0."""
    exits = rates.sum(axis=1)
    traces = len(first_states)
    states = [first_states]
    times = [np.zeros(traces)]
    while times[-1].min() <= frames:
        current = states[-1]
        dwells = rng.exponential(size=traces) / (exits[current] + _NEVER)
        times.append(times[-1] + np.minimum(dwells, frames + 1))
        draws = rng.random(traces) * exits[current]
        following = np.argmax(rates[current].cumsum(axis=1) > draws[:, None], axis=1)
        states.append(np.where(exits[current] > 0, following, current))
    return np.transpose(times), np.transpose(states)
