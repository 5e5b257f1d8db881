"""The drift of beads that stay lit."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from punctum.drift.curves import Estimate, Smoother, UndeterminedError
from punctum.errors import InputError
from punctum.support.checks import numbers
from punctum.support.types import Floats
from punctum.tables.blinks import FURTHEST, link_by_distance
from punctum.tables.points import Points

_MOST_BINS = 16384
_MOST_BEADS = 200
_LONGEST_GAP = 5  # frames within a track; tracks are joined across longer ones
_FEWEST_DETECTIONS = 10
_WANDER = 60.0  # nm from its place, once the drift is out, within which a localization is a bead's
_NEAR = 1000.0  # nm between a position that is given and its bead's track

Rows = NDArray[np.intp]


def from_fiducials(points: Points, span: int, fiducials: bool | ArrayLike, max_jump: float) -> Estimate:
    beads = _find_beads(points, span, max_jump)
    if not isinstance(fiducials, bool | np.bool_):
        beads = _nearest(points, beads, np.atleast_2d(numbers("fiducials", fiducials)))
    if not beads:
        raise UndeterminedError("no bead is lit for a quarter of the recording")
    bins = min(span, _MOST_BINS)
    when = (2 * points.frames + 1) * bins // (2 * span)

    def follow(position: Floats) -> tuple[Floats, Floats, Floats]:
        return _follow([position[rows] for rows in beads], [when[rows] for rows in beads], bins)

    steady = [position - follow(position)[0][np.maximum(when, 0)] for position in points.positions[:2]]
    beads = _complete(points, beads, *steady)
    curves = list(map(follow, points.positions))
    drift, error, scatter = zip(*curves, strict=True)
    found = [
        {
            "x": float(points.positions[0][rows].mean()),
            "y": float(points.positions[1][rows].mean()),
            "detections": len(rows),
            "scatter": float(np.sqrt((x**2 + y**2) / 2)),
        }
        for rows, x, y in zip(beads, *scatter[:2], strict=True)
    ]
    return Estimate(np.array(drift), np.array(error), {"fiducials": found})


def _find_beads(points: Points, span: int, max_jump: float) -> list[Rows]:
    """Each bead's rows, in order of time: long tracks, joined where one begins near the end of another."""
    links = link_by_distance(points, FURTHEST / 2, _LONGEST_GAP)
    frames, (x, y), channel = points.frames, points.positions[:2], points.channels[0]
    lit = int(np.count_nonzero(np.bincount(frames + 1)[1:]))
    steady = 2 * links.detections > frames[links.last_row] - frames[links.first_row]
    long = np.flatnonzero(steady & (links.detections >= max(_FEWEST_DETECTIONS, min(lit // 20, 100))))
    long = np.sort(long[np.argsort(-links.detections[long], kind="stable")[: 50 * _MOST_BEADS]])
    members = np.flatnonzero(np.isin(links.blink, long))
    members = members[np.argsort(links.blink[members], kind="stable")]
    tracks = np.split(links.row[members].astype(np.intp), np.cumsum(links.detections[long]))[:-1]

    beads: list[list[Rows]] = []
    ends = np.zeros(len(tracks), np.intp)
    for track in tracks:
        first, last = track[0], ends[: len(beads)]
        free = (frames[last] <= frames[first] + _LONGEST_GAP) & (channel[last] == channel[first])
        distance = np.where(free, np.hypot(x[last] - x[first], y[last] - y[first]), np.inf)
        bead = int(distance.argmin()) if distance.min(initial=np.inf) < max_jump else len(beads)
        if bead == len(beads):
            beads.append([])
        beads[bead].append(track)
        ends[bead] = track[-1]
    # A busy structure also leaves tracks, but no long one.
    beads = [bead for bead in beads if max(map(len, bead)) >= min(lit / 4, 500)]
    return [rows for rows in map(np.concatenate, beads) if len(rows) >= lit / 4][:_MOST_BEADS]


def _complete(points: Points, beads: list[Rows], x: Floats, y: Floats) -> list[Rows]:
    """Adds the frames in which a bead flickered too much to leave a long track. x and y are free of drift."""
    frames, channel = points.frames, points.channels[0]
    order = np.argsort(x)
    ordered, complete = x[order], []
    for rows in beads:
        x0, y0 = np.median(x[rows]), np.median(y[rows])
        near = order[slice(*np.searchsorted(ordered, [x0 - _WANDER, x0 + _WANDER]))]
        near = near[(abs(y[near] - y0) < _WANDER) & (channel[near] == channel[rows[0]]) & (frames[near] >= 0)]
        near = near[np.lexsort([np.hypot(x[near] - x0, y[near] - y0), frames[near]])]
        seen, first = np.unique(frames[near], return_index=True)
        often = np.searchsorted(seen, seen + 100) - np.searchsorted(seen, seen - 100) >= 30  # unlike a passing blink
        both = np.concatenate([rows, near[first[often]]])
        complete.append(both[np.unique(frames[both], return_index=True)[1]])
    return complete


def _nearest(points: Points, beads: list[Rows], places: Floats) -> list[Rows]:
    if places.ndim != 2 or places.shape[1] != 2 or not len(places):
        raise InputError(f"fiducials has the shape {places.shape}, but must be True or a list of (x, y) in nm")
    chosen = set()
    for x, y in places:
        distances = [np.hypot(points.positions[0][rows] - x, points.positions[1][rows] - y).min() for rows in beads]
        if min(distances, default=np.inf) > _NEAR:
            raise InputError(
                f"fiducials holds ({x:g}, {y:g}), but no bead within {_NEAR:g} nm of it "
                "is lit for a quarter of the recording"
            )
        chosen.add(int(np.argmin(distances)))
    return [beads[index] for index in sorted(chosen)]


def _follow(tracks: list[Floats], times: list[NDArray[np.int64]], bins: int) -> tuple[Floats, Floats, Floats]:
    """Along one axis: the curve, its standard error, and each bead's scatter about it.

    Each bead has a place of its own, so that the curve does not jump when one goes dark. A bead counts by its
    scatter, which discounts a loose one, and a point far off the curve counts less.
    """
    known = [np.isfinite(track) for track in tracks]
    tracks = [np.where(good, track, 0) for track, good in zip(tracks, known, strict=True)]
    steps = [np.diff(track[good]) for track, good in zip(tracks, known, strict=True)]
    noise = np.array([max(np.median(abs(step)) / 0.954, 1e-3) if len(step) else np.inf for step in steps])
    if np.isinf(noise).all():
        return np.zeros(bins), np.full(bins, np.inf), noise
    scatter, trust = noise, [good.astype(float) for good in known]
    for _ in range(4):
        weights = np.array([np.bincount(time, share, bins) for time, share in zip(times, trust, strict=True)])
        sums = np.array(
            [np.bincount(time, share * track, bins) for time, share, track in zip(times, trust, tracks, strict=True)]
        )
        weights, sums = weights / scatter[:, None] ** 2, sums / scatter[:, None] ** 2
        total = weights.sum(axis=0)
        shares = weights / np.maximum(total, 1e-300)
        own = sums.sum(axis=1) / np.maximum(
            weights.sum(axis=1), 1e-300
        )  # all that places a bead which overlaps no other
        sums -= own[:, None] * weights
        coupling = np.diag(weights.sum(axis=1)) - shares @ weights.T
        offsets = np.linalg.solve(coupling + 1e-9 * total.sum() * np.eye(len(own)), -shares @ sums.sum(axis=0))
        readings = (sums.sum(axis=0) - offsets @ weights) / np.maximum(total, 1e-300)
        smoother, moves = Smoother.best(readings, total)
        curve = smoother(readings)
        residuals = [
            track - place - curve[time] for track, place, time in zip(tracks, own + offsets, times, strict=True)
        ]
        middle = [
            np.median(abs(residual[good])) if good.any() else np.inf
            for residual, good in zip(residuals, known, strict=True)
        ]
        scatter = np.maximum(np.array(middle) / 0.6745, noise)
        trust = [
            good / (1 + (residual / (4 * width)) ** 4)
            for good, residual, width in zip(known, residuals, scatter, strict=True)
        ]
    return curve * moves, np.sqrt(smoother.variance()), scatter
