"""Movies of known emitters, and scoring a table against them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.imaging.noise import draw_counts
from punctum.imaging.parameters import check_size
from punctum.psf import Psf
from punctum.simulation.spots import expected_image
from punctum.support import checks
from punctum.support.types import Floats

_PIXELS_AT_ONCE = 2**20


def add_images(shape: tuple[int, ...], images: Floats, frame: Any, row: Any, column: Any) -> Floats:
    """Frames that hold the sum of square images of odd side, each centred on a pixel within them."""
    side = images.shape[-1]
    reach = side // 2
    padded = (shape[0], shape[1] + side, shape[2] + side)
    within = np.add.outer(np.arange(side) * padded[2], np.arange(side))
    index = np.ravel_multi_index((frame, row, column), padded)[:, None, None] + within
    canvas = np.bincount(index.ravel(), images.ravel(), math.prod(padded)).astype(np.float64, copy=False)
    return canvas.reshape(padded)[:, reach : reach + shape[1], reach : reach + shape[2]]


def digitize(counts: NDArray[Any]) -> NDArray[np.uint16]:
    """The whole counts of a 16-bit camera."""
    return np.asarray(np.clip(np.rint(counts), 0, np.iinfo(np.uint16).max), np.uint16)


def record_movie(expected: NDArray[Any], camera: Camera, rng: np.random.Generator) -> NDArray[np.uint16]:
    """What a 16-bit camera records of these mean photons."""
    return digitize(draw_counts(expected, camera, rng, dtype=np.float64))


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
    frame = emitters["frame"].to_numpy(np.int64)
    reach = checks.whole("box", box, 1) // 2
    side = 2 * reach + 1
    pixel = camera.pixel_size
    names = [name for name in ("x", "y", "photons", *psf.own_names) if name in emitters]
    values = {name: emitters[name].to_numpy(float) for name in names}

    column = np.floor(checks.numbers("x", values["x"]) / pixel).astype(int)
    row = np.floor(checks.numbers("y", values["y"]) / pixel).astype(int)
    for index, size in ((frame, length), (row, rows), (column, columns)):
        if np.any((index < 0) | (index >= size)):
            where = f" must lie within the movie of shape {shape}, with pixels of {pixel:g} nm"
            raise InputError(Argument("emitters"), where)
    # Each emitter's position now counts from the corner of its own box.
    values["x"] = values["x"] - (column - reach) * pixel
    values["y"] = values["y"] - (row - reach) * pixel

    rng = np.random.default_rng(seed)
    movie = np.empty(shape, np.uint16)
    step = max(_PIXELS_AT_ONCE // (rows * columns), 1)
    for first in range(0, length, step):
        block = movie[first : first + step]
        lit = slice(*np.searchsorted(frame, (first, first + step)))
        images = expected_image(psf, camera, (side, side), **{name: value[lit] for name, value in values.items()})
        expected = add_images(block.shape, images, frame[lit] - first, row[lit], column[lit])
        block[:] = digitize(draw_counts(expected + background[first : first + step], camera, rng))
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

    def deviation(self, name: str) -> Floats:
        return np.asarray(self.found[name].to_numpy(float) - self.truth[name].to_numpy(float))

    @property
    def rmse(self) -> float:
        """The root mean square of the distance in the plane."""
        return math.sqrt(np.mean(self.deviation("x") ** 2 + self.deviation("y") ** 2))

    def scatter(self, *names: str) -> float:
        """Root mean square of the deviations in units of their reported errors: 1 if the errors are honest."""
        in_errors = [self.deviation(name) / self.found[f"{name}_error"].to_numpy() for name in names]
        return math.sqrt(np.mean(np.square(in_errors)))


def score(found: pd.DataFrame, truth: pd.DataFrame, radius: float) -> Score:
    """Pairs rows of the same frame that lie within `radius` of each other, one to one and the nearest first."""
    from scipy.spatial import KDTree

    def tree(table: pd.DataFrame) -> Any:
        # Frames lie two radii apart, so that no pair spans two of them.
        return KDTree(np.column_stack([table["x"], table["y"], table["frame"] * 2.0 * radius]))

    near = tree(found).sparse_distance_matrix(tree(truth), radius, output_type="ndarray")
    near = near[np.argsort(near["v"], kind="stable")]
    pairs = [near[:0]]
    while len(near):  # a pair that is the nearest for both its ends is certain
        nearest_to_found = np.unique(near["i"], return_index=True)[1]
        nearest_to_true = np.unique(near["j"], return_index=True)[1]
        certain = near[np.intersect1d(nearest_to_found, nearest_to_true)]
        pairs.append(certain)
        near = near[~np.isin(near["i"], certain["i"]) & ~np.isin(near["j"], certain["j"])]
    matched = np.concatenate(pairs)
    return Score(
        found=found.iloc[matched["i"]].reset_index(drop=True),
        truth=truth.iloc[matched["j"]].reset_index(drop=True),
        false=len(found) - len(matched),
        missed=len(truth) - len(matched),
    )
