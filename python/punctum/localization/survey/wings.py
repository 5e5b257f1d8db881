"""The light of a real PSF that a Gaussian does not hold."""

from dataclasses import replace

import numpy as np

from punctum.localization.detections import Detections
from punctum.localization.survey.residuals import Residuals, boxes_around
from punctum.support.types import Floats

# In widths. Between these radii, the light of any pupil falls as the inverse cube of the distance, rings aside.
_CORE_RADIUS = 3.5
_OUTER_RADIUS = 8
_MOST_SPOTS = 1500
_PARTS = 10  # of the spots; their disagreement gives the error
_FEWEST_SPOTS = 3 * _PARTS
_LEAST_ERRORS = 3
_WILD = 5  # times the median distance from the line, as for a false spot on a background that is not known
_LARGEST_SHARE = 0.5  # no PSF in focus has more of its light outside its core, so more is no PSF's


def measure_wings(residuals: Residuals, width: float) -> float:
    """The share of an emitter's photons that its fit misses, or 0 if that does not stand out. `width` is in pixels.

    The residuals around the spots are averaged. Those near the core are summed, and those farther out are followed to
    infinity along the inverse cube. A level that they all share is background.
    """
    reach = int(np.ceil(_OUTER_RADIUS * width))
    if min(residuals.search.frame_shape) <= 2 * reach:
        return 0
    spots = residuals.spots_inside(reach, _MOST_SPOTS)
    if len(spots.frame) < _FEWEST_SPOTS:
        return 0
    steps = np.arange(-reach, reach + 1)
    radius = np.hypot(steps[:, None], steps).ravel()
    is_core = radius < _CORE_RADIUS * width
    is_outer = ~is_core & (radius <= reach)
    # The outer pixels give the tail's strength and the level. The answer is linear in them, so each has a weight.
    tail, level = np.linalg.pinv(np.column_stack([radius[is_outer] ** -3.0, np.ones(is_outer.sum())]))
    core_radius = np.sqrt(is_core.sum() / np.pi)
    weights = is_core.astype(np.float32)
    weights[is_outer] = 2 * np.pi / core_radius * tail - is_core.sum() * level

    def missed_around(places: Detections) -> Floats:
        return np.asarray(boxes_around(residuals.residual, places, reach).reshape(len(places.frame), -1) @ weights)

    # What the background leaves, and the wings of neighbours, are also there where other frames have their spots.
    shift = len(spots.frame) // 3
    in_other_frames = missed_around(replace(spots, frame=np.roll(spots.frame, shift)))
    missed = missed_around(spots) - np.roll(in_other_frames, -shift)
    is_whole = np.isfinite(missed)
    missed, photons = missed[is_whole], spots.value("photons")[is_whole]
    if len(missed) < _FEWEST_SPOTS:
        return 0
    distance = np.abs(missed - photons * np.median(missed / photons))
    is_usual = distance <= _WILD * np.median(distance)
    missed, photons = missed[is_usual], photons[is_usual]
    # Bright spots count for more, as in a straight line through the origin. A stray bright object spoils one part only.
    ratios = [
        np.dot(some_missed, some_photons) / np.dot(some_photons, some_photons)
        for some_missed, some_photons in zip(
            np.array_split(missed, _PARTS), np.array_split(photons, _PARTS), strict=True
        )
    ]
    ratio = float(np.median(ratios))
    error = float(np.std(ratios, ddof=1)) / np.sqrt(_PARTS)
    share = ratio / (1 + max(ratio, 0))
    return share if ratio > _LEAST_ERRORS * error and share < _LARGEST_SHARE else 0
