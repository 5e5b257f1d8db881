"""Measuring the noise of a sample of frames, before and after its spots are fitted."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum.localization.detections import Detections
from punctum.localization.search import Search
from punctum.localization.survey.camera.photon_transfer import CURVATURE, BlindMeter, Images, Noise, SpotMeter
from punctum.localization.survey.camera.spot_images import SpotImages
from punctum.localization.survey.sample import Sample, readable
from punctum.localization.survey.width import widths_of


def measure_blind(sample: Sample, saturation: float | None) -> Noise | None:
    meter = BlindMeter(sample.run)
    for _, frames in sample.groups():
        counts = readable(frames, saturation)
        meter.add(counts, counts)
    return meter.result()


def measure_on_fits(sample: Sample, search: Search, found: Detections, rough: Noise) -> Noise:
    """`found` is what `search` gives on the sample, with two free widths and the camera that `rough` describes."""
    blind, on_spots = BlindMeter(sample.run), SpotMeter(sample.run, rough)
    good = found.where(_can_be_drawn(found, search))
    leak = len(good.frame) > 0 and bool(np.mean(_would_leak(good, search)) > 0.2)
    images = SpotImages(sample.frames, good, search, learn=leak)
    for first, frames in sample.groups():
        counts = readable(frames, search.camera.saturation)
        counts.reshape(len(counts), -1)[:, search.bad_pixels] = np.nan
        here = found.where((found.frame >= first) & (found.frame < first + len(frames)))
        _blank(counts, here.only(_core.Status.spike), first, 2)

        drawn = _can_be_drawn(here, search)
        spots = rough.working_gain * images.draw(here.where(drawn), first, counts.shape)
        residual = counts - spots
        blind.add(counts, residual)

        misfit = ~(drawn & (here.p_value > 1e-4)) & _would_leak(here, search)
        _blank(residual, here.where(misfit), first, search.reach)
        on_spots.add(counts, residual, spots)
    few = sample.frames[:, ::3, ::3]
    return replace(
        on_spots.refine(blind.result() or rough), reaches_zero=bool(np.mean(few == 0) > 0.02 and few.min() == 0)
    )


def _can_be_drawn(found: Detections, search: Search) -> NDArray[np.bool_]:
    """A spot that is too wide to leak would leak through the cut edge of its image."""
    widest = np.maximum(found.value("sigma_x"), found.value("sigma_y"))
    return np.asarray(found.has(_core.Status.ok) & (widest < 1.4 * max(widths_of(search))))


def _would_leak(found: Detections, search: Search) -> NDArray[np.bool_]:
    """Whether the curvature of a spot's image reaches a third of the noise at its peak."""
    width = min(widths_of(search))
    profile = np.diff([math.erf(edge / width / math.sqrt(2)) for edge in (-1.5, -0.5, 0.5, 1.5)]) / 2
    photons, background = found.value("photons"), found.value("background")
    return ~np.less((3 * photons * float(profile @ CURVATURE) ** 2) ** 2, photons * float(profile[1]) ** 2 + background)


def _blank(images: Images, found: Detections, first: int, reach: int) -> None:
    """Sets a square around the centre of each box to NaN."""
    steps = np.arange(-reach, reach + 1)
    rows = np.clip(found.top[:, None, None] + found.reach + steps[:, None], 0, images.shape[1] - 1)
    columns = np.clip(found.left[:, None, None] + found.reach + steps, 0, images.shape[2] - 1)
    images[found.frame[:, None, None] - first, rows, columns] = np.nan
