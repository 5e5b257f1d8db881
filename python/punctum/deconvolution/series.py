"""The model of a fixed sample that bleaches while it is filmed."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from punctum.deconvolution.convolution import Convolution
from punctum.deconvolution.dose import dose_of, series_counts
from punctum.deconvolution.kernels import kernel_for
from punctum.deconvolution.operators import Array, ForwardModel, Linear, Operator
from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.support import checks

_DOSES = (1e-6, 30)  # within these, neither surviving a frame nor bleaching in it has a chance of 0
_LEAST_SHARE = 1e-200  # of the emitters that reach a frame, so that its logarithm is finite


def alive(deaths: Array) -> Array:
    """Turns the emitters that shine last in each frame into those that shine in it."""
    return running_sum(deaths[::-1])[::-1]


def running_sum(series: Array) -> Array:
    """The sums along the first axis; several times faster than `numpy.cumsum` there."""
    sums = series.copy("K")
    for before, frame in zip(sums[:-1], sums[1:], strict=True):  # noqa: RUF007
        frame += before
    return sums


class Series(Operator):
    """Maps the emitters that shine last in each frame, never fewer than none, to the mean of every frame."""

    faintest = 1e-20  # `caught` has already left out the pixels that the optics hardly see

    def __init__(
        self,
        frames: ArrayLike,
        psf: Any,
        brightness: float,
        dose: ArrayLike | None,
        camera: Camera | None,
        background: ArrayLike | None,
        z_step: float | None = None,
    ) -> None:
        self.counts = series_counts(frames, camera, background)
        self.output_shape = self.counts.data.shape
        length, *shape = self.output_shape
        if not isinstance(psf, ForwardModel):
            psf = Convolution(kernel_for(psf, tuple(shape), camera, z_step), shape)
        checks.instance("psf", psf, Operator, "Convolution(psf, frames.shape[1:])")
        if psf.output_shape != tuple(shape):
            raise InputError(f"each frame has shape {tuple(shape)}, but the operator gives {psf.output_shape}")
        self.optics: Operator = psf
        self.input_shape = (length, *psf.input_shape)
        self.dose = self._checked(dose_of(self.counts) if dose is None else checks.numbers("dose", dose, least=0))
        relative = self.dose / self.dose.mean() if self.dose.any() else np.ones_like(self.dose)
        self.brightness = (checks.number("brightness", brightness, above=0) * relative).astype(np.float32)
        self.survival = np.exp(-np.clip(self.dose, *_DOSES))
        # The share of each pixel's light that falls on the image.
        caught = psf.adjoint(np.ones(shape, np.float32))
        self.caught = np.where(caught >= psf.faintest * caught.max(), caught, 0)
        self._optics_of_all = _for_each_frame(psf, length)

    def _checked(self, dose: Array) -> Array:
        """Returns the dose with an axis of frames and the object's axes."""
        given = dose.shape
        axes = len(self.input_shape)
        if dose.ndim < 2:
            dose = dose.reshape(-1, *[1] * (axes - 1))
        elif dose.ndim < axes:
            dose = dose[None]
        inner = self.optics.crop(np.broadcast_to(0, self.optics.input_shape)).shape
        if dose.shape[1:] == inner != self.input_shape[1:]:
            dose = np.stack([self.optics.widen(frame) for frame in dose])
        if len(dose) not in (1, self.input_shape[0]) or dose.shape[1:] not in ((1,) * (axes - 1), self.input_shape[1:]):
            raise InputError(
                Argument("dose"),
                f" has shape {given}, but must be one number, one for each of {self.input_shape[0]} frames, "
                f"an image of shape {inner}, or one such image for each frame",
            )
        return dose

    @cached_property
    def surviving(self) -> Array:
        """The share of the emitters that reach each frame."""
        steps = np.broadcast_to(self.survival, (self.input_shape[0], *self.survival.shape[1:]))
        return np.asarray(np.maximum(np.cumprod(steps, 0) / steps, _LEAST_SHARE))

    @cached_property
    def ending(self) -> Array:
        """The chance that an emitter shines last in each frame."""
        chance = self.surviving * (1 - self.survival)
        chance[-1] = self.surviving[-1]
        return np.asarray(chance)

    def density(self, signal: float) -> float:
        """Emitters in each pixel of a flat sample that gives this mean signal."""
        light = (self.brightness * self.surviving).sum(0) * self.caught
        return float(signal * self.counts.data.size / light.sum())

    def forward(self, x: Array, threads: int = 1) -> Array:
        return self._optics_of_all.forward(self.brightness * alive(x), threads)

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        brightness = np.where(self.caught > 0, self.brightness, 0)
        return running_sum(self._optics_of_all.adjoint(r, threads) * brightness)

    def crop(self, x: Array) -> Array:
        return np.stack([self.optics.crop(frame) for frame in x])


def _for_each_frame(optics: Operator, length: int) -> Operator:
    if isinstance(optics, Convolution):
        return optics.batch(length)
    return Linear(
        forward=lambda objects: [optics.forward(frame) for frame in objects],
        adjoint=lambda residuals: [optics.adjoint(frame) for frame in residuals],
        input_shape=(length, *optics.input_shape),
    )
