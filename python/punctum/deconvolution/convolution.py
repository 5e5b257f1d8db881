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
from punctum.deconvolution.kernels import centred_on_a_pixel, normalized
from punctum.deconvolution.operators import Array, ForwardModel, Operator, Shape, floats, shape_of
from punctum.errors import Argument, InputError
from punctum.support import checks
from punctum.support.filters import Band, band

_BLOCK = 1 << 18  # floats that are transformed together, and stay in the cache meanwhile
_MOST_TAPS = 400  # over all axes; beyond, an FFT is faster
_FEWEST_LINES = 16  # that are transformed together, so that the FFT can use its vector lanes
_SEPARABLE = 1e-6  # the share of the peak by which a PSF may differ from a product of lines: float32's rounding
_MARGIN_SIGNS = {"open": 1, "dark": -1, "periodic": 0}  # whether the object is wider than the image, or narrower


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
        overlays the image; if that lies between pixels, the PSF is interpolated to bring it onto one.
    separable : bool
        False takes the FFT even if the PSF is separable. So do float64 arguments.
    """

    faintest = 1e-3  # a float32 FFT rounds relative to the brightest pixel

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
        self.edges = checks.choice("edges", edges, _MARGIN_SIGNS)
        if origin is None:
            self.psf, self.origin = centred_on_a_pixel(self.psf)
        else:
            self.origin = tuple(checks.whole("origin", i, 0) for i in origin)
        if len(self.origin) != self.psf.ndim or np.any(np.greater_equal(self.origin, self.psf.shape)):
            raise InputError(Argument("origin", origin), f" must be an index into the PSF, of shape {self.psf.shape}")
        self._margins = [(side - 1 - at, at) for side, at in zip(self.psf.shape, self.origin, strict=True)]
        spread = np.subtract(self.psf.shape, 1)
        self.input_shape = tuple((self.output_shape + spread * _MARGIN_SIGNS[edges]).tolist())
        if min(self.input_shape) < 1:
            raise InputError(
                "with ", Argument("edges", edges), f", a PSF of shape {self.psf.shape} must fit in the image's {shape}"
            )
        self._inner = self.input_shape if edges == "dark" else self.output_shape
        self._taps = self.psf if edges == "dark" else np.flip(self.psf)
        self._direct = _Direct.of(self._taps, self._inner) if separable else None
        self._fourier: dict[np.dtype, _Fourier] = {}

    @property
    def separable(self) -> bool:
        return self._direct is not None

    def forward(self, x: Array, threads: int = 1) -> Array:
        x = floats(x, self.input_shape)
        if self.edges == "periodic":
            x = np.pad(x, self._margins, "wrap")
        return self._apply(x, grow=self.edges == "dark", threads=threads)

    def adjoint(self, r: Array, threads: int = 1) -> Array:
        r = floats(r, self.output_shape)
        if self.edges == "periodic":
            return np.flip(self.forward(np.flip(r), threads)).copy()
        return self._apply(r, grow=self.edges == "open", threads=threads)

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

    def aligned(self, others: Sequence[ForwardModel]) -> "Convolution":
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
        self.inner = inner
        self.outer = tuple(n + k - 1 for n, k in zip(inner, taps.shape, strict=True))
        # The sides are the same shapes without the axes of the batch.
        self.inner_sides = (1, *self.inner)[-blurred:]
        self.outer_sides = (1, *self.outer)[-blurred:]

    def given_sides(self, grow: bool) -> Shape:
        return self.inner_sides if grow else self.outer_sides

    def result_sides(self, grow: bool) -> Shape:
        return self.outer_sides if grow else self.inner_sides

    def result_shape(self, grow: bool) -> Shape:
        return self.outer if grow else self.inner


class _Direct(_Batched):
    """Filters along one axis after another."""

    def __init__(self, taps: Array, inner: Shape) -> None:
        super().__init__(taps, inner)
        axes = range(self.taps.ndim)
        self.factors = [self.taps.sum(tuple(other for other in axes if other != axis)) for axis in axes]
        self.bands: dict[bool, list[Band]] = {}

    @classmethod
    def of(cls, taps: Array, inner: Shape) -> "_Direct | None":
        """Returns None if the taps are not separable, or too many."""
        direct = cls(taps, inner)
        if direct.taps.ndim > 3 or sum(taps.shape) > _MOST_TAPS or max(direct.outer_sides) > filters.MAX_SIDE:
            return None
        if np.abs(reduce(np.multiply.outer, direct.factors) - direct.taps).max() > _SEPARABLE * taps.max():
            return None
        for grow in (False, True):
            lines = zip(direct.factors, direct.inner_sides, strict=True)
            direct.bands[grow] = [_band(factor, side, grow) for factor, side in lines]
        return direct

    def __call__(self, x: Array, grow: bool, threads: int) -> Array:
        *deep, down, across = self.bands[grow]
        images = x.reshape(-1, *self.given_sides(grow))
        if not deep:
            return filters.resample(images, down, across, threads).reshape(self.result_shape(grow))
        # The rows are filtered in the pass in which they have their inner length.
        unchanged = _band(np.ones(1), self.inner_sides[-1], grow=False)
        first, second = (unchanged, across) if grow else (across, unchanged)
        results = []
        for volume in images:  # each row's section through the planes is an image too
            sections = filters.resample(volume.transpose(1, 0, 2), deep[0], first, threads)
            results.append(filters.resample(sections.transpose(1, 0, 2), down, second, threads))
        result = np.stack(results) if len(results) > 1 else results[0]
        return result.reshape(self.result_shape(grow))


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
        self.length, *self.plane = (scipy.fft.next_fast_len(side, real=True) for side in self.outer_sides)
        self.half = (*self.plane[:-1], self.plane[-1] // 2 + 1)
        self.axes = tuple(range(2, 2 + len(self.plane)))
        self.batch = math.prod(inner) // math.prod(self.inner_sides)
        self.planes_at_once = max(_BLOCK // (self.batch * math.prod(self.plane)), 1)
        self.lines_at_once = max(_BLOCK // (2 * self.batch * self.length), _FEWEST_LINES)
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
        given = self.given_sides(grow)
        wanted = self.result_sides(grow)
        spectra = self._spectra(x.reshape(-1, *given), self.outer_sides[0], threads)
        result = np.empty((self.batch, *wanted), x.dtype)

        def multiply(lines: slice) -> None:
            block = scipy.fft.fft(spectra[:, : given[0], lines], self.length, 1)
            block *= self.transfer[lines.start] if grow else self.transfer[lines.start].conj()
            spectra[:, : wanted[0], lines] = scipy.fft.ifft(block, axis=1, overwrite_x=True)[:, : wanted[0]]

        def restore(part: slice) -> None:
            block = spectra[:, part].reshape(self.batch, -1, *self.half)
            planes = scipy.fft.irfftn(block, self.plane, self.axes, overwrite_x=True)
            result[:, part] = planes[..., *map(slice, wanted[1:])]

        _in_blocks(multiply, spectra.shape[-1], self.lines_at_once, threads)
        _in_blocks(restore, wanted[0], self.planes_at_once, threads)
        return result.reshape(self.result_shape(grow))


def _in_blocks(work: Callable[[slice], None], size: int, block: int, threads: int) -> None:
    _core.in_blocks(lambda first, stop: work(slice(first, stop)), size, block, threads)
