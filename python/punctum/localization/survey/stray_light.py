"""How much the light that no model holds adds to the errors.

Such light comes from the wings of neighbours, and from emitters too faint or too far out of focus to be found. It pulls
on a fit's position, where it cannot be seen. But it also tilts the background and stretches the spot, which are not
fitted, and so it shows in the residuals.
"""

import math
from dataclasses import dataclass

import numpy as np

from punctum import _core
from punctum.localization.detections import Detections
from punctum.localization.survey.residuals import Images, Residuals, boxes_around
from punctum.localization.survey.sample import image_medians
from punctum.support.types import Floats

_MOST_PIXELS = 400_000  # in all the boxes
_MOST_SPOTS = 3000  # the errors are then known to 2%
_FEWEST_SPOTS = 30
_TILT_RADIUS = 5  # widths; a slope farther from a spot hardly moves it
_DIRECTIONS = 6  # in which the stretch is tried
_CLIP = 1.5  # standard deviations; the few wild rows must not set the error of all
_WILD = 4  # times the median size of the scores
_CLIP_ROUNDS = 20
_CLIPPED_EFFICIENCY = 0.5  # of the clipped variance, beside the plain one, for normal values
_LEAST_ERRORS = 3


@dataclass(frozen=True, kw_only=True)
class StrayLight:
    """What it adds to the variance of a position, as shares of the variance that the noise gives."""

    by_tilts: tuple[float, float] = (0, 0)
    """By the slopes that it gives the background along x and y. They differ where a sensor has stripes."""
    by_stretch: float = 0
    """By its finer structure, which moves a spot as much as it stretches it."""
    error: float = math.inf
    """The standard error of either."""

    @property
    def by_tilt(self) -> float:
        return sum(self.by_tilts) / 2

    def error_factor(self, parameter: str | None = None) -> float:
        """By how much a parameter's errors are too small. It is exactly 1 unless the residuals plainly say more."""
        if not self.by_tilt + self.by_stretch > _LEAST_ERRORS * self.error:
            return 1
        by_axis: dict[str | None, float] = dict(zip("xy", self.by_tilts, strict=True))
        return math.sqrt(1 + by_axis.get(parameter, self.by_tilt) + self.by_stretch)

    def is_stretched(self, times_the_tilt: float) -> bool:
        """Whether the spots are plainly stretched in all directions, and by more than this many times the tilt."""
        return self.by_stretch > times_the_tilt * self.by_tilt + _LEAST_ERRORS * self.error


def measure_stray_light(residuals: Residuals) -> StrayLight:
    reach = residuals.search.reach
    side = 2 * reach + 1
    if min(residuals.search.frame_shape) < side:
        return StrayLight()
    spots = residuals.spots_inside(reach, min(_MOST_PIXELS // side**2, _MOST_SPOTS))
    if len(spots.frame) < _FEWEST_SPOTS:
        return StrayLight()
    columns = _weighted_columns(residuals, spots)
    is_whole = np.asarray(np.isfinite(columns).all(axis=(1, 2)))
    columns = columns[is_whole]
    if len(columns) < _FEWEST_SPOTS or side**2 < columns.shape[-1]:
        return StrayLight()

    # The triangular factor holds the residual's part along each column that the columns before it do not explain.
    factor = np.asarray(np.linalg.qr(columns, mode="r"), np.float64)
    fitted = len(spots.model.names)
    diagonal = np.diagonal(factor, axis1=1, axis2=2)[:, fitted:-1]
    scores = factor[:, fitted:-1, -1] * np.sign(diagonal)
    scores = _centred(scores, np.abs(diagonal[:, 2]), spots.where(is_whole))
    tilts, stretches = scores[:, :2], scores[:, 2:]

    # How much of a tilt's variance passes into x.
    inverse = np.linalg.pinv(factor[:: len(factor) // _FEWEST_SPOTS, : fitted + 2, : fitted + 2])
    coupling = np.median(np.sum(inverse[:, 0, fitted:] ** 2, axis=1) / np.sum(inverse[:, 0, :fitted] ** 2, axis=1))
    # Astigmatism stretches a spot with its depth, but along fixed axes, and does not move it. So the least counts,
    # unless the fit has z. Then it has taken up the stretch along those axes, and the greatest counts.
    angles = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
    by_direction = _clipped_variance(stretches @ [np.cos(angles), np.sin(angles)])
    stretch = by_direction.max() if "z" in spots.model.names else by_direction.min()
    along_x, along_y = coupling * np.maximum(_clipped_variance(tilts) - 1, 0)
    return StrayLight(
        by_tilts=(float(along_x), float(along_y)),
        by_stretch=float(max(stretch - 1, 0)),
        error=math.sqrt(2 / _CLIPPED_EFFICIENCY / stretches.size),
    )


def _weighted_columns(residuals: Residuals, spots: Detections) -> Images:
    """For each spot and pixel: the model's gradients, two tilts, two stretches and the residual, over the noise."""
    search = residuals.search
    reach = search.reach
    side = 2 * reach + 1
    parameters = spots.values[:-1:2].T.astype(np.float64, order="C")
    parameters[:, 0] = spots.x % 1 + reach
    parameters[:, 1] = spots.y % 1 + reach
    gradients = _core.gradients(search.model.core, parameters, side, side, _core.Precision.float32, 1)
    gradients = gradients.reshape(len(parameters), side**2, -1).transpose(2, 0, 1).astype(np.float32, order="C")
    by_x, by_y = gradients[:2]
    y, x = np.indices((side, side), np.float32).reshape(2, -1) + np.float32(0.5)
    x = x - parameters[:, :1].astype(np.float32)
    y = y - parameters[:, 1:2].astype(np.float32)
    nearness = np.exp(-0.5 / (_TILT_RADIUS * search.width) ** 2 * (x**2 + y**2))
    residual, variance = (
        boxes_around(images, spots, reach).reshape(x.shape) for images in (residuals.residual, residuals.variance)
    )
    columns = np.stack([*gradients, x * nearness, y * nearness, x * by_x - y * by_y, y * by_x + x * by_y, residual])

    glow = np.maximum(image_medians(residual), 0)[:, None]  # stray light has shot noise too
    columns /= np.sqrt(variance + search.camera.excess * glow)
    return columns.transpose(1, 2, 0)


def _centred(scores: Floats, brightness: Floats, spots: Detections) -> Floats:
    """Takes out the PSF's own part, which grows with brightness, and varies with z and the place in the pixel."""
    brightness = np.maximum(brightness, np.finfo(np.float32).tiny)[:, None]
    scores = scores - brightness * np.median(scores / brightness, axis=0)
    x = spots.x % 1 - 0.5
    y = spots.y % 1 - 0.5
    of_place = np.column_stack(
        [np.ones_like(x), x, y, x * x, y * y, x * y, np.sin(2 * np.pi * x), np.sin(2 * np.pi * y)]
    )
    terms = brightness * of_place
    if "z" in spots.model.names and (spread := spots.value("z").std()):
        z = (spots.value("z") - spots.value("z").mean()) / spread
        terms = np.hstack([terms, brightness * np.column_stack([z, z**2, z**3])])
    limit = _WILD * np.median(np.abs(scores), axis=0)
    return np.asarray(scores - terms @ np.linalg.lstsq(terms, scores.clip(-limit, limit), rcond=None)[0])


def _clipped_variance(values: Floats) -> Floats:
    """Huber's estimate of the variance of each column, for normal values whose mean is 0."""
    density = math.exp(-(_CLIP**2) / 2) / math.sqrt(2 * math.pi)
    of_normal = 1 - 2 * _CLIP * density + (_CLIP**2 - 1) * math.erfc(_CLIP / math.sqrt(2))
    squares = np.square(values.T, order="C")
    variance = np.ones(len(squares))
    for _ in range(_CLIP_ROUNDS):
        variance = np.minimum(squares, _CLIP**2 * variance[:, None]).mean(axis=1) / of_normal
    return variance
