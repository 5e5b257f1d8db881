"""When each dye is lit, and when it has bleached."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from punctum.fret.signals import Corrections, Signals, widened
from punctum.kinetics.traces import running_median
from punctum.support.types import Floats, Indices, Mask

LEAST_EFFICIENCY = 0.1
"""Without the acceptor's laser, an efficiency that stays below this is a bleached acceptor."""

_NOISE_PER_JUMP = 1.05  # normal noise over the median of the absolute differences of its neighbours
_LEAST_SIGNAL_TO_NOISE = 2  # a lower level may be no more than the noise's own peaks
_DIMMEST = 0.3  # of the typical dye; a dimmer trace is crosstalk, direct excitation or a neighbour's light
_PLAINLY_DARK = 3.5  # standard deviations below the level, at which a single frame is a blink
_LOW_STATE = 0.2  # the quantile of a trace that stands for its lowest state
_DIMMEST_FRAME = 0.2  # of the level; the efficiency of a dimmer frame is a ratio to noise


@dataclass(frozen=True, eq=False)
class Dye:
    """The donors, or the acceptors, of all molecules."""

    level: Floats
    """Each one's signal while it is lit, or NaN if the molecule has no such dye."""
    noise: Floats
    end: Indices
    """The frame in which it bleached, or the number of frames."""
    is_lit: Mask
    """(molecules, frames): for the whole frame."""
    is_dark: Mask
    """(molecules, frames): bleached or absent for the whole frame."""


def find_dyes(signals: Signals, corrections: Corrections) -> tuple[Dye, Dye]:
    """The donors and the acceptors. The total shows the donor, since an acceptor that bleaches leaves it as it is."""
    donor = _follow(signals.total(corrections))
    if signals.acceptor_direct is not None:
        return donor, _follow(signals.acceptor_direct)
    return donor, _follow_by_fret(signals.transferred(corrections) / donor.level[:, None], donor)


def quantile_where(traces: Floats, where: Mask, share: float = 0.5) -> Floats:
    """Of each trace's known values in the chosen frames, or NaN if there are none."""
    ordered = np.sort(np.where(where, traces, np.nan), axis=1)
    rank = (share * np.count_nonzero(~np.isnan(ordered), axis=1)).astype(np.intp)
    return np.asarray(ordered[np.arange(len(ordered)), rank])


def _follow(traces: Floats) -> Dye:
    """For traces that keep one level while the dye is lit."""
    filled = pd.DataFrame(traces).ffill(axis=1).fillna(0).to_numpy()
    smooth = np.reshape([running_median(trace) for trace in filled], filled.shape)
    level = quantile_where(smooth, smooth > smooth.max(axis=1, keepdims=True) / 2)
    is_bright = smooth > level[:, None] / 2
    noise = _NOISE_PER_JUMP * quantile_where(np.abs(np.diff(filled, prepend=np.nan)), is_bright)
    is_seen = level > _LEAST_SIGNAL_TO_NOISE * noise
    if is_seen.any():
        # Most of the light comes from true dyes, however many traces hold only crosstalk.
        typical = np.quantile(level[is_seen], 0.5, weights=is_bright[is_seen].sum(axis=1), method="inverted_cdf")
        is_seen = level > _DIMMEST * typical
    level = np.where(is_seen, level, np.nan)

    half = level[:, None] / 2
    has_begun = np.logical_or.accumulate(is_bright, axis=1)
    end = _end_of(np.where(has_begun, filled - half, 0))
    is_blink = ~is_bright | ((filled < half) & (filled < (level - _PLAINLY_DARK * noise)[:, None]))
    frames = np.arange(traces.shape[1])
    is_off = widened(is_blink | (frames >= end[:, None]))  # the ends are partly lit
    is_lit = ~is_off & (traces > _DIMMEST_FRAME * level[:, None])
    return Dye(level, noise, end, is_lit, is_dark=~is_seen[:, None] | ((frames > end[:, None]) & ~is_bright))


def _follow_by_fret(efficiency: Floats, donor: Dye) -> Dye:
    """The acceptor has bleached where the efficiency falls to 0 for good. Its blinks look like a state."""
    frames = np.arange(efficiency.shape[1])
    end = _end_of(np.where(donor.is_lit, efficiency - LEAST_EFFICIENCY, 0))
    lowest = quantile_where(efficiency, donor.is_lit & (frames < end[:, None]), _LOW_STATE)
    threshold = np.fmax(lowest / 2, LEAST_EFFICIENCY)
    end = _end_of(np.where(donor.is_lit, efficiency - threshold[:, None], 0))
    is_dark = (frames > end[:, None]) | (end == 0)[:, None]
    has_bleached = (donor.is_lit & (frames >= end[:, None])).any(axis=1)
    end = np.where(has_bleached | (end == 0), end, len(frames))  # an acceptor that outlives its donor is not seen again
    is_lit = frames < (end - has_bleached)[:, None]
    level = quantile_where(efficiency, is_lit & donor.is_lit)
    return Dye(level, donor.noise / donor.level, end, is_lit, is_dark & donor.is_lit)


def _end_of(excess: Floats) -> Indices:
    """The frame at which the running sum of each trace's excess over a threshold peaks: the likeliest step down."""
    sums = np.cumsum(np.nan_to_num(excess), axis=1)
    return np.asarray(np.pad(sums, ((0, 0), (1, 0))).argmax(axis=1))
