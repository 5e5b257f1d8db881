"""The pupil and the depth under which a sample of blinks is likeliest.

Each spot has five parameters of its own. A step in the pupil allows for how they will follow it (a Schur complement),
for steps that take turns between the spots and the pupil stall.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import xlogy

from punctum.calibration.blink_sample import BlinkSample
from punctum.calibration.pupil_unknowns import PixelGrids, PupilUnknowns
from punctum.psf import Vectorial
from punctum.psf.optics import modes_up_to
from punctum.psf.pupil import Diffraction, Samples
from punctum.psf.vectorial import LONGEST_TRAVEL
from punctum.support.types import Floats, Mask

_ORDER = 4  # of the learnt modes; a sample adds few finer ones, and the beads know those of the microscope
_Z_STEP = 1 / 12  # in axial periods, between the tabulated planes
_SPARE_PLANES = 4  # beyond the range of z, for the spots move as the pupil changes
_FARTHEST_SHIFT = 2  # pixels from the middle of its square
_LEAST_MEAN = 0.1  # photons; it keeps the weight of a dark pixel finite
_X, _Y, _Z, _PHOTONS, _BACKGROUND = range(5)

# By so much the start is doubted. Where the blinks cannot tell two unknowns apart, these decide.
_TRAVEL_DOUBT = 1000  # nm
_MODE_DOUBT = 0.1  # radians
_BLUR_DOUBT = 0.03  # of its variance, in squared Abbe's limits

_SPOT_STEPS = 2  # after each step in the pupil, which has already moved the spots to about the right place
_FIRST_SPOT_STEPS = 4
_LONGEST_MOVES = (0.5, 0.25)  # of one step of a spot: in pixels, and in axial periods
_MOST_STEPS = 12
_MOST_HALVINGS = 3  # of a step that made the fit worse
_SETTLED = 30  # the fall in deviance that a last step promises: about two errors in each unknown
_OUTLIER_SIGMAS = 3
_SIGMA_PER_MEDIAN = 1.4826  # of a normal law's absolute values
_RIDGE = 1e-6  # keeps the equations of a spot solvable where its shape does not tell z


@dataclass(frozen=True)
class BlinkPupil:
    """A PSF's fit to a sample of blinks. The arrays have a row for each spot that was kept."""

    psf: Vectorial
    z: Floats
    moves: Floats
    """How far the fit has changed each spot's z."""
    seen: Floats
    """Each spot's own light, in the shape (spots, side, side)."""
    expected: Floats
    deviances: tuple[float, float]
    """The median spot's deviance a pixel, before and after. It is about 1 if only noise is left."""


@dataclass(frozen=True)
class _Comparison:
    """The spots under one pupil. The slopes are by a spot's parameters, in the shape (spots, 5, pixels)."""

    spots: Floats
    light: Floats
    slopes: Floats
    weights: Floats
    residuals: Floats
    deviances: Floats


def fit_blinks(
    blinks: BlinkSample, psf: Vectorial, start: Vectorial, progress: Callable[[float], object]
) -> BlinkPupil:
    """Refines `psf`, with which the blinks were localized. `start` is what was known before any blinks."""
    problem = _Problem(blinks, psf, start)
    values = problem.values_of(psf)
    rest = blinks.images - blinks.other_light
    spots = np.column_stack([blinks.fits, np.nanquantile(rest, 0.25, axis=1)])
    first = now = problem.settle(values, spots, _FIRST_SPOT_STEPS)
    for done in range(_MOST_STEPS):
        progress(done / _MOST_STEPS)
        is_kept = problem.well_fitted(now)
        step, spot_steps, promise = problem.step(values, now, is_kept)
        for share in 0.5 ** np.arange(_MOST_HALVINGS + 1):
            tried_values = problem.within_bounds(values + share * step)
            tried = problem.settle(tried_values, now.spots + share * spot_steps, _SPOT_STEPS)
            if problem.cost(tried_values, tried, is_kept) < problem.cost(values, now, is_kept):
                values, now = tried_values, tried
                break
        else:
            break
        if promise < _SETTLED:
            break

    is_kept = problem.well_fitted(now)
    shape = (-1, blinks.side, blinks.side)
    return BlinkPupil(
        psf=problem.psf_of(values),
        z=now.spots[is_kept, _Z],
        moves=(now.spots - first.spots)[is_kept, _Z],
        seen=(now.light + now.residuals)[is_kept].reshape(shape),
        expected=now.light[is_kept].reshape(shape),
        deviances=(problem.typical_deviance(first), problem.typical_deviance(now)),
    )


class _Problem:
    """Its values are the stage's travel, and then those of `PupilUnknowns`."""

    def __init__(self, blinks: BlinkSample, psf: Vectorial, start: Vectorial) -> None:
        self._blinks = blinks
        self._psf = psf
        self._unknowns = PupilUnknowns(psf.pupil, modes_up_to(_ORDER))
        self._start = self.values_of(start)
        self._doubts = np.array([_TRAVEL_DOUBT, *[_MODE_DOUBT] * len(self._unknowns.modes), _BLUR_DOUBT])
        # z counts from a height that follows the stage, so that the spots stay within the tabulated planes.
        self._travel = psf.stage or 0
        self._rise = (psf.pupil.focal_height(self._travel + _TRAVEL_DOUBT) - psf.focal_height) / _TRAVEL_DOUBT
        step = _Z_STEP * psf.optics.axial_period
        low, high = psf.z_range
        self._z = low + step * np.arange(-_SPARE_PLANES, math.ceil((high - low) / step) + _SPARE_PLANES + 1)
        self._shares = CubicSpline(self._z, np.eye(len(self._z)))

        self._is_known = np.isfinite(blinks.images)
        self._pixels = self._is_known.sum(axis=1)
        self._shift = blinks.read_variance / blinks.excess  # which makes the noise Poisson's
        self._shifted_images = np.maximum(np.nan_to_num(blinks.images) + self._shift, 0)

    def values_of(self, psf: Vectorial) -> Floats:
        return np.append(psf.stage or 0, self._unknowns.values_of(psf.pupil))

    def psf_of(self, values: Floats) -> Vectorial:
        return replace(self._psf.with_pupil(self._unknowns.pupil(values[1:])), stage=float(values[0]))

    def within_bounds(self, values: Floats) -> Floats:
        return np.array([np.clip(values[0], 0, LONGEST_TRAVEL), *values[1:-1], max(values[-1], 0)])

    def typical_deviance(self, now: _Comparison) -> float:
        return float(np.median(now.deviances / self._pixels))

    def well_fitted(self, now: _Comparison) -> Mask:
        """It leaves out two molecules that pass for one, and those beyond the planes."""
        excess = now.deviances / self._pixels - self.typical_deviance(now)
        is_inside = (now.spots[:, _Z] > self._z[0]) & (now.spots[:, _Z] < self._z[-1])
        return np.asarray(is_inside & (excess <= _OUTLIER_SIGMAS * _SIGMA_PER_MEDIAN * np.median(np.abs(excess))))

    def cost(self, values: Floats, now: _Comparison, is_kept: Mask) -> float:
        return float(now.deviances[is_kept].sum() + np.sum(((values - self._start) / self._doubts) ** 2))

    def settle(self, values: Floats, spots: Floats, steps: int) -> _Comparison:
        """Fits each spot under this pupil."""
        diffraction, grids = self._optics(values)
        table = diffraction.intensity()
        lateral, axial = _LONGEST_MOVES
        longest = np.array([*[lateral * self._blinks.pixel_size] * 2, axial * self._psf.optics.axial_period])
        now = self._compare(table, grids, spots)
        for _ in range(steps):
            weighted = now.slopes * now.weights[:, None]
            move = _solve(weighted @ now.slopes.mT, weighted @ now.residuals[..., None])[..., 0]
            move /= np.maximum(np.abs(move[:, :_PHOTONS] / longest).max(axis=1, keepdims=True), 1)
            now = self._compare(table, grids, now.spots + move)
        return now

    def step(self, values: Floats, now: _Comparison, is_kept: Mask) -> tuple[Floats, Floats, float]:
        """Gauss and Newton's step in the values, that of the spots with it, and the fall in cost that it promises."""
        diffraction, grids = self._optics(values)
        rays = diffraction.rays
        table = diffraction.with_slopes([rays.propagation(self._rise, 1), *self._unknowns.changes(rays)])
        samples = self._at(now.spots[:, _Z], table)
        own_grids = grids(now.spots)
        by_blur = own_grids.by_blur(samples[:, 0])
        slopes = np.concatenate([own_grids.gather(samples)[:, 1:], by_blur[:, None]], axis=1)
        slopes = now.spots[:, _PHOTONS, None, None] * slopes.reshape(len(samples), len(values), -1)

        weighted = now.slopes * now.weights[:, None]
        following = _solve(weighted @ now.slopes.mT, weighted @ slopes.mT)
        slopes -= following.mT @ now.slopes  # what is left once the spots have followed
        slopes *= np.sqrt(now.weights * is_kept[:, None])[:, None]
        information = np.sum(slopes @ slopes.mT, axis=0) + np.diag(self._doubts**-2.0)
        score = np.einsum("nvp,np->v", slopes, np.sqrt(now.weights) * now.residuals)
        score -= (values - self._start) / self._doubts**2

        is_free = self.within_bounds(values + np.linalg.solve(information, score)) != values
        step = np.zeros(len(values))
        step[is_free] = np.linalg.solve(information[np.ix_(is_free, is_free)], score[is_free])
        return step, -following @ step, float(step @ score)

    def _optics(self, values: Floats) -> tuple[Diffraction, Callable[[Floats], PixelGrids]]:
        """The field in the tabulated planes, and what puts it on the pixels of spots."""
        side, pixel_size = self._blinks.side, self._blinks.pixel_size
        pupil = self._unknowns.pupil(values[1:])
        lattice = pupil.lattice((side // 2 + _FARTHEST_SHIFT) * pixel_size, pixel_size)
        heights = self._psf.focal_height + self._rise * (values[0] - self._travel) + self._z
        return (
            Diffraction(pupil, lattice, heights, values[0]),
            lambda spots: PixelGrids(pupil, lattice, side, pixel_size, spots[:, _X], spots[:, _Y]),
        )

    def _at(self, z: Floats, table: Samples, derivative: int = 0) -> Samples:
        return np.tensordot(self._shares(z, derivative).astype(np.float32), table, 1)

    def _compare(self, table: Samples, grids: Callable[[Floats], PixelGrids], spots: Floats) -> _Comparison:
        farthest = _FARTHEST_SHIFT * self._blinks.pixel_size
        spots = np.clip(
            spots, [-farthest, -farthest, self._z[0], 1, -np.inf], [farthest, farthest, self._z[-1], *[np.inf] * 2]
        )
        samples = np.stack([self._at(spots[:, _Z], table, order) for order in range(2)], axis=1)
        own_grids = grids(spots)
        image, by_z = own_grids.gather(samples).swapaxes(0, 1)
        by_x, by_y = own_grids.by_place(samples[:, 0])
        slopes = np.stack([by_x, by_y, by_z, image, np.ones_like(image)], axis=1, dtype=np.float64)
        slopes = slopes.reshape(*spots.shape, -1)
        slopes[:, :_PHOTONS] *= spots[:, _PHOTONS, None, None]

        light = spots[:, _PHOTONS, None] * slopes[:, _PHOTONS]
        mean = np.maximum(light + spots[:, _BACKGROUND, None] + self._blinks.other_light + self._shift, _LEAST_MEAN)
        seen = self._shifted_images
        terms = mean - seen + xlogy(seen, seen / mean)
        return _Comparison(
            spots=spots,
            light=light,
            slopes=slopes,
            weights=self._is_known / (self._blinks.excess * mean),
            residuals=self._is_known * (seen - mean),
            deviances=2 * np.sum(self._is_known * terms, axis=1) / self._blinks.excess,
        )


def _solve(information: Floats, scores: Floats) -> Floats:
    """For each spot, its five equations."""
    identity = np.eye(information.shape[-1])
    return np.asarray(np.linalg.solve(information * (1 + _RIDGE * identity) + _RIDGE**2 * identity, scores))
