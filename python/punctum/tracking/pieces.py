"""The short pieces into which tracks are cut, in each of which a molecule changes its state once at most."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from punctum.support.types import Floats, Indices
from punctum.tracking.jumps import Jumps, Runs, runs_where

PIECE = 4
"""The most jumps in a piece. In a longer one, one wrong link would make many bound jumps count as fast."""

SIZES = PIECE + 1
"""Pieces are sorted by size: 1 to `PIECE` jumps at the end of a run, or `PIECE` jumps with more to come."""


@dataclass(frozen=True)
class Pieces:
    jumps: Jumps
    runs: Runs
    may_switch: bool = False
    """Whether a piece may be in one state up to some spot, and in another from there on."""

    @classmethod
    def of(cls, jumps: Jumps, *, may_switch: bool = False, most: int | None = None) -> Self:
        """The pieces of all jumps that skip no frame, or at `most` so many that are spread evenly over them."""
        first, last = runs_where(jumps.is_direct)
        run, place = _enumerate(-((first - last) // PIECE))
        stride = 1 if most is None else -(-len(run) // most)
        starts = (first[run] + PIECE * place)[::stride].copy()
        return cls(jumps, Runs(starts, np.minimum(starts + PIECE, last[run[::stride]])), may_switch)

    def __len__(self) -> int:
        return len(self.runs.first)

    @cached_property
    def cuts(self) -> tuple[Indices, Indices]:
        """For each spot at which the state may change, its piece, and its place among that piece's cuts."""
        return _enumerate((self.runs.last - self.runs.first - 1) * self.may_switch)

    @cached_property
    def parts(self) -> Runs:
        """The runs that may be in one state: the whole pieces, then what is before each cut, then what is after it."""
        first, last = self.runs
        piece, place = self.cuts
        spot = first[piece] + 1 + place
        return Runs(np.concatenate([first, first[piece], spot]), np.concatenate([last, spot, last[piece]]))

    @cached_property
    def owners(self) -> Indices:
        """The piece of each part."""
        return np.concatenate([np.arange(len(self)), self.cuts[0], self.cuts[0]])

    @cached_property
    def lengths(self) -> Indices:
        """The jumps in each part."""
        return self.parts.last - self.parts.first

    @cached_property
    def followed(self) -> Indices:
        """How many of each part's jumps are directly followed by another."""
        return np.asarray(self.lengths - 1 + np.append(self.jumps.is_direct, False)[self.parts.last])

    @property
    def sizes(self) -> Indices:
        """Of each piece, from 0 to `SIZES` - 1."""
        return self.followed[: len(self)]

    @cached_property
    def noise(self) -> float:
        """The variance that typical lateral errors add to a jump, before any factor."""
        return float(np.median(self.jumps.noise(0)[self.runs.first]))

    @cached_property
    def mean_squares(self) -> Floats:
        """Of each piece's jumps, along one lateral axis."""
        first, last = self.runs
        squares = sum(np.diff(position) ** 2 for position in self.jumps.positions[:2]) * self.jumps.is_direct
        sums = np.concatenate([[0], np.cumsum(squares)])
        return np.asarray((sums[last] - sums[first]) / (2 * (last - first)))


def _enumerate(counts: Indices) -> tuple[Indices, Indices]:
    """For the members of groups of these sizes, each one's group and its place in it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (counts.cumsum() - counts)[group]
