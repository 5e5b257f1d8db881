"""The first look at a movie: its camera, its PSF and its bad pixels."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.localization.search import Search, Singles
from punctum.localization.source import SAMPLE_PIXELS, Source
from punctum.localization.survey.camera_choice import ChosenCamera, choose_camera
from punctum.localization.survey.photon_transfer import Noise
from punctum.localization.survey.residual_noise import measure_blind, measure_on_fits
from punctum.localization.survey.sample import Sample, draw_sample, find_saturation, is_padded, readable
from punctum.localization.survey.width import USUAL_WIDTH, Width, measure_width
from punctum.psf import Gaussian, Psf
from punctum.tables.record import Origin

FIRST_PIXELS = 2**21
WIDEST = _core.MAX_REACH // 2  # pixels, of a Gaussian's sigma
_WANTED_ERROR = 0.02  # relative, of the gain and of the width
_ENOUGH_SPOTS = 4000
_TWO_WIDTHS = ("sigma_x", "sigma_y")
_NONE = np.empty(0, np.int32)


@dataclass(frozen=True)
class Survey:
    camera: ChosenCamera
    psf: Psf
    width: Width | None
    """As measured; None if the PSF was given, or no spot was seen."""
    bad_pixels: NDArray[np.int32]
    frames: int
    singles: Singles = Singles()  # noqa: RUF009
    shortfall: float = math.inf
    """The largest error of what was measured, over the error that is wanted."""

    @property
    def is_sure(self) -> bool:
        return self.shortfall <= 1.2


def survey(
    source: Source,
    camera: Camera,
    sources: dict[str, Origin],
    psf: Psf | None,
    *,
    check: bool,
    threads: int,
    overlap: bool = False,
) -> Survey:
    """Looks at a small sample, and at a larger one if that leaves the camera or the PSF uncertain."""
    if isinstance(psf, Gaussian) and (sigma := max(psf.sigma_x, psf.sigma_y)) > WIDEST * camera.pixel_size:
        size = Argument("pixel_size", camera.pixel_size)
        raise InputError(Argument("sigma", sigma), f" is over {WIDEST} pixels of ", size, "; both must be in nm")
    sample = draw_sample(source, FIRST_PIXELS)
    if is_padded(sample.frames):
        source.padded = True
        sample = draw_sample(source, FIRST_PIXELS)
    found = _survey_sample(sample, source, camera, sources, psf, check, threads)
    if not found.is_sure and not sample.whole:
        pixels = min(1.5 * min(found.shortfall, 100) ** 2 * sample.frames.size, SAMPLE_PIXELS)
        sample = draw_sample(source, pixels)
        found = _survey_sample(sample, source, camera, sources, psf, check, threads)
    if not overlap or not found.frames:
        return found
    search = Search(found.camera.camera, found.psf, source.frame_shape, bad_pixels=found.bad_pixels)
    return replace(found, singles=_describe_singles(sample, search, threads))


def _survey_sample(
    sample: Sample,
    source: Source,
    given: Camera,
    sources: dict[str, Origin],
    psf: Psf | None,
    check: bool,
    threads: int,
) -> Survey:
    if given.saturation is None:
        if saturation := find_saturation(sample.frames):
            given, sources = replace(given, saturation=saturation), sources | {"saturation": "measured"}
        elif (bits := source.info.bit_depth) and np.fmax.reduce(sample.frames, axis=None) < 2**bits:
            given, sources = replace(given, saturation=2**bits - 1), sources | {"saturation": "file"}
    pixel = given.pixel_size
    sample, even = _without_maps(sample, given)
    noise = measure_blind(sample, even.saturation)
    if noise is None and not np.any(np.fmax.reduce(sample.frames, (1, 2)) > np.fmin.reduce(sample.frames, (1, 2))):
        ideal = {name: value for name, value in (("offset", 0), ("electrons_per_count", 1)) if name not in sources}
        blank = choose_camera(replace(given, **ideal), sources, None)
        unknown: dict[str, Origin] = dict.fromkeys(ideal, "assumed")
        return Survey(
            replace(blank, sources=unknown | blank.sources), psf or Gaussian(USUAL_WIDTH * pixel), None, _NONE, 0
        )

    # Until the noise has vouched for the given numbers, it alone guides the search.
    noise = None if noise is None or noise.is_absent else noise
    rough = _plain_camera(even, noise) if noise else choose_camera(even, sources, None).camera
    search = Search(
        rough, Gaussian(pixel), source.frame_shape, shape_parameters=_TWO_WIDTHS, narrowest=0.25, max_iterations=30
    )
    width, likeness = None, psf
    if not isinstance(likeness, Gaussian):  # Gaussians stand in for any PSF while the noise is measured
        width = measure_width(lambda start: replace(search, psf=Gaussian(start * pixel))(sample.frames, threads))
        if width and psf is None:
            width = _among_neighbours(width, sample, search, threads)
        x, y = (width.x, width.y) if width else (USUAL_WIDTH, USUAL_WIDTH)
        likeness = Gaussian(x * pixel if x == y else (x * pixel, y * pixel))
    width_error = 0 if psf else width.error / width.x if width else math.inf
    psf, width = (likeness, width) if psf is None else (psf, None)
    bad_pixels = _find_hot_pixels(sample, Search(rough, psf, source.frame_shape))

    if noise:
        noise = _refine_noise(
            noise, sample, replace(search, psf=likeness, narrowest=None, bad_pixels=bad_pixels), threads
        )
    chosen = choose_camera(given, sources, noise, check)
    shortfall = math.inf if chosen.kind_is_open else max(chosen.scale_error, width_error) / _WANTED_ERROR
    return Survey(chosen, psf, width, bad_pixels, len(sample.frames), shortfall=shortfall)


def _refine_noise(noise: Noise, sample: Sample, search: Search, threads: int) -> Noise:
    """The fits need the gain, so they are repeated while it moves."""
    for _ in range(4):
        search = replace(search, camera=_plain_camera(search.camera, noise))
        before, noise = noise.working_gain, measure_on_fits(sample, search, search(sample.frames, threads), noise)
        if abs(noise.working_gain / before - 1) < 0.15:
            break
    return noise


def _without_maps(sample: Sample, camera: Camera) -> tuple[Sample, Camera]:
    """The sample as a sensor of median pixels would have recorded it, and that sensor."""
    if "offset" not in camera.maps:
        return sample, camera
    medians: dict[str, Any] = {name: float(np.median(values)) for name, values in camera.maps.items()}
    even = replace(camera, saturation=None, **medians)
    counts = readable(sample.frames, camera.saturation)
    counts -= camera.dark_counts
    counts *= camera.photons_per_count / even.photons_per_count
    counts += even.dark_counts
    return replace(sample, frames=counts), even


def _among_neighbours(width: Width, sample: Sample, search: Search, threads: int) -> Width:
    """In a crowd, few spots are alone, and the others look too wide or too narrow.

    Fitted with their neighbours, they show their own width."""
    if width.fitting_well > 0.75:
        return width
    pixel, is_round = search.camera.pixel_size, width.x == width.y
    names = ("sigma", "sigma") if is_round else _TWO_WIDTHS
    psf = Gaussian((width.x * pixel, width.y * pixel))
    search = replace(search, psf=psf, shape_parameters=tuple(dict.fromkeys(names)), overlap=Singles())
    found = search(sample.frames[:: width.detections // _ENOUGH_SPOTS + 1], threads)
    found = found.only(_core.Status.ok)
    if len(found.frame) < 30:
        return width
    x, y = (float(np.median(found.value(name))) for name in names)
    if abs(x - y) < 0.05 * x:
        x = y = (x + y) / 2
    better = x * y < width.x * width.y or np.mean(found.p_value > 1e-3) > 0.8
    return replace(width, x=x, y=y) if better else width


def _describe_singles(sample: Sample, search: Search, threads: int) -> Singles:
    """They match the PSF if most spots that fit badly alone fit well with a neighbour, given an even chance."""
    alone = search(sample.frames, threads)
    step = len(alone.frame) // _ENOUGH_SPOTS + 1
    together = replace(search, overlap=Singles(split_odds=0))(sample.frames[::step], threads)
    alone, together = (found.only(_core.Status.ok) for found in (alone, together))
    if min(len(alone.frame), len(together.frame)) < 30:
        return Singles()
    match = np.mean(together.p_value < 1e-3) < 0.02 + 0.35 * np.mean(alone.p_value < 1e-3)
    low, typical, high = np.quantile(np.log((together if match else alone).value("photons")), [0.16, 0.5, 0.84])
    return Singles(math.exp(typical), max(float(high - low) / 2, 0.1), 4 if match else -4)


def _plain_camera(given: Camera, noise: Noise) -> Camera:
    """Poisson noise with the measured line: not the true camera, but one that gives the same fits."""
    gain = noise.working_gain
    return Camera(given.pixel_size, noise.level - noise.variance.value / gain, 1 / gain, saturation=given.saturation)


def _find_hot_pixels(sample: Sample, search: Search) -> NDArray[np.int32]:
    """Pixels that are too sharp in the mean of both halves of the sample, where a cosmic ray lights only one."""
    count = len(sample.frames) // 2
    if count < 2:
        return _NONE
    halves = np.stack([sample.frames[i * count : (i + 1) * count].mean(axis=0, dtype=np.float32) for i in (0, 1)])
    # The mean of n frames has the noise of a camera that needs n times the photons for a count.
    quiet = replace(search.camera, electrons_per_count=count * search.camera.photons_per_count, read_noise=0, em_gain=1)
    found = replace(search, camera=replace(quiet, saturation=None))(halves, 1)
    spikes = found.where(found.has(_core.Status.spike) & (found.x % 1 == 0.5))  # those pinned to one pixel
    pixels = np.ravel_multi_index((spikes.y.astype(int), spikes.x.astype(int)), search.frame_shape, mode="clip")
    return np.intersect1d(pixels[spikes.frame == 0], pixels[spikes.frame == 1]).astype(np.int32)
