"""The steps of a camera's calibration."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from punctum.errors import Argument, InputError, InputTypeError, MissingArgument, PunctumError, PunctumWarning
from punctum.imaging.sensor import Sensor
from punctum.localization.source import Source
from punctum.sensors.dark import Dark, measure_dark
from punctum.sensors.gain_map import relative_gains
from punctum.sensors.hot_pixels import dead_in_the_light, hot_in_the_dark
from punctum.sensors.lit import Level, measure_level
from punctum.sensors.reader import Reader
from punctum.sensors.result import CameraCalibration
from punctum.sensors.shrinkage import denoised, denoised_variances
from punctum.sensors.transfer import Transfer, fit_transfer
from punctum.support import checks
from punctum.support.robust import median
from punctum.support.types import Floats, Mask, Progress

_SHORTEST_SIDE = 8  # pixels
_PLAIN_SKEW = 1
_MULTIPLIED_SKEW = 1.5
_SKEW_TOLERANCE = 0.15  # a smear, or a register of low gain, moves the skew by so much
_STRONG = 4  # standard errors
_DECISIVE = 14  # twice the logarithm of the odds, 1,000 to 1
_MOST_GAIN_ERROR = 0.08  # beyond it, a movie's own noise shows the gain as well
_MOST_STRAY_PHOTONS = 1


def calibrate_camera(
    dark: Any,
    lit: Any = (),
    *,
    em_gain: float | None = None,
    saturation: float | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> CameraCalibration:
    """Measure a camera's offset, read noise, gain and hot pixels.

    Record all frames with the settings of the movies that the calibration is for.

    Parameters
    ----------
    dark : path or array_like, shape (frames, rows, columns)
        Frames without light. 1,000 give each pixel's read noise to 2%.
    lit : path or array_like, or a list of them
        Movies of anything that keeps still, each under its own light, which may be uneven and may flicker or fade.
        Without them the gain stays unknown, and `localize` measures it on each movie.
    em_gain : float, optional
        An EMCCD's setting, or 1 for any other camera. By default the files or the noise tell the kind of camera.
    saturation : float, optional
        The counts at which the camera clips. By default, the level at which lit pixels pile up.
    threads : int, optional
    progress : callable, optional
        Is told the number of frames that are done, and their total.

    Returns
    -------
    CameraCalibration
        Print it, look at its ``figure()``, ``save`` it, or get its ``camera(pixel_size)``.
    """
    is_one = isinstance(lit, str | os.PathLike) or hasattr(lit, "shape")
    movies = [dark, *([lit] if is_one else () if lit is None else lit)]
    sources = [_source_of(movie) for movie in movies]
    names = [source.name or (f"lit movie {i}" if i else "the dark frames") for i, source in enumerate(sources)]
    em_gain = _common_setting(sources, names, em_gain)
    if saturation is not None:
        saturation = checks.number("saturation", saturation, above=0)

    reader = Reader(sum(len(source.stored) for source in sources), checks.thread_count(threads), progress)
    with _naming(names[0]):
        darkness = measure_dark(sources[0], reader)
    levels = []
    for source, name in zip(sources[1:], names[1:], strict=True):
        with _naming(name):
            levels.append(measure_level(source, darkness, saturation, reader))

    hot = hot_in_the_dark(darkness)
    variance = denoised_variances(darkness.variance, darkness.frames - 1)
    multiplies = None if em_gain is None else em_gain > 1
    transfer = gain = None
    if levels:
        hot |= dead_in_the_light(levels, darkness)
        transfer, gain, multiplies = _measure_gain(levels, variance, ~hot, em_gain)
    typical_gain = None if gain is None else median(gain)
    offset, variance = _dark_maps(darkness, variance, hot, typical_gain, bool(multiplies))

    info = sources[0].info
    sensor = Sensor(
        offset=offset,
        read_noise=np.asarray(np.sqrt(variance)),
        gain=gain,
        hot_pixels=hot,
        typical_offset=median(offset),
        typical_gain=typical_gain,
        multiplies=multiplies,
        em_gain=em_gain,
        saturation=min((level.saturation for level in levels if level.saturation), default=saturation),
        corner=info.roi[:2] if info.roi else None,
    )
    return CameraCalibration(
        sensor=sensor,
        transfer=transfer,
        dark_frames=darkness.frames,
        left_out=darkness.left_out,
        lit_frames=sum(level.frames for level in levels),
        files=tuple(source.name for source in sources if source.name),
        info=info,
    )


def _source_of(movie: Any) -> Source:
    source = Source(movie)
    if source.length is None:
        raise InputTypeError("the frames of a camera's calibration must be files or arrays, not a stream")
    if min(source.frame_shape) < _SHORTEST_SIDE:
        raise InputError(f"frames of {source.frame_shape} are too small; each side needs {_SHORTEST_SIDE} pixels")
    return source


def _common_setting(sources: Sequence[Source], names: Sequence[str], em_gain: float | None) -> float | None:
    """Returns the EM gain. It raises unless all the movies have the same region and setting."""
    dark = sources[0]
    for source, name in zip(sources[1:], names[1:], strict=True):
        facts = {
            "frames of": (source.frame_shape, dark.frame_shape),
            "the region": (source.info.roi, dark.info.roi),
            "an EM gain of": (source.info.em_gain, dark.info.em_gain),
        }
        for fact, (own, in_the_dark) in facts.items():
            if own and in_the_dark and own != in_the_dark:
                raise InputError(f"{name} has {fact} {own}, but {names[0]} {in_the_dark}; record both alike")
    if em_gain is not None:
        return checks.number("em_gain", em_gain, least=1)
    return next((source.info.em_gain for source in sources if source.info.em_gain), None)


@contextmanager
def _naming(movie: str) -> Iterator[None]:
    try:
        yield
    except PunctumError as error:
        raise error if movie in str(error) else error.about(movie) from None


def _measure_gain(
    levels: Sequence[Level], read_variance: Floats, is_sound: Mask, em_gain: float | None
) -> tuple[Transfer, Floats, bool]:
    """Returns the curve, the counts per photon, and whether the camera multiplies."""
    if not all(level.freedom[is_sound].any() for level in levels):
        raise InputError("a lit movie shows no light but that of hot pixels; aim for 50 to 5,000 photons a pixel")
    typical_variance = median(read_variance)
    transfer = fit_transfer(levels, typical_variance, np.ones(is_sound.shape), is_sound)
    if not (transfer.slope > 0 and transfer.error < _MOST_GAIN_ERROR):
        raise InputError(
            "the noise of the lit frames does not show one gain; "
            "record more of them, with 50 to 5,000 photons a pixel and the settings of the dark frames"
        )
    if _multiplies(transfer, em_gain):  # all its pixels pass through one register and one amplifier
        return transfer, np.asarray(transfer.slope / 2), True
    relative = relative_gains(levels, transfer, read_variance, is_sound)
    transfer = fit_transfer(levels, typical_variance, relative, is_sound)
    return transfer, transfer.slope * relative, False


def _multiplies(transfer: Transfer, em_gain: float | None) -> bool:
    """The variance alone leaves the gain open by a factor of 2. The third moment tells the kind of camera."""
    plain, multiplied = (abs(transfer.skew - skew) for skew in (_PLAIN_SKEW, _MULTIPLIED_SKEW))
    if min(plain, multiplied) > _SKEW_TOLERANCE + _STRONG * transfer.skew_error:
        raise InputError(
            "the noise of the lit frames is not that of photons: they are nearly saturated or were processed, "
            "or something in them blinks"
        )
    odds = (plain**2 - multiplied**2) / transfer.skew_error**2
    seen = odds > 0 if abs(odds) > _DECISIVE else None
    if em_gain is None:
        if seen is None:
            raise MissingArgument(
                "the lit frames are too few or too bright to tell an EMCCD from other cameras; give ",
                Argument("em_gain"),
                ", which is 1 for an sCMOS or a CCD",
            )
        return seen
    if seen not in (None, em_gain > 1):
        kind = "an EMCCD" if seen else "an sCMOS or a CCD"
        raise InputError("the noise contradicts ", Argument("em_gain", em_gain), f": it is that of {kind}")
    return em_gain > 1


def _dark_maps(dark: Dark, variance: Floats, hot: Mask, gain: float | None, multiplies: bool) -> tuple[Floats, Floats]:
    """Returns the offset and the read variance. With the gain, the third moment shows what electrons add to both."""
    mean = dark.mean
    if multiplies:
        variance = np.asarray(dark.variance[~hot].mean())
    weights = np.where(hot, 0, dark.frames / variance)
    if multiplies and gain:  # the charge that its clocks induce is background, and no part of the readout
        third_moment = np.clip(dark.third_moment[~hot].mean(), 0, 3 * gain * variance)
        mean = mean - third_moment / (6 * gain**2)
        variance = variance - third_moment / (3 * gain)
    elif gain and (stray := median(dark.third_moment) / gain**3) > _MOST_STRAY_PHOTONS:
        warnings.warn(
            PunctumWarning(
                f"the dark frames hold about {stray:.2g} photons a pixel, which count as offset and read noise; "
                "unless that is dark current, cover the camera and record them again"
            ),
            stacklevel=3,
        )
    return np.where(hot, mean, denoised(mean, weights)), variance
