"""Traces of any lengths, and what is done to them frame by frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum._core import drift as core
from punctum.errors import Argument, InputError, InputTypeError
from punctum.support import checks
from punctum.support.types import Floats, Indices

Traces = Any
"""One trace, an array of shape (traces, frames), or a list of traces. NaN marks an unusable frame."""

_DARK = 0.4  # a trace under this share of its bright level counts as dark
_MOST_THRESHOLDS = 127  # states are held as int8
_MEDIAN_FRAMES = 5  # a running median of these ignores a spike of two frames
_NOISE_PER_JUMP = 1.05  # normal noise over the median of the absolute differences of its neighbours
_LEAST_SIGNAL_TO_NOISE = 2  # a lower level may be no more than the noise's own peaks


@dataclass(frozen=True)
class JoinedTraces:
    """Traces end to end."""

    values: Floats
    starts: NDArray[np.int64]
    """The index at which each trace starts, and then the end of the last."""
    shape: tuple[int, ...] | None
    """The shape of the array that they came as, or None for a list."""

    @cached_property
    def owners(self) -> Indices:
        """The trace of each frame."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def like_input(self, values: NDArray[Any]) -> Traces:
        """Gives a value for each frame the form that the traces came in."""
        return np.split(values, self.starts[1:-1]) if self.shape is None else values.reshape(self.shape)

    def map(self, function: Callable[[Floats], Floats]) -> Floats:
        """What the function makes of each trace, end to end."""
        return np.concatenate([function(trace) for trace in np.split(self.values, self.starts[1:-1])])


def join(name: str, traces: Traces) -> JoinedTraces:
    """Checks the traces that were given as the argument `name`, and puts them end to end."""
    if isinstance(traces, pd.DataFrame):
        cure = "pass an array with a row a trace, such as table.to_numpy().T, or a list"
        raise InputTypeError(Argument(name), f" is a table; {cure}")
    if isinstance(traces, list | tuple) and traces and np.ndim(traces[0]):
        parts = [_floats(name, trace, most_axes=1) for trace in traces]
        starts = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        joined = JoinedTraces(np.concatenate(parts), starts, None)
    else:
        array = _floats(name, traces, most_axes=2)
        starts = np.arange(0, array.size + 1, array.shape[-1] or 1, dtype=np.int64)
        joined = JoinedTraces(array.ravel(), starts, array.shape)
    if not joined.values.size:
        raise InputError(Argument(name), " is empty")
    return joined


def threshold_states(traces: Traces, thresholds: ArrayLike) -> Traces:
    """Each frame's state: how many of the thresholds it reaches, or -1 if it is NaN.

    Noise that crosses a threshold cuts dwells short, and brief visits are missed. `fit_hmm` suffers from neither.
    """
    joined = join("traces", traces)
    levels = np.sort(checks.numbers("thresholds", thresholds), axis=None)
    if not 1 <= len(levels) <= _MOST_THRESHOLDS:
        raise InputError(Argument("thresholds"), f" gives {len(levels)} levels, but must give 1 to {_MOST_THRESHOLDS}")
    states = np.searchsorted(levels, joined.values, side="right").astype(np.int8)
    states[~np.isfinite(joined.values)] = -1
    return joined.like_input(states)


def fret_efficiency(
    donor: Traces, acceptor: Traces, *, gamma: float = 1, leakage: float = 0, min_total: float | None = None
) -> Traces:
    """``A / (A + gamma * donor)``, with ``A = acceptor - leakage * donor``; NaN where the donor is dark.

    Parameters
    ----------
    donor, acceptor : traces
        Under the donor's excitation, without background.
    gamma : float
        The acceptor's quantum yield times detection efficiency, over the donor's.
    leakage : float
        What the donor gives in the acceptor's channel, as a share of its own.
    min_total : float, optional
        Frames whose denominator is lower are NaN. By default those are the frames where it has fallen to under 40% of
        that trace's bright level, and all the frames of a trace that never rises out of its noise.
    """
    donors = join("donor", donor)
    acceptors = join("acceptor", acceptor)
    if not np.array_equal(donors.starts, acceptors.starts):
        problem = " must have as many traces as each other, of the same lengths"
        raise InputError(Argument("donor"), " and ", Argument("acceptor"), problem)
    sensitized = acceptors.values - checks.number("leakage", leakage, least=0) * donors.values
    total = sensitized + checks.number("gamma", gamma, above=0) * donors.values
    if min_total is None:
        total = JoinedTraces(total, donors.starts, None).map(_while_bright)
    else:
        total[(total < checks.number("min_total", min_total)) | (total <= 0)] = np.nan
    return donors.like_input(sensitized / total)


def normalize_traces(traces: Traces) -> Traces:
    """Each trace over its own bright level, so that molecules of unequal brightness share their levels.

    The dark level must be 0. A trace that never rises out of its noise is divided by the others' median.
    """
    joined = join("traces", traces)
    levels = joined.map(lambda trace: np.array([_bright_level(trace, running_median(trace))]))
    if np.isnan(levels).all():
        raise InputError("no trace rises out of its noise, so there is no bright level to divide by")
    levels[np.isnan(levels)] = np.nanmedian(levels)
    return joined.like_input(joined.values / np.repeat(levels, np.diff(joined.starts)))


def _floats(name: str, values: Any, *, most_axes: int) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputTypeError(Argument(name), f" holds {array.dtype} values, but must hold numbers")
    if not 1 <= array.ndim <= most_axes:
        problem = f" has shape {array.shape}, but must be a trace, (traces, frames) or a list of traces"
        raise InputError(Argument(name), problem)
    checks.held(name, array.shape)
    array = array.astype(np.float64, copy=False)
    return np.where(np.ma.getmaskarray(values), np.nan, array) if np.ma.is_masked(values) else array


def running_median(trace: Floats) -> Floats:
    """The trace without its spikes. Unusable frames stay NaN, and are passed over."""
    smooth = np.full(len(trace), np.nan)
    is_known = np.isfinite(trace)
    smooth[is_known] = core.running_median(trace[is_known].astype(np.float64), _MEDIAN_FRAMES // 2)
    return smooth


def _bright_level(trace: Floats, smooth: Floats) -> float:
    """The median of the frames above half the peak, or NaN if the trace never rises out of its noise."""
    is_known = np.isfinite(trace)
    if np.count_nonzero(is_known) < 2:
        return np.nan
    peak = smooth[is_known].max()
    if peak <= 0:
        return np.nan
    level = float(np.median(smooth[smooth > peak / 2]))
    noise = _NOISE_PER_JUMP * np.median(np.abs(np.diff(trace[is_known])))
    return level if level > _LEAST_SIGNAL_TO_NOISE * noise else np.nan


def _while_bright(total: Floats) -> Floats:
    """The total, with NaN where it is dark. The running median decides, so that noise alone costs few frames."""
    smooth = running_median(total)
    level = _bright_level(total, smooth)
    return np.where((smooth > _DARK * level) & (total > _DARK * level / 2), total, np.nan)
