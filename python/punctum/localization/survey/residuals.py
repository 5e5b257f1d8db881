"""What the background and the fitted emitters leave of a sample's frames."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum.localization.detections import Detections
from punctum.localization.search import Search
from punctum.localization.survey.fitted_sample import FittedSample
from punctum.localization.survey.sample import image_medians, readable

Images = NDArray[np.float32]

_BRIGHTEST = 4  # times the median spot; a brighter one is a bead or an aggregate, and says nothing of the molecules
_LEAST_PHOTONS = 0.5  # it keeps the weight of a dark pixel finite


@dataclass(frozen=True, kw_only=True)
class Residuals:
    """All are in photons, for the frames that were fitted."""

    search: Search
    spots: Detections
    """The good fits of ordinary brightness, with their frames numbered as these images are."""
    light: Images
    """The emitters' light alone."""
    residual: Images
    """NaN where a pixel holds no measurement."""
    variance: Images
    """What the camera predicts."""
    noise_share: float
    """About this share of a frame's own noise is part of the background, and so is missing from the residual."""

    @classmethod
    def of(cls, fitted: FittedSample) -> "Residuals":
        search, camera = fitted.search, fitted.search.camera
        counts = readable(fitted.sample.frames[:: fitted.step], camera.saturation)
        counts.reshape(len(counts), -1)[:, search.bad_pixels] = np.nan
        emitters = replace(fitted.emitters, frame=fitted.emitters.frame // fitted.step)
        light = emitters.light(counts.shape)
        expected = fitted.background(0, len(fitted.sample.frames), fitted.step)
        expected += light
        residual = (counts - np.float32(camera.dark_counts)) * np.float32(camera.photons_per_count) - expected
        level = np.maximum(image_medians(residual[:, ::3, ::3]), 0)[:, None, None]  # each fit adds it to the background
        residual -= level
        expected += level
        variance = np.maximum(expected, _LEAST_PHOTONS, out=expected)
        variance *= camera.excess
        variance += np.float32(camera.read_variance)
        spots = emitters.only(_core.Status.ok)
        if len(spots.frame):
            spots = spots.where(spots.value("photons") < _BRIGHTEST * np.median(spots.value("photons")))
        share = max(background.noise_share for background in fitted.backgrounds.backgrounds)
        return cls(search=search, spots=spots, light=light, residual=residual, variance=variance, noise_share=share)

    def spots_inside(self, reach: int, most: int) -> Detections:
        """At most so many of the spots, from all over the sample, whose box of this reach lies within the frame."""
        rows, columns = self.search.frame_shape
        x, y = self.spots.x, self.spots.y
        inside = np.flatnonzero((x >= reach) & (x < columns - reach) & (y >= reach) & (y < rows - reach))
        chosen = np.zeros(len(x), bool)
        chosen[inside[:: len(inside) // most + 1]] = True
        return self.spots.where(chosen)


def boxes_around(images: Images, spots: Detections, reach: int) -> Images:
    """The pixels around the one that each spot lies in."""
    side = 2 * reach + 1
    windows = np.lib.stride_tricks.sliding_window_view(images, (side, side), axis=(1, 2))
    return np.asarray(windows[spots.frame, spots.y.astype(int) - reach, spots.x.astype(int) - reach])
