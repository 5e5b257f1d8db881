"""Traces in bins, so that the hidden Markov model computes each density once and not for every frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.kinetics.traces import JoinedTraces
from punctum.support.types import Floats

BINS = 512

_LEAST_FRAMES = 20  # fewer could not even settle the parameters of two states
_PILE_SHARE = 0.002  # more than this share of the frames in an outermost bin shows clipping
_PILE_FRAMES = 3  # and so many more, since short traces may put a few there by chance
_LEAST_JOINED = 3  # a coarse bin that takes fewer of the fine ones would take them unevenly
_LEAST_PIECES = 16  # a thinned set comes from this many places at least
_MOST_GRADES = 15  # to either side, which is a factor of 20 on the noise
_NOISE_GRADE = 0.2  # the step in the logarithm of the noise; what is left over is too little for a state to mimic


@dataclass(frozen=True, kw_only=True)
class Cells:
    """The pairs of a bin and a grade of noise that occur. Each has one density under each state."""

    symbols: NDArray[np.uint16]
    """The cell of each frame; one past the last stands for an unusable frame."""
    centres: Floats
    noise_factors: Floats
    clipped_ends: Floats

    @cached_property
    def powers(self) -> Floats:
        """Each centre to the powers 0, 1 and 2 over the square of its factor; then 1, and the factor's logarithm."""
        scaled = self.centres[:, None] ** np.arange(3) / self.noise_factors[:, None] ** 2
        return np.column_stack([scaled, np.ones(len(scaled)), np.log(self.noise_factors)])


@dataclass(frozen=True, kw_only=True)
class Readings:
    """Traces as indices into `centres`; one past its end stands for an unusable frame."""

    symbols: NDArray[np.uint16]
    starts: NDArray[np.int64]
    centres: Floats
    """The numbers of the bins that hold any frame."""
    counts: Floats
    """How many frames each of those holds."""
    origin: float
    width: float
    """A centre stands for the value `origin + width * centre`."""
    grades: NDArray[np.int8] | None = None
    """The grade of each frame's noise, if the traces differ in it."""

    @classmethod
    def of(cls, traces: JoinedTraces) -> Self:
        low, high = _binned_range(traces.values)
        width = (high - low) / (BINS - 1)
        place = (traces.values - low) / width + 0.5
        bins = np.where((place >= 0) & (place < BINS), place, BINS).astype(np.intp)
        counts = np.bincount(bins, minlength=BINS + 1)[:BINS]
        used = np.flatnonzero(counts)
        return cls(
            symbols=np.searchsorted(used, np.arange(BINS + 1)).astype(np.uint16)[bins],
            starts=traces.starts,
            centres=used.astype(float),
            counts=counts[used].astype(float),
            origin=float(low),
            width=float(width),
        )

    @cached_property
    def frames(self) -> float:
        """The number of usable frames."""
        return float(self.counts.sum())

    @cached_property
    def clipped_ends(self) -> Floats:
        """It is -1 for the lowest centre and 1 for the highest, if readings pile up there; and else 0."""
        is_pile = self.counts > _PILE_SHARE * self.frames + _PILE_FRAMES
        ends = np.zeros(len(self.centres))
        if is_pile[0]:
            ends[0] = -1
        if is_pile[-1]:
            ends[-1] = 1
        return ends

    @cached_property
    def step(self) -> float:
        """The least distance between centres, which is over 1 for traces of small whole numbers."""
        return float(np.diff(self.centres).min(initial=BINS))

    @cached_property
    def cells(self) -> Cells:
        bins = len(self.centres)
        if self.grades is None:
            ends = self.clipped_ends
            return Cells(symbols=self.symbols, centres=self.centres, noise_factors=np.ones(bins), clipped_ends=ends)
        is_usable = self.symbols < bins
        used, cell = np.unique((self.grades.astype(np.intp) * bins + self.symbols)[is_usable], return_inverse=True)
        symbols = np.full(len(self.symbols), len(used), np.uint16)
        symbols[is_usable] = cell
        grade, symbol = np.divmod(used, bins)
        return Cells(
            symbols=symbols,
            centres=self.centres[symbol],
            noise_factors=np.exp(_NOISE_GRADE * grade),
            clipped_ends=self.clipped_ends[symbol],
        )

    def with_noise(self, factors: Floats) -> Self:
        """The readings with a factor on the noise of each trace."""
        grades = np.rint(np.log(factors) / _NOISE_GRADE).clip(-_MOST_GRADES, _MOST_GRADES).astype(np.int8)
        return replace(self, grades=np.repeat(grades, np.diff(self.starts)))

    def coarsened(self, width: int) -> Self:
        """The readings with `width` bins joined into one, if that joins enough centres for them to fall evenly."""
        if width < _LEAST_JOINED * self.step:
            return self
        used, joined = np.unique(self.centres // width, return_inverse=True)
        symbols = np.append(joined, len(used)).astype(np.uint16)[self.symbols]
        counts = np.bincount(joined, self.counts).astype(float)
        return replace(self, symbols=symbols, centres=(used + 0.5) * width - 0.5, counts=counts)

    def thinned(self, frames: int) -> Self:
        """About this many frames, in traces or long pieces from all over."""
        every = round(len(self.symbols) / frames)
        if every < 2:
            return self
        edges = self.starts
        if len(edges) < _LEAST_PIECES * every:
            edges = np.union1d(edges, np.arange(0, len(self.symbols), frames // _LEAST_PIECES))
        pieces = np.split(self.symbols, edges[1:-1])[::every]
        symbols = np.concatenate(pieces)
        counts = np.bincount(symbols, minlength=len(self.centres) + 1)[:-1].astype(float)
        starts = np.cumsum([0, *map(len, pieces)], dtype=np.int64)
        grades = None if self.grades is None else np.concatenate(np.split(self.grades, edges[1:-1])[::every])
        return replace(self, symbols=symbols, starts=starts, counts=counts, grades=grades)


def _binned_range(values: Floats) -> tuple[float, float]:
    """The range is set by readings that last for three frames, so that spikes do not coarsen the bins."""
    is_finite = np.isfinite(values)
    known = values if is_finite.all() else values[is_finite]
    if len(known) < _LEAST_FRAMES:
        raise InputError(f"the traces have {len(known)} usable frames, and a fit needs at least {_LEAST_FRAMES}")
    lasting_low = np.maximum(np.maximum(known[2:], known[1:-1]), known[:-2]).min()
    lasting_high = np.minimum(np.minimum(known[2:], known[1:-1]), known[:-2]).max()
    margin = lasting_high - lasting_low if lasting_high > lasting_low else np.inf
    low = max(lasting_low - margin, known.min())
    high = min(lasting_high + margin, known.max())
    if not high > low:
        raise InputError(f"every frame of the traces reads {low:g}, so they show no switching")
    return low, high
