"""Pixels that are always too bright."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from punctum import _core
from punctum.localization.search import Search
from punctum.localization.survey.sample import Sample


def find_hot_pixels(sample: Sample, search: Search) -> NDArray[np.int32]:
    """Pixels that are too sharp in the mean of both halves of the sample, where a cosmic ray lights only one."""
    count = len(sample.frames) // 2
    if count < 2:
        return np.empty(0, np.int32)
    halves = np.stack([sample.frames[i * count : (i + 1) * count].mean(axis=0, dtype=np.float32) for i in (0, 1)])
    # The mean of n frames has the noise of a camera that needs n times the photons for a count.
    electrons_per_count = count * search.camera.photons_per_count
    quiet = replace(search.camera, electrons_per_count=electrons_per_count, read_noise=0, em_gain=1, saturation=None)
    found = replace(search, camera=quiet, max_iterations=1)(halves, 1)
    spikes = found.where(found.has(_core.Status.spike) & (found.x % 1 == 0.5))  # those pinned to one pixel
    pixels = np.ravel_multi_index((spikes.y.astype(int), spikes.x.astype(int)), search.frame_shape, mode="clip")
    return np.intersect1d(pixels[spikes.frame == 0], pixels[spikes.frame == 1]).astype(np.int32)
