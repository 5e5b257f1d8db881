"""What a fit of a pupil varies, and how an image changes with each. Beads and blinks share it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from punctum.psf.lattice import Lattice
from punctum.psf.optics import Aberration
from punctum.psf.pupil import Complexes, Pupil, Rays, Samples
from punctum.support.types import Floats


@dataclass(frozen=True)
class PupilUnknowns:
    """Their values are those of the `modes` of the phase, then of the `loss_modes`, and last the blur's variance.

    The variance counts in squared Abbe's limits. Unlike the blur itself, it has an effect when it is 0.
    """

    start: Pupil
    """It keeps the modes that are not varied."""
    modes: Sequence[tuple[int, int]]
    loss_modes: Sequence[tuple[int, int]] = ()

    def values_of(self, pupil: Pupil) -> Floats:
        phase, losses = _by_orders(pupil.aberrations), _by_orders(pupil.losses)
        of_modes = [phase.get(mode, 0) for mode in self.modes] + [losses.get(mode, 0) for mode in self.loss_modes]
        return np.array([*of_modes, (pupil.blur / pupil.optics.finest_period) ** 2])

    def pupil(self, values: Floats) -> Pupil:
        return replace(
            self.start,
            aberrations=_updated(self.start.aberrations, self.modes, values[: len(self.modes)]),
            losses=_updated(self.start.losses, self.loss_modes, values[len(self.modes) : -1]),
            blur=self.start.optics.finest_period * math.sqrt(max(values[-1], 0)),
        )

    def changes(self, rays: Rays) -> list[Complexes]:
        """For `Diffraction.with_slopes`: one for each unknown but the blur, which acts on the image."""
        factors = [(mode, 1j) for mode in self.modes] + [(mode, -1 + 0j) for mode in self.loss_modes]
        return [factor * Aberration(*mode, 1).phase(rays.radius, rays.angle) for mode, factor in factors]


def _by_orders(modes: Sequence[Aberration]) -> dict[tuple[int, int], float]:
    return {(n, m): value for n, m, value in modes}


def _updated(given: Sequence[Aberration], modes: Sequence[tuple[int, int]], values: Floats) -> tuple[Aberration, ...]:
    merged = _by_orders(given) | dict(zip(modes, values.tolist(), strict=True))
    return tuple(Aberration(*orders, value) for orders, value in sorted(merged.items()))


class PixelGrids:
    """A square of pixels around each of several emitters, onto which samples of a lattice are gathered."""

    def __init__(self, pupil: Pupil, lattice: Lattice, side: int, pixel_size: float, x: Floats, y: Floats) -> None:
        """x and y are the emitters' places in nm from the middle of their squares."""
        centres = pixel_size * (np.arange(side, dtype=np.float64) - (side - 1) / 2)
        self._finest_period = pupil.optics.finest_period
        self._onto_pixels = partial(lattice.onto_pixels, centres, pixel_size, pupil.blur)
        self._x = x
        self._y = y
        self._along_x, self._along_y = self._matrices(0)

    def _matrices(self, derivative: int) -> tuple[Samples, Samples]:
        return self._onto_pixels(self._x, derivative).mT, self._onto_pixels(self._y, derivative)

    def gather(self, samples: Samples) -> Samples:
        """From (emitters, images, y, x) on the lattice to the same on the pixels."""
        emitters, images, side, _ = samples.shape
        across = samples.reshape(emitters, -1, side) @ self._along_x
        return np.asarray(self._along_y[:, None] @ across.reshape(emitters, images, side, -1))

    def by_place(self, intensity: Samples, derivative: int = 1) -> tuple[Samples, Samples]:
        """The derivatives of each emitter's image by its x and by its y, in nm."""
        derived_x, derived_y = self._matrices(derivative)
        return self._along_y @ (intensity @ derived_x), derived_y @ (intensity @ self._along_x)

    def by_blur(self, intensity: Samples) -> Samples:
        """The slope of each emitter's image by the blur's variance."""
        curved_x, curved_y = self.by_place(intensity, 2)
        return (curved_x + curved_y) * (self._finest_period**2 / 2)
