"""One camera from what the user gave, what the file says and what the noise shows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.localization.survey.camera.photon_transfer import Estimate, Noise
from punctum.tables.record import Origin

_NUMBERS = ("offset", "electrons_per_count", "read_noise", "em_gain")
MAX_SCALE_ERROR = 0.08
"""Signals are stated in photons only if counts per photon are known this well."""

_NOMINAL_EM_GAIN = 100.0  # noise shows only the product of the two gains, and nothing else matters to a fit
_LEAST_EM_GAIN = 1.001
_LOW_GAIN, _HIGH_GAIN = 2.3, 12  # variance per count: few EMCCDs are run below the first, few others pass the second


@dataclass(frozen=True)
class ChosenCamera:
    camera: Camera
    sources: dict[str, Origin]
    """For each of its numbers: "given", "file", "measured" or "assumed"."""
    measured: dict[str, Any]
    scale_error: float = 0
    """Relative, of photons per count."""
    offset_error: float = 0
    """In photons."""
    kind_is_open: bool = False

    @property
    def knows_photons(self) -> bool:
        return self.scale_error <= MAX_SCALE_ERROR and not self.kind_is_open


def is_emccd(noise: Noise, gain: Estimate, certainty: float = 5) -> bool | None:
    """Skew over gain is at most 1 on a CCD or sCMOS and near 1.5 on an EMCCD. None if it favours neither enough."""
    if noise.in_steps is not None and gain.relative_error < MAX_SCALE_ERROR:
        return not noise.in_steps
    if gain.relative_error > 0.3 or not math.isfinite(noise.skew.error):
        return None
    if noise.smoothing > 1:  # that changes the skew too, but with so high a gain it is an EMCCD's fast readout
        return True if gain.value > _HIGH_GAIN and certainty <= 5 else None
    ratio = noise.skew.value / gain.value
    error = math.hypot(noise.skew.error / gain.value, 1.2 * gain.relative_error, 0.04)
    # On a dark background an EMCCD's read noise, of up to half a photon, thins the skew.
    thinning = min(gain.value**2 / (16 * noise.variance.value + 1e-30), 1)
    thinning *= gain.value > _HIGH_GAIN / 2 or noise.variance.value < 0.1 * gain.value**2
    odds = (max(ratio - 1, 0) ** 2 - max(1.42 * (1 - thinning) - ratio, 0) ** 2) / error**2
    # The gain itself is a hint, though not enough alone.
    is_tiny = gain.value < 0.6 * _LOW_GAIN
    odds += 3 * (gain.value > _HIGH_GAIN) - 3 * (gain.value < _LOW_GAIN) - 1.8 * is_tiny
    # Counts that were cut off at zero have a skew of their own, and so do those that rounding left near one a photon.
    return odds > 0 if abs(odds) > certainty and not ((noise.reaches_zero or is_tiny) and odds > 0) else None


def choose_camera(given: Camera, sources: dict[str, Origin], noise: Noise | None, check: bool = True) -> ChosenCamera:
    """Fills in what `given` lacks. With `check`, raises if the noise clearly contradicts what it has."""
    if noise is None or noise.is_absent:
        if given.offset is None or given.electrons_per_count is None:
            raise InputError(
                f"the movie has {'no noise' if noise else 'no noise, or too few usable pixels,'} from which to measure "
                "the camera; give ",
                Argument("offset"),
                " and ",
                Argument("electrons_per_count"),
            )
        ideal = replace(
            given, read_noise=0 if given.read_noise is None else given.read_noise, em_gain=given.em_gain or 1
        )
        return ChosenCamera(ideal, {"read_noise": "assumed", "em_gain": "assumed", **sources}, {})

    offset, conversion = _typical(given.offset), _typical(given.electrons_per_count)
    if check and offset is not None and offset > noise.level + max(math.sqrt(noise.variance.value), 1):
        raise InputError(
            f"offset={offset:g} is above the movie's own background of {noise.level:.1f} counts"
            f"{_measured_offset(noise)}; correct it, or leave it out to have it measured"
        )
    gain = noise.gain if noise.gain.relative_error < MAX_SCALE_ERROR else _better_gain(noise, offset)
    seen_emccd = is_emccd(noise, gain)
    sources = {name: sources.get(name, "measured") for name in _NUMBERS} | sources
    camera, scale_error, kind_is_open = given, 0.0, False
    if noise.reaches_zero and noise.skew.value > 1.15 * gain.value + 2 * noise.skew.error and given.excess == 1:
        gain, check = Estimate(gain.value, math.hypot(gain.error, 0.2 * gain.value)), False  # it was cut off
    if check and conversion is None and given.em_gain is not None:
        _check_kind(given, noise, gain)

    if conversion is None:
        if given.em_gain is None:
            camera, kind_is_open = replace(camera, em_gain=_NOMINAL_EM_GAIN if seen_emccd else 1), seen_emccd is None
            sources["em_gain"] = "measured" if seen_emccd is False else "assumed"
        scale_error = gain.relative_error
        slope = gain.value if scale_error < 0.3 else noise.working_gain
        camera = replace(camera, electrons_per_count=camera.excess * (camera.em_gain or 1) / slope)
        if kind_is_open or scale_error > MAX_SCALE_ERROR or sources["em_gain"] == "assumed":
            sources["electrons_per_count"] = "assumed"
    elif given.em_gain is None:
        # An inverted conversion factor would be off by less than 25 times.
        multiplies = seen_emccd is not False and gain.value * conversion > (1.5 if seen_emccd else 25)
        camera = replace(camera, em_gain=max(gain.value * conversion / 2, _LEAST_EM_GAIN) if multiplies else 1)
        scale_error = gain.relative_error if multiplies else 0
        sources["em_gain"] = "assumed" if seen_emccd is None else "measured"
    per_photon = 1 / float(np.median(camera.photons_per_count))
    slope = camera.excess * per_photon
    if check and conversion is not None:
        _check_gain(given, sources, conversion, slope, gain, bool(seen_emccd))

    # The line's zero is the offset less the read variance over the slope. Either gives the other.
    variance, per_electron = noise.variance.value, per_photon / (camera.em_gain or 1)
    zero_error = variance / slope * math.hypot(noise.variance.relative_error if variance else 0, min(scale_error, 1))
    offset_error = 0.0
    if given.read_noise is not None:
        read = float(np.mean(np.square(given.read_noise))) * per_electron**2
        if check and not noise.reaches_zero and read > 2 * variance * (1 + 4 * min(scale_error, 1)) ** 2 + 0.1:
            raise InputError(
                f"read_noise={_typical(given.read_noise):g} electrons is more than all the noise "
                "in the movie's background, "
                f"{math.sqrt(variance) / per_electron:.3g}; correct it, or leave it out to have it measured"
            )
    elif offset is not None:
        read = min(max(variance - slope * (noise.level - offset), 0), variance)
    else:
        read, read_error = _read_variance(noise, Estimate(slope, slope * min(scale_error, 1)), camera.excess > 1)
        offset_error = read_error / slope
    if given.read_noise is None:
        camera = replace(camera, read_noise=math.sqrt(read) / per_electron)
    if offset is None:
        camera = replace(camera, offset=noise.level - (variance - read) / slope)
        offset_error = math.hypot(offset_error, zero_error)
    elif check and not noise.reaches_zero:
        _check_background(noise, offset, slope, read, zero_error * slope)

    measured = {
        "background_counts": noise.level,
        "variance_per_count": _record(noise.gain),
        "smoothing": noise.smoothing,
        "kind": {True: "emccd", False: "scmos_or_ccd", None: None}[seen_emccd],
        "counts_per_photon": _record(Estimate(per_photon, per_photon * scale_error))
        if 0 < scale_error <= MAX_SCALE_ERROR and not kind_is_open
        else None,
        "offset": _record(Estimate(float(camera.dark_counts), offset_error)) if offset is None else None,
    }
    if kind_is_open or scale_error > MAX_SCALE_ERROR:
        sources |= {name: "assumed" for name in ("offset", "read_noise") if getattr(given, name) is None}
    return ChosenCamera(camera, sources, measured, scale_error, offset_error / per_photon, kind_is_open)


def _typical(value: Any) -> float | None:
    return None if value is None else float(np.median(value))


def _record(estimate: Estimate) -> dict[str, float] | None:
    return {"value": estimate.value, "error": estimate.error} if math.isfinite(estimate.error) else None


def _better_gain(noise: Noise, offset: float | None) -> Estimate:
    """Far above a known offset, the background's own variance gives the gain: read noise is a small part of it."""
    if offset is None or noise.level <= offset or noise.variance.value <= 0:
        return noise.gain
    gain = noise.variance.value / (noise.level - offset)
    photons = (noise.level - offset) / gain
    from_background = Estimate(gain, gain * math.hypot(noise.variance.relative_error, 6 / photons))
    agrees = abs(noise.gain.value - gain) < 3 * math.hypot(noise.gain.error, from_background.error)
    better = from_background.relative_error < noise.gain.relative_error
    return from_background if agrees and better else noise.gain


def _read_variance(noise: Noise, gain: Estimate, emccd: bool) -> tuple[float, float]:
    """The part of the background's variance that has no skew, and its error. Zero unless it stands out."""
    full = gain.value * (1.5 if emccd else 1)
    share, error = 1 - noise.skew.value / full, min(math.hypot(noise.skew.error / full, gain.relative_error), 1)
    return (min(share, 1) if share > 2 * error else 0) * noise.variance.value, error * noise.variance.value


def _measured_offset(noise: Noise) -> str:
    if noise.gain.relative_error > 0.3:
        return ""
    read, _ = _read_variance(noise, noise.gain, bool(is_emccd(noise, noise.gain)))
    return (
        f", and its noise points to an offset of {noise.level - (noise.variance.value - read) / noise.gain.value:.1f}"
    )


def _check_gain(
    given: Camera, sources: dict[str, Origin], conversion: float, slope: float, gain: Estimate, emccd: bool
) -> None:
    if slope / 1.5 - 4 * gain.error <= gain.value <= 1.5 * slope + 4 * gain.error or gain.value <= 0:
        return
    stated = (
        f" with em_gain={given.em_gain:g}{' from the file' * (sources['em_gain'] == 'file')}" if given.em_gain else ""
    )
    if emccd and given.excess == 1:
        shown = f"an EMCCD with {gain.value / 2:.3g} counts per photon"
    else:
        shown = f"electrons_per_count={given.excess * (given.em_gain or 1) / gain.value:.3g}"
    hint = "; for an EMCCD, give em_gain too" if given.em_gain is None and gain.value > slope else ""
    raise InputError(
        f"the noise in the movie contradicts the given gain, electrons_per_count={conversion:g}{stated}: it shows "
        f"{shown} (+-{gain.relative_error:.0%}); correct it, or leave it out to have it measured{hint}"
    )


def _check_kind(given: Camera, noise: Noise, gain: Estimate) -> None:
    """The wrong kind of camera would halve or double every photon count."""
    emccd = is_emccd(noise, gain, certainty=25)
    read, _ = _read_variance(noise, gain, emccd=True)
    # An EMCCD at a low gain has little skew too, but no amplifier has 200 electrons of noise.
    too_quiet = 2 * math.sqrt(read) / max(gain.value, 1e-30) * (given.em_gain or 1) > 200
    if emccd is not None and emccd != (given.excess > 1) and (emccd or too_quiet):
        raise InputError(
            f"the noise in the movie contradicts em_gain={given.em_gain:g}: it is that of "
            f"{'an EMCCD' if emccd else 'an sCMOS or CCD, for which em_gain is 1'}; correct it, or leave it out"
        )


def _check_background(noise: Noise, offset: float, slope: float, read: float, error: float) -> None:
    predicted, seen = max(slope * (noise.level - offset), 0) + read, noise.variance.value
    slack = 4 * error + 0.1 + (0.1 * slope) ** 2  # the last two for rounding to whole counts, and a dark background
    if predicted > 2 * seen + slack or seen > 2 * predicted + slack:
        raise InputError(
            f"the noise in the movie contradicts offset={offset:g} with this gain and read noise: the background of "
            f"{noise.level:.1f} counts should vary by {math.sqrt(predicted):.3g} but does by {math.sqrt(seen):.3g}"
            f"{_measured_offset(noise)}; correct them, or leave them out to have them measured"
        )
