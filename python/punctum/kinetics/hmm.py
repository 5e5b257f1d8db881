"""Rates straight from traces, by a hidden Markov model that knows that the camera averages over each frame."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from punctum._core.kinetics import MAX_STATES
from punctum.errors import Argument, InputError, Message
from punctum.kinetics.dwells import find_dwells
from punctum.kinetics.frame_model import FrameModel, Process
from punctum.kinetics.hmm_checks import misfits
from punctum.kinetics.hmm_search import FASTEST, Maximum, information, parameter_count, search
from punctum.kinetics.observed import FRAME_ROUNDING
from punctum.kinetics.own_levels import Candidate, Molecules, moved_to, with_own_levels
from punctum.kinetics.traces import Traces, join
from punctum.kinetics.uncertainty import Z95, standard_errors, with_spread
from punctum.support import checks
from punctum.support.types import Floats

_MOST_CHOSEN = 4  # states, unless the user asks for more
_LEAST_EXITS = 0.1  # a state that would be left less often in all the frames has no lifetime that they could show
_TOO_FAST = 0.4 * FASTEST  # per frame, which is a lifetime of half a frame
_TWIN_RATIO = 2  # two states whose rates onward differ by less are left equally fast


@dataclass(frozen=True, eq=False)
class HmmFit:
    """States are numbered from 0, by rising level. Errors are standard errors from the observed information."""

    levels: Floats
    noise: Floats
    """The standard deviation of a frame spent in each state, for a typical molecule."""
    level_spreads: Floats = field(repr=False)
    """The standard deviation of each level between molecules; 0 unless they clearly differ."""
    own_levels: Floats = field(repr=False)
    """Each molecule's levels, as [trace, state]. One that it never visits is the shared level."""
    own_noise: Floats = field(repr=False)
    """Each molecule's noise, as [trace, state]."""
    rates: Floats
    """The rates as [from, to] in 1/s, with a zero diagonal."""
    rate_errors: Floats = field(repr=False)
    rate_intervals: Floats = field(repr=False)
    """The 95% intervals, as [from, to, low and high]."""
    lifetimes: Floats
    lifetime_errors: Floats = field(repr=False)
    states: Traces = field(repr=False)
    """For each frame, the state that fills most of it, or -1. Short visits are missing here, but not from the rates."""
    frame_time: float
    exposure: float
    log_likelihood: float = field(repr=False)
    bics: dict[int, float] = field(repr=False)
    """The BIC of each number of states that was tried."""
    describes_traces: bool
    """False if the traces contradict the model, so that its rates mean little. The first of the `notes` says how."""
    notes: list[str]
    """Reasons to doubt the fit, in words."""
    doubts: list[Message] = field(repr=False)
    """The `notes`, for a front end to spell."""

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

    def dwells(self) -> pd.DataFrame:
        """A row for each visible dwell, as from `find_dwells`."""
        return find_dwells(self.states, self.frame_time, min_frames=1)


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
        Intensities or FRET efficiencies, with NaN for unusable frames. All share the rates, and each has its own
        levels and noise if they clearly differ. For brightness that differs severalfold, see `normalize_traces`.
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
    frame_time = checks.number("frame_time", frame_time, above=0)
    exposed = 1.0 if exposure is None else checks.number("exposure", exposure, least=0) / frame_time
    if exposed > 1 + FRAME_ROUNDING:
        raise InputError(Argument("exposure", exposure), " must be at most ", Argument("frame_time", frame_time))
    if states is not None:
        states = checks.whole("states", states, 1, MAX_STATES)
    joined = join("traces", traces)
    given = Molecules.alike(joined)
    readings = given.readings
    model = FrameModel(readings, exposed=min(exposed, 1), threads=checks.thread_count(threads))
    chosen, bics = _add_states(given, model, states, try_exposures=exposure is None)

    best = chosen.fit
    process = best.process
    roots = process.roots
    root_errors, exit_errors = _errors(best)
    root_intervals = np.maximum(roots[..., None] + Z95 * root_errors[..., None] * [-1, 1], 0)
    exits = process.exit_rates
    is_left = exits * readings.frames >= _LEAST_EXITS
    lifetimes = np.divide(frame_time, exits, out=np.full(len(exits), np.inf), where=is_left)
    lifetime_errors = np.divide(frame_time * exit_errors, exits**2, out=np.full(len(exits), np.inf), where=is_left)
    decoded = chosen.decode()
    problems = misfits(chosen.molecules.traces, decoded, shares_level=np.sum(roots == 0, axis=1) > 1)
    doubts = _doubts(best, bics, root_errors, problems, is_count_chosen=states is None)
    noise = chosen.molecules.readings.width * process.noise
    own_levels, noise_factors = chosen.molecules.own(chosen.levels)
    return HmmFit(
        levels=chosen.levels,
        noise=noise,
        level_spreads=chosen.molecules.spreads(chosen.levels),
        own_levels=own_levels,
        own_noise=noise * noise_factors,
        rates=roots**2 / frame_time,
        rate_errors=((roots + root_errors) ** 2 - roots**2) / frame_time,
        rate_intervals=root_intervals**2 / frame_time,
        lifetimes=lifetimes,
        lifetime_errors=lifetime_errors,
        states=joined.like_input(decoded),
        frame_time=frame_time,
        exposure=frame_time * best.model.exposed,
        log_likelihood=chosen.log_likelihood(),
        bics=bics,
        describes_traces=not problems,
        notes=[str(doubt) for doubt in doubts],
        doubts=doubts,
    )


def _add_states(
    given: Molecules, model: FrameModel, states: int | None, *, try_exposures: bool
) -> tuple[Candidate, dict[int, float]]:
    """Fits one more state at a time, up to `states` or while that helps. It also returns the BIC of each fit."""
    counts = range(1, _MOST_CHOSEN + 1) if states is None else range(min(states, 2), states + 1)
    best: Candidate | None = None
    bics: dict[int, float] = {}
    for count in counts:
        base = _base_for_one_more(best, given) if best else None
        hopeless = -math.inf
        if base and states is None:
            hopeless = base.fit.log_likelihood + math.log(given.readings.frames)
        fit = search(
            replace(base.fit.model, exposed=model.exposed) if base else model,
            count,
            fewer=base.fit.process if base else None,
            try_exposures=try_exposures,
            hopeless=hopeless,
        )
        found = Candidate(base.molecules if base else given, fit)
        if not base or states or _bic(found) < _bic(base):
            found = _with_or_without_own_levels(found, given)
        bics[count] = _bic(found)
        if best and base and best.molecules.are_grouped and bics[count] < _bic(base):
            bics[count - 1] = _bic(base)  # groups of molecules are states, and no spread of one level
        if best and states is None and (bics[count] >= bics[count - 1] or _only_mimics_noise(found.fit.process)):
            break
        best = found
    assert best
    return best, bics


def _base_for_one_more(best: Candidate, given: Molecules) -> Candidate:
    """Another state is sought in the stretched traces, unless the stretching may have hidden it.

    It may if it took each whole trace for one level, or if the molecules' own levels fall into groups.
    """
    if best.molecules.offsets and (len(best.levels) == 1 or best.molecules.are_grouped):
        return moved_to(given, best)
    return best


def _with_or_without_own_levels(found: Candidate, given: Molecules) -> Candidate:
    """Whichever has the lower BIC."""
    own = with_own_levels(found, given)
    shared = found if found.molecules is given else moved_to(given, found)
    return own if own and _bic(own) < _bic(shared) else shared


def _bic(candidate: Candidate) -> float:
    parameters = parameter_count(candidate.fit.process) + candidate.molecules.parameter_count
    return parameters * math.log(candidate.molecules.readings.frames) - 2 * candidate.log_likelihood()


def _errors(fit: Maximum) -> tuple[Floats, Floats]:
    """The standard errors of the roots of the rates, and of each state's whole rate of exit."""
    roots = fit.process.roots
    curvature, basis = information(fit.model, fit.process)
    root_gradients = basis[: roots.size].reshape(*roots.shape, -1)
    root_errors = standard_errors(curvature, root_gradients.reshape(roots.size, -1)).reshape(roots.shape)
    exit_errors = standard_errors(curvature, np.sum(2 * roots[..., None] * root_gradients, axis=1))
    return root_errors, exit_errors


def _doubts(
    fit: Maximum, bics: dict[int, float], root_errors: Floats, problems: list[str], *, is_count_chosen: bool
) -> list[Message]:
    process = fit.process
    count = len(process.levels)
    doubts: list[object] = []
    if problems:
        doubts.append(f"the model does not describe the traces: {'; '.join(problems)}")
    if not fit.is_converged:
        doubts.append("the fit did not converge")
    if count == 1 and not problems:
        doubts.append("the traces show one state, and no switching")
    if bics.get(count + 1, math.inf) < bics[count] and not problems:
        problem = f"{count + 1} states have a lower BIC, but one of them only mimics the noise; "
        doubts.append(Message(problem, Argument("states", count + 1), " shows them"))
    if np.isinf(root_errors).any():
        doubts.append("the Hessian is singular: the traces do not support this many states")
    if process.exit_rates.max() > _TOO_FAST:
        doubts.append("a state lasts under half a frame, which is too short to measure well")
    if np.count_nonzero(process.roots == 0) > count:
        doubts.append("two states share a level, so its dwells have two lifetimes")
    if is_count_chosen and count == _MOST_CHOSEN:
        doubts.append(f"more than {count} states were not tried")
    return [Message(doubt) for doubt in doubts]


def _only_mimics_noise(process: Process) -> bool:
    """Whether some state describes the noise, and not the molecule.

    Skewed noise is fitted by states that flicker, and molecules of unequal noise by twins: states of nearly one level,
    which are left equally fast or which mix before they are left.
    """
    count = len(process.levels)
    if count > 2 and process.exit_rates.max() > 1:
        return True
    rates = process.roots**2
    are_alike = np.abs(process.levels[:, None] - process.levels) < np.maximum.outer(process.noise, process.noise)
    onward = np.where(are_alike, 0, rates).sum(axis=1)
    faster = np.maximum.outer(onward, onward)
    slower = np.minimum.outer(onward, onward)
    are_twins = are_alike & ((faster <= _TWIN_RATIO * slower) | (rates + rates.T > faster))
    return bool(np.count_nonzero(are_twins) > count)  # each state is its own twin
