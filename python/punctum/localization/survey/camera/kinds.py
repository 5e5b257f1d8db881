"""Which kind of camera the noise shows."""

import math
from dataclasses import dataclass
from functools import lru_cache

from punctum.localization.survey.camera.evidence import NoiseEvidence
from punctum.localization.survey.camera.moments import Moments, pool
from punctum.localization.survey.camera.transfer import Known, Transfer, fit_transfer

# Odds are twice the logarithm of a ratio of probabilities.
_DECISIVE = 8
_EVEN_GAIN = 5  # variance per count: few EMCCDs are run far below it, and few other cameras far above
_ODDS_PER_LOG_GAIN = 4
_MOST_ODDS_FROM_GAIN = 6  # the gain's size is a hint, and not enough alone


@dataclass(frozen=True)
class Kinds:
    """The fits of both kinds of camera to the noise alone, with no given number."""

    moments: Moments
    plain: Transfer
    multiplying: Transfer

    @property
    def odds(self) -> float:
        """For an EMCCD."""
        hint = _ODDS_PER_LOG_GAIN * math.log(math.sqrt(self.plain.gain * self.multiplying.gain) / _EVEN_GAIN)
        return self.multiplying.odds_over(self.plain) + min(max(hint, -_MOST_ODDS_FROM_GAIN), _MOST_ODDS_FROM_GAIN)

    @property
    def is_emccd(self) -> bool | None:
        """None if the noise leaves it open."""
        return self.odds > 0 if abs(self.odds) > _DECISIVE else None

    @property
    def likelier(self) -> Transfer:
        return self.multiplying if self.odds > 0 else self.plain

    @property
    def gain_error(self) -> float:
        """Relative, of the likelier gain. It includes what an open kind adds."""
        apart = math.log(self.plain.gain / self.multiplying.gain) if self.is_emccd is None else 0
        return math.hypot(self.likelier.gain_error, apart / 2)


@lru_cache(maxsize=2)  # the survey asks several times about the same evidence
def fit_kinds(evidence: tuple[NoiseEvidence, ...], em_gain: float) -> Kinds | None:
    """None if there are too few pixels. An EMCCD's read noise is bounded by its `em_gain`."""
    moments = pool(evidence) if evidence else None
    if moments is None:
        return None
    return Kinds(moments, fit_transfer(moments, Known(em_gain=1)), fit_transfer(moments, Known(em_gain=em_gain)))
