"""Rates straight from traces, by a hidden Markov model that knows that the camera averages over each frame."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from punctum._core.kinetics import MAX_STATES
from punctum.errors import InputError
from punctum.kinetics.exponentials import Z95, standard_errors, with_spread
from punctum.kinetics.frame_model import FrameModel, Process, Readings
from punctum.kinetics.hmm_search import FASTEST, Maximum, information, parameter_count, search
from punctum.kinetics.traces import Traces, join
from punctum.support import checks
from punctum.support.types import Floats

_MOST_CHOSEN = 4


@dataclass(frozen=True, eq=False)
class HmmFit:
    """States are numbered from 0, by rising level. Errors are standard errors from the observed information."""

    levels: Floats
    noise: Floats
    """The standard deviation of a frame spent in each state."""
    rates: Floats
    """[from, to] in 1/s, with a zero diagonal."""
    rate_errors: Floats = field(repr=False)
    rate_intervals: Floats = field(repr=False)
    """[from, to, 2], of 95%."""
    lifetimes: Floats
    lifetime_errors: Floats = field(repr=False)
    states: Traces = field(repr=False)
    """For each frame, the state that fills most of it, or -1. Short visits are missing here, but not from the rates."""
    frame_time: float
    exposure: float
    log_likelihood: float = field(repr=False)
    bics: dict[int, float] = field(repr=False)
    """For each number of states that was tried."""
    notes: list[str]
    """Reasons to doubt the fit, in words."""

    def table(self) -> pd.DataFrame:
        """A row a transition."""
        pairs = np.nonzero(~np.eye(len(self.levels), dtype=bool))
        ends = {
            "from": pairs[0],
            "to": pairs[1],
            "from_level": self.levels[pairs[0]],
            "to_level": self.levels[pairs[1]],
        }
        spread = with_spread("rate", self.rates[pairs], self.rate_errors[pairs], self.rate_intervals[pairs])
        return pd.DataFrame(ends | spread)


def fit_hmm(
    traces: Traces,
    frame_time: float,
    states: int | None = None,
    *,
    exposure: float | None = None,
    threads: int | None = None,
) -> HmmFit:
    """Fit the rates between states, and find each frame's state. No starting values are needed.

    The molecule may switch at any moment, and more than once in a frame, so visits too short to be seen do not bias
    the rates.

    Parameters
    ----------
    traces : sequence, array of shape (traces, frames), or list of sequences
        Intensities or FRET efficiencies, with NaN for unusable frames. All share one set of levels; for molecules of
        unequal brightness, see `normalize_traces`.
    frame_time : float
        In seconds, from the start of one frame to the start of the next.
    states : int, optional
        From 1 to 6. By default states are added, up to 4, while the BIC falls and each lasts a frame or more and
        differs from the others in level or in lifetime.
    exposure : float, optional
        In seconds, if the camera collects light for less than the frame time, as with alternating lasers. By
        default the whole frame time, unless the traces clearly show three quarters of it, a half, a quarter or none.
    threads : int, optional
        By default, the cores that this process may use. The result does not depend on it.
    """
    step = checks.number("frame_time", frame_time, above=0)
    exposed = 1.0 if exposure is None else checks.number("exposure", exposure, least=0) / step
    if exposed > 1 + 1e-6:
        raise InputError(f"exposure={exposure:g} must be at most frame_time={step:g}")
    most = _MOST_CHOSEN if states is None else checks.whole("states", states, 1, MAX_STATES)
    joined = join("traces", traces)
    readings = Readings.of(joined)
    model, frames = FrameModel(readings, min(exposed, 1), checks.thread_count(threads)), readings.counts.sum()

    best: Maximum | None = None
    bics: dict[int, float] = {}
    for count in range(1 if states is None else min(most, 2), most + 1):
        hopeless = best.log_likelihood + math.log(frames) if best and states is None else -math.inf
        found = search(model, count, best.process if best else None, exposure is None, hopeless)
        found_value = found.log_likelihood - frames * math.log(readings.width)
        bics[count] = float(parameter_count(found.process) * math.log(frames) - 2 * found_value)
        if states is None and best and (bics[count] >= bics[count - 1] or _only_mimics_noise(found.process)):
            break
        best, value = found, float(found_value)
    assert best
    process, count, roots = best.process, len(best.process.levels), best.process.roots

    curvature, basis = information(best.model, process)
    by_root = basis[: count**2].reshape(count, count, -1)
    root_errors = standard_errors(curvature, by_root.reshape(count**2, -1)).reshape(count, count)
    exits = np.sum(roots**2, axis=1)
    exit_errors = standard_errors(curvature, np.sum(2 * roots[..., None] * by_root, axis=1))
    ends = np.maximum(roots[..., None] + Z95 * root_errors[..., None] * [-1, 1], 0)
    # A state that was not left even a tenth of a time has no lifetime that these traces could show.
    decoded = np.where(np.isfinite(joined.values), best.model.decode(process), np.int8(-1))
    final = exits * frames < 0.1
    lifetimes = np.divide(step, exits, out=np.full(count, np.inf), where=~final)
    doubts = {
        "the fit did not converge": not best.converged,
        "the traces show one state, and no switching": count == 1,
        f"{count + 1} states have a lower BIC, but one of them only mimics the noise; states={count + 1} shows them": (
            bics.get(count + 1, math.inf) < bics[count]
        ),
        "the Hessian is singular: the traces do not support this many states": np.isinf(root_errors).any(),
        "a state lasts under half a frame, which is too short to measure well": exits.max() > 0.4 * FASTEST,
        "two states share a level, so its dwells have two lifetimes": np.count_nonzero(roots == 0) > count,
        f"more than {most} states were not tried; molecules with unequal levels also look like many states": (
            states is None and count == most
        ),
    }
    return HmmFit(
        levels=readings.origin + readings.width * process.means.clip(*readings.centres[[0, -1]]),
        noise=readings.width * process.noise,
        rates=roots**2 / step,
        rate_errors=((roots + root_errors) ** 2 - roots**2) / step,
        rate_intervals=ends**2 / step,
        lifetimes=lifetimes,
        lifetime_errors=np.divide(step * exit_errors, exits**2, out=np.full(count, np.inf), where=~final),
        states=joined.like_input(decoded),
        frame_time=step,
        exposure=step * best.model.exposed,
        log_likelihood=value,
        bics=bics,
        notes=[doubt for doubt, holds in doubts.items() if holds],
    )


def _only_mimics_noise(process: Process) -> bool:
    """Skewed noise is fitted by states that flicker, and molecules of unequal noise by twins: states of nearly one
    level, which are left equally fast or which mix before they are left.
    """
    noise = process.noise
    if len(noise) > 2 and np.sum(process.roots**2, axis=1).max() > 1:
        return True
    alike = np.abs(process.levels[:, None] - process.levels) < np.maximum.outer(noise, noise)
    onward = np.sum(process.roots**2 * ~alike, axis=1)
    faster, slower = np.maximum.outer(onward, onward), np.minimum.outer(onward, onward)
    twins = alike & ((faster <= 2 * slower) | (process.roots**2 + process.roots.T**2 > faster))
    return bool(np.count_nonzero(twins) > len(noise))
