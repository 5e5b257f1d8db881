"""Refusals of given numbers that the noise contradicts. Each needs a difference that matters, and strong evidence."""

import math
from dataclasses import replace

from punctum.errors import Argument, InputError, Message
from punctum.imaging.camera import Camera
from punctum.localization.survey.camera.kinds import Kinds
from punctum.localization.survey.camera.moments import Moments
from punctum.localization.survey.camera.transfer import Known, Transfer, fit_transfer
from punctum.tables.record import Origin

_STRONG = 4  # standard errors
_OVERWHELMING = 20  # twice the logarithm of the odds
_GAIN_TOLERANCE = 1.2  # a data sheet's gain may be this many times off
_VARIANCE_TOLERANCE = 2
_ROUGHLY_KNOWN = 0.3  # a relative error above which a gain says nothing
_CURE = "; correct it, or leave it out to have it measured"


def object_to(known: Known, given: Camera, origins: dict[str, Origin], kinds: Kinds) -> None:
    moments = kinds.moments
    if moments.is_filtered:
        raise InputError(
            "the movie was smoothed, median-filtered or resampled: the noise of neighbouring pixels is correlated by "
            f"{moments.smear.correlations[:, 0].min():.0%}, so that noise would pass for molecules; localize the raw "
            "frames, or go on regardless with ",
            Argument("check_camera", False),
        )
    seen = kinds.likelier
    _check_offset(known, moments, seen)
    _check_kind(given, kinds)
    _check_gain(known, given, origins, kinds)
    if not moments.is_cut_off:  # noise that is cut off is smaller than the camera's numbers say
        _check_background(known, moments, seen)


def is_gain_suspect(known: Known, kinds: Kinds) -> bool:
    """Whether the noise speaks against a given gain, but too weakly to refuse it."""
    return _errors_beyond_tolerance(known, kinds) > 1 and not _contradicts_gain(known, kinds)


def _contradicts_gain(known: Known, kinds: Kinds) -> bool:
    if _errors_beyond_tolerance(known, kinds) <= _STRONG:
        return False
    # Without light, the measured gain is little more than its prior, and the given one explains the noise as well.
    as_given = fit_transfer(kinds.moments, replace(known, offset=None, read_noise=None))
    return kinds.likelier.odds_over(as_given) > _STRONG**2


def _errors_beyond_tolerance(known: Known, kinds: Kinds) -> float:
    if known.gain is None or kinds.gain_error > _ROUGHLY_KNOWN:
        return 0
    seen = kinds.likelier.gain
    return max(known.gain / _GAIN_TOLERANCE - seen, seen - known.gain * _GAIN_TOLERANCE) / (kinds.gain_error * seen)


def _check_offset(known: Known, moments: Moments, seen: Transfer) -> None:
    if known.offset is not None and known.offset > moments.level + max(math.sqrt(seen.variance), 1):
        above = f" is above the movie's own background of {moments.level:.1f} counts"
        raise InputError(Argument("offset", known.offset), above, _measured_offset(seen), _CURE)


def _check_kind(given: Camera, kinds: Kinds) -> None:
    """The wrong kind of camera would halve or double every photon count. With both gains given, it does not."""
    if given.em_gain is None or given.electrons_per_count is not None:
        return
    if abs(kinds.odds) > _OVERWHELMING and kinds.is_emccd != (given.excess > 1):
        shown = "an EMCCD" if kinds.is_emccd else Message("an sCMOS or CCD, which has ", Argument("em_gain", 1))
        em_gain = Argument("em_gain", given.em_gain)
        raise InputError("the noise in the movie contradicts ", em_gain, ": it is that of ", shown, _CURE)


def _check_gain(known: Known, given: Camera, origins: dict[str, Origin], kinds: Kinds) -> None:
    seen = kinds.likelier
    if known.gain is None or not _contradicts_gain(known, kinds):
        return
    stated = Message(Argument("electrons_per_count", known.electrons_per_count))
    hint = Message()
    if given.em_gain:
        stated = Message(stated, " with ", Argument("em_gain", given.em_gain))
        stated = Message(stated, " from the file" if origins.get("em_gain") == "file" else "")
    elif seen.gain > known.gain:
        hint = Message("; for an EMCCD, give ", Argument("em_gain"), " too")
    shown: object = Argument("electrons_per_count", float(f"{known.excess * known.em_gain / seen.gain:.3g}"))
    if kinds.is_emccd and known.excess == 1:
        shown = f"an EMCCD with {seen.gain / 2:.3g} counts per photon"
    shows = Message(": it shows ", shown, f" (+-{kinds.gain_error:.0%})")
    raise InputError("the noise in the movie contradicts the given gain, ", stated, shows, _CURE, hint)


def _check_background(known: Known, moments: Moments, seen: Transfer) -> None:
    """The given numbers must allow the background's variance, with a gain that is given or that the noise allows."""
    gain_slack = 1 if known.gain else math.exp(min(_STRONG * seen.gain_error, 10))
    gain = known.gain or seen.gain
    slack = _STRONG * seen.variance_error + moments.step**2 / 4 + (0.1 * gain) ** 2  # the last, for a dark background
    most = _VARIANCE_TOLERANCE * seen.variance + slack
    per_electron = known.counts_per_electron(gain)
    read = None
    if known.read_noise is not None and (known.is_em_gain_known or known.electrons_per_count):
        read = (known.read_noise * per_electron) ** 2
        if read > most * gain_slack**2:
            all_noise = f"{math.sqrt(seen.variance) / per_electron:.3g}"
            more = f" electrons is more than all the noise in the movie's background, {all_noise}"
            raise InputError(Argument("read_noise", known.read_noise), more, _CURE)
    if known.offset is None:
        return
    predicted = gain * max(moments.level - known.offset, 0) + (read or 0)
    is_too_quiet = read is not None and seen.variance > _VARIANCE_TOLERANCE * predicted * gain_slack**2 + slack
    if predicted > most * gain_slack or is_too_quiet:
        raise InputError(
            "the noise in the movie contradicts ",
            Argument("offset", known.offset),
            f" with this gain and read noise: the background of {moments.level:.1f} counts should vary by "
            f"{math.sqrt(predicted):.3g} but does by {math.sqrt(seen.variance):.3g}{_measured_offset(seen)}; "
            "correct them, or leave them out to have them measured",
        )


def _measured_offset(seen: Transfer) -> str:
    return "" if seen.gain_error > _ROUGHLY_KNOWN else f", and its noise points to an offset of {seen.offset:.1f}"
