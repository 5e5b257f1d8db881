"""Frames in blocks, and blocks in bands of rows that fit the processor's cache."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from punctum.errors import InputError
from punctum.localization.source import Source
from punctum.support.types import Pixels, Progress

_BLOCK_FRAMES = 32  # few enough for the light to change evenly, and enough to lose little to its mean and its trend
_BAND_PIXELS = 2**13
_FEWEST_BAND_ROWS = 8  # neighbours are compared within a band

Result = TypeVar("Result")


class Reader:
    """Reads the movies of one calibration, and tells `progress` of all their frames together."""

    def __init__(self, total: int, threads: int, progress: Progress | None) -> None:
        self._total = total
        self._done = 0
        self.threads = threads
        self._progress = progress

    def blocks(self, source: Source) -> Iterator[Pixels]:
        for frames in _even_parts(len(source.stored), _BLOCK_FRAMES):
            block = source.read(frames.start, frames.stop)
            if block.dtype.kind == "f" and not np.isfinite(block).all():
                raise InputError("some pixels hold no number; give the camera's raw frames")
            yield block
            self._done += len(block)
            if self._progress:
                self._progress(self._done, self._total)

    def in_bands(self, block: Pixels, work: Callable[[slice], Result]) -> list[Result]:
        """Calls `work` with the rows of each band. They do not depend on the number of threads."""
        _, rows, columns = block.shape
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, _even_parts(rows, max(_BAND_PIXELS // columns, _FEWEST_BAND_ROWS))))


def _even_parts(length: int, most: int) -> list[slice]:
    count = math.ceil(length / most)
    return [slice(part * length // count, (part + 1) * length // count) for part in range(count)]
