"""The drift of beads that stay lit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum.drift.curves import TINY, DriftEstimate, Smoother, UndeterminedError
from punctum.errors import Argument, InputError
from punctum.support.checks import numbers
from punctum.support.types import Floats, Indices
from punctum.tables.blinks import FURTHEST, link_by_distance
from punctum.tables.points import Points
from punctum.tables.record import FiducialRecord

_MOST_BINS = 16384  # of time; with the next, bounds the memory
_MOST_BEADS = 200
_MOST_TRACKS = 50 * _MOST_BEADS  # the longest are kept

_LONGEST_GAP = 5  # frames within a track; tracks are joined across longer ones
_TRACKS_PER_RECORDING = 20  # a track must last such a part of the recording, within the next two limits
_FEWEST_DETECTIONS = 10
_AMPLE_DETECTIONS = 100
_UNMISTAKABLE_TRACK = 500  # detections; no blink lasts as long
_WANDER = 60.0  # nm from its place, once the drift is out, within which a localization is a bead's
_FLICKER_REACH = 100  # frames to either side, in which a bead must be seen...
_FLICKER_DETECTIONS = 30  # ...so often, which a passing blink is not
_NEAR = 1000.0  # nm between a position that is given and its bead's track

_MEDIAN_RESIDUAL = 0.6745  # the median absolute value of Gaussian noise, in standard deviations
_MEDIAN_STEP = 0.954  # the same for the difference of two values
_LEAST_NOISE = 1e-3  # nm; keeps the weight of a noiseless track finite
_OUTLIER = 4  # scatters from the curve, at which a point counts half
_REWEIGHTINGS = 4


class _AxisFit(NamedTuple):
    """Along one axis: the drift and its standard error in each bin, and each bead's scatter about it."""

    drift: Floats
    error: Floats
    scatter: Floats


def from_fiducials(points: Points, fiducials: bool | ArrayLike, max_jump: float) -> DriftEstimate:
    """Follows all beads if `fiducials` is True, and else those at the places that it lists."""
    beads = _find_beads(points, max_jump)
    if not isinstance(fiducials, bool | np.bool_):
        beads = _nearest(points, beads, np.atleast_2d(numbers("fiducials", fiducials)))
    if not beads:
        raise UndeterminedError("no bead is lit for a quarter of the recording")
    bins = min(points.frame_span, _MOST_BINS)
    bin_of_row = (2 * points.frames + 1) * bins // (2 * points.frame_span)

    def follow(beads: list[Indices], position: Floats) -> _AxisFit:
        return _follow([position[rows] for rows in beads], [bin_of_row[rows] for rows in beads], bins)

    x, y = points.positions[:2]
    corrected_x = x - follow(beads, x).drift[np.maximum(bin_of_row, 0)]
    corrected_y = y - follow(beads, y).drift[np.maximum(bin_of_row, 0)]
    beads = _complete(points, beads, corrected_x, corrected_y)

    fits = [follow(beads, position) for position in points.positions]
    records = [
        FiducialRecord(
            x=float(x[rows].mean()),
            y=float(y[rows].mean()),
            detections=len(rows),
            scatter=float(np.sqrt((x_scatter**2 + y_scatter**2) / 2)),
        )
        for rows, x_scatter, y_scatter in zip(beads, fits[0].scatter, fits[1].scatter, strict=True)
    ]
    return DriftEstimate(
        drift=np.array([fit.drift for fit in fits]),
        error=np.array([fit.error for fit in fits]),
        details={"fiducials": records},
    )


def _find_beads(points: Points, max_jump: float) -> list[Indices]:
    """The rows, in order of time, of each bead that is lit for a quarter of the frames that have any rows."""
    used_frames = int(np.count_nonzero(np.bincount(points.frames + 1)[1:]))
    quarter = used_frames / 4
    chains = _chain_tracks(points, _long_tracks(points, used_frames), max_jump)
    # A busy structure also leaves tracks, but no long one.
    beads = [np.concatenate(tracks) for tracks in chains if max(map(len, tracks)) >= min(quarter, _UNMISTAKABLE_TRACK)]
    return [rows for rows in beads if len(rows) >= quarter][:_MOST_BEADS]


def _long_tracks(points: Points, used_frames: int) -> list[Indices]:
    """The rows of each track that is long, and lit in over half of its frames."""
    links = link_by_distance(points, FURTHEST / 2, _LONGEST_GAP)
    duration = points.frames[links.last_row] - points.frames[links.first_row]
    shortest = max(_FEWEST_DETECTIONS, min(used_frames // _TRACKS_PER_RECORDING, _AMPLE_DETECTIONS))
    chosen = np.flatnonzero((2 * links.detections > duration) & (links.detections >= shortest))
    longest_first = np.argsort(-links.detections[chosen], kind="stable")
    chosen = np.sort(chosen[longest_first[:_MOST_TRACKS]])
    members = np.flatnonzero(np.isin(links.blink, chosen))
    members = members[np.argsort(links.blink[members], kind="stable")]
    return np.split(links.row[members].astype(np.intp), np.cumsum(links.detections[chosen]))[:-1]


def _chain_tracks(points: Points, tracks: list[Indices], max_jump: float) -> list[list[Indices]]:
    """Joins each track to the chain that ended nearest to its beginning, if that is within `max_jump`."""
    frames = points.frames
    channel = points.channel_codes
    x, y = points.positions[:2]
    chains: list[list[Indices]] = []
    last_rows = np.zeros(len(tracks), np.intp)
    for track in tracks:
        first = track[0]
        last = last_rows[: len(chains)]
        has_ended = (frames[last] <= frames[first] + _LONGEST_GAP) & (channel[last] == channel[first])
        distance = np.where(has_ended, np.hypot(x[last] - x[first], y[last] - y[first]), np.inf)
        if distance.min(initial=np.inf) < max_jump:
            chain = int(distance.argmin())
        else:
            chain = len(chains)
            chains.append([])
        chains[chain].append(track)
        last_rows[chain] = track[-1]
    return chains


def _complete(points: Points, beads: list[Indices], x: Floats, y: Floats) -> list[Indices]:
    """Adds the frames in which a bead flickered too much to leave a long track. x and y are free of drift."""
    frames = points.frames
    channel = points.channel_codes
    order = np.argsort(x)
    sorted_x = x[order]
    completed = []
    for rows in beads:
        x0 = np.median(x[rows])
        y0 = np.median(y[rows])
        start, stop = np.searchsorted(sorted_x, [x0 - _WANDER, x0 + _WANDER])
        near = order[start:stop]
        near = near[(abs(y[near] - y0) < _WANDER) & (channel[near] == channel[rows[0]]) & (frames[near] >= 0)]
        near = near[np.lexsort([np.hypot(x[near] - x0, y[near] - y0), frames[near]])]
        lit_frames, nearest = np.unique(frames[near], return_index=True)
        lit_until = np.searchsorted(lit_frames, lit_frames + _FLICKER_REACH)
        lit_since = np.searchsorted(lit_frames, lit_frames - _FLICKER_REACH)
        is_frequent = lit_until - lit_since >= _FLICKER_DETECTIONS
        candidates = np.concatenate([rows, near[nearest[is_frequent]]])
        _, first_in_frame = np.unique(frames[candidates], return_index=True)
        completed.append(candidates[first_in_frame])
    return completed


def _nearest(points: Points, beads: list[Indices], places: Floats) -> list[Indices]:
    """The beads whose tracks pass nearest to the places that the user gave."""
    if places.ndim != 2 or places.shape[1] != 2 or not len(places):
        raise InputError(
            Argument("fiducials"), f" has the shape {places.shape}, but must be True or a list of (x, y) in nm"
        )
    x, y = points.positions[:2]
    chosen = set()
    for x0, y0 in places:
        distances = [np.hypot(x[rows] - x0, y[rows] - y0).min() for rows in beads]
        if min(distances, default=np.inf) > _NEAR:
            raise InputError(
                f"a fiducial is given at ({x0:g}, {y0:g}), but no bead within {_NEAR:g} nm of it "
                "is lit for a quarter of the recording"
            )
        chosen.add(int(np.argmin(distances)))
    return [beads[index] for index in sorted(chosen)]


def _follow(tracks: list[Floats], track_bins: list[NDArray[np.int64]], bins: int) -> _AxisFit:
    """Fits one curve to the beads' positions along an axis. `track_bins` has the bin of time of each position.

    Each bead has a place of its own, so that the curve does not jump when one goes dark. A bead counts by its
    scatter, which discounts a loose one, and a point far off the curve counts less.
    """
    is_known = [np.isfinite(track) for track in tracks]
    steps = [np.diff(track[known]) for track, known in zip(tracks, is_known, strict=True)]
    noise = np.array([max(_median_size(step) / _MEDIAN_STEP, _LEAST_NOISE) for step in steps])
    if np.isinf(noise).all():
        return _AxisFit(drift=np.zeros(bins), error=np.full(bins, np.inf), scatter=noise)

    tracks = [np.where(known, track, 0) for track, known in zip(tracks, is_known, strict=True)]
    trust = [known.astype(float) for known in is_known]
    scatter = noise.copy()
    weights = np.empty((len(tracks), bins))
    sums = np.empty((len(tracks), bins))
    for _ in range(_REWEIGHTINGS):
        for bead, track in enumerate(tracks):
            weights[bead] = np.bincount(track_bins[bead], trust[bead], bins)
            sums[bead] = np.bincount(track_bins[bead], trust[bead] * track, bins)
        variance = scatter[:, None] ** 2
        places, readings, total_weights = _pool(sums / variance, weights / variance)
        smoother, has_drift = Smoother.best(readings, total_weights)
        curve = smoother(readings)
        for bead, track in enumerate(tracks):
            residual = track - places[bead] - curve[track_bins[bead]]
            scatter[bead] = max(_median_size(residual[is_known[bead]]) / _MEDIAN_RESIDUAL, noise[bead])
            trust[bead] = is_known[bead] / (1 + (residual / (_OUTLIER * scatter[bead])) ** 4)
    return _AxisFit(drift=curve if has_drift else 0 * curve, error=np.sqrt(smoother.variance()), scatter=scatter)


def _median_size(values: Floats) -> float:
    """The median absolute value, or infinity if there are no values."""
    return float(np.median(abs(values))) if len(values) else np.inf


def _pool(sums: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each bead's place, each bin's reading of the drift, and its weight, by least squares.

    `sums` and `weights` are the weighted sum of the positions and the sum of their weights, ``[bead, bin]``.
    """
    bin_weights = weights.sum(axis=0)
    bead_weights = weights.sum(axis=1)
    means = sums.sum(axis=1) / np.maximum(bead_weights, TINY)
    centred = (sums - means[:, None] * weights).sum(axis=0)
    shares = weights / np.maximum(bin_weights, TINY)
    coupling = np.diag(bead_weights) - shares @ weights.T
    ridge = 1e-9 * bin_weights.sum() * np.eye(len(means))  # a bead that overlaps no other stays at its mean
    offsets = np.linalg.solve(coupling + ridge, -shares @ centred)
    readings = (centred - offsets @ weights) / np.maximum(bin_weights, TINY)
    return means + offsets, readings, bin_weights
