"""How fast a movie bleaches."""

from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import ArrayLike

from punctum.deconvolution.counts import Counts, packed
from punctum.deconvolution.operators import Array
from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.support import checks

_DOSES = np.geomspace(1e-6, 10, 1500)  # between which a dose is interpolated; the steps are 1%
_FAINT = 0.02  # the share of the usual light below which the steady decay of the whole image takes over
_DARKEST = 1e-20  # keeps a division by no light finite
_FLICKER = (0.1, 10)  # the range of a frame's illumination, relative to the steady one
_WIDEST_SMOOTHING = 10  # sides of a frame; a wider one was given in nm

# A level that does not bleach is believed only if the movie shows it clearly. Each limit trades a missed offset
# against taking the lasting part of a sample for one.
_FEWEST_FRAMES = 6
_FEWEST_PIXELS = 256
_FEWEST_LIFETIMES = 1.5  # in the whole movie; before that the decay does not show its end
_WORST_MISFIT = 0.2  # the share of the frames' variance that an exponential may leave
_SLIGHT = 0.02  # of the decay's height
_BANDS = 16  # of the image, whose scatter gives the error of a level that is found from the contrast
_NARROWEST_BAND = 4  # pixels; narrower ones share their emitters, and understate the error
_CLEAR = 4  # such errors
_DECAYS_TRIED = 400
_SLOWEST_DECAY = 0.1  # lifetimes in the whole movie
_QUICKEST_DECAY = 3  # lifetimes in a frame
_DARK_PATCH = 5  # pixels a side, over which the noise is averaged
_DARK_SHARE = 0.05  # of such patches


def series_counts(frames: ArrayLike, camera: Camera | None, background: ArrayLike | None) -> Counts:
    """The photons of a series. Unless it is given, the background is what does not bleach."""
    counts = Counts.of("frames", frames, camera, 0 if background is None else background)
    if counts.data.ndim < 2 or len(counts.data) < 2:
        raise InputError(
            Argument("frames"), f" has shape {counts.data.shape}, but a bleaching series needs two images or more"
        )
    level = _lasting_level(counts) if background is None else 0
    return replace(counts, background=packed(counts.background + level)) if level else counts


def _lasting_level(counts: Counts) -> float:
    """The flat light that does not bleach, such as a camera's offset; 0 if it is slight, or does not show."""
    length = len(counts.data)
    dark = float(counts.background.mean())
    if length < _FEWEST_FRAMES or counts.data[0].size < _FEWEST_PIXELS:
        return 0
    means = counts.data.reshape(length, -1).mean(1, np.float64) - dark
    lifetimes = np.geomspace(_SLOWEST_DECAY, _QUICKEST_DECAY * length, _DECAYS_TRIED)  # of the whole movie
    decays = np.exp(-np.outer(lifetimes, np.arange(length) / length))
    centred = decays - decays.mean(1, keepdims=True)
    heights = centred @ means / np.sum(centred**2, 1)
    misfits = np.sum((means - means.mean() - heights[:, None] * centred) ** 2, 1)
    best = misfits.argmin()
    if heights[best] <= 0 or misfits[best] > _WORST_MISFIT * length * means.var():
        return 0
    level = means.mean() - heights[best] * decays[best].mean()
    if lifetimes[best] < _FEWEST_LIFETIMES:
        level = _level_from_contrast(counts.data) - dark
    # A decay may also level off because a part of the sample lasts longer, so the darkest places must agree.
    last_quarter = counts.data[-(length // 4) :].mean(0)
    darkest = np.quantile(scipy.ndimage.uniform_filter(last_quarter, _DARK_PATCH), _DARK_SHARE) - dark
    level = float(min(level, darkest))
    return level if level > _SLIGHT * heights[best] else 0


def _level_from_contrast(frames: Array) -> float:
    """The flat level, for a movie that stops before its decay shows an end; 0 unless it is clear.

    The image's contrast fades as the sample does, whatever lies under it, and its mean fades less by the flat part.
    Contrast is measured against the first frame, whose noise the others do not share.
    """
    if min(frames.shape[-2:]) < _BANDS * _NARROWEST_BAND:
        return 0
    half = (len(frames) - 1) // 2
    first = frames[0].ravel() - frames[0].mean(dtype=np.float64)
    early = frames[1 : 1 + half].mean(0, np.float64).ravel()
    late = frames[-half:].mean(0, np.float64).ravel()
    contrast = first @ early
    if contrast <= 0 or first @ late >= contrast:
        return 0
    surviving = first @ late / contrast
    level = (late.mean() - surviving * early.mean()) / (1 - surviving)
    unexplained = first * (late - late.mean() - surviving * (early - early.mean()))
    by_band = [band.sum() for band in np.array_split(unexplained, _BANDS)]
    error = np.linalg.norm(by_band) / contrast * (early.mean() - level) / (1 - surviving)
    return float(level) if level > _CLEAR * abs(error) else 0


def estimate_dose(
    frames: ArrayLike,
    *,
    camera: Camera | None = None,
    background: ArrayLike | None = None,
    smoothing: float | None = None,
    by_frame: bool = False,
) -> Array:
    """The dose of a frame, in bleaching lifetimes: an emitter survives it with probability exp(-dose).

    Parameters
    ----------
    frames : array_like, shape (frames, ...)
    background : float or array_like, optional
        Photons in a pixel that do not bleach. By default the flat level at which the decay ends, if the movie shows it.
    smoothing : float, optional
        Gives a dose for each pixel, from the light within a Gaussian of this many pixels around it.
    by_frame : bool
        Gives a dose for each frame: light above or below the steady decay is put down to the illumination.

    Returns
    -------
    ndarray
        With the axes of `frames`, of length 1 wherever the dose does not vary.
    """
    return dose_of(series_counts(frames, camera, background), smoothing, by_frame)


def dose_of(counts: Counts, smoothing: float | None = None, by_frame: bool = False) -> Array:
    """`estimate_dose` for data that are already photons."""
    light = counts.data - counts.background
    times = np.arange(len(light), dtype=np.float64)
    totals = light.sum(tuple(range(1, light.ndim)), np.float64)
    # The likeliest exponential is the one whose photons arrive, on average, when the data's do.
    arrivals = np.array([np.average(times, weights=np.exp(-dose * times)) for dose in _DOSES])

    def dose_for(arrival: ArrayLike) -> Array:
        return np.asarray(np.interp(np.negative(arrival), -arrivals, _DOSES))

    arrival = totals @ times / totals.sum() if totals.sum() > 0 else arrivals[0]
    if smoothing is None:
        dose = np.full((1,) * light.ndim, dose_for(arrival))
    else:
        dose = dose_for(_local_arrival(light, times, smoothing, overall=arrival))[None]
    return dose * _illumination(light, times, totals, dose) if by_frame else dose


def _local_arrival(light: Array, times: Array, smoothing: float, overall: float) -> Array:
    """The mean frame of the photons around each pixel. Where there are none, it is the `overall` one."""
    sigma = checks.number("smoothing", smoothing, above=0)
    if sigma > _WIDEST_SMOOTHING * max(light.shape[1:]):
        fault = f" is in pixels, and far wider than the frames of {light.shape[1:]}"
        raise InputError(Argument("smoothing", sigma), fault)
    total = scipy.ndimage.gaussian_filter(np.tensordot(np.ones_like(times), light, 1), sigma)
    timed = scipy.ndimage.gaussian_filter(np.tensordot(times, light, 1), sigma)
    faint = max(_FAINT * total.mean(), _DARKEST)
    return np.asarray((timed + faint * overall) / (np.maximum(total, 0) + faint))


def _illumination(light: Array, times: Array, totals: Array, dose: Array) -> Array:
    """Each frame's light over what the steady decay gives it, with the axes of `light`."""
    along_frames = (-1, *[1] * (light.ndim - 1))
    decay = np.exp(-dose * times.reshape(along_frames))
    expected = (decay / decay.sum(0) * light.sum(0)).reshape(len(light), -1).sum(1)
    faint = max(_FAINT * expected.max(), _DARKEST)
    return np.asarray(np.clip((totals + faint) / (expected + faint), *_FLICKER).reshape(along_frames))
