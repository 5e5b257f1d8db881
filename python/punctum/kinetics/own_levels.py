"""Each molecule's own levels and noise, as random departures from those that all share.

A trace is stretched so that its levels fall on the shared ones, and its noise enters the likelihood as a factor. The
stretch is the same for every frame of the trace, so it cannot favour the states that were decoded to find it.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from punctum.kinetics.frame_model import FrameModel, Process
from punctum.kinetics.hmm_search import Maximum, refit
from punctum.kinetics.readings import Readings
from punctum.kinetics.traces import JoinedTraces
from punctum.support.types import Floats, Indices, Mask

_ROUNDS = 3  # of decoding and stretching; the third moves the levels by less than their errors
_WIDEST_BIN = 0.4  # of the shared noise; bins this wide lose about 1% of the information
_FARTHEST = 4  # standard deviations, at which a residual is cut so that a spike does not pass for noise
_LEAST_GAP = 0.25  # of the shared gap between two levels, which keeps a molecule's own in their order
_LEAST_GROUP = 3  # molecules; fewer have no spread to speak of
_SPREADS_TRIED = np.append(0, np.geomspace(0.003, 1, 50))  # as shares of the largest departure


@dataclass(frozen=True)
class Departures:
    """How far one quantity of each molecule lies from the shared value, if these scatter normally."""

    measured: Floats
    variances: Floats
    """Of the measurements; infinite for a molecule that has none."""
    spread: float
    gain: float
    """In the log-likelihood, over having no spread."""

    @classmethod
    def fit(cls, measured: Floats, variances: Floats) -> Self:
        """Chooses the spread by maximum likelihood."""
        is_known = np.isfinite(variances)
        known = measured[is_known]
        spreads = _SPREADS_TRIED * np.abs(known).max(initial=0)
        totals = variances[is_known] + spreads[:, None] ** 2
        likelihoods = -0.5 * np.sum(known**2 / totals + np.log(totals), axis=1)
        best = likelihoods.argmax()
        return cls(measured, variances, float(spreads[best]), float(likelihoods[best] - likelihoods[0]))

    @property
    def shrunk(self) -> Floats:
        """The best estimates: a poor measurement is drawn towards 0."""
        return self.measured * self.spread**2 / (self.spread**2 + self.variances)

    @property
    def cost(self) -> float:
        """What integrating over the departures takes off the log-likelihood at the best estimates."""
        if not self.spread:
            return 0.0
        return 0.5 * float(np.sum((self.shrunk / self.spread) ** 2 + np.log1p(self.spread**2 / self.variances)))

    @property
    def are_grouped(self) -> bool:
        """Whether two separate groups of molecules have a lower BIC than one."""
        is_precise = self.variances < self.spread**2
        values = np.sort(self.measured[is_precise])
        count = len(values)
        if count < 2 * _LEAST_GROUP:
            return False
        least_variance = np.median(self.variances[is_precise])
        sizes = np.arange(1, count + 1)

        def likelihoods_of_first(ordered: Floats) -> Floats:
            variances = np.cumsum(ordered**2) / sizes - (np.cumsum(ordered) / sizes) ** 2
            return np.asarray(sizes * (np.log(sizes / count) - 0.5 * np.log(variances + least_variance)))

        lower = likelihoods_of_first(values)
        upper = likelihoods_of_first(values[::-1])
        cuts = np.arange(_LEAST_GROUP, count - _LEAST_GROUP + 1)
        gain = np.max(lower[cuts - 1] + upper[count - cuts - 1]) - lower[-1]
        return bool(gain > 1.5 * math.log(count))  # a second group has a share, a mean and a spread


@dataclass(frozen=True, kw_only=True)
class Molecules:
    """Traces brought onto shared levels, and how they were."""

    traces: JoinedTraces
    readings: Readings
    knots: Floats
    """The shared levels that differ from each other, in the units of the traces."""
    own_knots: Floats
    """Each molecule's own, as [trace, knot]."""
    noise_factors: Floats
    """Each stretched trace's noise, over the shared noise."""
    offsets: tuple[Departures, ...] = ()
    """For each knot; empty if the molecules are alike."""
    log_weight: float = 0
    """This turns the log-likelihood of the stretched traces into that of the given ones."""

    @classmethod
    def alike(cls, traces: JoinedTraces) -> Self:
        count = len(traces.starts) - 1
        return cls(
            traces=traces,
            readings=Readings.of(traces),
            knots=np.zeros(1),
            own_knots=np.zeros((count, 1)),
            noise_factors=np.ones(count),
        )

    @property
    def parameter_count(self) -> int:
        """The spreads of the levels and of the noise."""
        return len(self.offsets) + 1 if self.offsets else 0

    @property
    def are_grouped(self) -> bool:
        return any(each.are_grouped for each in self.offsets)

    def own(self, levels: Floats) -> tuple[Floats, Floats]:
        """Where these shared levels lie in each trace, and the factors on their noise there, as [trace, level]."""
        traces = len(self.own_knots)
        owner = np.repeat(np.arange(traces), len(levels))
        shared = np.broadcast_to(self.knots, self.own_knots.shape)
        own, slopes = _stretch(np.tile(levels, traces), owner, shared, self.own_knots)
        return own.reshape(traces, -1), slopes.reshape(traces, -1) * self.noise_factors[:, None]

    def spreads(self, levels: Floats) -> Floats:
        """The standard deviation of each level between molecules."""
        return np.interp(levels, self.knots, [offsets.spread for offsets in self.offsets] or [0])


@dataclass(frozen=True)
class Candidate:
    """A process that was fitted to molecules."""

    molecules: Molecules
    fit: Maximum

    @property
    def levels(self) -> Floats:
        """The mean reading of each state, in the units of the traces."""
        readings = self.molecules.readings
        means: Floats = self.fit.process.means.clip(*readings.centres[[0, -1]])
        return readings.origin + readings.width * means

    def log_likelihood(self) -> float:
        """Of the traces as they were given, for densities per unit of theirs and not per bin."""
        readings = self.molecules.readings
        value = self.fit.log_likelihood
        if self.fit.model.readings is not readings:
            value = replace(self.fit.model, readings=readings).log_likelihood(self.fit.process)[0]
        return float(value - readings.frames * math.log(readings.width) + self.molecules.log_weight)

    def decode(self) -> NDArray[np.int8]:
        """The state of each frame, end to end."""
        states = self.fit.model.decode(self.fit.process)
        return np.where(np.isfinite(self.molecules.traces.values), states, np.int8(-1))


def with_own_levels(start: Candidate, given: Molecules) -> Candidate | None:
    """The fit with each molecule's own levels and noise, or None if the `given` molecules do not clearly differ."""
    current = start
    for _ in range(_ROUNDS):
        molecules = _measure_molecules(current, given)
        if molecules is None:
            return None if current is start else current
        current = moved_to(molecules, current)
    return current


def moved_to(molecules: Molecules, start: Candidate) -> Candidate:
    """Fits the process again, to other readings of the same traces."""
    old = start.molecules.readings
    new = molecules.readings
    process = replace(
        start.fit.process,
        levels=(old.origin + old.width * start.fit.process.levels - new.origin) / new.width,
        log_noise=start.fit.process.log_noise + math.log(old.width / new.width),
    )
    if molecules.offsets:  # each grade of noise has its own bins, so these are kept few
        new = new.coarsened(int(_WIDEST_BIN * process.noise.min()))
    model = FrameModel(new, start.fit.model.exposed, start.fit.model.threads)
    return Candidate(molecules, refit(model, process))


def within_dwells(states: NDArray[np.int8], traces: JoinedTraces) -> Mask:
    """The frames whose neighbours have their state. The others may hold a switch, and lie between two levels."""
    is_edge = np.diff(states) != 0
    is_edge &= (states[1:] >= 0) & (states[:-1] >= 0) & (np.diff(traces.owners) == 0)
    return np.asarray((states >= 0) & ~np.append(is_edge, False) & ~np.append(False, is_edge))


def _measure_molecules(current: Candidate, given: Molecules) -> Molecules | None:
    traces = given.traces
    count = len(traces.starts) - 1
    states = current.decode()
    is_used = within_dwells(states, traces) & (given.readings.symbols < len(given.readings.centres))
    if len(np.unique(traces.owners[is_used])) < 2:
        return None
    owner = traces.owners[is_used]
    state = states[is_used].astype(np.intp)
    knot = _knot_of_each_state(current.fit.process)[state]
    knot = np.unique(knot, return_inverse=True)[1]  # a level that no frame rests on has no knot
    values = traces.values[is_used]
    floor = given.readings.width * given.readings.step / math.sqrt(12)  # the noise of rounding
    by_knot = [_level_offsets(values[knot == k], owner[knot == k], count, floor) for k in range(knot.max() + 1)]
    knots = np.array([level for level, _ in by_knot])
    offsets = tuple(departures for _, departures in by_knot)
    if np.any(np.diff(knots) <= 0):
        return None
    own_knots = _in_order(knots + np.column_stack([departures.shrunk for departures in offsets]), knots)

    stretched, slopes = _stretch(traces.values, traces.owners, own_knots, np.broadcast_to(knots, own_knots.shape))
    log_noise = _noise_departures(stretched[is_used], state, owner, count, floor)
    departures = (*offsets, log_noise)
    if 2 * sum(each.gain for each in departures) < len(departures) * math.log(given.readings.frames):
        return None
    is_binned = given.readings.symbols < len(given.readings.centres)
    stretched, is_stretched = _clipped_as_before(stretched, given)
    shared = replace(traces, values=stretched)
    noise_factors = np.exp(log_noise.shrunk)
    return Molecules(
        traces=shared,
        readings=Readings.of(replace(shared, values=np.where(is_binned, stretched, np.nan))).with_noise(noise_factors),
        knots=knots,
        own_knots=own_knots,
        noise_factors=noise_factors,
        offsets=offsets,
        log_weight=float(np.log(slopes[is_binned & is_stretched]).sum()) - sum(each.cost for each in departures),
    )


def _knot_of_each_state(process: Process) -> Indices:
    """States whose levels lie within the noise of each other are one level of a molecule, and move together."""
    order = np.argsort(process.levels)
    noise = process.noise[order]
    is_apart = np.diff(process.levels[order]) > np.minimum(noise[1:], noise[:-1])
    return np.append(0, np.cumsum(is_apart))[np.argsort(order)]


def _level_offsets(values: Floats, owner: Indices, count: int, least_noise: float) -> tuple[float, Departures]:
    """The level of the average molecule, and each one's departure from it."""
    frames = np.bincount(owner, minlength=count)
    is_seen = frames > 0
    means = np.bincount(owner, values, count) / np.maximum(frames, 1)
    squares = np.bincount(owner, (values - means[owner]) ** 2, count)
    pooled = squares.sum() / max(len(values) - is_seen.sum(), 1) + least_noise**2
    variances = np.full(count, np.inf)
    variances[is_seen] = (squares + pooled)[is_seen] / frames[is_seen] ** 2  # the pooled noise counts as one frame
    spread = Departures.fit(means - values.mean(), variances).spread
    level = float(np.average(means, weights=1 / (variances + spread**2)))
    return level, Departures.fit(means - level, variances)


def _noise_departures(values: Floats, state: Indices, owner: Indices, count: int, least_noise: float) -> Departures:
    """The logarithm of each molecule's noise over that of all, in the states that it visits."""
    frames_of_state = np.maximum(np.bincount(state), 1)
    squares = (values - (np.bincount(state, values) / frames_of_state)[state]) ** 2 + least_noise**2
    squares /= (np.bincount(state, squares) / frames_of_state)[state]
    frames = np.bincount(owner, minlength=count)

    def own_means(of: Floats) -> Floats:
        return np.asarray((np.bincount(owner, of, count) + 1) / (frames + 1))

    squares = np.minimum(squares, _FARTHEST**2 * own_means(squares)[owner])
    own = own_means(squares)
    scatter = max(float(np.var(squares / own[owner])), 2)  # it is 2 for normal noise, and more for heavy tails
    variances = np.divide(scatter / 4, frames, out=np.full(count, np.inf), where=frames > 0)
    log_noise = 0.5 * np.log(own)
    return Departures.fit(log_noise - np.average(log_noise, weights=frames), variances)


def _in_order(own_knots: Floats, knots: Floats) -> Floats:
    for upper in range(1, len(knots)):
        least = own_knots[:, upper - 1] + _LEAST_GAP * (knots[upper] - knots[upper - 1])
        own_knots[:, upper] = np.maximum(own_knots[:, upper], least)
    return own_knots


def _stretch(values: Floats, owner: Indices, source: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Maps values by straight lines through their trace's knots, which are [trace, knot]. Also returns the slopes."""
    if source.shape[1] == 1:
        return values + (target - source)[owner, 0], np.ones(len(values))
    piece = np.sum(values[:, None] > source[owner, 1:-1], axis=1)
    slopes = (np.diff(target) / np.diff(source))[owner, piece]
    return target[owner, piece] + slopes * (values - source[owner, piece]), slopes


def _clipped_as_before(stretched: Floats, given: Molecules) -> tuple[Floats, Mask]:
    """Readings that pile up at an end stay there, as its last. It also returns which frames are not in a pile."""
    readings = given.readings
    is_free = np.ones(len(stretched), bool)
    for end in np.flatnonzero(readings.clipped_ends):
        limit = readings.origin + readings.width * readings.centres[end]
        is_piled = readings.symbols == end
        is_beyond = readings.clipped_ends[end] * (stretched - limit) > 0
        stretched = np.where(is_piled | is_beyond, limit, stretched)
        is_free &= ~is_piled
    return stretched, is_free
