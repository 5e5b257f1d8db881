"""The photons of all molecules in each frame, by one sparse least-squares fit with the background."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from punctum.imaging.camera import Camera
from punctum.kinetics.still.channel import STRETCH_FRAMES, StillChannel, Stretch
from punctum.kinetics.still.spots import places_of
from punctum.kinetics.still.tents import Tents
from punctum.localization.search import Background, Search
from punctum.localization.stretches import stretch_of
from punctum.simulation import expected_image
from punctum.support import checks
from punctum.support.types import Floats, Mask, Pixels

_REACH_IN_WIDTHS = 3.5  # of a spot's box; it holds 99.9% of a Gaussian
_CORE_SHARE = 0.01  # of a spot's peak; a missing pixel that gets less of its light does not spoil it
_KNOT_SPACING = 8  # PSF widths; a background that could bend more sharply would take a part of each spot
_LEAST_MEAN = 0.5  # photons; it keeps the weight of a dark pixel finite
_OWN_REACH = 2  # PSF widths; a spot this near a molecule is that molecule, and one further off is a neighbour
_MOST_SMEAR = 0.3  # PSF widths that the frames of one fit may drift; their ends then lose 0.6% of their photons
_PROBE_SPACING = 7  # PSF widths between the empty places at which the background's grain is measured
_FEWEST_PROBES = 10
_DEVIATION_PER_MEDIAN = 1.483  # of normal values about 0, over the median of their sizes
_SMOOTH = 0.15  # of a dark frame's noise; what is learnt of an even background has up to half of this roughness
_ROUGHEST = 4  # standard deviations of the grain, at which a peak of the background is as likely a molecule
_RIDGE = 1e-9  # of the largest curvature; it settles what no pixel shows


def measure_photons(
    channel: StillChannel,
    drift: Floats | None,
    place: Callable[[Floats], Floats],
    spots: pd.DataFrame | None,
    threads: int,
) -> Floats:
    """Returns (molecules, frames), with NaN where a molecule has left the frame or lies on a missing pixel.

    `place` gives the molecules' positions in this channel for a row of the `drift`. Those of the `spots` that are not
    among the molecules are fitted beside them.
    """
    typical = float(spots["photons"].median()) if spots is not None and len(spots) else 0
    others = {} if spots is None else {stretch: places_of(own) for stretch, own in spots.groupby("stretch")}
    checks.held("movie", (len(place(np.zeros(2))), channel.source.length or 1))
    tents = Tents(channel.source.frame_shape, _KNOT_SPACING * channel.sigma / channel.camera.pixel_size)
    grain = None
    parts = []
    for stretch in channel.stretches():
        count = len(stretch.photons)
        shifts = np.zeros((count, 2)) if drift is None else drift[stretch.start : stretch.start + count]
        middle = place(shifts.mean(axis=0))
        seen = others.get(stretch.start // STRETCH_FRAMES, np.empty((0, 2)))
        neighbours = seen[KDTree(middle).query(seen)[0] > _OWN_REACH * channel.sigma]
        if channel.source.length and (grain is None or stretch.start >= grain.stop):
            grain = _learn_grain(channel, stretch.start, np.vstack([middle, neighbours]), tents, threads)
        pieces = math.ceil(np.hypot(*np.ptp(shifts, axis=0)) / (_MOST_SMEAR * channel.sigma))
        for frames in np.array_split(np.arange(count), np.clip(pieces, 1, count)):
            points = place(shifts[frames].mean(axis=0))
            shapes = _spot_shapes(channel, np.vstack([points, neighbours + np.mean(points - middle, axis=0)]))
            solve = _solver(channel, shapes, tents, np.isnan(stretch.photons[0]), typical)
            span = slice(frames[0], frames[-1] + 1)
            photons = solve(stretch.photons[span])[: len(points)]
            if grain and grain.roughness:
                learnt = grain.search.mean_background(stretch.counts[span], grain.background, threads)
                photons -= grain.credible(solve(learnt[None])[: len(points)])
            photons[_is_spoilt(channel, shapes[: len(points)], stretch, span)] = np.nan
            photons[((points < 0) | (points >= channel.size)).any(axis=1)] = np.nan
            parts.append(photons)
    return np.concatenate(parts, axis=1)


@dataclass(frozen=True)
class _Grain:
    """The background that `localize` learns, for the detail that is too fine for the smooth one."""

    search: Search
    background: Background
    stop: int
    """The first frame that it does not serve."""
    roughness: float
    """The standard deviation of the photons that it would add to a trace, where there is no molecule, or 0."""

    def credible(self, photons: Floats) -> Floats:
        """Of what it adds to each trace. Far more than elsewhere is a molecule that was learnt, as it stayed lit."""
        return photons / (1 + (photons / (_ROUGHEST * self.roughness)) ** 4)


def _learn_grain(channel: StillChannel, frame: int, spots: Floats, tents: Tents, threads: int) -> _Grain:
    source = channel.source
    assert source.length
    served = stretch_of(frame, source.length)
    teachers = np.concatenate([source.read(teacher, teacher + 1) for teacher in served.teachers])
    search = Search(channel.camera, channel.psf, source.frame_shape, bad_pixels=channel.bad_pixels)
    background = search.learn_background(teachers, threads)

    spacing = _PROBE_SPACING * channel.sigma
    grid = np.meshgrid(*(np.arange(spacing, side - spacing, spacing) for side in channel.size))
    probes = np.stack(grid, axis=-1).reshape(-1, 2)
    probes = probes[KDTree(spots).query(probes)[0] > spacing / 2]
    if len(probes) < _FEWEST_PROBES:
        return _Grain(search, background, served.stop, 0)
    image = search.mean_background(teachers, background, threads)
    solve = _solver(channel, _spot_shapes(channel, np.vstack([probes, spots])), tents, np.isnan(image), 0)
    added = solve(image[None])[: len(probes)]
    roughness = _DEVIATION_PER_MEDIAN * float(np.median(np.abs(added)))
    spot_pixels = 4 * math.pi * (channel.sigma / channel.camera.pixel_size) ** 2
    dark_noise = math.sqrt(spot_pixels * np.mean(_variance(channel, 0)))
    return _Grain(search, background, served.stop, roughness if roughness > _SMOOTH * dark_noise else 0)


def _variance(channel: StillChannel, photons: Floats | float) -> Floats:
    """Of each pixel, in a row, that gets these photons beside the background."""
    read_variance = np.broadcast_to(channel.camera.read_variance, (1, *channel.source.frame_shape)).ravel()
    return np.asarray(channel.camera.excess * (max(channel.background, _LEAST_MEAN) + photons) + read_variance)


def _solver(
    channel: StillChannel, spots: sparse.csr_array, tents: Tents, is_unknown: Mask, typical: float
) -> Callable[[Pixels], Floats]:
    """A function from frames to the factors of the spots and the tents, as (shapes, frames).

    The weights are those of spots of half the typical brightness, whatever the frames show. So the result is linear.
    """
    weights = 1 / _variance(channel, typical / 2 * spots.sum(axis=0))
    weights[channel.bad_pixels] = 0
    weights[is_unknown.ravel()] = 0
    weighted = sparse.csr_array((spots.data * weights[spots.indices], spots.indices, spots.indptr), spots.shape)
    image = weights.reshape(is_unknown.shape)
    shared = weighted @ tents.shapes
    curvature = sparse.block_array([[weighted @ spots.T, shared], [shared.T, tents.overlaps(image)]], format="csc")
    ridge = _RIDGE * (curvature.max() or 1) * sparse.eye_array(curvature.shape[0], format="csc")
    factors = splu(curvature + ridge, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})  # as Cholesky would

    def solve(frames: Pixels) -> Floats:
        known = np.nan_to_num(frames) if is_unknown.any() else frames
        under_spots = np.column_stack([weighted @ frame.ravel() for frame in known])
        return np.asarray(factors.solve(np.vstack([under_spots, tents.sums(known * image)])))

    return solve


def _is_spoilt(channel: StillChannel, spots: sparse.csr_array, stretch: Stretch, span: slice) -> Mask:
    """For each spot and frame, whether a pixel that it lights is missing. Hot pixels are only left out."""
    if stretch.is_missing is None:
        return np.zeros((spots.shape[0], span.stop - span.start), bool)
    is_missing = stretch.is_missing[span].reshape(-1, spots.shape[1]).copy()
    is_missing[:, channel.bad_pixels] = False
    return np.asarray((spots > _CORE_SHARE * spots.max()) @ is_missing.T)


def _spot_shapes(channel: StillChannel, points: Floats) -> sparse.csr_array:
    """The share of each point's photons in each pixel of a frame, as (points, pixels)."""
    pixel_size = channel.camera.pixel_size
    rows, columns = channel.source.frame_shape
    reach = math.ceil(_REACH_IN_WIDTHS * channel.sigma / pixel_size)
    box = min(2 * reach + 1, rows), min(2 * reach + 1, columns)
    corners = np.clip((points // pixel_size).astype(np.intp) - reach, 0, [columns - box[1], rows - box[0]])
    pixels = (corners @ [1, columns])[:, None] + np.add.outer(np.arange(box[0]) * columns, np.arange(box[1])).ravel()
    x, y = (points - corners * pixel_size).T
    shares = expected_image(channel.psf, Camera(pixel_size), box, x=x, y=y, photons=1)
    starts = np.arange(len(points) + 1) * pixels.shape[1]
    return sparse.csr_array((shares.ravel(), pixels.ravel(), starts), (len(points), rows * columns))
