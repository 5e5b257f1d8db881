"""Laying the reconstruction over the wide-field image, or saying why it does not fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import fft

from punctum.artifacts import inputs, robust
from punctum.artifacts.inputs import FINE, Reference, Superres, Widefield
from punctum.artifacts.projection import FWHM_PER_SIGMA, NARROWEST, Projection
from punctum.errors import InputError
from punctum.support import checks
from punctum.support.filters import Image, blur

_START_SIGMA = 1.3
_LARGEST_SHIFT = 1 / 3  # of the field
_RIM = 4
_TURNS: dict[str, Callable[[Image], Image]] = {
    "mirrored left to right": np.fliplr,
    "mirrored top to bottom": np.flipud,
    "turned by 180 degrees": lambda image: image[::-1, ::-1],
    "transposed (mirrored along the diagonal)": np.transpose,
    "turned by 90 degrees anticlockwise": lambda image: np.rot90(image, -1),
    "turned by 90 degrees clockwise": np.rot90,
    "mirrored along the rising diagonal": lambda image: image[::-1, ::-1].T,
}


@dataclass(frozen=True)
class Pair:
    """Both images, cut to the part of the field that they share. Lengths are in wide-field pixels."""

    reference: Reference
    pixel_size: float | None
    threads: int
    window: tuple[slice, slice]  # of the wide-field image
    whole_shift: tuple[int, int]
    wide: Image
    fine: Image
    rest: tuple[float, float]  # of the shift
    sigma: float
    scale: float  # wide-field intensity for each unit of the reconstruction

    def projection(self, sigma: float) -> Projection:
        return Projection(self.wide.shape, sigma, self.rest, self.threads)

    def blur(self, image: Image, sigma: float) -> Image:
        return blur(image, sigma, self.threads)

    def inside(self, rim: int) -> NDArray[np.bool_]:
        return np.pad(np.ones([side - 2 * rim for side in self.wide.shape], bool), rim)

    def whole_field(self, image: Any, times: int = 1) -> Any:
        """An image of the shared part, `times` as fine, at its place in the wide-field image. The rest is 0."""
        shape = self.reference.image.shape
        pads = [(times * cut.start, times * (side - cut.stop)) for cut, side in zip(self.window, shape, strict=True)]
        return np.pad(image, pads)

    def sigma_of(self, fwhm: float) -> float:
        """A FWHM in nm as a standard deviation in pixels."""
        fwhm = checks.number("fwhm", fwhm, above=0)
        if self.pixel_size is None:
            raise InputError(f"fwhm={fwhm:g} is in nm, so it needs pixel_size (--pixel-size), a wide-field pixel in nm")
        sigma = fwhm / self.pixel_size / FWHM_PER_SIGMA
        if not 0.1 <= sigma <= min(self.wide.shape) / 8:
            raise InputError(
                f"fwhm={fwhm:g} is {fwhm / self.pixel_size:.3g} pixels at pixel_size={self.pixel_size:g}, which "
                "cannot be the PSF of this image; both are in nm"
            )
        return sigma


def register(widefield: Widefield, superres: Superres, pixel_size: float | None, threads: int | None) -> Pair:
    """Finds the shift, the blur and the scale that bring the reconstruction closest to the wide-field image."""
    threads = checks.thread_count(threads)
    reference, superres = inputs.reference(widefield), inputs.open_superres(superres)
    pixel_size = inputs.pixel_size_of(pixel_size, reference, superres)
    fine = inputs.fine_image(superres, reference.image.shape, pixel_size, threads)
    try:
        shift = _whole_shift(reference.image, fine, threads)
        window, _ = overlap(reference.image.shape, shift)
        wide, fine = np.ascontiguousarray(reference.image[window]), shared_part(fine, shift)
        return Pair(reference, pixel_size, threads, window, shift, wide, fine, *_refine(wide, fine, threads))
    except ValueError as error:
        if isinstance(superres, pd.DataFrame):  # whose size on the image is set by the pixel size alone
            raise InputError(f"{error}. The table was placed with pixel_size={pixel_size:g} nm: check it") from None
        raise


def overlap(shape: tuple[int, ...], shift: tuple[int, int], times: int = 1) -> list[tuple[slice, slice]]:
    """The windows of the wide-field image and of the reconstruction that show the same place."""

    def window(down: int, across: int) -> tuple[slice, slice]:
        rows, columns = shape
        return slice(max(down, 0), rows + min(down, 0)), slice(max(across, 0), columns + min(across, 0))

    return [window(sign * times * shift[0], sign * times * shift[1]) for sign in (1, -1)]


def shared_part(fine: Image, shift: tuple[int, int]) -> Image:
    return np.ascontiguousarray(fine[overlap(fine.shape, shift, FINE)[1]])


def _detail(image: Image, threads: int) -> Image:
    """Structure without haze or pixel noise, and compressed so that a few bright specks do not outvote the rest."""
    detail = blur(image, 0.7, threads) - blur(image, 3, threads)
    knee = 2 * float(np.abs(detail).mean()) + 1e-30
    return np.arcsinh(detail / knee)


def _whole_shift(wide: Image, fine: Image, threads: int) -> tuple[int, int]:
    """The peak of the cross-correlation. Mirrored and turned copies show how well chance alone would do."""
    target = _detail(wide, threads)
    detail = _detail(Projection(wide.shape, _START_SIGMA, (0, 0), threads)(fine), threads)
    reach = [math.ceil(side * _LARGEST_SHIFT) for side in wide.shape]
    padded = [fft.next_fast_len(side + most, real=True) for side, most in zip(wide.shape, reach, strict=True)]
    spectrum = fft.rfft2(target, padded, workers=threads)
    down, across = (np.arange(-most, most + 1) for most in reach)

    def match(image: Image) -> tuple[float, tuple[int, int]]:
        product = fft.rfft2(image, padded, workers=threads).conj() * spectrum
        sums = fft.irfft(fft.ifft(product, axis=0, workers=threads)[down], padded[1], workers=threads)[:, across]
        row, column = np.unravel_index(np.argmax(sums), sums.shape)
        shift = int(down[row]), int(across[column])
        here, there = overlap(wide.shape, shift)
        return robust.correlation(target[here], image[there]), shift

    best, shift = match(detail)
    if best > 0.9:
        return shift
    rivals = {name: match(turn(detail))[0] for name, turn in _TURNS.items() if turn(detail).shape == wide.shape}
    name = max(rivals, key=lambda name: rivals[name])
    chance = float(np.median([best, *rivals.values()]))

    def convincing(value: float) -> bool:
        return value > min(max(2 * chance, 0.1), 0.75)

    if convincing(rivals[name]) and rivals[name] > best + 0.1:
        raise InputError(
            f"superres is {name} against widefield: their detail correlates at {best:.2f}, "
            f"and at {rivals[name]:.2f} once that is undone"
        )
    if not convincing(best):
        raise InputError(
            f"the images seem unrelated: their detail correlates at {best:.2f}, and at {chance:.2f} by chance. "
            "They must show the same field at the same size, shifted by less than a third of it"
        )
    return shift


def _refine(wide: Image, fine: Image, threads: int) -> tuple[tuple[float, float], float, float]:
    """Gauss-Newton on the shift and the blur, with haze filtered out and artifacts weighted down."""
    estimate = np.array([0, 0, _START_SIGMA])
    rim = min(_RIM, min(wide.shape) // 4)
    for _ in range(12):
        down, across, sigma = map(float, estimate)
        project = Projection(wide.shape, sigma, (down, across), threads)
        images = wide, project(fine), *project.slopes(fine)
        details = np.stack([robust.sample(image - blur(image, 2.5 * sigma, threads), rim) for image in images])
        target, columns = details[0], details[1:]
        strong = np.argpartition(np.abs(columns[0]), -(target.size // 5))[-(target.size // 5) :]
        weights = None
        for _ in range(4):
            fitted = robust.regress(target, columns, weights)
            residual = target - fitted.astype(np.float32) @ columns
            weights = 1 / (1 + np.square(residual / (2.4 * robust.spread(residual[strong]) + 1e-6)))
        if fitted[0] <= 0:
            raise InputError("the images seem unrelated: where superres is bright, widefield is not")
        before = estimate
        estimate = before + np.clip(fitted[1:] / fitted[0], -sigma / 2, sigma / 2)
        estimate[2] = max(estimate[2], NARROWEST)
        if 12 * estimate[2] >= min(wide.shape):
            raise InputError(
                f"the images seem unrelated, or widefield is too small or out of focus: to match it in "
                f"{wide.shape[0]} x {wide.shape[1]} pixels, superres needs a blur of sigma {estimate[2]:.1f} or more"
            )
        if np.abs(estimate[:2]).max() >= max(1.5, estimate[2]):
            raise InputError("the images seem unrelated, or differ in size or angle: no one shift fits the whole field")
        if np.abs(estimate - before).max() < 0.005:
            break
    _check_size_and_angle(wide.shape, rim, residual, float(fitted[0]) * columns[1:3], sigma)
    return (float(estimate[0]), float(estimate[1])), float(estimate[2]), float(fitted[0])


def _check_size_and_angle(shape: tuple[int, ...], rim: int, residual: Image, slopes: Image, sigma: float) -> None:
    """A slight zoom or turn survives the search for a shift, and would show as artifacts all around the edge."""
    y, x = (
        robust.sample(np.broadcast_to(axis - axis.mean(), shape), rim)
        for axis in np.indices(shape, np.float32, sparse=True)
    )
    columns = np.stack([y * slopes[0] + x * slopes[1], x * slopes[0] - y * slopes[1], *slopes])
    fitted = robust.regress(residual, columns)
    zoom, turn = np.abs(fitted[:2])
    explained = robust.correlation(residual, fitted.astype(np.float32) @ columns) ** 2
    if max(zoom, turn) * max(shape) / 2 > 0.3 * sigma and explained > 0.04 + 200 * sigma**2 / math.prod(shape):
        if zoom > turn:
            raise InputError(f"the sizes do not match: the two fields differ by {zoom:.1%} or more; crop them alike")
        raise InputError(f"superres is turned against widefield, by {math.degrees(turn):.1f} degrees or more")
