"""The pupil whose images match the average bead, and which way the stage ran."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from punctum.calibration.averaging import Average
from punctum.calibration.pupil_unknowns import PixelGrids, PupilUnknowns
from punctum.calibration.widths import BACKGROUND
from punctum.errors import Argument, InputError, PunctumWarning
from punctum.psf import Optics, Vectorial
from punctum.psf.footprint import farthest_lit
from punctum.psf.optics import modes_up_to
from punctum.psf.pupil import Diffraction, Pupil
from punctum.support.types import Floats

_ORDERS = (2, 4, 6)  # of the modes in successive fits; the coarse shape must be found before the fine one
# An objective dims its edge, and a cylindrical lens or a stop does so unevenly. Finer modes gain nothing on real beads.
_LOSS_MODES = ((1, -1), (1, 1), (2, -2), (2, 0), (2, 2), (4, 0), (6, 0))
_PLANES_PER_PERIOD = 8  # of the quickest change along z; closer planes of the smoothed average repeat each other
_REACHES = (4, 12)  # of the fitted square, in Abbe's limits: from a focused spot's rings to a tetrapod's lobes
_FEWEST_PIXELS = 3  # that it reaches
_LONGEST_RANGE = 8  # in axial periods, on each side of focus
_FIRST_BLUR = 0.2  # in Abbe's limits; that of a usual microscope
_MOST_BLUR = 2  # likewise
_MOST_RADIANS = 4  # of one mode
_SETTLED = 1e-3  # the share by which a last step lowers the squares
_MOST_STEPS = 30

_MOST_MISFIT = 0.25  # real beads are matched twice as well, and a double helix half as well
_SIGNIFICANT = 3  # standard errors


@dataclass(frozen=True)
class BeadPupil:
    """A pupil's fit to the average bead."""

    pupil: Pupil
    place: Floats
    """The bead's x and y from the middle of the images, and the z at which the glass is in focus, in nm."""
    is_reversed: bool
    residuals: Floats
    """Weighted, in the shape (planes, pixels)."""
    misfit: float
    """The share by which the average differs from the pupil's images."""


def fit_vectorial(
    mean: Average, optics: Optics, pixel_size: float, flip_z: bool | None
) -> tuple[Vectorial, Average, float]:
    """The PSF, the average with its z, and the share by which the two differ."""
    planes = _Planes(mean, optics, pixel_size)
    found = BeadPupil(Pupil(optics, blur=_FIRST_BLUR * optics.finest_period), np.zeros(3), bool(flip_z), mean.z, 1)
    for order in _ORDERS:
        found = planes.fit(found, order)
    is_reversed = flip_z
    if flip_z is None and optics.na > optics.n_sample:  # only light beyond the critical angle tells up from down
        other = planes.fit(replace(found, pupil=found.pupil.twin(), is_reversed=True), _ORDERS[-1])
        is_reversed = _is_second_right(found.residuals, other.residuals)
        found = other if is_reversed else found
    if found.misfit > _MOST_MISFIT:
        raise InputError(
            f"the beads differ by {found.misfit:.0%} from the best image that these optics can give. Check the "
            "wavelength, the NA, the indices, the pixel size and the step; a phase mask may need ",
            Argument("model", "spline"),
        )
    if is_reversed is None and optics.n_sample != optics.n_immersion:
        _warn_of_unknown_direction()

    mean = mean.refocused(found.place[2])
    mean = mean.flipped() if is_reversed else mean
    farthest = _LONGEST_RANGE * optics.axial_period
    psf = Vectorial(
        optics,
        z_range=(max(mean.z[0], -farthest), min(mean.z[-1], farthest)),
        reach=planes.side // 2 * pixel_size,
        pixel_size=pixel_size,
        is_reversed=is_reversed,
    )
    return psf.with_pupil(found.pupil), mean, found.misfit


def _warn_of_unknown_direction() -> None:
    warning = PunctumWarning(
        "the beads do not show which way the stage ran, and the PSF at depth depends on it. The focus was taken to "
        "move towards the objective from slice to slice; if it moved into the sample, give ",
        Argument("flip_z", True),
    )
    warnings.warn(warning, stacklevel=4)


def _is_second_right(first: Floats, second: Floats) -> bool | None:
    """Which of two fits' residuals are the smaller, or None if noise or the model's flaws could have decided that."""
    difference = first - second
    is_second = bool(np.sum(first**2) > np.sum(second**2))
    # Errors are shared within a plane and along z, so whole planes or whole columns count as the independent parts.
    overlap = difference * (second if is_second else first)
    error = 2 * max(np.linalg.norm(overlap.sum(axis=axis)) for axis in (0, 1))
    return is_second if abs(np.sum(first**2) - np.sum(second**2)) > _SIGNIFICANT * error else None


class _Planes:
    """The planes of the average that are fitted. Each has a brightness and a background of its own."""

    def __init__(self, mean: Average, optics: Optics, pixel_size: float) -> None:
        every = max(int(optics.axial_period / _PLANES_PER_PERIOD / (mean.z[1] - mean.z[0])), 1)
        near = np.flatnonzero(np.abs(mean.z) <= _LONGEST_RANGE * optics.axial_period)[::every]
        whole = mean.samples.shape[1]
        # Far wings tell little of the pupil, and much of the background and the neighbours.
        reach = farthest_lit(mean.samples[near], mean.samples.max()) - 1
        reach = int(np.clip(reach, *np.multiply(_REACHES, optics.finest_period / pixel_size)))
        cut = max(whole // 2 - max(reach, _FEWEST_PIXELS), 0)
        self.side = whole - 2 * cut
        self._images = mean.samples[near, cut : whole - cut, cut : whole - cut].reshape(len(near), -1)
        self._weights = 1 / np.sqrt(np.maximum(self._images, 0) + BACKGROUND * self._images.max())
        self._z = mean.z[near]
        self._centre = pixel_size * (np.array(mean.centre) - whole / 2)
        self._pixel_size = pixel_size

    def fit(self, start: BeadPupil, order: int) -> BeadPupil:
        """Varies the bead's place, and the pupil with its modes up to `order`."""
        unknowns = PupilUnknowns(start.pupil, modes_up_to(order), [mode for mode in _LOSS_MODES if mode[0] <= order])
        last: dict[bytes, tuple[Floats, Floats]] = {}

        def evaluate(values: Floats) -> tuple[Floats, Floats]:
            if values.tobytes() not in last:
                last.clear()
                last[values.tobytes()] = self._compare(self._model(unknowns, values, start.is_reversed))
            return last[values.tobytes()]

        reach = self.side * self._pixel_size / 4
        highest = np.array(
            [reach, reach, np.ptp(self._z), *[_MOST_RADIANS] * (len(unknowns.modes) + len(unknowns.loss_modes))]
        )
        bounds = np.append(-highest, 0), np.append(highest, _MOST_BLUR**2)
        found = least_squares(
            lambda values: evaluate(values)[0].ravel(),
            np.clip(np.concatenate([start.place, unknowns.values_of(start.pupil)]), *bounds),
            lambda values: evaluate(values)[1],
            bounds=bounds,
            x_scale="jac",
            ftol=_SETTLED,
            max_nfev=_MOST_STEPS,
        )
        residuals = found.fun.reshape(self._images.shape)
        signal = np.linalg.norm(self._images - self._images.mean(axis=1, keepdims=True))
        misfit = float(np.linalg.norm(residuals / self._weights) / signal)
        return BeadPupil(unknowns.pupil(found.x[3:]), found.x[:3], start.is_reversed, residuals, misfit)

    def _model(self, unknowns: PupilUnknowns, values: Floats, is_reversed: bool) -> Floats:
        """The images and their slopes by `values`, in the shape (planes, 1 + values, pixels)."""
        pupil = unknowns.pupil(values[3:])
        x, y = (np.full(len(self._z), place) for place in self._centre + values[:2])
        travel_per_z = 1 if is_reversed else -1
        lattice = pupil.lattice(self.side // 2 * self._pixel_size + max(abs(x[0]), abs(y[0])), self._pixel_size)
        diffraction = Diffraction(pupil, lattice, 0, travel_per_z * (self._z - values[2]))
        rays = diffraction.rays
        samples = diffraction.with_slopes([rays.propagation(0, -travel_per_z), *unknowns.changes(rays)])
        grids = PixelGrids(pupil, lattice, self.side, self._pixel_size, x, y)
        images = grids.gather(samples)
        by_x, by_y = (slope[:, None] for slope in grids.by_place(samples[:, 0]))
        parts = [images[:, :1], by_x, by_y, images[:, 1:], grids.by_blur(samples[:, 0])[:, None]]
        return np.concatenate(parts, axis=1, dtype=np.float64).reshape(len(self._z), 1 + len(values), -1)

    def _compare(self, model: Floats) -> tuple[Floats, Floats]:
        """The residuals and their Jacobian, with the best brightness and background for each plane."""
        weighted = model * self._weights[:, None]
        basis, triangle = np.linalg.qr(np.stack([self._weights, weighted[:, 0]], axis=2))
        target = (self._images * self._weights)[:, None]
        parts = target @ basis
        brightness = parts[:, 0, 1] / triangle[:, 1, 1]
        slopes = brightness[:, None, None] * weighted[:, 1:]
        slopes -= (slopes @ basis) @ basis.mT
        return (parts @ basis.mT - target)[:, 0], slopes.mT.reshape(-1, slopes.shape[1])
