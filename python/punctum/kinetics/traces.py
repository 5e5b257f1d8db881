"""Traces of any lengths, and what is done to them frame by frame."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum.errors import InputError, InputTypeError
from punctum.support import checks
from punctum.support.types import Floats

Traces = Any
"""One trace, an array of shape (traces, frames), or a list of traces. NaN marks an unusable frame."""

_DARK = 0.4  # of a trace's bright level


@dataclass(frozen=True)
class Joined:
    """Traces end to end."""

    values: Floats
    starts: NDArray[np.int64]
    """Of each trace, and the end of the last."""
    shape: tuple[int, ...] | None
    """None if they came as a list."""

    def like_input(self, values: NDArray[Any]) -> Traces:
        return np.split(values, self.starts[1:-1]) if self.shape is None else values.reshape(self.shape)

    def each(self, call: Callable[[Floats], Floats]) -> Floats:
        return np.concatenate([call(trace) for trace in np.split(self.values, self.starts[1:-1])])


def join(name: str, traces: Traces) -> Joined:
    if isinstance(traces, pd.DataFrame):
        raise InputTypeError(
            f"{name} is a table; pass an array with a row a trace, such as table.to_numpy().T, or a list"
        )
    if isinstance(traces, list | tuple) and traces and np.ndim(traces[0]):
        parts = [_floats(name, trace, 1) for trace in traces]
        joined = Joined(np.concatenate(parts), np.cumsum([0, *map(len, parts)], dtype=np.int64), None)
    else:
        array = _floats(name, traces, 2)
        joined = Joined(array.ravel(), np.arange(0, array.size + 1, array.shape[-1] or 1, dtype=np.int64), array.shape)
    if not joined.values.size:
        raise InputError(f"{name} is empty")
    return joined


def threshold_states(traces: Traces, thresholds: ArrayLike) -> Traces:
    """Each frame's state: how many of the thresholds it reaches, or -1 if it is NaN.

    Noise that crosses a threshold cuts dwells short, and brief visits are missed. `fit_hmm` suffers from neither.
    """
    joined, levels = join("traces", traces), np.sort(checks.numbers("thresholds", thresholds), axis=None)
    checks.whole("the number of thresholds", len(levels), 1, 127)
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
    first, second = join("donor", donor), join("acceptor", acceptor)
    if not np.array_equal(first.starts, second.starts):
        raise InputError("donor and acceptor must have as many traces as each other, of the same lengths")
    sensitized = second.values - checks.number("leakage", leakage, least=0) * first.values
    total = sensitized + checks.number("gamma", gamma, above=0) * first.values
    if min_total is None:
        total = Joined(total, first.starts, None).each(_while_bright)
    else:
        total[(total < checks.number("min_total", min_total)) | (total <= 0)] = np.nan
    return first.like_input(sensitized / total)


def normalize_traces(traces: Traces) -> Traces:
    """Each trace over its own bright level, so that molecules of unequal brightness share their levels.

    The dark level must be 0. A trace that never rises out of its noise is divided by the others' median.
    """
    joined = join("traces", traces)
    levels = joined.each(lambda trace: np.array([_bright_level(trace, _running_median(trace))]))
    if np.isnan(levels).all():
        raise InputError("no trace rises out of its noise, so there is no bright level to divide by")
    levels[np.isnan(levels)] = np.nanmedian(levels)
    return joined.like_input(joined.values / np.repeat(levels, np.diff(joined.starts)))


def _floats(name: str, values: Any, most_axes: int) -> Floats:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputTypeError(f"{name} holds {array.dtype} values, but must hold numbers")
    if not 1 <= array.ndim <= most_axes:
        raise InputError(f"{name} has shape {array.shape}, but must be a trace, (traces, frames) or a list of traces")
    checks.held(name, array.shape)
    array = array.astype(np.float64, copy=False)
    return np.where(np.ma.getmaskarray(values), np.nan, array) if np.ma.is_masked(values) else array


def _running_median(trace: Floats) -> Floats:
    from scipy.ndimage import median_filter

    smooth, known = np.full(len(trace), np.nan), np.isfinite(trace)
    smooth[known] = median_filter(trace[known], 5, mode="mirror")
    return smooth


def _bright_level(trace: Floats, smooth: Floats) -> float:
    known = np.isfinite(trace)
    if np.count_nonzero(known) < 2 or (top := smooth[known].max()) <= 0:
        return np.nan
    bright = smooth > top / 2
    level, noise = float(np.median(smooth[bright])), 1.05 * np.median(np.abs(np.diff(trace[known])))
    return level if level > 2 * noise else np.nan


def _while_bright(total: Floats) -> Floats:
    """The running median finds the dark spells, so that noise alone costs few frames."""
    smooth = _running_median(total)
    level = _bright_level(total, smooth)
    return np.where((smooth > _DARK * level) & (total > _DARK * level / 2), total, np.nan)
