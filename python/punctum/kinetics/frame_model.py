"""The likelihood of traces under a Markov process that the camera averages over each frame.

A frame is split into steps. Each path through the states at their ends gives the frame a mean and a variance, and
paths that agree in those and in their first and last state are summed. That leaves a matrix for each reading, which
is tabulated; the core multiplies the matrices along the traces. Rates are per frame, and readings are in bins.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from punctum._core import kinetics as core
from punctum.errors import InputError
from punctum.kinetics.traces import Joined
from punctum.support.types import Floats

BINS = 512
_STRAY = 1e-4  # the share of the frames that may read anything, as after a cosmic ray
_LEAST_RATE = 1e-12  # keeps every trace possible


@dataclass(frozen=True)
class Process:
    """Rates and chances are held as square roots, in which their errors are nearly constant and 0 is no boundary."""

    roots: Floats
    """Of the rates, [from, to], with a zero diagonal. A root that is exactly 0 has no gradient, and stays."""
    levels: Floats
    log_noise: Floats
    tails: Floats
    """Roots of the shares of each state's frames whose noise is twice as wide: real noise is seldom Gaussian."""
    skews: Floats
    """Where that wide noise is centred, in widths of the narrow."""
    initial: Floats
    """Roots of the chances of each state at a trace's start."""

    def pack(self) -> Floats:
        return np.concatenate([self.roots.ravel(), self.levels, self.log_noise, self.tails, self.skews, self.initial])

    def unpack(self, vector: Floats) -> Self:
        count = len(self.levels)
        return type(self)(vector[: count**2].reshape(count, count), *vector[count**2 :].reshape(5, count))

    def take(self, states: Any) -> Self:
        each = self.levels, self.log_noise, self.tails, self.skews, self.initial
        return type(self)(self.roots[np.ix_(states, states)], *(values[states] for values in each))

    @property
    def noise(self) -> Floats:
        return np.exp(self.log_noise) * np.sqrt(1 + self.tails**2 * (3 + (1 - self.tails**2) * self.skews**2))

    @property
    def means(self) -> Floats:
        return self.levels + np.exp(self.log_noise) * self.tails**2 * self.skews


@dataclass(frozen=True)
class Readings:
    """Traces as indices into `centres`; one past its end stands for an unusable frame."""

    symbols: NDArray[np.uint16]
    starts: NDArray[np.int64]
    centres: Floats
    counts: Floats
    """Of each centre."""
    origin: float
    width: float
    """A centre stands for the value `origin + width * centre`."""

    @classmethod
    def of(cls, traces: Joined) -> Self:
        values = traces.values
        known = values if (finite := np.isfinite(values)).all() else values[finite]
        if len(known) < 20:
            raise InputError(f"the traces have {len(known)} usable frames, and a fit needs at least 20")
        # The range is set by readings that last for three frames, so that spikes do not coarsen the bins.
        low = np.maximum(np.maximum(known[2:], known[1:-1]), known[:-2]).min()
        high = np.minimum(np.minimum(known[2:], known[1:-1]), known[:-2]).max()
        reach = high - low if high > low else np.inf
        low, high = max(low - reach, known.min()), min(high + reach, known.max())
        if not high > low:
            raise InputError(f"every frame of the traces reads {low:g}, so they show no switching")
        width = (high - low) / (BINS - 1)
        place = (values - low) / width + 0.5
        bins = np.where((place >= 0) & (place < BINS), place, BINS).astype(np.intp)
        counts = np.bincount(bins, minlength=BINS + 1)[:BINS]
        used = np.flatnonzero(counts)
        symbols = np.searchsorted(used, np.arange(BINS + 1)).astype(np.uint16)[bins]
        return cls(symbols, traces.starts, used.astype(float), counts[used].astype(float), float(low), float(width))

    @cached_property
    def open_ends(self) -> Floats:
        """-1 for the lowest centre and 1 for the highest, if readings pile up there as they do when clipped; else 0."""
        ends = np.zeros(len(self.centres))
        ends[[0, -1]] = [-1, 1] * (self.counts[[0, -1]] > 0.002 * self.counts.sum() + 3)
        return ends

    @cached_property
    def step(self) -> float:
        return float(np.diff(self.centres).min(initial=BINS))

    @cached_property
    def powers(self) -> Floats:
        """[symbol, 0 to 2] of the centres."""
        return self.centres[:, None] ** np.arange(3)

    def coarsened(self, width: int) -> Self:
        """With `width` bins joined into one, if that joins enough of the centres for them to fall evenly."""
        if width < 3 * self.step:
            return self
        used, joined = np.unique(self.centres // width, return_inverse=True)
        symbols = np.append(joined, len(used)).astype(np.uint16)[self.symbols]
        counts = np.bincount(joined, self.counts).astype(float)
        return replace(self, symbols=symbols, centres=(used + 0.5) * width - 0.5, counts=counts)

    def thinned(self, frames: int) -> Self:
        """About this many frames, in traces or long pieces from all over."""
        if (every := round(len(self.symbols) / frames)) < 2:
            return self
        edges = self.starts
        if len(edges) < 16 * every:
            edges = np.union1d(edges, np.arange(0, len(self.symbols), frames // 16))
        pieces = np.split(self.symbols, edges[1:-1])[::every]
        symbols = np.concatenate(pieces)
        counts = np.bincount(symbols, minlength=len(self.centres) + 1)[:-1].astype(float)
        return replace(self, symbols=symbols, starts=np.cumsum([0, *map(len, pieces)], dtype=np.int64), counts=counts)


@dataclass(frozen=True)
class _Paths:
    steps: int
    nodes: int
    edges: NDArray[np.int32]
    """Rows of a node, a transition and the next node. The last nodes form [mixture, first state, last state]."""
    shares: Floats
    """[mixture, state]: the part of the frame spent in each state."""

    @cached_property
    def visited(self) -> Floats:
        """Equal parts for the states that have any."""
        return np.asarray((self.shares > 0) / (self.shares > 0).sum(axis=1)[:, None])


@cache
def _paths(states: int) -> _Paths:
    nodes = {(state, state, (0,) * states): state for state in range(states)}  # first, last, half steps in each state
    edges, steps = [], 8 if states <= 3 else 4
    for _ in range(steps):
        after: dict[tuple[int, int, tuple[int, ...]], int] = {}
        start = max(nodes.values()) + 1
        for (first, last, halves), node in nodes.items():
            for to in range(states):
                key = first, to, tuple(n + (state == last) + (state == to) for state, n in enumerate(halves))
                edges.append((node, last * states + to, after.setdefault(key, start + len(after))))
        nodes = after
    firsts, lasts, times = map(np.array, zip(*nodes, strict=True))
    mixtures, mixture = np.unique(times, axis=0, return_inverse=True)
    cells = (mixture.ravel() * states + firsts) * states + lasts
    rows = np.array(edges, np.int32)
    rows[:, 2] = np.append(np.arange(start), start + cells)[rows[:, 2]]
    return _Paths(steps, start + len(mixtures) * states**2, rows, mixtures / (2 * steps))


class _Bells:
    """Normal densities at each centre, [symbol, bell]. An open end takes all the mass beyond it.

    Their exponents are quadratic in the centre, so products of matrices give both them and their derivatives.
    """

    def __init__(self, readings: Readings, mean: Floats, sigma: Floats) -> None:
        self._readings, self._mean, self._sigma = readings, mean, sigma
        sharpness = sigma**-2
        peak = -np.log(sigma * np.sqrt(2 * np.pi))
        exponent = readings.powers @ np.array([peak - sharpness * mean**2 / 2, sharpness * mean, -sharpness / 2])
        self.values = np.exp(np.maximum(exponent, -50, out=exponent), out=exponent)
        self._ends = {}  # the bells' distance from each, and their slopes by it
        for end in np.flatnonzero(readings.open_ends):
            from scipy.special import ndtr

            way = -readings.open_ends[end]
            z = (readings.centres[end] + way * readings.step / 2 - mean) / sigma
            self.values[end] = ndtr(way * z) / readings.step
            self._ends[end] = z, way * np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * readings.step)

    def back(self, left: Floats, right: Floats) -> tuple[Floats, Floats, Floats]:
        """values.T @ left, and for a gradient left @ right.T by the values, those by the means and by ln(sigma)."""
        mean, sigma = self._mean, self._sigma
        closed = self._readings.powers * (self._readings.open_ends == 0)[:, None]
        moments = self.values.T @ (closed[:, :, None] * left[:, None]).reshape(len(left), -1)
        moments = moments.reshape(len(mean), 3, -1)
        plain, (total, first, second) = moments[:, 0], np.einsum("bpk,bk->pb", moments, right)
        by_mean = (first - mean * total) / sigma**2
        by_log_sigma = (second - mean * (2 * first - mean * total)) / sigma**2 - total
        for end, (z, slope) in self._ends.items():
            plain += np.outer(self.values[end], left[end])
            by_z = slope * (right @ left[end])
            by_mean, by_log_sigma = by_mean - by_z / sigma, by_log_sigma - by_z * z
        return plain, by_mean, by_log_sigma


@dataclass(frozen=True)
class FrameModel:
    readings: Readings
    exposed: float
    """The part of each frame time in which the camera collects light."""
    threads: int

    def log_likelihood(self, process: Process) -> tuple[float, Process]:
        """With its gradient. The initial chances need not sum to 1: a term makes them do so at the maximum."""
        readings, count = self.readings, len(process.levels)
        paths, through_paths = self._transitions(process)
        table, through_table = self._table(process, paths)
        initial, traces = process.initial**2 + _LEAST_RATE, len(readings.starts) - 1
        value, gradient = core.chain_likelihood(initial, table, readings.symbols, readings.starts, self.threads)
        by_paths, by_levels, by_noise, by_tails, by_skews = through_table(gradient[count:].reshape(-1, count**2))
        # A weak prior settles the shape of the noise where the traces say nothing of it.
        value -= traces * (initial.sum() - 1) + np.sum(4 * process.tails**2 + process.skews**2)
        return value, Process(
            through_paths(by_paths),
            by_levels,
            by_noise,
            by_tails - 8 * process.tails,
            by_skews - 2 * process.skews,
            2 * process.initial * (gradient[:count] - traces),
        )

    def decode(self, process: Process) -> NDArray[np.int8]:
        """The state that is expected to fill most of each frame; -1 for an unusable one."""
        readings, paths, shares = self.readings, self._transitions(process)[0], _paths(len(process.levels)).shares
        parts = self._table(process, (shares[:, :, None] * paths[:, None]).reshape(len(paths), -1))[0]
        table = parts.reshape(len(parts), shares.shape[1], -1).sum(axis=1)
        initial = process.initial**2 + _LEAST_RATE
        return core.decode(initial, table, readings.symbols, readings.starts, parts, self.threads)

    def _table(self, process: Process, paths: Floats) -> tuple[Floats, Callable[[Floats], tuple[Floats, ...]]]:
        """[symbol, k]: `paths` [mixture, k] summed under each reading's density. Also what takes a gradient by it back
        to the paths, levels, noise, tails and skews.
        """
        plan = _paths(len(process.levels))
        shares, variances = plan.shares, np.exp(2 * process.log_noise)
        # A switch falls anywhere within its step, which adds (height / steps)^2 / 12; so does rounding to bins or to
        # the traces' own whole numbers.
        heights = process.levels - (plan.visited @ process.levels)[:, None]
        jitter = plan.visited * heights / (3 * plan.steps**2)
        variance = shares @ variances + (jitter * heights).sum(axis=1) + self.readings.step**2 / 12
        mean, sigma, wide_share = shares @ process.levels, np.sqrt(variance), shares @ process.tails**2
        offset = sigma * (shares @ process.skews)
        # The narrow bell of each mixture, then the wide ones.
        bells = _Bells(self.readings, np.concatenate([mean, mean + offset]), np.concatenate([sigma, 2 * sigma]))
        weights = np.array([1 - wide_share, wide_share])[..., None]
        weighted, unusable = (weights * paths).reshape(-1, paths.shape[1]), paths.sum(axis=0)
        table = np.concatenate([bells.values @ weighted + _STRAY / BINS * unusable, unusable[None]])

        def back(gradient: Floats) -> tuple[Floats, ...]:
            sums, by_mean, by_log_sigma = (
                each.reshape(2, len(paths), *each.shape[1:]) for each in bells.back(gradient[:-1], weighted)
            )
            by_variance = (by_log_sigma[0] + by_log_sigma[1] + by_mean[1] * offset) / (2 * variance)
            return (
                (weights * sums).sum(axis=0) + _STRAY / BINS * gradient[:-1].sum(axis=0) + gradient[-1],
                (by_mean[0] + by_mean[1]) @ shares + 2 * by_variance @ jitter,
                2 * variances * (by_variance @ shares),
                2 * process.tails * (((sums[1] - sums[0]) * paths).sum(axis=1) @ shares),
                (by_mean[1] * sigma) @ shares,
            )

        return table, back

    def _transitions(self, process: Process) -> tuple[Floats, Callable[[Floats], Floats]]:
        """[mixture, first state * states + last state], and what takes a gradient by it back to the roots."""
        count, plan = len(process.levels), _paths(len(process.levels))
        generator = process.roots**2 + _LEAST_RATE
        generator -= np.diag(generator.sum(axis=1))
        paths = core.FramePaths(
            plan.edges, plan.nodes, plan.shares.size, generator, self.exposed / plan.steps, 1 - self.exposed
        )

        def back(gradient: Floats) -> Floats:
            by_generator = paths.back(gradient.reshape(-1, count))
            return np.asarray(2 * process.roots * (by_generator - by_generator.diagonal()[:, None]))

        return paths.chances().reshape(-1, count**2), back
