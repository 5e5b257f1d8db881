"""What the movie's own spots and noise are like, beyond what the PSF and the camera say."""

from dataclasses import dataclass, field, replace

from punctum.localization.search import Search, Singles
from punctum.localization.survey.filtered_noise import measure_noise_factor
from punctum.localization.survey.fitted_sample import FittedSample, SampleBackgrounds
from punctum.localization.survey.residuals import Residuals
from punctum.localization.survey.sample import Sample
from punctum.localization.survey.singles import describe_singles
from punctum.localization.survey.stray_light import measure_elongations
from punctum.localization.survey.wings import measure_wings

_BOX_PIXELS = 100_000  # in the boxes of all the spots that are fitted; that is 2,000 spots of 7 x 7
_FEWEST_SPOTS = 500


@dataclass(frozen=True, kw_only=True)
class SpotTraits:
    """The defaults are those of an ideal movie."""

    singles: Singles = field(default_factory=Singles)
    noise_factor: float = 1
    """How much more the filtered frames scatter than the camera predicts."""
    error_factor: float = 1
    """How much more the fits scatter than their model predicts."""
    wings: float = 0
    """The share of an emitter's photons that lies outside the Gaussian that was learnt from the movie."""


def measure_traits(sample: Sample, search: Search, threads: int, *, is_psf_learnt: bool) -> SpotTraits:
    backgrounds = SampleBackgrounds.learn(sample, search, threads)
    spots = max(_BOX_PIXELS // (2 * search.reach + 1) ** 2, _FEWEST_SPOTS)
    alone = FittedSample(sample, search, backgrounds, threads).thinned_to(spots)
    together = replace(alone, search=replace(search, overlap=Singles(split_odds=0)))
    residuals = Residuals.of(together)
    elongations = measure_elongations(residuals)
    width = search.width
    singles = describe_singles(alone.found, together.found, elongations, width)
    if not search.can_blur:
        singles = replace(singles, are_blurred=False)
    return SpotTraits(
        singles=singles,
        noise_factor=measure_noise_factor(residuals, width),
        error_factor=1 if singles.are_blurred else elongations.error_factor(),
        wings=measure_wings(residuals, width) if is_psf_learnt and not singles.are_blurred else 0,
    )
