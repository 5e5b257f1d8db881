"""What the movie's own spots are like, beyond their PSF."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from punctum import _core
from punctum.localization.search import Search, Singles
from punctum.localization.survey.fitted_sample import FittedSample, SampleBackgrounds
from punctum.localization.survey.sample import Sample


@dataclass(frozen=True, kw_only=True)
class SpotTraits:
    singles: Singles = field(default_factory=Singles)


def measure_traits(sample: Sample, search: Search, threads: int, *, is_psf_learnt: bool) -> SpotTraits:
    fitted = FittedSample(sample, search, SampleBackgrounds.learn(sample, search, threads), threads)
    alone = fitted.found
    together = replace(
        fitted, search=replace(search, overlap=Singles(split_odds=0)), step=len(alone.frame) // 4000 + 1
    ).found
    alone, together = (found.only(_core.Status.ok) for found in (alone, together))
    if min(len(alone.frame), len(together.frame)) < 30:
        return SpotTraits()
    match = np.mean(together.p_value < 1e-3) < 0.02 + 0.35 * np.mean(alone.p_value < 1e-3)
    low, typical, high = np.quantile(np.log((together if match else alone).value("photons")), [0.16, 0.5, 0.84])
    return SpotTraits(singles=Singles(math.exp(typical), max(float(high - low) / 2, 0.1), 4 if match else -4))
