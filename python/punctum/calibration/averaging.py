"""Aligning beads to their own average, which is smoothed along z."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import linalg, ndimage
from scipy.interpolate import BSpline, make_interp_spline

from punctum.calibration.beads import Bead
from punctum.calibration.template import Z_UNIT, Template
from punctum.errors import InputError
from punctum.support.filters import Image
from punctum.support.types import Floats

ROUNDS = 12
"""The beads are aligned and averaged at most so many times."""

_TINY = 1e-300  # keeps a divisor above zero
_TINY_FLOAT32 = 1e-30
_FREE_ROUNDS = 2  # no bead is judged before it has had so many to find its place
_SETTLED = 0.002  # pixels, or units of z, that any good bead still moves
_ALL_NOISE = 0.8  # a residual that no real bead has
_OUTLIER_RATIO = 2  # times the median misfit
_LEAST_OUTLIER = 0.03  # the misfit below which a bead is never rejected

_KNOT_SPACING = 50  # nm; light changes along z over hundreds
_SAMPLE_SPACING = 25  # nm; two samples between knots
_FEWEST_SAMPLES = 7
_DEGREE = 3  # of the spline along z
_STIFFNESSES = 10 ** np.arange(-4, 7.1, 0.5)  # from following every slice to a parabola
_ROUNDING = 1e-7  # the share of a pixel's squares below which float32 cannot tell its misfit

_ROUGH_BLUR = 20  # nm along z, beside one pixel in the plane
_BACKGROUND_QUANTILE = 0.25  # of the rim through z, since the defocused slices put light there
_LATERAL_GAIN = 0.9  # central differences understate the slopes, and so a whole step would overshoot
_FEWEST_SHARED_SLICES = 3

# These limits are empirical. The first four are shares of the greatest sharpness.
_DEEP_VALLEY = 0.25
_CLEAR_FOCUS = 0.4
_NO_FOCUS = 0.15
_WHOLE_SHARPNESS = 0.25  # a sharper plane has its light within the box...
_WHOLE_LIGHT = 0.2  # ...if it has such a share of the light in focus
_MOST_BLEACHING = 0.5  # the log of the largest factor by which a plane is corrected


@dataclass(frozen=True)
class Average:
    """The average bead."""

    samples: Floats
    """Its images ``[z, row, column]``, with one photon and without background."""
    z: Floats
    """The height of each image above the focus, in nm."""
    centre: tuple[float, float]
    """The x and y of its middle, in pixels from the corner of an image."""
    focus: float
    """Where the focus lies in the stack of a bead with no shift, in nm."""
    total: float
    """The photons of a bead with a brightness of 1."""
    direction: int = 1
    """It is -1 if z falls as the slice number rises."""

    def refocused(self, z: float) -> "Average":
        """The same, with its zero moved to `z`."""
        return replace(self, z=self.z - z, focus=self.focus + self.direction * z)

    def flipped(self) -> "Average":
        """The same, with the opposite sign of z."""
        return replace(self, samples=self.samples[::-1], z=-self.z[::-1], direction=-self.direction)


@dataclass(frozen=True)
class _View:
    """A bead on the average's grid, as far as its shift is known."""

    bead: Bead
    z: Floats
    light: Image
    """``[slice, pixel]``, without the background."""

    @classmethod
    def of(cls, bead: Bead, z_step: float) -> "_View":
        grid = np.arange(bead.images.shape[1])
        down, across = _interpolator(len(grid))(np.clip([grid + bead.y, grid + bead.x], 0, grid[-1]))
        return cls(bead, bead.heights(z_step), _resampled_light(bead, down, across))


def average(beads: list[Bead], z_step: float, progress: Callable[[int], object]) -> Average:
    """Averages the beads. Gives each its shift, brightness and residual, and marks those that are unlike the others."""
    _align_roughly(beads, z_step)
    _align_and_judge(beads, z_step, progress)
    good = [bead for bead in beads if bead.is_good]
    if min(bead.residual for bead in good) > _ALL_NOISE:
        raise InputError("no beads were found: what stands out in the stack is mostly noise; record brighter beads")
    # The average goes as far as half of the beads reach.
    low = np.quantile([-bead.z for bead in good], 0.5, method="lower")
    high = np.quantile([bead.heights(z_step)[-1] for bead in good], 0.5, method="higher")
    samples = max(round((high - low) / max(z_step, _SAMPLE_SPACING)) + 1, _FEWEST_SAMPLES)
    z = np.linspace(low, high, samples)
    return _standardize(_smooth([_View.of(bead, z_step) for bead in good], z_step)(z), z)


def _align_and_judge(beads: list[Bead], z_step: float, progress: Callable[[int], object]) -> None:
    """Alternates between averaging the good beads and aligning all, until none moves or changes its status."""
    for done in range(ROUNDS):
        progress(done)
        is_judged = done >= _FREE_ROUNDS
        steps = _align_all(beads, z_step, is_judged)
        if not is_judged:
            continue
        longest_step = max(step for step, bead in zip(steps, beads, strict=True) if bead.is_good)
        limit = max(_OUTLIER_RATIO * float(np.median([bead.misfit for bead in beads])), _LEAST_OUTLIER)
        verdicts = ["unlike" if bead.misfit > limit else "ok" for bead in beads]
        if done > _FREE_ROUNDS and longest_step < _SETTLED and verdicts == [bead.status for bead in beads]:
            return
        for bead, verdict in zip(beads, verdicts, strict=True):
            bead.status = verdict


def _align_all(beads: list[Bead], z_step: float, is_judged: bool) -> list[float]:
    """Moves each bead towards the average of the good ones. Returns the lengths of the steps."""
    views = [_View.of(bead, z_step) for bead in beads]
    template = Template(_smooth([view for view in views if view.bead.is_good], z_step))
    return [_align(view, template, z_step, is_judged) for view in views]


def _rim(images: Image) -> Floats:
    """The level at the edge of each image."""
    edges = np.concatenate([images[:, [0, -1]], images[:, :, [0, -1]].mT], axis=2)
    return np.asarray(np.median(edges, axis=(1, 2)))


def _align_roughly(beads: list[Bead], z_step: float) -> None:
    """Aligns to the nearest slice, by the likeness of blurred images to those of a bead of middling brightness."""
    in_plane = _blur_matrix(beads[0].images.shape[1], 1)
    along_z = {slices: _blur_matrix(slices, _ROUGH_BLUR / z_step) for slices in {len(bead.images) for bead in beads}}
    shapes = []
    for bead in beads:
        bead.background = float(np.quantile(_rim(bead.images), _BACKGROUND_QUANTILE))
        blurred = along_z[len(bead.images)] @ _resampled_light(bead, in_plane, in_plane)
        totals = blurred.sum(axis=1, keepdims=True)
        bead.brightness = max(float(totals.max()), _TINY_FLOAT32)  # it is divided by
        blurred -= totals / blurred.shape[1]
        blurred /= np.sqrt(np.vecdot(blurred, blurred))[:, None] + _TINY_FLOAT32
        shapes.append(blurred)
    by_brightness = np.argsort([bead.brightness for bead in beads])
    reference = shapes[by_brightness[(len(beads) - 1) // 2]]
    for bead, shape in zip(beads, shapes, strict=True):
        likeness = reference @ shape.T
        least_overlap = min(len(reference), len(shape)) // 2
        shifts = range(least_overlap - len(reference), len(shape) - least_overlap + 1)
        scores = [likeness.trace(shift) / len(likeness.diagonal(shift)) for shift in shifts]
        bead.z = z_step * shifts[int(np.argmax(scores))]


def _blur_matrix(length: int, sigma: float) -> Image:
    return np.asarray(ndimage.gaussian_filter1d(np.eye(length, dtype=np.float32), sigma, axis=0, mode="nearest"))


@cache
def _interpolator(side: int) -> BSpline:
    """Gives the weight of each pixel of a row for any place along it."""
    return make_interp_spline(np.arange(side), np.eye(side), k=5)


def _resampled_light(bead: Bead, down: Image, across: Image) -> Image:
    """``[slice, pixel]``: the bead less its background, after one matrix down the columns and one across the rows."""
    slices, side, _ = bead.images.shape
    light = down.astype(np.float32) @ (bead.images - np.float32(bead.background))
    return np.reshape(light.reshape(-1, side) @ across.T.astype(np.float32), (slices, -1))


def _smooth(views: list[_View], z_step: float) -> BSpline:
    """A penalized spline along z through each pixel of all the beads, as stiff as cross-validation there asks."""
    heights = [view.z for view in views]
    low = min(z[0] for z in heights)
    high = max(z[-1] for z in heights)
    pieces = math.ceil((high - low) / max(z_step, _KNOT_SPACING) - 1e-6)  # rounding must not add a piece
    knots = low + (high - low) / pieces * np.arange(-_DEGREE, pieces + _DEGREE + 1)
    terms = pieces + _DEGREE
    shape = views[0].bead.images.shape[1:]
    each_term = BSpline(knots, np.eye(terms), _DEGREE)

    # The normal equations, which all pixels share but for their right sides.
    gram = np.zeros((terms, terms))
    moments = np.zeros((terms, math.prod(shape)))
    squares = np.zeros(math.prod(shape))
    typical = np.median([view.bead.brightness for view in views])
    for view in views:
        brightness = view.bead.brightness
        weight = min(brightness / typical, 1) / len(views)  # a bright one may be a clump
        design = each_term(view.z)
        gram += weight * design.T @ design
        moments += (weight / brightness * design.T).astype(np.float32) @ view.light
        squares += weight / brightness**2 * np.einsum("zp,zp->p", view.light, view.light).astype(np.float64)

    # In this basis both the fit and the penalty are diagonal, so every stiffness can be tried on every pixel.
    third_differences = np.diff(np.eye(terms), 3, axis=0)
    data_share, basis = linalg.eigh(gram, gram + third_differences.T @ third_differences)
    moments = basis.T @ moments
    divisors = data_share + _STIFFNESSES[:, None] * np.maximum(1 - data_share, 0)
    explained = (2 / divisors - data_share / divisors**2) @ moments**2
    misfit = np.maximum(squares - explained, _ROUNDING * squares + _TINY)
    degrees_of_freedom = np.maximum(sum(map(len, heights)) - np.sum(data_share / divisors, axis=1), 1e-6)
    cross_validation = np.log(misfit / degrees_of_freedom[:, None] ** 2).reshape(-1, *shape)
    best = np.argmin(ndimage.gaussian_filter(cross_validation, (0, 1, 1)), axis=0)  # neighbours steady the choice
    coefficients = basis @ (moments / divisors[best.ravel()].T)
    return BSpline(knots, coefficients.reshape(-1, *shape), _DEGREE)


def _align(view: _View, template: Template, z_step: float, is_judged: bool) -> float:
    """Moves a bead by one Gauss-Newton step. Returns the step's length, in pixels or in units of z."""
    bead = view.bead
    low, high = template.z_range
    inside = slice(np.searchsorted(view.z, low - z_step / 2), np.searchsorted(view.z, high + z_step / 2, "right"))
    if inside.stop - inside.start < _FEWEST_SHARED_SLICES:
        bead.residual = 1
        bead.misfit = 1
        return 0
    light = view.light[inside]
    match = template.match(light, view.z[inside])
    bead.brightness = max(match.brightness, 1e-3 * bead.brightness)  # it must stay positive
    bead.background += match.background
    step = np.clip(-match.slopes / bead.brightness, -1, 1)
    bead.x += _LATERAL_GAIN * step[0]
    bead.y += _LATERAL_GAIN * step[1]
    bead.z += Z_UNIT * step[2]
    if is_judged:
        _judge(bead, light - match.images(), signal=(match.contrast + _TINY_FLOAT32) * bead.brightness)
    return float(np.abs(step).max())


def _judge(bead: Bead, residuals: Image, signal: float) -> None:
    """Noise is new in each slice, and a wrong shape is not: the product of successive residuals keeps only that."""
    size = float(np.linalg.norm(residuals))
    relative = residuals / (size + _TINY_FLOAT32)  # their fourth powers then fit in float32
    products = relative[1:] * relative[:-1]
    excess = max(products.sum() - 2 * np.linalg.norm(products), 0)  # beyond two standard deviations
    bead.residual = min(size / signal, 1)
    bead.misfit = min(math.sqrt(excess) * size / signal, 1)


def _standardize(samples: Floats, z: Floats) -> Average:
    """Finds the focus and the centre, and takes off the background and the bleaching."""
    rim = _rim(samples)
    light = samples - rim[:, None, None]
    sharpness = np.sum(light**4, axis=(1, 2)) / (np.sum(light**2, axis=(1, 2)) ** 2 + _TINY)  # whatever the brightness
    weights = _focus_weights(sharpness)
    focus = float(np.average(z, weights=weights))

    # The PSF has least light at the rim when it is in focus.
    samples = samples - np.minimum(np.average(rim, weights=weights), rim)[:, None, None]
    totals = samples.sum(axis=(1, 2))
    total = float(np.average(totals, weights=weights))
    if not total > 0:
        raise InputError("no beads were found: what stands out in the stack is no brighter than its surroundings")

    # Defocus loses light on both sides alike, and bleaching only onwards.
    is_whole = (sharpness > _WHOLE_SHARPNESS * sharpness.max()) & (totals > _WHOLE_LIGHT * total)
    if np.sum(is_whole & (z < focus)) > 2 and np.sum(is_whole & (z > focus)) > 2:
        _, rate, log_total = np.polyfit(z[is_whole] - focus, np.log(totals[is_whole]), 2)
        bleached = np.clip(rate * (focus - z), -_MOST_BLEACHING, _MOST_BLEACHING)
        samples = samples * np.exp(bleached)[:, None, None]
        total = math.exp(log_total)

    y, x = ndimage.center_of_mass(np.tensordot(weights, light**2, 1))
    centre = float(x) + 0.5, float(y) + 0.5
    return Average(samples=samples / total, z=z - focus, centre=centre, focus=focus, total=total)


def _focus_weights(sharpness: Floats) -> Floats:
    """A weight for each plane, under which their mean z is the focus."""
    half_height = (sharpness.max() + max(sharpness[0], sharpness[-1])) / 2
    weights = np.maximum(sharpness - half_height, 0)
    # A tetrapod is sharpest on either side of its focus. The valley between has a middle, whichever peak is higher.
    highest_below = np.maximum.accumulate(sharpness)
    highest_above = np.maximum.accumulate(sharpness[::-1])[::-1]
    valley = np.minimum(highest_below, highest_above) - sharpness
    if valley.max() > _DEEP_VALLEY * sharpness.max():
        weights = valley
    change = np.ptp(sharpness) / sharpness.max()
    if change > _CLEAR_FOCUS and not weights.any():
        raise InputError("the beads are sharpest at one end of the stack; record one that steps through their focus")
    if change < _NO_FOCUS or not weights.any():  # such as a double helix, which is as sharp everywhere
        return np.ones_like(sharpness)
    return np.asarray(weights)
