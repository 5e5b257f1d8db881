"""Warnings that the tracks do not suit the model of free diffusion, or that their units may be wrong."""

import math
import warnings
from dataclasses import replace

import numpy as np

from punctum.errors import Argument, PunctumWarning
from punctum.support.types import Floats
from punctum.tracking.jumps import Jumps
from punctum.tracking.mixture import Fit

# Tracks in pixels or µm have jumps shorter than any camera resolves, in a field no larger than a sensor.
_SHORTEST_JUMP = 3
_WIDEST_SENSOR = 2048
_FEWEST_JUMPS_ACROSS = 3  # a smaller field is one bright bead

_LONGEST_EXPOSURE = 1  # s; slower frames are a time lapse, or their time was given in ms
_DECISIVE = 10  # in log likelihood
_LEAST_MEMORY = 0.03  # a mean cosine; steady motion that gives less raises a coefficient by under a tenth
_SIGNIFICANT = 5  # standard errors of that mean, which are a little too small since the pairs overlap


def warn_if_not_in_nm(jumps: Jumps) -> None:
    extent = max(np.ptp(position) for position in jumps.positions[:2])
    length = np.median(np.hypot(*map(np.diff, jumps.positions[:2]))[jumps.is_linked])
    if 0 < length < _SHORTEST_JUMP and _SHORTEST_JUMP * _FEWEST_JUMPS_ACROSS < extent < _WIDEST_SENSOR:
        _warn(f"x and y are taken to be in nm, but span only {extent:.3g}, and jump by about {length:.2g}")


def warn_if_lit_for_long(frame_time: float) -> None:
    """For an exposure that is assumed to last the whole frame."""
    if frame_time > _LONGEST_EXPOSURE:
        text = f"molecules are taken to be lit for {frame_time:g} seconds in each frame; give "
        _warn(text, Argument("frame_time"), " in seconds, and for a time lapse give ", Argument("exposure"), " too")


def warn_if_unblurred(fit: Fit) -> None:
    """Blur ties each jump to the next, so the tracks can show that there was none.

    Errors have the opposite effect, so a factor that raised the stated ones may have stood in for a strobe.
    """
    factors = fit.mixture.factors
    trials = [factors]
    if fit.pieces.jumps.is_stated[0] and factors[0] > 1:
        trials.append(np.ones(len(factors)))
    if max(_unblurred(fit, own).log_likelihood for own in trials) > fit.log_likelihood + _DECISIVE:
        _warn(
            "the jumps show less motion blur than a whole frame gives, as they do if the errors are understated, "
            "molecules are confined, or the light was strobed. Then give the length of its pulse as ",
            Argument("exposure"),
            ", or the coefficients are up to 60% too high",
        )


def _unblurred(fit: Fit, factors: Floats) -> Fit:
    """States with jumps as long as the fit's, without blur, and with these factors on the errors."""
    pieces, mixture = fit.pieces, fit.mixture
    motions = mixture.spreads * pieces.jumps.seen_time + (mixture.factors[0] - factors[0]) * pieces.noise
    sharp = replace(pieces, jumps=replace(pieces.jumps, blur=0))
    return Fit.at(sharp, replace(mixture, spreads=motions / pieces.jumps.lag, factors=factors))


def warn_if_not_free(jumps: Jumps) -> None:
    """In free diffusion a jump's direction tells nothing of the next but one, whatever the states, errors and blur."""
    steps = np.diff(jumps.positions[0]) + 1j * np.diff(jumps.positions[1])
    is_three = jumps.is_direct[:-2] & jumps.is_direct[1:-1] & jumps.is_direct[2:]
    turns = (steps[2:] * steps[:-2].conj())[is_three]
    cosines = np.cos(np.angle(turns[turns != 0]))
    if abs(cosines.sum()) <= max(_LEAST_MEMORY * len(cosines), _SIGNIFICANT * math.sqrt(len(cosines) / 2)):
        return
    if cosines.sum() > 0:
        _warn(
            "molecules keep their direction, as in transport, flow or a sample that drifts; "
            "the coefficients take that motion for diffusion, and are too high"
        )
    else:
        _warn(
            "molecules turn back, as they do when confined or tethered; "
            "the coefficients hold over a few frames only, and are below those of free motion"
        )


def _warn(*parts: str | Argument) -> None:
    warnings.warn(PunctumWarning(*parts), stacklevel=4)
