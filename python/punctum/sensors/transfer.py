"""The photon transfer curve: how the variance grows with the signal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from punctum.sensors.lit import Level
from punctum.support.types import Floats, Mask, Pixels

_CLASSES_PER_OCTAVE = 4
_CLASS_DOUBT = 0.003  # relative; no real class follows the curve better, however many pixels it has
_OFFSET_DOUBT = 0.5  # times the read noise, by which the offset may have moved since the dark frames
_BEND_DOUBT = 0.03  # of the slope at full scale; that is a response which is linear to 1%, as data sheets promise
_USUAL_FULL_SCALE = 2**16
_FULL_WELL = 0.9  # the slope falls below this share of the dim pixels' as the wells fill
_STRONG = 4  # standard errors
_SKEW_DOUBT = 0.03
_CURVE = ("signal", "slope", "error")

_Classes = NDArray[np.void]  # a record for each


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """``variance = slope * (signal + shift + bend * signal**2)``, in counts and above the dark."""

    slope: float
    """The gain, or twice that on an EMCCD."""
    error: float
    """Relative."""
    shift: float
    bend: float
    limit: float
    """The signal from which the wells fill, or infinity."""
    skew: float
    """The third moment over ``slope * variance``: 1 for counted photons, and 1.5 behind a multiplying register."""
    skew_error: float
    classes: pd.DataFrame
    """A row for each movie and brightness, with its signal, its slope and that one's error, and whether it is used."""

    def variance_at(self, signal: Pixels) -> Pixels:
        return np.asarray(self.slope * (signal + self.shift + self.bend * signal**2))


def fit_transfer(levels: Sequence[Level], read_variance: float, relative_gain: Floats, is_sound: Mask) -> Transfer:
    """Fits the curve of a pixel whose `relative_gain` is 1."""
    classes = np.concatenate([_classes(level, read_variance, relative_gain, is_sound) for level in levels])
    classes = classes[np.argsort(classes["signal"])]
    offset_doubt = _OFFSET_DOUBT * math.sqrt(read_variance)
    limit = _full_well(classes, offset_doubt)
    is_used = classes["signal"] < limit
    used = classes[is_used]

    signal, slopes, errors = (used[name] for name in _CURVE)
    rough = np.average(slopes, weights=errors**-2)
    full_scale = min(_USUAL_FULL_SCALE, *(level.ceiling for level in levels))
    # The shift and the bend are in units of what is expected of each, which holds them where the frames do not.
    units = np.array([1, offset_doubt, _BEND_DOUBT / full_scale])
    terms = units * np.stack([np.ones_like(signal), 1 / signal, signal], axis=1)
    design = np.vstack([terms * (rough / errors)[:, None], np.eye(3)[1:]])
    wanted = np.append(slopes / errors, [0, 0])
    covariance = np.linalg.inv(design.T @ design)
    solution = covariance @ design.T @ wanted
    misfit = np.sum((design @ solution - wanted) ** 2) / max(len(signal) - 1, 1)
    scale, shift, bend = solution * units

    doubt = np.average(used["doubt"], weights=errors**-2)
    skew_weights = used["skew_error"] ** -2 * ~np.isnan(used["skew"])
    skew_weight = max(np.nansum(skew_weights), 1e-12)
    return Transfer(
        slope=float(rough * scale),
        error=math.hypot(math.sqrt(covariance[0, 0] * max(misfit, 1)), doubt),
        shift=float(shift / scale),
        bend=float(bend / scale),
        limit=limit,
        skew=float(np.nansum(skew_weights * used["skew"]) / skew_weight),
        skew_error=math.hypot(skew_weight**-0.5, _SKEW_DOUBT),
        classes=pd.DataFrame({name: classes[name] for name in _CURVE} | {"is_used": is_used}),
    )


def _classes(level: Level, read_variance: float, relative_gain: Floats, is_sound: Mask) -> _Classes:
    is_used = is_sound & (level.freedom > 0)
    gain = relative_gain[is_used]
    weights = level.freedom[is_used]
    labels = (_CLASSES_PER_OCTAVE * np.log2(1 + np.maximum(level.light[is_used], 0))).astype(np.intp)
    freedom = np.bincount(labels, weights)

    def mean_of(values: Pixels, unit: Floats) -> Floats:
        sums = np.bincount(labels, weights * values[is_used] / unit)
        return np.asarray(sums[freedom > 0] / freedom[freedom > 0])

    signal = mean_of(level.signal, gain)
    variance = mean_of(level.variance, gain**2)
    skew = mean_of(level.skew, gain**2 * gain)
    freedom = freedom[freedom > 0]
    # The errors rest on the movie's slope. On their own, they would favour the classes that came out low.
    usual = abs(np.sum(freedom * variance / signal) / freedom.sum())
    seen = usual * signal / level.correction
    columns = {
        "signal": signal,
        "slope": variance / signal,
        "error": usual * np.hypot((1 + read_variance / seen) * np.sqrt(2 / freedom), _CLASS_DOUBT + level.doubt),
        "skew": skew * signal / seen**2,
        "skew_error": np.sqrt(6 * (seen + read_variance) ** 3 / freedom) * signal / seen**2,
        "doubt": np.full(len(signal), level.doubt),
    }
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype=[(name, float) for name in columns]))


def _full_well(classes: _Classes, offset_doubt: float) -> float:
    """The signal from which the variance falls short of the dimmer classes'. Its onset, an octave, is included."""
    signal, slopes, errors = (classes[name] for name in _CURVE)
    variances = errors**2 + (slopes * offset_doubt / signal) ** 2
    weights = np.cumsum(1 / variances)
    dimmer = np.cumsum(slopes / variances) / weights
    is_short = slopes[1:] < _FULL_WELL * dimmer[:-1] - _STRONG * np.sqrt(variances[1:] + 1 / weights[:-1])
    if not is_short.any():
        return math.inf
    first = float(signal[1:][is_short][0])
    return first / 2 if signal[0] < first / 2 else first
