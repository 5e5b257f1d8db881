"""Traces from a movie."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from punctum.errors import Argument, InputError, Message
from punctum.imaging.camera import Camera
from punctum.psf import Gaussian
from punctum.simulation import expected_image
from punctum.support import checks
from punctum.support.types import Floats, Indices, Pixels

if TYPE_CHECKING:
    from punctum.localization.survey.result import Survey

_LEAST_DETECTIONS = 5  # frames with a spot at one place; noise hardly ever repeats that often
_SAMPLE_PIXELS = 2**23  # that are averaged for the weights
_CLOSEST_SITES = 2  # PSF widths; closer clouds of localizations are one molecule
_CLOSEST_POSITIONS = 0.5  # PSF widths; the light of closer ones cannot be told apart
_REACH_IN_WIDTHS = 3  # of a box, and of a neighbour's light; it holds 99% of a Gaussian
_SHORTEST_REACH = 3  # pixels
_LEAST_SHARE = 0.01  # of a neighbour's light in the box; one that gives less would only add noise
_LEAST_MEAN = 0.5  # photons; it keeps the weight of a dark pixel finite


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
    *,
    sensor: Any = None,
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
    sensor : movie, optional
        The whole recording, if `movie` is one channel of it. The camera is measured on that, so that all channels
        count photons alike. The channels that `split_movie` makes of a file know theirs.
    """
    from punctum.io.movies.views import whole_of
    from punctum.localization import localize
    from punctum.localization.known_camera import known_camera
    from punctum.localization.source import Source
    from punctum.localization.survey.first_look import first_look
    from punctum.localization.survey.result import complete_survey, sensor_camera
    from punctum.localization.survey.sample import draw_sample

    source = Source(movie)
    given, origins = known_camera(camera, source)
    if psf is not None:
        checks.instance("psf", psf, Gaussian, "Gaussian(130)")
    threads = checks.thread_count(threads)
    look = first_look(source, given, origins, psf, threads)
    sensor = whole_of(source.stored) if sensor is None else sensor
    sensor_look = look
    if sensor is not None and not given.maps:  # maps are cut to the channel
        sensor_look = first_look(Source(sensor), given, origins, psf, threads)
    seen = complete_survey(look, sensor_camera(look, [sensor_look], check=True), threads)
    assert isinstance(seen.psf, Gaussian)
    sigma = max(seen.psf.sigma_x, seen.psf.sigma_y)
    if positions is None:
        if source.length is None:
            cure = Message("give ", Argument("positions"), ", or pass an array")
            raise InputError(Argument("movie"), " is an iterable, which can be read only once; ", cure)
        found = localize(source.stored, camera, psf, threads)
        positions = _sites(found[["x", "y"]].to_numpy(float), sigma)
    points = _points(positions, source.frame_shape, given.pixel_size)
    pixels, weights = _estimators(points, seen, sigma, draw_sample(source, _SAMPLE_PIXELS).frames)
    parts = [_photons(block, pixels, weights, seen.camera.camera) for _, block in source.blocks(0, None, 1)]
    return MovieTraces(
        photons=np.concatenate(parts, axis=1),
        positions=pd.DataFrame(points, columns=["x", "y"]),
        frame_time=source.info.frame_time,
    )


def _photons(frames: Pixels, pixels: Indices, weights: Floats, camera: Camera) -> Floats:
    """Applies the `_estimators` to a block of frames, and returns (molecules, frames)."""
    frame_shape = frames.shape[1:]
    per_count = weights * np.broadcast_to(camera.photons_per_count, frame_shape).take(pixels)
    dark = np.broadcast_to(camera.dark_counts, frame_shape).take(pixels)
    counts = frames.reshape(len(frames), -1).take(pixels, axis=1)
    photons: Floats = np.einsum("fnp,np->nf", counts, per_count) - np.sum(per_count * dark, axis=1, keepdims=True)
    ceiling = camera.saturation or np.inf
    if frames.dtype.kind in "iu":
        ceiling = min(ceiling, np.iinfo(frames.dtype).max)
    if not counts.max() < ceiling:
        photons[((counts >= ceiling) & (per_count != 0)).any(axis=2).T] = np.nan
    return photons


def _sites(found: Floats, sigma: float) -> Floats:
    """The centres of clouds of localizations. Of two that are too close, the one with more is kept."""
    from scipy.spatial import KDTree

    if not len(found):
        raise InputError("no spot was found in the movie; give ", Argument("positions"))
    _, cell, counts = np.unique(np.floor(found / sigma) @ [1, 1j], return_inverse=True, return_counts=True)
    sums = np.column_stack([np.bincount(cell, axis) for axis in found.T])
    tree = KDTree(sums / counts[:, None])
    near = tree.sparse_distance_matrix(tree, sigma, output_type="ndarray")
    counts, x, y = (np.bincount(near["i"], values[near["j"]]) for values in (counts, *sums.T))
    centres = np.column_stack([x, y]) / counts[:, None]
    first, second = KDTree(centres).query_pairs(_CLOSEST_SITES * sigma, output_type="ndarray").T
    counts[np.where(counts[first] >= counts[second], second, first)] = 0
    if counts.max() < _LEAST_DETECTIONS:
        raise InputError(f"no spot was found in {_LEAST_DETECTIONS} frames at one place; give ", Argument("positions"))
    return np.asarray(centres[counts >= _LEAST_DETECTIONS])


def _points(positions: Any, frame_shape: tuple[int, int], pixel_size: float) -> Floats:
    argument = Argument("positions")
    if isinstance(positions, pd.DataFrame):
        if not {"x", "y"} <= set(positions):
            raise InputError(argument, f" has the columns {list(positions)[:12]}, but needs 'x' and 'y'")
        positions = positions[["x", "y"]].to_numpy()
    points = np.atleast_2d(checks.numbers("positions", positions))
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise InputError(argument, f" has shape {points.shape}, but must be (n, 2): x and y of at least one molecule")
    size = np.multiply(frame_shape[::-1], pixel_size)
    outside = points[((points < 0) | (points >= size)).any(axis=1)]
    if len(outside):
        raise InputError(argument, f" holds {outside[0].tolist()}, outside the movie of {size[0]:g} x {size[1]:g} nm")
    return points


def _estimators(points: Floats, seen: "Survey", sigma: float, sample: Pixels) -> tuple[Indices, Floats]:
    """For each point, the flat indices of a box of pixels, and the weights that sum their photons to its own."""
    from scipy.spatial import KDTree

    tree = KDTree(points)
    closest = _CLOSEST_POSITIONS * sigma
    twins = tree.query_pairs(closest, output_type="ndarray")
    if len(twins):
        problem = f" {twins[0, 0]} and {twins[0, 1]} are under {closest:g} nm apart; give each once"
        raise InputError(Argument("positions"), problem)

    camera = seen.camera.camera
    pixel_size = camera.pixel_size
    rows, columns = sample.shape[1:]
    reach = max(round(_REACH_IN_WIDTHS * sigma / pixel_size), _SHORTEST_REACH)
    box = min(2 * reach + 1, rows), min(2 * reach + 1, columns)
    corners = np.clip((points // pixel_size).astype(np.intp) - reach, 0, [columns - box[1], rows - box[0]])
    pixels = (corners @ [1, columns])[:, None] + np.add.outer(np.arange(box[0]) * columns, np.arange(box[1])).ravel()
    mean = np.nan_to_num(camera.to_photons(sample.mean(axis=0))).take(pixels)
    read_variance = np.broadcast_to(camera.read_variance, (rows, columns)).take(pixels)
    is_usable = ~np.isin(pixels, seen.bad_pixels)

    box_centres = (corners + reach + 0.5) * pixel_size
    neighbours = tree.query_ball_point(box_centres, reach * pixel_size + _REACH_IN_WIDTHS * sigma, p=np.inf)
    weights = np.empty(pixels.shape)
    for index, near in enumerate(neighbours):
        x, y = (points[near] - corners[index] * pixel_size).T
        spots = expected_image(seen.psf, Camera(pixel_size), box, x=x, y=y, photons=1).reshape(len(near), -1)
        is_modelled = (spots.sum(axis=1) > _LEAST_SHARE) & (np.array(near) != index)
        design = np.column_stack([spots[near.index(index)], *spots[is_modelled], np.ones(spots.shape[1])])
        usable = is_usable[index]
        expected = design @ np.linalg.lstsq(design * usable[:, None], mean[index] * usable)[0]
        root_weight = usable / np.sqrt(camera.excess * np.maximum(expected, _LEAST_MEAN) + read_variance[index])
        weights[index] = np.linalg.pinv(design * root_weight[:, None])[0] * root_weight
    return pixels, weights
