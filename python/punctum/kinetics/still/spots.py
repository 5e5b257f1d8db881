"""The spots in the sum of each stretch of frames, and the places at which they gather."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from punctum import _core
from punctum.kinetics.still.channel import STRETCH_FRAMES, StillChannel
from punctum.localization.search import Singles
from punctum.support.types import Floats

_WING_REACH = 4  # PSF widths, within which a real PSF has rings that a Gaussian lacks...
_WING_SHARE = 0.12  # ...and a spot with under this share of its neighbour's photons is taken for a part of them


def find_spots(channel: StillChannel, threads: int) -> pd.DataFrame:
    """A row a spot and stretch: stretch, x, y and error in nm, and photons a frame."""
    pixel_size = channel.camera.pixel_size
    parts = []
    for stretch in channel.stretches():
        frames = len(stretch.photons)
        search = replace(channel.search_in_sums(frames), overlap=Singles())
        found = search(stretch.photons.sum(axis=0)[None], threads).only(_core.Status.ok)
        columns = {
            "stretch": stretch.start // STRETCH_FRAMES,
            "x": found.x * pixel_size,
            "y": found.y * pixel_size,
            "error": (found.error("x") + found.error("y")).astype(float) / 2 * pixel_size,
            "photons": found.value("photons").astype(float) / frames,
        }
        parts.append(_without_wings(pd.DataFrame(columns), channel.sigma))
    return pd.concat(parts, ignore_index=True)


def places_of(spots: pd.DataFrame) -> Floats:
    return np.asarray(spots[["x", "y"]], np.float64)


def gather(points: Floats, weights: Floats, reach: float, closest: float) -> tuple[Floats, Floats]:
    """The centres of clouds of points, and the weight within `reach` of each.

    Of two centres that are under `closest` apart, the heavier is kept.
    """
    if not len(points):
        return points, weights
    cell = np.unique(np.floor(2 * points / reach) @ [1, 1j], return_inverse=True)[1]
    totals, *sums = (np.bincount(cell, weights * values) for values in (1, *points.T))
    tree = KDTree(np.column_stack(sums) / totals[:, None])
    near = tree.sparse_distance_matrix(tree, reach, output_type="ndarray")
    totals, *sums = (np.bincount(near["i"], values[near["j"]]) for values in (totals, *sums))
    centres = np.column_stack(sums) / totals[:, None]
    first, second = KDTree(centres).query_pairs(closest, output_type="ndarray").T
    is_kept = np.ones(len(centres), bool)
    is_kept[np.where(totals[first] >= totals[second], second, first)] = False
    return centres[is_kept], np.asarray(totals[is_kept], np.float64)


def _without_wings(spots: pd.DataFrame, sigma: float) -> pd.DataFrame:
    photons = spots["photons"].to_numpy()
    pairs = KDTree(places_of(spots)).query_pairs(_WING_REACH * sigma, output_type="ndarray")
    dim, bright = np.vstack([pairs, pairs[:, ::-1]]).T
    is_wing = np.isin(np.arange(len(spots)), dim[photons[dim] < _WING_SHARE * photons[bright]])
    return spots[~is_wing & (spots["error"] < sigma) & (photons > 0)]
