"""Rows from any frames of a movie whose camera and PSF are settled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum import _core
from punctum.fitting import STATUSES
from punctum.localization.camera_choice import ChosenCamera
from punctum.localization.search import Search
from punctum.localization.source import Frames

Columns = dict[str, Any]


@dataclass(frozen=True)
class Block:
    """What successive frames gave."""

    stop: int
    """The number of the frame after them."""
    columns: Columns
    counts: NDArray[np.int64]
    """Of the fits with each status, kept or not."""

    @staticmethod
    def join(blocks: "list[Block]") -> "Block":
        """Of blocks that follow one another, which it uses up."""
        counts = np.sum([block.counts for block in blocks], axis=0)
        return Block(blocks[-1].stop, join([block.columns for block in blocks]), counts)


@dataclass(frozen=True)
class Localizer:
    """A frame's rows depend on that frame alone, so frames may come in any grouping and order, in any process."""

    search: Search
    camera: ChosenCamera
    region: tuple[int, int, int, int]
    finish: Callable[[Columns], Columns] = dict

    def __call__(self, frames: Frames, first_frame: int, threads: int) -> Block:
        left, top, width, height = self.region
        # With this margin, a spot in the region has the same box and neighbours as in the whole frame.
        margin = 16 * self.search.reach
        first_row, first_column = max(top - margin, 0), max(left - margin, 0)
        window = frames[:, first_row : top + height + margin, first_column : left + width + margin]
        found = self.search(window, threads, first_row, first_column)
        if (height, width) != self.search.frame_shape:
            x, y = found.x, found.y
            found = found.where((x >= left) & (x < left + width) & (y >= top) & (y < top + height))
        counts = np.bincount(found.status, minlength=len(STATUSES.categories))
        columns = self._with_camera_errors(found.only(_core.Status.ok).to_columns(first_frame))
        return Block(first_frame + len(frames), self.finish(columns), counts)

    def _with_camera_errors(self, columns: Columns) -> Columns:
        """Signals inherit the errors of a measured camera, and are in counts if photons cannot be told."""
        chosen = self.camera
        if not chosen.knows_photons:
            per_photon = np.float32(1 / np.median(chosen.camera.photons_per_count))
            columns |= {
                "counts": columns["photons"] * per_photon,
                "counts_error": columns["photons_error"] * per_photon,
            }
            for name in ("photons", "photons_error", "background", "background_error"):
                columns[name][:] = np.nan
        elif chosen.scale_error or chosen.offset_error:
            for name, fixed in (("photons", 0.0), ("background", chosen.offset_error)):
                error = columns[f"{name}_error"]
                np.sqrt(error**2 + (chosen.scale_error * columns[name]) ** 2 + fixed**2, out=error)
        return columns


def join(chunks: list[Columns]) -> Columns:
    """The chunks are emptied as they are copied, so that the rows are never held twice."""
    columns: Columns = {}
    for name in list(chunks[0]):
        parts = [chunk.pop(name) for chunk in chunks]
        if isinstance(parts[0], pd.Categorical):
            codes = np.concatenate([part.codes for part in parts])
            columns[name] = pd.Categorical.from_codes(codes, dtype=parts[0].dtype, validate=False)
        else:
            columns[name] = np.concatenate(parts)
    return columns


def to_table(chunks: list[Columns], attrs: dict[str, Any]) -> pd.DataFrame:
    """Joins what `Run.chunks` yields, and uses it up."""
    table = pd.DataFrame(join(chunks), copy=False)
    table.attrs = attrs
    return table
