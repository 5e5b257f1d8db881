"""The PSF's width, measured on a movie's own spots."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from punctum import _core
from punctum.localization.detections import Detections
from punctum.localization.search import Search
from punctum.psf import Gaussian

USUAL_WIDTH = 1.3
"""In pixels."""

_NARROWEST = 0.33  # a fit narrower than this is a single pixel


@dataclass(frozen=True)
class Width:
    """In pixels."""

    x: float
    y: float
    error: float
    spots: int
    """On which it rests."""
    detections: int
    fitting_well: float
    """The share of all good fits that a lone Gaussian describes."""


def widths_of(search: Search) -> tuple[float, float]:
    """The widths of a search's Gaussian PSF, in pixels."""
    assert isinstance(search.psf, Gaussian)
    return search.psf.sigma_x / search.camera.pixel_size, search.psf.sigma_y / search.camera.pixel_size


def measure_width(fit_widths: Callable[[float], Detections]) -> Width | None:
    """`fit_widths(width)` fits both widths of the spots that a filter of that width finds."""
    best: Width | None = None
    for start in (USUAL_WIDTH, 3.5):
        for _ in range(4):
            width = _typical_width(fit_widths(start))
            if width is None or 0.75 < math.sqrt(width.x * width.y) / start < 1.2:
                break
            start = math.sqrt(width.x * width.y)
        if best is None or (width is not None and width.spots > best.spots):
            best = width
        if best is not None and best.spots >= 10:
            break
    return best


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
    if abs(x - y) < max(0.05 * x, 5 * error):
        x = y = (x + y) / 2
    return Width(x, y, error, widths.shape[1], len(p_value), float(np.mean(p_value > 1e-3)))
