"""Measuring the noise of a sample of frames, before and after its spots are fitted."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum.localization.photon_transfer import CURVATURE, BlindMeter, Images, Noise, SpotMeter
from punctum.localization.sample import Sample, readable
from punctum.localization.search import Detections, Search
from punctum.movie_simulation import add_images


def measure_blind(sample: Sample, saturation: float | None) -> Noise | None:
    meter = BlindMeter(sample.run)
    for _, frames in sample.groups():
        counts = readable(frames, saturation)
        meter.add(counts, counts)
    return meter.result()


def measure_on_fits(sample: Sample, search: Search, found: Detections, rough: Noise) -> Noise:
    """`found` is what `search` gives on the sample, with two free widths and the camera that `rough` describes."""
    blind, on_spots = BlindMeter(sample.run), SpotMeter(sample.run, rough)
    rng = np.random.default_rng(0)
    for first, frames in sample.groups():
        counts = readable(frames, search.camera.saturation)
        counts.reshape(len(counts), -1)[:, search.bad_pixels] = np.nan
        here = found.where((found.frame >= first) & (found.frame < first + len(frames)))
        _blank(counts, here.where(here.has(_core.Status.spike)), first, 2)

        # A spot that is too wide to leak would leak through the cut edge of its image.
        widest = np.maximum(here.value("sigma_x"), here.value("sigma_y"))
        drawn = here.has(_core.Status.ok) & (widest < 1.4 * max(search.widths))
        spots = rough.working_gain * _draw(here.where(drawn), search, first, counts.shape, rng)
        residual = counts - spots
        blind.add(counts, residual)

        misfit = ~(drawn & (here.p_value > 1e-4)) & _would_leak(here, search)
        _blank(residual, here.where(misfit), first, search.reach)
        on_spots.add(counts, residual, spots)
    few = sample.frames[:, ::3, ::3]
    return replace(
        on_spots.refine(blind.result() or rough), reaches_zero=bool(np.mean(few == 0) > 0.02 and few.min() == 0)
    )


def _would_leak(found: Detections, search: Search) -> NDArray[np.bool_]:
    """Whether the curvature of a spot's image reaches a third of the noise at its peak."""
    width = min(search.widths)
    profile = np.diff([math.erf(edge / width / math.sqrt(2)) for edge in (-1.5, -0.5, 0.5, 1.5)]) / 2
    photons, background = found.value("photons"), found.value("background")
    return ~np.less((3 * photons * float(profile @ CURVATURE) ** 2) ** 2, photons * float(profile[1]) ** 2 + background)


def _blank(images: Images, found: Detections, first: int, reach: int) -> None:
    """Sets a square around the centre of each box to NaN."""
    steps = np.arange(-reach, reach + 1)
    rows = np.clip(found.top[:, None, None] + found.reach + steps[:, None], 0, images.shape[1] - 1)
    columns = np.clip(found.left[:, None, None] + found.reach + steps, 0, images.shape[2] - 1)
    images[found.frame[:, None, None] - first, rows, columns] = np.nan


def _draw(spots: Detections, search: Search, first: int, shape: tuple[int, ...], rng: np.random.Generator) -> Images:
    """The emitters without their background, each moved by a random draw from its fit's covariance.

    A fit absorbs some of the noise, and the narrower the spot the more. The draw puts just as much back.
    """
    names, core = spots.model.names, spots.model.core
    theta = np.stack([spots.value(name) for name in names], axis=-1).astype(np.float64)
    box = (2 * search.reach + 1,) * 2
    fisher = _core.fisher(core, theta, *box, search.law.core_camera(box), _core.Precision.float32, 1)
    diagonal = np.einsum("nii->ni", fisher)
    diagonal += 1e-3 * diagonal + 1e-12
    theta += np.linalg.solve(np.linalg.cholesky(fisher).mT, rng.standard_normal((*theta.shape, 1)))[..., 0]

    reach = math.ceil(5 * max(search.widths))
    column, row = spots.x.astype(int), spots.y.astype(int)
    theta[:, names.index("x")] += spots.left - column + reach
    theta[:, names.index("y")] += spots.top - row + reach
    theta[:, names.index("background")] = 0
    for name in spots.model.own:
        theta[:, names.index(name)] = np.maximum(theta[:, names.index(name)], spots.value(name) / 2)
    images = _core.means(core, theta, 2 * reach + 1, 2 * reach + 1, _core.Precision.float32, 1)
    return add_images(shape, images, spots.frame - first, row, column).astype(np.float32)
