"""The blinks on which the drift is measured: a position, an error and a time for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from punctum.drift.curves import Jump, TooLittleError, jumped, sample
from punctum.support.types import Floats, Indices
from punctum.tables.blinks import link_by_errors, mean_positions
from punctum.tables.large import in_pieces
from punctum.tables.points import Points, typical

_ASSUMED_ERRORS = (10.0, 10.0, 25.0)  # nm along x, y and z; typical ones, for a table that states none
_UNKNOWN_Z_ERROR = 1e6  # nm; a blink without z then lies at any depth
_WIDEST = 1.6  # times the median: larger lateral errors are cut to this, which bounds the search
_BLINKS_PER_RECORDING = 200  # a blink is cut at such a part of the recording, lest it average over the drift
_LONGEST_BLINK = 16  # frames, however long the recording
_FEWEST_BLINKS = 20
_FEWEST_FRAMES = 4
_WORTH_CUTTING = 1.5  # times the wanted number of blinks; fewer are taken whole
_SQUARE = 1000.0  # nm; most blinks in one keep their neighbours, despite the drift
_SAMPLED_BLINKS = 4096  # enough to find the middle of the field


@dataclass(frozen=True)
class TimedBlinks:
    """``positions`` and ``errors`` are ``[axis, blink]``, and time runs from 0 to 1."""

    positions: Floats
    errors: Floats
    time: Floats
    channel: NDArray[np.int64]

    @classmethod
    def of(cls, points: Points) -> "TimedBlinks":
        axes = len(points.axes)
        span = points.frame_span
        assumed = _ASSUMED_ERRORS[len(points.error_axes) : axes]

        def errors_of(part: Points) -> list[Floats]:
            return part.errors + [np.full(len(part.table), error) for error in assumed]

        longest = int(np.clip(span // _BLINKS_PER_RECORDING, 1, _LONGEST_BLINK))
        blinks = link_by_errors(points, errors_of, max_gap=0, longest=longest)
        if len(blinks.detections) < _FEWEST_BLINKS or span < _FEWEST_FRAMES:
            raise TooLittleError(f"the table has only {len(blinks.detections)} blinks in {span} frames")

        positions, errors = mean_positions(points, blinks, errors_of)
        first_row, last_row = blinks.first_row, blinks.last_row
        del blinks
        if axes == 3:
            lacks_z = ~np.isfinite(positions[2])
            positions[2, lacks_z] = 0
            errors[2, lacks_z] = _UNKNOWN_Z_ERROR
        np.minimum(errors[:2], _WIDEST * typical(errors[0]), out=errors[:2])
        ends = points.gather_at(first_row, lambda part: part.frames)
        ends += points.gather_at(last_row, lambda part: part.frames)
        ends += 1
        channel = np.zeros(len(ends), np.int64)  # which takes no memory until it is written to
        if len(points.channel_names) > 1:
            channel[:] = points.small_channel_codes[first_row]
        return cls(positions=positions, errors=errors, time=ends / (2 * span), channel=channel)

    def __len__(self) -> int:
        return len(self.time)

    def central(self, count: int) -> "TimedBlinks":
        """About `count` of them, from a square in the middle of the field, where they keep their neighbours."""
        if len(self) <= _WORTH_CUTTING * count:
            return self
        stride = len(self) // _SAMPLED_BLINKS + 1
        middle = np.median(self.positions[:2, ::stride], axis=1, keepdims=True)
        distance = in_pieces(len(self), lambda own: abs(self.positions[:2, own] - middle).max(axis=0))
        return self._take(np.flatnonzero(distance <= np.quantile(distance[::stride], count / len(self))))

    def without_part(self, part: int, parts: int) -> "TimedBlinks":
        """Those that are left when the field's squares are dealt into `parts`, and one of these is taken away."""
        column, row = np.floor(self.positions[:2] / _SQUARE)
        return self._take(np.flatnonzero((column + row) % parts != part))

    def in_order(self) -> "TimedBlinks":
        return self._take(np.argsort(self.time, kind="stable"))

    def _take(self, kept: Indices) -> "TimedBlinks":
        return TimedBlinks(
            positions=self.positions.take(kept, axis=1),
            errors=self.errors.take(kept, axis=1),
            time=self.time[kept],
            channel=self.channel[kept],
        )

    def without_drift(self, drift: Floats) -> "TimedBlinks":
        return self._moved_back(partial(sample, drift))

    def without_jumps(self, jumps: list[Jump]) -> "TimedBlinks":
        if not jumps:
            return self
        return self._moved_back(partial(jumped, jumps))

    def _moved_back(self, shifts_at: Callable[[Floats], Floats]) -> "TimedBlinks":
        positions = in_pieces(len(self), lambda own: self.positions[:, own] - shifts_at(self.time[own]))
        return replace(self, positions=positions)

    def widest_kernel(self, blur: float) -> float:
        """The largest sigma in the density, which is made of the lateral errors of two blinks and the blur."""
        return float(np.hypot(blur, np.sqrt(2) * self.errors[:2].max()))
