"""Laying the reconstruction over the wide-field image, or saying why it does not fit."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from punctum.artifacts import inputs, robust
from punctum.artifacts.fine_grid import FINE, fine_image
from punctum.artifacts.inputs import Reference, Superres, Widefield
from punctum.artifacts.projection import FWHM_PER_SIGMA, NARROWEST, Projection
from punctum.errors import Argument, InputError, MissingArgument
from punctum.support import checks
from punctum.support.filters import Image, blur
from punctum.support.types import Floats, Mask

# Lengths are in wide-field pixels. The limits are empirical: tighter ones would refuse sound pairs that are noisy.
_START_SIGMA = 1.3
_NARROWEST_GIVEN = 0.1  # A sigma below this, or above the next, was given in the wrong unit.
_WIDEST_GIVEN = 1 / 8  # of the field

# The search for the whole pixels of the shift.
_LARGEST_SHIFT = 1 / 3  # of the field
_NOISE_SIGMA = 0.7  # Detail is what lies between these two blurs.
_HAZE_SIGMA = 3
_CERTAIN = 0.9  # a correlation so high that no turned copy is tried
_ALWAYS_CONVINCING = 0.75  # Between these two, a correlation must be twice that of chance.
_NEVER_CONVINCING = 0.1
_CLEARLY_BETTER = 0.1  # by which a turned copy must win

# The refinement.
_RIM = 4  # that is left out, since light from outside the field reaches it
_MOST_STEPS = 12
_SETTLED = 0.005  # a step too small to show in any map
_HAZE_OVER_SIGMA = 2.5
_REWEIGHTINGS = 4
_CAUCHY_SCALE = 2.4  # in standard deviations; the usual choice, which loses 5% of efficiency on normal noise
_LEAST_SIGMAS_IN_FIELD = 12
_LARGEST_SUBPIXEL_SHIFT = 1.5  # or the blur, if that is more; a larger one contradicts the search

# A zoom or a turn must move the edge of the field, and must explain more of the residual than chance would.
_LEAST_EDGE_SHIFT = 0.3  # of the blur
_LEAST_EXPLAINED = 0.04
_EXPLAINED_BY_CHANCE = 200  # over the number of independent places, the area over sigma squared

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
    subpixel_shift: tuple[float, float]
    sigma: float
    scale: float  # wide-field intensity for each unit of the reconstruction

    def projection(self, sigma: float) -> Projection:
        return Projection(self.wide.shape, sigma, self.subpixel_shift, self.threads)

    def blur(self, image: Image, sigma: float) -> Image:
        return blur(image, sigma, self.threads)

    def inside(self, rim: int) -> Mask:
        """Marks all but a rim of this width."""
        return np.pad(np.ones([side - 2 * rim for side in self.wide.shape], bool), rim)

    def whole_field(self, image: Any, times: int = 1) -> Any:
        """An image of the shared part, `times` as fine, at its place in the wide-field image. The rest is 0."""
        shape = self.reference.image.shape
        pads = [(times * cut.start, times * (side - cut.stop)) for cut, side in zip(self.window, shape, strict=True)]
        return np.pad(image, pads)

    def sigma_of(self, fwhm: float) -> float:
        """Converts a FWHM in nm to a standard deviation in pixels."""
        fwhm = checks.number("fwhm", fwhm, above=0)
        if self.pixel_size is None:
            raise MissingArgument(f"a FWHM of {fwhm:g} nm needs ", Argument("pixel_size"), ", a wide-field pixel in nm")
        sigma = fwhm / self.pixel_size / FWHM_PER_SIGMA
        if not _NARROWEST_GIVEN <= sigma <= _WIDEST_GIVEN * min(self.wide.shape):
            raise InputError(
                Argument("fwhm", fwhm),
                f" is {fwhm / self.pixel_size:.3g} pixels at ",
                Argument("pixel_size", self.pixel_size),
                ", which cannot be the PSF of this image; both are in nm",
            )
        return sigma


def register(widefield: Widefield, superres: Superres, pixel_size: float | None, threads: int | None) -> Pair:
    """Finds the shift, the blur and the scale that bring the reconstruction closest to the wide-field image."""
    threads = checks.thread_count(threads)
    reference = inputs.reference(widefield)
    superres = inputs.open_superres(superres)
    pixel_size = inputs.pixel_size_of(pixel_size, reference, superres)
    fine = fine_image(superres, reference.image.shape, pixel_size, threads)
    try:
        shift = _whole_shift(reference.image, fine, threads)
        window, _ = overlap(reference.image.shape, shift)
        wide = np.ascontiguousarray(reference.image[window])
        fine = shared_part(fine, shift)
        subpixel_shift, sigma, scale = _refine(wide, fine, threads)
    except InputError as error:
        if isinstance(superres, pd.DataFrame):  # Its size on the image is set by the pixel size alone.
            placed_with = Argument("pixel_size", pixel_size)
            raise InputError(error, ". The table was placed with ", placed_with, " nm: check it") from None
        raise
    return Pair(
        reference=reference,
        pixel_size=pixel_size,
        threads=threads,
        window=window,
        whole_shift=shift,
        wide=wide,
        fine=fine,
        subpixel_shift=subpixel_shift,
        sigma=sigma,
        scale=scale,
    )


def overlap(shape: tuple[int, ...], shift: tuple[int, int], times: int = 1) -> list[tuple[slice, slice]]:
    """The windows of the wide-field image and of the reconstruction that show the same place."""

    def window(down: int, across: int) -> tuple[slice, slice]:
        rows, columns = shape
        return slice(max(down, 0), rows + min(down, 0)), slice(max(across, 0), columns + min(across, 0))

    return [window(sign * times * shift[0], sign * times * shift[1]) for sign in (1, -1)]


def shared_part(fine: Image, shift: tuple[int, int]) -> Image:
    """The part of the fine grid that lies over the wide-field image."""
    return np.ascontiguousarray(fine[overlap(fine.shape, shift, FINE)[1]])


def _detail(image: Image, threads: int) -> Image:
    """Structure without haze or pixel noise, and compressed so that a few bright specks do not outvote the rest."""
    detail = blur(image, _NOISE_SIGMA, threads) - blur(image, _HAZE_SIGMA, threads)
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
    if best <= _CERTAIN:
        rivals = {name: match(turn(detail))[0] for name, turn in _TURNS.items() if turn(detail).shape == wide.shape}
        _check_against_rivals(best, rivals)
    return shift


def _check_against_rivals(best: float, rivals: dict[str, float]) -> None:
    """Refuses a correlation that is beaten by a turned copy, or that is no better than theirs."""
    name = max(rivals, key=lambda name: rivals[name])
    chance = float(np.median([best, *rivals.values()]))
    needed = min(max(2 * chance, _NEVER_CONVINCING), _ALWAYS_CONVINCING)
    if rivals[name] > needed and rivals[name] > best + _CLEARLY_BETTER:
        raise InputError(
            Argument("superres"),
            f" is {name} against ",
            Argument("widefield"),
            f": their detail correlates at {best:.2f}, and at {rivals[name]:.2f} once that is undone",
        )
    if not best > needed:
        raise InputError(
            f"the images seem unrelated: their detail correlates at {best:.2f}, and at {chance:.2f} by chance. "
            "They must show the same field at the same size, shifted by less than a third of it"
        )


def _refine(wide: Image, fine: Image, threads: int) -> tuple[tuple[float, float], float, float]:
    """Returns the rest of the shift, the blur and the scale, by Gauss-Newton steps on images without their haze."""
    estimate = np.array([0, 0, _START_SIGMA])
    rim = min(_RIM, min(wide.shape) // 4)
    for _ in range(_MOST_STEPS):
        down, across, sigma = map(float, estimate)
        project = Projection(wide.shape, sigma, (down, across), threads)
        images = (wide, project(fine), *project.slopes(fine))
        haze_sigma = _HAZE_OVER_SIGMA * sigma
        details = np.stack([robust.sample(image - blur(image, haze_sigma, threads), rim) for image in images])
        columns = details[1:]
        fitted, residual = _regress_robustly(details[0], columns)
        scale = fitted[0]
        if scale <= 0:
            raise InputError(
                "the images seem unrelated: where the reconstruction is bright, the wide-field image is not"
            )
        before = estimate
        estimate = before + np.clip(fitted[1:] / scale, -sigma / 2, sigma / 2)
        estimate[2] = max(estimate[2], NARROWEST)
        _check_estimate(wide.shape, shift=estimate[:2], sigma=estimate[2])
        if np.abs(estimate - before).max() < _SETTLED:
            break
    _check_size_and_angle(wide.shape, rim, residual, slopes=float(scale) * columns[1:3], sigma=sigma)
    return (float(estimate[0]), float(estimate[1])), float(estimate[2]), float(scale)


def _regress_robustly(target: Image, columns: Image) -> tuple[Floats, Image]:
    """Returns the coefficients and the residual, with artifacts weighted down.

    The scatter is measured on the fifth of the pixels with the most structure, since the others are mostly empty.
    """
    count = target.size // 5
    strong = np.argpartition(np.abs(columns[0]), -count)[-count:]
    weights = None
    for _ in range(_REWEIGHTINGS):
        fitted = robust.regress(target, columns, weights)
        residual = target - fitted.astype(np.float32) @ columns
        weights = 1 / (1 + np.square(residual / (_CAUCHY_SCALE * robust.spread(residual[strong]) + 1e-6)))
    return fitted, residual


def _check_estimate(shape: tuple[int, ...], *, shift: Floats, sigma: float) -> None:
    if _LEAST_SIGMAS_IN_FIELD * sigma >= min(shape):
        raise InputError(
            f"the images seem unrelated, or the wide-field image is too small or out of focus: to match it in "
            f"{shape[0]} x {shape[1]} pixels, the reconstruction needs a blur of sigma {sigma:.1f} or more"
        )
    if np.abs(shift).max() >= max(_LARGEST_SUBPIXEL_SHIFT, sigma):
        raise InputError("the images seem unrelated, or differ in size or angle: no one shift fits the whole field")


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
    moves_edge = max(zoom, turn) * max(shape) / 2 > _LEAST_EDGE_SHIFT * sigma
    is_significant = explained > _LEAST_EXPLAINED + _EXPLAINED_BY_CHANCE * sigma**2 / math.prod(shape)
    if not (moves_edge and is_significant):
        return
    if zoom > turn:
        raise InputError(f"the sizes do not match: the two fields differ by {zoom:.1%} or more; crop them alike")
    raise InputError(
        Argument("superres"),
        " is turned against ",
        Argument("widefield"),
        f", by {math.degrees(turn):.1f} degrees or more",
    )
