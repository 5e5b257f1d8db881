"""The PSF's width, measured on a movie's own spots."""

import math
from dataclasses import dataclass, replace

import numpy as np

from punctum import _core
from punctum.localization.detections import Detections
from punctum.localization.search import Singles
from punctum.localization.survey.fitted_sample import FittedSample
from punctum.psf import Gaussian

USUAL_WIDTH = 1.3
"""In pixels. The search for the width starts here, and it is assumed if there are no spots."""

_WIDE_START = 3.5  # pixels; it finds the spots of a finely sampled PSF that the usual width misses
_NEAR_ENOUGH = 0.75, 1.2  # a filter finds the spots whose widths lie within these multiples of its own
_MOST_TRIES = 4
_ENOUGH_SPOTS = 1000  # their median is known to about 0.4%
_ENOUGH_IN_CROWD = 500  # joint fits of the widths are slow
_FEWEST_SPOTS = 10
_LARGEST_ERROR = 0.1  # relative; the few peaks that noise alone gives leave more
_FEWEST_IN_CROWD = 30
_NARROWEST = 0.33  # pixels; a fit narrower than this is a single pixel
_SHARPEST_PEAK = 0.25  # pixels; until the width is known, only a sharper peak is taken for a spike
_MAX_ITERATIONS = 30  # a fit of the widths that needs more tells nothing
_TWO_WIDTHS = ("sigma_x", "sigma_y")
_ROUND = 0.05  # widths that differ by less than this share are taken as one
_POOR_FIT = 1e-3  # p-value
_MOSTLY_ALONE = 0.75  # the share of good fits above which neighbours do not disturb the median
_MOSTLY_EXPLAINED = 0.8  # the share of good joint fits above which their widths are trusted, even if they are larger


@dataclass(frozen=True, kw_only=True)
class Width:
    """The standard deviations of the Gaussian that the movie's spots resemble, and their error, in pixels."""

    x: float
    y: float
    error: float
    spots: int
    """On how many it rests."""
    fitting_well: float
    """The share of all good fits that a lone Gaussian describes."""

    @property
    def mean(self) -> float:
        return math.sqrt(self.x * self.y)

    @property
    def is_usual(self) -> bool:
        return _is_near(self.mean, USUAL_WIDTH)

    def gaussian(self, pixel_size: float) -> Gaussian:
        return Gaussian(self.x * pixel_size if self.x == self.y else (self.x * pixel_size, self.y * pixel_size))


def measure_width(fitted: FittedSample) -> Width | None:
    """Fits both widths of the spots that a filter finds, until the filter has their width."""
    pixel_size = fitted.search.camera.pixel_size
    search = replace(
        fitted.search, shape_parameters=_TWO_WIDTHS, narrowest=_SHARPEST_PEAK, max_iterations=_MAX_ITERATIONS
    )
    best: Width | None = None
    for start in (USUAL_WIDTH, _WIDE_START):
        for _ in range(_MOST_TRIES):
            trial = replace(fitted, search=replace(search, psf=Gaussian(start * pixel_size))).thinned_to(_ENOUGH_SPOTS)
            width = _typical_width(trial.found)
            if width is None or _is_near(width.mean, start):
                break
            start = width.mean
        if width is not None and (best is None or width.spots > best.spots):
            best = width if width.fitting_well > _MOSTLY_ALONE else _among_neighbours(width, trial)
        if best is not None and best.spots >= _FEWEST_SPOTS:
            break
    return best if best and best.error < _LARGEST_ERROR * best.mean else None


def _is_near(width: float, filter_width: float) -> bool:
    return _NEAR_ENOUGH[0] < width / filter_width < _NEAR_ENOUGH[1]


def _among_neighbours(width: Width, fitted: FittedSample) -> Width:
    """In a crowd, few spots are alone, and the others look too wide or too narrow. Joint fits show their own width."""
    names = ("sigma", "sigma") if width.x == width.y else _TWO_WIDTHS
    psf = width.gaussian(fitted.search.camera.pixel_size)
    search = replace(fitted.search, psf=psf, shape_parameters=tuple(dict.fromkeys(names)), overlap=Singles())
    found = replace(fitted, search=search).thinned_to(_ENOUGH_IN_CROWD).found.only(_core.Status.ok)
    if len(found.frame) < _FEWEST_IN_CROWD:
        return width
    x, y = (float(np.median(found.value(name))) for name in names)
    if abs(x - y) < _ROUND * x:
        x = y = (x + y) / 2
    is_better = x * y < width.x * width.y or np.mean(found.p_value > _POOR_FIT) > _MOSTLY_EXPLAINED
    return replace(width, x=x, y=y) if is_better else width


def _typical_width(found: Detections) -> Width | None:
    widths = np.stack([found.value("sigma_x"), found.value("sigma_y")])
    good = found.has(_core.Status.ok) & (widths.min(axis=0) > _NARROWEST)
    if not good.any():
        return None
    widths, p_value = widths[:, good], found.p_value[good]
    relative = np.hypot(found.error("sigma_x")[good] / widths[0], found.error("sigma_y")[good] / widths[1])
    # Faint spots say little, and a neighbour in the box spoils the fit.
    chosen = relative <= max(0.2, np.median(relative))
    chosen &= p_value >= min(0.01, np.median(p_value[chosen]))
    widths, relative = widths[:, chosen], relative[chosen]
    for _ in range(2):  # two emitters too close to tell apart, or a defocused one, look wide
        distance = np.abs(np.log(widths / np.median(widths, axis=1, keepdims=True))).max(axis=0)
        near = distance <= 3 * np.median(distance)
        widths, relative = widths[:, near], relative[near]
    x, y = map(float, np.median(widths, axis=1))
    error = max(float(widths.std(axis=1).mean()), 0.7 * x * float(np.median(relative))) / math.sqrt(widths.shape[1])
    if abs(x - y) < max(_ROUND * x, 5 * error):
        x = y = (x + y) / 2
    return Width(x=x, y=y, error=error, spots=widths.shape[1], fitting_well=float(np.mean(p_value > _POOR_FIT)))
