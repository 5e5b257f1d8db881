"""The first look at a movie: its camera, its PSF and its bad pixels."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from punctum import _core, _parameters
from punctum.camera import Camera
from punctum.localization.camera_choice import ChosenCamera, choose_camera
from punctum.localization.photon_transfer import Estimate, Noise, NoiseMeter
from punctum.localization.sample import Sample, draw_sample, find_saturation, readable
from punctum.localization.search import Detections, Search
from punctum.localization.source import SAMPLE_PIXELS, Source
from punctum.localization.width import USUAL_WIDTH, Width, measure_width
from punctum.movie_simulation import add_images
from punctum.psf import Gaussian

_FIRST_PIXELS = 2**21
_WANTED_ERROR = 0.02  # relative, of the gain and of the width
_TWO_WIDTHS = (*_parameters.BASIC, "sigma_x", "sigma_y")
_NONE = np.empty(0, np.int32)


@dataclass(frozen=True)
class Survey:
    camera: ChosenCamera
    psf: Gaussian
    width: Width | None
    """As measured; None if the PSF was given, or no spot was seen."""
    bad_pixels: NDArray[np.int32]
    frames: int


def survey(
    source: Source, camera: Camera, sources: dict[str, str], psf: Gaussian | None, check: bool, threads: int
) -> Survey:
    """Looks at a small sample, and at a larger one if that leaves the camera or the PSF uncertain."""
    sample = draw_sample(source, _FIRST_PIXELS)
    found = _survey_sample(sample, source, camera, sources, psf, check, threads)
    width_error = 0 if psf else found.width.error / found.width.x if found.width else math.inf
    shortfall = math.inf if found.camera.kind_is_open else max(found.camera.scale_error, width_error) / _WANTED_ERROR
    if shortfall > 1.2 and not sample.whole:
        sample = draw_sample(source, min(1.5 * min(shortfall, 100) ** 2 * sample.frames.size, SAMPLE_PIXELS))
        return _survey_sample(sample, source, camera, sources, psf, check, threads)
    return found


def _survey_sample(
    sample: Sample,
    source: Source,
    given: Camera,
    sources: dict[str, str],
    psf: Gaussian | None,
    check: bool,
    threads: int,
) -> Survey:
    if given.saturation is None and (saturation := find_saturation(sample.frames, source.info.bit_depth)):
        given, sources = replace(given, saturation=saturation), sources | {"saturation": "measured"}
    pixel = given.pixel_size
    noise = _measure_noise(sample, given.saturation, _NONE)
    if noise is None and np.all(sample.frames == sample.frames[:, :1, :1], where=~np.isnan(sample.frames)):
        blank = choose_camera(replace(given, offset=0, electrons_per_count=1), sources, None)
        return Survey(replace(blank, scale_error=math.inf), psf or Gaussian(USUAL_WIDTH * pixel), None, _NONE, 0)

    # Until the noise has vouched for the given numbers, it alone guides the search.
    rough = (
        choose_camera(given, sources, None).camera if noise is None or noise.is_absent else _plain_camera(given, noise)
    )

    def fit_widths(width: float) -> Detections:
        search = Search(
            rough, Gaussian(width * pixel), source.frame_shape, _TWO_WIDTHS, narrowest=0.25, max_iterations=30
        )
        return search(sample.frames, threads)

    if psf is None:
        width, spots = measure_width(fit_widths)
        widths = (width.x, width.y) if width else (USUAL_WIDTH, USUAL_WIDTH)
        psf = Gaussian(widths[0] * pixel if widths[0] == widths[1] else (widths[0] * pixel, widths[1] * pixel))
    else:
        width, spots = None, fit_widths(math.sqrt(psf.sigma_x * psf.sigma_y) / pixel)
    bad_pixels = _find_hot_pixels(sample, Search(rough, psf, source.frame_shape))
    if noise is not None and not noise.is_absent:
        noise = _measure_noise(sample, given.saturation, bad_pixels, spots, rough, noise) or noise
        noise = replace(noise, gain=_allow_for_fitting(noise.gain, min(psf.sigma_x, psf.sigma_y) / pixel))
    return Survey(choose_camera(given, sources, noise, check), psf, width, bad_pixels, len(sample.frames))


def _plain_camera(given: Camera, noise: Noise) -> Camera:
    """Poisson noise with the measured line: not the true camera, but one that gives the same fits."""
    gain = noise.working_gain
    return Camera(given.pixel_size, noise.level - noise.variance.value / gain, 1 / gain, saturation=given.saturation)


def _allow_for_fitting(gain: Estimate, width: float) -> Estimate:
    """The fit of a spot barely wider than a pixel absorbs some of the noise that is being measured."""
    return Estimate(gain.value, math.hypot(gain.error, gain.value * min(0.07 * (0.6 / width) ** 8, 1)))


def _measure_noise(
    sample: Sample,
    saturation: float | None,
    bad_pixels: NDArray[np.int32],
    spots: Detections | None = None,
    camera: Camera | None = None,
    before: Noise | None = None,
) -> Noise | None:
    meter = NoiseMeter(sample.run)
    for first, frames in sample.groups():
        counts = readable(frames, saturation, bad_pixels)
        if spots is None or camera is None or before is None:
            meter.add(counts)
            continue
        here = spots.where((spots.frame >= first) & (spots.frame < first + len(frames)))
        spikes = here.where(here.has(_core.Status.spike))
        for dy, dx in np.ndindex(5, 5):
            rows = np.clip(spikes.y.astype(int) + dy - 2, 0, counts.shape[1] - 1)
            counts[spikes.frame - first, rows, np.clip(spikes.x.astype(int) + dx - 2, 0, counts.shape[2] - 1)] = np.nan
        gain = before.working_gain
        meter.add(counts, gain * _draw(here, first, counts.shape), before.variance.value / gain + 2 * gain)
    return meter.result()


def _draw(spots: Detections, first: int, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """The fitted emitters without their background."""
    spots = spots.where(spots.has(_core.Status.ok))
    if not len(spots.frame):
        return np.zeros(shape, np.float32)
    widest = np.maximum(spots.value("sigma_x"), spots.value("sigma_y"))
    reach = math.ceil(5 * np.median(widest))
    spots = spots.where(widest < reach / 3.5)  # wider ones do not leak, but their cut edges would
    side, x, y = 2 * reach + 1, spots.x, spots.y
    column, row = x.astype(int), y.astype(int)
    centred = {"x": x - column + reach, "y": y - row + reach, "background": np.zeros(len(x))}
    theta = np.stack([centred[name] if name in centred else spots.value(name) for name in spots.model.names], axis=-1)
    images = _core.means(spots.model.core, theta, side, side, _core.Precision.float32, 1)
    return add_images(shape, images, spots.frame - first, row, column).astype(np.float32)


def _find_hot_pixels(sample: Sample, search: Search) -> NDArray[np.int32]:
    """Pixels that are too sharp in the mean of both halves of the sample, where a cosmic ray lights only one."""
    count = len(sample.frames) // 2
    if count < 2:
        return _NONE
    halves = np.stack([sample.frames[i * count : (i + 1) * count].mean(axis=0, dtype=np.float32) for i in (0, 1)])
    # The mean of n frames has the noise of a camera that needs n times the photons for a count.
    quiet = replace(search.camera, electrons_per_count=count * search.camera.photons_per_count, read_noise=0, em_gain=1)
    found = replace(search, camera=replace(quiet, saturation=None))(halves, 1)
    spikes = found.where(found.has(_core.Status.spike))
    pixels = np.ravel_multi_index((spikes.y.astype(int), spikes.x.astype(int)), search.frame_shape, mode="clip")
    return np.intersect1d(pixels[spikes.frame == 0], pixels[spikes.frame == 1]).astype(np.int32)
