"""Reading a stack, choosing its beads, and cutting them out."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from punctum.calibration.detection import LONGEST_REACH, BeadField, light_radii, noise_along
from punctum.calibration.measured_channel import measured_channel
from punctum.calibration.sweep import LEAST_SLICES, Sweep, find_sweep
from punctum.errors import Argument, InputError
from punctum.imaging.camera import Camera
from punctum.io.movies.channels import Split
from punctum.localization.known_camera import known_camera
from punctum.localization.source import Source
from punctum.localization.survey.sample import find_saturation
from punctum.psf.spline import MAX_SLICES
from punctum.support.filters import Image
from punctum.support.robust import median
from punctum.support.types import Floats, Pixels

MAX_BEADS = 100  # more would add time, and nothing to the average

_LEAST_WANTED_REACH = 8  # pixels; a box of 17 has background around even a small PSF
_RIM = 2  # pixels of background that are wanted beyond the light

_DARK_SHARE = 0.3  # of the pixels around a bead, which show the background and little of any bead
_TRIMMED = 0.05  # of those at either end, for cosmic rays

# A spike is a pixel that is many times brighter than all its neighbours, which optics cannot make.
_SPIKE_SIGMAS = 8
_COSMIC_RAY_RATIO = 6  # in any slice, where a focused bead is sharp too
_HOT_PIXEL_RATIO = 2  # in the faintest image, where only a hot pixel is sharp...
_BEAD_MIDDLE = 1.5  # ...beyond so many pixels from the bead's middle
_FAINTEST_QUANTILE = 0.1  # of each pixel through z

_REASONS = {
    "border": "too near the border",
    "crowded": "too near another",
    "saturated": "saturated",
    "missing": "with NaN pixels",
    "dim": "too dim",
    "spare": "not needed",
    "unlike": "unlike the others",
}


@dataclass(frozen=True)
class Stack:
    counts: Pixels
    camera: Camera


@dataclass
class Bead:
    """A bead at a pixel of a stack. Its status is "ok", or why it is left out. `average` fills in the rest."""

    stack: int
    row: int
    column: int
    status: str = "ok"
    images: Image = field(default_factory=lambda: np.empty((0, 0, 0), np.float32))
    """The box around its pixel in each slice, in photons."""
    x: float = 0
    y: float = 0
    z: float = 0
    """Its shift against the average: in pixels for x and y, and in nm for z."""
    brightness: float = 1
    background: float = 0
    residual: float = math.nan
    misfit: float = math.nan

    @property
    def is_good(self) -> bool:
        return self.status == "ok"

    def heights(self, z_step: float) -> Floats:
        """The z of each of its slices on the average's scale."""
        return z_step * np.arange(len(self.images), dtype=np.float64) - self.z


def read_stack(bead_stack: Any, camera: Camera | None) -> Stack:
    if hasattr(bead_stack, "shape") and len(bead_stack.shape) != 3:
        raise InputError(Argument("bead_stack"), f" has shape {bead_stack.shape}, but must be (slices, rows, columns)")
    source = Source(bead_stack)
    slices = len(source.stored)
    if not LEAST_SLICES <= slices <= MAX_SLICES:
        raise InputError(
            source.name or Argument("bead_stack"),
            f" has {slices} slice(s), but a calibration needs from {LEAST_SLICES} to {MAX_SLICES}, "
            "one at each position of the stage",
        )
    return Stack(source.read(0, slices), known_camera(camera, source)[0])


def part_of(whole: Stack, split: Split | None, channel: Any) -> Stack:
    """One channel's pixels as the sensor has them."""
    part = measured_channel(whole.counts, split, channel)
    camera = whole.camera.crop(*part.region) if part.region else whole.camera
    return Stack(np.asarray(part.as_recorded(whole.counts)[:]), camera)


def keep_sweeps(beads: list[Bead], stacks: int, z_step: float) -> dict[int, Sweep]:
    """Cuts the images of good beads to one even sweep of the stage. Returns that of each stack that has such beads."""
    sweeps = {}
    for stack in sorted({bead.stack for bead in beads}):
        own = [bead for bead in beads if bead.stack == stack]
        try:
            sweeps[stack] = find_sweep([bead.images for bead in own], z_step)
        except InputError as error:
            raise (error.about(f"stack {stack + 1} of {stacks}") if stacks > 1 else error) from None
        for bead in own:
            bead.images = sweeps[stack].cut(bead.images)
    return sweeps


def count_verdicts(statuses: Iterable[str]) -> str:
    """Says how many beads were left out for each reason."""
    return ", ".join(f"{count} {_REASONS[status]}" for status, count in Counter(statuses).items() if status != "ok")


def find_beads(stacks: list[Stack], size: int | None) -> list[Bead]:
    """Every bead, with the images of those that can be used."""
    fields = [BeadField(stack.counts, stack.camera) for stack in stacks]
    beads = [Bead(stack, row, column) for stack, found in enumerate(fields) for row, column in found.places.tolist()]
    if not beads:
        raise InputError("no beads were found: nothing in the stack stands out from its noise")
    profiles = [profile for found in fields for profile in found.ring_profiles()]
    core, extent = light_radii(np.median(profiles, axis=0))
    spread = (core + extent) / 2
    reach = _widest_reach(fields, core=core, extent=extent, spread=spread) if size is None else size // 2

    used = 0
    for bead, status in zip(beads, _verdicts(fields, reach, spread), strict=True):
        if status != "ok":
            bead.status = status
        elif used == MAX_BEADS:
            bead.status = "spare"
        else:
            _cut_out(bead, stacks[bead.stack], fields[bead.stack].mean, reach)
            used += bead.is_good
    if not used:
        raise InputError(
            f"no bead can be used: of {len(beads)} found, {count_verdicts(bead.status for bead in beads)}. "
            f"One must have {2 * reach + 1} x {2 * reach + 1} good pixels to itself"
        )
    return beads


def _verdicts(fields: list[BeadField], reach: int, spread: float) -> list[str]:
    return [status for found in fields for status in found.verdicts(reach, spread)]


def _widest_reach(fields: list[BeadField], *, core: int, extent: int, spread: float) -> int:
    """The reach of a box that holds the light, or less, so that it keeps half of the beads that the smallest would."""
    smallest = core + 1
    wanted = min(max(extent + _RIM, _LEAST_WANTED_REACH), LONGEST_REACH)
    enough = max(_verdicts(fields, smallest, spread).count("ok") / 2, 1)
    for reach in range(wanted, smallest, -1):
        if _verdicts(fields, reach, spread).count("ok") >= enough:
            return reach
    return smallest


def _cut_out(bead: Bead, stack: Stack, mean: Floats, reach: int) -> None:
    """Gives the bead its images, or a status that says why they cannot be used. `mean` is the stack's, over z."""
    left = bead.column - reach
    top = bead.row - reach
    side = 2 * reach + 1
    counts = stack.counts[:, top : top + side, left : left + side]
    if not np.isfinite(counts).all():
        bead.status = "missing"
    elif _is_saturated(counts, stack.camera):
        bead.status = "saturated"
    else:
        images = stack.camera.crop(left, top, side, side).to_photons(counts)
        images -= _background_changes(bead, stack, mean, 2 * reach)[:, None, None]
        bead.images = _cleaned(images.astype(np.float32))


def _background_changes(bead: Bead, stack: Stack, mean: Floats, reach: int) -> Floats:
    """How the background around a bead bleaches or flickers from slice to slice, in photons."""
    top, left = max(bead.row - reach, 0), max(bead.column - reach, 0)
    around = mean[top : bead.row + reach + 1, left : bead.column + reach + 1]
    is_known = np.isfinite(around)
    darkest = np.argsort(around[is_known], kind="stable")[: math.ceil(_DARK_SHARE * is_known.sum())]
    rows, columns = (np.argwhere(is_known)[darkest] + [top, left]).T

    def as_one_row(images: Pixels) -> Pixels:
        return images[..., None, rows, columns]

    photons = stack.camera.rearranged(as_one_row).to_photons(as_one_row(stack.counts))[:, 0]
    trimmed = int(_TRIMMED * len(darkest))
    in_order = np.sort(photons.astype(np.float32, order="C"))
    levels = in_order[:, trimmed : len(darkest) - trimmed].mean(axis=1, dtype=np.float64)
    return np.asarray(levels - np.median(levels))


def _is_saturated(counts: Pixels, camera: Camera) -> bool:
    ceiling = np.iinfo(counts.dtype).max if counts.dtype.kind in "iu" else np.inf
    if counts.max() >= min(camera.saturation or np.inf, ceiling):
        return True
    level = find_saturation(counts)
    return level is not None and level.is_integer()  # a computed stack has ties too, but not at a whole number


def _cleaned(images: Image) -> Image:
    """The images without a tilt of the background, hot pixels and cosmic rays."""
    noise = noise_along(images, axis=0)
    faintest = np.sort(images, axis=0)[round(_FAINTEST_QUANTILE * (len(images) - 1))]
    side = len(faintest)
    y, x = np.indices(faintest.shape, np.float32) - side // 2
    slope_y = np.median(faintest[-1] - faintest[0]) / (side - 1)
    slope_x = np.median(faintest[:, -1] - faintest[:, 0]) / (side - 1)
    tilt = slope_y * y + slope_x * x
    hot_pixels = _spikes((faintest - tilt)[None], _HOT_PIXEL_RATIO, noise)
    hot_pixels[:, np.hypot(x, y) <= _BEAD_MIDDLE] = 0
    images = images - (tilt + hot_pixels)
    return np.asarray(images - _spikes(images, _COSMIC_RAY_RATIO, noise))


def _spikes(images: Image, ratio: float, noise: float) -> Image:
    """The excess of the pixels that have over `ratio` times the light of any neighbour, and 0 elsewhere."""
    light = np.pad(images - median(images), ((0, 0), (1, 1), (1, 1)), "reflect")
    beside = np.maximum(light[..., :-2], light[..., 2:])
    of_three = np.maximum(beside, light[..., 1:-1])
    around = np.maximum(beside[:, 1:-1], np.maximum(of_three[:, :-2], of_three[:, 2:]))
    own = light[:, 1:-1, 1:-1]
    is_spike = own > ratio * np.maximum(around, 0) + _SPIKE_SIGMAS * noise
    excess = np.zeros_like(images)
    if is_spike.any():
        neighbourhoods = sliding_window_view(light, (3, 3), axis=(1, 2))[is_spike]
        excess[is_spike] = own[is_spike] - np.median(neighbourhoods, axis=(1, 2))
    return excess
