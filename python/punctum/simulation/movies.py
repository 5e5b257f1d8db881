"""Movies of known emitters, and scoring a table against them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.imaging.noise import draw_counts
from punctum.imaging.parameters import check_size
from punctum.psf import Psf
from punctum.simulation.spots import expected_image
from punctum.support import checks

_PIXELS_AT_ONCE = 2**20


def add_images(
    shape: tuple[int, ...], images: NDArray[np.float64], frame: Any, row: Any, column: Any
) -> NDArray[np.float64]:
    """Frames that hold the sum of square images of odd side, each centred on a pixel within them."""
    side = images.shape[-1]
    padded, reach = (shape[0], shape[1] + side, shape[2] + side), side // 2
    within = np.add.outer(np.arange(side) * padded[2], np.arange(side))
    index = np.ravel_multi_index((frame, row, column), padded)[:, None, None] + within
    canvas = np.bincount(index.ravel(), images.ravel(), math.prod(padded)).astype(np.float64, copy=False)
    return canvas.reshape(padded)[:, reach : reach + shape[1], reach : reach + shape[2]]


def simulate_movie(
    emitters: pd.DataFrame,
    psf: Psf,
    camera: Camera,
    shape: tuple[int, int, int],
    background: Any = 0,
    seed: Any = None,
    *,
    box: int = 15,
) -> NDArray[np.uint16]:
    """What a 16-bit camera records of a table of emitters.

    Parameters
    ----------
    emitters : DataFrame
        With frame, x and y (nm, within the frame) and photons, and any of the PSF's own parameters.
    shape : (frames, rows, columns)
    background : float or array_like
        Photons per pixel; it broadcasts to `shape`.
    box : int
        Each emitter is drawn on a square of this many pixels a side.
    """
    length, rows, columns = (checks.whole("shape", side, 1) for side in shape)
    check_size(shape)
    background = np.broadcast_to(checks.numbers("background", background, least=0), shape)
    emitters = emitters.sort_values("frame", kind="stable")
    frame, reach, pixel = emitters["frame"].to_numpy(np.int64), checks.whole("box", box, 1) // 2, camera.pixel_size
    values = {
        name: emitters[name].to_numpy(float) for name in ("x", "y", "photons", *psf.own_names) if name in emitters
    }
    column, row = (np.floor(checks.numbers(name, values[name]) / pixel).astype(int) for name in "xy")
    if any(np.any((index < 0) | (index >= size)) for index, size in ((frame, length), (row, rows), (column, columns))):
        raise InputError(f"emitters must lie within the movie of shape {shape}, with pixels of {pixel:g} nm")
    values |= {"x": values["x"] - (column - reach) * pixel, "y": values["y"] - (row - reach) * pixel}
    rng, movie = np.random.default_rng(seed), np.empty(shape, np.uint16)
    step = max(_PIXELS_AT_ONCE // (rows * columns), 1)
    for first in range(0, length, step):
        part, here = movie[first : first + step], slice(*np.searchsorted(frame, (first, first + step)))
        images = expected_image(
            psf, camera, (2 * reach + 1,) * 2, **{name: value[here] for name, value in values.items()}
        )
        expected = add_images(part.shape, images, frame[here] - first, row[here], column[here])
        part[:] = np.clip(np.rint(draw_counts(expected + background[first : first + step], camera, rng)), 0, 65535)
    return movie


@dataclass(frozen=True)
class Score:
    """A table against the truth. `found` and `truth` hold the matched rows, pair by pair."""

    found: pd.DataFrame
    truth: pd.DataFrame
    false: int
    missed: int

    @property
    def jaccard(self) -> float:
        return len(self.found) / max(len(self.found) + self.false + self.missed, 1)

    def deviation(self, name: str) -> NDArray[np.float64]:
        return np.asarray(self.found[name].to_numpy(float) - self.truth[name].to_numpy(float))

    @property
    def rmse(self) -> float:
        """Of the distance in the plane."""
        return math.sqrt(np.mean(self.deviation("x") ** 2 + self.deviation("y") ** 2))

    def scatter(self, *names: str) -> float:
        """Root mean square of the deviations in units of their reported errors: 1 if the errors are honest."""
        return math.sqrt(
            np.mean([(self.deviation(name) / self.found[f"{name}_error"].to_numpy()) ** 2 for name in names])
        )


def score(found: pd.DataFrame, truth: pd.DataFrame, radius: float) -> Score:
    """Pairs rows of the same frame that lie within `radius` of each other, one to one and the nearest first."""
    from scipy.spatial import KDTree

    def tree(table: pd.DataFrame) -> Any:
        return KDTree(np.column_stack([table["x"], table["y"], table["frame"] * 2.0 * radius]))

    near = tree(found).sparse_distance_matrix(tree(truth), radius, output_type="ndarray")
    near = near[np.argsort(near["v"], kind="stable")]
    pairs = [near[:0]]
    while len(near):  # a pair that is the nearest for both its ends is certain
        first = [np.unique(near[end], return_index=True)[1] for end in "ij"]
        pairs.append(near[np.intersect1d(first[0], first[1])])
        near = near[~np.isin(near["i"], pairs[-1]["i"]) & ~np.isin(near["j"], pairs[-1]["j"])]
    matched = np.concatenate(pairs)
    found_rows, true_rows = (
        table.iloc[matched[end]].reset_index(drop=True) for table, end in ((found, "i"), (truth, "j"))
    )
    return Score(found_rows, true_rows, len(found) - len(matched), len(truth) - len(matched))
