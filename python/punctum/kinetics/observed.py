"""Dwell times as the likelihood sees them: checked, put on the frame grid, truncated and collapsed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum._core.kinetics import Sample
from punctum.errors import Argument, InputError, InputTypeError
from punctum.kinetics.frame_grid import find_frame_time, whole_frames
from punctum.support import checks
from punctum.support.types import Floats, Mask

MIN_FRAMES = 2
"""A camera that integrates over the frame distorts the count of one-frame runs."""

FRAME_ROUNDING = 1e-6
"""A time that is this share of a frame off a whole number of frames is that number."""

_EXACT_FRAMES = 2048  # up to this, each length in frames has a row of its own
_DROPPED_BITS = 48  # what remains of a float64 is its exponent and four bits: a sixteenth of an octave
_ABOVE_ZERO = 2.0**-60  # puts an excess of 0 in a bin not far below the others

# Rates beyond these bounds look alike: no dwell would end, or none would outlast the shortest.
_SLOWEST_RATE = 1e-7
_LEAST_DECAY = 1e-3  # lifetimes within the longest dwell
_MOST_DECAY = 10  # lifetimes within a frame, or within the shortest dwell

_DWELLS = Argument("dwells")


@dataclass(frozen=True, eq=False, kw_only=True)
class Observed:
    """The dwells within the limits. Times are in units of `unit` seconds, which is the frame time if `is_in_frames`."""

    excess: Floats
    """How far each dwell outlasts `lower`."""
    censored: Mask
    is_in_frames: bool
    unit: float
    lower: float
    range: float
    """Every excess is below this."""
    dropped: int

    @cached_property
    def rows(self) -> tuple[Floats, Floats, Mask]:
        """Distinct excesses, their counts, and whether those dwells are complete."""
        if self.is_in_frames and self.excess.max() < _EXACT_FRAMES:
            counts = np.bincount(2 * self.excess.astype(np.intp) + self.censored)
            keys = np.flatnonzero(counts)
            return (keys // 2).astype(float), counts[keys].astype(float), keys % 2 == 0
        return self._binned_rows()

    @cached_property
    def rate_bounds(self) -> tuple[float, float]:
        """Beyond these, the data could not tell one rate from another."""
        excess = self.rows[0]
        slowest = min(_SLOWEST_RATE, _LEAST_DECAY / excess.max())
        fastest = _MOST_DECAY if self.is_in_frames else _MOST_DECAY / excess[excess > 0].min()
        return slowest, fastest

    @property
    def core(self) -> Sample:
        return Sample(*self.rows, self.is_in_frames, self.lower, self.range, *self.rate_bounds)

    def _binned_rows(self) -> tuple[Floats, Floats, Mask]:
        """Each sixteenth of an octave becomes two points with its mean and variance.

        The likelihood is so smooth that this moves no estimate by a thousandth of its error.
        """
        bins = (self.excess + _ABOVE_ZERO).view(np.int64) >> _DROPPED_BITS
        bins -= bins.min()
        bins <<= 1  # the last bit tells censored dwells from complete ones
        bins += self.censored
        counts = np.bincount(bins)
        used = np.flatnonzero(counts)
        counts = counts[used]
        mean = np.bincount(bins, self.excess)[used] / counts
        mean_square = np.bincount(bins, self.excess**2)[used] / counts
        spread = np.sqrt(np.maximum(mean_square - mean**2, 0))
        spread[counts == 1] = 0

        split = np.flatnonzero(counts > 1)
        weights = np.where(counts > 1, counts / 2, 1)
        excess = np.concatenate([mean + spread, np.maximum(mean - spread, 0)[split]])
        return excess, np.concatenate([weights, weights[split]]), np.concatenate([used, used[split]]) % 2 == 0


def observe(
    dwells: ArrayLike,
    *,
    censored: ArrayLike | None = None,
    frame_time: float | None = None,
    continuous: bool = False,
    min_frames: int = MIN_FRAMES,
    min_time: float | None = None,
    max_time: float | None = None,
    truncation: str | None = None,
) -> Observed:
    """The dwells that count, in the fit's unit of time. The arguments are those of `fit_dwell_times`."""
    times, is_censored = _checked(dwells, censored)
    is_continuous = bool(continuous or truncation)
    if frame_time is not None:
        frame_time = checks.number("frame_time", frame_time, above=0)
    elif truncation == "half_frame" or not is_continuous:
        frame_time = find_frame_time(times)
    shortest = _shortest_time(times, frame_time, min_time, truncation)
    longest = _longest_time(max_time, is_censored)

    is_in_frames = False
    if frame_time is None or is_continuous:
        unit = float(times.mean()) or 1
        values = times / unit
        lower = (shortest or 0) / unit
        upper = longest / unit
    else:
        is_in_frames = True
        unit = frame_time
        values = whole_frames(times, frame_time)
        if shortest is None:
            lower = checks.whole("min_frames", min_frames, 1)
        else:
            lower = max(math.ceil(shortest / frame_time - FRAME_ROUNDING), 1)
        upper = float(np.floor(longest / frame_time + FRAME_ROUNDING))
    if values.min() < lower or values.max() > upper:
        is_within = (values >= lower) & (values <= upper)
        values = values[is_within]
        is_censored = is_censored[is_within]
    values -= lower

    if len(values) < 2:
        end = f"to {upper * unit:g} s" if upper < math.inf else "up"
        limits = f"from {lower * unit:g} s {end}"
        raise InputError(f"{len(values)} of the {len(times)} dwells lie within the limits ({limits}); a fit needs 2")
    if is_censored.all():
        raise InputError(f"all {len(values)} dwells are censored, so none shows when the state ends")
    if not values.any():
        raise InputError(f"all dwells have the shortest length that counts, {lower * unit:g} s: too fast to measure")
    return Observed(
        excess=values,
        censored=is_censored,
        is_in_frames=is_in_frames,
        unit=unit,
        lower=lower,
        range=upper - lower + 1 if is_in_frames else upper - lower,
        dropped=len(times) - len(values),
    )


def _shortest_time(
    times: Floats, frame_time: float | None, min_time: float | None, truncation: str | None
) -> float | None:
    """The lower limit in seconds, if the user set one."""
    if min_time is not None:
        min_time = checks.number("min_time", min_time, least=0)
    if truncation is None:
        return min_time
    checks.choice("truncation", truncation, ("none", "half_frame", "free"))
    given = Argument("truncation", truncation)
    if min_time is not None:
        raise InputError(given, " and ", Argument("min_time", min_time), " both set the lower limit; give one")
    if truncation == "none":
        return 0
    if truncation == "free":
        return float(times.min())
    if frame_time is None:
        raise InputError(given, " needs ", Argument("frame_time"))
    return frame_time / 2


def _longest_time(max_time: float | None, is_censored: Mask) -> float:
    if max_time is None or max_time == math.inf:
        return math.inf
    max_time = checks.number("max_time", max_time, above=0)
    if is_censored.any():
        problem = " is for complete dwells only; with censored ones, no upper limit is needed"
        raise InputError(Argument("max_time", max_time), problem)
    return max_time


def _checked(dwells: ArrayLike, censored: ArrayLike | None) -> tuple[Floats, Mask]:
    """The times that are not masked, and whether each is censored."""
    array = np.asarray(dwells)
    if not array.size:
        raise InputError(_DWELLS, " is empty, so there is nothing to fit")
    if array.dtype.kind not in "iuf":
        raise InputTypeError(_DWELLS, f" holds {array.dtype} values, but must hold times in seconds")
    if array.size == 1:
        raise InputError(_DWELLS, " holds a single dwell, and a fit needs at least 2")
    if array.squeeze().ndim != 1:
        raise InputError(_DWELLS, f" has shape {array.shape}, but must be one list of times; for traces, use fit_hmm")
    checks.held("dwells", array.shape)
    times = array.astype(np.float64, copy=False).ravel()
    is_censored = np.zeros(len(times), bool) if censored is None else _checked_flags(censored, len(times))
    if isinstance(dwells, np.ma.MaskedArray):
        is_unmasked = ~np.ma.getmaskarray(dwells).ravel()
        return _checked(times[is_unmasked], is_censored[is_unmasked])
    if not (times.min() >= 0 and times.max() < math.inf):
        index = int(np.argmin((times >= 0) & np.isfinite(times)))
        value = "NaN" if np.isnan(times[index]) else f"{times[index]:g}"
        fault = "negative" if times[index] < 0 else "not a finite time"
        raise InputError(f"dwell {index + 1} of {len(times)} is {value}, which is {fault}")
    return times, is_censored


def _checked_flags(censored: Any, size: int) -> Mask:
    flags = np.asarray(censored)
    if flags.size != size:
        raise InputError(
            Argument("censored"), f" has {flags.size} entries, but needs one for each of the {size} dwells"
        )
    if flags.dtype != bool:
        wrong = flags[~np.isin(flags, (0, 1))].tolist()
        if wrong:
            raise InputError(Argument("censored"), f" holds {wrong[0]!r}, but must be true or false for each dwell")
    return flags.astype(bool).ravel()
