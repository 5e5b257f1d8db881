"""Dwells and traces with known rates."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import InputError
from punctum.kinetics.observed import MIN_FRAMES
from punctum.support import checks
from punctum.support.types import Floats

_MOST_JUMPS = 10**6


def simulate_dwells(
    lifetimes: ArrayLike, fractions: ArrayLike, n: int, frame_time: float, longest: int = 400, seed: Any = None
) -> pd.DataFrame:
    """`n` dwells of at least two frames, with the columns ``duration`` and ``censored``.

    Each starts anywhere within a frame, and its trace ends between 1 and `longest` frames later.
    """
    step, rng = checks.number("frame_time", frame_time, above=0), np.random.default_rng(seed)
    means = np.atleast_1d(checks.numbers("lifetimes", lifetimes, least=step / 10)) / step
    shares = np.atleast_1d(checks.numbers("fractions", fractions, above=0))
    if shares.shape != means.shape:
        raise InputError(f"fractions has shape {shares.shape}, but lifetimes has {means.shape}")
    n, longest = checks.whole("n", n, 1, checks.MOST_SIMULATED), checks.whole("longest", longest, MIN_FRAMES)
    parts, found = [], 0
    while found < n:
        size = max(n, 1000)
        whole = np.floor(rng.exponential(rng.choice(means, size, p=shares / shares.sum())) + rng.random(size))
        window = rng.integers(1, longest + 1, size)
        parts.append(np.stack([np.minimum(whole, window), whole >= window])[:, np.minimum(whole, window) >= MIN_FRAMES])
        found += parts[-1].shape[1]
    frames, censored = np.concatenate(parts, axis=1)[:, :n]
    table = pd.DataFrame({"duration": frames * step, "censored": censored > 0})
    table.attrs = {"frame_time": step, "min_frames": MIN_FRAMES}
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
    step, heights = checks.number("frame_time", frame_time, above=0), checks.numbers("levels", levels)
    moves = checks.numbers("rates", rates, least=0) * step
    if heights.ndim != 1 or moves.shape != 2 * heights.shape:
        raise InputError(f"rates has shape {moves.shape}, but needs a row and a column for each of the levels")
    exposed = 1 if exposure is None else checks.number("exposure", exposure, above=0) / step
    (count, frames), rng = (checks.whole("shape", side, 1) for side in shape), np.random.default_rng(seed)
    np.fill_diagonal(moves, 0)
    exits = moves.sum(axis=1)
    if (jumps := frames * exits.max()) > _MOST_JUMPS or count * max(jumps, frames) > checks.MOST_SIMULATED:
        raise InputError(
            f"shape={shape} and frame_time={step:g} make up to {jumps:.3g} jumps a trace at these rates; the limits "
            f"are {_MOST_JUMPS:,} a trace, and {checks.MOST_SIMULATED:,} jumps or frames in all"
        )
    if initial is None:
        balance = np.vstack([(moves - np.diag(exits)).T, np.ones(len(exits))])
        initial = np.abs(np.linalg.lstsq(balance, np.eye(len(balance))[-1])[0])
    chances = checks.numbers("initial", initial, least=0)
    states, times = [rng.choice(len(exits), count, p=chances / chances.sum())], [np.zeros(count)]
    while times[-1].min() <= frames:
        now = states[-1]
        times.append(times[-1] + np.minimum(rng.exponential(size=count) / (exits[now] + 1e-30), frames + 1))
        drawn = np.argmax(moves[now].cumsum(axis=1) > (rng.random(count) * exits[now])[:, None], axis=1)
        states.append(np.where(exits[now] > 0, drawn, now))
    switches, opens = np.transpose(times), np.arange(frames)
    light = np.cumsum(np.diff(switches, prepend=0) * np.roll(heights[np.transpose(states)], 1, axis=1), axis=1)
    clean = [np.interp(opens + exposed, *row) - np.interp(opens, *row) for row in zip(switches, light, strict=True)]
    return rng.normal(np.array(clean) / exposed, checks.number("noise", noise, least=0), (count, frames))
