"""The drift of still molecules, from the spots of successive stretches."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from punctum.kinetics.still.channel import STRETCH_FRAMES
from punctum.kinetics.still.spots import gather, places_of
from punctum.support.offsets import commonest_offset
from punctum.support.types import Floats

_LONGEST_JUMP = 15  # PSF widths between two stretches, which is about 2 µm
_LEAST_ERROR = 0.03  # PSF widths; a fit's error is taken as no smaller, since neighbours and the PSF's shape move it
_CLOUD = 0.6  # PSF widths, within which lie the spots of one molecule and few of a neighbour's
_OUTLIER = 3  # errors, at which a spot counts half
_REWEIGHTINGS = 3
_MEMORY = 10  # stretches, whose spots the next is compared with; earlier ones have mostly bleached
_LEAST_MOTION = 4  # the mean square of the shifts over their variance, below which they are noise


def follow_drift(spots: pd.DataFrame, frames: int, sigma: float) -> Floats:
    """How far the sample has moved since the first frame, as (frames, 2) in nm. It is 0 unless the spots show drift."""
    if spots["stretch"].nunique() < 2:
        return np.zeros((frames, 2))
    spots = spots.sort_values("stretch", kind="stable")
    stretches, group = np.unique(spots["stretch"], return_inverse=True)
    places = places_of(spots)
    errors = _errors(spots, sigma)
    bounds = np.cumsum(np.bincount(group))[:-1]
    by_stretch = list(zip(np.split(places, bounds), np.split(errors, bounds), strict=True))

    # The errors of a chain add up, so each stretch is then compared with all the others together.
    rough = _chain(by_stretch, sigma)
    known = gather(places - rough[group], errors**-2, sigma, sigma)
    steps = [_step(own - shift, error, known, sigma) for (own, error), shift in zip(by_stretch, rough, strict=True)]
    shifts = rough + [step for step, _ in steps]
    variances = np.array([variance for _, variance in steps])
    starts = stretches * STRETCH_FRAMES
    times = (starts + np.minimum(starts + STRETCH_FRAMES, frames) - 1) / 2
    return _in_each_frame(times, shifts, variances, frames)


def without_drift(spots: pd.DataFrame, drift: Floats) -> Floats:
    """Where the spots were when the drift was 0."""
    starts = np.arange(0, len(drift), STRETCH_FRAMES)
    means = np.add.reduceat(drift, starts) / np.diff(starts, append=len(drift))[:, None]
    return np.asarray(places_of(spots) - means[spots["stretch"].to_numpy()])


def steady_places(spots: pd.DataFrame, drift: Floats, sigma: float) -> Floats:
    """The places at which the spots gather, when the drift was 0."""
    return gather(without_drift(spots, drift), _errors(spots, sigma) ** -2, _CLOUD * sigma, sigma)[0]


def _errors(spots: pd.DataFrame, sigma: float) -> Floats:
    return np.asarray(np.hypot(spots["error"].to_numpy(float), _LEAST_ERROR * sigma))


def _chain(by_stretch: list[tuple[Floats, Floats]], sigma: float) -> Floats:
    """The shift of each stretch, from the places and errors of its spots and of those just before it."""
    shifts = [np.zeros(2)]
    earlier: list[tuple[Floats, Floats]] = []
    for places, errors in by_stretch:
        if earlier:
            points, weights = (np.concatenate(part) for part in zip(*earlier[-_MEMORY:], strict=True))
            known = gather(points, weights, sigma, sigma)
            shift = shifts[-1] + _jump(places - shifts[-1], known[0], sigma)
            shifts.append(shift + _step(places - shift, errors, known, sigma)[0])
        earlier.append((places - shifts[-1], errors**-2))
    return np.array(shifts)


def _jump(places: Floats, known: Floats, sigma: float) -> Floats:
    """The offset that pairs far more spots than none does, or else 0. On a regular grid, many offsets pair as many."""
    jump = commonest_offset(places, known, _LONGEST_JUMP * sigma, sigma / 2)
    if jump is None:
        return np.zeros(2)
    moved, unmoved = (np.count_nonzero(KDTree(known).query(places - shift)[0] < sigma / 2) for shift in (jump, 0))
    return jump if moved > 2 * unmoved else np.zeros(2)


def _step(places: Floats, errors: Floats, known: tuple[Floats, Floats], sigma: float) -> tuple[Floats, float]:
    """The small offset of spots from the known places, and its variance, which is infinite if none is near one."""
    centres, weights = known
    distances, nearest = KDTree(centres).query(places, distance_upper_bound=sigma)
    is_paired = np.isfinite(distances)
    if not is_paired.any():
        return np.zeros(2), np.inf
    offsets = places[is_paired] - centres[nearest[is_paired]]
    variances = errors[is_paired] ** 2 + 1 / weights[nearest[is_paired]]
    step = np.median(offsets, axis=0)
    for _ in range(_REWEIGHTINGS):
        trust = 1 / (variances + np.sum((offsets - step) ** 2, axis=1) / _OUTLIER**2)
        step = trust @ offsets / trust.sum()
    return step, float(1 / trust.sum())


def _in_each_frame(times: Floats, shifts: Floats, variances: Floats, frames: int) -> Floats:
    """Straight lines between the stretches' middles, which go on for half a stretch at the ends."""
    still = np.average(shifts, axis=0, weights=1 / variances)
    if np.mean((shifts - still) ** 2 / variances[:, None]) < _LEAST_MOTION:
        return np.zeros((frames, 2))
    moments = np.clip(np.arange(frames), times[0] - STRETCH_FRAMES / 2, times[-1] + STRETCH_FRAMES / 2)
    line = np.searchsorted(times[1:-1], moments)
    slopes = np.diff(shifts, axis=0) / np.diff(times)[:, None]
    drift = shifts[line] + slopes[line] * (moments - times[line])[:, None]
    return np.asarray(drift - drift[0])
