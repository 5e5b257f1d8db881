"""Which rows are one molecule with one dye of each kind, and why the others are not."""

import numpy as np
from numpy.typing import NDArray

from punctum.fret.bleaching import Dye, quantile_where
from punctum.fret.signals import Corrections, Signals
from punctum.support.types import Floats, Indices, Mask

FEWEST_FRAMES = 5
"""With both dyes lit. Noise makes shorter runs of FRET in molecules that have no acceptor."""

_SURE = 6  # standard errors; the best of all the places for a step hardly reaches this by chance
_SECOND_DYE = 0.35  # of the level; one of two dyes takes a half, and a dye's own brightness wanders by less
_REMAINDER = 0.25  # of the level, which only another dye leaves after a step to darkness
_FRAMES_AFTER = 10  # in which that remainder is measured
_CLUMP = 1.8  # times the median brightness, and...
_CLUMP_DEVIATIONS = 3  # ...this many of the molecules' standard deviations above it, in the logarithm
_DEVIATION_PER_MEDIAN = 1.483  # of normal values, over their median absolute deviation


def reasons(
    signals: Signals, corrections: Corrections, donor: Dye, acceptor: Dye, is_outside: Mask
) -> NDArray[np.str_]:
    """For each molecule the first reason to reject it, or the empty string."""
    frames = np.sum(donor.is_lit & acceptor.is_lit, axis=1)
    is_acceptor_seen = acceptor.level * np.sqrt(frames.clip(FEWEST_FRAMES)) > _SURE * acceptor.noise
    has_two_acceptors = np.zeros(len(frames), bool)
    if signals.acceptor_direct is not None:
        has_two_acceptors = _bleaches_in_steps(signals.acceptor_direct, acceptor)
    tests = {
        "at the edge": is_outside,
        "saturated": np.isnan(signals.total(corrections)).mean(axis=1) > 0.5,
        "no donor": np.isnan(donor.level),
        "no acceptor": ~is_acceptor_seen,
        "too short": frames < FEWEST_FRAMES,
        "too bright": _is_clump(donor.level),
        "two donors": _bleaches_in_steps(signals.total(corrections), donor),
        "two acceptors": has_two_acceptors,
    }
    return np.select(list(tests.values()), list(tests), "")


def _is_clump(levels: Floats) -> Mask:
    logs = np.log(levels)
    known = logs[np.isfinite(logs)]
    if not len(known):
        return np.zeros(len(levels), bool)
    spread = _DEVIATION_PER_MEDIAN * np.median(np.abs(known - np.median(known)))
    return np.asarray(logs > np.median(known) + max(np.log(_CLUMP), _CLUMP_DEVIATIONS * spread))


def _bleaches_in_steps(traces: Floats, dye: Dye) -> Mask:
    """Whether the trace steps down while it counts as lit, or is not dark after its end."""
    since_end = np.arange(traces.shape[1]) - dye.end[:, None]
    is_after = (since_end > 0) & (since_end <= _FRAMES_AFTER)
    remainder = quantile_where(traces, is_after)
    is_left = (remainder > _REMAINDER * dye.level) & (remainder * np.sqrt(is_after.sum(axis=1)) > _SURE * dye.noise)

    counts = np.cumsum(dye.is_lit, axis=1)
    sums = np.cumsum(np.where(dye.is_lit, traces, 0), axis=1)
    later: Indices = counts[:, -1:] - counts
    before = sums / counts.clip(1)
    fall = before - (sums[:, -1:] - sums) / later.clip(1)
    evidence = fall * np.sqrt(counts * later / counts[:, -1:].clip(1))
    best = np.arange(len(traces)), evidence.argmax(axis=1)
    return np.asarray(is_left | ((evidence[best] > _SURE * dye.noise) & (fall[best] > _SECOND_DYE * before[best])))
