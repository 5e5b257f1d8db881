"""The three steps by which the survey learns the camera."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from punctum.imaging.camera import Camera
from punctum.localization.search import Search
from punctum.localization.survey.camera.camera_choice import ChosenCamera, choose_camera
from punctum.localization.survey.camera.photon_transfer import Noise
from punctum.localization.survey.camera.residual_noise import measure_blind, measure_on_fits
from punctum.localization.survey.fitted_sample import FittedSample
from punctum.localization.survey.sample import Sample
from punctum.psf import Gaussian
from punctum.tables.record import Origin


@dataclass(frozen=True)
class NoiseEvidence:
    noise: Noise


def rough_camera(sample: Sample, given: Camera) -> Camera | None:
    """A camera whose noise is right at the background's level, which is all that fits need. None if there is no noise."""
    noise = measure_blind(sample, given.saturation)
    return None if noise is None or noise.is_absent else _plain_camera(given, noise)


def weigh_noise(fitted: FittedSample, threads: int) -> NoiseEvidence:
    """What the residuals say of the camera. `fitted` was made with the rough camera."""
    sample, old = fitted.sample, fitted.search
    noise = measure_blind(sample, old.camera.saturation)
    assert noise
    psf = old.psf if isinstance(old.psf, Gaussian) else Gaussian(1.5 * old.camera.pixel_size)
    search = Search(
        old.camera, psf, old.frame_shape, shape_parameters=("sigma_x", "sigma_y"), bad_pixels=old.bad_pixels
    )
    for _ in range(4):
        search = replace(search, camera=_plain_camera(search.camera, noise), max_iterations=30)
        before, noise = noise.working_gain, measure_on_fits(sample, search, search(sample.frames, threads), noise)
        if np.abs(noise.working_gain / before - 1) < 0.15:
            break
    return NoiseEvidence(noise)


def estimate_camera(
    given: Camera, origins: dict[str, Origin], evidence: Sequence[NoiseEvidence], *, check: bool
) -> ChosenCamera:
    """Fills in what `given` lacks, from all the channels of one sensor. There is no evidence if there is no noise."""
    return choose_camera(given, origins, evidence[0].noise if evidence else None, check)


def _plain_camera(given: Camera, noise: Noise) -> Camera:
    gain = noise.working_gain
    return Camera(given.pixel_size, noise.level - noise.variance.value / gain, 1 / gain, saturation=given.saturation)
