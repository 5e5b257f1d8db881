"""One channel of a movie with its camera and PSF, read in stretches of frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from punctum.imaging.camera import Camera
from punctum.localization.search import Search
from punctum.localization.source import Source
from punctum.localization.survey.first_look import FirstLook
from punctum.localization.survey.fitted_sample import FittedSample, SampleBackgrounds
from punctum.localization.survey.result import complete_survey, sensor_camera
from punctum.localization.survey.sample import Sample
from punctum.localization.survey.width import measure_width
from punctum.psf import Gaussian
from punctum.support.types import Mask, Pixels

STRETCH_FRAMES = 20
"""Their sum shows a dye that is too dim for one frame, and few dyes bleach or drift far within them."""

_WIDTH_STRETCHES = 3  # the first ones, in which most dyes still live


@dataclass(frozen=True)
class Stretch:
    """Successive frames, in photons. A pixel that holds no measurement has its mean over the other frames, or NaN."""

    start: int
    counts: Pixels
    """As they were recorded."""
    photons: NDArray[np.float32]
    is_missing: Mask | None
    """Where a pixel was saturated or missing, if any was."""


@dataclass(frozen=True, eq=False)
class StillChannel:
    source: Source
    camera: Camera
    psf: Gaussian
    bad_pixels: NDArray[np.int32]
    noise_factor: float
    """How much more filtered frames scatter than the camera predicts."""
    background: float
    """The typical photons of a pixel in a frame."""

    @property
    def sigma(self) -> float:
        return max(self.psf.sigma_x, self.psf.sigma_y)

    @property
    def size(self) -> tuple[float, float]:
        """The width and the height, in nm."""
        rows, columns = self.source.frame_shape
        return columns * self.camera.pixel_size, rows * self.camera.pixel_size

    def stretches(self, stop: int | None = None) -> Iterator[Stretch]:
        start = 0
        held: list[Pixels] = []
        for _, block in self.source.blocks(0, stop, 1):
            for frame in block:
                held.append(frame.copy())
                if len(held) == STRETCH_FRAMES:
                    yield self._stretch(start, np.stack(held))
                    start += STRETCH_FRAMES
                    held = []
        if held:
            yield self._stretch(start, np.stack(held))

    def search_in_sums(self, frames: int) -> Search:
        """For an image that is the sum of the photons of so many frames."""
        em_gain = self.camera.em_gain or 1
        read_noise = em_gain * float(np.sqrt(frames * self.camera.read_variance.mean()))
        summing = Camera(self.camera.pixel_size, 0, em_gain, read_noise, em_gain)
        shape = self.source.frame_shape
        return Search(summing, self.psf, shape, noise_factor=self.noise_factor, bad_pixels=self.bad_pixels)

    def _stretch(self, start: int, counts: Pixels) -> Stretch:
        ceiling = self.camera.saturation or np.inf
        if counts.dtype.kind in "iu":
            ceiling = min(ceiling, np.iinfo(counts.dtype).max)
        photons = counts - self.camera.dark_counts.astype(np.float32)
        photons = photons.astype(np.float32, copy=False)
        photons *= self.camera.photons_per_count.astype(np.float32)
        if -np.inf < counts.min() and counts.max() < ceiling:
            return Stretch(start, counts, photons, None)
        is_known = np.isfinite(counts) & (counts < ceiling)
        with np.errstate(invalid="ignore"):
            mean = photons.sum(axis=0, where=is_known) / is_known.sum(axis=0, dtype=np.float32)
        return Stretch(start, counts, np.where(is_known, photons, mean), ~is_known)


def still_channel(source: Source, look: FirstLook, sensor: Sequence[FirstLook], threads: int) -> StillChannel:
    """The camera rests on the looks at the whole `sensor`.

    Its noise is not held against it: traces are linear in the counts, so they need no more than a common scale, and a
    filtered movie gives them too.
    """
    seen = complete_survey(look, sensor_camera(look, sensor, check=False), threads)
    assert isinstance(seen.psf, Gaussian)
    camera = seen.camera.camera
    pixels = camera.to_photons(look.sample.frames[:STRETCH_FRAMES].mean(axis=0))
    known = pixels[np.isfinite(pixels)]
    background = float(np.median(known)) if known.size else 0
    channel = StillChannel(source, camera, seen.psf, seen.bad_pixels, seen.traits.noise_factor, background)
    return channel if look.is_psf_given or look.is_blank else _with_width_of_sums(channel, threads)


def _with_width_of_sums(channel: StillChannel, threads: int) -> StillChannel:
    """The photons scale with the PSF's width, and sums show that better than single frames do."""
    stop = min(_WIDTH_STRETCHES * STRETCH_FRAMES, channel.source.sampled)
    frames = min(STRETCH_FRAMES, stop)
    sums = np.stack([stretch.photons.sum(axis=0) for stretch in channel.stretches(stop - stop % frames)])
    search = channel.search_in_sums(frames)
    sample = Sample(sums, len(sums), whole=False)
    width = measure_width(FittedSample(sample, search, SampleBackgrounds.learn(sample, search, threads), threads))
    return replace(channel, psf=width.gaussian(channel.camera.pixel_size)) if width else channel
