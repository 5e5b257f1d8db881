"""The photons of all molecules in each frame, by one sparse least-squares fit with a smooth background."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from punctum.imaging.camera import Camera
from punctum.kinetics.still.channel import STRETCH_FRAMES, StillChannel, Stretch
from punctum.kinetics.still.spots import places_of
from punctum.simulation import expected_image
from punctum.support.types import Floats, Mask

_REACH_IN_WIDTHS = 3.5  # of a spot's box; it holds 99.9% of a Gaussian
_CORE_SHARE = 0.01  # of a spot's peak; a missing pixel that gets less of its light does not spoil it
_KNOT_SPACING = 8  # PSF widths; a background that could bend more sharply would take a part of each spot
_LEAST_MEAN = 0.5  # photons; it keeps the weight of a dark pixel finite
_OWN_REACH = 2  # PSF widths; a spot this near a molecule is that molecule, and one further off is a neighbour
_MOST_SMEAR = 0.3  # PSF widths that the frames of one fit may drift; their ends then lose 0.6% of their photons
_RIDGE = 1e-9  # of the largest curvature; it settles what no pixel shows


def measure_photons(
    channel: StillChannel, drift: Floats | None, place: Callable[[Floats], Floats], spots: pd.DataFrame | None
) -> Floats:
    """Returns (molecules, frames), with NaN where a molecule has left the frame or lies on a missing pixel.

    `place` gives the molecules' positions in this channel for a row of the `drift`. Those of the `spots` that are not
    among the molecules are fitted beside them.
    """
    typical = float(spots["photons"].median()) if spots is not None and len(spots) else 0
    others = {} if spots is None else {stretch: places_of(own) for stretch, own in spots.groupby("stretch")}
    background = _background_shapes(channel)
    parts = []
    for stretch in channel.stretches():
        count = len(stretch.photons)
        shifts = np.zeros((count, 2)) if drift is None else drift[stretch.start : stretch.start + count]
        middle = place(shifts.mean(axis=0))
        seen = others.get(stretch.start // STRETCH_FRAMES, np.empty((0, 2)))
        neighbours = seen[KDTree(middle).query(seen)[0] > _OWN_REACH * channel.sigma]
        pieces = math.ceil(np.hypot(*np.ptp(shifts, axis=0)) / (_MOST_SMEAR * channel.sigma))
        for frames in np.array_split(np.arange(count), np.clip(pieces, 1, count)):
            points = place(shifts[frames].mean(axis=0))
            shapes = _spot_shapes(channel, np.vstack([points, neighbours + np.mean(points - middle, axis=0)]))
            span = slice(frames[0], frames[-1] + 1)
            photons = _solve(channel, shapes, background, stretch.photons[span], typical)[: len(points)]
            photons[_is_spoilt(channel, shapes[: len(points)], stretch, span)] = np.nan
            photons[((points < 0) | (points >= channel.size)).any(axis=1)] = np.nan
            parts.append(photons)
    return np.concatenate(parts, axis=1)


def _solve(
    channel: StillChannel, spots: sparse.csr_array, background: sparse.csr_array, frames: Floats, typical: float
) -> Floats:
    """The factor of each shape in each frame.

    The weights are those of spots of half the typical brightness, whatever the frames show. So the result is linear.
    """
    pixels = frames.reshape(len(frames), -1)
    expected = max(channel.background, _LEAST_MEAN) + typical / 2 * spots.sum(axis=0)
    read_variance = np.broadcast_to(channel.camera.read_variance, (1, *frames.shape[1:])).ravel()
    weights = 1 / (channel.camera.excess * expected + read_variance)
    weights[channel.bad_pixels] = 0
    if (is_unknown := np.isnan(pixels[0])).any():
        weights[is_unknown] = 0
        pixels = np.nan_to_num(pixels)
    shapes = sparse.vstack([spots, background], format="csr")
    weighted = sparse.csr_array((shapes.data * weights[shapes.indices], shapes.indices, shapes.indptr), shapes.shape)
    curvature = weighted @ shapes.T
    ridge = _RIDGE * (curvature.max() or 1) * sparse.eye_array(shapes.shape[0])
    return np.asarray(splu((curvature + ridge).tocsc()).solve(weighted @ pixels.T))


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


def _background_shapes(channel: StillChannel) -> sparse.csr_array:
    """Bilinear tents on a grid of knots, as (knots, pixels)."""
    spacing = _KNOT_SPACING * channel.sigma / channel.camera.pixel_size

    def tents(length: int) -> sparse.csr_array:
        knots = np.linspace(0, length, max(round(length / spacing), 1) + 1)
        return BSpline.design_matrix(np.arange(length) + 0.5, np.pad(knots, 1, "edge"), 1).T

    return sparse.kron(*map(tents, channel.source.frame_shape), format="csr")
