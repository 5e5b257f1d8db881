"""Dwell times as the likelihood sees them: checked, put on the frame grid, truncated and collapsed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum._core.kinetics import Sample
from punctum.errors import InputError, InputTypeError
from punctum.support import checks
from punctum.support.types import Floats

MIN_FRAMES = 2
"""A camera that integrates over the frame distorts the count of one-frame runs."""

_GRID_TOLERANCE = 0.05  # frames; it lets through times that were saved with few digits
_EXACT_FRAMES = 2048  # up to this, each length in frames has a row of its own


@dataclass(frozen=True, eq=False)
class Observed:
    """The dwells within the limits. Times are in units of `unit` seconds, which is the frame time if `frames`."""

    excess: Floats
    """Beyond `lower`."""
    censored: NDArray[np.bool_]
    frames: bool
    unit: float
    lower: float
    range: float
    """Every excess is below this."""
    dropped: int

    @cached_property
    def rows(self) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Distinct excesses, their counts, and whether those dwells are complete."""
        if self.frames and self.excess.max() < _EXACT_FRAMES:
            counts = np.bincount(2 * self.excess.astype(np.intp) + self.censored)
            keys = np.flatnonzero(counts)
            return (keys // 2).astype(float), counts[keys].astype(float), keys % 2 == 0
        # Each sixteenth of an octave becomes two points with its mean and variance. The likelihood is so smooth that
        # this moves no estimate by a thousandth of its error.
        keys = (self.excess + 2.0**-60).view(np.int64) >> 48
        keys -= keys.min()
        keys <<= 1
        keys += self.censored
        counts, sums, squares = (np.bincount(keys, weights) for weights in (None, self.excess, self.excess**2))
        keys = np.flatnonzero(counts)
        counts, mean = counts[keys], sums[keys] / counts[keys]
        spread = np.sqrt(np.maximum(squares[keys] / counts - mean**2, 0))
        twins = np.flatnonzero(counts > 1)
        spread[counts == 1], weights = 0, np.where(counts > 1, counts / 2, 1)
        excess = np.concatenate([mean + spread, np.maximum(mean - spread, 0)[twins]])
        return excess, np.concatenate([weights, weights[twins]]), np.concatenate([keys, keys[twins]]) % 2 == 0

    @cached_property
    def rate_bounds(self) -> tuple[float, float]:
        """Beyond these, the data could not tell one rate from another."""
        excess = self.rows[0]
        return min(1e-7, 1e-3 / excess.max()), 10 if self.frames else 10 / excess[excess > 0].min()

    @property
    def core(self) -> Sample:
        return Sample(*self.rows, self.frames, self.lower, self.range, *self.rate_bounds)


def observe(
    dwells: ArrayLike,
    censored: ArrayLike | None,
    frame_time: float | None,
    continuous: bool,
    min_frames: int,
    min_time: float | None,
    max_time: float | None,
    truncation: str | None,
) -> Observed:
    """The arguments are those of `fit_dwell_times`."""
    times, cut = _checked(dwells, censored)
    step = None if frame_time is None else checks.number("frame_time", frame_time, above=0)
    if step is None and (truncation == "half_frame" or not (continuous or truncation)):
        step = _find_grid(times)
    lower = None if min_time is None else checks.number("min_time", min_time, least=0)
    if truncation is not None:
        checks.choice("truncation", truncation, ("none", "half_frame", "free"))
        if lower is not None:
            raise InputError(f"truncation={truncation!r} and min_time={lower:g} both set the lower limit; give one")
        if truncation == "half_frame" and step is None:
            raise InputError("truncation='half_frame' needs frame_time")
        lower = {"none": 0, "half_frame": (step or 0) / 2, "free": float(times.min())}[truncation]
    upper = math.inf if max_time is None or max_time == math.inf else checks.number("max_time", max_time, above=0)
    if upper < math.inf and cut.any():
        raise InputError(
            f"max_time={upper:g} is for complete dwells only; with censored ones, no upper limit is needed"
        )

    frames = step is not None and not (continuous or truncation)
    if frames and step:
        unit, (values, worst) = step, _on_grid(times, step)
        if worst is not None:
            raise InputError(
                f"dwells holds {worst:g} s, which is off the frame grid: {worst / step:.3f} frames of "
                f"frame_time={step:g} s. Check the units; for times that are not counted in frames, pass "
                "continuous=True (--continuous)"
            )
        some = np.unique(values[:256]).astype(int)
        if (
            len(values) >= 30
            and len(some) >= 5
            and np.gcd.reduce(some) > 1
            and (common := np.gcd.reduce(values.astype(int))) > 1
        ):
            raise InputError(f"every dwell is a multiple of {common * step:g} s, so frame_time={step:g} is too short")
        lower = checks.whole("min_frames", min_frames, 1) if lower is None else max(math.ceil(lower / step - 1e-6), 1)
        upper = float(np.floor(upper / step + 1e-6))
    else:
        unit = float(times.mean()) or 1
        values, lower, upper = times / unit, (lower or 0) / unit, upper / unit
    if values.min() < lower or values.max() > upper:
        kept = (values >= lower) & (values <= upper)
        values, cut = values[kept], cut[kept]
    values -= lower

    limits = f"from {lower * unit:g} s" + (f" to {upper * unit:g} s" if upper < math.inf else " up")
    if len(values) < 2:
        raise InputError(f"{len(values)} of the {len(times)} dwells lie within the limits ({limits}); a fit needs 2")
    if cut.all():
        raise InputError(f"all {len(values)} dwells are censored, so none shows when the state ends")
    if not values.any():
        raise InputError(f"all dwells have the shortest length that counts, {lower * unit:g} s: too fast to measure")
    return Observed(values, cut, frames, unit, lower, upper - lower + frames, len(times) - len(values))


def _checked(dwells: ArrayLike, censored: ArrayLike | None) -> tuple[Floats, NDArray[np.bool_]]:
    array = np.asarray(dwells)
    if not array.size:
        raise InputError("dwells is empty, so there is nothing to fit")
    if array.dtype.kind not in "iuf":
        raise InputTypeError(f"dwells holds {array.dtype} values, but must hold times in seconds")
    if array.size == 1:
        raise InputError("dwells holds a single dwell, and a fit needs at least 2")
    if array.squeeze().ndim != 1:
        raise InputError(f"dwells has shape {array.shape}, but must be one list of times; for traces, use fit_hmm")
    checks.held("dwells", array.shape)
    times = array.astype(np.float64, copy=False).ravel()
    cut = np.zeros(len(times), bool) if censored is None else _flags(censored, len(times))
    if isinstance(dwells, np.ma.MaskedArray):
        shown = ~np.ma.getmaskarray(dwells).ravel()
        return _checked(times[shown], cut[shown])
    if not (times.min() >= 0 and times.max() < math.inf):
        index = int(np.argmin((times >= 0) & np.isfinite(times)))
        fault = "negative" if times[index] < 0 else "not a finite time"
        raise InputError(
            f"dwell {index + 1} of {len(times)} is {times[index]:g}, which is {fault}".replace("nan", "NaN")
        )
    return times, cut


def _flags(censored: Any, size: int) -> NDArray[np.bool_]:
    flags = np.asarray(censored)
    if flags.size != size:
        raise InputError(f"censored has {flags.size} entries, but needs one for each of the {size} dwells")
    if flags.dtype != bool and not (valid := np.isin(flags, (0, 1))).all():
        raise InputError(f"censored holds {flags[~valid].tolist()[0]!r}, but must be true or false for each dwell")
    return flags.astype(bool).ravel()


def _on_grid(times: Floats, step: float) -> tuple[Floats, float | None]:
    """The times in whole frames, and the one that is furthest off the grid if that is too far."""
    off = times / step
    frames = np.rint(off)
    off -= frames
    worst = np.argmax(np.abs(off, out=off))
    if off[worst] <= _GRID_TOLERANCE + 2e-7 * frames[worst]:
        return frames, None
    digit = 10.0 ** math.floor(math.log10(0.4 * step))  # times rounded to this still name their frames
    rounded = _off_whole(times / digit) < 0.01 < _off_whole(step / digit)
    return frames, None if rounded and off[worst] < digit / step / 2 + 0.02 else float(times[worst])


def _off_whole(values: Any) -> float:
    return float(np.abs(values - np.rint(values)).max())


def _find_grid(times: Floats) -> float | None:
    """The frame time, if the dwells repeat and are all multiples of one."""
    some = np.sort(times[:: len(times) // 4096 + 1])
    distinct = some[np.diff(some, prepend=0) > 1e-6 * some]
    if len(some) < 20 or not 2 <= len(distinct) <= 0.97 * np.count_nonzero(some):
        return _find_rough_grid(times, some)
    step = float(np.diff(distinct, prepend=0).min())
    for power in range(1, len(distinct).bit_length() + 1):  # each longer dwell gives the step more digits
        multiple = float(distinct[: 2**power][-1])
        step = multiple / max(round(multiple / step), 1)
    if _off_whole(distinct / step) > 1e-3 or distinct[0] > 2.5 * step:
        step = _find_rough_grid(times, some) or step  # or else rounding's last digit passes for the frame time
    return float(f"{step:.12g}") if _on_grid(times, step)[1] is None else None


def _find_rough_grid(times: Floats, some: Floats) -> float | None:
    """For times that were rounded, or taken from a clock that jitters. The shortest is one to three frames long."""
    if len(some := some[some > 0]) < 20 or some[-1] < 2.5 * some[0]:
        return None
    for shortest in (1, 2, 3):
        step, part, reach = some[0] / shortest, some[:0], shortest + 0.5
        while len(part) < len(some):
            part, reach = some[: np.searchsorted(some, reach * step)], 1.5 * reach
            frames = np.rint(part / step)
            step = float(part @ frames / (frames @ frames))
            if np.abs(part / step - frames).max() > 0.25:
                break
        else:
            if _on_grid(times, step)[1] is None:
                return float(step)
    return None
