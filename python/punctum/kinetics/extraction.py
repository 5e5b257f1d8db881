"""Traces from a movie."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.psf import Gaussian
from punctum.simulation import expected_image
from punctum.support import checks
from punctum.support.types import Floats

if TYPE_CHECKING:
    from punctum.localization.survey.first_look import Survey

_LEAST_DETECTIONS = 5
_SAMPLE_PIXELS = 2**23


@dataclass(frozen=True, eq=False)
class MovieTraces:
    photons: Floats
    """(molecules, frames), above the background. NaN where a pixel of the spot is saturated or missing."""
    positions: pd.DataFrame
    """x and y in nm, a row a molecule."""
    frame_time: float | None
    """If the file records it."""


def extract_traces(
    movie: Any,
    positions: ArrayLike | pd.DataFrame | None = None,
    camera: Camera | None = None,
    psf: Gaussian | None = None,
    threads: int | None = None,
) -> MovieTraces:
    """Each molecule's photons in each frame.

    The background and the photons of a molecule and of its neighbours are fitted by weighted least squares, with
    weights that do not change in time. That is linear: a dark frame scatters about 0, and a frame that was lit for half
    of its time reads half, as `fit_hmm` expects. If the movie cannot tell the camera's gain, the scale is arbitrary.

    Parameters
    ----------
    movie, camera, psf, threads
        As for `localize`.
    positions : DataFrame with x and y, or array_like of shape (n, 2), optional
        In nm from the movie's corner. By default, wherever a spot was localized in at least five frames.
    """
    from punctum.localization import localize
    from punctum.localization.known_camera import known_camera
    from punctum.localization.source import Source
    from punctum.localization.survey.first_look import survey
    from punctum.localization.survey.sample import draw_sample

    source = Source(movie)
    given, sources = known_camera(camera, source)
    if psf is not None:
        checks.instance("psf", psf, Gaussian, "Gaussian(130)")
    seen = survey(source, given, sources, psf, check=True, threads=checks.thread_count(threads))
    assert isinstance(seen.psf, Gaussian)
    sigma = max(seen.psf.sigma_x, seen.psf.sigma_y)
    if positions is None:
        if source.length is None:
            raise InputError("movie is an iterable, which can be read only once; give positions, or pass an array")
        found = localize(source.stored, camera, psf, threads)
        positions = _sites(found[["x", "y"]].to_numpy(float), sigma)
    points = _points(positions, source.frame_shape, given.pixel_size)
    pixels, weights = _estimators(points, seen, sigma, draw_sample(source, _SAMPLE_PIXELS).frames)
    chosen, parts = seen.camera.camera, []
    gain, dark = (
        np.broadcast_to(value, source.frame_shape).take(pixels)
        for value in (chosen.photons_per_count, chosen.dark_counts)
    )
    weights *= gain
    for _, block in source.blocks(0, None, 1):
        counts = block.reshape(len(block), -1).take(pixels, axis=1)
        ceiling = min(chosen.saturation or np.inf, np.iinfo(block.dtype).max if block.dtype.kind in "iu" else np.inf)
        photons = np.einsum("fnp,np->nf", counts, weights) - np.sum(weights * dark, axis=1, keepdims=True)
        if not counts.max() < ceiling:
            photons[((counts >= ceiling) & (weights != 0)).any(axis=2).T] = np.nan
        parts.append(photons)
    return MovieTraces(np.concatenate(parts, axis=1), pd.DataFrame(points, columns=["x", "y"]), source.info.frame_time)


def _sites(found: Floats, sigma: float) -> Floats:
    """The centres of clouds of localizations. Of two within two PSF widths, the one with more is kept."""
    from scipy.spatial import KDTree

    _, cell, counts = np.unique(np.floor(found / sigma) @ [1, 1j], return_inverse=True, return_counts=True)
    if not len(found):
        raise InputError("no spot was found in the movie; give positions")
    sums = np.column_stack([np.bincount(cell, axis) for axis in found.T])
    tree = KDTree(sums / counts[:, None])
    near = tree.sparse_distance_matrix(tree, sigma, output_type="ndarray")
    counts, x, y = (np.bincount(near["i"], values[near["j"]]) for values in (counts, *sums.T))
    centres = np.column_stack([x, y]) / counts[:, None]
    pairs = KDTree(centres).query_pairs(2 * sigma, output_type="ndarray")
    counts[np.where(counts[pairs[:, 0]] >= counts[pairs[:, 1]], pairs[:, 1], pairs[:, 0])] = 0
    if counts.max() < _LEAST_DETECTIONS:
        raise InputError(f"no spot was found in {_LEAST_DETECTIONS} frames at one place; give positions")
    return np.asarray(centres[counts >= _LEAST_DETECTIONS])


def _points(positions: Any, shape: tuple[int, int], pixel_size: float) -> Floats:
    if isinstance(positions, pd.DataFrame):
        if not {"x", "y"} <= set(positions):
            raise InputError(f"positions has the columns {list(positions)[:12]}, but needs 'x' and 'y'")
        positions = positions[["x", "y"]].to_numpy()
    points = np.atleast_2d(checks.numbers("positions", positions))
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise InputError(f"positions has shape {points.shape}, but must be (n, 2): x and y of at least one molecule")
    size = np.multiply(shape[::-1], pixel_size)
    if len(outside := points[((points < 0) | (points >= size)).any(axis=1)]):
        raise InputError(f"positions holds {outside[0].tolist()}, outside the movie of {size[0]:g} x {size[1]:g} nm")
    return points


def _estimators(points: Floats, seen: "Survey", sigma: float, sample: NDArray[Any]) -> tuple[NDArray[np.intp], Floats]:
    """For each point, the flat indices of a box of pixels, and the weights that sum their photons to its own."""
    from scipy.spatial import KDTree

    camera, psf, shape = seen.camera.camera, seen.psf, sample.shape[1:]
    pixel = camera.pixel_size
    reach = max(round(3 * sigma / pixel), 3)
    box = min(2 * reach + 1, shape[0]), min(2 * reach + 1, shape[1])
    corners = np.clip((points // pixel).astype(np.intp) - reach, 0, np.subtract(shape, box)[::-1])
    pixels = (corners @ [1, shape[1]])[:, None] + np.add.outer(np.arange(box[0]) * shape[1], np.arange(box[1])).ravel()
    mean = np.nan_to_num(camera.to_photons(sample.mean(axis=0))).take(pixels)
    read = np.broadcast_to(camera.read_variance, shape).take(pixels)
    usable, weights, tree = ~np.isin(pixels, seen.bad_pixels), np.empty(pixels.shape), KDTree(points)
    if len(twins := tree.query_pairs(sigma / 2, output_type="ndarray")):
        raise InputError(f"positions {twins[0, 0]} and {twins[0, 1]} are under {sigma / 2:g} nm apart; give each once")
    for index, near in enumerate(
        tree.query_ball_point((corners + reach + 0.5) * pixel, reach * pixel + 3 * sigma, p=np.inf)
    ):
        x, y = (points[near] - corners[index] * pixel).T
        spots = expected_image(psf, Camera(pixel), box, x=x, y=y, photons=1, background=0).reshape(len(near), -1)
        # A neighbour that puts next to no light into the box would only add noise.
        shown = (spots.sum(axis=1) > 0.01) & (np.array(near) != index)
        design = np.column_stack([spots[near.index(index)], *spots[shown], np.ones(spots.shape[1])])
        expected = design @ np.linalg.lstsq(design * usable[index, :, None], mean[index] * usable[index])[0]
        root = usable[index] / np.sqrt(camera.excess * np.maximum(expected, 0.5) + read[index])
        weights[index] = np.linalg.pinv(design * root[:, None])[0] * root
    return pixels, weights
