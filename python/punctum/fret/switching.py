"""The rates of the molecules that switch between states."""

import math
from dataclasses import dataclass

import numpy as np

from punctum.errors import Message
from punctum.fret.corrections import mean_where
from punctum.kinetics import HmmFit, fit_hmm
from punctum.support.types import Floats, Indices, Mask

_SURE = 6  # standard errors of the covariance of successive frames, which has long tails in a short trace
_LEAST_SWING = 0.04  # of the efficiency; a neighbour that bleaches, or a drifting focus, can move it this much
_SAME_LEVEL = 0.08  # molecules in one state differ by less
_ODD_SHARE = 0.03  # of the molecules; about so many have a neighbour too close to be seen
_MOST_OF_A_STATE = 0.75  # of its frames
_FEWEST_COMPARED = 10  # molecules; among fewer, one may well fill most of a true state
_LONGEST_STAY = 3  # lifetimes; one visit in 20 lasts longer


@dataclass(frozen=True, eq=False)
class Switching:
    molecules: Indices
    """The rows that were fitted."""
    fit: HmmFit

    def describe(self, time_unit: str) -> Message:
        switched = sum(len(np.unique(states[states >= 0])) > 1 for states in self.fit.states)
        lines: list[object] = [
            f"Rates in 1/{time_unit}, from {len(self.molecules):,} molecules, of which {switched:,} changed state:"
        ]
        for row in self.fit.table().to_dict("records"):
            ends = f"{row['from_level']:z.2f} -> {row['to_level']:z.2f}"
            lines.append(f"\n  {ends}  {row['rate']:.3g} +- {row['rate_error']:.2g}")
        return Message(*lines, *(Message("\n  note: ", doubt) for doubt in self.fit.doubts))

    def transitions(self, efficiency: Floats) -> Floats:
        """A row for each change of state: the mean efficiency of the visit before it, and of the one after."""
        pairs = []
        for trace, states in zip(efficiency[self.molecules], self.fit.states, strict=True):
            starts = np.flatnonzero(np.diff(states, prepend=-2))
            means = np.add.reduceat(trace, starts) / np.diff(starts, append=len(trace))
            pairs.append(np.column_stack([means[:-1], means[1:]]))
        joined = np.concatenate(pairs)
        return np.asarray(joined[np.isfinite(joined).all(axis=1)])


def switches(efficiency: Floats) -> Mask:
    """Whether each molecule's efficiency follows that of the frame before, as noise does not."""
    is_known = np.isfinite(efficiency)
    swing = efficiency - mean_where(efficiency, is_known)[:, None]
    products = swing[:, 1:] * swing[:, :-1]
    covariance = mean_where(products, np.isfinite(products))
    noise_variance = mean_where(np.diff(swing) ** 2, np.isfinite(products)) / 2
    is_sure = covariance * np.sqrt(np.isfinite(products).sum(axis=1)) > _SURE * noise_variance
    return np.asarray(is_sure & (covariance > _LEAST_SWING**2))


def fit_switching(
    efficiency: Floats, is_selected: Mask, frame_time: float, exposure: float | None, states: int | None
) -> Switching | None:
    """Molecules that never switch would look like states that are never left, so they stay out of the fit.

    Those come back which are likely a single visit to a state of the others, since the rates are too fast without them.
    """
    is_fitted = is_selected & switches(efficiency)
    if not is_fitted.any():
        return None
    fit = fit_hmm(efficiency[is_fitted], frame_time, states, exposure=exposure)
    if states is None and len(odd := _with_a_state_of_their_own(fit)):
        others = is_selected.copy()
        others[np.flatnonzero(is_fitted)[odd]] = False
        return fit_switching(efficiency, others, frame_time, exposure, states)
    is_visit = np.zeros_like(is_fitted)
    is_visit[is_selected] = _are_single_visits(efficiency[is_selected], is_fitted[is_selected], fit)
    if is_visit.any():
        is_fitted |= is_visit
        fit = fit_hmm(efficiency[is_fitted], frame_time, states or len(fit.lifetimes), exposure=exposure)
    return Switching(np.flatnonzero(is_fitted), fit)


def _with_a_state_of_their_own(fit: HmmFit) -> Indices:
    """The very few traces that fill most of a state, if any do. They are two molecules, and show no state of one."""
    odd: list[int] = []
    if len(fit.states) >= _FEWEST_COMPARED:
        for state in range(len(fit.levels)):
            frames = np.sum(fit.states == state, axis=1)
            most = np.argsort(-frames)[: math.ceil(_ODD_SHARE * len(frames))]
            if frames[most].sum() > _MOST_OF_A_STATE * frames.sum():
                odd.extend(most[frames[most] > 0])
    return np.array(odd, np.intp)


def _are_single_visits(efficiency: Floats, is_switching: Mask, fit: HmmFit) -> Mask:
    """Whether each trace is likelier one visit to a state than a molecule that keeps such a level for good.

    The traces that outlast several visits show how common each of the two kinds of molecule is.
    """
    is_known = np.isfinite(efficiency)
    lifetimes = is_known.sum(axis=1, keepdims=True) * fit.frame_time / fit.lifetimes
    is_alike = ~is_switching[:, None] & (np.abs(mean_where(efficiency, is_known)[:, None] - fit.levels) < _SAME_LEVEL)
    is_long = lifetimes > _LONGEST_STAY
    static = np.sum(is_long & is_alike, axis=0)
    switching = np.sum(is_long & is_switching[:, None], axis=0)
    occupancy = np.bincount(fit.states[fit.states >= 0], minlength=len(fit.levels)) / np.sum(fit.states >= 0)
    is_likelier = switching * occupancy * np.exp(-lifetimes) >= static
    return np.asarray((is_alike & is_likelier & np.isfinite(fit.lifetimes)).any(axis=1))
