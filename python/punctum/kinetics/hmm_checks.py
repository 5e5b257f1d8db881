"""Whether a fitted hidden Markov model describes the traces. The lowest BIC only says that no other did better."""

import math

import numpy as np
from numpy.typing import NDArray

from punctum.kinetics.dwells import find_dwells
from punctum.kinetics.own_levels import within_dwells
from punctum.kinetics.traces import JoinedTraces
from punctum.support.types import Mask

_SIGNIFICANT = 3  # standard errors
_MOST_SLOW_SHARE = 0.2  # of the variance within the states; visits that decoding misses give up to half of this
_MOST_DWELL_FACTOR = 2  # on the variance of the dwells; those that decoding misses or joins change it by less
_LEAST_DWELLS = 10


def misfits(traces: JoinedTraces, states: NDArray[np.int8], shares_level: Mask) -> list[str]:
    """The ways in which traces on shared levels contradict their decoded states, in words.

    Decoding sorts the dwells of a state that `shares_level` by their length, so their shape says nothing.
    """
    problems = []
    slow_share, pairs = _slow_share(traces, states)
    if pairs and slow_share > _MOST_SLOW_SHARE + _SIGNIFICANT / math.sqrt(pairs):
        problems.append(
            f"{slow_share:.0%} of what it takes for noise lasts from frame to frame, as with more levels, "
            "a staircase, a drifting signal or smoothed traces"
        )
    dwells = find_dwells(np.split(states, traces.starts[1:-1]), 1, min_frames=1)
    is_judged = ~dwells["censored"] & ~shares_level[dwells["state"].to_numpy()]
    for state, frames in dwells[is_judged].groupby("state")["frames"]:
        if len(frames) < _LEAST_DWELLS or frames.mean() < 2:  # dwells of one frame have no shape
            continue
        ratio = frames.var() / (frames.mean() * (frames.mean() - 1))  # it is 1 for a geometric distribution
        limit = _MOST_DWELL_FACTOR * math.exp(_SIGNIFICANT * 2 / math.sqrt(len(frames)))
        if ratio > limit:
            problems.append(f"the dwells of state {state} have more than one lifetime")
        if ratio < 1 / limit:
            problems.append(f"the dwells of state {state} are too regular for a single random step")
    return problems


def _slow_share(traces: JoinedTraces, states: NDArray[np.int8]) -> tuple[float, int]:
    """The correlation of neighbouring residuals, which is 0 for noise, and the number of pairs behind it."""
    is_used = within_dwells(states, traces)
    residuals = np.zeros(len(states))
    for state in np.unique(states[is_used]):
        frames = is_used & (states == state)
        residuals[frames] = traces.values[frames] - np.median(traces.values[frames])
    is_pair = is_used[1:] & is_used[:-1] & (np.diff(traces.owners) == 0)
    if not residuals[1:][is_pair].any():
        return 0.0, 0
    residuals = residuals.clip(*np.quantile(residuals[is_used], [0.01, 0.99]))  # spikes would drown the rest
    residuals -= residuals[is_used].mean()
    first, second = residuals[:-1][is_pair], residuals[1:][is_pair]
    power = (first @ first + second @ second) / 2
    return float(first @ second / power) if power else 0.0, len(first)
