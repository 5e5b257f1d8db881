"""Counting the dyes in a spot by the steps in which it bleaches."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum._core import kinetics as core
from punctum.errors import Argument, InputError, PunctumWarning
from punctum.kinetics.last_steps import MEDIAN_OF_SQUARES, LastSteps
from punctum.kinetics.traces import JoinedTraces, Traces, join, running_median
from punctum.support import checks
from punctum.support.types import Floats

_DYE_SPREAD = 0.1  # of the brightness between the dyes of one spot, as their orientations and surroundings make it
_UNITS_TRIED = np.linspace(-2.5, 2.5, 11)  # standard deviations of the spots' units
_LEAST_NOISE = 0.02  # of the unit; it keeps traces without noise possible
_FIRST_RELIGHTING = 1e-3  # a frame, until the traces have been decoded once
_MOST_CHANCE = 0.5  # a frame; no step could be seen at a higher rate
_LASTING_FRAMES = 3  # a count that is above the first must last this long, or it may be a spike
_MOST_UNBLEACHED = 0.5  # of the spots; with more, the typical last step need not be that of a last dye
_LEAST_SIGNAL_TO_NOISE = 2  # of one dye; below it, steps of a few frames are lost in the noise


@dataclass(frozen=True, eq=False, kw_only=True)
class StepFit:
    """The result of `fit_steps`. Intensities are in the units of the traces."""

    table: pd.DataFrame
    """A row a trace, as from `count_steps`."""
    traces: Traces
    dyes: Traces
    """The number of lit dyes in each frame, or -1 if it is unusable."""
    unit: float
    """The brightness of a typical dye; NaN if no trace has a step."""
    noise: float
    """The standard deviation of a frame with one such dye."""


def count_steps(traces: Traces, *, unit: float | None = None, threads: int | None = None) -> pd.DataFrame:
    """How many dyes each spot had at the start. A double step counts two, a blink none, and an empty trace 0.

    Parameters
    ----------
    traces : sequence, array of shape (traces, frames), or list of sequences
        Intensities in any unit, with NaN for unusable frames. Give all the traces of one experiment together, since
        they share what a dye looks like. A constant background may be left in.
    unit : float, optional
        The brightness of a typical dye. By default it is measured on the traces' last steps.
    threads : int, optional
        By default, the cores that this process may use. The result does not depend on it.

    Returns
    -------
    DataFrame
        A row a trace: ``trace``, ``steps``, the dyes that are ``left`` lit at its end, and its own ``unit`` and
        ``baseline``. ``misfit`` is the root mean square of the residuals over that which the noise explains.
    """
    return fit_steps(traces, unit=unit, threads=threads).table


def fit_steps(traces: Traces, *, unit: float | None = None, threads: int | None = None) -> StepFit:
    """`count_steps`, with the number of lit dyes in each frame."""
    joined = join("traces", traces)
    threads = checks.thread_count(threads)
    if unit is not None:
        unit = checks.number("unit", unit, above=0)
    is_usable = np.isfinite(joined.values)
    if not is_usable.any():
        raise InputError(Argument("traces"), " has no usable frame")
    joined = replace(joined, values=np.where(is_usable, joined.values, np.nan))
    last_steps = LastSteps.of(joined)
    unit = unit or last_steps.unit
    if np.isnan(unit):
        return _without_steps(joined, last_steps)

    baselines = last_steps.baselines(unit)
    signal = replace(joined, values=(joined.values - baselines[joined.owners]) / unit)
    model = _Dyes.of(signal, threads)
    model = model.with_rates_of(model.decode(np.ones(len(baselines)))[0])
    units = model.own_units(last_steps.spread)
    dyes = model.decode(units)[0]
    noise = model.noise(1)
    if noise * _LEAST_SIGNAL_TO_NOISE > 1:
        message = f"one dye is only {1 / noise:.1f} times as bright as the noise, so many counts will be wrong"
        warnings.warn(PunctumWarning(message), stacklevel=2)
    table = _table(joined, dyes, units=unit * units, baselines=baselines, misfits=model.misfits(dyes, units))
    if (table["left"] > 0).mean() > _MOST_UNBLEACHED:
        message = (
            f"{(table['left'] > 0).mean():.0%} of the spots do not bleach fully, so their counts rest on brightness"
        )
        warnings.warn(PunctumWarning(message, "; record for longer"), stacklevel=2)
    return StepFit(
        table=table,
        traces=joined.like_input(joined.values),
        dyes=joined.like_input(np.where(is_usable, dyes, np.int8(-1))),
        unit=unit,
        noise=unit * noise,
    )


@dataclass(frozen=True, kw_only=True)
class _Dyes:
    """A hidden number of lit dyes behind traces whose baseline is 0, and in which a typical dye reads 1."""

    signal: JoinedTraces
    peaks: Floats
    dark_variance: float
    variance_per_dye: float
    darkening: float
    relighting: float
    threads: int

    @classmethod
    def of(cls, signal: JoinedTraces, threads: int) -> Self:
        """The noise comes from the differences of neighbouring frames, by medians, which the steps hardly move."""
        peaks = signal.map(lambda trace: np.array([np.nanmax(running_median(trace), initial=0)]))
        if peaks.max() > core.MAX_DYES:
            problem = (
                f"trace {peaks.argmax()} is as bright as {peaks.max():,.0f} dyes, and the limit is {core.MAX_DYES}"
            )
            raise InputError(problem, "; leave it out, or give the brightness of one dye as ", Argument("unit"))
        is_pair = np.diff(signal.owners) == 0
        means = ((signal.values[1:] + signal.values[:-1]) / 2)[is_pair]
        variances = np.diff(signal.values)[is_pair] ** 2 / (2 * MEDIAN_OF_SQUARES)
        is_dark, is_lit = means < 0.5, means >= 0.5
        dark_variance = np.median(variances[is_dark]) if is_dark.any() else 0
        per_dye = np.median((variances[is_lit] - dark_variance) / means[is_lit]) if is_lit.any() else 0
        return cls(
            signal=signal,
            peaks=peaks,
            dark_variance=max(float(dark_variance), _LEAST_NOISE**2),
            variance_per_dye=max(float(per_dye), 0),
            darkening=_chance(peaks.sum(), np.nansum(signal.values)),
            relighting=_FIRST_RELIGHTING,
            threads=threads,
        )

    def with_rates_of(self, dyes: NDArray[np.int8]) -> Self:
        changes = np.diff(dyes)[np.diff(self.signal.owners) == 0]
        return replace(
            self,
            darkening=_chance(-changes[changes < 0].sum(), dyes.sum()),
            relighting=_chance(changes[changes > 0].sum(), len(dyes)),
        )

    def decode(self, units: Floats) -> tuple[NDArray[np.int8], Floats]:
        """The lit dyes in each frame, and the log-likelihood of each trace."""
        noise = self.dark_variance, self.variance_per_dye, _DYE_SPREAD
        rates = self.darkening, self.relighting
        return core.decode_dyes(self.signal.values, self.signal.starts, units, self.peaks, *noise, *rates, self.threads)

    def own_units(self, spread: float) -> Floats:
        """The likeliest brightness of one dye in each trace, if its logarithm has this spread between spots."""
        units = np.exp(spread * _UNITS_TRIED)
        scores = np.column_stack([self.decode(np.full(len(self.peaks), unit))[1] for unit in units])
        return np.asarray(units[np.argmax(scores - _UNITS_TRIED**2 / 2, axis=1)])

    def noise(self, level: float) -> float:
        return float(np.sqrt(self.dark_variance + self.variance_per_dye * level))

    def misfits(self, dyes: NDArray[np.int8], units: Floats) -> Floats:
        owners = self.signal.owners
        means = dyes * units[owners]
        variances = self.dark_variance + means * (self.variance_per_dye + units[owners] * _DYE_SPREAD**2)
        squares = pd.Series((self.signal.values - means) ** 2 / variances)
        return np.asarray(np.sqrt(squares.groupby(owners).mean().reindex(range(len(units)))))


def _chance(events: float, trials: float) -> float:
    """One event and two trials are added, so that it is never 0."""
    return min(float(events + 1) / (max(float(trials), 0) + 2), _MOST_CHANCE)


def _table(
    traces: JoinedTraces, dyes: NDArray[np.int8], *, units: Floats, baselines: Floats, misfits: Floats
) -> pd.DataFrame:
    edges = traces.starts[1:-1]
    is_usable = np.split(np.isfinite(traces.values), edges)
    paths = [path[usable] for path, usable in zip(np.split(dyes, edges), is_usable, strict=True)]
    steps = np.array([_dyes_at_start(path) for path in paths])
    return pd.DataFrame(
        {
            "trace": np.arange(len(paths)),
            "steps": steps,
            "left": [int(path[-1]) if len(path) else 0 for path in paths],
            "unit": np.where(steps > 0, units, np.nan),
            "baseline": baselines,
            "misfit": misfits,
        }
    )


def _dyes_at_start(path: NDArray[np.int8]) -> int:
    """The count from which the trace first falls, since a dye may be in a blink when it begins.

    A later rise above that count is more often a dye that brightens than one more dye.
    """
    if len(path) < _LASTING_FRAMES:
        return int(path[:1].sum())
    lasting = np.lib.stride_tricks.sliding_window_view(path, _LASTING_FRAMES).min(axis=1)
    before_fall = np.flatnonzero(np.diff(lasting, append=-1) < 0)[0]
    return int(max(path[0], lasting[before_fall]))


def _without_steps(traces: JoinedTraces, last_steps: LastSteps) -> StepFit:
    problem = "no trace has a step, so all count as empty; if their dyes never bleach, give the brightness of one as "
    warnings.warn(PunctumWarning(problem, Argument("unit")), stacklevel=3)
    dyes = np.zeros(len(traces.values), np.int8)
    unknown = np.full(len(last_steps.floors), np.nan)
    return StepFit(
        table=_table(traces, dyes, units=unknown, baselines=last_steps.floors, misfits=unknown),
        traces=traces.like_input(traces.values),
        dyes=traces.like_input(np.where(np.isfinite(traces.values), dyes, np.int8(-1))),
        unit=np.nan,
        noise=np.nan,
    )
