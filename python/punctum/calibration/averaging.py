"""Aligning beads to their own average, which is smoothed along z."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import linalg, ndimage
from scipy.interpolate import BSpline, make_interp_spline

from punctum.calibration.beads import Bead
from punctum.errors import InputError
from punctum.support.types import Floats

ROUNDS = 12

_KNOT_SPACING = 50  # nm; light changes along z over hundreds
_SAMPLE_SPACING = 25
_STIFFNESS = 10 ** np.arange(-4, 7.1, 0.5)
_ALL_NOISE = 0.8  # a residual
_LEAST_OUTLIER = 0.03  # the misfit below which a bead is never rejected


@dataclass(frozen=True)
class Average:
    samples: Floats
    """(z, rows, columns), of one photon and without background."""
    z: Floats
    """From focus."""
    centre: tuple[float, float]
    focus: float
    """Where that lies in the stack of a bead with no shift, in nm."""
    total: float
    """The photons of a bead with a brightness of 1."""

    def refocused(self, z: float) -> "Average":
        return replace(self, z=self.z - z, focus=self.focus + z)


def average(beads: list[Bead], z_step: float, progress: Callable[[int], object]) -> Average:
    """Also gives each bead its shift, brightness and residual, and marks those that are unlike the others."""
    _align_roughly(beads, z_step)
    for turn in range(ROUNDS):
        progress(turn)
        spline = _smooth([bead for bead in beads if bead.status == "ok"], z_step)
        moved = max(_align(bead, spline, z_step) * (bead.status == "ok") for bead in beads)
        limit = max(2 * float(np.median([bead.misfit for bead in beads])), _LEAST_OUTLIER)
        verdicts = ["unlike" if turn >= 2 and bead.misfit > limit else "ok" for bead in beads]
        if turn > 2 and moved < 0.002 and verdicts == [bead.status for bead in beads]:
            break
        for bead, verdict in zip(beads, verdicts, strict=True):
            bead.status = verdict
    good = [bead for bead in beads if bead.status == "ok"]
    if min(bead.residual for bead in good) > _ALL_NOISE:
        raise InputError("no beads were found: what stands out in the stack is mostly noise; record brighter beads")
    # As far as half of the beads reach.
    low = np.quantile([-bead.z for bead in good], 0.5, method="lower")
    high = np.quantile([_heights(bead, z_step)[-1] for bead in good], 0.5, method="higher")
    z = np.linspace(low, high, max(round((high - low) / max(z_step, _SAMPLE_SPACING)), 6) + 1)
    return _standardize(_smooth(good, z_step)(z), z)


def _heights(bead: Bead, z_step: float) -> Floats:
    return z_step * np.arange(len(bead.images), dtype=np.float64) - bead.z


def _rim(images: Floats) -> Floats:
    """The level at the edge of each image."""
    return np.asarray(np.median(np.concatenate([images[:, [0, -1]], images[:, :, [0, -1]].mT], axis=2), axis=(1, 2)))


def _align_roughly(beads: list[Bead], z_step: float) -> None:
    """To the nearest slice, by the likeness of blurred images to those of a bead of middling brightness."""
    shapes = []
    for bead in beads:
        bead.background = float(np.quantile(_rim(bead.images), 0.25))
        blurred = ndimage.gaussian_filter(bead.images - bead.background, (20 / z_step, 1, 1), mode="nearest")
        bead.brightness = max(float(np.max(np.sum(blurred, axis=(1, 2)))), 1e-30)
        flat = blurred.reshape(len(blurred), -1) - blurred.mean(axis=(1, 2))[:, None]
        shapes.append(flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-300))
    reference = shapes[np.argsort([bead.brightness for bead in beads])[(len(beads) - 1) // 2]]
    for bead, shape in zip(beads, shapes, strict=True):
        likeness, overlap = reference @ shape.T, min(len(reference), len(shape)) // 2
        shifts = range(overlap - len(reference), len(shape) - overlap + 1)
        bead.z = z_step * shifts[int(np.argmax([np.diagonal(likeness, shift).mean() for shift in shifts]))]


@cache
def _interpolator(side: int) -> BSpline:
    """Gives the weight of each pixel of a row for any place along it."""
    return make_interp_spline(np.arange(side), np.eye(side), k=5)


def _centred(bead: Bead) -> Floats:
    """Its images on the average's grid."""
    grid = np.arange(bead.images.shape[1])
    down, across = (_interpolator(len(grid))(np.clip(grid + shift, 0, grid[-1])) for shift in (bead.y, bead.x))
    return np.asarray(down @ bead.images @ across.T)


def _smooth(beads: list[Bead], z_step: float) -> BSpline:
    """A penalized spline along z through each pixel of all the beads, as stiff as cross-validation there asks."""
    heights = [_heights(bead, z_step) for bead in beads]
    low, high = min(z[0] for z in heights), max(z[-1] for z in heights)
    pieces = math.ceil((high - low) / max(z_step, _KNOT_SPACING) - 1e-6)
    knots = low + (high - low) / pieces * np.arange(-3, pieces + 4)
    shape, typical = beads[0].images.shape[1:], np.median([bead.brightness for bead in beads])
    gram, moments, squares = np.zeros((pieces + 3,) * 2), np.zeros((pieces + 3, math.prod(shape))), 0.0
    for bead, z in zip(beads, heights, strict=True):
        weight = min(bead.brightness / typical, 1) / len(beads)  # a bright one may be a clump
        design = BSpline.design_matrix(z, knots, 3, extrapolate=True).toarray()
        values = (_centred(bead).reshape(len(z), -1) - bead.background) / bead.brightness
        gram += weight * design.T @ design
        moments += weight * design.T @ values
        squares += weight * np.sum(values**2, axis=0)

    # In this basis both the fit and the penalty are diagonal.
    rough = np.diff(np.eye(pieces + 3), 3, axis=0)
    seen, basis = linalg.eigh(gram, gram + rough.T @ rough)
    moments, divisors = basis.T @ moments, seen + _STIFFNESS[:, None] * np.maximum(1 - seen, 0)
    misfit = np.maximum(squares - (2 / divisors - seen / divisors**2) @ moments**2, 1e-14 * squares + 1e-300)
    freedom = np.maximum(sum(map(len, heights)) - np.sum(seen / divisors, axis=1), 1e-6)
    score = ndimage.gaussian_filter(np.log(misfit / freedom[:, None] ** 2).reshape(-1, *shape), (0, 1, 1))
    coefficients = basis @ (moments / divisors[np.argmin(score, axis=0).ravel()].T)
    return BSpline(knots, coefficients.reshape(-1, *shape), 3)


def _align(bead: Bead, spline: BSpline, z_step: float) -> float:
    """One Gauss-Newton step. Returns its length, in pixels or hundreds of nm."""
    z = _heights(bead, z_step)
    inside = np.abs(z - np.mean(spline.t)) <= (spline.t[-4] - spline.t[3] + z_step) / 2
    if inside.sum() < 3:
        bead.residual = bead.misfit = 1
        return 0
    model, images = spline(z[inside]), _centred(bead)[inside]
    by_y, by_x = np.gradient(model, axis=(1, 2))
    design = np.stack([model, by_x, by_y, 100 * spline(z[inside], 1), np.ones_like(model)]).reshape(5, -1)
    solution = np.linalg.lstsq(design @ design.T, design @ images.ravel())[0]
    bead.brightness, bead.background = max(solution[0], 1e-3 * bead.brightness), solution[4]
    step = np.clip(-solution[1:4] / bead.brightness, -1, 1)
    bead.x, bead.y, bead.z = bead.x + 0.9 * step[0], bead.y + 0.9 * step[1], bead.z + 100 * step[2]

    # Noise is new in each slice, and a wrong shape is not: the product of successive residuals keeps only that.
    rest = images - (solution @ design).reshape(images.shape)
    products = rest[1:] * rest[:-1]
    excess = max(products.sum() - 2 * np.linalg.norm(products), 0)
    size = math.sqrt(np.sum((model - model.mean()) ** 2) + 1e-300) * bead.brightness
    bead.residual, bead.misfit = min(float(np.linalg.norm(rest)) / size, 1), min(math.sqrt(excess) / size, 1)
    return float(np.abs(step).max())


def _standardize(samples: Floats, z: Floats) -> Average:
    """Finds the focus and the centre, and takes off the background and the bleaching."""
    rim = _rim(samples)
    light = samples - rim[:, None, None]
    sharpness = np.sum(light**4, axis=(1, 2)) / (np.sum(light**2, axis=(1, 2)) ** 2 + 1e-300)  # whatever the brightness
    weights = np.maximum(sharpness - (sharpness.max() + max(sharpness[0], sharpness[-1])) / 2, 0)
    # A tetrapod is sharpest on either side of its focus. The valley between has a middle, whichever peak is higher.
    valley = np.minimum(np.maximum.accumulate(sharpness), np.maximum.accumulate(sharpness[::-1])[::-1]) - sharpness
    if valley.max() > 0.25 * sharpness.max():
        weights = valley
    change = np.ptp(sharpness) / sharpness.max()
    if change > 0.4 and not weights.any():
        raise InputError("the beads are sharpest at one end of the stack; record one that steps through their focus")
    if change < 0.15 or not weights.any():  # such as a double helix, which is as sharp everywhere
        weights = np.ones_like(z)
    focus = float(np.average(z, weights=weights))
    # The PSF has least light at the rim when it is in focus.
    samples = samples - np.minimum(np.average(rim, weights=weights), rim)[:, None, None]
    totals = samples.sum(axis=(1, 2))
    if not (total := float(np.average(totals, weights=weights))) > 0:
        raise InputError("no beads were found: what stands out in the stack is no brighter than its surroundings")
    # Defocus loses light on both sides alike, and bleaching only onwards.
    whole = (sharpness > 0.25 * sharpness.max()) & (totals > 0.2 * total)
    if np.sum(whole & (z < focus)) > 2 and np.sum(whole & (z > focus)) > 2:
        _, rate, level = np.polyfit(z[whole] - focus, np.log(totals[whole]), 2)
        samples, total = samples * np.exp(np.clip(rate * (focus - z), -0.5, 0.5))[:, None, None], math.exp(level)
    y, x = ndimage.center_of_mass(np.tensordot(weights, light**2, 1))
    return Average(samples / total, z - focus, (float(x) + 0.5, float(y) + 0.5), focus, total)
