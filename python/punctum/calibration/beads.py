"""Finding the beads in a stack, and cutting them out."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from punctum.errors import InputError
from punctum.imaging.camera import Camera
from punctum.localization.known_camera import known_camera
from punctum.localization.source import Source
from punctum.localization.survey.sample import find_saturation
from punctum.psf.spline import MAX_SLICES
from punctum.support.types import Floats

MAX_BEADS = 100  # more would add time, and nothing to the average

_LEAST_SLICES = 7
_LONGEST_REACH = 25
_SCALES = 1.4 * math.sqrt(2) ** np.arange(7)
_FAINT = 0.1  # of another bead's brightness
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
    counts: NDArray[Any]
    camera: Camera


@dataclass
class Bead:
    stack: int
    row: int
    column: int
    status: str = "ok"
    images: Floats = field(default_factory=lambda: np.empty((0, 0, 0)))
    """In photons, around its pixel."""
    x: float = 0
    y: float = 0
    z: float = 0
    """Its shift against the average: in pixels for x and y, and in nm for z."""
    brightness: float = 1
    background: float = 0
    residual: float = math.nan
    misfit: float = math.nan


def read_stack(bead_stack: Any, camera: Camera | None) -> Stack:
    if len(shape := getattr(bead_stack, "shape", (0, 0, 0))) != 3:
        raise InputError(f"bead_stack has shape {shape}, but must be (slices, rows, columns)")
    source = Source(bead_stack)
    if not _LEAST_SLICES <= (slices := len(source.stored)) <= MAX_SLICES:
        raise InputError(
            f"{source.name or 'bead_stack'} has {slices} slice(s), but a calibration needs from {_LEAST_SLICES} to "
            f"{MAX_SLICES}, one at each position of the stage"
        )
    return Stack(source.read(0, slices), known_camera(camera, source)[0])


def count_verdicts(statuses: Any) -> str:
    return ", ".join(f"{n} {_REASONS[status]}" for status, n in Counter(statuses).items() if status != "ok")


def find_beads(stacks: list[Stack], size: int | None) -> list[Bead]:
    """Every bead, with the images of those that can be used."""
    fields = [_Field(stack) for stack in stacks]
    if not any(len(one.places) for one in fields):
        raise InputError("no beads were found: nothing in the stack stands out from its noise")
    core, extent = _radii(np.median([profile for one in fields for profile in one.profiles()], axis=0))

    def verdicts(reach: int) -> list[str]:
        return [status for one in fields for status in one.verdicts(reach, (core + extent) / 2)]

    least = core + 1 if size is None else size // 2
    wanted = range(min(max(extent + 2, 8), _LONGEST_REACH), least, -1) if size is None else ()
    enough = max(verdicts(least).count("ok") / 2, 1)
    reach = next((reach for reach in wanted if verdicts(reach).count("ok") >= enough), least)

    beads = [Bead(index, row, column) for index, one in enumerate(fields) for row, column in one.places.tolist()]
    used = 0
    for bead, status in zip(beads, verdicts(reach), strict=True):
        bead.status = _cut(bead, stacks[bead.stack], reach) if status == "ok" and used < MAX_BEADS else status
        if status == "ok" and used == MAX_BEADS:
            bead.status = "spare"
        used += bead.status == "ok"
    if not used:
        raise InputError(
            f"no bead can be used: of {len(beads)} found, {count_verdicts(bead.status for bead in beads)}. "
            f"One must have {2 * reach + 1} x {2 * reach + 1} good pixels to itself"
        )
    return beads


def _cut(bead: Bead, stack: Stack, reach: int) -> str:
    left, top, side = bead.column - reach, bead.row - reach, 2 * reach + 1
    counts = stack.counts[:, top : top + side, left : left + side]
    if not np.isfinite(counts).all():
        return "missing"
    ceiling = np.iinfo(counts.dtype).max if counts.dtype.kind in "iu" else np.inf
    if counts.max() >= min(stack.camera.saturation or np.inf, ceiling) or _is_clipped(counts):
        return "saturated"
    bead.images = _tidy(stack.camera.crop(left, top, side, side).to_photons(counts))
    return "ok"


def _tidy(images: Floats) -> Floats:
    """Less a tilt of the background, hot pixels and cosmic rays."""
    noise = 1.05 * np.median(np.abs(np.diff(images, axis=0)))

    def spikes(part: Floats, ratio: float) -> Floats:
        light = part - np.median(part)
        around = ndimage.maximum_filter(light, footprint=[[[1, 1, 1], [1, 0, 1], [1, 1, 1]]], mode="mirror")
        sharp, excess = light > ratio * np.maximum(around, 0) + 8 * noise, np.zeros_like(light)
        hit = sharp.any(axis=(1, 2))  # few slices, and the median is slow
        excess[hit] = (light[hit] - ndimage.median_filter(light[hit], (1, 3, 3))) * sharp[hit]
        return excess

    faintest = np.quantile(images, 0.1, axis=0)  # where the bead is widest, only a hot pixel is sharp
    y, x = np.indices(faintest.shape) - len(faintest) // 2
    by_y, by_x = (np.median(side[-1] - side[0]) / (len(side) - 1) for side in (faintest, faintest.T))
    tilt = by_y * y + by_x * x
    images = images - tilt - spikes((faintest - tilt)[None], 2) * (np.hypot(x, y) > 1.5)
    return np.asarray(images - spikes(images, 6))


def _is_clipped(counts: NDArray[Any]) -> bool:
    """A computed stack has ties too, but not at a whole number."""
    level = find_saturation(counts)
    return level is not None and level.is_integer()


class _Field:
    """The beads of one stack, brightest first, as they show in its mean over z."""

    def __init__(self, stack: Stack) -> None:
        with np.errstate(invalid="ignore"):
            image = stack.camera.to_photons(stack.counts.mean(axis=0, dtype=np.float64))
        known = np.isfinite(image)
        image[~known] = np.median(image[known]) if known.any() else 0
        noise = 1.05 * np.median(np.abs(np.diff(image))) if image.shape[1] > 1 else np.inf
        self.image = ndimage.median_filter(image, 3)  # hot pixels are no beads
        for scale in _SCALES:
            response = ndimage.gaussian_filter(self.image, scale) - ndimage.gaussian_filter(self.image, 2 * scale)
            if _stays_put(stack.counts, np.unravel_index(np.argmax(response), response.shape), scale):
                break
        least = max(8 * 0.19 * noise / scale, 0.01 * response.max(), 1e-9 * np.abs(image).max())  # 8 of its sigmas
        places = np.argwhere((response == ndimage.maximum_filter(response, 3)) & (response > least))
        places = places[np.argsort(-response[tuple(places.T)], kind="stable")]
        # A bead between two pixels can peak in both.
        self.places = np.delete(places, KDTree(places).query_pairs(1.5, output_type="ndarray")[:, 1], axis=0)
        self.heights = response[tuple(self.places.T)]

    def profiles(self) -> list[Floats]:
        """The light in each ring around the brightest beads."""
        result = []
        for row, column in self.places[:20][self.heights[:20] > 0.3 * self.heights[:1].sum()]:
            top, left = max(row - 2 * _LONGEST_REACH, 0), max(column - 2 * _LONGEST_REACH, 0)
            part = self.image[top : row + 2 * _LONGEST_REACH, left : column + 2 * _LONGEST_REACH]
            y, x = np.indices(part.shape)
            ring = np.rint(np.hypot(y + top - row, x + left - column)).astype(int).ravel()
            light = np.bincount(ring, part.ravel() - np.quantile(part, 0.3), _LONGEST_REACH + 1)
            level = (light / np.maximum(np.bincount(ring, minlength=len(light)), 1))[: _LONGEST_REACH + 1]
            result.append(level * np.arange(len(level)) / (np.abs(level).max() + 1e-300))
        return result

    def verdicts(self, reach: int, spread: float) -> list[str]:
        """For boxes of this reach, and beads whose light spreads this far."""
        if not len(self.places):
            return []
        status = np.full(len(self.places), "ok", object)
        pairs = KDTree(self.places).query_pairs(reach + spread, output_type="ndarray")
        for own, other in (pairs.T, pairs.T[::-1]):
            status[own[self.heights[other] > _FAINT * self.heights[own]]] = "crowded"
        status[np.any((self.places < reach) | (self.places >= np.subtract(self.image.shape, reach)), axis=1)] = "border"
        typical = np.median(self.heights[self.heights > _FAINT * self.heights[0]])
        status[self.heights < _FAINT * typical] = "dim"
        return list(status)


def _stays_put(counts: NDArray[Any], place: Any, scale: float) -> bool:
    """Whether, blurred by `scale`, the peak near `place` keeps still through z. A bead does, and its lobes do not."""
    reach = math.ceil(2 * scale + 2)
    top, left = (max(centre - 2 * reach, 0) for centre in place)
    part = counts[:: max(len(counts) // 20, 1), top : place[0] + 2 * reach + 1, left : place[1] + 2 * reach + 1]
    blurred = ndimage.gaussian_filter(np.nan_to_num(part.astype(np.float64), posinf=0, neginf=0), (0, scale, scale))
    y, x = np.indices(part.shape[1:])
    away = np.hypot(y + top - place[0], x + left - place[1])
    near = away <= reach
    return bool(np.median(away[near][np.argmax(blurred[:, near], axis=1)]) <= 0.3 * scale + 0.7)


def _radii(rings: Floats) -> tuple[int, int]:
    """Where the light in a ring has fallen to a third of its peak, and where it has faded or meets a neighbour's."""
    faded = np.flatnonzero(rings < 0.3 * np.maximum.accumulate(rings))
    core = max(int(faded[0]) if len(faded) else _LONGEST_REACH // 2, 3)
    ends = (rings[core:-1] < 0.03 * rings[: core + 1].max()) | (np.diff(rings[core:]) > 0.03 * rings[: core + 1].max())
    return core, core + int(np.argmax(np.append(ends, True)))
