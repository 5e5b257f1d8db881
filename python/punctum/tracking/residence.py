"""How long molecules stay bound."""

import math
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from punctum.errors import Argument, PunctumWarning
from punctum.support.types import Floats, Mask
from punctum.tracking.jumps import Jumps, Runs, runs_where
from punctum.tracking.mixture import Mixture, normalized
from punctum.tracking.pieces import PIECE

_CHI_SQUARE = {2: 23.0, 3: 25.9}  # by the number of axes: one bound jump in 100,000 is longer
_TOO_MANY_TO_END = 10  # tracks that end together by chance once in 1,000 frames, even if each goes on by only a half
_LEAST_BROKEN = 0.1  # of the visits; fewer shorten the residence time by less than a tenth
_FEWEST_GAPS = 10  # give their number to a third


@dataclass(frozen=True)
class Residence:
    """The result of `Diffusion.residence`. Times are in seconds.

    Attributes
    ----------
    time, time_error : float
        The mean time for which a molecule stays bound, with bleaching allowed for if its rate was given. It is
        infinite if visits end no more often than molecules bleach, or not at all.
    rate, rate_error : float
        One over that time, per second. Where it is within its error of zero, the time has only a lower limit.
    observed_time : float
        The mean time until a bound molecule leaves or bleaches.
    visits : DataFrame
        A row for each stay of at least five localizations: its track, ``frame``, ``last_frame`` and ``duration``, and
        ``censored``, which says that the movie ended or paused first.
    """

    time: float
    time_error: float
    rate: float
    rate_error: float
    observed_time: float
    bleaching_rate: float
    visits: pd.DataFrame = field(repr=False)

    def __str__(self) -> str:
        visits = f"from {len(self.visits):,} visits"
        if self.rate <= 2 * self.rate_error:
            least = 1 / (max(self.rate, 0) + 2 * self.rate_error)
            return f"Residence time: over {least:.3g} s, {visits}; too few end by leaving to say more"
        bleaching = "with bleaching allowed for" if self.bleaching_rate else "cut short by any bleaching"
        return f"Residence time: {self.time:.3g} ± {self.time_error:.2g} s, {visits}, {bleaching}"


def find_visits(jumps: Jumps, mixture: Mixture) -> Runs:
    """The stretches of tracks that are in the slowest state, and long enough to be sure of that.

    A visit ends with its track, or at a jump that is too long for a bound molecule.
    """
    chi_square = sum(
        np.diff(position) ** 2 / np.abs(jumps.variances(axis, mixture.spreads[0], mixture.factors))
        for axis, position in enumerate(jumps.positions)
    )
    first, last = runs_where(jumps.is_linked & (chi_square < _CHI_SQUARE[len(jumps.positions)]))
    is_long = last - first >= PIECE
    runs = Runs(first[is_long], last[is_long])
    is_bound = state_probabilities(jumps, runs, mixture, mixture.weights[: mixture.states, -1])[0] > 0.5
    return Runs(runs.first[is_bound], runs.last[is_bound])


def is_censored(jumps: Jumps, visits: Runs, last_frame: int) -> Mask:
    """Whether each visit was cut off by the movie's end, or by a pause in which all of many tracks end.

    A molecule that was last seen shortly before either may only have been in a gap.
    """
    longest_lag = np.diff(jumps.frames)[jumps.is_linked].max()
    frames, counts = np.unique(jumps.frames, return_counts=True)
    is_before_pause = (np.diff(frames) > longest_lag) & (counts[:-1] >= _TOO_MANY_TO_END)
    stops = np.append(frames[:-1][is_before_pause], last_frame)
    ends = jumps.frames[visits.last]
    is_track_end = np.append(~jumps.is_linked, True)[visits.last]
    return np.asarray(is_track_end & (ends + longest_lag > stops[np.searchsorted(stops, ends)]))


def warn_if_broken(jumps: Jumps, visits: Runs) -> None:
    """The gaps within visits thin out with their length, which shows how many were just too long to be closed."""
    within = np.concatenate([np.diff(jumps.frames[first : last + 1]) for first, last in zip(*visits, strict=True)])
    lags, counts = np.unique(within, return_counts=True)
    if len(lags) == 1 or counts[-1] < _FEWEST_GAPS:
        return
    broken = counts[-1] * min(counts[-1] / counts[-2], 1) / len(visits.first)
    if broken > _LEAST_BROKEN:
        text = "many bound molecules blink for longer than their tracks allow, which shortens the residence time"
        warnings.warn(PunctumWarning(text, "; link them with a larger ", Argument("max_gap")), stacklevel=3)


def state_probabilities(jumps: Jumps, runs: Runs, mixture: Mixture, priors: Floats) -> Floats:
    """``[state, run]``, were each run in one state throughout."""
    logs = np.array([jumps.likelihood(runs, spread, mixture.factors).value for spread in mixture.spreads])
    return normalized(logs + np.log(priors)[:, None])[0]


def fit_residence(visits: pd.DataFrame, steps: int, step_time: float, bleaching_rate: float) -> Residence:
    """Fits one exponential, given how many `steps` the visits outlasted in all, once they had been recognized."""
    ends = int((~visits["censored"]).sum())
    observed_rate = math.log1p(ends / steps) / step_time
    # The error of the log of a binomial share. One end is assumed where none was seen, which gives a limit.
    rate_error = math.sqrt(max(ends, 1) / (steps * (steps + ends))) / step_time
    rate = observed_rate - bleaching_rate
    return Residence(
        time=1 / rate if rate > 0 else math.inf,
        time_error=rate_error / rate**2 if rate > 0 else math.inf,
        rate=rate,
        rate_error=rate_error,
        observed_time=1 / observed_rate if ends else math.inf,
        bleaching_rate=bleaching_rate,
        visits=visits,
    )
