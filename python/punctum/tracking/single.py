"""Each track's own diffusion coefficient."""

import numpy as np

from punctum.support.types import Floats
from punctum.tracking.jumps import Jumps, Runs

_HALVINGS = 16  # of a range of about 10 in the logarithm, which leaves 0.02%
_HEADROOM = 100  # times a run's mean squared jump; no likelihood peaks at a larger spread


def fit_runs(jumps: Jumps, runs: Runs, factors: Floats) -> tuple[Floats, Floats]:
    """Each run's likeliest spread, which is at least zero, and its standard error. Gaps are allowed for."""
    squares = np.max([np.diff(position) ** 2 for position in jumps.positions], axis=0) * jumps.is_linked
    mean_squares = np.add.reduceat(squares, runs.first) / (runs.last - runs.first)
    # The search is on a scale that is linear where the errors dominate, and logarithmic beyond.
    noise = factors[0] * jumps.noise(0)[runs.first]
    low = np.zeros(len(noise))
    high = np.log1p(_HEADROOM * mean_squares / noise)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_rising = jumps.likelihood(runs, noise * np.expm1(middle), factors).score[:, 0] > 0
        low = np.where(is_rising, middle, low)
        high = np.where(is_rising, high, middle)
    spreads = noise * np.expm1(low)
    return spreads, jumps.likelihood(runs, spreads, factors).information[:, 0, 0] ** -0.5
