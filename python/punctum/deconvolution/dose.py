"""How fast a movie bleaches."""

from dataclasses import replace

import numpy as np
import scipy
from numpy.typing import ArrayLike

from punctum.deconvolution.counts import Counts, packed
from punctum.deconvolution.operators import Array
from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.support import checks

_DOSES = np.geomspace(1e-6, 10, 1500)


def series_counts(frames: ArrayLike, camera: Camera | None, background: ArrayLike | None) -> Counts:
    counts = Counts.of("frames", frames, camera, 0 if background is None else background)
    if counts.data.ndim < 2 or len(counts.data) < 2:
        raise InputError(f"frames has shape {counts.data.shape}, but a bleaching series needs two images or more")
    if background is None and (level := _lasting_level(counts)):
        return replace(counts, background=packed(counts.background + level))
    return counts


def _lasting_level(counts: Counts) -> float:
    """The flat light that does not bleach, such as a camera's offset; 0 if it is slight, or the decay shows no end."""
    length, dark = len(counts.data), float(counts.background.mean())
    if length < 6 or counts.data[0].size < 256:
        return 0
    means = counts.data.reshape(length, -1).mean(1, np.float64) - dark
    lifetimes = np.geomspace(0.1, 3 * length, 400)  # of the whole movie
    decays = np.exp(-np.outer(lifetimes, np.arange(length) / length))
    centred = decays - decays.mean(1, keepdims=True)
    heights = centred @ means / np.sum(centred**2, 1)
    misfits = np.sum((means - means.mean() - heights[:, None] * centred) ** 2, 1)
    best = misfits.argmin()
    if lifetimes[best] < 1.5 or heights[best] <= 0 or misfits[best] > 0.2 * length * means.var():
        return 0
    # A decay may also level off because a part of the sample lasts longer, so the darkest places must agree.
    darkest = np.quantile(scipy.ndimage.uniform_filter(counts.data[-(length // 4) :].mean(0), 5), 0.05) - dark
    level = float(min(means.mean() - heights[best] * decays[best].mean(), darkest))
    return level if level > 0.02 * heights[best] else 0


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
    light = counts.data - counts.background
    times, column = np.arange(len(light), dtype=np.float64), (-1, *[1] * (light.ndim - 1))
    totals = light.sum(tuple(range(1, light.ndim)), np.float64)
    # The likeliest exponential is the one whose photons arrive, on average, when the data's do.
    arrivals = np.array([np.average(times, weights=np.exp(-dose * times)) for dose in _DOSES])

    def dose_for(arrival: ArrayLike) -> Array:
        return np.asarray(np.interp(np.negative(arrival), -arrivals, _DOSES))

    arrival = totals @ times / totals.sum() if totals.sum() > 0 else arrivals[0]
    dose = np.full((1,) * light.ndim, dose_for(arrival))
    if smoothing is not None:
        sigma = checks.number("smoothing", smoothing, above=0)
        if sigma > 10 * max(light.shape[1:]):
            raise InputError(f"smoothing={sigma:g} is in pixels, and far wider than the frames of {light.shape[1:]}")
        total, timed = (
            scipy.ndimage.gaussian_filter(np.tensordot(weights, light, 1), sigma)
            for weights in (np.ones_like(times), times)
        )
        faint = max(0.02 * total.mean(), 1e-20)  # where there is no light, the whole image's dose takes over
        dose = dose_for((timed + faint * arrival) / (np.maximum(total, 0) + faint))[None]
    if by_frame:
        decay = np.exp(-dose * times.reshape(column))
        expected = (decay / decay.sum(0) * light.sum(0)).reshape(len(light), -1).sum(1)
        faint = max(0.02 * expected.max(), 1e-20)
        dose = dose * np.clip((totals + faint) / (expected + faint), 0.1, 10).reshape(column)
    return dose
