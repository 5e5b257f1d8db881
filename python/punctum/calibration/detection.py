"""Where the beads of a stack lie, how far their light reaches, and which of them stand alone."""

import math
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from punctum.imaging.camera import Camera
from punctum.support.filters import Image
from punctum.support.robust import median
from punctum.support.types import Floats, Pixels

LONGEST_REACH = 25
"""By default, a bead's box reaches at most so many pixels from its middle."""

_NOISE_PER_STEP = 1.05  # Gaussian noise's sigma over the median absolute difference of two of its values
_SCALES = 1.4 * math.sqrt(2) ** np.arange(7)  # pixels of blur, from a focused spot to a tetrapod
_FILTERED_NOISE = 0.19  # what the difference of Gaussians leaves of white noise, at a scale of one pixel
_LEAST_SIGMAS = 8  # of that noise
_LEAST_HEIGHT = 0.01  # of the brightest bead's, so that a noiseless stack has no beads in its ripples
_FAINT = 0.1  # of another bead's brightness
_ADJACENT = 1.5  # pixels, which takes in the diagonal

# The rest is empirical, and holds for the PSFs from an astigmatic one to a tetrapod.
_JUDGED_SLICES = 20  # at least, to see whether a peak keeps still
_STILL_SHARE = 0.3  # of the scale, by which it may move...
_STILL_PIXELS = 0.7  # ...besides half a pixel's diagonal
_PROFILED_BEADS = 20
_PROFILED_HEIGHT = 0.3  # of the brightest bead's
_BACKGROUND_QUANTILE = 0.3  # of the pixels around a bead
_CORE_LEVEL = 0.3  # of the brightest ring's light
_FADED_LEVEL = 0.03
_SMALLEST_CORE = 3  # pixels


def noise_along(images: Image, axis: int) -> float:
    """The standard deviation of the noise, from the differences along an axis on which the signal is smooth."""
    return _NOISE_PER_STEP * median(np.abs(np.diff(images, axis=axis)))


class BeadField:
    """The beads of one stack, brightest first, as they show in its mean over z. `places` are rows and columns."""

    def __init__(self, counts: Pixels, camera: Camera) -> None:
        with np.errstate(invalid="ignore"):
            self.mean = camera.to_photons(counts.mean(axis=0, dtype=np.float64))
        image = self.mean.copy()
        is_known = np.isfinite(image)
        image[~is_known] = np.median(image[is_known]) if is_known.any() else 0
        noise = noise_along(image, axis=1) if image.shape[1] > 1 else np.inf
        self.image = ndimage.median_filter(image, 3)  # hot pixels are no beads

        # The blur is widened until it joins a bead's lobes into one peak.
        for scale in _SCALES:
            response = ndimage.gaussian_filter(self.image, scale) - ndimage.gaussian_filter(self.image, 2 * scale)
            brightest = np.unravel_index(np.argmax(response), response.shape)
            if _keeps_still(counts, brightest, scale):
                break
        rounding = 1e-9 * np.abs(image).max()
        threshold = max(_LEAST_SIGMAS * _FILTERED_NOISE * noise / scale, _LEAST_HEIGHT * response.max(), rounding)
        places = np.argwhere((response == ndimage.maximum_filter(response, 3)) & (response > threshold))
        places = places[np.argsort(-response[tuple(places.T)], kind="stable")]
        twins = KDTree(places).query_pairs(_ADJACENT, output_type="ndarray")  # a bead between pixels peaks in both
        self.places = np.delete(places, twins[:, 1], axis=0)
        self.heights = response[tuple(self.places.T)]

    def ring_profiles(self) -> list[Floats]:
        """The light in each ring around each of the brightest beads."""
        if not len(self.places):
            return []
        is_bright = self.heights > _PROFILED_HEIGHT * self.heights[0]
        return [self._ring_profile(row, column) for row, column in self.places[is_bright][:_PROFILED_BEADS]]

    def _ring_profile(self, row: int, column: int) -> Floats:
        reach = 2 * LONGEST_REACH  # most of so wide a square is background
        top = max(row - reach, 0)
        left = max(column - reach, 0)
        part = self.image[top : row + reach, left : column + reach]
        y, x = np.indices(part.shape)
        ring = np.rint(np.hypot(y + top - row, x + left - column)).astype(int).ravel()
        light = np.bincount(ring, part.ravel() - np.quantile(part, _BACKGROUND_QUANTILE), LONGEST_REACH + 1)
        pixels = np.maximum(np.bincount(ring, minlength=len(light)), 1)
        level = (light / pixels)[: LONGEST_REACH + 1]
        return np.asarray(level * np.arange(len(level)) / (np.abs(level).max() + 1e-300))

    def verdicts(self, reach: int, spread: float) -> list[str]:
        """Each bead's status, if its box reaches `reach` pixels from its middle, and its light `spread` pixels."""
        if not len(self.places):
            return []
        status = np.full(len(self.places), "ok", object)
        pairs = KDTree(self.places).query_pairs(reach + spread, output_type="ndarray")
        for own, other in (pairs.T, pairs.T[::-1]):
            status[own[self.heights[other] > _FAINT * self.heights[own]]] = "crowded"
        is_outside = (self.places < reach) | (self.places >= np.subtract(self.image.shape, reach))
        status[is_outside.any(axis=1)] = "border"
        typical = np.median(self.heights[self.heights > _FAINT * self.heights[0]])
        status[self.heights < _FAINT * typical] = "dim"
        return list(status)


def _keeps_still(counts: Pixels, place: Any, scale: float) -> bool:
    """Whether, blurred by `scale`, the peak near `place` keeps still through z. A bead does, and its lobes do not."""
    row, column = place
    reach = math.ceil(2 * scale + 2)
    top = max(row - 2 * reach, 0)
    left = max(column - 2 * reach, 0)
    stride = max(len(counts) // _JUDGED_SLICES, 1)
    part = counts[::stride, top : row + 2 * reach + 1, left : column + 2 * reach + 1]
    blurred = ndimage.gaussian_filter(np.nan_to_num(part.astype(np.float64), posinf=0, neginf=0), (0, scale, scale))
    y, x = np.indices(part.shape[1:])
    distance = np.hypot(y + top - row, x + left - column)
    is_near = distance <= reach
    peak_distances = distance[is_near][np.argmax(blurred[:, is_near], axis=1)]
    return bool(np.median(peak_distances) <= _STILL_SHARE * scale + _STILL_PIXELS)


def light_radii(rings: Floats) -> tuple[int, int]:
    """Where the light in a ring has fallen to a third of its peak, and where it has faded or meets a neighbour's."""
    beyond_core = np.flatnonzero(rings < _CORE_LEVEL * np.maximum.accumulate(rings))
    core = int(beyond_core[0]) if len(beyond_core) else LONGEST_REACH // 2
    core = max(core, _SMALLEST_CORE)
    faint = _FADED_LEVEL * rings[: core + 1].max()
    has_faded = rings[core:-1] < faint
    rises_again = np.diff(rings[core:]) > faint
    return core, core + int(np.argmax(np.append(has_faded | rises_again, True)))
