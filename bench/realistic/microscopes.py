"""Microscopes, samples and cameras drawn at random, and how well default settings measure their gain."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bench.realistic.scenes import OIL, localize_by_default
from bench.realistic.scores import Score, score_sample
from punctum.simulation.optics import FLAWS
from punctum.simulation.samples import EMCCD, SCMOS, Scene, simulate_sample

_EMCCD_SHARE = 0.4

_MOST_ERRORS_OFF = 3
_MOST_OFF = 0.12
_LEAST_RECALL = 0.9
_MOST_FALSE = 0.05


def random_scene(seed: int) -> Scene:
    rng = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    pixel_size = between(90, 165)
    optics = replace(OIL, aberrations=FLAWS, wavelength=between(520, 700), blur=between(20, 70))
    camera = EMCCD if rng.random() < _EMCCD_SHARE else SCMOS
    return Scene(
        optics=optics,
        camera=replace(camera, pixel_size=pixel_size),
        frames=300,
        layout="uniform",
        density=between(0.05, 0.6),
        flux=between(1000, 15_000),
        background=between(5, 200),
        contrast=rng.uniform(0, 0.4),
        grain=between(2.5, 8),
    )


@dataclass(frozen=True)
class Trial:
    """One random microscope. The gain and its stated error are over the true gain, and NaN if photons were withheld."""

    seed: int
    gain: float
    gain_error: float
    score: Score

    @property
    def withholds_photons(self) -> bool:
        return math.isnan(self.gain)

    @property
    def is_beyond_its_error(self) -> bool:
        return abs(self.gain - 1) > _MOST_ERRORS_OFF * self.gain_error

    @property
    def is_far_off(self) -> bool:
        return abs(self.gain - 1) >= _MOST_OFF

    @property
    def detects_badly(self) -> bool:
        return self.score.recall < _LEAST_RECALL or self.score.false > _MOST_FALSE


def try_microscope(seed: int) -> Trial:
    sample = simulate_sample(random_scene(seed), seed)
    table = localize_by_default(sample.movie, sample.scene.camera.pixel_size)
    gain = table.attrs["measured"].get("counts_per_photon")
    if not gain or not table["photons"].notna().any():
        gain = {"value": math.nan, "error": math.nan}
    per_count = float(sample.scene.camera.photons_per_count)
    score = score_sample(table, sample)
    return Trial(seed=seed, gain=gain["value"] * per_count, gain_error=gain["error"] * per_count, score=score)
