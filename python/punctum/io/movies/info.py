"""What a file says about how it was recorded."""

import math
from dataclasses import dataclass, replace
from typing import Any

from punctum.io.units import NANOMETRES, SECONDS, unit_named

# Anything coarser is a print resolution (4800 dpi is 5.3 um) or the pitch of the sensor, not a length in the sample.
_COARSEST_PIXEL = 5000.0
_UNCALIBRATED_PIXEL = 1000.0  # nm; programs write one micrometre when they do not know
_SQUARE_TOLERANCE = 1e-3  # The two sides may have been rounded apart.


@dataclass(frozen=True)
class MovieInfo:
    """The settings that a movie's files record. A field is None where they do not say.

    Attributes
    ----------
    pixel_size : float
        Side of a pixel in the sample, in nm. None if the pixels are not square.
    frame_time, exposure : float
        Time from one frame to the next, and time for which each was exposed, in seconds.
    em_gain : float
        Gain setting of the electron-multiplying register; 1.0 if the file says that it is off.
    roi : (x, y, width, height)
        Place of the frames on the sensor, in pixels.
    bit_depth : int
        Bits that the camera delivers for a pixel, which may be fewer than are stored.
    camera : str
        Name of the camera.
    """

    pixel_size: float | None = None
    frame_time: float | None = None
    exposure: float | None = None
    em_gain: float | None = None
    roi: tuple[int, int, int, int] | None = None
    bit_depth: int | None = None
    camera: str | None = None


def overlay(info: MovieInfo, better: MovieInfo) -> MovieInfo:
    """Returns `info` with whatever `better` knows written over it."""
    return replace(info, **{name: value for name, value in vars(better).items() if value is not None})


def positive(value: Any, scale: float | None = 1.0) -> float | None:
    """A metadata value times `scale`, or None if it is not a positive number or the scale is unknown."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    if not scale or not 0 < number < math.inf:
        return None
    return float(f"{number * scale:.12g}")  # Twelve digits drop the rounding error of the product.


def seconds(value: Any, unit: str) -> float | None:
    """Converts a duration to seconds, or returns None if the value or the unit makes no sense."""
    return positive(value, SECONDS.get(unit_named(unit)))


def nanometres(value: Any, unit: str) -> float | None:
    """Converts a length to nm, or returns None if the value or the unit makes no sense."""
    return positive(value, NANOMETRES.get(unit_named(unit)))


def square_pixel(width: float | None, height: float | None) -> float | None:
    """The side of a pixel in nm, unless it is oblong or is what programs write when they are not calibrated."""
    if width is None or height is None or not math.isclose(width, height, rel_tol=_SQUARE_TOLERANCE):
        return None
    if math.isclose(width, _UNCALIBRATED_PIXEL, rel_tol=1e-6) or width >= _COARSEST_PIXEL:
        return None
    return width
