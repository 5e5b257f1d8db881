"""Which slices of a stack form one even sweep of the stage.

Acquisition software adds slices at the start position or in focus, drops a shutter, or sweeps twice. Along a sound
sweep, each slice looks like the next, and ever less like those further on.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.spatial.distance import pdist, squareform
from scipy.special import bdtrc

from punctum.errors import Argument, InputError
from punctum.support.filters import Image
from punctum.support.types import Floats, Mask

Spectra = NDArray[np.complex64]

LEAST_SLICES = 7
"""The average is sampled in so many planes or more."""

_BLUR = 0.7  # pixels; it takes out much noise, and little of a spot
_NEIGHBOURHOOD = 9  # steps, whose median is the usual one; a stray slice spoils two
_NOISE_MARGIN = 1.8  # times the usual step, beyond which noise does not carry one
_BREAK_STEPS = 2.5  # the stage's steps that a break must be worth on top of that...
_LEAST_STEP = 40  # ...each taken as at least so many nm, since a stage may well be some tens off
_ALIKE = 0.7  # two slices show the same plane if they differ by less than this share of what they should
_SHARP = 0.6  # of the way from the most blurred slice to the sharpest; a PSF may mirror about such a one by itself
_STAIRCASE = 2  # times the other steps, by which every nth is longer if the stage moves only then
_MOST_REPEATS = 20  # images at each position that are looked for
_FEWEST_STAIRS = 8
_CHANCE = 1e-4  # that an even stage's own errors pass for such stairs
_KNOCK_MISFIT = 1 / 3  # of the squared difference between two slices, which is left after a shift that is no noise
_MOST_KNOCKS = 2  # more shifts are vibration, which the average smooths out, or a PSF that leans


@dataclass(frozen=True)
class Sweep:
    """The slices of a stack that are used. Those among them that are `strays` are replaced by their neighbours."""

    slices: range
    strays: tuple[int, ...]
    total: int

    @property
    def left_out(self) -> list[int]:
        return [index for index in range(self.total) if index not in self.slices or index in self.strays]

    def cut(self, images: NDArray[Any]) -> NDArray[Any]:
        """The images of one bead along the sweep, or their spectra."""
        if self.strays:
            images = images.copy()
        for stray in self.strays:
            kept = np.setdiff1d(self.slices, self.strays)
            before, after = kept[kept < stray][-1], kept[kept > stray][0]
            images[stray] = images[before] + (images[after] - images[before]) * (stray - before) / (after - before)
        return images[self.slices.start : self.slices.stop]


def find_sweep(beads: list[Image], z_step: float) -> Sweep:
    """Takes the images ``[slice, row, column]`` of the beads of one stack."""
    spectra = [_spectra(images) for images in beads]
    shapes = _shapes(spectra)
    distances = squareform(pdist(shapes))
    _refuse_several_images_a_step(distances)
    longest_step = _longest_steps(distances, z_step)

    parts, strays = _unbroken_parts(distances, longest_step)
    sharpness = shapes.sum(axis=1)  # at a given power, a sharper spot has it spread over more frequencies
    is_sharp = sharpness > np.interp(_SHARP, [0, 1], np.quantile(np.delete(sharpness, strays), [0, 1]))
    parts = [leg for part in parts for leg in _legs(distances, part, is_sharp)]
    longest = max(map(len, parts), default=0)
    if longest < LEAST_SLICES:
        raise InputError(f"no {LEAST_SLICES} slices follow one another evenly; record one image at each step of z")
    # The first of equal sweeps is taken, since its direction is the one that was asked of the stage.
    chosen = next(part for part in parts if len(part) >= max(longest - LEAST_SLICES // 2, LEAST_SLICES))
    for part in parts:
        unlikeness = distances[part.start : part.stop, chosen.start : chosen.stop].min(axis=1)
        if len(part) >= LEAST_SLICES and np.median(unlikeness) > np.median(longest_step):
            raise InputError(
                f"the stage jumps at slice {max(part.start, chosen.start)}, counted from 0, and goes on elsewhere; "
                "record the stack again, or give only a part that steps evenly through focus"
            )
    sweep = Sweep(chosen, tuple(stray for stray in strays if stray in chosen), len(shapes))
    _refuse_sideways_jump([sweep.cut(own) for own in spectra], chosen.start)
    return sweep


def _refuse_sideways_jump(beads: list[Spectra], first_slice: int) -> None:
    """A knock on the stage would become part of the PSF, and misplace the molecules beyond that z."""
    shifts = _sideways_shifts(beads)
    path = ndimage.median_filter(np.cumsum(np.pad(shifts, ((0, 0), (1, 0))), axis=1), (1, 3), mode="nearest")
    (jumps,) = np.nonzero(np.diff(path).any(axis=0))  # one slice that is aside has been smoothed away
    if len(jumps) and np.count_nonzero(shifts.any(axis=0)) <= _MOST_KNOCKS:
        raise InputError(
            f"the beads jump sideways at slice {first_slice + jumps[0] + 1}, counted from 0; record the stack again"
        )


def _sideways_shifts(beads: list[Spectra]) -> Floats:
    """``[axis, slice]``: the whole pixels by which the next slice lies aside, or 0 where noise hides that."""
    side = beads[0].shape[1]
    cross_power = sum(spectra[1:] * spectra[:-1].conj() for spectra in beads)
    power = fft.irfft2(sum(np.abs(spectra) ** 2 for spectra in beads), (side, side))[:, 0, 0].astype(np.float64)
    correlations = fft.irfft2(cross_power, (side, side)).reshape(len(power) - 1, -1)
    misfits = np.sqrt(power[1:] * power[:-1])[:, None] - correlations
    is_clear = misfits.min(axis=1) < _KNOCK_MISFIT * misfits[:, 0]
    peaks = np.array(np.unravel_index(misfits.argmin(axis=1), (side, side)))
    return np.asarray(((peaks + side // 2) % side - side // 2) * is_clear, float)


def _spectra(images: Image) -> Spectra:
    """Of each slice, slightly blurred and without its mean."""
    side = images.shape[1]
    squared_frequency = np.fft.fftfreq(side)[:, None] ** 2 + np.fft.rfftfreq(side) ** 2
    blur = np.exp(-2 * np.pi**2 * _BLUR**2 * squared_frequency) * (squared_frequency > 0)
    return np.asarray(fft.rfft2(images) * blur.astype(np.float32))


def _shapes(beads: list[Spectra]) -> Floats:
    """A unit vector for each slice. It is made of the beads' spectra, which ignore a shift, a flicker and an offset."""
    amplitudes = sum((np.abs(spectra) for spectra in beads), np.zeros(1))
    shapes = amplitudes.reshape(len(amplitudes), -1)
    return np.asarray(shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-300))


def _longest_steps(distances: Floats, z_step: float) -> Floats:
    """For each slice, how far it may differ from the next within a sweep."""
    lag = min(math.ceil(_LEAST_STEP / z_step), len(distances) // 4)
    # Noise adds the same to the square of any distance, and the stage four times as much at twice the lag.
    of_stage = np.sqrt(np.maximum(_usual_steps(distances, 2 * lag) ** 2 - _usual_steps(distances, lag) ** 2, 0) / 3)
    return np.asarray(np.hypot(_NOISE_MARGIN * _usual_steps(distances, 1), _BREAK_STEPS * of_stage))


def _usual_steps(distances: Floats, lag: int) -> Floats:
    """For each slice, the usual distance between slices `lag` apart around it."""
    usual = ndimage.median_filter(np.diagonal(distances, lag), _NEIGHBOURHOOD + 2 * (lag - 1), mode="mirror")
    return np.asarray(np.pad(usual, (lag // 2, lag - lag // 2), "edge") + 1e-6)  # equal slices are no break


def _refuse_several_images_a_step(distances: Floats) -> None:
    steps = np.diagonal(distances, 1)
    if np.median(steps) > _STAIRCASE * np.median(np.diagonal(distances, 2)) + 1e-6:
        raise InputError(
            "the slices alternate between two channels; choose one with ", Argument("split", "alternating")
        )
    for repeats in range(2, min(_MOST_REPEATS, len(distances) // _FEWEST_STAIRS) + 1):
        stairs = np.append(steps, 0)[: len(distances) // repeats * repeats].reshape(-1, repeats)
        ratios = stairs[:, -1] / (stairs[:, :-1].max(axis=1) + 1e-6)
        if np.median(ratios) > _STAIRCASE and bdtrc(np.sum(ratios > 1) - 1, len(ratios), 1 / repeats) < _CHANCE:
            raise InputError(
                f"the stack has {repeats} images at each position of the stage; average them, or keep one of each"
            )


def _misplaced(distances: Floats) -> Mask:
    """The slices that do not lie between their neighbours, and show another slice's plane. Long steps hide those."""
    steps = np.diagonal(distances, 1)
    to_neighbours = np.minimum(steps[:-1], steps[1:])
    index = np.arange(len(distances))
    to_others = np.where(abs(index[:, None] - index) > 1, distances, np.inf).min(axis=1)[1:-1]
    is_between = np.diagonal(distances, 2) >= to_neighbours
    return np.pad(~is_between & (to_others < _ALIKE**2 * to_neighbours), 1)


def _unbroken_parts(distances: Floats, longest_step: Floats) -> tuple[list[range], list[int]]:
    """The stretches between breaks, of which those are joined that go on across a few stray slices, and the strays."""
    is_misplaced = _misplaced(distances)
    breaks = 1 + np.flatnonzero((np.diagonal(distances, 1) > longest_step[:-1]) | is_misplaced[:-1] | is_misplaced[1:])
    parts: list[range] = []
    strays: list[int] = []
    pieces = [range(*ends) for ends in pairwise([0, *breaks.tolist(), len(distances)])]
    main = max(pieces, key=len)
    # Outwards from the longest piece, so that a stray is never taken for the start of the sweep.
    for outwards in (pieces[pieces.index(main) + 1 :], pieces[: pieces.index(main)][::-1]):
        current = main
        joined = []
        for piece in outwards:
            (_, last), (first, _) = sorted([(current[0], current[-1]), (piece[0], piece[-1])])
            gap = range(last + 1, first)
            allowed = min(longest_step[last], longest_step[first]) * (len(gap) + 1)
            if 0 < len(gap) < LEAST_SLICES and distances[last, first] <= allowed:
                current = range(min(current.start, piece.start), max(current.stop, piece.stop))
                strays += gap
            elif len(piece) >= LEAST_SLICES:
                joined.append(current)
                current = piece
        main, *others = [*joined, current]
        parts += others
    return sorted([main, *parts], key=lambda part: part.start), sorted(strays)


def _legs(distances: Floats, part: range, is_sharp: Mask) -> list[range]:
    """Cuts an unbroken stretch wherever the stage turns round."""
    best, least = None, _ALIKE
    for before in part:
        for after in (before, before + 1):  # the slice at the turn may be taken once or twice
            lags = np.arange(1, min(before - part.start, part.stop - 1 - after) + 1)
            if len(lags) < LEAST_SLICES // 2 or is_sharp[before]:
                continue
            across = np.linalg.norm(distances[before - lags, after + lags])
            ratio = across / (np.linalg.norm(distances[before - lags, before]) + 1e-6)
            one_step = np.linalg.norm(distances[before - lags, before - lags + 1])
            if ratio < least and across < _NOISE_MARGIN * one_step:
                best, least = (before, after), ratio
    if best is None:
        return [part]
    halves = range(part.start, best[0] + 1), range(best[1], part.stop)
    return [leg for half in halves for leg in _legs(distances, half, is_sharp)]
