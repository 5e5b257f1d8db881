"""The likelihood of traces under a Markov process that the camera averages over each frame.

A frame is split into steps. Each path through the states at their ends gives the frame a mean and a variance, and
paths that agree in those and in their first and last state are summed. That leaves a matrix for each reading, which
is tabulated; the core multiplies the matrices along the traces. Rates are per frame, and readings are in bins.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from punctum._core import kinetics as core
from punctum.kinetics.readings import BINS, Readings
from punctum.support.types import Floats

PARAMETERS_PER_STATE = 5
"""A `Process` has these besides the rates."""

_STRAY = 1e-4  # the share of the frames that may read anything, as after a cosmic ray
_LEAST_RATE = 1e-12  # keeps every trace possible
_LEAST_EXPONENT = -50  # a density below this is lost beside the stray frames', and would be slow as a denormal
_TAIL_PRIOR = 4  # a weak prior settles the shape of the noise where the traces say nothing of it

# The paths through a frame multiply with its steps and with the states, so many states get fewer steps.
_FEW_STATES = 3
_STEPS_FOR_FEW = 8
_STEPS_FOR_MANY = 4


@dataclass(frozen=True)
class Process:
    """The parameters of the states, or a gradient by them.

    Rates and chances are held as square roots, in which their errors are nearly constant and 0 is no boundary.
    """

    roots: Floats
    """The roots of the rates as [from, to], with a zero diagonal. One that is exactly 0 has no gradient, and stays."""
    levels: Floats
    log_noise: Floats
    tails: Floats
    """Roots of the shares of each state's frames whose noise is twice as wide: real noise is seldom Gaussian."""
    skews: Floats
    """Where that wide noise is centred, in widths of the narrow."""
    initial: Floats
    """Roots of the chances of each state at a trace's start."""

    def pack(self) -> Floats:
        """All the parameters as one vector."""
        return np.concatenate([self.roots.ravel(), self.levels, self.log_noise, self.tails, self.skews, self.initial])

    def unpack(self, vector: Floats) -> Self:
        """The process of as many states that `pack` would turn into this vector."""
        count = len(self.levels)
        roots = vector[: count**2].reshape(count, count)
        return type(self)(roots, *vector[count**2 :].reshape(PARAMETERS_PER_STATE, count))

    def take(self, states: Any) -> Self:
        """A copy with these states, in this order."""
        per_state = self.levels, self.log_noise, self.tails, self.skews, self.initial
        return type(self)(self.roots[np.ix_(states, states)], *(values[states] for values in per_state))

    @property
    def exit_rates(self) -> Floats:
        return np.asarray(np.sum(self.roots**2, axis=1))

    @property
    def noise(self) -> Floats:
        """The standard deviation of each state's narrow and wide noise together."""
        return np.exp(self.log_noise) * np.sqrt(1 + self.tails**2 * (3 + (1 - self.tails**2) * self.skews**2))

    @property
    def means(self) -> Floats:
        """The mean reading of each state, which skewed noise moves off its level."""
        return self.levels + np.exp(self.log_noise) * self.tails**2 * self.skews


@dataclass(frozen=True)
class _PathGraph:
    """All the paths through the steps of a frame. Those that spend the same time in each state form a mixture."""

    steps: int
    nodes: int
    edges: NDArray[np.int32]
    """A row holds a node, a transition and the next node. The last nodes form [mixture, first state, last state]."""
    shares: Floats
    """The part of the frame that is spent in each state, as [mixture, state]."""

    @cached_property
    def visited(self) -> Floats:
        """Like `shares`, with equal parts for the states that have any."""
        return np.asarray((self.shares > 0) / (self.shares > 0).sum(axis=1)[:, None])


_Node = tuple[int, int, tuple[int, ...]]  # the first state, the last state, and the half steps spent in each state


@cache
def _path_graph(states: int) -> _PathGraph:
    steps = _STEPS_FOR_FEW if states <= _FEW_STATES else _STEPS_FOR_MANY
    nodes: dict[_Node, int] = {(state, state, (0,) * states): state for state in range(states)}
    edges = []
    for _ in range(steps):
        next_nodes: dict[_Node, int] = {}
        first_number = max(nodes.values()) + 1
        for (first, last, half_steps), node in nodes.items():
            for following in range(states):
                spent = list(half_steps)
                spent[last] += 1
                spent[following] += 1
                next_node = next_nodes.setdefault((first, following, tuple(spent)), first_number + len(next_nodes))
                edges.append((node, last * states + following, next_node))
        nodes = next_nodes

    # The last nodes are numbered anew, by their place in [mixture, first state, last state].
    firsts, lasts, times = map(np.array, zip(*nodes, strict=True))
    mixtures, mixture = np.unique(times, axis=0, return_inverse=True)
    places = (mixture.ravel() * states + firsts) * states + lasts
    rows = np.array(edges, np.int32)
    rows[:, 2] = np.append(np.arange(first_number), first_number + places)[rows[:, 2]]
    return _PathGraph(
        steps=steps, nodes=first_number + len(mixtures) * states**2, edges=rows, shares=mixtures / (2 * steps)
    )


class _Gaussians:
    """Normal densities in each cell, as [cell, Gaussian]. A clipped end takes all the mass beyond it.

    Their exponents are quadratic in the centre, so products of matrices give both them and their derivatives.
    """

    def __init__(self, readings: Readings, mean: Floats, sigma: Floats) -> None:
        cells = readings.cells
        self._cells = cells
        self._mean = mean
        self._sigma = sigma
        precision = sigma**-2
        log_peak = -np.log(sigma * np.sqrt(2 * np.pi))
        quadratic = -precision * mean**2 / 2, precision * mean, -precision / 2
        exponent = cells.powers @ np.array([*quadratic, log_peak, -np.ones(len(mean))])
        self.values = np.exp(np.maximum(exponent, _LEAST_EXPONENT, out=exponent), out=exponent)

        self._ends = {}  # each clipped end's distance z from the means, and the slope of its values by z
        for end in np.flatnonzero(cells.clipped_ends):
            from scipy.special import ndtr

            inward = -cells.clipped_ends[end]
            z = (cells.centres[end] + inward * readings.step / 2 - mean) / (sigma * cells.noise_factors[end])
            self.values[end] = ndtr(inward * z) / readings.step
            self._ends[end] = z, inward * np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * readings.step)

    def backward(self, left: Floats, right: Floats) -> tuple[Floats, Floats, Floats]:
        """Takes the gradient ``left @ right.T`` by the values back to those by the means and by ln(sigma).

        It returns ``values.T @ left``, which falls out on the way, and then those two.
        """
        mean = self._mean
        sigma = self._sigma
        powers = np.where(self._cells.clipped_ends[:, None] == 0, self._cells.powers[:, :4], 0)
        moments = self.values.T @ (powers[:, :, None] * left[:, None]).reshape(len(left), -1)
        moments = moments.reshape(len(mean), 4, -1)
        product = moments[:, 3]
        zeroth, first, second, total = np.einsum("bpk,bk->pb", moments, right)
        by_mean = (first - mean * zeroth) / sigma**2
        by_log_sigma = (second - mean * (2 * first - mean * zeroth)) / sigma**2 - total
        for end, (z, slope) in self._ends.items():
            product += np.outer(self.values[end], left[end])
            by_z = slope * (right @ left[end])
            by_mean = by_mean - by_z / (sigma * self._cells.noise_factors[end])
            by_log_sigma = by_log_sigma - by_z * z
        return product, by_mean, by_log_sigma


@dataclass(frozen=True)
class FrameModel:
    """The likelihood of these readings. Each of its stages also returns a function that takes a gradient back."""

    readings: Readings
    exposed: float
    """The part of each frame time in which the camera collects light."""
    threads: int

    def log_likelihood(self, process: Process) -> tuple[float, Process]:
        """The value and its gradient. The initial chances need not sum to 1: a term makes them do so at the maximum."""
        readings = self.readings
        count = len(process.levels)
        traces = len(readings.starts) - 1
        paths, back_through_paths = self._path_chances(process)
        table, back_through_table = self._table(process, paths)
        initial = process.initial**2 + _LEAST_RATE
        symbols = readings.cells.symbols
        value, gradient = core.chain_likelihood(initial, table, symbols, readings.starts, self.threads)
        value -= traces * (initial.sum() - 1) + np.sum(_TAIL_PRIOR * process.tails**2 + process.skews**2)

        by_paths, by_levels, by_noise, by_tails, by_skews = back_through_table(gradient[count:].reshape(-1, count**2))
        return value, Process(
            roots=back_through_paths(by_paths),
            levels=by_levels,
            log_noise=by_noise,
            tails=by_tails - 2 * _TAIL_PRIOR * process.tails,
            skews=by_skews - 2 * process.skews,
            initial=2 * process.initial * (gradient[:count] - traces),
        )

    def decode(self, process: Process) -> NDArray[np.int8]:
        """The state that is expected to fill most of each frame; -1 for an unusable one."""
        readings = self.readings
        count = len(process.levels)
        paths, _ = self._path_chances(process)
        paths_by_state = _path_graph(count).shares[:, :, None] * paths[:, None]
        table_by_state, _ = self._table(process, paths_by_state.reshape(len(paths), -1))
        table = table_by_state.reshape(len(table_by_state), count, -1).sum(axis=1)
        initial = process.initial**2 + _LEAST_RATE
        return core.decode(initial, table, readings.cells.symbols, readings.starts, table_by_state, self.threads)

    def _table(self, process: Process, paths: Floats) -> tuple[Floats, Callable[[Floats], tuple[Floats, ...]]]:
        """Sums `paths`, which is [mixture, k], under each reading's density, and so gives [symbol, k].

        A gradient by that goes back to those by the paths, the levels, the noise, the tails and the skews.
        """
        graph = _path_graph(len(process.levels))
        shares = graph.shares
        variances = np.exp(2 * process.log_noise)
        # A switch falls anywhere within its step, which adds (height / steps)^2 / 12; so does rounding to bins or to
        # the traces' own whole numbers.
        heights = process.levels - (graph.visited @ process.levels)[:, None]
        jitter = graph.visited * heights / (3 * graph.steps**2)
        variance = shares @ variances + (jitter * heights).sum(axis=1) + self.readings.step**2 / 12
        mean = shares @ process.levels
        sigma = np.sqrt(variance)
        wide_share = shares @ process.tails**2
        offset = sigma * (shares @ process.skews)

        # The narrow Gaussian of each mixture comes first, and then the wide ones.
        gaussians = _Gaussians(self.readings, np.concatenate([mean, mean + offset]), np.concatenate([sigma, 2 * sigma]))
        weights = np.array([1 - wide_share, wide_share])[..., None]
        weighted = (weights * paths).reshape(-1, paths.shape[1])
        unusable = paths.sum(axis=0)
        table = np.concatenate([gaussians.values @ weighted + _STRAY / BINS * unusable, unusable[None]])

        def backward(gradient: Floats) -> tuple[Floats, ...]:
            sums, by_mean, by_log_sigma = (
                part.reshape(2, len(paths), *part.shape[1:]) for part in gaussians.backward(gradient[:-1], weighted)
            )
            by_variance = (by_log_sigma[0] + by_log_sigma[1] + by_mean[1] * offset) / (2 * variance)
            by_paths = (weights * sums).sum(axis=0) + _STRAY / BINS * gradient[:-1].sum(axis=0) + gradient[-1]
            by_levels = (by_mean[0] + by_mean[1]) @ shares + 2 * by_variance @ jitter
            by_noise = 2 * variances * (by_variance @ shares)
            by_tails = 2 * process.tails * (((sums[1] - sums[0]) * paths).sum(axis=1) @ shares)
            by_skews = (by_mean[1] * sigma) @ shares
            return by_paths, by_levels, by_noise, by_tails, by_skews

        return table, backward

    def _path_chances(self, process: Process) -> tuple[Floats, Callable[[Floats], Floats]]:
        """The chances as [mixture, first state * states + last state]. A gradient by them goes back to the roots."""
        count = len(process.levels)
        graph = _path_graph(count)
        generator = process.roots**2 + _LEAST_RATE
        generator -= np.diag(generator.sum(axis=1))
        step = self.exposed / graph.steps
        paths = core.FramePaths(graph.edges, graph.nodes, graph.shares.size, generator, step, 1 - self.exposed)

        def backward(gradient: Floats) -> Floats:
            by_generator = paths.back(gradient.reshape(-1, count))
            return np.asarray(2 * process.roots * (by_generator - by_generator.diagonal()[:, None]))

        return paths.chances().reshape(-1, count**2), backward
