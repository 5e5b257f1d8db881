"""The mean, variance and third moment of each class of pixels, from the sums of all the channels of a sensor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from punctum.localization.survey.camera.evidence import CORNER, CURVATURE, LAPLACIAN, NoiseEvidence
from punctum.localization.survey.camera.noise_line import NoiseLine
from punctum.localization.survey.camera.smear import Smear
from punctum.support.types import Floats

_LEAKY = 1 / 32  # the leak, over the variance, from which on the corner filter counts more than the curvature
_RATIO_ERROR = 0.02  # relative, of what the smear predicts for the ratio of the two filters' variances
_RESPONSE = float(np.sum(LAPLACIAN**3))
_UNEVEN = 0.004  # the share by which a real sensor's variance may depart from a line, in each class
_SLANT = 0.04  # how much of the missed light passes the Laplacian
_OPENNESS = 5  # how much more of the light's power it passes than the curvature
_CUT_OFF = 2.5  # standard deviations above zero, within which the noise is cut off
_WHOLE_PHOTONS = 1.5  # steps; with a smaller gain, zeros are taken for pixels that got no photon
_SLOPE_DITHER = 0.1  # a spot's own slopes spread its pixels over the steps, by this share of its height squared
_FILTERED = 0.2  # no readout correlates neighbours this much along both axes
_LEAST_UNROUNDED = 0.2  # the share of the noise that is taken to be more than rounding
_POWERS_OF_SPREAD = np.array([0, 0, 2, 0, 2, 0, 2, 0, 0, 1, 2, 3])  # the units of the core's sums


def _redundancies(stride: int) -> list[float]:
    """The covariances of the filters' mean squares, over the variance of the mean square of independent pixels."""
    pairs = (CURVATURE, CURVATURE), (CURVATURE, CORNER), (CORNER, CORNER)
    return [float(np.sum(np.correlate(*pair, "full")[::stride] ** 2)) ** 2 for pair in pairs]


@dataclass(frozen=True, kw_only=True)
class Moments:
    """In counts, with the smear undone. Each array has a value for each class."""

    level: float
    """The mean of the typical pixel. All means are taken from it."""
    line: NoiseLine
    smear: Smear
    step: float
    is_cut_off: bool
    """Whether the background's noise reaches below zero, where the camera cuts it off."""
    sharpness: float
    """How much of their model's light the spots really have in the corner of the spectrum, up to 1."""
    is_mixed: bool
    """Whether the spots are so sharp that a mixture of shapes was fitted to them."""
    redundancies: Floats
    """Of the curvature, of both filters together, and of the corner."""
    pixels: Floats
    mean: Floats
    variance: Floats
    """From the curvature where it is quiet, and from the corner of the spectrum near spots."""
    corner_share: Floats
    more_mean: Floats
    more_variance: Floats
    """By how much the curvature's exceed the corner's, times the corner's share. This gauges the leak."""
    leak: Floats
    """The measure of the light near the class's pixels, by which they were sorted."""
    frame_level: Floats
    """The background of the frames in which the class's pixels lie."""
    skewed: Floats
    """The share of the third moment that the removal of fixed patterns leaves."""
    centre: Floats
    """The mean that goes with the third moment."""
    laplacian_mean: Floats
    laplacian_variance: Floats
    third: Floats
    by_part: Floats
    """For each part and class, the pixels and the sums of mean, variance, their two excesses, and the frame's level."""

    @property
    def is_filtered(self) -> bool:
        """Smoothing may leave little but the noise of rounding, which comes after it and is not correlated."""
        unrounded = max(1 - self.step**2 / 12 / self.line.unit, _LEAST_UNROUNDED)
        return bool(self.smear.correlations[:, 0].min() - 2 * self.smear.error > _FILTERED * unrounded)

    def leak_gauge(self, gain: float) -> Floats:
        return self.more_variance - gain * self.more_mean

    def variance_errors(self, expected: Floats, gain: float, leakiness: float) -> Floats:
        """Those of sampling, of a real sensor, and of rounding."""
        share = self.corner_share * (1 + leakiness)
        redundancy = np.sum(self.redundancies * [(1 - share) ** 2, 2 * share * (1 - share), share**2], axis=0)
        sampling = (2 * redundancy * expected**2 + 3 * gain**2 * (expected + 0.01 * gain**2)) / self.pixels
        rounding = self._rounding(expected) * self.step**2
        return np.asarray(np.sqrt(sampling + (_UNEVEN * expected) ** 2 + rounding**2))

    def third_errors(self, expected: Floats, gain: float, gauge: Floats) -> Floats:
        """Likewise. Light that shifts a pixel's mean also adds three times that shift times the variance."""
        photons = np.maximum(expected, self.laplacian_variance) / gain**2 + 0.01
        sampling = gain**6 * (8 * photons**3 + 65 * photons**2 + 22 * photons)  # from an EMCCD's cumulants
        sampling /= self.pixels * (_RESPONSE * self.skewed) ** 2
        beyond = self.laplacian_variance - expected - gain * (self.centre - self.mean)
        seen = self.corner_share * np.maximum(beyond - 2 * self.variance_errors(expected, gain, 0), 0)
        shift = np.sqrt(_SLANT**2 * self.leak + self.laplacian_mean**2 + np.maximum(_OPENNESS * gauge, seen))
        light = 3 * shift * expected + shift**3
        digits = 3 * self._rounding(expected) * self.step**3 + 3 * self.is_cut_off * self.line.variance**1.5
        return np.asarray(np.sqrt(sampling + light**2 + digits**2))

    def _rounding(self, expected: Floats) -> Floats:
        """Rounding adds a twelfth of a step squared, give or take this much where the noise is below a step."""
        if not self.step:
            return np.zeros_like(expected)
        unrounded = np.maximum(expected / self.step**2 - 1 / 6, 0)
        unrounded += (self.mean / self.step) ** 2 * _SLOPE_DITHER
        return np.asarray((0.1 + 4 * unrounded) * np.exp(-2 * math.pi**2 * unrounded))


def pool(evidence: Sequence[NoiseEvidence]) -> Moments | None:
    """None if no class has enough pixels."""
    sums = np.concatenate([own.sums * math.sqrt(own.line.unit) ** _POWERS_OF_SPREAD for own in evidence], axis=1)
    if not sums.size:
        return None
    smear = Smear.from_products(np.sum([own.lagged for own in evidence], axis=0))
    pixels, mean, square, _, corner_square, frame_level, leak, skewed, centre, first, second, third = sums.sum(axis=0).T
    order = np.argsort(mean / pixels)
    middle = order[np.searchsorted(np.cumsum(pixels[order]), pixels.sum() / 2)]
    level = float(mean[middle] / pixels[middle])
    line = evidence[0].line
    expected = np.maximum(line.unit + line.gain * (mean / pixels - line.level), line.unit)
    share = leak / (leak + _LEAKY * pixels * expected)

    redundancies = np.concatenate([np.tile(_redundancies(own.stride), (own.sums.shape[1], 1)) for own in evidence]).T
    weights = pixels * (1 - share) ** 4 / (2 * ([1, -2, 1] @ redundancies))
    ratio = _filter_ratio(np.stack([square, corner_square]) / (pixels * expected), weights, smear)
    by_curvature = sums[..., 1:3] * [1, smear.variance_factor]
    by_corner = sums[..., 3:5] * [1, smear.variance_factor * ratio]
    more = share[:, None] * (by_curvature - by_corner)
    by_part = np.dstack([sums[..., 0], by_curvature - more, more, sums[..., 5]])
    _, mean, variance, more_mean, more_variance, frame_level = by_part.sum(axis=0).T / pixels
    seen, modelled = np.sum([own.in_corner for own in evidence], axis=0)
    step = max(own.step for own in evidence)
    reaches_zero = any(own.reaches_zero for own in evidence)
    shift = first / pixels
    skewed = np.maximum(skewed, 1e-6 * pixels)
    return Moments(
        level=level,
        line=line,
        smear=smear,
        step=step,
        is_cut_off=reaches_zero and level < _CUT_OFF * math.sqrt(line.variance) and line.gain > _WHOLE_PHOTONS * step,
        sharpness=min(abs(float(seen / modelled)), 1) if modelled else 1,
        is_mixed=any(own.shapes > 1 for own in evidence),
        redundancies=redundancies,
        pixels=pixels,
        mean=mean - level,
        variance=variance,
        corner_share=share,
        more_mean=more_mean,
        more_variance=more_variance,
        leak=leak / pixels,
        frame_level=frame_level - np.average(frame_level, weights=pixels),
        skewed=skewed / pixels,
        centre=centre / skewed - level,
        laplacian_mean=shift,
        laplacian_variance=(second / pixels - shift**2) / (1 + np.sqrt(np.maximum(1 - skewed / pixels, 0))),
        third=(third - 3 * shift * second + 2 * pixels * shift**3) / (_RESPONSE * skewed) * smear.third_factor,
        by_part=by_part,
    )


def _filter_ratio(variances: Floats, weights: Floats, smear: Smear) -> float:
    """The curvature's variance over the corner's, for pure noise. The quiet classes show it, as far as they have the
    noise that was expected, and the smear predicts it."""
    predicted = smear.factor_for(CORNER) / smear.variance_factor
    weights = weights * np.minimum(variances.mean(axis=0), 1) ** 2
    by_curvature, by_corner = variances @ weights
    if not by_curvature * by_corner > 0:
        return predicted
    trust = weights.sum() / (weights.sum() + _RATIO_ERROR**-2)
    return float(predicted ** (1 - trust) * (by_curvature / by_corner) ** trust)
