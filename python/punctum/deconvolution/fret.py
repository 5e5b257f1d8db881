"""Images of donors and acceptors that exchange energy: a nonlinear model for Richardson-Lucy."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from punctum.deconvolution.convolution import Convolution
from punctum.deconvolution.operators import Array, Back, Binning, ForwardModel, Mask, floats, shape_of
from punctum.errors import Argument, InputError
from punctum.support import checks

_RANGE = 3  # Förster radii; the rate of transfer is 0.14% there


class Fret(ForwardModel):
    """From densities (donor D, acceptor A) to three channels: donor, sensitized acceptor and directly excited acceptor.

    K convolves with (radius / max(r, closest))^6. A donor emits itself with yield q = 1 / (1 + K A), so the channels
    are D q, A K(D q) and A. Each is blurred, binned and scaled. Objects have shape (2, rows, columns) on the grid
    before binning, and data (3, rows, columns).

    Parameters
    ----------
    psf : array_like
        On the object's grid.
    shape : (int, int)
        That of one channel's image.
    radius, closest : float
        The Förster radius, and the least distance between a donor and an acceptor (by default the same), in pixels of
        the object.
    brightness : three floats
        Photons in each channel for a unit of density.
    binning : int
        Pixels of the object along the side of a pixel of the image.
    edges : {"open", "periodic"}
        As for `Convolution`.
    """

    faintest = 1e-5  # a higher share leaves more of the margin at its start, and a lower one lets rounding grow

    def __init__(
        self,
        psf: ArrayLike,
        shape: Sequence[int],
        *,
        radius: float,
        brightness: Sequence[float],
        closest: float | None = None,
        binning: int = 1,
        edges: str = "open",
    ) -> None:
        scales = checks.numbers("brightness", brightness, above=0)
        if scales.shape != (3,) or len(shape) != 2:
            raise InputError(
                Argument("brightness", brightness),
                " needs a value for each of 3 channels, and ",
                Argument("shape", shape),
                " two sides",
            )
        radius = checks.number("radius", radius, above=0)
        closest = radius if closest is None else checks.number("closest", closest, above=0)
        fine = [side * checks.whole("binning", binning, 1) for side in shape_of("shape", shape)]
        if radius > max(fine):
            raise InputError(Argument("radius", radius), " is in pixels, and larger than the image")
        self._blur = Convolution(psf, fine, checks.choice("edges", edges, ("open", "periodic")))
        self.input_shape = (2, *self._blur.input_shape)
        self.output_shape = (3, *shape)

        scaling = Mask(np.broadcast_to(scales[:, None, None], self.output_shape))
        self._detection = scaling @ (Binning((1, binning, binning), (3, *fine)) @ self._blur.batch(3))
        reach = math.floor(_RANGE * radius)
        offsets = np.arange(-reach, reach + 1)
        distance = np.hypot(offsets[:, None], offsets)
        rates = np.where(distance <= _RANGE * radius, (radius / np.maximum(distance, closest)) ** 6, 0)
        self._rate = float(rates.sum())  # a convolution scales its kernel to a sum of 1
        self._nearby = Convolution(rates, self._blur.input_shape, "periodic")

    def emission(self, x: Array, threads: int = 1) -> tuple[Array, Back]:
        """The channels before the optics, and the way back from them."""
        donors, acceptors = floats(x, self.input_shape)

        def transfer(image: Array) -> Array:
            return self._rate * self._nearby.forward(image, threads)

        yields = 1 / (1 + transfer(acceptors))
        own = donors * yields
        offered = transfer(own)

        def back(r: Array, unsigned: bool) -> Array:
            either = r[0] + transfer(acceptors * r[1])
            quenching = transfer(own * yields * either)
            return np.stack([yields * either, r[1] * offered + r[2] + (quenching if unsigned else -quenching)])

        return np.stack([own, acceptors * offered, acceptors]), back

    def linearize(self, x: Array, threads: int = 1) -> tuple[Array, Back]:
        emitted, first = self.emission(x, threads)
        mean, second = self._detection.linearize(emitted, threads)
        return mean, lambda r, unsigned: first(second(r, unsigned), unsigned)

    def crop(self, x: Array) -> Array:
        return self._blur.crop(x)

    def widen(self, x: Array) -> Array:
        return self._blur.widen(x)
