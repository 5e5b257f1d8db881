"""Convolution as an operator: direct if the PSF is separable, and by FFT otherwise."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from punctum._core import deconvolution as _core
from punctum._core import filters
from punctum.deconvolution.kernels import normalized, origin_of
from punctum.deconvolution.operators import Array, Model, Operator, Shape, floats, shape_of
from punctum.errors import InputError
from punctum.support import checks
from punctum.support.filters import Band, band

_BLOCK = 1 << 18  # floats that are transformed together, and stay in the cache meanwhile
_MOST_TAPS = 400  # over all axes; beyond, an FFT is faster


class Convolution(Operator):
    """Blurs by a PSF, which is scaled to a sum of 1, into images of `shape`.

    Parameters
    ----------
    psf : array_like
        With as many axes as `shape`. Negative values count as 0.
    edges : {"open", "dark", "periodic"}
        "open": the object is wider than the image by the PSF's size minus 1, so light may come from outside.
        "dark": it is narrower by as much, and all its light falls on the image. "periodic": it wraps around.
    origin : tuple of int, optional
        The index in `psf` of the emitter's own place. By default the middle of its brightest part, so that the object
        overlays the image.
    separable : bool
        False takes the FFT even if the PSF is separable. So do float64 arguments.
    """

    faintest = 1e-3

    def __init__(
        self,
        psf: ArrayLike,
        shape: Sequence[int],
        edges: str = "open",
        *,
        origin: Sequence[int] | None = None,
        separable: bool = True,
    ) -> None:
        self.output_shape = shape_of("shape", shape)
        self.psf = normalized(psf, self.output_shape)
        self.edges = checks.choice("edges", edges, ("open", "dark", "periodic"))
        self.origin = origin_of(self.psf) if origin is None else tuple(checks.whole("origin", i, 0) for i in origin)
        if len(self.origin) != self.psf.ndim or np.any(np.greater_equal(self.origin, self.psf.shape)):
            raise InputError(f"origin={origin} must be an index into the PSF, of shape {self.psf.shape}")
        self._margins = [(side - 1 - at, at) for side, at in zip(self.psf.shape, self.origin, strict=True)]
        spread = np.subtract(self.psf.shape, 1)
        self.input_shape = tuple((self.output_shape + spread * {"open": 1, "dark": -1, "periodic": 0}[edges]).tolist())
        if min(self.input_shape) < 1:
            raise InputError(f"with edges='dark', a PSF of shape {self.psf.shape} must fit in the image's {shape}")
        self._inner = self.input_shape if edges == "dark" else self.output_shape
        self._taps = self.psf if edges == "dark" else np.flip(self.psf)
        self._direct = _Direct.of(self._taps, self._inner) if separable else None
        self._fourier: dict[np.dtype, _Fourier] = {}

    @property
    def separable(self) -> bool:
        return self._direct is not None

    def forward(self, x: Array, threads: int = 1) -> Array:
        x = floats(x, self.input_shape)
        return self._apply(
            np.pad(x, self._margins, "wrap") if self.edges == "periodic" else x, self.edges == "dark", threads
        )

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        r = floats(r, self.output_shape)
        if self.edges == "periodic":
            return np.flip(self.forward(np.flip(r), threads)).copy()
        return self._apply(r, self.edges == "open", threads)

    def crop(self, x: Array) -> Array:
        if self.edges != "open":
            return x
        within: list[Any] = [slice(at, at + n) for (at, _), n in zip(self._margins, self.output_shape, strict=True)]
        return x[..., *within]

    def widen(self, x: Array) -> Array:
        if self.edges != "open":
            return x
        return np.pad(x, [(0, 0)] * (x.ndim - self.psf.ndim) + self._margins, "edge")

    def blurred(self, data: Array) -> Array:
        return data

    def aligned(self, others: Sequence[Model]) -> "Convolution":
        alike = [other for other in others if isinstance(other, Convolution) and other.edges == "open"]
        if len(alike) < len(others) or any(other.output_shape != self.output_shape for other in alike):
            return self
        padding = (np.max([other._margins for other in alike], 0) - self._margins)[:, ::-1]
        origin = (self.origin + padding[:, 0]).tolist()
        return Convolution(np.pad(self.psf, padding), self.output_shape, origin=origin, separable=self.separable)

    def batch(self, count: int, shape: Shape | None = None) -> "Convolution":
        """The same blur for each of `count` images, of this or another shape."""
        shape = (count, *(shape or self.output_shape))
        return Convolution(self.psf[None], shape, self.edges, origin=(0, *self.origin), separable=self.separable)

    def _apply(self, x: Array, grow: bool, threads: int) -> Array:
        """Correlates with the taps wherever they all fall within `x`, or with `grow` does the transpose of that."""
        if self._direct and x.dtype == np.float32:
            return self._direct(x, grow, threads)
        if x.dtype not in self._fourier:
            self._fourier[x.dtype] = _Fourier(self._taps.astype(x.dtype), self._inner, threads)
        return self._fourier[x.dtype](x, grow, threads)


class _Batched:
    """Leading axes along which the PSF is one pixel wide are a batch. At least two axes remain."""

    def __init__(self, taps: Array, inner: Shape) -> None:
        blurred = max(taps.ndim - int(np.argmax(np.greater(taps.shape, 1))), 2)
        self.taps = taps.reshape((1, *taps.shape)[-blurred:])
        self.shapes = inner, tuple(n + k - 1 for n, k in zip(inner, taps.shape, strict=True))
        self.sides = [(1, *shape)[-blurred:] for shape in self.shapes]


class _Direct(_Batched):
    bands: list[list[Band]]

    @classmethod
    def of(cls, taps: Array, inner: Shape) -> "_Direct | None":
        self = cls(taps, inner)
        axes = range(self.taps.ndim)
        factors = [self.taps.sum(tuple(other for other in axes if other != axis)) for axis in axes]
        fits = len(axes) <= 3 and sum(taps.shape) <= _MOST_TAPS and max(self.sides[1]) <= filters.MAX_SIDE
        if not fits or np.abs(reduce(np.multiply.outer, factors) - self.taps).max() > 1e-6 * taps.max():
            return None
        self.bands = [
            [_band(*axis, grow) for axis in zip(factors, self.sides[0], strict=True)] for grow in (False, True)
        ]
        return self

    def __call__(self, x: Array, grow: bool, threads: int) -> Array:
        *deep, down, across = self.bands[grow]
        images = x.reshape(-1, *self.sides[not grow])
        if not deep:
            return filters.resample(images, down, across, threads).reshape(self.shapes[grow])
        results, same = [], _band(np.ones(1), self.sides[0][-1], False)
        for volume in images:  # each row's section through the planes is an image too
            sections = filters.resample(volume.transpose(1, 0, 2), deep[0], same if grow else across, threads)
            results.append(filters.resample(sections.transpose(1, 0, 2), down, across if grow else same, threads))
        return (np.stack(results) if len(results) > 1 else results[0]).reshape(self.shapes[grow])


def _band(taps: Array, inner: int, grow: bool) -> Band:
    size = len(taps)
    if not grow:
        return band(np.arange(inner), size, inner + size - 1, lambda i, j: taps[j - i])
    padded = np.pad(taps, size)
    return band(np.arange(1 - size, inner), size, inner, lambda i, j: padded[size + i - j])


class _Fourier(_Batched):
    """Transforms the planes, then filters along the first axis, then transforms the planes back.

    Each stage goes block by block. Planes that are only padding, or are cut off in the end, are never transformed.
    """

    def __init__(self, taps: Array, inner: Shape, threads: int) -> None:
        super().__init__(taps, inner)
        self.length, *self.plane = (scipy.fft.next_fast_len(side, real=True) for side in self.sides[1])
        self.half = (*self.plane[:-1], self.plane[-1] // 2 + 1)
        self.axes = tuple(range(2, 2 + len(self.plane)))
        self.batch = math.prod(inner) // math.prod(self.sides[0])
        self.planes_at_once = max(_BLOCK // (self.batch * math.prod(self.plane)), 1)
        self.lines_at_once = max(_BLOCK // (2 * self.batch * self.length), 16)
        self.transfer: dict[int, Array] = {}
        spectra = self._spectra(self.taps[None], len(self.taps), threads)

        def finish(lines: slice) -> None:
            self.transfer[lines.start] = scipy.fft.fft(spectra[..., lines], self.length, 1)

        _in_blocks(finish, spectra.shape[-1], self.lines_at_once, threads)

    def _spectra(self, images: Array, planes: int, threads: int) -> Array:
        spectra = np.empty((len(images), planes, math.prod(self.half)), np.result_type(images, np.complex64))

        def transform(part: slice) -> None:
            block = scipy.fft.rfftn(images[:, part], self.plane, self.axes)
            spectra[:, part] = block.reshape(*block.shape[:2], -1)

        _in_blocks(transform, images.shape[1], self.planes_at_once, threads)
        return spectra

    def __call__(self, x: Array, grow: bool, threads: int) -> Array:
        given, wanted = self.sides[not grow], self.sides[grow]
        spectra = self._spectra(x.reshape(-1, *given), self.sides[1][0], threads)
        result = np.empty((self.batch, *wanted), x.dtype)

        def multiply(lines: slice) -> None:
            block = scipy.fft.fft(spectra[:, : given[0], lines], self.length, 1)
            block *= self.transfer[lines.start] if grow else self.transfer[lines.start].conj()
            spectra[:, : wanted[0], lines] = scipy.fft.ifft(block, axis=1, overwrite_x=True)[:, : wanted[0]]

        def restore(part: slice) -> None:
            block = spectra[:, part].reshape(self.batch, -1, *self.half)
            result[:, part] = scipy.fft.irfftn(block, self.plane, self.axes, overwrite_x=True)[
                ..., *map(slice, wanted[1:])
            ]

        _in_blocks(multiply, spectra.shape[-1], self.lines_at_once, threads)
        _in_blocks(restore, wanted[0], self.planes_at_once, threads)
        return result.reshape(self.shapes[grow])


def _in_blocks(work: Callable[[slice], None], size: int, block: int, threads: int) -> None:
    _core.in_blocks(lambda first, stop: work(slice(first, stop)), size, block, threads)
